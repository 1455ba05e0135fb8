"""Standard instances, all with Gaussian noise of σ = 1."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ._checks import Floats, number, optional_whole, whole
from ._core import MAX_ENTRIES, MAX_FEATURES
from ._instance import Instance

_CLOSENESS = 0.1
"""r of the paper: how far, as a share of ε, the near-best answers are from the edges."""


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_FEATURES or rows * columns > MAX_ENTRIES:
        raise ValueError(f"{rows} arms with d = {columns} pass the limit: d ≤ {MAX_FEATURES}, {MAX_ENTRIES} entries")


def _share(eps: float) -> float:
    if not 0 < number("eps", eps) < 1:
        raise ValueError(f"eps is {eps}; it must be in (0, 1)")
    return float(eps)


def _unit_vectors(count: int, d: int, seed: int | None) -> Floats:
    _check_size(count, d)
    vectors = np.random.default_rng(optional_whole("seed", seed)).standard_normal((count, d))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def hard(eps: float = 0.05, d: int = 2, arms: Literal["answers", "basis"] = "answers") -> Instance:
    """The paper's hard instance: μ = e₁, the basis, one answer just inside the ε-good cone and one just outside.

    Args:
        eps: The multiplicative ε of that cone.
        d: The dimension.
        arms: "basis" measures only e₁ … e_d.

    Example:
        >>> len(fast.instances.hard().arms)
        4
    """
    d = whole("d", d, 2)
    _check_size(d + 2, d)
    if arms not in ("answers", "basis"):
        raise ValueError(f"arms is {arms!r}; it must be 'answers' or 'basis'")
    angles = math.acos(1 - _share(eps)) * np.array([_CLOSENESS, 1 + _CLOSENESS])
    answers = np.eye(d + 2, d)
    answers[d:, :2] = np.c_[np.cos(angles), np.sin(angles)]
    return Instance(answers, answers[0]) if arms == "answers" else Instance(answers[:d], answers[0], answers)


def random(d: int, eps: float = 0.05, seed: int | None = None) -> Instance:
    """The paper's random instance: 19 unit vectors, μ the first, and a twentieth whose mean is 1 − ε/10.

    Args:
        d: The dimension.
        eps: That ε.
        seed: It fixes the vectors.

    Example:
        >>> instance = fast.instances.random(6, seed=1)
    """
    vectors = _unit_vectors(19, whole("d", d, 1), seed)
    mu, close = vectors[0], vectors[0].copy()
    close[mu.argmin()] -= _CLOSENESS * _share(eps) / mu.min()
    return Instance(np.vstack([vectors, close]), mu)


def sphere(d: int, k: int, seed: int | None = 0) -> Instance:
    """Random unit vectors, with μ the first.

    Args:
        d: The dimension.
        k: The number of arms.
        seed: It fixes the vectors.

    Example:
        >>> instance = fast.instances.sphere(12, 20)
    """
    vectors = _unit_vectors(whole("k", k, 1), whole("d", d, 1), seed)
    return Instance(vectors, vectors[0])


def factorial(levels: Sequence[int], seed: int | None = 0) -> Instance:
    """Every combination of some factors. Effects add, and each is drawn from N(0, ½²).

    Args:
        levels: The number of levels of each factor.
        seed: It fixes the effects.

    Example:
        >>> len(fast.instances.factorial([3, 4]).arms)
        12
    """
    if np.ndim(levels) != 1 or len(levels) == 0:
        raise ValueError(f"levels is {levels!r}; it must list the number of levels of each factor")
    sizes = [whole("levels", size, 1) for size in levels]
    _check_size(math.prod(sizes), sum(sizes))
    choices = np.indices(sizes).reshape(len(sizes), -1)
    arms = np.hstack([np.eye(size)[choice] for size, choice in zip(sizes, choices, strict=True)])
    return Instance(arms, np.random.default_rng(optional_whole("seed", seed)).normal(0, 0.5, sum(sizes)))
