"""A live experiment whose measurements are a function."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._batch import Batch
from ._checks import REAL, Integers, check_executor, floats
from ._experiment import Experiment
from ._noise import Noise
from ._options import Options
from ._progress import Watch, progress_bar
from ._questions import BEST, Question
from ._result import Result
from ._settings import Optimality, Recommend, Threshold
from .algorithms import Algorithm

_TRIES = 3
_PIECES = 64
"""A batch goes to an executor in at most this many pieces."""


def identify(
    measure: Callable[..., ArrayLike],
    arms: ArrayLike | Options,
    eps: float,
    delta: float,
    noise: Noise,
    *,
    answers: ArrayLike | Options | None = None,
    algorithm: str | Algorithm = "batched",
    model_check: bool = True,
    max_samples: int | None = None,
    seed: int | None = None,
    optimality: Optimality = "additive",
    minimize: bool = False,
    threshold: Threshold = "auto",
    recommend: Recommend = "instantaneous-furthest",
    exact_model: bool = False,
    question: Question = BEST,
    items: int | Iterable[Any] | None = None,
    population: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
    path: str | os.PathLike[str] | None = None,
) -> Result:
    """Runs an `Experiment` to its end, on measurements that a function makes.

    If anything is raised on the way, Ctrl-C included, the exception's `experiment` holds the data so far.

    Args:
        measure: Takes an array of arm indexes, and with `items` also one of item indexes, and returns a value for
            each. With items, NaN or None stands for a failure, which is tried three times in all.
        arms, eps, delta, noise, answers, algorithm, model_check, max_samples, seed, optimality, minimize, threshold,
            recommend, exact_model, question, items, population: As for `Experiment`.
        executor: A `concurrent.futures.Executor`, on which pieces of each batch are measured at once.
        progress: Whether to show a bar. By default one appears on long work in a terminal or a notebook.
        path: A file in which the experiment is saved as it goes. If it is there already, the work resumes from it.

    Example:
        >>> passes = np.random.default_rng(0).random((3, 500)) < [[0.5], [0.8], [0.6]]
        >>> score = lambda arms, items: passes[arms, items]
        >>> fast.identify(score, fast.Options(["a", "b", "c"]), 0.01, 0.05, fast.Bernoulli(), items=500, seed=0).name
        'b'
    """
    if not callable(measure):
        raise TypeError(f"measure is {measure!r}; it must be a function")
    experiment = Experiment._among(locals())
    if path is not None and Path(path).exists():
        experiment = _resumed(Experiment.load(path), experiment, max_samples)
    with progress_bar(0, "samples", progress) as watch:
        loop = _Loop(experiment, measure, executor and check_executor(executor), path, watch)
        try:
            loop.run()
        except BaseException as error:
            vars(error)["experiment"] = experiment
            error.add_note("The measurements so far are in this exception's `experiment` attribute.")
            raise
        finally:
            loop.save()
    return experiment.result()


def _resumed(saved: Experiment, fresh: Experiment, max_samples: int | None) -> Experiment:
    def described(experiment: Experiment) -> dict[str, Any]:
        arms, answers, _, settings = experiment._core.setup()
        tables = {"arms": arms, "answers": answers}
        given = {key: table and (table.names, table.values.tobytes()) for key, table in tables.items()}
        return {**json.loads(settings), **given, "item labels": experiment._items}

    old, new = described(saved), described(fresh)
    if differing := [key for key in new | old if key != "max_samples" and old.get(key) != new.get(key)]:
        raise ValueError(f"path holds an experiment that differs in {' and '.join(differing)}; give another path")
    if old["max_samples"] != new["max_samples"]:
        saved.extend(max_samples)
    return saved


class _Loop:
    def __init__(
        self,
        experiment: Experiment,
        measure: Callable[..., ArrayLike],
        executor: Executor | None,
        path: str | os.PathLike[str] | None,
        watch: Watch,
    ) -> None:
        self.experiment, self.measure, self.executor, self.path, self.watch = experiment, measure, executor, path, watch
        self.failures: Counter[tuple[int, int]] = Counter()
        self.samples, self.next_save = experiment.result().samples, 0.0

    def run(self) -> None:
        self.save()
        left = self.experiment.pending
        while not self.experiment.done:
            self.serve(left.pop(0) if left else self.experiment.ask())
            self.experiment._core.check_can_end()

    def save(self) -> None:
        """Saving takes at most a tenth of the time, so a slow measurement is saved as soon as it is in."""
        if self.path is not None:
            start = time.monotonic()
            self.experiment.save(self.path)
            self.next_save = start + 10 * (time.monotonic() - start)

    def serve(self, batch: Batch) -> None:
        columns = [batch.arms] if batch.items is None else [batch.arms, batch.items]
        if self.executor is None:
            return self.take(batch, columns, self.measure(*(column.copy() for column in columns)))
        futures: dict[Future[ArrayLike], list[Integers]] = {}
        finished: SimpleQueue[Future[ArrayLike]] = SimpleQueue()
        try:
            for piece in zip(*(np.array_split(it, min(len(batch), _PIECES)) for it in columns), strict=True):
                futures[future := self.executor.submit(self.measure, *(it.copy() for it in piece))] = list(piece)
                future.add_done_callback(finished.put)
            while futures:
                future = finished.get()
                self.take(batch, futures.pop(future), future.result())
        except BaseException as error:
            # What is under way has been paid for. After Ctrl-C only what is finished is taken.
            running = [future for future in futures if not future.cancel()]
            for future in wait(running, None if isinstance(error, Exception) else 0).done:
                if future.exception() is None:
                    with suppress(ValueError):
                        self.take(batch, futures[future], future.result())
            raise

    def take(self, batch: Batch, columns: list[Integers], values: ArrayLike) -> None:
        arms, items = columns[0], columns[1] if len(columns) > 1 else None
        try:
            self.experiment.tell(arms, values, batch.id, items=items)
            self.samples += len(arms)
        except ValueError:
            if not self.take_the_rest(batch, arms, items, values):
                raise
        if time.monotonic() >= self.next_save:
            self.save()
        self.watch(self.samples, lambda: self.samples + (self.experiment.result().forecast or len(batch)))

    def take_the_rest(self, batch: Batch, arms: Integers, items: Integers | None, values: ArrayLike) -> bool:
        """Measurements cost something, so one bad value does not lose the rest. Returns whether the work can go on."""
        listed = np.asarray(values, object)
        if listed.shape != arms.shape:
            return False
        numbers = floats("values", [value if isinstance(value, REAL) else np.nan for value in listed], 1)
        bad = [place for place, _ in self.experiment._core.refusals(numbers)]
        kept = np.delete(np.arange(len(arms)), bad)
        if bad:
            self.experiment.tell(arms[kept], numbers[kept], batch.id, items=None if items is None else items[kept])
            self.samples += len(kept)
        if items is None or not bad or not all(value is None or value != value for value in listed[bad]):
            return False
        self.experiment.drop(arms[bad], items=items[bad])
        self.failures.update(zip(arms[bad].tolist(), items[bad].tolist(), strict=True))
        (arm, item), tries = self.failures.most_common(1)[0]
        if tries >= _TRIES:
            raise ValueError(
                f"measure failed {tries} times on item {item} of arm {arm}; "
                "to skip it would be a bias, so give a failure a value, such as the lowest score"
            ) from None
        return True
