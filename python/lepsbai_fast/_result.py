"""What a run or an experiment has found."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from . import _core
from ._checks import Flags, Floats, Integers, frozen
from ._display import beside, frame, html_table
from ._value import Value

_SHOWN_ROWS = 20
T = TypeVar("T")


class Names(NamedTuple):
    arms: list[str] | None
    answers: list[str] | None
    answer_columns: dict[str, list[Any]] | None = None


class Guarantee(NamedTuple):
    """What a certificate says."""

    eps: float
    delta: float
    relative: bool
    earlier_models: int = 0
    """Each spent a δ on the same data."""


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
    """With trace="full": the measurements and the algorithm's inner state; see docs/api.md."""

    def to_frame(self, library: str = "pandas") -> Any:
        return frame({key: value for key, value in vars(self).items() if key != "details"}, library)

    def __repr__(self) -> str:
        return f"Trace({len(self.samples)} steps)"


class Result(Value):
    """The state of a run or an experiment. It is read-only; the costlier fields are worked out when first read."""

    __slots__ = ("_fields", "_guarantee", "_names", "_report")

    def __init__(self, report: _core.Report, names: Names, guarantee: Guarantee) -> None:
        self._report, self._names, self._guarantee = report, names, guarantee
        self._fields: dict[str, Any] = {}

    def _read(self, read: Callable[[_core.Report], T]) -> T:
        """A field of the report, worked out once."""
        if read.__name__ not in self._fields:
            value = read(self._report)
            self._fields[read.__name__] = frozen(value) if isinstance(value, np.ndarray) else value
        return cast(T, self._fields[read.__name__])

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: self._read(read) for name, read in vars(_core.Report).items() if not name.startswith("_")}
        return {"fields": fields, "names": self._names, "guarantee": self._guarantee}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._names, self._guarantee = state["names"], state["guarantee"]
        self._fields = {key: frozen(it) if isinstance(it, np.ndarray) else it for key, it in state["fields"].items()}

    @property
    def answer(self) -> int:
        """The pick, as a row of the answers."""
        return self.chosen[0]

    @property
    def chosen(self) -> list[int]:
        """The rows that answer the question, with the pick first."""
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
        """(low, high) for each answer's mean. They hold together with probability 1 − δ, a δ of their own."""
        return self._read(_core.Report.limits).reshape(-1, 2)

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
        """A guess at the samples still needed."""
        return self._read(_core.Report.forecast)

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
    def rival_name(self) -> str | None:
        return self._name(self.rival)

    @property
    def arm_names(self) -> list[str]:
        """Their indexes, as text, if they have no names."""
        return list(self._names.arms or map(str, range(len(self.counts))))

    @property
    def answer_names(self) -> list[str]:
        return list(self._names.answers or map(str, range(len(self.means))))

    def _name(self, answer: int | None) -> str | None:
        return None if answer is None or self._names.answers is None else self._names.answers[answer]

    def _label(self, answer: int) -> str:
        return f"answer {answer}" if self._names.answers is None else f'"{self._name(answer)}"'

    @property
    def message(self) -> str:
        """The result in words."""
        (eps, delta, relative, earlier_models), pick = self._guarantee, self._label(self.answer)

        def within(gap: float) -> str:
            return f"within {100 * gap:.3g}% of the best" if relative else f"within {gap:.3g} of the best"

        risk = f"wrong at most {100 * delta:.3g}% of the time"
        if earlier_models:
            risk += f", plus as much again for each earlier model ({earlier_models})"
        if self.status == "model-rejected":
            return f"No certificate after {self.samples:,} samples. {self.note} Go on with with_model()."
        if self.status == "stopped":
            promise = risk if self.certified else f"by the test {self.test!r}, which is not proved"
            parts = [
                f"Stopped after {self.samples:,} samples: {pick} is {within(eps) if eps else 'the best'}, {promise}."
            ]
            if self.contradicted_by is not None:
                late = self._label(self.contradicted_by)
                parts.append(
                    f"The certificate stands, but later data disagree: they put {late} ahead by more than eps."
                )
            return " ".join(parts)
        state = "The budget ran out" if self.status == "budget" else "Running"
        parts = [f"{state} after {self.samples:,} samples."]
        unknown = ~self.estimable
        if self.samples and unknown.all() and not math.isfinite(self.certified_eps):
            parts.append("No answer can be estimated yet.")
        elif self.samples:
            standing = f"certified {within(self.certified_eps)} ({risk})"
            parts.append(
                f"The pick is {pick}, {standing if math.isfinite(self.certified_eps) else 'not certified at any eps'}."
            )
            if unknown.any():
                parts.append(f"{unknown.sum():,} of the {len(unknown):,} answers cannot be estimated yet.")
        if self.rival is not None:
            parts.append(f"Its closest rival is {self._label(self.rival)}.")
        if self.forecast is not None:
            parts.append(f"About {float(f'{self.forecast:.2g}'):,.0f} more samples should do.")
        return " ".join([*parts, self.note] if self.note else parts)

    @property
    def _shown_means(self) -> Floats:
        """Tables and plots leave a gap for a mean that is not known."""
        return np.where(self.estimable, self.means, np.nan)

    def _columns(self) -> dict[str, Any]:
        rows = np.arange(len(self.means))
        own = {
            "name": self.answer_names,
            "mean": self._shown_means,
            "low": self.limits[:, 0],
            "high": self.limits[:, 1],
        }
        return {"answer": rows, **own, "pick": rows == self.answer}

    def to_frame(self, library: str = "pandas") -> Any:
        """A row for each answer: its mean and limits, beside its columns in the table of options."""
        return frame(beside(self._columns(), self._names.answer_columns), library)

    def _nearest(self, count: int) -> list[int]:
        """The pick, and the answers whose means are nearest to its. Those with no mean come last."""
        distances = np.abs(self._shown_means - self.means[self.answer])
        distances[self.answer] = -1
        return [int(row) for row in np.argsort(distances, kind="stable")[:count]]

    def _repr_html_(self) -> str:
        rows, columns = self._nearest(_SHOWN_ROWS), self._columns()
        caption = self.message + (f" The {len(rows)} nearest answers:" if len(rows) < len(self.means) else "")
        return html_table(caption, {key: [column[row] for row in rows] for key, column in columns.items()})

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        correct = "" if self.correct is None else f", correct={self.correct}"
        outcome = f"status={self.status!r}, certified={self.certified}{correct}"
        return f"Result(answer={self.answer}{name}, samples={self.samples}, {outcome})"
