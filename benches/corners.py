"""The paths that are apt to be slow, each as a ratio within one run.

Usage: python benches/corners.py [WORDS], to run only those whose names have the words.
"""

from timing import rounds_of, seconds_each, table, timed, unit_vectors  # isort: skip

import math
import pickle
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import lepsbai_fast as fast


def live(instance: fast.Instance, eps: float, size: int | None = None, **options) -> tuple[fast.Experiment, float]:
    """The finished experiment, and the time of its asks and tells."""
    experiment, rng = (
        fast.Experiment(instance.arms, eps, 0.05, instance.noise, seed=0, **options),
        np.random.default_rng(0),
    )
    means, start = instance.arms @ instance.mu, time.perf_counter()
    while not experiment.done:
        experiment.tell(arms := experiment.ask(size).arms, rng.normal(means[arms]))
    return experiment, time.perf_counter() - start


def loading():
    rows = [[10, 10, 10, 5], [10, 10, 10, 10, 5]]
    cases = [(levels, {"exact_model": is_exact}) for is_exact in (True, False) for levels in rows]
    cases.append((rows[0], {"exact_model": True, "algorithm": "lebai", "size": 96, "max_samples": 15_000}))
    cases += [([8, 8, 8], {"exact_model": is_exact, "size": 384, "max_samples": 2304}) for is_exact in (True, False)]
    for levels, options in cases:
        experiment, seconds = live(fast.instances.factorial(levels), 0.1, **options)
        saved, label = pickle.dumps(experiment), f"factorial of {math.prod(levels):,} rows, {options}"
        yield f"{label}: load over asks and tells", seconds, timed(lambda saved=saved: pickle.loads(saved)) / seconds


def growth(label: str, seconds_at: Callable[[int], float], sizes: list[int]):
    seconds = [seconds_at(size) for size in sizes]
    for at in range(1, len(sizes)):
        power = math.log(seconds[at] / seconds[at - 1], sizes[at] / sizes[at - 1])
        yield f"{label}, {sizes[at - 1]:,} to {sizes[at]:,}: the power", seconds[at], power


def plain_options():
    def seconds_of(count: int, seed: int) -> float:
        rng = np.random.default_rng(seed)
        means = np.r_[4, rng.standard_normal(count - 1) / 2]
        problem = (lambda arms: rng.normal(means[arms]), fast.Options(range(count)), 0.5, 0.05, fast.Gaussian())
        return timed(lambda: fast.identify(*problem, seed=seed).message)

    # The samples that one run happens to need vary by a third, which would move the power by 0.1.
    def seconds_at(count: int) -> float:
        return sum(seconds_of(count, seed) for seed in range(8)) / 8

    return growth("options without a formula", seconds_at, [1000, 10_000, 100_000])


def many_answers():
    def seconds_at(count: int) -> float:
        instance = fast.Instance(unit_vectors(30, 8, 1), np.eye(8)[0], unit_vectors(count, 8, 2))
        return timed(lambda: fast.run(instance, 0.1, 0.05, algorithm="batched", seed=0).gaps)

    return growth("Batched with gaps, answers", seconds_at, [10_000, 100_000, 1_000_000])


def live_factorial():
    def seconds_at(rows: int, is_exact: bool) -> float:
        return live(fast.instances.factorial([10] * (len(str(rows)) - 1) + [5], 1), 0.1, exact_model=is_exact)[1]

    for it in (True, False):
        yield from growth(f"a live factorial, exact_model={it}, rows", partial(seconds_at, is_exact=it), [5000, 50_000])


def characteristic_times():
    seconds = [
        timed(lambda seed=seed: fast.characteristic_time(fast.instances.factorial([10, 10, 10, 5], seed), 0.1))
        for seed in range(16)
    ]
    yield (
        "characteristic time of 5,000 rows: the worst seed over the median",
        max(seconds),
        max(seconds) / np.median(seconds),
    )


def dense_arms():
    arms = unit_vectors(3000, 1000, 0)

    def first_batch():
        experiment = fast.Experiment(arms, 0.1, 0.05, fast.Gaussian(1), exact_model=True, seed=0)
        experiment.tell(asked := experiment.ask().arms, np.random.default_rng(0).normal(arms[asked] @ arms[0]))

    seconds = timed(first_batch)
    yield (
        "d = 1,000, K = 3,000: set-up and first batch over NumPy's QR",
        seconds,
        seconds / timed(lambda: np.linalg.qr(arms)),
    )


def solved_rounds():
    instance = fast.instances.sphere(33, 500)
    plain = seconds_each(rounds_of(instance, 300, 0.05), repeats=2)
    for options in ({"algorithm": "eps-tas"}, {"algorithm": "sticky-tas"}, {"recommend": "furthest"}):
        seconds = seconds_each(rounds_of(instance, 300, 0.05, **options), repeats=1)
        yield f"d = 33, K = 500, {next(iter(options.values()))}: a round over LεBAI's", seconds, seconds / plain


CORNERS = [loading, plain_options, many_answers, live_factorial, characteristic_times, dense_arms, solved_rounds]

if __name__ == "__main__":
    chosen = [corner for corner in CORNERS if "".join(sys.argv[1:]) in corner.__name__]
    table(["path", "seconds", "ratio"], (row for corner in chosen for row in corner()))
