"""Batched's e-values for one comparison. docs/guarantee.md proves them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .model import Floats

_STEPS = np.log(np.where(np.arange(64) < 48, 1.25, 1.9))
_DEPTHS = np.cumsum(_STEPS) - _STEPS
_PRIOR = _STEPS / (1 + (_DEPTHS / 4) ** 2)


@dataclass
class BatchData:
    """Per arm: the count, the mean, and the sum of squares about that mean."""

    counts: Floats
    means: Floats
    spreads: Floats


@dataclass
class Bets:
    """What is fixed before a batch is seen. Any such choice is valid, if the stakes at risk add up to at most 1."""

    stake: float
    floor: float
    knee: float
    precisions: Floats
    """A guess of one over each arm's variance."""
    centres: Floats
    """A guess of each arm's mean, for bounded outcomes."""
    support: Floats
    """How many values that guess rests on."""


def sphere_bound(squared: Floats, n: float) -> Floats:
    """A bound on ln E exp(t·√n·U) at t² = `squared`, for a coordinate U of a random unit vector in n dimensions."""
    base = n / 2 + 1
    rise = np.sqrt(n * squared + base**2) - base
    return np.asarray(rise * (rise + 2 * base) / (rise + 2 * n))


class EValue:
    """The evidence against ⟨μ,direction⟩ + offset ≤ 0.

    Divide everything by σ if it is known, or by half the range of bounded outcomes, whose `bounds` are then 2 apart.
    An "unknown" σ is the same on all arms; with their "own", the arms must be independent.
    """

    def __init__(
        self,
        arms: Floats,
        direction: Floats,
        offset: float,
        delta: float,
        noise: Literal["known", "unknown", "own", "bounded"],
        bounds: tuple[float, float] = (-1.0, 1.0),
    ) -> None:
        self.arms, self.direction, self.offset, self.noise, self.bounds = (
            arms,
            direction,
            offset,
            noise,
            bounds,
        )
        variance = direction @ np.linalg.solve(arms.T @ arms, direction) * len(arms) / arms.shape[1]
        top = 0.7 * math.sqrt(variance * (1 - math.log(delta)))
        self.margins: Floats = (top if noise in ("unknown", "own") else max(top, 2 * offset)) * np.exp(-_DEPTHS)
        self.wealth: Floats = np.zeros(len(_DEPTHS))

    @property
    def value(self) -> float:
        return float(self.wealth.sum())

    def _deposit(self, bets: Bets) -> None:
        shares = self.wealth if self.value > 0 else _PRIOR
        if bets.floor > 0:
            shares = shares * np.minimum(self.margins / bets.floor, 1) ** 3
        shares = shares * (np.minimum(bets.knee, self.margins) / self.margins) ** 2
        self.wealth = self.wealth + bets.stake * shares / shares.sum()

    def update(self, batch: BatchData, bets: Bets) -> None:
        self._deposit(bets)
        roots = np.sqrt(batch.counts * bets.precisions)
        inverse = np.linalg.pinv(self.arms * roots[:, None], rcond=1e-11)
        loadings = self.direction @ inverse
        if np.linalg.norm((loadings * roots) @ self.arms - self.direction) > 1e-9 * np.linalg.norm(self.direction):
            return
        fit, information = inverse @ (roots * batch.means), 1 / (loadings @ loadings)
        margin, stakes = self.direction @ fit + self.offset, self.margins
        score, penalty = information * margin, information * stakes**2 / 2
        if self.noise in ("unknown", "own"):
            squares = batch.spreads.sum() + batch.counts @ (batch.means - self.arms @ fit) ** 2
            freedom = batch.counts.sum() - np.linalg.matrix_rank(self.arms[batch.counts > 0])
            if self.noise == "own":
                used = self.direction != 0
                counts, freedom = batch.counts[used], batch.counts[used].min() - 1
                variance = self.direction[used] ** 2 @ (batch.spreads[used] / np.maximum(counts - 1, 1) / counts)
                squares = freedom * variance * information
            if freedom == 0:
                return
            score *= math.sqrt((freedom + 1) / (information * margin**2 + squares))
            penalty = sphere_bound(information * stakes**2, freedom + 1)
        elif self.noise == "bounded":
            weights = information * loadings * roots / np.maximum(batch.counts, 1)
            is_fresh, counts = batch.counts > 12 * (2 + bets.support), np.maximum(batch.counts, 2)
            fixed_reach = np.maximum(
                weights * (bets.centres - self.bounds[0]), weights * (bets.centres - self.bounds[1])
            )
            reach = np.where(is_fresh, 2 * np.abs(weights), fixed_reach).max()
            stakes = np.minimum(stakes, 0.7 / reach)
            risks = stakes * reach
            about_guess = batch.spreads + batch.counts * (batch.means - bets.centres) ** 2
            running = about_guess / counts + batch.spreads * (1 + (1 + np.log(counts)) / (counts - 1))
            squares = weights**2 @ np.where(is_fresh, running, about_guess)
            penalty = stakes**2 * (1 / 2 + risks / 3 + risks**2 / (4 * (1 - risks))) * squares
        self.wealth = self.wealth * np.exp(np.minimum(stakes * score - penalty, 340))
