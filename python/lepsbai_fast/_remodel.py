"""The options and the answers of an experiment, carried over to another model or to more rows."""

from typing import Any

import numpy as np

from . import _core
from ._cells import Columns, shown
from ._checks import floats
from ._labels import ArmLabels
from ._options import Options
from ._tables import answers_table


def check_same_order(old_arms: ArmLabels, new: ArmLabels) -> None:
    """Data are kept by position, so other rows must show no sign of being other arms."""
    if new.count != old_arms.count or (old_arms.names is not None and new.names == old_arms.names):
        return
    for row, name in enumerate(new.names if old_arms.names and new.names else []):
        if old_arms.rows.get(name, row) != row:
            raise ValueError(f"arms has {name!r} in row {row}, but its data are in row {old_arms.rows[name]}")
    pairs = [(key, old_arms.columns[key], column) for key, column in new.columns.items() if key in old_arms.columns]
    if not pairs:
        # The index, or a column of text that was only renamed, may still tell the arms apart.
        before = {frozenset(old): old for old in [old_arms.row_labels, *old_arms.columns.values()]}
        texts = [(key, column) for key, column in new.columns.items() if isinstance(column[0], str)]
        pairs = [
            (key, before[frozenset(column)], column)
            for key, column in [("index", new.row_labels), *texts]
            if len(set(column)) == old_arms.count and frozenset(column) in before
        ]
    for key, old, column in pairs:
        for row, (was, now) in enumerate(zip(old, column, strict=True)):
            if shown(was) != shown(now):
                raise ValueError(
                    f"arms has {key}={shown(now)} in row {row}, but that row's data are for {shown(was)}; "
                    "keep the order of the arms, and give a column with new values a new name"
                )


def kept_answers(
    before: _core.Table, kept: _core.Table | None, old_arms: Columns, old_answers: Columns, arms: Any, own: _core.Table
) -> tuple[Options | None, _core.Table | None]:
    """The answers `kept`, beside the arms `before`, in the coordinates of new `arms`, whose table is `own`."""
    if kept is None or (kept.names in (None, before.names) and np.array_equal(kept.values, before.values)):
        return None, None
    hint = "answers is needed, since this experiment's do not carry over; answers=arms chooses among the arms"
    if isinstance(arms, Options) and kept.names is not None:
        for key in sorted(old_answers.keys() & arms.columns.keys() - {"name"}):
            if list(map(shown, arms.columns[key])) != list(map(shown, old_arms.get(key, []))):
                raise ValueError(f"{hint} (the arms' column {key!r} has changed)")
        answers = Options({**old_answers, "name": old_answers.get("name", kept.names)})
        try:
            return answers, answers_table(answers, arms)
        except ValueError as error:
            raise ValueError(f"{hint} ({error})") from error
    if not np.array_equal(own.values, before.values):
        raise ValueError(hint)
    return None, kept


def stacked_numbers(old: _core.Table, new: Any) -> Any:
    """Rows of numbers below the old ones. They may have more columns, which are 0 in the old rows."""
    added = floats("options", new, 2)
    if added.shape[1] < old.values.shape[1]:
        raise ValueError(f"options has {added.shape[1]} columns, but the arms have {old.values.shape[1]}")
    return np.vstack([np.pad(old.values, [(0, 0), (0, added.shape[1] - old.values.shape[1])]), added])
