"""Arms by index or by name, and totals by position or by label."""

from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats, Integers, floats
from ._labels import ArmLabels, split

_INDEX, _VALUE = np.dtype(np.int64), np.dtype(np.float64)


def _is_ready(array: Any, dtype: np.dtype[Any]) -> TypeGuard[NDArray[Any]]:
    """Whether the core can read it in place. A field of a packed record array, for one, is not aligned."""
    return type(array) is np.ndarray and array.dtype is dtype and array.ndim == 1 and array.flags.aligned


def arm_indexes(arms: Any, known: ArmLabels) -> Integers:
    if _is_ready(arms, _INDEX):
        return arms
    return known.find("arms", arms)


def measured(values: Any) -> Floats:
    if _is_ready(values, _VALUE):
        return values
    return floats("values", values, 1)


def per_arm(name: str, totals: Any, known: ArmLabels) -> Floats:
    """A mapping or a pandas series may be in any order and leave arms out."""
    labels, values = split(totals)
    if labels is None:
        return floats(name, values, 1)
    spread = np.zeros(known.count)
    spread[known.places(name, labels)] = floats(name, values, 1)
    return spread
