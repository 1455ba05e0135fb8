"""The time to certify one answer, by multiplicative updates."""

import numpy as np

from .model import Floats, Model


def characteristic_bracket(
    model: Model, mu: Floats, answer: int, tolerance: float = 1e-6, iterations: int = 100_000
) -> tuple[float, float, Floats]:
    """(lower, upper, weights) for T(answer), all of whose margins must be positive."""
    scaled = np.delete(model.directions(answer), answer, 0) / np.delete(model.margins(mu, answer), answer)[:, None]
    weights, duals = np.full(len(model.arms), 1 / len(model.arms)), np.full(len(scaled), 1 / len(scaled))
    lower, upper, best = 0.0, np.inf, weights
    for _ in range(iterations):
        solved = scaled @ np.linalg.inv(model.design(weights))
        variances = np.einsum("xi,xi->x", solved, scaled)
        gradients = np.einsum("ai,ai->a", model.arms @ ((solved.T * duals) @ solved), model.arms)
        lower = max(lower, 2 * (duals @ variances) ** 2 / gradients.max())
        if 2 * variances.max() < upper:
            upper, best = 2 * variances.max(), weights
        if upper <= lower * (1 + tolerance):
            break
        # The floors keep the design invertible, and the arithmetic out of the slow subnormal range.
        weights = np.maximum(weights * np.sqrt(np.maximum(gradients, 0) / gradients.max()), 1e-12)
        duals = np.maximum(duals * np.sqrt(variances / variances.max()), 1e-100)
        weights, duals = weights / weights.sum(), duals / duals.sum()
    return float(lower), float(upper), best
