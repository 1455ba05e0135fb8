"""A live experiment whose measurements are a function."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._checks import REAL, Integers, floats
from ._experiment import Experiment
from ._noise import Noise
from ._options import Options
from ._result import Result
from ._settings import Optimality, Recommend, Threshold
from .algorithms import Algorithm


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
    exact_model: bool = False,
) -> Result:
    """Runs an `Experiment` with these options to its end. `measure` takes arm indexes and returns a value for each.

    If anything is raised on the way, Ctrl-C included, the exception's `experiment` holds the data so far.
    """
    if not callable(measure):
        raise TypeError(f"measure is {measure!r}; it must be a function")
    options = answers, optimality, minimize, algorithm, model_check, max_samples, seed, threshold, recommend
    experiment = Experiment(arms, eps, delta, noise, *options, exact_model=exact_model)
    try:
        while not experiment.done:
            asked = experiment.ask().arms
            _tell_what_came(experiment, asked, measure(asked.copy()))
            experiment._core.check_can_end()
    except BaseException as error:
        vars(error)["experiment"] = experiment
        error.add_note("The measurements so far are in this exception's `experiment` attribute.")
        raise
    return experiment.result()


def _tell_what_came(experiment: Experiment, arms: Integers, values: ArrayLike) -> None:
    """Measurements cost something, so one bad value does not lose the rest."""
    try:
        experiment.tell(arms, values)
    except ValueError:
        listed = np.asarray(values, object)
        if listed.shape == arms.shape:
            numbers = floats("values", [value if isinstance(value, REAL) else np.nan for value in listed], 1)
            kept = np.delete(np.arange(len(arms)), [place for place, _ in experiment._core.refusals(numbers)])
            if len(kept) < len(arms):
                experiment.tell(arms[kept], numbers[kept])
        raise
