"""The user's tables, as the record that is saved with an experiment."""

import json
import math
from typing import Any, NamedTuple

from ._cells import Cell, Columns, Labels, shown
from ._items import Items
from ._options import Options

_CELLS = {str, float, int, bool, type(None)}


class Noted(NamedTuple):
    columns: Columns
    index_: Labels | None
    formula: str | None
    categorical: dict[str, list[Cell]]


def write_notes(arms: Any, answers: Any, index: Labels | None, items: Items | None) -> str:
    notes: dict[str, dict[str, Any]] = {
        key: {"formula": side.formula, "columns": side.columns, "categorical": side._categorical}
        for key, side in {"arms": arms, "answers": answers}.items()
        if isinstance(side, Options)
    }
    if index is not None:
        notes.setdefault("arms", {"columns": {}})["index"] = index._asdict()
    if items is not None and items.labels is not None:
        notes["items"] = {"columns": {"item": items.labels}}
    return json.dumps(_finite(notes), ensure_ascii=False, separators=(",", ":"))


def _finite(value: Any) -> Any:
    """JSON has no infinity, so that level is kept as text."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return shown(value) if isinstance(value, float) and math.isinf(value) else value


def read_notes(notes: str, side: str, rows: int) -> Noted:
    try:
        saved = json.loads(notes).get(side, {"columns": {}})
        columns, index = saved["columns"], saved.get("index")
        lists = [*columns.values(), *(index["levels"] if index else [])]
        if all(isinstance(cells, list) and len(cells) == rows and set(map(type, cells)) <= _CELLS for cells in lists):
            labels = index and Labels(
                tuple(map(tuple, index["levels"])), tuple(key and str(key) for key in index["keys"])
            )
            return Noted(columns, labels or None, saved.get("formula"), dict(saved.get("categorical", {})))
    except AttributeError, KeyError, TypeError, ValueError, RecursionError:
        pass
    raise ValueError(f"the saved experiment is damaged: its table of {side} is malformed")
