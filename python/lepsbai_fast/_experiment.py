"""A live experiment: μ is unknown, and the measurements are the user's."""

import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._batch import Batch, worksheet
from ._checks import Floats, Integers, flag, floats, integers, number, optional_whole, seed_or_random, whole
from ._files import read_limited, write_atomically
from ._items import Items
from ._labels import ArmLabels, Fits
from ._message import Guarantee
from ._noise import Gaussian, Noise, encode_noise, in_order
from ._notes import read_notes, write_notes
from ._options import Options
from ._questions import BEST, Question
from ._remodel import check_same_order, kept_answers, stacked_numbers
from ._replies import Rows, are_indexes, check_paired, is_ready, is_table, measured, per_arm, read_sheet
from ._result import Names, Result
from ._settings import Optimality, Recommend, Settings, Threshold
from ._tables import answers_table, arms_table
from ._value import Value
from .algorithms import Algorithm

_LONG_ORDER = 24
"""No other list of this many numbers is a batch's own order by chance."""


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
        *,
        exact_model: bool = False,
        question: Question = BEST,
        items: int | Iterable[Any] | None = None,
        population: bool = False,
    ) -> None:
        settings = Settings(
            eps, delta, optimality, minimize, algorithm, threshold, recommend, None, max_samples, exact_model, question
        )
        own, known = arms_table(arms, answers is not None)
        choices, shared = answers_table(answers, arms), None if items is None else Items.of(items)
        if flag("population", population) and shared is None:
            raise ValueError("population is about the source of shared items; give items too")
        is_sample = bool(population) or isinstance(noise, Gaussian)
        race = None if shared is None else {"count": shared.count, "population": is_sample}
        named = (
            known
            if choices is None
            else ArmLabels(len(choices), choices.names, getattr(answers, "columns", {}) if choices.names else {}, None)
        )
        options = settings.encode(noise, known, named, race), flag("model_check", model_check), seed_or_random(seed)
        core = _core.Experiment(own, choices, *options, write_notes(arms, answers, known.index, shared))
        self._adopt(core, getattr(arms, "formula", None))

    def _adopt(self, core: _core.Experiment, formula: str | None = None) -> Self:
        """`formula` is one that the user gave in this process, and so may be run."""
        arms, answers, notes, settings = core.setup()
        self._core, self._formula, self._guarantee = core, formula, Guarantee.of(settings, True)
        count = (self._guarantee.items or {}).get("count")
        self._items = Items(count, read_notes(notes, "items", count).columns.get("item")) if count else None
        self._known = self._choices = ArmLabels(len(arms), arms.names, *read_notes(notes, "arms", len(arms))[:2])
        if answers is not None:
            self._choices = ArmLabels(len(answers), answers.names, *read_notes(notes, "answers", len(answers))[:2])
        self._names = Names(arms.names, self._choices.names, self._choices.columns)
        return self

    @property
    def done(self) -> bool:
        """Whether it has stopped, spent its budget or rejected its model."""
        return self._core.status() != "running"

    @property
    def pending(self) -> list[Batch]:
        """The open batches, each with the measurements that it still waits for."""
        return [Batch(batch, self._known, self._items) for batch in self._core.pending()]

    def ask(self, size: int | None = None) -> Batch:
        """The next measurements."""
        return Batch(self._core.ask(optional_whole("size", size, 1)), self._known, self._items)

    def ask_shares(self, least_share: float = 0.0) -> Batch:
        """Each arm's share of the next period of traffic. `tell_totals` closes it with whatever counts came."""
        return Batch(self._core.ask_shares(number("least_share", least_share)), self._known, self._items)

    def _rows(self, arms: Any, values: Any, fits: Fits, needs_values: bool = True, items: Any = None) -> Rows:
        if items is not None and (self._items is None or is_table(arms)):
            raise ValueError(
                "items goes beside arms and values, in an experiment with items; a sheet has an 'item' column"
            )
        if is_table(arms) or (values is None and needs_values):
            rows, places = read_sheet(arms, values, self._known, self._items, fits, needs_values)
            rows = rows._replace(values=self._as_meant(rows.values))
            for place, reason in self._core.refusals(rows.values)[: int(needs_values)]:
                raise ValueError(f"the value in row {places[place]} {reason}")
            return rows
        is_as_asked = (
            fits is not None and (bool(self._known.numbered) or hasattr(values, "iloc")) and self._is_an_order(arms)
        )
        check_paired(np.atleast_1d(arms) if np.isscalar(arms) else arms, values, is_as_asked)
        is_index = is_as_asked and len(arms) >= _LONG_ORDER
        found = self._known.find("arms", arms, fits, is_index)
        rows = Rows(found, self._as_meant(measured(values)) if needs_values else np.zeros(0))
        if self._items is None:
            return rows
        if items is None and fits is not None:
            whole_batches = [batch.items for batch in self.pending if np.array_equal(batch.arms, found)]
            items = whole_batches[0] if len(whole_batches) == 1 else None
        if items is None:
            raise ValueError("items is needed, unless arms are those of one whole batch; give an item for each value")
        check_paired(arms, items)
        return rows._replace(slots=self._items.find(items))

    def _is_an_order(self, arms: Any) -> bool:
        """Whether these are the arms, or the names, of an open batch as it listed them."""
        given = np.asarray(arms).tolist() if np.ndim(arms) == 1 else []
        return any(
            len(batch) == len(given) > 0 and given in (batch.arms.tolist(), batch.names) for batch in self.pending
        )

    def _as_meant(self, values: Floats) -> Floats:
        """In single precision the end of a range, such as 0.1, lies just outside it."""
        for place, _ in self._core.refusals(values):
            if abs(values[place]) < 1e38 and np.float32(values[place]) == values[place]:
                values[place] = float(str(np.float32(values[place])))
        return values

    def tell(
        self,
        arms: Any,
        values: ArrayLike | None = None,
        batch: Batch | int | None = None,
        *,
        items: ArrayLike | None = None,
    ) -> None:
        """Reports values, for all of a batch or any part of it."""
        if items is None and isinstance(batch, Batch) and self._items and np.array_equal(batch.arms, arms):
            items = batch.items
        batch = _batch_id(batch)
        if are_indexes(arms, self._known) and is_ready(values) and self._items is None and items is None:
            return self._core.tell(arms, values, None, None, batch)
        return self._core.tell(*self._rows(arms, values, partial(self._core.awaits, batch=batch), items=items), batch)

    def _totals(self, counts: Any, sums: Any, squares: Any, fits: Fits) -> tuple[Integers, Floats, Floats | None]:
        read = partial(per_arm, known=self._known, fits=fits)
        return (
            integers("counts", read("counts", counts)),
            read("sums", sums),
            None if squares is None else read("sums_of_squares", squares),
        )

    def tell_totals(
        self, counts: Any, sums: Any, sums_of_squares: Any = None, batch: Batch | int | None = None
    ) -> None:
        """Reports each arm's totals, for a batch or a period of traffic."""
        self._core.tell_totals(*self._totals(counts, sums, sums_of_squares, lambda _: True), _batch_id(batch))

    def drop(self, arms: Any, batch: Batch | int | None = None, *, items: ArrayLike | None = None) -> None:
        """Gives up measurements. The reason must have nothing to do with their values."""
        if isinstance(arms, Batch):
            arms, items, batch = arms.arms, arms.items, arms
        rows = self._rows(arms, None, partial(self._core.awaits, batch=_batch_id(batch)), False, items)
        self._core.drop(rows.arms, rows.batches, rows.slots, _batch_id(batch))

    def add_batch(
        self, arms: Any, values: ArrayLike | None = None, fixed_design: bool = False, *, items: ArrayLike | None = None
    ) -> None:
        """Adds data that were not asked for."""
        rows = self._rows(arms, values, None, items=items)
        self._core.add_batch(rows.arms, rows.values, rows.slots, flag("fixed_design", fixed_design))

    def add_totals(self, counts: Any, sums: Any, sums_of_squares: Any = None, fixed_design: bool = False) -> None:
        """Adds the totals of data that were not asked for, such as a finished test."""
        self._core.add_totals(*self._totals(counts, sums, sums_of_squares, None), flag("fixed_design", fixed_design))

    def correct(self, sheet: Any) -> None:
        """Replaces values that were told or added, and works out anew all that followed from them, an ending included.

        Check all rows against their source: correcting only those that look wrong voids the guarantee.
        """
        self._core.correct(*self._rows(sheet, None, lambda _: True))

    def retire(self, option: Any) -> None:
        """Takes an option out: it is asked for no more, and the pick is judged among the rest."""
        sides = [self._known] if self._choices is self._known else [self._known, self._choices]
        named = [side.rows.get(option) if isinstance(option, str) and side.names else None for side in sides]
        if named == [None] * len(sides):
            named[0] = arm = self._known.one("option", option)
            named[-1] = self._choices.rows.get(list(self._known.rows)[arm]) if self._choices.names else named[-1]
        self._core.retire(named[0], named[1] if len(named) > 1 else None)

    def add_options(self, options: Any, *, sigma: ArrayLike | None = None) -> None:
        """Adds options after the old ones, as arms and as answers. All data are kept."""
        before, kept, notes, settings = self._core.setup()
        sigmas = json.loads(settings)["noise"].get("sigma")
        answers: Any = None
        if before.names is None:
            arms = stacked_numbers(before, options)
            answers = kept and stacked_numbers(kept, options)
        else:
            more, noted = (
                options if isinstance(options, Options) else Options(options),
                read_notes(notes, "arms", len(before)),
            )
            if noted.formula not in (None, more.formula or self._formula) or (more.formula and not noted.formula):
                raise ValueError(
                    f"options must be fast.Options(table, {noted.formula!r}); a saved formula is never run unasked"
                )
            arms = Options._of(noted.columns, None, before.names, noted.categorical)._followed_by(more, noted.formula)
            if kept is not None:
                if kept.names is None:
                    raise ValueError("options cannot be added to answers that were given as numbers")
                shared = Options._of(
                    {key: more.columns[key] for key in self._choices.columns if key in more.columns} or more.columns,
                    None,
                    list(more.names),
                    {},
                )
                answers = Options._of(self._choices.columns, None, kept.names, {})._followed_by(shared, None)
        own, _ = arms_table(arms, answers is not None)
        noise = None
        if sigmas is not None and (len(sigmas) > 1 or sigma is not None):
            if sigma is None:
                raise ValueError("sigma is needed for the new options, since each arm has its own")
            added = np.broadcast_to(floats("sigma", sigma, 1), len(own) - len(before))
            noise = json.dumps(encode_noise("sigma", Gaussian(np.r_[np.broadcast_to(sigmas, len(before)), added])))
        elif sigma is not None:
            raise ValueError("sigma is given, but this experiment's noise has no declared sigma")
        self._core.add_options(own, answers_table(answers, arms), noise, write_notes(arms, answers, None, self._items))
        self._adopt(self._core, getattr(arms, "formula", None))

    def extend(self, max_samples: int | None) -> None:
        """Raises the budget."""
        self._core.extend(optional_whole("max_samples", max_samples))

    def with_model(
        self,
        arms: ArrayLike | Options,
        answers: ArrayLike | Options | None = None,
        noise: Noise | None = None,
        *,
        exact_model: bool | None = None,
    ) -> Self:
        """A new experiment on the same arms, with all the data so far and other features, answers or noise.

        Old data stay evidence only for a test that was fixed before they were seen; otherwise they guide.
        """
        before, kept, *_ = self._core.setup()
        own, known = arms_table(arms, answers is not None or kept is not None)
        check_same_order(self._known, known)
        encoded = None if noise is None else json.dumps(encode_noise("noise", in_order(noise, known)))
        if answers is None:
            answers, choices = kept_answers(before, kept, self._known.columns, self._choices.columns, arms, own)
        else:
            choices = answers_table(answers, arms)
        is_exact = None if exact_model is None else flag("exact_model", exact_model)
        core = self._core.with_model(
            own, choices, encoded, is_exact, write_notes(arms, answers, known.index, self._items)
        )
        return object.__new__(type(self))._adopt(core, getattr(arms, "formula", None))

    def to_frame(self, library: str = "pandas") -> Any:
        """Every measurement, in the order in which they came, as rows that `correct` takes.

        Data that were not asked for have the batches −1, −2 and so on. A total is one row: a `count` and a mean.
        """
        columns = self._core.measurements()
        ids = {key: columns.pop(key) for key in ("batch", "arm", "slot")}
        used = {"value": True, "count": (columns["count"] > 1).any()}
        values = {key: column for key, column in columns.items() if used.get(key, not np.isnan(column).all())}
        return worksheet(self._known, self._items, ids, values, library)

    def result(self, trace: bool = False) -> Result:
        """Where things stand now. It does not change with later data."""
        return Result(self._core.report(flag("trace", trace)), self._names, self._guarantee)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes one JSON file, atomically. It refuses to replace measurements that this experiment lacks."""
        is_forced = flag("overwrite", overwrite)

        def text_over(target: Path) -> str:
            existing = None if is_forced or not target.exists() else read_limited(target) or None
            try:
                return self._core.to_json(existing)
            except ValueError as error:
                if existing is None:
                    raise
                hint = "load it and go on from there, or pass overwrite=True"
                raise ValueError(f"path is {str(path)!r}, which is not replaced: {error}; {hint}") from error

        write_atomically(path, text_over)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a saved experiment. Nothing in the file is run, formulas included."""
        return object.__new__(cls)._adopt(_core.Experiment.from_json(read_limited(path)))

    def __getstate__(self) -> str:
        return self._core.to_json(None)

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
