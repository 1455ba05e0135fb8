"""Named options, and the model that a formula gives them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from typing import Any, Self

import numpy as np

from ._cells import Cell, Columns, Labels, cell, cells, entries, is_blank, own_index, reordering, shown, split
from ._checks import Floats, floats, frozen, text
from ._core import MAX_ANSWERS, MAX_FEATURES
from ._formula import CONTEXT, formula_errors, frame_of, model_matrix, refuse_missing
from ._value import Value


class Options(Value):
    """Named rows, perhaps with a linear model that they share.

    Args:
        table: A pandas or Polars frame, a mapping of columns, or a list of names. A row is named by a column called
            "name", else by a pandas index of text, else by its values. Blank rows are left out.
        formula: Such as "ligand + base" or "N * P + I(N**2)". Without one, each row has its own mean. A formula is
            code: do not take it from a stranger.

    Example:
        >>> fast.Options({"dose": [0, 50, 100]}, "dose + I(dose**2)").features.shape
        (3, 3)
    """

    def __init__(self, table: Any, formula: str | None = None) -> None:
        self.formula = None if formula is None else text("formula", formula)
        given = _given_columns(table)
        self.columns, labels = _columns(table, given, formula is not None)
        self._index = own_index(labels)
        self._categorical = {key: order for key, column in given.items() if (order := _level_order(column)) is not None}
        is_indexed = hasattr(table, "iloc") or any(isinstance(column, Mapping) for column in given.values())
        self.names = _names(self.columns, labels if is_indexed else None)
        self._encoded = None if self.formula is None else frozen(_numbers(self._matrix()))

    @property
    def features(self) -> Floats:
        """A row of numbers for each option: the formula's columns, or the identity."""
        if self._encoded is not None:
            return self._encoded
        if len(self) > MAX_FEATURES:
            raise ValueError(
                f"there are {len(self)} options; without a formula, `features` has a limit of {MAX_FEATURES}"
            )
        return np.eye(len(self))

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `features`."""
        return list(self.names) if self.formula is None else list(self._matrix().columns)

    def features_of(self, answers: Options) -> Floats:
        """Other rows, in the coordinates of these.

        Args:
            answers: Rows with the same columns. `center(x)`, `scale(x)` and splines carry over from these.

        Example:
            >>> fast.Options({"dose": [0, 100]}, "dose").features_of(fast.Options({"dose": [25]}))
            array([[ 1., 25.]])
        """
        if answers.formula not in (None, self.formula):
            raise ValueError(f"answers has the formula {answers.formula!r}, but arms has {self.formula!r}")
        if self.formula is not None:
            return self._encode(answers.columns)
        rows = {name: row for row, name in enumerate(self.names)}
        for name in answers.names:
            if name not in rows:
                raise ValueError(f"answer {name!r} is not among the arms; without a formula it cannot be learned")
        return self.features[[rows[name] for name in answers.names]]

    def _matrix(self) -> Any:
        return model_matrix(self.formula or "", self.columns, self._categorical)

    def _followed_by(self, more: Options, formula: str | None) -> Options:
        """These rows and then `more`, under `formula`."""
        given = dict(more.columns)
        if len(self.columns) == len(given) == 1:
            given = dict(zip(self.columns, given.values(), strict=True))
        if given.keys() != self.columns.keys():
            raise ValueError(f"options has the columns {list(given)}, but the experiment's have {list(self.columns)}")
        columns = {key: _uniform(column + _like(column, given[key])) for key, column in self.columns.items()}
        return Options._of(columns, formula, [*self.names, *more.names], self._categorical)

    @classmethod
    def _of(cls, columns: Columns, formula: str | None, names: list[str], categorical: dict[str, list[Cell]]) -> Self:
        options = object.__new__(cls)
        options.formula, options.columns, options._index = formula, columns, None
        options._categorical, options.names = categorical, _distinct(names)
        options._encoded = None if formula is None else frozen(_numbers(options._matrix()))
        return options

    def _encode(self, answers: Columns) -> Floats:
        spec = self._matrix().model_spec
        alone = {key: _like(self.columns[key], column) for key, column in answers.items() if key in self.columns}
        stacked = {key: self.columns[key] + column for key, column in alone.items()}
        refuse_missing(self.formula or "", alone, "answers")
        with formula_errors(self.formula or "", "answers", alone):
            encoded, together = (
                _numbers(spec.get_model_matrix(frame_of(columns, self._categorical), context=CONTEXT))
                for columns in (alone, stacked)
            )
        # A row's features must not depend on the rows beside it, or arms and answers are in different coordinates.
        apart = np.vstack([self.features, encoded])
        if np.isfinite(apart).all():
            is_steady = (np.abs(together - apart) <= 1e-12 * np.abs(apart).max(axis=0)).all(axis=0)
            if not is_steady.all():
                raise ValueError(
                    f"formula {self.formula!r} does not apply to answers: {spec.column_names[is_steady.argmin()]} "
                    "depends on the whole column; use center(x), scale(x) or a constant, which carry over from the arms"
                )
        return frozen(encoded)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.names[:4])) + (", ..." if len(self) > 4 else "")
        return f"Options({len(self)} rows: {shown}; formula={self.formula!r})"


def _numbers(matrix: Any) -> Floats:
    return floats("formula", matrix.to_numpy(), 2)


def _like(arms: list[Cell], answers: list[Cell]) -> list[Cell]:
    """Where the arms have text, the number 2 is the level "2"; formulaic would take it for a quantity."""
    is_text = any(isinstance(value, str) for value in arms)
    return [value if value is None else shown(value) for value in answers] if is_text else answers


def _given_columns(table: Any) -> dict[str, Any]:
    if isinstance(table, Mapping):
        pairs = list(table.items())
    else:
        pairs = [(key, table[key]) for key in table.columns] if hasattr(table, "columns") else [("name", table)]
    given = {str(key): column for key, column in pairs}
    if len(given) < len(pairs):
        raise ValueError("table has two columns of the same name")
    for key, column in given.items():
        if isinstance(column, str | bytes | set | frozenset) or not isinstance(column, Iterable):
            raise TypeError(f"column {key!r} of table is {column!r}; it must be a list with an entry for each option")
        if isinstance(column, Sized) and len(column) > MAX_ANSWERS:
            raise ValueError(f"table has {len(column)} rows; the limit is {MAX_ANSWERS}")
    return given


def _columns(table: Any, given: dict[str, Any], has_formula: bool) -> tuple[Columns, Labels | None]:
    """The cells, and the labels of the rows. Columns that carry labels follow the order of the first one.

    Blank rows are left out, but a gap in a lone column may as well be a missing value.
    """
    columns, first = {}, split(table)[0] if hasattr(table, "iloc") else None
    for key, column in given.items():
        labels, values = (None, column) if hasattr(table, "iloc") else split(column)
        own = [_cell(key, row, value) for row, value in enumerate(entries(values))]
        if labels is not None:
            first = first or labels
            if order := reordering(f"column {key!r} of table", labels.flat, first.flat, "the rows before it"):
                own = [own[row] for row in order]
        columns[key] = own
    lengths = {key: len(column) for key, column in columns.items()}
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise ValueError(f"table needs columns of one length, above 0, but has {lengths}")
    kept = [row for row, own in enumerate(zip(*columns.values(), strict=True)) if not all(map(is_blank, own))]
    has_gap = len(columns) == 1 and 0 < len(kept) < len(own)
    if has_gap and (kept[-1] >= len(kept) or (has_formula and not hasattr(table, "columns"))):
        row = next(row for row, value in enumerate(own) if is_blank(value))
        raise ValueError(f"table has no value in row {row}, so no name or formula fits it")
    if not kept:
        raise ValueError("table has only blank rows")
    if first is not None:
        first = Labels(tuple(tuple(level[row] for row in kept) for level in first.levels), first.keys)
    return {key: _uniform([column[row] for row in kept]) for key, column in columns.items()}, first


def _cell(key: str, row: int, value: Any) -> Cell:
    if isinstance(value, list | tuple | dict | np.ndarray):
        raise TypeError(f"column {key!r} of table holds {value!r} in row {row}; an entry must be a name or a number")
    return cell(value)


def _level_order(column: Any) -> list[Cell] | None:
    """The levels of an ordered categorical or a Polars Enum; empty if they have no order, None for other columns."""
    dtype: Any = getattr(column, "dtype", None)
    if type(dtype).__name__ not in ("CategoricalDtype", "Enum"):
        return None
    return _uniform(cells(dtype.categories)) if getattr(dtype, "ordered", True) else []


def _uniform(column: list[Any]) -> list[Cell]:
    """A column with any text is all text, and one with any fraction is all floats."""
    kinds = set(map(type, column))
    if str in kinds:
        return [value if value is None else shown(value) for value in column]
    return [value if value is None else float(value) for value in column] if float in kinds else column


def _names(columns: Columns, labels: Labels | None) -> tuple[str, ...]:
    index: list[Any] = labels.flat if labels is not None and len(labels.levels) == 1 else [None]
    if "name" not in columns and all(isinstance(label, str) for label in index) and len(set(index)) == len(index):
        names = index
    elif "name" in columns or len(columns) == 1:
        names = [shown(value) for value in columns.get("name") or next(iter(columns.values()))]
    else:
        rows = zip(*columns.values(), strict=True)
        names = [", ".join(f"{key}={shown(value)}" for key, value in zip(columns, row, strict=True)) for row in rows]
    return _distinct(names)


def _distinct(names: list[Any]) -> tuple[str, ...]:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"table has {count} rows called {name!r}; list each option once")
    return tuple(map(str, names))
