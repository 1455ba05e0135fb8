"""β(t,δ). The special functions are series, because NumPy has none."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from .model import Floats, Model


def _bisect(is_above: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (low, middle) if is_above(middle) else (middle, high)
    return high


def _zeta(s: float, n: int = 40) -> float:
    """By Euler and Maclaurin's formula."""
    tail = n ** (1 - s) / (s - 1) + n**-s / 2 + s * n ** (-s - 1) / 12 - s * (s + 1) * (s + 2) * n ** (-s - 3) / 720
    return float(sum(k**-s for k in range(1, n)) + tail)


@cache
def _chi_square_quantile(freedom: int, delta: float) -> float:
    def tail(x: float) -> float:
        powers = np.arange(freedom % 2, freedom, 2) / 2
        odd = math.erfc(math.sqrt(x / 2)) if freedom % 2 else 0.0
        return odd + sum(math.exp(power * math.log(x / 2) - x / 2 - math.lgamma(power + 1)) for power in powers)

    return _bisect(lambda x: tail(x) <= delta, 0, 10 * freedom - 10 * math.log(delta))


@cache
def calibration(x: float) -> float:
    """Kaufmann and Koolen's C(x)."""

    def value(at: float) -> float:
        return (x + 2 * at - 2 * at * math.log(4 * at) + math.log(_zeta(2 * at)) - math.log(1 - at) / 2) / at

    return value(_bisect(lambda at: value(at + 1e-7) >= value(at), 0.501, 1 - 1e-6))


def kaufmann_koolen(arms: int, t: float, delta: float) -> float:
    return 2 * arms * math.log(4 + math.log(t / arms)) + arms * calibration(-math.log(delta) / arms)


def threshold(name: str, model: Model, counts: Floats, delta: float, initial: Floats, gaussian: bool = True) -> float:
    """`initial` is N₀."""
    (arms, dimension), t = model.arms.shape, float(counts.sum())
    if name == "kaufmann-koolen":
        return kaufmann_koolen(arms, t, delta)
    if name == "pairwise":
        return 4 * math.log(4 + math.log(t / 2)) + 2 * calibration(math.log((len(model.answers) - 1) / delta) / 2)
    if name == "heuristic-paper":
        return 2 * math.log((4 + math.log(t / 2)) / delta)
    if name == "heuristic-loglog":
        return math.log((1 + math.log(t)) / delta)
    if name != "log-det":
        raise ValueError(f"name is {name!r}, which is not a threshold")
    growth = np.linalg.solve(model.design(initial), model.design(counts))
    if gaussian:
        return float(_chi_square_quantile(dimension + 2, delta) + np.linalg.slogdet(growth)[1]) / 2
    return 1.1 * float(-math.log(delta) + np.linalg.slogdet(np.eye(dimension) + growth / 0.1)[1] / 2)
