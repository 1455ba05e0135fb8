"""One simulated run."""

import copy
from typing import Literal

import numpy as np

from . import _core
from ._checks import flag, number, seed_or_random
from ._instance import Instance, check_instance
from ._noise import Noise
from ._own_rule import drive
from ._questions import BEST, Question
from ._result import Result
from ._settings import Optimality, Recommend, Settings, Threshold
from .algorithms import Algorithm, Rule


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
    stop: bool = True,
) -> Result:
    """Simulates one run: samples until an answer is within `eps` of the best, wrong at most `delta` of the time.

    Args:
        instance: The problem, with its true μ.
        eps: ε ≥ 0: how far behind the best an answer may be.
        delta: δ: the chance of a wrong certificate.
        optimality: "additive", or "multiplicative": ε < 1 is then a share of the best value, which must be positive.
        minimize: Whether less is better.
        algorithm: A name or an object from `fast.algorithms`. By default LεBAI for the best answer under a known σ,
            and Batched otherwise.
        threshold: What the GLR of a sequential algorithm must pass: a name, or a function of t and δ, which is
            never certified.
        recommend: A sequential algorithm's pick: the ε-good answer with the highest GLR, the one with the best mean
            ("greedy"), or the one with the least characteristic time ("furthest").
        assume: The noise that the algorithm is told, if not the instance's own.
        max_samples: The budget.
        seed: From 0 to 2⁶⁴ − 1. Results repeat for one version, instruction set and math library.
        trace: Whether to keep the evidence after each batch; "full" also keeps the measurements and the inner state.
        exact_model: False makes Batched certify as a live experiment does by default, with the features as a guide.
        question: `Best()`, `Best(control=...)`, `Top(m)` or `Above(...)`.
        stop: False spends all of `max_samples`, whatever the test says.

    Example:
        >>> fast.run(fast.instances.hard(), eps=0.05, delta=0.1, optimality="multiplicative").certified
        True
    """
    eps, delta = number("eps", eps), number("delta", delta)
    settings = Settings.among(locals())
    tracing = 2 if trace == "full" else flag("trace", trace)
    simulation, guarantee = check_instance(instance)._simulation(settings)
    seed = seed_or_random(seed)
    if not isinstance(algorithm, Rule):
        return Result(simulation.run(seed, tracing), instance._names, guarantee)
    runs = _core.Lockstep(simulation, seed, None, tracing)
    drive(copy.deepcopy(algorithm), runs, instance.arms, instance.answers, 1, np.random.default_rng(seed))
    return Result(runs.report(), instance._names, guarantee)
