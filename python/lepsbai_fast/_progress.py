"""A progress bar for long work, shown when a person is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from . import _core
from ._checks import flag

_PATIENCE = 1.0
"""Seconds before a progress bar appears."""


class Watch(Protocol):
    def __call__(self, done: int, total: Callable[[], int] | None = None) -> None: ...


@contextmanager
def progress_bar(total: int, unit: str, wanted: bool | None) -> Iterator[Watch]:
    """A `total` that changes is worked out only when the bar is shown, and at most once a second."""
    forced = "ipykernel" in sys.modules if wanted is None else flag("progress", wanted)
    bar, shown_from = _core.ProgressBar(total, unit, forced), time.monotonic() + (0 if wanted else _PATIENCE)
    revised = shown_from

    def watch(done: int, total: Callable[[], int] | None = None) -> None:
        nonlocal revised
        if (forced or wanted is None) and time.monotonic() >= shown_from and not bar.is_hidden():
            if total is not None and time.monotonic() >= revised:
                bar.set_total(total())
                revised = time.monotonic() + _PATIENCE
            bar.show(done)

    try:
        watch(0)
        yield watch
    finally:
        bar.close()
