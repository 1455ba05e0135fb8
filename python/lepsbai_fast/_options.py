"""Named options, and the model that a formula gives them."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np

from ._checks import _REAL, Floats, floats, frozen, text
from ._core import MAX_ANSWERS, MAX_FEATURES
from ._display import extra
from ._value import Value

Cell = str | float | int | None


class Options(Value):
    """Named rows, from a pandas or Polars frame, a mapping of columns or a list of names.

    With a `formula`, such as "ligand + base" or "N * P + I(N**2)", the rows share a linear model. Without one,
    each row has its own mean and nothing is assumed. A formula is code: do not take it from a stranger.

    A row is named by a column called "name", else by a pandas index of text, else by its values.
    """

    def __init__(self, table: Any, formula: str | None = None) -> None:
        self.formula = None if formula is None else text("formula", formula)
        self.columns = _columns(table)
        dtypes: Any = getattr(table, "dtypes", None)
        self._categorical = (
            [str(key) for key, dtype in dtypes.items() if dtype == "category"] if hasattr(dtypes, "items") else []
        )
        self.names = _names(table, self.columns)
        self._encoded = None if self.formula is None else self._encode(self)[0]

    @property
    def features(self) -> Floats:
        """A row of numbers for each option: the formula's columns, or the identity."""
        if self._encoded is not None:
            return self._encoded
        if len(self) > MAX_FEATURES:
            raise ValueError(f"there are {len(self)} options; without a formula the limit is {MAX_FEATURES}")
        return np.eye(len(self))

    @property
    def feature_names(self) -> list[str]:
        return list(self.names) if self.formula is None else self._encode(self)[1]

    def features_of(self, answers: "Options") -> Floats:
        """Other rows, in the coordinates of these."""
        if answers.formula not in (None, self.formula):
            raise ValueError(f"answers has the formula {answers.formula!r}, but arms has {self.formula!r}")
        if self.formula is not None:
            return self._encode(answers)[0]
        rows = {name: row for row, name in enumerate(self.names)}
        for name in answers.names:
            if name not in rows:
                raise ValueError(f"answer {name!r} is not among the arms; without a formula it cannot be learned")
        return self.features[[rows[name] for name in answers.names]]

    def _frame(self, categorical: list[str]) -> Any:
        # Floats throughout, so that a power of a large integer cannot wrap around.
        frame = extra("pandas", "formula").DataFrame(self.columns)
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer").columns, "float64"))
        return frame.astype({key: "category" for key in categorical if key in frame})

    def _encode(self, rows: "Options") -> tuple[Floats, list[str]]:
        formulaic, context = extra("formulaic", "formula"), {"sqrt": np.sqrt}
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                # Formulaic only warns of a level that the arms lack, and then encodes it as the baseline.
                warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
                matrix = formulaic.model_matrix(
                    self.formula, self._frame(self._categorical), context=context, na_action="raise"
                )
                if rows is not self:
                    matrix = matrix.model_spec.get_model_matrix(rows._frame(self._categorical), context=context)
        except (
            formulaic.errors.FormulaicError,
            formulaic.errors.DataMismatchWarning,
            ValueError,
            SyntaxError,
        ) as error:
            side = "the table" if rows is self else "answers"
            raise ValueError(f"formula {self.formula!r} does not apply to {side}: {error}") from error
        if not isinstance(matrix, formulaic.ModelMatrix):
            raise ValueError(f"formula is {self.formula!r}; give only its right-hand side, without '~' or '|'")
        return frozen(floats("formula", matrix.to_numpy(), 2)), list(matrix.columns)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.names[:4])) + (", ..." if len(self) > 4 else "")
        return f"Options({len(self)} rows: {shown}; formula={self.formula!r})"


def _columns(table: Any) -> dict[str, list[Cell]]:
    if hasattr(table, "columns"):
        if len(set(table.columns)) < len(table.columns):
            raise ValueError("table has two columns of the same name")
        table = {key: table[key] for key in table.columns}
    elif not isinstance(table, Mapping):
        table = {"name": table}
    columns = {}
    for key, column in table.items():
        if isinstance(column, str | bytes | set | frozenset) or not isinstance(column, Iterable):
            raise TypeError(f"column {key!r} of table is {column!r}; it must be a list with an entry for each option")
        if isinstance(column, Sized) and len(column) > MAX_ANSWERS:
            raise ValueError(f"table has {len(column)} rows; the limit is {MAX_ANSWERS}")
        columns[str(key)] = _uniform([_cell(key, row, value) for row, value in enumerate(column)])
    lengths = {key: len(column) for key, column in columns.items()}
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise ValueError(f"table needs columns of one length, above 0, but has {lengths}")
    return columns


def _cell(key: Any, row: int, value: Any) -> Any:
    """A number, text, or None for whatever stands for a missing value."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, list | tuple | dict | np.ndarray):
        raise TypeError(f"column {key!r} of table holds {value!r} in row {row}; an entry must be a name or a number")
    if isinstance(value, int):
        return value
    if isinstance(value, _REAL):
        return float(value) if np.isfinite(float(value)) else None
    return None if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def _uniform(column: list[Any]) -> list[Cell]:
    """A column with any text is all text, and one with any fraction is all floats."""
    kind = next((kind for kind in (str, float) if any(isinstance(value, kind) for value in column)), None)
    return column if kind is None else [value if value is None else kind(value) for value in column]


def _names(table: Any, columns: dict[str, list[Cell]]) -> tuple[str, ...]:
    def shown(value: Cell) -> str:
        return f"{value:.15g}" if isinstance(value, float) else str(value)

    index = list(table.index) if hasattr(table, "iloc") and hasattr(table, "columns") else [None]
    if "name" not in columns and all(isinstance(label, str) for label in index):
        names = index
    elif "name" in columns or len(columns) == 1:
        names = [shown(value) for value in columns.get("name") or next(iter(columns.values()))]
    else:
        rows = zip(*columns.values(), strict=True)
        names = [", ".join(f"{key}={shown(value)}" for key, value in zip(columns, row, strict=True)) for row in rows]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"table has {count} rows called {name!r}; list each option once")
    return tuple(map(str, names))
