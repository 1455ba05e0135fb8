"""Measurements to take."""

from typing import Any

import numpy as np

from . import _core
from ._checks import Integers
from ._display import beside, frame
from ._value import Value


class Batch(Value):
    """What `Experiment.ask` returns."""

    def __init__(self, core: _core.Batch, names: list[str] | None, columns: dict[str, list[Any]] | None) -> None:
        self._core, self._names, self._columns = core, names, columns
        self.id = core.id()
        self._counts: Integers | None = None
        self._arms: Integers | None = None

    @property
    def counts(self) -> Integers:
        """The measurements of each arm."""
        if self._counts is None:
            self._counts = self._core.counts()
        return self._counts

    @property
    def arms(self) -> Integers:
        """An arm for each measurement, in a random order that guards against drift."""
        if self._arms is None:
            self._arms = self._core.arms()
        return self._arms

    @property
    def names(self) -> list[str]:
        """A name for each measurement; the index, as text, if the arms have no names."""
        return [str(arm) if self._names is None else self._names[arm] for arm in self.arms.tolist()]

    def to_frame(self, library: str = "pandas") -> Any:
        """A worksheet with a row for each measurement."""
        ours = {"batch": np.full(len(self), self.id), "arm": self.arms, "name": self.names}
        theirs = {key: [column[arm] for arm in self.arms] for key, column in (self._columns or {}).items()}
        return frame(beside(ours, theirs), library)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __getstate__(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "_counts": self.counts,
            "_arms": self.arms,
            "_names": self._names,
            "_columns": self._columns,
        }

    def __repr__(self) -> str:
        arms = np.flatnonzero(self.counts).tolist()
        counts = ", ".join(
            f"{arm if self._names is None else self._names[arm]!r}: {self.counts[arm]}" for arm in arms[:8]
        )
        return f"Batch(id={self.id}, {len(self)} measurements, {{{counts}{', ...' if len(arms) > 8 else ''}}})"
