"""A problem whose μ is known, to simulate."""

import json
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._checks import Floats, frozen
from ._labels import ArmLabels
from ._noise import Gaussian, Noise, encode_noise, in_order
from ._options import Options
from ._result import Names
from ._settings import Settings
from ._tables import aligned, answers_table, arms_table, table
from ._value import Value

_UNIT_NOISE = Gaussian(1.0)


class Instance(Value):
    """Measuring an arm a gives ⟨mu,a⟩ plus noise. The answers, which can be chosen, default to the arms."""

    def __init__(
        self,
        arms: ArrayLike | Options,
        mu: ArrayLike,
        answers: ArrayLike | Options | None = None,
        noise: Noise = _UNIT_NOISE,
    ) -> None:
        own, known = arms_table(arms)
        self._set_up(own, answers_table(answers, arms), aligned("mu", mu, 1, arms), in_order(noise, known), known)

    def _set_up(
        self, arms: _core.Table, answers: _core.Table | None, mu: Floats, noise: Noise, known: ArmLabels
    ) -> None:
        draws = json.dumps({"noise": encode_noise("noise", noise), "shape": getattr(noise, "shape", None)})
        self._core = _core.Instance(arms, answers, mu, draws)
        self._arms, self._answers, self._mu, self._noise = arms, answers, frozen(mu), noise
        self._names, self._known = Names(arms.names, (answers or arms).names), known
        self._prepared: tuple[Settings, _core.Simulation] | None = None

    @property
    def arms(self) -> Floats:
        return self._arrays[0]

    @property
    def answers(self) -> Floats:
        return self._arrays[-1]

    @property
    def mu(self) -> Floats:
        return self._mu

    @property
    def noise(self) -> Noise:
        return self._noise

    @cached_property
    def _arrays(self) -> list[Floats]:
        return [frozen(table.values) for table in (self._arms, self._answers) if table is not None]

    def _encode(self, settings: Settings) -> str:
        return settings.encode(self._noise, self._known)

    def _simulation(self, settings: Settings) -> _core.Simulation:
        """The last set-up is kept, since it can cost as much as a short run."""
        prepared = self._prepared
        if prepared is None or prepared[0] != settings:
            prepared = self._prepared = (
                settings,
                _core.Simulation(self._core, self._encode(settings), True),
            )
        return prepared[1]

    def __getstate__(self) -> dict[str, Any]:
        answers = None if self._answers is None else self.answers
        return {
            "arms": self.arms,
            "answers": answers,
            "mu": self._mu,
            "noise": self._noise,
            "names": self._names,
            "known": self._known,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = state["names"]
        answers = None if state["answers"] is None else table(state["answers"], names.answers)
        self._set_up(table(state["arms"], names.arms), answers, state["mu"].copy(), state["noise"], state["known"])

    def __repr__(self) -> str:
        return f"Instance({len(self.arms)} arms, {len(self.answers)} answers, d={len(self.mu)}, noise={self.noise})"


def check_instance(instance: Any) -> Instance:
    if not isinstance(instance, Instance):
        raise TypeError(f"instance is a {type(instance).__name__}; it must be a fast.Instance")
    return instance
