"""What came back, however it is held: a worksheet, arms beside values, or totals."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._batch import Batch
from ._cells import Cell, Columns, brief, cells, in_plain_letters, is_blank, split
from ._checks import Floats, Integers, floats, integers
from ._items import Items
from ._labels import ArmLabels, Fits

_INDEX, _VALUE = np.dtype(np.int64), np.dtype(np.float64)
_OURS = ("batch", "arm", "slot", "name", "value")
_LONG_ORDER = 24
"""No other list of this many numbers is a batch's own order by chance."""


class Rows(NamedTuple):
    arms: Integers
    values: Floats
    batches: Integers | None = None
    slots: Integers | None = None


def is_ready(array: Any, dtype: np.dtype[Any] = _VALUE) -> TypeGuard[NDArray[Any]]:
    """Whether the core can read it in place. A field of a packed record array, for one, is not aligned."""
    return type(array) is np.ndarray and array.dtype is dtype and array.ndim == 1 and array.flags.aligned


def are_indexes(arms: Any, known: ArmLabels) -> TypeGuard[Integers]:
    return is_ready(arms, _INDEX) and not known.numbered


def is_table(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def _columns(sheet: Any, known: ArmLabels, ours: Sequence[str]) -> Columns:
    """The columns that mean something, under their own names whatever their letter case and stray spaces."""
    wanted = {key.strip().casefold(): key for key in [*known.known, *ours]}
    found: Columns = {}
    for heading in sheet.columns if hasattr(sheet, "columns") else sheet:
        plain = str(heading).strip("\ufeff").strip()
        key = plain if plain in known.known else wanted.get(plain.casefold())
        if key in found:
            raise ValueError(f"the sheet has two columns called {key!r}")
        if key is not None:
            found[key] = cells(sheet[heading])
    if len(set(map(len, found.values()))) > 1:
        raise ValueError("the sheet's columns differ in length")
    return found


def numbers_of(name: str, column: Sequence[Cell] | Mapping[int, Cell], rows: Sequence[int]) -> Floats:
    """A column with any text in it comes back from a file as all text. Its other cells may show what a comma means."""
    texts = {row: in_plain_letters(value) for row in rows if isinstance(value := column[row], str)}
    with_commas = {row: text for row, text in texts.items() if "," in text}
    if with_commas and all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text) for text in with_commas.values()):
        row, text = next(iter(with_commas.items()))
        raise ValueError(
            f"the {name} in row {row} is {text!r}, where the comma may mark decimals or thousands; "
            "write it with a point, or with no comma"
        )
    if with_commas and (pointed := [row for row, text in texts.items() if "." in text]):
        raise ValueError(f"the {name}s have both commas and points, as in row {pointed[0]}; use a decimal point alone")

    def read(row: int) -> Any:
        if row not in texts:
            return np.nan if column[row] is None else column[row]
        try:
            return float({"true": "1", "false": "0"}.get(texts[row].casefold(), texts[row].replace(",", ".")))
        except ValueError:
            hint = "; leave it blank if it has not come" * name.startswith("value")
            raise ValueError(f"the {name} in row {row} is {column[row]!r}, not a number{hint}") from None

    return np.array([read(row) for row in rows], np.float64)


def read_sheet(
    sheet: Any, values: Any, known: ArmLabels, items: Items | None, fits: Fits, needs_values: bool = True
) -> tuple[Rows, list[int]]:
    """The rows that are filled in, sorted so that the sheet's order does not matter, and where they were."""
    if not is_table(sheet):
        raise TypeError("values is missing: give a worksheet with a 'value' column, or both arms and values")
    columns = _columns(sheet, known, _OURS if items is None else [*_OURS, "item"])
    given, item_labels = columns.pop("value", None), columns.pop("item", None) if items else None
    if values is not None:
        check_paired(sheet, values)
        given = cells(values)
    ours = {
        key: columns.pop(key)
        for key in ("batch", "slot")
        if key in columns and (key not in known.columns or f"option_{key}" in columns)
    }
    if not columns:
        raise ValueError(
            f"the sheet has no column that says which option a row is: 'arm', 'name' or {list(known.columns)}"
        )
    if needs_values and given is None:
        raise ValueError("the sheet has no 'value' column; rename the column of results, or pass it as values")
    labels = list(zip(*columns.values(), strict=True))
    if given is not None and len(given) != len(labels):
        raise ValueError(f"arms has {len(labels)} entries but values has {len(given)}")
    if given is not None and needs_values:
        kept = [row for row, value in enumerate(given) if not is_blank(value)]
        measured = numbers_of("value", given, kept)
    else:
        kept = [row for row, label in enumerate(labels) if not all(map(is_blank, label))]
        measured = np.zeros(len(kept))
    arms = known.by_columns("the sheet", {key: [column[row] for row in kept] for key, column in columns.items()}, fits)
    # A laboratory's own table may have a column called batch, too.
    is_worksheet = fits is not None and "batch" in ours and ("slot" in ours or "arm" in columns)
    ids = [
        integers(key, numbers_of(key, ours[key], kept)) if is_worksheet and key in ours else None
        for key in ("batch", "slot")
    ]
    if items is not None:
        if item_labels is None:
            raise ValueError("the sheet has no 'item' column")
        # A cell is in one batch at a time, so its item says all.
        ids = [None, items.by_labels([item_labels[row] for row in kept], ids[1])]
    order = np.lexsort([column for column in (measured, ids[1], arms, ids[0]) if column is not None])
    return Rows(arms[order], measured[order], *(None if column is None else column[order] for column in ids)), [
        kept[row] for row in order
    ]


def check_paired(arms: Any, values: Any, is_as_asked: bool = False) -> None:
    """Refuses row labels that pair arms and values otherwise than their positions do."""
    if not hasattr(values, "iloc") or len(values) != len(arms):
        return
    own, counting = values.index.tolist(), list(range(len(values)))
    if not hasattr(arms, "iloc"):
        is_clear = not is_as_asked or own in (counting, np.asarray(arms).tolist()) or set(own) != set(counting)
    else:
        theirs = arms.index.tolist()
        is_rising = values.index.is_monotonic_increasing and arms.index.is_monotonic_increasing
        is_clear = own == theirs or (counting in (own, theirs) and is_rising) or set(own).isdisjoint(theirs)
    if not is_clear:
        raise ValueError(
            f"values has the row labels {brief(own)}, which are not those of arms in turn; to pair them by label use "
            "values.loc[arms.index] or values.sort_index(), and to pair them by position use values.to_numpy()"
        )


def measured(values: Any) -> Floats:
    is_text = hasattr(values, "name") and np.asarray(values).dtype.kind in "OUT"
    return floats("values", numbers_of("value", cells(values), range(len(values))) if is_text else values, 1)


def per_arm(name: str, totals: Any, known: ArmLabels, fits: Fits = None) -> Floats:
    """A mapping or a pandas series may be in any order and leave arms out."""
    labels, values = split(totals)
    if labels is None:
        return floats(name, values, 1)
    spread = np.zeros(known.count)
    spread[known.places(name, labels, fits, getattr(totals, "name", None))] = floats(name, values, 1)
    return spread


class Reader(NamedTuple):
    """Reads the replies to one experiment."""

    core: _core.Experiment
    known: ArmLabels
    items: Items | None

    def rows(self, arms: Any, values: Any, fits: Fits, needs_values: bool = True, items: Any = None) -> Rows:
        if items is not None and (self.items is None or is_table(arms)):
            raise ValueError(
                "items goes beside arms and values, in an experiment with items; a sheet has an 'item' column"
            )
        if is_table(arms) or (values is None and needs_values):
            rows, places = read_sheet(arms, values, self.known, self.items, fits, needs_values)
            rows = rows._replace(values=self._as_meant(rows.values))
            for place, reason in self.core.refusals(rows.values)[: int(needs_values)]:
                raise ValueError(f"the value in row {places[place]} {reason}")
            return rows
        is_as_asked = (
            fits is not None and (bool(self.known.numbered) or hasattr(values, "iloc")) and self._is_an_order(arms)
        )
        check_paired(np.atleast_1d(arms) if np.isscalar(arms) else arms, values, is_as_asked)
        is_index = is_as_asked and len(arms) >= _LONG_ORDER
        found = self.known.find("arms", arms, fits, is_index)
        rows = Rows(found, self._as_meant(measured(values)) if needs_values else np.zeros(0))
        if self.items is None:
            return rows
        if items is None and fits is not None:
            whole_batches = [batch.items for batch in self.pending() if np.array_equal(batch.arms, found)]
            items = whole_batches[0] if len(whole_batches) == 1 else None
        if items is None:
            raise ValueError("items is needed, unless arms are those of one whole batch; give an item for each value")
        check_paired(arms, items)
        return rows._replace(slots=self.items.find(items))

    def totals(self, counts: Any, sums: Any, squares: Any, fits: Fits) -> tuple[Integers, Floats, Floats | None]:
        read = partial(per_arm, known=self.known, fits=fits)
        return (
            integers("counts", read("counts", counts)),
            read("sums", sums),
            None if squares is None else read("sums_of_squares", squares),
        )

    def pending(self) -> list[Batch]:
        return [Batch(batch, self.known, self.items) for batch in self.core.pending()]

    def _is_an_order(self, arms: Any) -> bool:
        """Whether these are the arms, or the names, of an open batch as it listed them."""
        given = np.asarray(arms).tolist() if np.ndim(arms) == 1 else []
        return any(
            len(batch) == len(given) > 0 and given in (batch.arms.tolist(), batch.names) for batch in self.pending()
        )

    def _as_meant(self, values: Floats) -> Floats:
        """In single precision the end of a range, such as 0.1, lies just outside it."""
        for place, _ in self.core.refusals(values):
            if abs(values[place]) < 1e38 and np.float32(values[place]) == values[place]:
                values[place] = float(str(np.float32(values[place])))
        return values
