"""Least squares, comparisons and costs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass
class Model:
    """The arms must span their space and be divided by σ, as must the observations. The answers must differ."""

    arms: Floats
    answers: Floats
    eps: float
    multiplicative: bool = False
    minimize: bool = False

    def design(self, weights: Floats) -> Floats:
        """V_w."""
        return np.asarray((self.arms.T * weights) @ self.arms)

    def estimate(self, counts: Floats, sums: Floats) -> Floats:
        """μ̂."""
        return np.asarray(np.linalg.solve(self.design(counts), self.arms.T @ sums), np.float64)

    def directions(self, answer: int) -> Floats:
        """y for each rival."""
        own, others = self.answers[answer], self.answers
        if not self.multiplicative:
            return np.asarray(others - own if self.minimize else own - others)
        return np.asarray((1 + self.eps) * others - own if self.minimize else own - (1 - self.eps) * others)

    def margins(self, mu: Floats, answer: int) -> Floats:
        """g for each rival."""
        return np.asarray(self.directions(answer) @ mu + (0.0 if self.multiplicative else self.eps))

    def greedy(self, mu: Floats) -> int:
        return int(np.argmax(self.answers @ (-mu if self.minimize else mu)))

    def is_undefined(self, mu: Floats) -> bool:
        """Multiplicative optimality needs a positive best value."""
        return self.multiplicative and bool(self.answers[self.greedy(mu)] @ mu <= 0)

    def good_answers(self, mu: Floats) -> list[int]:
        values, best = self.answers @ mu, self.answers[self.greedy(mu)] @ mu
        # Those that are plainly too far behind are spared the test, which takes a pass over all.
        reach = 2 * self.eps * (abs(best) if self.multiplicative else 1) + 1e-9 * np.abs(values).max()
        near = np.flatnonzero(np.abs(values - best) <= reach).tolist()
        return [answer for answer in near if (np.delete(self.margins(mu, answer), answer) >= 0).all()]

    def variances(self, answer: int, weights: Floats) -> Floats:
        """‖y‖²_{V_w⁻¹} for each rival."""
        directions = self.directions(answer)
        return np.asarray(np.einsum("xi,ix->x", directions, np.linalg.solve(self.design(weights), directions.T)))

    def costs(self, mu: Floats, answer: int, weights: Floats) -> Floats:
        """C(z,x;w) for each x; infinite where x is no rival."""
        variances = self.variances(answer, weights)
        is_rival = (variances > 0) & (np.arange(len(variances)) != answer)
        return np.where(
            is_rival,
            np.maximum(self.margins(mu, answer), 0) ** 2 / (2 * np.where(is_rival, variances, 1)),
            np.inf,
        )

    def glr(self, mu: Floats, answer: int, counts: Floats) -> float:
        return 0.0 if self.is_undefined(mu) else float(self.costs(mu, answer, counts).min())

    def instantaneous_furthest(self, mu: Floats, counts: Floats) -> int:
        if self.is_undefined(mu):
            return self.greedy(mu)
        return max(self.good_answers(mu), key=lambda answer: self.glr(mu, answer, counts))

    def alternative(self, mu: Floats, answer: int, rival: int, weights: Floats) -> Floats:
        """λ."""
        direction = self.directions(answer)[rival]
        solved = np.linalg.solve(self.design(weights), direction)
        return np.asarray(mu - max(self.margins(mu, answer)[rival], 0) * solved / (direction @ solved))
