"""Searches over Batched's constants, one at a time, for the fewest samples on a mix of problems.

Usage: python benches/tune.py NAME=VALUE ..., with names and starting values from engine/batched/tuning.rs.
"""

from timing import table  # isort: skip

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

import lepsbai_fast as fast
from samples import PROBLEMS

RUNS, STEPS = 1000, (0.7, 1.4)


@dataclass(frozen=True, repr=False)
class Tuned(fast.algorithms.Batched):
    tuning: tuple[tuple[str, float], ...] = ()

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"tuning": dict(self.tuning)}


def cost(constants: dict[str, float]) -> float:
    """The geometric mean of the problems' mean samples. The seed is not that of the published figures."""
    algorithm = Tuned(tuning=tuple(constants.items()))
    means = [
        fast.simulate(instance, eps, delta, RUNS, algorithm=algorithm, seed=100, **goal).mean
        for instance, eps, delta, goal in PROBLEMS.values()
    ]
    return float(np.exp(np.log(means).mean()))


def search(constants: dict[str, float]):
    least = cost(constants)
    for name in list(constants):
        for trial in [constants | {name: constants[name] * step} for step in STEPS]:
            if (found := cost(trial)) < least:
                constants, least = trial, found
        yield name, constants[name], least


if __name__ == "__main__":
    start = {name: float(value) for name, value in (argument.split("=") for argument in sys.argv[1:])}
    table(["constant", "best value", "mean samples"], search(start))
