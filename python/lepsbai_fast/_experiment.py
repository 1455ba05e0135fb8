"""A live experiment: μ is unknown, and the measurements are the user's."""

import json
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._batch import Batch
from ._checks import Integers, flag, integers, optional_whole, seed_or_random, whole
from ._files import read_limited, write_atomically
from ._labels import ArmLabels, Labels, shown
from ._noise import Noise, encode_noise, in_order
from ._options import Options
from ._replies import arm_indexes, measured, per_arm
from ._result import Guarantee, Names, Result
from ._settings import Optimality, Recommend, Settings, Threshold
from ._tables import answers_table, arms_table
from ._value import Value
from .algorithms import Algorithm

_CELLS = {str, float, int, bool, type(None)}


class Experiment(Value):
    """Ask what to measure, tell what was seen, until an answer is within `eps` of the best.

    A call that raises changes nothing. docs/guarantee.md lists the habits that void the guarantee.
    """

    def __init__(
        self,
        arms: ArrayLike | Options,
        eps: float,
        delta: float,
        noise: Noise,
        answers: ArrayLike | Options | None = None,
        optimality: Optimality = "additive",
        minimize: bool = False,
        algorithm: str | Algorithm = "batched",
        model_check: bool = True,
        max_samples: int | None = None,
        seed: int | None = None,
        threshold: Threshold = "auto",
        recommend: Recommend = "instantaneous-furthest",
    ) -> None:
        settings = Settings(eps, delta, optimality, minimize, algorithm, threshold, recommend, None, max_samples)
        own, known = arms_table(arms)
        options = settings.encode(noise, known), flag("model_check", model_check), seed_or_random(seed)
        self._adopt(_core.Experiment(own, answers_table(answers, arms), *options, _notes(arms, answers, known)))

    def _adopt(self, core: _core.Experiment) -> Self:
        arms, answers, notes, eps, delta, relative, earlier_models = core.setup()
        self._core, self._guarantee, count = core, Guarantee(eps, delta, relative, earlier_models), len(arms.values)
        self._known = ArmLabels(count, arms.names, *_saved_table(notes, "arms", count))
        columns = self._known.columns if answers is None else _saved_table(notes, "answers", len(answers.values))[0]
        self._names = Names(arms.names, (answers or arms).names, columns)
        return self

    @property
    def done(self) -> bool:
        """Whether it has stopped, spent its budget or rejected its model."""
        return self._core.status() != "running"

    @property
    def pending(self) -> list[Batch]:
        """The open batches, each with the measurements that it still waits for."""
        return [Batch(batch, self._names.arms, self._known.columns) for batch in self._core.pending()]

    def ask(self, size: int | None = None) -> Batch:
        """The next measurements: as many as the algorithm would like, or exactly `size` while the budget allows."""
        return Batch(self._core.ask(optional_whole("size", size, 1)), self._names.arms, self._known.columns)

    def tell(self, arms: ArrayLike, values: ArrayLike, batch: Batch | int | None = None) -> None:
        """Reports a value for each entry of `arms` (indexes or names), for all of a batch or any part of it.

        `batch` is required whenever a reply could belong to more than one open batch.
        """
        self._core.tell(arm_indexes(arms, self._known), measured(values), _batch_id(batch))

    def tell_totals(
        self, counts: Any, sums: Any, sums_of_squares: Any = None, batch: Batch | int | None = None
    ) -> None:
        """Reports totals with an entry for each arm. `Gaussian()` and `Bounded` need the sums of squares."""
        squares = None if sums_of_squares is None else per_arm("sums_of_squares", sums_of_squares, self._known)
        sizes = integers("counts", per_arm("counts", counts, self._known))
        self._core.tell_totals(sizes, per_arm("sums", sums, self._known), squares, _batch_id(batch))

    def drop(self, arms: ArrayLike, batch: Batch | int | None = None) -> None:
        """Gives up one measurement for each entry of `arms`. The reason must have nothing to do with its value."""
        self._core.drop(arm_indexes(arms, self._known), _batch_id(batch))

    def add_batch(self, arms: ArrayLike, values: ArrayLike, fixed_design: bool = False) -> None:
        """Adds data that was not asked for.

        Under Batched it only guides the planning, unless `fixed_design` declares that its counts were fixed before
        its values were seen, and that nothing about this experiment was chosen from those values.
        """
        self._core.add_batch(arm_indexes(arms, self._known), measured(values), flag("fixed_design", fixed_design))

    def extend(self, max_samples: int | None) -> None:
        """Raises the budget to a new total; None lifts it."""
        self._core.extend(optional_whole("max_samples", max_samples))

    def with_model(
        self,
        arms: ArrayLike | Options,
        answers: ArrayLike | Options | None = None,
        noise: Noise | None = None,
    ) -> Self:
        """A new experiment on the same arms, in the same order, with other features or noise and all the data so far.

        The answers and the noise stay as they are unless given. It has a δ of its own, which adds to this one's.
        """
        own, known = arms_table(arms)
        self._known.check_same_order(known)
        encoded = None if noise is None else json.dumps(encode_noise("noise", in_order(noise, known)))
        if answers is None:
            answers, choices = self._kept_answers(arms, own, known)
        else:
            choices = answers_table(answers, arms)
        core = self._core.with_model(own, choices, encoded, _notes(arms, answers, known))
        return object.__new__(type(self))._adopt(core)

    def _kept_answers(self, arms: Any, own: _core.Table, known: ArmLabels) -> tuple[Options | None, _core.Table | None]:
        """This experiment's answers in the coordinates of new arms, so that the question stays the same."""
        before, kept, *_ = self._core.setup()
        if kept is None or (kept.names in (None, before.names) and np.array_equal(kept.values, before.values)):
            return None, None
        hint = "answers is needed, since this experiment's do not carry over; answers=arms chooses among the arms"
        if isinstance(arms, Options) and kept.names is not None:
            columns = self._names.answer_columns or {}
            for key in sorted(columns.keys() & known.columns.keys() - {"name"}):
                if list(map(shown, known.columns[key])) != list(map(shown, self._known.columns.get(key, []))):
                    raise ValueError(f"{hint} (the arms' column {key!r} has changed)")
            answers = Options({**columns, "name": columns.get("name", kept.names)})
            try:
                return answers, answers_table(answers, arms)
            except ValueError as error:
                raise ValueError(f"{hint} ({error})") from error
        if not np.array_equal(own.values, before.values):
            raise ValueError(hint)
        return None, kept

    def result(self, trace: bool = False) -> Result:
        """Where things stand now. It does not change with later data."""
        return Result(self._core.report(flag("trace", trace)), self._names, self._guarantee)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one JSON file, atomically."""
        write_atomically(path, self._core.to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a saved experiment. Nothing in the file is run, formulas included."""
        return object.__new__(cls)._adopt(_core.Experiment.from_json(read_limited(path)))

    def __getstate__(self) -> str:
        return self._core.to_json()

    def __setstate__(self, state: str) -> None:
        self._adopt(_core.Experiment.from_json(state.encode()))

    def __repr__(self) -> str:
        result = self.result()
        state = f"status={result.status!r}, samples={result.samples}"
        return f"Experiment({self._known.count} arms, {state}, {len(self.pending)} open batches)"

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()


def _batch_id(batch: Batch | int | None) -> int | None:
    return None if batch is None else batch.id if isinstance(batch, Batch) else whole("batch", batch)


def _notes(arms: Any, answers: Any, known: ArmLabels) -> str:
    """The user's tables and formula, kept as a record."""
    notes: dict[str, dict[str, Any]] = {
        key: {"formula": side.formula, "columns": side.columns}
        for key, side in {"arms": arms, "answers": answers}.items()
        if isinstance(side, Options)
    }
    if known.index is not None:
        notes.setdefault("arms", {"columns": {}})["index"] = known.index._asdict()
    return json.dumps(notes, ensure_ascii=False, separators=(",", ":"))


def _saved_table(notes: str, side: str, rows: int) -> tuple[dict[str, list[Any]], Labels | None]:
    """Its columns and its index."""
    try:
        saved = json.loads(notes).get(side, {"columns": {}})
        columns, index = saved["columns"], saved.get("index")
        lists = [*columns.values(), *(index["levels"] if index else [])]
        if all(isinstance(cells, list) and len(cells) == rows and set(map(type, cells)) <= _CELLS for cells in lists):
            if not index:
                return columns, None
            return columns, Labels(tuple(map(tuple, index["levels"])), tuple(key and str(key) for key in index["keys"]))
    except (AttributeError, KeyError, TypeError, RecursionError):
        pass
    raise ValueError(f"the saved experiment is damaged: its table of {side} is malformed")


def identify(
    measure: Callable[[Integers], ArrayLike],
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
) -> Result:
    """Runs an `Experiment` with these options to its end. `measure` takes arm indexes and returns a value for each.

    If anything is raised on the way, Ctrl-C included, the exception's `experiment` holds the data so far.
    """
    if not callable(measure):
        raise TypeError(f"measure is {measure!r}; it must be a function")
    options = answers, optimality, minimize, algorithm, model_check, max_samples, seed, threshold, recommend
    experiment = Experiment(arms, eps, delta, noise, *options)
    try:
        while not experiment.done:
            asked = experiment.ask().arms
            experiment.tell(asked, measure(asked.copy()))
            experiment._core.check_can_end()
    except BaseException as error:
        vars(error)["experiment"] = experiment
        error.add_note("The measurements so far are in this exception's `experiment` attribute.")
        raise
    return experiment.result()
