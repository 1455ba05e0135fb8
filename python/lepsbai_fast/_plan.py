"""What an experiment will take, before any data."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._cells import split
from ._checks import Flags, Floats, Integers, number, optional_whole, seed_or_random
from ._experiment import Experiment
from ._message import Guarantee, rounded
from ._noise import Bernoulli, Gaussian, Noise, in_order
from ._options import Options
from ._questions import BEST, Question
from ._replies import per_arm
from ._settings import Optimality, Recommend, Threshold
from ._value import Value
from .algorithms import Algorithm
from .plots import _chance_of_certificate

_SECONDS, _FEWEST_RUNS, _MOST_RUNS = 0.8, 3, 1000


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Value):
    """Rehearsals of an experiment. Each array has an entry for each run."""

    run_samples: Integers
    run_batches: Integers
    run_certified: Flags
    run_certified_eps: Floats
    _guarantee: Guarantee
    _is_tied: bool

    @property
    def samples(self) -> int:
        """The likely cost: the median of the runs."""
        return math.ceil(np.median(self.run_samples))

    @property
    def samples_high(self) -> int:
        """The cost that nine runs in ten stay within."""
        return int(np.quantile(self.run_samples, 0.9, method="higher"))

    @property
    def batches(self) -> int:
        """The likely number of batches."""
        return math.ceil(np.median(self.run_batches))

    @property
    def reachable_eps(self) -> float:
        """The median of `certified_eps` at the end: the ε within reach of the budget."""
        return float(np.quantile(self.run_certified_eps, 0.5, method="higher"))

    def chance(self, samples: int | None = None, batches: int | None = None) -> float:
        """The chance of a certificate. To have the design aim at a limit, give it to `plan` instead.

        Args:
            samples: Within this many samples.
            batches: Within this many batches.

        Example:
            >>> fast.plan(np.eye(2), 0.1, 0.05, fast.Gaussian(1), [0, 3], runs=50).chance(samples=1000)
            1.0
        """
        limits = [
            (self.run_samples, optional_whole("samples", samples)),
            (self.run_batches, optional_whole("batches", batches)),
        ]
        within = [used <= most for used, most in limits if most is not None]
        return float(np.all([self.run_certified, *within], axis=0).mean())

    @property
    def message(self) -> str:
        """The plan in words."""
        premise = "If all options tie, which is about the hardest case" if self._is_tied else "If the guess is right"
        cost = f"about {rounded(self.samples)} samples in {self.batches} batch{'es' * (self.batches > 1)}"
        parts = [f"{premise}, expect {cost}; allow for {rounded(self.samples_high)}."]
        parts.append(f"{self.chance():.0%} of {len(self.run_samples):,} rehearsals ended with a certificate.")
        if self.chance() < 0.5 and math.isfinite(self.reachable_eps):
            parts.append(f"The eps within reach is about {self._guarantee.amount(self.reachable_eps)}.")
        return " ".join(parts)

    def plot(self, ax: Any = None) -> Any:
        """The chance of a certificate against the samples.

        Args:
            ax: The matplotlib axes to draw on; new ones by default.

        Example:
            >>> ax = fast.plan(np.eye(2), 0.1, 0.05, fast.Gaussian(1), [0, 1], runs=50).plot()
        """
        return _chance_of_certificate(self.run_samples, self.run_certified, ax)

    def __repr__(self) -> str:
        return f"Plan({self.message})"


def plan(
    arms: ArrayLike | Options,
    eps: float,
    delta: float,
    noise: Noise,
    means: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    correlation: float = 0.0,
    size: int | None = None,
    runs: int | None = None,
    answers: ArrayLike | Options | None = None,
    optimality: Optimality = "additive",
    minimize: bool = False,
    algorithm: str | Algorithm = "batched",
    model_check: bool = True,
    max_samples: int | None = None,
    seed: int | None = None,
    threshold: Threshold = "auto",
    recommend: Recommend = "instantaneous-furthest",
    exact_model: bool = False,
    question: Question = BEST,
    items: Any = None,
    population: bool = False,
) -> Plan:
    """Says what an `Experiment` will take, by running it on a guess for about a second.

    Args:
        arms, eps, delta, noise, answers, optimality, minimize, algorithm, model_check, max_samples, seed, threshold,
            recommend, exact_model, question, items, population: As for `Experiment`.
        means: A guess at each arm's mean, or one number for all. By default they all tie, about the hardest case.
        sigma: A guess at the spread of one measurement, or one for each arm. `Gaussian()` needs it, and `Bounded`
            outcomes are otherwise taken to be as widely spread as they can be.
        correlation: With items: a guess at how alike two options' scores on one item are, from 0 up to 1.
        size: The size of every `ask`, if you will fix it.
        runs: The number of rehearsals. By default as many as fit in about a second, so give it with a `seed`. There
            are at least three, which can take much longer with hundreds of options.

    Example:
        >>> plan = fast.plan(fast.Options(["a", "b", "c"]), 1, 0.05, fast.Gaussian(5), [61, 68, 66], size=48)
        >>> plan.samples <= plan.samples_high
        True
    """
    start, seed, runs = time.monotonic(), seed_or_random(seed), optional_whole("runs", runs, 1)
    experiment = Experiment._among(locals())
    guess: dict[str, Any] = {
        "means": _means(means, noise, experiment),
        "sigmas": _sigmas(sigma, noise, experiment),
        "correlation": number("correlation", correlation),
        "size": optional_whole("size", size, 1),
    }
    encoded, rows = json.dumps(guess), list[tuple[int, int, bool, float]]()
    seeds = np.random.default_rng(seed)
    while len(rows) < (runs or _MOST_RUNS) and (
        runs or len(rows) < _FEWEST_RUNS or time.monotonic() < start + _SECONDS
    ):
        report = experiment._core.rehearse(encoded, int(seeds.integers(2**63)))
        rows.append((report.samples(), report.batches(), report.certified(), report.certified_eps()))
    samples, batches, certified, certified_eps = map(np.array, zip(*rows, strict=True))
    return Plan(samples, batches, certified, certified_eps, experiment._guarantee, len(set(guess["means"])) == 1)


def _per_arm(name: str, given: Any, experiment: Experiment) -> list[float]:
    labels, values = split(given)
    if labels is not None and len(labels.flat) != experiment._known.count:
        raise ValueError(f"{name} has {len(labels.flat)} entries for {experiment._known.count} arms")
    array = per_arm(name, given, experiment._known)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return [float(value) for value in (array.repeat(experiment._known.count) if np.ndim(values) == 0 else array)]


def _means(means: Any, noise: Noise, experiment: Experiment) -> list[float]:
    guarantee = experiment._guarantee
    if means is None and "level" not in guarantee.question and (guarantee.relative or not guarantee.eps):
        raise ValueError("means is needed: under a multiplicative eps or eps = 0, the cost depends on a guess at them")
    middle = (
        0.0 if isinstance(noise, Gaussian) else 0.5 if isinstance(noise, Bernoulli) else (noise.low + noise.high) / 2
    )
    return _per_arm("means", guarantee.question.get("level", middle) if means is None else means, experiment)


def _sigmas(sigma: Any, noise: Noise, experiment: Experiment) -> list[float] | None:
    if sigma is not None and isinstance(noise, Bernoulli):
        raise ValueError("sigma follows from the means under Bernoulli noise; leave it out")
    sigma = getattr(in_order(noise, experiment._known), "sigma", None) if sigma is None else sigma
    return None if sigma is None else _per_arm("sigma", sigma, experiment)
