"""What a live experiment has been through: its measurements as a sheet, and its way to a result."""

from typing import Any

import numpy as np

from . import _core
from ._batch import worksheet
from ._items import Items
from ._labels import ArmLabels
from ._notes import read_notes
from ._result import Past


def measurements(core: _core.Experiment, known: ArmLabels, items: Items | None) -> dict[str, Any]:
    columns = core.measurements()
    ids = {key: columns.pop(key) for key in ("batch", "arm", "slot")}
    used = {"value": True, "count": (columns["count"] > 1).any()}
    values = {key: column for key, column in columns.items() if used.get(key, not np.isnan(column).all())}
    return worksheet(known, items, ids, values)


def past(core: _core.Experiment, mark: int, known: ArmLabels, items: Items | None) -> Past:
    """The log only grows, so its first `mark` events are the experiment as a result saw it."""
    then, progress, is_checked = core.as_it_was(mark)
    arms, _, notes, _ = core.setup()
    return Past(progress, measurements(then, known, items), read_notes(notes, "arms", len(arms)).formula, is_checked)
