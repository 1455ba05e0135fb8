"""Which arm a label stands for.

1. Data labelled `arm`, `name` or by columns of the options are matched by those.
2. Otherwise text is a name, and a number is an arm's index unless it could also name another arm.
3. A list of totals or of σ is in the order of the arms, and so is a series whose row numbers only rise.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ._cells import Cell, Columns, Labels, brief, cell, cells, loosened, shown
from ._checks import Integers, as_array, integers

Fits = Callable[[Integers], bool] | None
"""For a reply: whether these arms are awaited, which may settle what its numbers mean."""


class Indexes(np.ndarray[Any, np.dtype[np.int64]]):
    """A batch's own arms, which are indexes whatever the options are called. Its parts are too, but no sum of it."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return array.view(np.ndarray)[()]


@dataclass
class ArmLabels:
    """All that an arm can be called by: its position, its name, its cells and its label in a pandas index."""

    count: int
    names: list[str] | None
    columns: Columns = field(compare=False)
    index: Labels | None = field(compare=False)
    _lookups: dict[tuple[str, ...], dict[Any, list[int]]] = field(default_factory=dict, compare=False)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names or map(str, range(self.count)))}

    @cached_property
    def row_labels(self) -> list[Cell]:
        return [] if self.index is None else self.index.flat

    @cached_property
    def known(self) -> dict[str, Sequence[Cell]]:
        """The columns of a worksheet and of the table. "arm" is left out: a worksheet has positions there."""
        renamed = {f"option_{key}": column for key, column in self.columns.items()}
        known = {**renamed, **(self.index.named if self.index else {}), **self.columns, "name": list(self.rows)}
        return {key: column for key, column in known.items() if key != "arm"}

    @cached_property
    def numbered(self) -> dict[str, dict[Cell, int]]:
        """Each column that tells the arms apart by numbers, of which some is the index of another arm."""
        found = {
            key: dict(zip(map(loosened, column), range(self.count), strict=True)) for key, column in self.known.items()
        }
        return {
            key.removeprefix("option_"): rows
            for key, rows in found.items()
            if len(rows) == self.count and any(rows.get(arm, arm) != arm for arm in range(self.count))
        }

    def _matches(self, keys: tuple[str, ...], label: tuple[Cell, ...]) -> list[int]:
        """The arms with these cells: letter for letter if there are any, or else as a file may have left them."""
        if keys not in self._lookups:
            lookup: dict[Any, list[int]] = {}
            for row, own in enumerate(zip(*(self.known[key] for key in keys), strict=True)):
                for key in ((True, own), (False, tuple(map(loosened, own)))):
                    lookup.setdefault(key, []).append(row)
            self._lookups[keys] = lookup
        lookup = self._lookups[keys]
        return lookup.get((True, label)) or lookup.get((False, tuple(map(loosened, label))), [])

    def by_columns(self, name: str, given: Mapping[str, Sequence[Cell]], fits: Fits = None) -> Integers:
        """The arm of each row. An `arm` column decides, unless the other columns plainly mean another arm."""
        keys = tuple(key for key in given if key in self.known)
        labels = list(zip(*(given[key] for key in keys), strict=True))
        found = {label: self._matches(keys, label) for label in set(labels)}
        if "arm" in given:
            # Data that were not asked for have no worksheet, so their `arm` may be the table's own.
            is_index = fits is not None or keys or "arm" not in self.columns
            # A file may have left the indexes as text.
            own = [it if isinstance(loosened(it), str) or not is_index else loosened(it) for it in given["arm"]]
            arms = self.find(f"the 'arm' column of {name}", np.array(own, object), is_index=bool(is_index))
            for arm, label in zip(arms.tolist(), labels, strict=False):
                if found[label] and arm not in found[label]:
                    raise ValueError(
                        f"{name} has arm={arm} beside {_cells(keys, label)}, which is arm {found[label][0]}"
                    )
            return arms
        if not any(found.values()) and all(entry in self.rows for entry in given[keys[0]]):
            return self.find(name, given[keys[0]])
        for label, rows in found.items():
            if len(rows) != 1:
                hint = "keep the worksheet's 'arm' column, give more columns, or read names as text"
                raise ValueError(f"{name} has {_cells(keys, label)}, which fits {len(rows)} arms; {hint}")
        return np.array([found[label][0] for label in labels], np.int64)

    def find(self, name: str, arms: Any, fits: Fits = None, is_index: bool = False) -> Integers:
        """The arms of a series that is named after a column, or of names or indexes."""
        key = getattr(arms, "name", None)
        if isinstance(key, str) and (key in self.known or key == "arm") and np.ndim(arms) == 1:
            return self.by_columns(name, {key: cells(arms)}, fits)
        array = as_array(name, arms)
        if array.dtype.kind in "OUT" and array.ndim <= 1:
            listed = as_array(name, arms, object).reshape(-1).tolist()
            named = {entry: self._named(name, entry, listed) for entry in set(listed) if isinstance(entry, str)}
            if named:
                return integers(name, [named.get(entry, entry) for entry in listed])
        indexes = integers(name, arms)
        if not (is_index or isinstance(arms, Indexes)):
            self._refuse_other_reading(name, indexes, indexes, fits)
        return indexes

    def one(self, name: str, option: Any) -> int:
        """One arm, by name, by index or by a mapping of its cells."""
        is_row = isinstance(option, Mapping)
        found = (
            self.by_columns(name, {key: [cell(it)] for key, it in option.items()})
            if is_row
            else self.find(name, option)
        )
        if len(found) != 1 or not 0 <= found[0] < self.count:
            raise ValueError(f"{name} is {option!r}; it must be one option, by name or by index")
        return int(found[0])

    def _named(self, name: str, entry: str, among: list[Any]) -> int:
        rows = [self.row_labels.index(entry)] if entry not in self.rows and entry in self.row_labels else []
        rows = rows or self._matches(("name",), (entry,))
        if len(rows) != 1:
            raise ValueError(f"{name}[{among.index(entry)}] is {entry!r}, which is not the name of an arm")
        return rows[0]

    def _refuse_other_reading(self, name: str, numbers: Integers, arms: Integers, fits: Fits) -> None:
        for key, rows in self.numbered.items():
            other = np.array([rows.get(number, -1) for number in numbers.tolist()], np.int64)
            if (other >= 0).all() and (other != arms).any() and (fits is None or fits(other)):
                raise ValueError(
                    f"{name} has the numbers {brief(sorted(set(numbers.tolist())))}, which may be arm indexes or "
                    f"values of {key!r}; say which by a series or an index named 'arm' or {key!r}, "
                    "or give names as text"
                )

    def places(self, name: str, labels: Labels, fits: Fits = None, column: Any = None) -> Integers:
        """The arm of each label of totals or of σ. `column` is what their series is called."""
        flat, is_whole = labels.flat, len(labels.flat) == self.count
        if labels.named.keys() & {"arm", *self.known}:
            arms = self.by_columns(name, labels.named, fits)
        elif not (labels.keys and is_whole) or any(
            label in self.rows or (isinstance(label, str) and self.names) for label in flat
        ):
            arms = self.find(f"the keys of {name}", np.array(flat, object), fits)
        elif set(flat) == set(self.row_labels) and (set(flat) != set(range(self.count)) or column in self.columns):
            arms = np.array([*map({label: row for row, label in enumerate(self.row_labels)}.get, flat)], np.int64)
        elif any(isinstance(label, str) for label in flat) and set(flat).isdisjoint(self.row_labels):
            arms = np.arange(self.count)
        elif (np.diff(numbers := integers(f"the keys of {name}", flat)) > 0).all() and set(flat) != set(
            self.row_labels
        ):
            self._refuse_other_reading(name, numbers, arms := np.arange(self.count), fits)
        else:
            raise ValueError(
                f"{name} is labelled {brief(flat)}, which may be arm indexes or a table's old row numbers; if these "
                "are arm indexes use .rename_axis('arm'), and if it is in the order of the arms use .to_numpy()"
            )
        if len(np.unique(arms[(arms >= 0) & (arms < self.count)])) < len(arms):
            raise ValueError(
                f"{name} is labelled {brief(flat)}; it needs each arm, from 0 to {self.count - 1}, at most once"
            )
        return arms


def _cells(keys: Sequence[str], label: Sequence[Cell]) -> str:
    return ", ".join(f"{key}={shown(value)}" for key, value in zip(keys, label, strict=True))
