"""The cells and the row labels of the user's tables."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._checks import REAL

Cell = str | float | int | None
Columns = dict[str, list[Cell]]

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
"""Text that comes back from a file as a missing value."""


def cell(value: Any) -> Cell:
    """A number, text, or None for whatever stands for a missing value."""
    # Most cells are plain, and the tests below are slow.
    if type(value) is str or type(value) is int or value is None:
        return value
    if isinstance(value, np.float32 | np.float16):
        # The decimal that was meant: 0.1, not 0.10000000149.
        value = float(str(value))
    elif isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, int):
        return value
    if isinstance(value, REAL):
        # Adding zero makes −0 into 0.
        return None if math.isnan(value) else float(value) + 0.0
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def cells(column: Iterable[Any]) -> list[Cell]:
    return list(map(cell, entries(column)))


def shown(value: Cell) -> str:
    """A cell as a name: 2 and 2.0 look alike."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def in_plain_letters(text: str) -> str:
    """Without wide digits, odd spaces or the typographer's minus."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")).strip()


def loosened(value: Cell) -> Cell:
    """What is left of a cell after any trip through a file or a spreadsheet."""
    if isinstance(value, str):
        text = in_plain_letters(value).casefold()
        if text in _MISSING or text in ("true", "false"):
            return None if text in _MISSING else int(text == "true")
        try:
            value = int(text) if text.isdecimal() else float(text.replace(",", "."))
        except ValueError:
            return text
    return float(f"{value:.12g}") if isinstance(value, float) and not value.is_integer() else value


def is_blank(value: Cell) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def entries(column: Iterable[Any]) -> list[Any]:
    """Through NumPy if they are short floats, which a series would widen."""
    dtype = str(getattr(column, "dtype", "")).lower()
    array = np.asanyarray(column) if "float" in dtype or dtype == "category" else None
    return list(array if array is not None and array.dtype in (np.float32, np.float16) else column)


class Labels(NamedTuple):
    """The keys of a mapping, or the levels of a pandas index."""

    levels: tuple[tuple[Cell, ...], ...]
    keys: tuple[str | None, ...] = ()
    """What each level is called; empty for a mapping."""

    @property
    def flat(self) -> list[Cell]:
        return list(self.levels[0]) if len(self.levels) == 1 else list(map(str, zip(*self.levels, strict=True)))

    @property
    def named(self) -> dict[str, Sequence[Cell]]:
        return {key: level for key, level in zip(self.keys, self.levels, strict=False) if key is not None}


def split(value: Any) -> tuple[Labels | None, Any]:
    """The labels of the rows, if there are any, and the values."""
    if isinstance(value, Mapping):
        return Labels((tuple(map(cell, value)),)), list(value.values())
    if not hasattr(value, "iloc"):
        return None, value
    index = value.index
    levels = tuple(tuple(cells(index.get_level_values(level))) for level in range(index.nlevels))
    return Labels(levels, tuple(None if key is None else str(key) for key in index.names)), value


def own_index(labels: Labels | None) -> Labels | None:
    """A table's row labels, unless they only count its rows."""
    if labels is None or labels.flat == list(range(len(labels.flat))):
        return None
    return Labels(labels.levels, labels.keys or (None,))


def reordering(name: str, own: Sequence[Any], wanted: Sequence[Any], whose: str) -> list[int] | None:
    """Where each wanted label is among `own`. None if the order holds, or if they have none in common."""
    if own == wanted or set(own).isdisjoint(wanted):
        return None
    places = {label: place for place, label in enumerate(own)}
    if places.keys() != set(wanted) or not len(own) == len(places) == len(wanted):
        raise ValueError(f"{name} is labelled {brief(own)}, but {whose} are {brief(wanted)}; .to_numpy() drops labels")
    return [places[label] for label in wanted]


def brief(labels: Sequence[Any]) -> str:
    return f"[{', '.join(map(repr, labels[:12]))}{', ...' if len(labels) > 12 else ''}]"
