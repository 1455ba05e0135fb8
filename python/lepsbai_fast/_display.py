"""Tables as text, as HTML and as data frames, and the optional packages behind them."""

import html
import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Columns = Mapping[str, Any]


def extra(module: str, name: str) -> Any:
    """Imports an optional package, or says how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"this needs {package}: `pip install {package}`, or install lepsbai_fast with its [{name}] extra"
        ) from error


def beside(ours: Columns, theirs: Columns | None) -> dict[str, Any]:
    """Our columns and then the user's, which are renamed where they clash."""
    columns = dict(ours)
    for key, column in (theirs or {}).items():
        if key != "name":
            while key in columns:
                key = f"option_{key}"
            columns[key] = column
    return columns


def frame(columns: Columns, library: str) -> Any:
    if library not in ("pandas", "polars"):
        raise ValueError(f"library is {library!r}; it must be 'pandas' or 'polars'")
    return extra(library, library).DataFrame(dict(columns))


def _cells(columns: Columns, digits: int) -> list[Sequence[str]]:
    def cell(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else ""
        if not isinstance(value, float):
            return str(value)
        return (
            "–"
            if math.isnan(value)
            else f"{value:,.{max(digits, min(len(str(int(value))), 15) if math.isfinite(value) else 0)}g}"
        )

    return [
        list(columns),
        *zip(*([cell(value) for value in column] for column in columns.values()), strict=True),
    ]


def text_table(columns: Columns) -> str:
    rows = _cells(columns, 6)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def html_table(caption: str, columns: Columns, digits: int = 6) -> str:
    """Everything is escaped, and kept from the notebook's typesetter, so names stay text."""
    rows = "".join(
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(_cells(columns, digits))
        for tag in ["td" if index else "th"]
    )
    lead = f"<p>{html.escape(caption)}</p>" if caption else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{lead}<table>{rows}</table></div>'
