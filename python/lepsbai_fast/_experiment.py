"""A live experiment: μ is unknown, and the measurements are the user's."""

import copy
import inspect
import json
import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._batch import Batch
from ._checks import Floats, flag, number, optional_whole, seed_or_random, whole
from ._display import frame
from ._files import read_limited, write_atomically
from ._history import measurements, past
from ._items import Items
from ._labels import ArmLabels
from ._message import Guarantee
from ._noise import Gaussian, Noise, encode_noise, in_order
from ._notes import read_notes, write_notes
from ._options import Options
from ._own_rule import drive
from ._questions import BEST, Question
from ._remodel import check_same_order, kept_answers, with_more_options, with_more_sigmas
from ._replies import Reader, are_indexes, is_ready
from ._result import Names, Result
from ._settings import Optimality, Recommend, Settings, Threshold
from ._tables import answers_table, arms_table
from ._value import Value
from .algorithms import Algorithm, Rule


class Experiment(Value):
    """Ask what to measure, tell what was seen, until an answer is within `eps` of the best.

    A call that raises changes nothing, and threads may share one. docs/guarantee.md lists the habits that void the
    guarantee.

    Args:
        arms: What can be measured: `Options`, or a table with a row of features for each.
        eps: ε ≥ 0: how far behind the best an answer may be.
        delta: δ: the chance of a wrong certificate.
        optimality: "additive", or "multiplicative": ε < 1 is then a share of the best value, which must be positive.
        minimize: Whether less is better.
        noise: `Gaussian()`, `Gaussian(sigma)`, `Bounded(low, high)` or `Bernoulli()`.
        answers: What can be chosen, if not the arms.
        algorithm: A name or an object from `fast.algorithms`.
        model_check: Whether a certificate is withheld when the data contradict what it assumes.
        max_samples: The budget. It counts added data too, but not dropped measurements.
        seed: It fixes the order of each batch, and of the items.
        threshold, recommend: For a sequential algorithm, as for `run`.
        exact_model: Whether a certificate may rest on the features, which is cheaper but holds only if they are
            right. It is implied if some answer is not an arm, or the algorithm is sequential.
        question: `Best()`, `Best(control=...)`, `Top(m)` or `Above(...)`.
        items: A count, or a list of labels, if all options are scored on the same items.
        population: Whether the claim is about the items' source, and not the list. Gaussian noise implies it.

    Example:
        >>> experiment = fast.Experiment(fast.Options(["red", "blue"]), eps=0.5, delta=0.05, noise=fast.Gaussian())
        >>> while not experiment.done:
        ...     batch = experiment.ask(24)
        ...     experiment.tell(batch.arms, np.random.default_rng().normal(3 * batch.arms))
        >>> experiment.result().name
        'blue'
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
        settings = Settings.among({**locals(), "assume": None, "stop": True})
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
        self._adopt(core, getattr(arms, "formula", None), algorithm if isinstance(algorithm, Rule) else None)

    @classmethod
    def _among(cls, arguments: Mapping[str, Any]) -> Self:
        """From the `locals()` of a call that has an argument for each of this class's."""
        return cls(**{name: arguments[name] for name in _PARAMETERS})

    def _adopt(self, core: _core.Experiment, formula: str | None, rule: Rule | None) -> Self:
        """`formula` is one that the user gave in this process, and so may be run."""
        arms, answers, notes, settings = core.setup()
        self._core, self._formula, self._guarantee = core, formula, Guarantee.of(settings, True)
        self._rule = rule
        count = (self._guarantee.items or {}).get("count")
        self._items = Items(count, read_notes(notes, "items", count).columns.get("item")) if count else None
        self._known = self._choices = ArmLabels(len(arms), arms.names, *read_notes(notes, "arms", len(arms))[:2])
        if answers is not None:
            self._choices = ArmLabels(len(answers), answers.names, *read_notes(notes, "answers", len(answers))[:2])
        self._names = Names(arms.names, self._choices.names, self._choices.columns)
        self._reader = Reader(core, self._known, self._items)
        return self

    @property
    def done(self) -> bool:
        """Whether it has stopped, spent its budget or rejected its model."""
        return self._core.status() != "running"

    @property
    def pending(self) -> list[Batch]:
        """The open batches, each with the measurements that it still waits for."""
        return self._reader.pending()

    def ask(self, size: int | None = None) -> Batch:
        """The next measurements.

        Args:
            size: Exactly this many, unless the budget or the items run out. By default the algorithm chooses.

        Example:
            >>> len(experiment.ask(48))
            48
        """
        size = optional_whole("size", size, 1)
        if self._rule is None or (choice := self._core.begin_own_ask(size)) is None:
            return Batch(self._core.ask(size), self._known, self._items)
        arms, answers, *_ = self._core.setup()
        rng = np.random.default_rng([self._core.seed(), choice.mark()])
        drive(self._rule, choice, _numbers(arms), _numbers(answers or arms), 1, rng)
        return Batch(self._core.end_own_ask(choice), self._known, self._items)

    def ask_shares(self, least_share: float = 0.0) -> Batch:
        """Each arm's share of the next period of traffic. `tell_totals` closes it with whatever counts came.

        Args:
            least_share: No arm gets less.

        Example:
            >>> experiment.ask_shares(least_share=0.1).shares.round(2)
            array([0.33, 0.33, 0.33])
        """
        return Batch(self._core.ask_shares(number("least_share", least_share)), self._known, self._items)

    def tell(
        self,
        arms: Any,
        values: ArrayLike | None = None,
        batch: Batch | int | None = None,
        *,
        items: ArrayLike | None = None,
    ) -> None:
        """Reports values, for all of a batch or any part of it, in any order. Blank rows of a sheet stay open.

        Args:
            arms: A worksheet, or any table with a `value` column and columns that name the option. Or an arm for each
                value, by index or by name.
            values: A number for each row, unless the table has them.
            batch: The batch or its id. It is needed when a reply could belong to more than one open batch.
            items: With shared items: an item for each row, unless the table has them or `arms` are a whole batch's.

        Example:
            >>> sheet = experiment.ask(12).to_frame()
            >>> sheet["value"] = np.arange(12.0)
            >>> experiment.tell(sheet)
        """
        if items is None and isinstance(batch, Batch) and self._items and np.array_equal(batch.arms, arms):
            items = batch.items
        batch = _batch_id(batch)
        if are_indexes(arms, self._known) and is_ready(values) and self._items is None and items is None:
            return self._core.tell(arms, values, None, None, batch)
        return self._core.tell(
            *self._reader.rows(arms, values, partial(self._core.awaits, batch=batch), items=items), batch
        )

    def tell_totals(
        self, counts: Any, sums: Any, sums_of_squares: Any = None, batch: Batch | int | None = None
    ) -> None:
        """Reports each arm's totals, for a batch or a period of traffic.

        Args:
            counts, sums, sums_of_squares: An entry for each arm: a list, or a labelled mapping or series.
                `Gaussian()` and `Bounded` need the squares.
            batch: The batch or its id. It is needed when a reply could belong to more than one open batch.

        Example:
            >>> period = experiment.ask_shares()
            >>> experiment.tell_totals([510, 488, 502], [40, 61, 52], [95, 130, 99])
        """
        self._core.tell_totals(*self._reader.totals(counts, sums, sums_of_squares, lambda _: True), _batch_id(batch))

    def drop(self, arms: Any, batch: Batch | int | None = None, *, items: ArrayLike | None = None) -> None:
        """Gives up measurements. The reason must have nothing to do with their values.

        A shared item is asked for again.

        Args:
            arms: A batch, for all that it awaits; rows of its worksheet; or an arm for each measurement.
            batch: The batch or its id. It is needed when a reply could belong to more than one open batch.
            items: With shared items: an item for each row, unless the table has them or `arms` are a whole batch's.

        Example:
            >>> experiment.drop(experiment.ask(12).arms[:2])
        """
        if isinstance(arms, Batch):
            arms, items, batch = arms.arms, arms.items, arms
        rows = self._reader.rows(arms, None, partial(self._core.awaits, batch=_batch_id(batch)), False, items)
        self._core.drop(rows.arms, rows.batches, rows.slots, _batch_id(batch))

    def add_batch(
        self, arms: Any, values: ArrayLike | None = None, fixed_design: bool = False, *, items: ArrayLike | None = None
    ) -> None:
        """Adds data that were not asked for.

        Args:
            arms: A worksheet, or any table with a `value` column and columns that name the option. Or an arm for each
                value, by index or by name.
            values: A number for each row, unless the table has them.
            fixed_design: Whether the counts were fixed before any value was seen. Only then are the data evidence
                under Batched; otherwise they guide.
            items: With shared items: an item for each row, unless the table has them. These scores count in full.

        Example:
            >>> experiment.add_batch(["red", "blue"], [60.2, 51.3])
        """
        rows = self._reader.rows(arms, values, None, items=items)
        self._core.add_batch(rows.arms, rows.values, rows.slots, flag("fixed_design", fixed_design))

    def add_totals(self, counts: Any, sums: Any, sums_of_squares: Any = None, fixed_design: bool = False) -> None:
        """Adds the totals of data that were not asked for, such as a finished test.

        Args:
            counts, sums, sums_of_squares: An entry for each arm: a list, or a labelled mapping or series.
                `Gaussian()` and `Bounded` need the squares.
            fixed_design: Whether the counts were fixed before any value was seen. Only then are the data evidence
                under Batched; otherwise they guide.

        Example:
            >>> experiment.add_totals([500] * 3, [40, 61, 52], [95, 130, 99], fixed_design=True)
        """
        self._core.add_totals(
            *self._reader.totals(counts, sums, sums_of_squares, None), flag("fixed_design", fixed_design)
        )

    def correct(self, sheet: Any) -> None:
        """Replaces values that were told or added, and works out anew all that followed from them, an ending included.

        Check all rows against their source: correcting only those that look wrong voids the guarantee.

        Args:
            sheet: Rows of a worksheet or of `to_frame()`, with their right values. Totals cannot be corrected.

        Example:
            >>> experiment.add_batch(["red"], [612])
            >>> experiment.correct(experiment.to_frame().assign(value=61.2))
        """
        self._core.correct(*self._reader.rows(sheet, None, lambda _: True))

    def retire(self, option: Any) -> None:
        """Takes an option out: it is asked for no more, and the pick is judged among the rest.

        After any data this costs a further δ, which the message states.

        Args:
            option: Its name, its index, or a mapping of its cells.

        Example:
            >>> experiment.retire("green")
        """
        sides = [self._known] if self._choices is self._known else [self._known, self._choices]
        named = [side.rows.get(option) if isinstance(option, str) and side.names else None for side in sides]
        if named == [None] * len(sides):
            named[0] = arm = self._known.one("option", option)
            named[-1] = self._choices.rows.get(list(self._known.rows)[arm]) if self._choices.names else named[-1]
        self._core.retire(named[0], named[1] if len(named) > 1 else None)

    def add_options(self, options: Any, *, sigma: ArrayLike | None = None) -> None:
        """Adds options after the old ones, as arms and as answers. All data are kept.

        After any data this costs a further δ, which the message states.

        Args:
            options: New rows, in the form of the old: names, a table or features.
            sigma: Their σ, if each arm has a declared one.

        Example:
            >>> experiment.add_options(["yellow"])
        """
        before, kept, notes, settings = self._core.setup()
        arms, answers = with_more_options(before, kept, notes, options, self._formula, self._choices.columns)
        own, _ = arms_table(arms, answers is not None)
        noise = with_more_sigmas(settings, sigma, len(before), len(own) - len(before))
        self._core.add_options(own, answers_table(answers, arms), noise, write_notes(arms, answers, None, self._items))
        self._adopt(self._core, getattr(arms, "formula", None), self._rule)

    def extend(self, max_samples: int | None) -> None:
        """Raises the budget.

        Args:
            max_samples: The new total; None for no limit.

        Example:
            >>> experiment.extend(None)
        """
        self._core.extend(optional_whole("max_samples", max_samples))
        self._guarantee = Guarantee.of(self._core.setup()[3], True)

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

        Args:
            arms: The same arms in the same order. Give a transformed column a new name.
            answers, noise, exact_model: As for `Experiment`. They stay unless given; `answers=arms` chooses
                among the arms.

        Example:
            >>> wider = experiment.with_model(fast.Options(["red", "green", "blue"]), noise=fast.Bounded(0, 100))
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
        return object.__new__(type(self))._adopt(core, getattr(arms, "formula", None), copy.deepcopy(self._rule))

    def to_frame(self, library: str = "pandas") -> Any:
        """Every measurement, in the order in which they came, as rows that `correct` takes.

        Data that were not asked for have the batches −1, −2 and so on. A total is one row: a `count` and a mean.

        Args:
            library: "pandas" or "polars".

        Example:
            >>> list(experiment.to_frame())
            ['batch', 'arm', 'slot', 'name', 'value']
        """
        return frame(measurements(self._core, self._known, self._items), library)

    def result(self, trace: bool = False) -> Result:
        """Where things stand now. It does not change with later data.

        Args:
            trace: Whether it is to have the evidence after each batch.

        Example:
            >>> experiment.result().message
            'Running after 0 samples.'
        """
        report, mark = self._core.report(flag("trace", trace))
        return Result(report, self._names, self._guarantee, partial(past, self._core, mark, self._known, self._items))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes one JSON file, atomically.

        Args:
            path: The file.
            overwrite: Whether to replace it even if it holds measurements that this experiment lacks.

        Example:
            >>> experiment.save("colours.json")
        """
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
    def load(cls, path: str | os.PathLike[str], *, rule: Rule | None = None) -> Self:
        """Reads a saved experiment. Nothing in the file is run, formulas included.

        Args:
            path: The file.
            rule: The `Rule` of your own that it was made with, if any, since a file holds no code.

        Example:
            >>> experiment.save("colours.json")
            >>> fast.Experiment.load("colours.json") == experiment
            True
        """
        core = _core.Experiment.from_json(read_limited(path))
        if rule is not None and not (isinstance(rule, Rule) and Rule.name in json.loads(core.setup()[3])["algorithm"]):
            raise ValueError("rule is only for an experiment that was made with a Rule of your own")
        return object.__new__(cls)._adopt(core, None, rule)

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self._core.to_json(None), "rule": self._rule}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(_core.Experiment.from_json(state["file"].encode()), None, state["rule"])

    def __repr__(self) -> str:
        result = self.result()
        state = f"status={result.status!r}, samples={result.samples}"
        return f"Experiment({self._known.count} arms, {state}, {len(self.pending)} open batches)"

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()


_PARAMETERS = tuple(inspect.signature(Experiment).parameters)


def _numbers(table: _core.Table) -> Floats:
    return table.values if table.values.size else np.eye(len(table))


def _batch_id(batch: Batch | int | None) -> int | None:
    return None if batch is None else batch.id if isinstance(batch, Batch) else whole("batch", batch)
