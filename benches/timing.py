"""What the speed benchmarks share. Import it first: it pins NumPy to one thread."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np

import lepsbai_fast as fast


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds_each(work: Callable[[int], float], budget: float = 0.1, repeats: int = 5) -> float:
    """The best of several timings of `work(seed)`, which returns how many units it did."""
    best, seed = float("inf"), 0
    for _ in range(repeats):
        start, units = time.perf_counter(), 0.0
        while time.perf_counter() - start < budget:
            units += work(seed)
            seed += 1
        best = min(best, (time.perf_counter() - start) / max(units, 1))
    return best


def unit_vectors(count: int, d: int, seed: int) -> np.ndarray:
    return (
        fast.instances.sphere(d, count, seed).arms
        if count <= 10**5
        else np.vstack([unit_vectors(10**5, d, seed + part) for part in range(count // 10**5)])
    )


def rounds_of(instance: fast.Instance, rounds: int, eps: float = 0.0, **options: object) -> Callable[[int], float]:
    """Work that plays `rounds` rounds after the initial pulls, at a δ too small to stop it early."""
    arms = len(instance.arms)
    return lambda seed: fast.run(instance, eps, 1e-100, max_samples=arms + rounds, seed=seed, **options).samples - arms


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (
            f"{cell:,.0f}"
            if isinstance(cell, float) and cell >= 100
            else f"{cell:.3g}"
            if isinstance(cell, float)
            else str(cell)
            for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
