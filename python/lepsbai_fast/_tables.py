"""Arms and answers, however they were given, as the core's tables."""

from typing import Any

import numpy as np

from . import _core
from ._cells import own_index, reordering, split
from ._checks import Floats, floats
from ._labels import ArmLabels
from ._options import Options


def _labels_of(value: Any) -> list[Any] | None:
    """The features of options, the column labels of a frame, or the index of a series."""
    if isinstance(value, Options):
        return value.feature_names
    labels = getattr(value, "columns", value.index if hasattr(value, "iloc") else None)
    return None if labels is None else list(labels)


def aligned(name: str, value: Any, dimensions: int, arms: Any) -> Floats:
    """`value` with its columns in the order of the features of `arms`, if both have the same labels."""
    array, own = floats(name, value, dimensions), _labels_of(value)
    if own is None or (labels := _labels_of(arms)) is None:
        return array
    order = reordering(name, own, labels, "the columns of arms")
    return array if order is None else array[..., order].copy()


def table(values: Floats, names: list[str] | None) -> _core.Table:
    """An array that was unpickled in place, as under Dask, may be misaligned in memory."""
    return _core.Table(np.require(values, np.float64, "A"), names)


def arms_table(arms: Any, as_numbers: bool = True) -> tuple[_core.Table, ArmLabels]:
    """Unless they are needed `as_numbers`, options without a formula get no table of features."""
    if isinstance(arms, Options):
        names = list(arms.names)
        own = table(arms.features, names) if as_numbers or arms.formula is not None else _core.Table.identity(names)
        return own, ArmLabels(len(arms), names, arms.columns, arms._index)
    values = floats("arms", arms, 2)
    return table(values, None), ArmLabels(len(values), None, {}, own_index(split(arms)[0]))


def answers_table(answers: Any, arms: Any) -> _core.Table | None:
    if answers is None:
        return None
    if isinstance(answers, Options):
        if not isinstance(arms, Options):
            raise TypeError("answers is an Options, so arms must be one too")
        return table(arms.features_of(answers), list(answers.names))
    own = _labels_of(answers) or []
    if isinstance(arms, Options) and not arms.columns.keys().isdisjoint(own) and set(own) != set(arms.feature_names):
        raise ValueError(
            f"answers has the columns {own}, which are not the feature_names of arms; "
            "for rows of a table like that of the arms, use fast.Options(answers)"
        )
    return table(aligned("answers", answers, 2, arms), None)
