"""The outcome of many runs."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._checks import Flags, Floats, Integers
from ._display import frame
from ._instance import Instance
from ._result import Result
from ._run import run
from ._settings import Settings
from ._value import Value
from .algorithms import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Study(Value):
    """Arrays with a row for each run."""

    samples: Integers
    batches: Integers
    answers: Integers
    counts: Integers
    correct: Flags
    stopped: Flags
    certified: Flags
    shortfalls: Floats
    """How far the pick is behind the best, in the units of ε."""
    seeds: NDArray[np.uint64]
    """`fast.run` with one of these repeats that run."""
    seed: int
    instances: tuple[Instance, ...]
    _settings: Settings

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def proved(self) -> bool:
        """Whether its stopping test is proved, even if no run got as far as a stop."""
        return self.instances[0]._simulation(self._settings)[0].is_proved()

    @property
    def mean(self) -> float:
        """The mean number of samples."""
        return float(self.samples.mean())

    @property
    def standard_error(self) -> float:
        """That of `mean`; infinite for a single run."""
        return float(self.samples.std(ddof=1)) / math.sqrt(len(self)) if len(self) > 1 else math.inf

    @property
    def error_rate(self) -> float:
        """The share of runs that stopped on a wrong answer."""
        return float((self.stopped & ~self.correct).mean())

    @property
    def wrong_rate(self) -> float:
        """The share of runs whose pick is wrong, whether they stopped or ran out of budget."""
        return float((~self.correct).mean())

    @property
    def error_interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for `error_rate`."""
        rate, weight = self.error_rate, NormalDist().inv_cdf(0.975) ** 2 / len(self)
        centre, width = rate + weight / 2, math.sqrt(weight * (rate * (1 - rate) + weight / 4))
        return max(centre - width, 0.0) / (1 + weight), min((centre + width) / (1 + weight), 1.0)

    def summary(self) -> dict[str, float]:
        """The study's figures by name.

        Example:
            >>> study.summary()["runs"]
            50
        """
        return {
            "runs": len(self),
            "mean": self.mean,
            "standard_error": self.standard_error,
            "median": float(np.median(self.samples)),
            "error_rate": self.error_rate,
            "error_low": self.error_interval[0],
            "error_high": self.error_interval[1],
            "stopped": float(self.stopped.mean()),
            "wrong_rate": self.wrong_rate,
            "shortfall": float(self.shortfalls.mean()),
        }

    def replay(self, index: int, trace: bool | Literal["full"] = False) -> Result:
        """One run again, alone, with its whole result.

        Args:
            index: Its row.
            trace: As for `run`.

        Example:
            >>> study.replay(3).samples == study.samples[3].item()
            True
        """
        if isinstance(self._settings.algorithm, Rule):
            raise ValueError("the runs of a rule of your own share their randomness, so only the whole study repeats")
        instance = self.instances[range(len(self))[index] * len(self.instances) // len(self)]
        return run(instance, **self._settings._asdict(), seed=int(self.seeds[index]), trace=trace)

    def to_frame(self, library: str = "pandas") -> Any:
        """A row for each run.

        Args:
            library: "pandas" or "polars".

        Example:
            >>> frame = study.to_frame("polars")
        """
        columns = {
            "instance": np.arange(len(self)) * len(self.instances) // len(self),
            "seed": self.seeds,
            "answer": self.answers,
            "shortfall": self.shortfalls,
        }
        names = ("samples", "batches", "correct", "stopped", "certified")
        return frame(columns | {name: getattr(self, name) for name in names}, library)

    def __repr__(self) -> str:
        (low, high), unfinished = self.error_interval, int((~self.stopped).sum())
        return (
            f"Study({len(self):,} runs, {self.mean:,.1f} ± {self.standard_error:,.1f} samples, "
            f"error rate {self.error_rate:.4f} [{low:.4f}, {high:.4f}]"
            + (f", {unfinished:,} out of budget, {self.wrong_rate:.1%} wrong picks)" if unfinished else ")")
        )
