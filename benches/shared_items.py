"""Races on shared items: the evaluations on a real benchmark and on correlated Gaussian arms, and our own time.

Usage: python benches/shared_items.py FOLDER, where FOLDER holds cruxeval_output.csv.
"""

from timing import table  # isort: skip

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lepsbai_fast as fast


def correlated(items: int = 20_000, seed: int = 0) -> fast.Instance:
    """Ten arms of unit variance, with a correlation of 0.9 within an item."""
    rng = np.random.default_rng(seed)
    noise = 0.9**0.5 * rng.standard_normal((items, 1)) + 0.1**0.5 * rng.standard_normal((items, 10))
    return fast.Instance.from_scores(np.linspace(1, 0, 10) + noise - noise.mean(axis=0), fast.Gaussian())


def evaluations(folder: Path):
    scores = pd.read_csv(folder / "cruxeval_output.csv", index_col="item")
    cases = {
        "CRUXEval, all 35 models": (fast.Instance.from_scores(scores), 0.01),
        "CRUXEval, the 25 open ones": (fast.Instance.from_scores(scores.filter(regex="^(?!gpt|claude)")), 0.01),
        "ten Gaussian arms, correlation 0.9": (correlated(), 0.1),
    }
    for label, (instance, eps) in cases.items():
        study = fast.simulate(instance, eps, 0.05, 500, seed=0)
        yield label, study.mean, study.standard_error, study.batches.mean(), study.certified.mean(), study.error_rate


def own_time(options: int, items: int):
    rng, measuring = np.random.default_rng(0), 0.0
    skills, difficulties = rng.normal(0, 0.3, options), rng.standard_normal(items)

    def measure(arms, items):
        nonlocal measuring
        start = time.perf_counter()
        passes = skills[arms] + 0.5 * rng.standard_normal(len(arms)) > difficulties[items]
        measuring += time.perf_counter() - start
        return passes

    start = time.perf_counter()
    result = fast.identify(measure, fast.Options(range(options)), 0.002, 0.05, fast.Bernoulli(), items=items, seed=0)
    return options, items, result.samples, 1e6 * (time.perf_counter() - start - measuring) / result.samples


if __name__ == "__main__":
    table(["case", "evaluations", "s.e.", "batches", "certified", "wrong"], evaluations(Path(sys.argv[1])))
    table(["options", "items", "evaluations", "µs each"], (own_time(*size) for size in [(20, 1000), (1000, 100_000)]))
