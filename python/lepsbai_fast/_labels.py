"""The cells of the user's tables, and the arms that labels stand for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ._checks import _REAL, Integers, as_array, integers

Cell = str | float | int | None


def cell(value: Any) -> Cell:
    """A number, text, or None for whatever stands for a missing value."""
    if isinstance(value, np.float32 | np.float16):
        # The decimal that was meant: 0.1, not 0.10000000149.
        value = float(str(value))
    elif isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, int):
        return value
    if isinstance(value, _REAL):
        return float(value) if np.isfinite(float(value)) else None
    return None if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def shown(value: Cell) -> str:
    """Cells are compared in this form, since 2, 2.0 and "2" turn into each other on the way through a file."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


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
    levels = tuple(tuple(map(cell, entries(index.get_level_values(level)))) for level in range(index.nlevels))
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
        raise ValueError(
            f"{name} is labelled {_brief(own)}, but {whose} are {_brief(wanted)}; .to_numpy() drops labels"
        )
    return [places[label] for label in wanted]


def _ambiguous(name: str, labels: Sequence[Any]) -> ValueError:
    return ValueError(
        f"{name} is labelled {_brief(labels)}, which may be arm indexes or a table's old row numbers; "
        "if these are arm indexes use .rename_axis('arm'), and if it is in the order of the arms use .to_numpy()"
    )


def _brief(labels: Sequence[Any]) -> str:
    return f"[{', '.join(map(repr, labels[:12]))}{', ...' if len(labels) > 12 else ''}]"


@dataclass
class ArmLabels:
    """All that an arm can be called by: its position, its name, its cells and its label in a pandas index."""

    count: int
    names: list[str] | None
    columns: dict[str, list[Cell]] = field(compare=False)
    index: Labels | None = field(compare=False)
    _lookups: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = field(default_factory=dict, compare=False)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names or map(str, range(self.count)))}

    @cached_property
    def _sheet(self) -> dict[str, Sequence[Cell]]:
        """The columns of a worksheet and of the table. "arm" is left out: a worksheet has positions there."""
        renamed = {f"option_{key}": column for key, column in self.columns.items()}
        sheet = {**renamed, **(self.index.named if self.index else {}), **self.columns, "name": list(self.rows)}
        return {key: column for key, column in sheet.items() if key != "arm"}

    @cached_property
    def _row_labels(self) -> list[Cell]:
        return [] if self.index is None else self.index.flat

    def find(self, name: str, arms: Any) -> Integers:
        """Numbers are indexes and text is names, unless they are a series named after a column of the table."""
        key = getattr(arms, "name", None)
        if isinstance(key, str) and key in self._sheet and np.ndim(arms) == 1:
            return self._by_columns(name, {key: list(map(cell, entries(arms)))})
        array = as_array(name, arms)
        if array.dtype.kind not in "OUT" or array.ndim > 1:
            return integers(name, arms)
        listed = as_array(name, arms, object).reshape(-1).tolist()
        for place, entry in enumerate(listed):
            if isinstance(entry, str) and entry not in self.rows:
                raise ValueError(f"{name}[{place}] is {entry!r}, which is not the name of an arm")
        return integers(name, [self.rows[entry] if isinstance(entry, str) else entry for entry in listed])

    def _by_columns(self, name: str, given: Mapping[str, Sequence[Cell]]) -> Integers:
        keys = tuple(given)
        if keys not in self._lookups:
            lookup: dict[tuple[str, ...], list[int]] = {}
            for row, label in enumerate(zip(*(map(shown, self._sheet[key]) for key in keys), strict=True)):
                lookup.setdefault(label, []).append(row)
            self._lookups[keys] = lookup
        labels = list(zip(*(map(shown, level) for level in given.values()), strict=True))
        found = [self._lookups[keys].get(label, []) for label in labels]
        if not any(found) and all(isinstance(entry, str) and entry in self.rows for entry in given[keys[0]]):
            return self.find(name, given[keys[0]])
        for label, rows in zip(labels, found, strict=True):
            if len(rows) != 1:
                cells = ", ".join(map("=".join, zip(keys, label, strict=True)))
                raise ValueError(f"{name} has {cells}, which fits {len(rows)} arms; label it by 'arm' or by 'name'")
        return np.array([rows[0] for rows in found], np.int64)

    def _is_in_order(self, name: str, flat: list[Cell]) -> bool:
        """Whether a series with this unnamed index has one entry for each arm, in turn."""
        numbers = [label for label in flat if isinstance(label, int)]
        if len(numbers) != self.count or len(flat) != self.count:
            return flat == self._row_labels and len(flat) == self.count and self.rows.keys().isdisjoint(flat)
        if numbers == sorted(numbers) or (flat == self._row_labels and set(flat) != set(range(self.count))):
            return True
        # A frame that was sorted leaves such an index behind, and so does grouping by arm without sorting.
        raise _ambiguous(name, flat)

    def places(self, name: str, labels: Labels) -> Integers:
        """The arm of each label, which may be in any order and leave arms out."""
        levels, flat = labels.named, labels.flat
        known = {key: level for key, level in levels.items() if key in self._sheet}
        if labels.keys == (None,) and self._is_in_order(name, flat):
            return np.arange(self.count, dtype=np.int64)
        if known and "arm" not in levels:
            arms = self._by_columns(name, known)
        else:
            arms = self.find(f"the keys of {name}", levels.get("arm", flat))
        if len(np.unique(arms[(arms >= 0) & (arms < self.count)])) < len(arms):
            raise ValueError(
                f"{name} is labelled {_brief(flat)}; it needs each arm, from 0 to {self.count - 1}, at most once"
            )
        return arms

    def order(self, name: str, labels: Labels) -> list[int]:
        """Where each arm is among labels that must cover them all.

        Unlike totals, such a series tends to be a column of the user's table, so its numbers need not be arm indexes.
        """
        flat, kept = labels.flat, list(range(self.count))
        if len(flat) != self.count:
            raise ValueError(f"{name} has {len(flat)} entries for {self.count} arms")
        if labels.keys and not any(key == "arm" or key in self._sheet for key in labels.named):
            if set(flat) == set(self._row_labels):
                if flat == kept:
                    raise _ambiguous(name, flat)
                return reordering(name, flat, self._row_labels, "the rows of arms") or kept
            is_text = self.names is None and all(
                isinstance(label, str) and label not in self._row_labels for label in flat
            )
            if is_text or self._is_in_order(name, flat):
                return kept
        return [int(place) for place in np.argsort(self.places(name, labels))]

    def check_same_order(self, new: "ArmLabels") -> None:
        """Data are kept by position, so other rows must show no sign of being other arms."""
        if new.count != self.count or (self.names is not None and new.names == self.names):
            return
        for row, name in enumerate(new.names if self.names and new.names else []):
            if self.rows.get(name, row) != row:
                raise ValueError(f"arms has {name!r} in row {row}, but its data are in row {self.rows[name]}")
        pairs = [(key, self.columns[key], column) for key, column in new.columns.items() if key in self.columns]
        if not pairs:
            # The index, or a column of text that was only renamed, may still tell the arms apart.
            before = {frozenset(old): old for old in [self._row_labels, *self.columns.values()]}
            texts = [(key, column) for key, column in new.columns.items() if isinstance(column[0], str)]
            pairs = [
                (key, before[frozenset(column)], column)
                for key, column in [("index", new._row_labels), *texts]
                if len(set(column)) == self.count and frozenset(column) in before
            ]
        for key, old, column in pairs:
            for row, (was, now) in enumerate(zip(old, column, strict=True)):
                if shown(was) != shown(now):
                    raise ValueError(
                        f"arms has {key}={shown(now)} in row {row}, but that row's data are for {shown(was)}; "
                        "keep the order of the arms, and give a column with new values a new name"
                    )
