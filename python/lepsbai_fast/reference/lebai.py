"""LεBAI's sampling rule, a step at a time."""

import math

import numpy as np

from .model import Floats, Model
from .thresholds import kaufmann_koolen


class AdaHedge:
    def __init__(self, experts: int) -> None:
        self.gains: Floats = np.zeros(experts)
        self.gap = 0.0

    def _mix(self, gains: Floats) -> tuple[Floats, float]:
        """The weights, and M(G)."""
        if self.gap == 0:
            best = gains == gains.max()
            return best / best.sum(), float(gains.max())
        rate = math.log(max(len(gains), 2)) / self.gap
        weights = np.exp(rate * (gains - gains.max()))
        return weights / weights.sum(), float(gains.max() + np.log(weights.mean()) / rate)

    def weights(self) -> Floats:
        return self._mix(self.gains)[0]

    def feed(self, gains: Floats) -> None:
        weights, before = self._mix(self.gains)
        self.gap += max(0.0, self._mix(self.gains + gains)[1] - before - float(weights @ gains))
        self.gains = self.gains + gains


class LeBAI:
    """Starts from the counts and sums of the initial pulls. A round is `weights`, `learn`, `deficits`, `observe`."""

    def __init__(
        self, model: Model, counts: Floats, sums: Floats, bonus: str = "log", mu_bound: float = math.inf
    ) -> None:
        self.model, self.bonus, self.mu_bound = model, bonus, mu_bound
        self.counts, self.sums, self.targets = counts.copy(), sums.copy(), counts.copy()
        self.learner = AdaHedge(len(counts))

    @property
    def round(self) -> float:
        return float(self.counts.sum()) + 1

    def estimate(self) -> Floats:
        return self.model.estimate(self.counts, self.sums)

    def weights(self) -> Floats:
        return 1 / (self.round * len(self.counts)) + (1 - 1 / self.round) * self.learner.weights()

    def learn(self, leader: int, rival: int) -> None:
        """Adds the weights to W, and feeds the learner the optimistic gains against this rival."""
        arms, t, weights, mu = self.model.arms, self.round, self.weights(), self.estimate()
        if self.bonus == "theorem":
            optimism = 2 * kaufmann_koolen(len(arms), max((t - 1) ** 2, len(arms)), (t - 1) ** (-2 / 3))
        else:
            optimism = 2 * math.log(t) if self.bonus == "log" else 0.0
        norms = np.einsum("ai,ia->a", arms, np.linalg.solve(self.model.design(self.counts), arms.T))
        slack = np.minimum(optimism * norms, 4 * self.mu_bound**2 * (arms**2).sum(axis=1).max())
        shifts = arms @ (mu - self.model.alternative(mu, leader, rival, weights))
        self.targets = self.targets + weights
        self.learner.feed((1 - 1 / t) * (np.abs(shifts) + np.sqrt(slack)) ** 2)

    def deficits(self) -> Floats:
        """N − W; the least is pulled."""
        return self.counts - self.targets

    def observe(self, arm: int, value: float) -> None:
        self.counts[arm] += 1
        self.sums[arm] += value
