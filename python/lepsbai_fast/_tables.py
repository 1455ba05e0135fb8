"""Arms and answers, however they were given, as the core's tables."""

from typing import Any

from . import _core
from ._checks import Floats, floats
from ._options import Options


def labels_of(value: Any) -> list[Any] | None:
    """The column labels of a frame, or the index of a series."""
    labels = getattr(value, "columns", value.index if hasattr(value, "iloc") else None)
    return None if labels is None or isinstance(value, Options) else list(labels)


def aligned(name: str, value: Any, dimensions: int, labels: list[Any] | None) -> Floats:
    """`value` with its columns in the order of the arms' `labels`, if both have the same ones."""
    array, own = floats(name, value, dimensions), labels_of(value)
    if own is None or labels is None or own == labels or set(own).isdisjoint(labels):
        return array
    if set(own) != set(labels) or len(own) != len(labels):
        raise ValueError(f"{name} is labelled {own}, but the columns of arms are {labels}")
    return array[..., [own.index(label) for label in labels]].copy()


def tables(arms: Any, answers: Any) -> tuple[_core.Table, _core.Table | None]:
    if isinstance(arms, Options):
        own = _core.Table(arms.features, list(arms.names))
    else:
        own = _core.Table(floats("arms", arms, 2), None)
    if answers is None:
        return own, None
    if not isinstance(answers, Options):
        return own, _core.Table(aligned("answers", answers, 2, labels_of(arms)), None)
    if not isinstance(arms, Options):
        raise TypeError("answers is an Options, so arms must be one too")
    return own, _core.Table(arms.features_of(answers), list(answers.names))
