"""What the sheets mean: options, items, filled-in worksheets and finished tables."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np

from .._cells import Cell, Columns, loosened, shown
from .._checks import Floats
from .._options import Options
from .._replies import numbers_of
from .sheets import Sheet, plain, read

_SUMMARIES = {"total", "totals", "grand total", "sum", "subtotal"}


def column(sheet: Sheet, heading: str) -> list[Cell]:
    if plain(heading) not in sheet.columns:
        raise ValueError(f"the sheet has no column {heading!r}; its columns are {', '.join(sheet.columns)}")
    return sheet.columns[plain(heading)]


def numbers(sheet: Sheet, heading: str) -> Floats:
    """NaN for a blank."""
    by_line = dict(zip(sheet.lines, column(sheet, heading), strict=True))
    return numbers_of(heading, by_line, sheet.lines)


def whole_numbers(sheet: Sheet, heading: str) -> Floats:
    """In a count, a mark before three digits can only group thousands."""
    grouped = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f]\d{3})+")
    cells = [
        re.sub(r"\D", "", it) if isinstance(it, str) and grouped.fullmatch(it) else it for it in column(sheet, heading)
    ]
    return numbers(Sheet({plain(heading): cells}, sheet.lines), heading)


def refuse_near_twins(heading: str, cells: Sequence[Cell]) -> None:
    spellings: dict[str, str] = {}
    for text in [it for it in cells if isinstance(it, str)]:
        if (first := spellings.setdefault(plain(unicodedata.normalize("NFKC", text)).rstrip("."), text)) != text:
            raise ValueError(f"the column {heading!r} has both {first!r} and {text!r}; spell each level one way")


def factors(sheet: Sheet, headings: Sequence[str], formula: str | None) -> Columns:
    """Columns of numbers become numbers. A heading is spelt as the formula spells it."""
    spelt = {plain(word.strip("`")): word.strip("`") for word in re.findall(r"`[^`]*`|\b\w+\b(?!\()", formula or "")}
    columns: Columns = {}
    for heading in map(plain, headings):
        cells = column(sheet, heading)
        for line, value in zip(sheet.lines, cells, strict=True):
            is_key = heading == "name" or "name" not in headings
            if is_key and (value is None or plain(value) in _SUMMARIES or shown(value).startswith("# ")):
                found = "nothing" if value is None else repr(value)
                raise ValueError(f"row {line} has {found} under {heading!r}, so it is no option; mend or delete it")
        is_code = heading == "name" or any(isinstance(it, str) and re.match(r"0\d|\d{16}", it) for it in cells)
        is_number = [not isinstance(loosened(it), str) for it in cells if it is not None]
        # A quantity with one odd cell would enter a formula as a set of categories.
        is_quantity = heading in spelt and f"c({heading}" not in plain(formula) and 2 * sum(is_number) >= len(is_number)
        if not is_code and (is_quantity or all(is_number)):
            with nullcontext() if is_quantity else suppress(ValueError):
                cells = [None if np.isnan(it) else float(it) for it in numbers(sheet, heading)]
        elif heading in spelt:
            refuse_near_twins(heading, cells)
        columns[spelt.get(heading, heading)] = [it if it is None else shown(it) for it in cells] if is_code else cells
    return columns


def options(
    path: str, formula: str | None, headings: Sequence[str] | None, guess: str | None = None
) -> tuple[Options, Floats | None]:
    """The options, and the column of guessed means if one is named."""
    sheet = read(path, ["name", *(headings or []), *re.findall(r"\w+", formula or "")])
    used = list(map(plain, headings)) if headings else [key for key in sheet.columns if key != plain(guess)]
    return Options(factors(sheet, used, formula), formula), None if guess is None else numbers(sheet, guess)


def items(given: str | None) -> int | list[Cell] | None:
    if given is None or given.isdecimal():
        return None if given is None else int(given)
    sheet = read(given, ["item"])
    return column(sheet, next(iter(sheet.columns)) if len(sheet.columns) == 1 else "item")
