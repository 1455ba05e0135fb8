"""The e-values of one comparison on shared items, after each item. docs/guarantee.md proves them."""

import numpy as np

from .model import Floats


def bounded_e_values(margins: Floats, least: float, items: int, population: bool) -> Floats:
    """Against a mean of at most 0, for `margins` that are never below `least`, from a list of `items`."""
    odds = np.geomspace(12, min(2 / np.sqrt(items), 0.1), 12)
    bets = odds / (1 + odds)
    earlier = np.cumsum(margins) - margins
    highest = 0 * margins if population else -earlier / (items - np.arange(len(margins)))
    wealth = np.cumprod(1 + np.outer((margins - highest) / (highest - least), bets), axis=0)
    return np.asarray(wealth @ np.sqrt(bets) / np.sqrt(bets).sum())


def student_e_values(margins: Floats) -> Floats:
    """The same for Gaussian margins of unknown spread."""
    counts, sums, squares = np.arange(1, len(margins) + 1), np.cumsum(margins), np.cumsum(margins**2)
    mixture = sum(
        weight
        * np.sqrt(precision / (counts + precision))
        * (1 - sums**2 / (counts + precision) / squares) ** (-counts / 2)
        for precision, weight in [(0.4, 0.5), (4, 0.35), (100, 0.15)]
    )
    return np.where((sums > 0) & (counts > 1), np.maximum(2 * mixture - 1, 0), 0)
