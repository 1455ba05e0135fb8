"""One simulated run."""

from typing import Literal

from ._checks import flag, number, seed_or_random
from ._instance import Instance, check_instance
from ._noise import Noise
from ._questions import BEST, Question
from ._result import Result
from ._settings import Optimality, Recommend, Settings, Threshold
from .algorithms import Algorithm


def run(
    instance: Instance,
    eps: float,
    delta: float,
    optimality: Optimality = "additive",
    minimize: bool = False,
    algorithm: str | Algorithm | None = None,
    threshold: Threshold = "auto",
    recommend: Recommend = "instantaneous-furthest",
    assume: Noise | None = None,
    max_samples: int | None = None,
    seed: int | None = None,
    trace: bool | Literal["full"] = False,
    *,
    exact_model: bool = True,
    question: Question = BEST,
) -> Result:
    """Samples until an answer is within `eps` of the best, wrong at most `delta` of the time.

    `assume` is the noise that the algorithm is told, if not the instance's own. docs/api.md has the other options.
    """
    eps, delta = number("eps", eps), number("delta", delta)
    settings = Settings(
        eps, delta, optimality, minimize, algorithm, threshold, recommend, assume, max_samples, exact_model, question
    )
    tracing = 2 if trace == "full" else flag("trace", trace)
    simulation, guarantee = check_instance(instance)._simulation(settings)
    return Result(simulation.run(seed_or_random(seed), tracing), instance._names, guarantee)
