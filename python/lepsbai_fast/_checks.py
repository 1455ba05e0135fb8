"""Turns whatever the user holds into plain numbers and arrays. The core checks their values."""

import math
import numbers
import operator
import secrets
from concurrent.futures import Executor
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import MAX_ENTRIES

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

REAL = (numbers.Real, Decimal, np.bool_)


def number(name: str, value: Any) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real, Decimal)):
        raise TypeError(f"{name} is {value!r}; it must be a number")
    if abs(value) > 1e308 if isinstance(value, int) else not math.isfinite(value):
        raise ValueError(f"{name} is {value!r}; it must be finite")
    return float(value)


def whole(name: str, value: Any, least: int = 0) -> int:
    """Floats such as 1e6 are taken too."""
    if type(value) is not int:
        if number(name, value) % 1:
            raise ValueError(f"{name} is {value!r}; it must be a whole number")
        value = operator.index(value) if isinstance(value, np.integer) else int(value)
    if not least <= value < 2**64:
        raise ValueError(f"{name} is {value}; it must be at least {least}, and below 2**64")
    return int(value)


def optional_whole(name: str, value: Any, least: int = 0) -> int | None:
    return None if value is None else whole(name, value, least)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; it must be True or False")
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}; it must be a string")
    return value


def check_executor(executor: Any) -> Executor:
    if not isinstance(executor, Executor):
        hint = "it must be a concurrent.futures.Executor (Dask: client.get_executor())"
        raise TypeError(f"executor is {executor!r}; {hint}")
    return executor


def seed_or_random(seed: Any) -> int:
    return secrets.randbits(63) if seed is None else whole("seed", seed)


def as_array(name: str, value: Any, dtype: type | None = None) -> NDArray[Any]:
    """A view if possible, so that an oversized input is refused before it is copied."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries")
    try:
        array: NDArray[Any] = np.asarray(value, dtype=dtype)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length") from error
    if array.size > MAX_ENTRIES:
        raise ValueError(f"{name} has {array.size} entries; the limit is {MAX_ENTRIES}")
    return array


def floats(name: str, value: Any, dimensions: int) -> Floats:
    """A C-ordered float64 copy. A lone number serves as a vector of one."""
    array = as_array(name, value)
    if array.ndim == 0 and dimensions == 1:
        array = array.reshape(1)
    if array.dtype.kind in "OUS":
        _refuse_text(name, value, array.shape)
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} has dtype {array.dtype}; it must hold real numbers")
    if array.ndim != dimensions:
        wanted = "a table with a row for each option" if dimensions == 2 else "a flat list of numbers"
        raise ValueError(f"{name} has shape {array.shape}; it must be {wanted}")
    try:
        return np.array(array, dtype=np.float64, order="C")
    except OverflowError as error:
        raise ValueError(f"{name} holds a number that is too large") from error


def _refuse_text(name: str, value: Any, shape: tuple[int, ...]) -> None:
    for place, entry in np.ndenumerate(as_array(name, value, object).reshape(shape)):
        if isinstance(entry, REAL):
            continue
        where = f"{name}{list(place) if place else ''}"
        if len(place) == 2:
            column = list(getattr(value, "columns", range(shape[1])))[place[1]]
            where = f"column {column!r} of {name}, in row {place[0]},"
        if isinstance(entry, str | bytes):
            hint = "; for named or categorical options use fast.Options" if name in ("arms", "answers") else ""
            raise ValueError(f"{where} holds text ({entry!r}), not a number{hint}")
        raise ValueError(f"{where} is {entry!r}, not a number")


def integers(name: str, value: Any) -> Integers:
    """Whole numbers of any dtype, as a flat array."""
    array = as_array(name, value)
    if array.dtype.kind == "i" and array.ndim <= 1:
        return array.astype(np.int64).reshape(-1)
    if array.dtype.kind == "b":
        raise TypeError(f"{name} holds booleans; it must hold whole numbers")
    reals = floats(name, value, 1)
    for place, entry in enumerate(reals.tolist()):
        if not (math.isfinite(entry) and entry.is_integer() and abs(entry) < 2**62):
            raise ValueError(f"{name}[{place}] is {entry}; it must be a whole number below 2**62")
    return reals.astype(np.int64)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
