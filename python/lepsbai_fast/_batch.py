"""Measurements to take."""

from typing import Any

import numpy as np

from . import _core
from ._checks import Floats, Integers
from ._display import beside, frame
from ._items import Items
from ._labels import ArmLabels, Indexes
from ._value import Value


class Batch(Value):
    """What `Experiment.ask` and `Experiment.ask_shares` return."""

    def __init__(self, core: _core.Batch, known: ArmLabels, items: Items | None) -> None:
        self._core, self._known, self._items, self.id = core, known, items, core.id()
        self._read: dict[str, Any] = {}

    def _field(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = getattr(self._core, name)()
        return self._read[name]

    @property
    def counts(self) -> Integers:
        """The measurements of each arm; all 0 for a period of traffic."""
        counts: Integers = self._field("counts")
        return counts

    @property
    def shares(self) -> Floats:
        """Each arm's share of the batch, or of the period of traffic."""
        shares: Floats | None = self._field("shares")
        return self.counts / len(self) if shares is None else shares

    @property
    def arms(self) -> Integers:
        """An arm's index for each measurement, in a random order that guards against drift."""
        arms: Integers = self._field("arms")
        return arms.view(Indexes) if self._known.numbered else arms

    @property
    def items(self) -> Integers | None:
        """With shared items: an item's index for each measurement."""
        if self._items is None:
            return None
        items: Integers = self._field("slots")
        return items.view(Indexes) if self._items.is_numbered else items

    @property
    def names(self) -> list[str]:
        """A name for each measurement; the index, as text, if the arms have no names."""
        names = self._known.names
        return [str(arm) if names is None else names[arm] for arm in self.arms.tolist()]

    def to_frame(self, library: str = "pandas") -> Any:
        """A worksheet with a row for each measurement and an empty `value` column, to fill in and `tell`.

        Args:
            library: "pandas" or "polars".

        Example:
            >>> frame = experiment.ask(12).to_frame("polars")
        """
        if self._field("shares") is not None:
            ids = {"batch": np.full(len(self.shares), self.id), "arm": np.arange(len(self.shares))}
            return frame(worksheet(self._known, None, ids, {"share": self.shares}), library)
        ids = {"batch": np.full(len(self), self.id), "arm": self._field("arms"), "slot": self._field("slots")}
        return frame(worksheet(self._known, self._items, ids, {"value": np.full(len(self), np.nan)}), library)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        names = ["counts", "shares", *(["arms", "slots"] if self._field("shares") is None else [])]
        return {
            "id": self.id,
            "_read": {name: self._field(name) for name in names},
            "_known": self._known,
            "_items": self._items,
        }

    def __repr__(self) -> str:
        is_traffic, names = self._field("shares") is not None, self._known.names
        amounts = self.shares.round(4) if is_traffic else self.counts
        arms = np.flatnonzero(amounts).tolist()
        listed = ", ".join(f"{arm if names is None else names[arm]!r}: {amounts[arm]}" for arm in arms[:8])
        size = "shares" if is_traffic else f"{len(self)} measurements"
        return f"Batch(id={self.id}, {size}, {{{listed}{', ...' if len(arms) > 8 else ''}}})"


def worksheet(known: ArmLabels, items: Items | None, ids: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """The `ids` of each row, its option's name and columns, and then its `values`."""
    arms, names = ids["arm"].tolist(), list(known.rows)
    theirs = {key: [column[arm] for arm in arms] for key, column in known.columns.items()}
    item = {} if items is None else {"item": items.shown(ids["slot"])}
    columns = beside({**ids, "name": [names[arm] for arm in arms], **item, **values}, theirs)
    return {key: column for key, column in columns.items() if key not in values} | values
