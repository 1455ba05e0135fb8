"""Arms by index or by name, and totals by position or by label."""

from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats, Integers, as_array, floats, integers

_INDEX, _VALUE = np.dtype(np.int64), np.dtype(np.float64)


def _is_ready(array: Any, dtype: np.dtype[Any]) -> TypeGuard[NDArray[Any]]:
    """Whether the core can read it in place. A field of a packed record array, for one, is not aligned."""
    return type(array) is np.ndarray and array.dtype is dtype and array.ndim == 1 and array.flags.aligned


def arm_indexes(arms: Any, rows: Mapping[str, int], name: str = "arms") -> Integers:
    """Numbers are always indexes, and text is always a name."""
    if _is_ready(arms, _INDEX):
        return arms
    array = as_array(name, arms)
    if array.dtype.kind not in "OUT" or array.ndim > 1:
        return integers(name, arms)
    entries = as_array(name, arms, object).reshape(-1).tolist()
    for place, entry in enumerate(entries):
        if isinstance(entry, str) and entry not in rows:
            raise ValueError(f"{name}[{place}] is {entry!r}, which is not the name of an arm")
    return integers(name, [rows[entry] if isinstance(entry, str) else entry for entry in entries])


def measured(values: Any) -> Floats:
    if _is_ready(values, _VALUE):
        return values
    return floats("values", values, 1)


def per_arm(name: str, totals: Any, rows: Mapping[str, int]) -> Floats:
    """A mapping, or a series that is grouped by arm or by name, may be in any order and leave arms out."""
    is_grouped = hasattr(totals, "iloc") and (totals.index.name is not None or totals.index.dtype.kind not in "iu")
    if not (is_grouped or isinstance(totals, Mapping)):
        return floats(name, totals, 1)
    pairs = list(totals.items())
    arms = arm_indexes([arm for arm, _ in pairs], rows, f"the keys of {name}")
    if len(set(arms.tolist()) & set(range(len(rows)))) < len(arms):
        raise ValueError(
            f"{name} is labelled {arms.tolist()}; it needs each arm, from 0 to {len(rows) - 1}, at most once"
        )
    spread = np.zeros(len(rows))
    spread[arms] = floats(name, [value for _, value in pairs], 1)
    return spread
