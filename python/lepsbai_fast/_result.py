"""What a run or an experiment has found."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from . import _core
from ._checks import Flags, Floats, Integers, frozen
from ._display import beside, frame, html_table
from ._message import Guarantee, message
from ._value import Value

_SHOWN_ROWS = 20


class Names(NamedTuple):
    arms: list[str] | None
    answers: list[str] | None
    answer_columns: dict[str, list[Any]] | None = None


class Past(NamedTuple):
    """How a live experiment came to a result."""

    progress: list[tuple[int, float]]
    """(samples, certified ε) at some of the times on the way."""
    measurements: dict[str, Any]
    formula: str | None
    is_checked: bool


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Value):
    """The evidence after each batch, or each pull of a sequential algorithm."""

    samples: Integers
    answer: Integers
    rival: Integers
    evidence: Floats
    """The GLR, or the logarithm of the e-value, of `answer` against `rival`."""
    boundary: Floats
    """What the evidence must pass."""
    details: dict[str, Floats]
    """With trace="full": the measurements and the algorithm's inner state; see docs/algorithms.md."""

    def to_frame(self, library: str = "pandas") -> Any:
        """A row for each step.

        Args:
            library: "pandas" or "polars".

        Example:
            >>> frame = experiment.result(trace=True).trace.to_frame("polars")
        """
        return frame({key: value for key, value in vars(self).items() if key != "details"}, library)

    def __repr__(self) -> str:
        return f"Trace({len(self.samples)} steps)"


class Result(Value):
    """The state of a run or an experiment. It is read-only; the costlier fields are worked out when first read."""

    __slots__ = ("_fields", "_guarantee", "_names", "_past", "_report")

    def __init__(
        self, report: _core.Report, names: Names, guarantee: Guarantee, past: Callable[[], Past] | None = None
    ) -> None:
        self._report, self._names, self._guarantee, self._past = report, names, guarantee, past
        self._fields: dict[str, Any] = {}

    def _read[T](self, read: Callable[[_core.Report], T]) -> T:
        """A field of the report, worked out once."""
        if read.__name__ not in self._fields:
            value = read(self._report)
            self._fields[read.__name__] = frozen(value) if isinstance(value, np.ndarray) else value
        return cast(T, self._fields[read.__name__])

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: self._read(read) for name, read in vars(_core.Report).items() if not name.startswith("_")}
        return {"fields": fields, "names": self._names, "guarantee": self._guarantee}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._names, self._guarantee, self._past = state["names"], state["guarantee"], None
        self._fields = {key: frozen(it) if isinstance(it, np.ndarray) else it for key, it in state["fields"].items()}

    @property
    def answer(self) -> int:
        """The pick, as a row of the answers: the best of `chosen`, or of all if none is chosen."""
        return self._read(_core.Report.answer)

    @property
    def chosen(self) -> list[int]:
        """The rows that answer the question, the best first."""
        return list(self._read(_core.Report.chosen))

    @property
    def status(self) -> str:
        """One of "stopped", "budget", "running" and "model-rejected"."""
        return self._read(_core.Report.status)

    @property
    def certified(self) -> bool:
        """Whether it stopped under a proved test."""
        return self._read(_core.Report.certified)

    @property
    def certified_eps(self) -> float:
        """The least ε at which the data certify `answer`; infinite if there is none."""
        return self._read(_core.Report.certified_eps)

    @property
    def samples(self) -> int:
        """The measurements in all."""
        return self._read(_core.Report.samples)

    @property
    def batches(self) -> int:
        """The batches that were asked for."""
        return self._read(_core.Report.batches)

    @property
    def counts(self) -> Integers:
        """The measurements of each arm."""
        return self._read(_core.Report.counts)

    @property
    def estimate(self) -> Floats:
        """μ̂, by least squares."""
        return self._read(_core.Report.estimate)

    @property
    def means(self) -> Floats:
        """The estimated mean of each answer; one that is not `estimable` gets the average of the others."""
        return self._read(_core.Report.means)

    @property
    def estimable(self) -> Flags:
        """Whether the data can estimate each answer's mean yet."""
        return self._read(_core.Report.estimable)

    @property
    def limits(self) -> Floats:
        """(low, high) for each answer's mean. They hold together with probability 1 − δ, unless the means drift."""
        return self._read(_core.Report.limits)

    @property
    def gaps(self) -> Floats:
        """(low, high) for each answer's mean less the pick's. They hold together with probability 1 − 2δ."""
        return self._read(_core.Report.gaps)

    @property
    def relative_gaps(self) -> Floats:
        """The same as shares of each answer's own mean, as a multiplicative ε is. The means must be positive."""
        return self._read(_core.Report.relative_gaps)

    @property
    def lifts(self) -> Floats | None:
        """(low, high) for each answer's mean less that of the question's control or option; None if it has neither.

        Under a multiplicative ε they are shares of that mean. They hold together with probability 1 − δ.
        """
        return self._read(_core.Report.lifts)

    @property
    def assumes_model(self) -> bool:
        """Whether the certificate rests on the features, and so holds only if the model is exact."""
        return self._read(_core.Report.assumes_model)

    @property
    def rival(self) -> int | None:
        """The answer that is hardest to rule out."""
        return self._read(_core.Report.rival)

    @property
    def contradicted_by(self) -> int | None:
        """After a stop: an answer that late data put more than ε ahead of the pick."""
        return self._read(_core.Report.contradicted_by)

    @property
    def forecast(self) -> int | None:
        """The samples that are likely to be needed yet: as often more as fewer."""
        return self._read(_core.Report.forecast)[0]

    @property
    def forecast_high(self) -> int | None:
        """A figure for the same that suffices in four runs out of five or more; None under a sequential algorithm."""
        return self._read(_core.Report.forecast)[1]

    @property
    def correct(self) -> bool | None:
        """In a simulation: whether `answer` is ε-good."""
        return self._read(_core.Report.correct)

    @property
    def test(self) -> str:
        """The stopping test that was used."""
        return self._read(_core.Report.test)

    @property
    def evidence(self) -> float | None:
        """The GLR, or the logarithm of the e-value, of the leading answer's hardest comparison."""
        return self._read(_core.Report.evidence)

    @property
    def seed(self) -> int:
        """The seed that repeats it."""
        return self._read(_core.Report.seed)

    @property
    def trace(self) -> Trace | None:
        """The evidence after each batch, if a trace was asked for."""
        columns = self._read(_core.Report.trace)
        return None if columns is None else Trace(**columns)

    @property
    def note(self) -> str | None:
        """What a live experiment waits for, or why its model was rejected."""
        return self._read(_core.Report.note)

    @property
    def name(self) -> str | None:
        """The name of `answer`, if the options have names."""
        return self._name(self.answer)

    @property
    def chosen_names(self) -> list[str]:
        """The names of `chosen`; their indexes, as text, if they have none."""
        return [self._name(answer) or str(answer) for answer in self.chosen]

    @property
    def rival_name(self) -> str | None:
        """The name of `rival`."""
        return self._name(self.rival)

    @property
    def arm_names(self) -> list[str]:
        """Their indexes, as text, if they have no names."""
        return list(self._names.arms or map(str, range(len(self.counts))))

    @property
    def answer_names(self) -> list[str]:
        """Their indexes, as text, if they have no names."""
        return list(self._names.answers or map(str, range(len(self.means))))

    def _name(self, answer: int | None) -> str | None:
        return None if answer is None or self._names.answers is None else self._names.answers[answer]

    @property
    def message(self) -> str:
        """The result in words."""
        return message(self, self._guarantee)

    @property
    def _attempts(self) -> tuple[int, int, int]:
        return self._read(_core.Report.attempts)

    @property
    def _shown_means(self) -> Floats:
        """Tables and plots leave a gap for a mean that is not known."""
        return np.where(self.estimable, self.means, np.nan)

    def _columns(self) -> dict[str, Any]:
        """The gaps are in the units of ε."""
        rows, means, contends = np.arange(len(self.means)), self._shown_means, self._read(_core.Report.contends)
        gap, bounds = means - means[self.answer], self.relative_gaps if self._guarantee.relative else self.gaps
        if self._guarantee.relative:
            gap = gap / np.where(means > 0, means, np.nan)
        columns = {
            "answer": rows,
            "name": self.answer_names,
            "mean": means,
            "gap": gap,
            "gap_low": bounds[:, 0],
            "gap_high": bounds[:, 1],
        }
        question = self._guarantee.question
        if self.lifts is not None:
            base = means[question["option"]]
            lift = (means - base) / ((base if base > 0 else np.nan) if self._guarantee.relative else 1)
            columns |= {"lift": lift, "lift_low": self.lifts[:, 0], "lift_high": self.lifts[:, 1]}
        if question["kind"] not in ("best", "control"):
            columns["chosen"] = np.isin(rows, self.chosen)
        return columns | {"pick": rows == self.answer} | ({} if contends.all() else {"retired": ~contends})

    def to_frame(self, library: str = "pandas") -> Any:
        """A row for each answer: its mean, its gap to the pick with limits, the limits on its mean, and its columns.

        Args:
            library: "pandas" or "polars".

        Example:
            >>> frame = result.to_frame("polars")
        """
        own = self._columns() | {"low": self.limits[:, 0], "high": self.limits[:, 1]}
        return frame(beside(own, self._names.answer_columns), library)

    def _nearest(self, count: int) -> list[int]:
        """The pick, any control, and the answers nearest to the edge of the choice. Those with no mean come last."""
        question = self._guarantee.question
        edge = self.means[question["option"] if question["kind"] == "above-option" else [self.answer, *self.chosen][-1]]
        distances = np.abs(self._shown_means - question.get("level", edge))
        distances[[self.answer, question.get("option", self.answer)]] = -1
        return [int(row) for row in np.argsort(distances, kind="stable")[:count]]

    def _table(self, count: int) -> dict[str, list[Any]]:
        """The rows of the nearest answers, the best first."""
        sign, columns = 1 if self._guarantee.minimize else -1, self._columns()
        rows = sorted(self._nearest(count), key=lambda row: np.nan_to_num(sign * columns["mean"][row], nan=np.inf))
        return {key: [column[row] for row in rows] for key, column in columns.items()}

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page, for a colleague who will never open Python. It needs the `plot` extra.

        Args:
            path: The file. One that is there already is replaced only if it is an HTML page.

        Example:
            >>> experiment.result().report("report.html")
        """
        # The page draws with the plots, which take results.
        from ._report import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        caption = self.message + (f" The {_SHOWN_ROWS} nearest answers:" if len(self.means) > _SHOWN_ROWS else "")
        return html_table(caption, self._table(_SHOWN_ROWS))

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        correct = "" if self.correct is None else f", correct={self.correct}"
        outcome = f"status={self.status!r}, certified={self.certified}{correct}"
        return f"Result(answer={self.answer}{name}, samples={self.samples}, {outcome})"
