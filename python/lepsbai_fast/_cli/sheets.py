"""CSV and xlsx files, as people really save them."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._cells import Cell, cell, is_blank, shown
from .._display import extra

_MOST_BYTES, _MOST_CELLS, _TITLE_ROWS = 200_000_000, 20_000_000, 30
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""A spreadsheet would run text that begins so. An apostrophe before it keeps it text."""

Grid = list[list[Cell]]


class Sheet(NamedTuple):
    columns: dict[str, list[Cell]]
    """By their headings, made `plain`."""
    lines: list[int]
    """Where each row is in the file, counting from 1."""


def plain(heading: Any) -> str:
    return " ".join(str(heading).split()).casefold()


def _tidy(value: Cell) -> Cell:
    if isinstance(value, str):
        value = unicodedata.normalize("NFC", value.strip())
        value = value[1:] if value[:1] == "'" and _FORMULA.match(value) else value
    return None if is_blank(value) else value


def _readings(path: Path) -> list[Grid]:
    """The sheets of a workbook, or a text under each separator."""
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {_MOST_BYTES:,} bytes")
    data = path.read_bytes()
    if data.startswith(b"PK\x03\x04"):
        return _workbook(path, data)
    try:
        text = data.decode("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise ValueError(f'{path} is neither xlsx nor text in UTF-8; save it as xlsx or as "CSV UTF-8"') from None
    grids: list[Grid] = []
    faults = []
    for separator in [it for it in ";\t|," if it in text] or ",":
        try:
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
            grids.append([list(map(_tidy, row)) for row in rows])
        except csv.Error as error:
            faults.append(f"line {rows.line_num}: {error}")
    if not grids:
        raise ValueError(f"{path} is not well-formed CSV ({faults[0]})")
    # A sheet of one column may have decimal commas.
    is_lone = not any(separator in text.lstrip().partition("\n")[0] for separator in ";\t|,") and '"' not in text
    return grids + [[[_tidy(line)] for line in text.splitlines()]] * is_lone


def _workbook(path: Path, data: bytes) -> list[Grid]:
    openpyxl = extra("openpyxl", "cli")
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > 2 * _MOST_BYTES:
            raise ValueError(f"it unpacks to more than {2 * _MOST_BYTES:,} bytes")
        grids, count = [], 0
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            grids.append(list[list[Cell]]())
            for row in sheet.iter_rows(values_only=True):
                if (count := count + 1 + len(row)) > _MOST_CELLS:
                    raise ValueError(f"it has more than {_MOST_CELLS:,} cells")
                grids[-1].append([_tidy(cell(value)) for value in row])
    except Exception as error:  # A damaged archive fails in many ways.
        raise ValueError(f"{path} is not a workbook that can be read: {error}") from error
    return grids


def _filled(row: Sequence[Cell]) -> int:
    return sum(value is not None for value in row)


def _header(grid: Grid, wanted: Collection[str]) -> tuple[tuple[int, int, int], int] | None:
    """How well a reading fits, and its headings: the row with most of the `wanted`, or else the first full one."""
    rows = [at for at, row in enumerate(grid) if _filled(row)]
    if not rows:
        return None
    hits = {at: sum(plain(value) in wanted for value in set(grid[at]) - {None}) for at in rows[:_TITLE_ROWS]}
    width = max(_filled(grid[at]) for at in rows)
    # Above one column, a title shows only by the empty row after it.
    is_title = {
        at: width == 1 and at == rows[0] and len(rows) > 2 and rows[1] > at + 1 and rows[2] == rows[1] + 1
        for at in hits
    }
    header = max(hits, key=lambda at: (hits[at], not is_title[at], _filled(grid[at]), -at))
    is_text = all(not re.fullmatch(r"[\d\s.,+-]+", shown(value)) for value in grid[header] if value is not None)
    fits = all(not _filled(grid[at][len(grid[header]) :]) for at in rows if at > header)
    return (hits[header], fits and (is_text or hits[header] > 0), _filled(grid[header])), header


def read(name: str, wanted: Collection[str]) -> Sheet:
    """`wanted` are headings that it may have, which tell the table from a title above it."""
    path, wanted = Path(name), set(map(plain, wanted))
    found = [(*fit, grid) for grid in _readings(path) if (fit := _header(grid, wanted))]
    if not found:
        raise ValueError(f"{path} is empty")
    score, header, grid = max(found, key=lambda it: it[0])
    if any(other[0] == score and other[2] != grid for other in found):
        raise ValueError(f"{path} can be read as more than one table; keep just one sheet, with one separator")
    headings = ["" if value is None else plain(shown(value)) for value in grid[header]]
    if repeated := [key for key in headings if key and headings.count(key) > 1]:
        raise ValueError(f"{path} has two columns called {repeated[0]!r}")
    # Sheets that were joined repeat their headings.
    lines = [at for at in range(header + 1, len(grid)) if _filled(grid[at]) and grid[at] != grid[header]]
    for at in lines:
        if _filled(grid[at][len(headings) :]):
            raise ValueError(f"{path} has more cells than headings in row {at + 1}; quote any cell that has a comma")
    if not lines or not score[1]:
        raise ValueError(f"{path} needs a row of headings, and rows below it")
    columns = {
        key: [(grid[at][place : place + 1] or [None])[0] for at in lines] for place, key in enumerate(headings) if key
    }
    return Sheet(columns, [at + 1 for at in lines])


def encode(columns: Mapping[str, Sequence[Any]], name: str | None) -> bytes:
    """As xlsx if the file's `name` says so, and otherwise as CSV. Text stays text."""
    rows: Grid = [list(columns), *([cell(value) for value in row] for row in zip(*columns.values(), strict=True))]
    if name is None or Path(name).suffix.lower() != ".xlsx":
        text = io.StringIO()
        guarded = ([f"'{it}" if isinstance(it, str) and _FORMULA.match(it) else it for it in row] for row in rows)
        csv.writer(text, lineterminator="\n").writerows(guarded)
        # Excel takes other text for UTF-8 only if it is marked.
        return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")
    book, data, cells = extra("openpyxl", "cli").Workbook(), io.BytesIO(), extra("openpyxl.cell.cell", "cli")
    for line, row in enumerate(rows, 1):
        for place, value in enumerate(row, 1):
            is_text = isinstance(value, str) or (value is not None and not abs(value) < 1e15)
            written = book.active.cell(
                line, place, cells.ILLEGAL_CHARACTERS_RE.sub("\ufffd", shown(value)) if is_text else value
            )
            if is_text:
                written.data_type, written.number_format = "s", "@"
    book.active.freeze_panes = "A2"
    book.save(data)
    return data.getvalue()
