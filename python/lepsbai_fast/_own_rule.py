"""Drives a rule that is written in Python: Rust keeps the estimates, the draws and the stop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._checks import Flags, Floats, Integers, integers

_FLOAT_BUDGET = 30_000_000
"""About the numbers that the runs of one block may hold."""


class State:
    """What a `Rule` sees. Each array has a row per run, in the user's coordinates and rows.

    An array is worked out when it is read. It is overwritten in the next round, so copy any that you keep.
    """

    def __init__(self, source: _core.Lockstep | _core.OwnAsk, arms: Floats, answers: Floats, rows: int) -> None:
        self.arms, self.answers = arms, answers
        """Shared by all runs."""
        self._source, self._rows = source, rows
        self._buffers: dict[str, Floats] = {}
        self._read: dict[str, Any] = {}

    def _field(self, name: str, *shape: int, dtype: type = np.float64) -> Any:
        if name not in self._read:
            if name not in self._buffers:
                self._buffers[name] = np.zeros((self._rows, *shape))
            rows = self._buffers[name][: self._rows]
            self._source.write(name, rows)
            self._read[name] = rows.astype(dtype, copy=False)
            self._read[name].flags.writeable = False
        return self._read[name]

    def __len__(self) -> int:
        return self._rows

    @property
    def counts(self) -> Floats:
        """(runs, K): the pulls of each arm."""
        counts: Floats = self._field("counts", len(self.arms))
        return counts

    @property
    def estimate(self) -> Floats:
        """(runs, d): μ̂."""
        estimate: Floats = self._field("estimate", self.arms.shape[1])
        return estimate

    @property
    def design_inverse(self) -> Floats:
        """(runs, d, d): the inverse of Σ counts·aaᵀ/σ², which is the covariance of `estimate`."""
        inverse: Floats = self._field("design_inverse", self.arms.shape[1], self.arms.shape[1])
        return inverse

    @property
    def means(self) -> Floats:
        """(runs, Z): each answer's estimated mean."""
        means: Floats = self._field("means", len(self.answers))
        return means

    @property
    def leader(self) -> Integers:
        """The recommended answer."""
        leader: Integers = self._field("leader", dtype=np.int64)
        return leader

    @property
    def rival(self) -> Integers:
        """The leader's cheapest rival."""
        rival: Integers = self._field("rival", dtype=np.int64)
        return rival

    @property
    def glr(self) -> Floats:
        """The cost of that rival."""
        glr: Floats = self._field("glr")
        return glr

    @property
    def samples(self) -> Integers:
        """The pulls in all."""
        samples: Integers = self._field("samples", dtype=np.int64)
        return samples

    @property
    def runs(self) -> Integers:
        """The number of each row's run, among those that began together."""
        return self._source.active() if self._rows == len(self._source.active()) else np.arange(self._rows)

    @property
    def active(self) -> Flags:
        """Whether a row's run is still going. The pulls of the others are ignored, and their rows are stale."""
        return np.isin(self.runs, self._source.active())


def drive(
    rule: Any,
    source: _core.Lockstep | _core.OwnAsk,
    arms: Floats,
    answers: Floats,
    rows: int,
    rng: np.random.Generator,
    watch: Callable[[int], None] | None = None,
) -> None:
    """Asks the rule for pulls until no run is left. `watch` is told how many have ended."""
    state, everyone = State(source, arms, answers, rows), rows
    while left := source.left():
        state._rows, state._read = left if rule.drops_finished else everyone, {}
        pulls = rule.pulls(state, rng)
        if not (type(pulls) is np.ndarray and pulls.dtype == np.int64 and pulls.ndim == 1):
            pulls = integers("what pulls returned", pulls)
        if len(pulls) != len(state):
            raise ValueError(f"pulls returned {len(pulls)} arms for {len(state)} runs")
        source.step(np.require(pulls, None, ["C", "A"]))
        if watch is not None:
            watch(everyone - left)


def block_size(arms: Floats, answers: Floats) -> int:
    """The runs that advance together. It depends on the problem alone, so a study repeats from its seed."""
    return min(max(_FLOAT_BUDGET // (12 * len(arms) + 6 * len(answers) + 8 * arms.shape[1] ** 2), 1), 5000)
