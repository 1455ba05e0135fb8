"""A problem whose μ is known, to simulate."""

import json
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._checks import Floats, floats, frozen
from ._labels import ArmLabels
from ._message import Guarantee
from ._noise import Bernoulli, Gaussian, Noise, encode_noise, in_order
from ._options import Options
from ._result import Names
from ._settings import Settings
from ._tables import aligned, answers_table, arms_table, table
from ._value import Value

_UNIT_NOISE = Gaussian(1.0)


class Instance(Value):
    """A problem whose truth is known, to simulate. Measuring an arm a gives ⟨mu,a⟩ plus noise.

    Args:
        arms: `Options`, or a table with a row of features for each arm.
        mu: The true parameter. A series is matched to the columns by its labels.
        answers: What can be chosen; by default the arms. Duplicates count as one.
        noise: What is drawn. `Gaussian` needs its σ, and `Bounded` a shape.

    Example:
        >>> instance = fast.Instance([[1, 0], [0, 1]], [1.0, 0.2], answers=[[1, 0], [0.9, 0.4], [0, 1]])
    """

    def __init__(
        self,
        arms: ArrayLike | Options,
        mu: ArrayLike,
        answers: ArrayLike | Options | None = None,
        noise: Noise = _UNIT_NOISE,
    ) -> None:
        own, known = arms_table(arms)
        self._set_up(own, answers_table(answers, arms), aligned("mu", mu, 1, arms), in_order(noise, known), known)

    @classmethod
    def from_scores(cls, scores: Any, noise: Noise | None = None) -> Self:
        """A complete table to replay as a race on shared items, to see what that would have saved.

        Args:
            scores: A row for each item and a column for each option, as an array or a frame.
            noise: By default `Bernoulli()` if every score is 0 or 1. Under `Gaussian()` the items are a sample.

        Example:
            >>> passes = np.random.default_rng(0).random((500, 3)) < [0.5, 0.8, 0.6]
            >>> fast.run(fast.Instance.from_scores(passes), 0.01, 0.05, seed=0).answer
            1
        """
        values, names = floats("scores", scores, 2), getattr(scores, "columns", None)
        if values.size == 0:
            raise ValueError(f"scores is empty: its shape is {values.shape}")
        if noise is None and not np.isin(values, (0, 1)).all():
            raise ValueError("noise is needed, such as Bounded(low, high), since not every score is 0 or 1")
        own, known = arms_table(Options(range(values.shape[1]) if names is None else list(names)))
        own = table(own.values, None) if names is None else own
        instance = object.__new__(cls)
        instance._set_up(own, None, values.mean(axis=0), noise or Bernoulli(), known, values)
        return instance

    def _set_up(
        self,
        arms: _core.Table,
        answers: _core.Table | None,
        mu: Floats,
        noise: Noise,
        known: ArmLabels,
        scores: Floats | None = None,
    ) -> None:
        draws = {"noise": encode_noise("noise", noise), "shape": getattr(noise, "shape", None)}
        if scores is None:
            self._core = _core.Instance(arms, answers, mu, json.dumps(draws))
        else:
            self._core = _core.Instance.of_table(arms, mu, json.dumps(draws["noise"]), np.require(scores, None, "A"))
        self._scores, self._choices = (
            scores,
            known if answers is None else ArmLabels(len(answers), answers.names, {}, None),
        )
        self._arms, self._answers, self._mu, self._noise = arms, answers, frozen(mu), noise
        self._names, self._known = Names(arms.names, (answers or arms).names), known
        self._prepared: tuple[Settings, _core.Simulation, Guarantee] | None = None

    @property
    def arms(self) -> Floats:
        """A row of features for each arm."""
        return self._arrays[0]

    @property
    def answers(self) -> Floats:
        """A row of features for each answer."""
        return self._arrays[-1]

    @property
    def mu(self) -> Floats:
        """The true parameter."""
        return self._mu

    @property
    def noise(self) -> Noise:
        """What is drawn."""
        return self._noise

    @cached_property
    def _arrays(self) -> list[Floats]:
        return [frozen(table.values) for table in (self._arms, self._answers) if table is not None]

    def _encode(self, settings: Settings) -> str:
        if self._scores is None:
            return settings.encode(self._noise, self._known, self._choices)
        items = {"count": len(self._scores), "population": isinstance(settings.assume or self._noise, Gaussian)}
        return settings._replace(exact_model=False).encode(self._noise, self._known, self._choices, items)

    def _simulation(self, settings: Settings) -> tuple[_core.Simulation, Guarantee]:
        """The last set-up is kept, since it can cost as much as a short run."""
        prepared = self._prepared
        if prepared is None or prepared[0] != settings:
            encoded = self._encode(settings)
            prepared = self._prepared = (
                settings,
                _core.Simulation(self._core, encoded, True),
                Guarantee.of(encoded, False),
            )
        return prepared[1:]

    def __getstate__(self) -> dict[str, Any]:
        answers = None if self._answers is None else self.answers
        return {
            "arms": self.arms,
            "answers": answers,
            "mu": self._mu,
            "noise": self._noise,
            "names": self._names,
            "known": self._known,
            "scores": self._scores,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = state["names"]
        answers = None if state["answers"] is None else table(state["answers"], names.answers)
        self._set_up(
            table(state["arms"], names.arms),
            answers,
            state["mu"].copy(),
            state["noise"],
            state["known"],
            state["scores"],
        )

    def __repr__(self) -> str:
        return f"Instance({len(self.arms)} arms, {len(self.answers)} answers, d={len(self.mu)}, noise={self.noise})"


def check_instance(instance: Any) -> Instance:
    if not isinstance(instance, Instance):
        raise TypeError(f"instance is a {type(instance).__name__}; it must be a fast.Instance")
    return instance
