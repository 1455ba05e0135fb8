"""The options and the answers of an experiment, carried over to another model or to more rows."""

import json
from typing import Any

import numpy as np

from . import _core
from ._cells import Columns, shown
from ._checks import floats
from ._labels import ArmLabels
from ._noise import Gaussian, encode_noise
from ._notes import read_notes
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


def with_more_options(
    before: _core.Table, kept: _core.Table | None, notes: str, new: Any, formula: str | None, old_answers: Columns
) -> tuple[Any, Any]:
    """The arms `before` and the answers `kept`, followed by the `new` options. Only `formula` may be run."""
    if before.names is None:
        return _stacked_numbers(before, new), kept and _stacked_numbers(kept, new)
    more, noted = new if isinstance(new, Options) else Options(new), read_notes(notes, "arms", len(before))
    if noted.formula not in (None, more.formula or formula) or (more.formula and not noted.formula):
        raise ValueError(
            f"options must be fast.Options(table, {noted.formula!r}); a saved formula is never run unasked"
        )
    arms = Options._of(noted.columns, None, before.names, noted.categorical)._followed_by(more, noted.formula)
    if kept is None:
        return arms, None
    if kept.names is None:
        raise ValueError("options cannot be added to answers that were given as numbers")
    columns = {key: more.columns[key] for key in old_answers if key in more.columns} or more.columns
    shared = Options._of(columns, None, list(more.names), {})
    return arms, Options._of(old_answers, None, kept.names, {})._followed_by(shared, None)


def with_more_sigmas(settings: str, sigma: Any, old_arms: int, new_arms: int) -> str | None:
    """The encoded noise once the new arms have this `sigma`; None if it stays."""
    sigmas = json.loads(settings)["noise"].get("sigma")
    if sigma is None:
        if sigmas is not None and len(sigmas) > 1:
            raise ValueError("sigma is needed for the new options, since each arm has its own")
        return None
    if sigmas is None:
        raise ValueError("sigma is given, but this experiment's noise has no declared sigma")
    added = np.broadcast_to(floats("sigma", sigma, 1), new_arms)
    return json.dumps(encode_noise("sigma", Gaussian(np.r_[np.broadcast_to(sigmas, old_arms), added])))


def _stacked_numbers(old: _core.Table, new: Any) -> Any:
    """Rows of numbers below the old ones. They may have more columns, which are 0 in the old rows."""
    added = floats("options", new, 2)
    if added.shape[1] < old.values.shape[1]:
        raise ValueError(f"options has {added.shape[1]} columns, but the arms have {old.values.shape[1]}")
    return np.vstack([np.pad(old.values, [(0, 0), (0, added.shape[1] - old.values.shape[1])]), added])
