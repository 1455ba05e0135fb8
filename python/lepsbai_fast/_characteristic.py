"""The lower bound on the samples."""

import warnings
from dataclasses import dataclass

from . import _core
from ._checks import Floats, number
from ._instance import Instance, check_instance
from ._settings import Optimality, Settings
from ._value import Value


@dataclass(frozen=True, eq=False, repr=False)
class CharacteristicTime(Value):
    """T_ε. As δ → 0, no correct method needs fewer than T_ε·ln(1/δ) samples on average."""

    value: float
    """Reached by `weights`."""
    lower: float
    """Certified: lower ≤ T_ε ≤ value."""
    weights: Floats
    """w_F: the share of the samples for each arm."""
    answer: int
    """z_F: the ε-good answer that is cheapest to certify."""
    greedy_value: float
    """The time to certify the best answer."""

    def __repr__(self) -> str:
        return (
            f"CharacteristicTime(value={self.value:.7g}, lower={self.lower:.7g}, "
            f"answer={self.answer}, greedy_value={self.greedy_value:.7g})"
        )


def characteristic_time(
    instance: Instance,
    eps: float,
    optimality: Optimality = "additive",
    minimize: bool = False,
    tolerance: float = 1e-6,
) -> CharacteristicTime:
    """T_ε, for Gaussian noise.

    Args:
        instance, eps, optimality, minimize: As for `run`.
        tolerance: The relative width of the bracket. It warns if that is not reached.

    Example:
        >>> round(fast.characteristic_time(fast.Instance(np.eye(2), [1, 0]), eps=0).value, 3)
        8.0
    """
    settings = Settings(
        eps, 0.5, optimality, minimize, algorithm="uniform", threshold="heuristic-loglog", recommend="greedy"
    )
    simulation = _core.Simulation(check_instance(instance)._core, instance._encode(settings), False)
    time = CharacteristicTime(*simulation.characteristic_time(number("tolerance", tolerance)))
    if time.value > time.lower * (1 + 1.01 * tolerance):
        warnings.warn(f"the bracket closed only to {time.value / time.lower - 1:.1e}, not {tolerance}", stacklevel=2)
    return time
