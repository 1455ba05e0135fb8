"""From a formula and a table to columns of numbers, through formulaic."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._cells import Cell, Columns, is_blank
from ._core import MAX_ENTRIES, MAX_FEATURES
from ._display import extra

# Formulaic has no sqrt, and its exp10(x) is x**10.
CONTEXT = {"sqrt": np.sqrt, "exp10": lambda x: np.power(10.0, x)}


def frame_of(columns: Columns, categorical: Mapping[str, list[Cell]]) -> Any:
    """`categorical` has the order of each categorical column's levels, or nothing if they have none."""
    pandas = extra("pandas", "formula")
    frame = pandas.DataFrame({key: _widened(column) for key, column in columns.items()})
    for key in categorical.keys() & columns.keys():
        widened = dict(zip(columns[key], frame[key], strict=True))
        levels = [
            widened[level]
            for level in dict.fromkeys([*categorical[key], *widened])
            if level in widened and level is not None
        ]
        frame[key] = (
            pandas.Categorical(frame[key], levels, ordered=True) if categorical[key] else frame[key].astype("category")
        )
    return frame


def _widened(column: list[Cell]) -> list[Any]:
    """Floats for integers, so that a power cannot wrap around. Ids that floats would merge become text."""
    if all(isinstance(value, bool) for value in column):
        return column
    widened = [float(value) if isinstance(value, int) else value for value in column]
    return widened if len(set(widened)) == len(set(column)) else list(map(str, column))


@contextmanager
def formula_errors(formula: str, side: str, columns: Columns) -> Iterator[Any]:
    """Yields formulaic, and turns what it raises into one plain error."""
    formulaic = extra("formulaic", "formula")
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # Formulaic only warns of a level that the arms lack, and then encodes it as the baseline.
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            yield formulaic
    except ImportError, MemoryError:
        raise
    except Exception as error:  # A formula is code, and can raise anything.
        cause = " ".join(re.sub(r"\x1b\[[\d;]*m|[⧛⧚]", "", str(error)).split())
        for key in columns:
            if not key.isidentifier() and key in formula and f"`{key}`" not in formula:
                cause = f"put the heading in backticks, as in {formula.replace(key, f'`{key}`')!r}"
            elif key in formulaic.transforms.TRANSFORMS and re.search(rf"\b{key}\b", formula):
                cause += f" (the column {key!r} has the name of a formula's function; rename it)"
        raise ValueError(f"formula {formula!r} does not apply to {side}: {cause}") from error


def refuse_missing(formula: str, columns: Columns, side: str) -> None:
    """A comparison such as I(x > 1) would encode a missing value in silence."""
    for key, column in columns.items():
        if re.search(rf"(?<!\w){re.escape(key)}(?!\w)", formula) and any(map(is_blank, column)):
            row = next(row for row, value in enumerate(column) if is_blank(value))
            raise ValueError(f"formula {formula!r} does not apply to {side}: column {key!r} has no value in row {row}")


def _refuse_lost_powers(formula: str, formulaic: Any, is_number: Mapping[str, bool]) -> None:
    """In a formula x**2, x^2 and x*x all mean x crossed with itself, which is x."""
    tokens = [token.token for token in formulaic.parser.algos.tokenize(formula)]
    product: list[str] = []
    for at, token in enumerate(tokens):
        is_lone = tokens[at - 1 : at] == ["("] and tokens[at + 1 : at + 2] == [")"]
        if is_number.get(token) and (
            token in product or tokens[at + 1 + is_lone : at + 2 + is_lone] in (["**"], ["^"])
        ):
            shown = token if token.isidentifier() or "(" in token else f"`{token}`"
            raise ValueError(
                f"formula is {formula!r}, where {token} crossed with itself is just {token}; "
                f"for its square write I({shown}**2)"
            )
        product = [*product, token] if token in is_number or token in ("*", ":") else []


def model_matrix(formula: str, columns: Columns, categorical: Mapping[str, list[Cell]]) -> Any:
    refuse_missing(formula, columns, "the table")
    with formula_errors(formula, "the table", columns) as formulaic:
        frame, terms = frame_of(columns, categorical), formulaic.Formula(formula)
        # Each factor alone shows how wide the whole will be, before that is built.
        factors = (
            {factor.expr: factor for term in terms for factor in getattr(term, "factors", ())}
            if hasattr(terms, "differentiate")
            else {}
        )
        widths, is_number = {}, {}
        for expr, factor in factors.items():
            if factor.eval_method.value != "literal":
                alone = formulaic.Formula([formulaic.parser.types.Term([factor])]).get_model_matrix(
                    frame, context=CONTEXT, output="sparse"
                )
                is_number[expr] = all(
                    state[0].value != "categorical" for state in alone.model_spec.encoder_state.values()
                )
                widths[expr] = max(alone.shape[1] - (not is_number[expr]), 1)
        width = (
            sum(math.prod(widths.get(factor.expr, 1) for factor in term.factors) for term in terms) if factors else 0
        )
    _refuse_lost_powers(formula, formulaic, is_number)
    if width > MAX_FEATURES or width * len(frame) > MAX_ENTRIES:
        raise ValueError(
            f"formula {formula!r} gives {len(frame):,} rows of {width:,} columns or more; "
            f"the limit is {MAX_FEATURES:,} columns and {MAX_ENTRIES:,} entries"
        )
    with formula_errors(formula, "the table", columns):
        matrix = formulaic.model_matrix(terms, frame, context=CONTEXT, na_action="raise")
    if not isinstance(matrix, formulaic.ModelMatrix):
        raise ValueError(f"formula is {formula!r}; give only its right-hand side, without '~' or '|'")
    return matrix
