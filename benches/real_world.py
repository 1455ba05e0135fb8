"""Live experiments with default settings, on data that drift, misfit, skew and spread unequally.

Usage: python benches/real_world.py FOLDER [SHARE OF THE RUNS] [WORDS], where FOLDER holds buchwald_hartwig.csv.
Only the cases whose labels have the words are run. The tests run small versions.
"""

from timing import table  # isort: skip

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import lepsbai_fast as fast
from real_data import reactions

DELTA = 0.05
Measure = Callable[[np.ndarray, np.random.Generator, int], np.ndarray]
"""Takes the arms, a generator and the number of the batch."""


@dataclass
class Case:
    arms: Any
    means: np.ndarray
    measure: Measure
    eps: float
    options: dict = field(default_factory=dict)
    size: int | None = None
    runs: int = 1000

    def given(self, **options) -> Case:
        return replace(self, options=self.options | options)

    def finish(self, experiment: fast.Experiment, rng: np.random.Generator) -> fast.Result:
        while not experiment.done:
            batch = experiment.ask(self.size)
            experiment.tell(batch.arms, self.measure(batch.arms, rng, batch.id))
        return experiment.result()

    def play(self, seed: int) -> fast.Result:
        options = {"noise": fast.Gaussian(), "seed": seed} | self.options
        return self.finish(fast.Experiment(self.arms, self.eps, DELTA, **options), np.random.default_rng(seed))

    def shortfall(self, answer: int) -> float:
        return (self.means.max() - self.means[answer]) / (self.means.max() if "optimality" in self.options else 1)

    def summary(self, runs: int) -> dict[str, float]:
        def outcome(seed: int) -> list[float]:
            result = self.play(seed)
            behind, is_rejected = self.shortfall(result.answer), result.status == "model-rejected"
            is_wrong, is_misled = behind > self.eps, self.shortfall(int(result.means.argmax())) > self.eps
            return [
                result.samples,
                result.certified,
                result.certified and is_wrong,
                is_rejected,
                is_wrong,
                is_misled,
                behind,
            ]

        with ThreadPoolExecutor(2) as pool:
            means = np.mean(list(pool.map(outcome, range(runs))), axis=0)
        keys = ["samples", "certified", "wrongly", "rejected", "wrong pick", "wrong top mean", "shortfall"]
        return dict(zip(keys, means.tolist(), strict=True))


def normal(means, sigma, eps: float, offsets: float = 0, arms: Any = None) -> Case:
    """Each batch has an offset of standard deviation `offsets`."""
    means = np.array(means, float)
    sigmas = np.broadcast_to(sigma, means.shape)
    arms = np.eye(len(means)) if arms is None else arms
    return Case(
        arms, means, lambda asked, rng, _: rng.normal(means[asked], sigmas[asked]) + offsets * rng.normal(), eps
    )


def doses() -> Case:
    return normal([0, 0.4, 0.75, 1, 1.05, 0.85], 0.1, 0.1, arms=fast.Options({"dose": range(6)}, "dose"))


def plates(offsets: float, size: int = 96) -> Case:
    return replace(normal([61, 68, 66, 50, 64, 67.5, 60, 65], 5, 1, offsets), size=size)


def web_test(drifts: bool) -> Case:
    lifts = np.array([1, 1.02, 1.04, 1.05, 1.08])

    def measure(asked, rng, day):
        base = (0.05 + 0.1 * day / 41) * (1 + 0.2 * np.sin(2 * np.pi * day / 7)) if drifts else 0.1
        return rng.random(len(asked)) < base * lifts[asked]

    options = {"noise": fast.Bernoulli(), "optimality": "multiplicative", "max_samples": 42 * 6000}
    return Case(np.eye(5), lifts, measure, 0.02, options, 6000)


def two_laws(means: list[float], first: Callable, second: Callable, **options) -> Case:
    def measure(asked, rng, _):
        return np.where(asked == 0, first(rng, len(asked)), second(rng, len(asked)))

    return Case(np.eye(2), np.array(means), measure, 0.1, options)


def skewed() -> dict[str, Case]:
    def exponential(rng, n):
        return rng.exponential(size=n) - 1

    def lognormal(mean, spread):
        return lambda rng, n: mean * rng.lognormal(-(spread**2) / 2, spread, n)

    def revenue(mean, share):
        return lambda rng, n: (rng.random(n) < share) * rng.gamma(4, mean / share / 4, n)

    return {
        "exponential / normal": two_laws([0, -0.105], exponential, lambda rng, n: rng.normal(-0.105, 1, n)),
        "exponential / mirrored": two_laws([0, -0.105], exponential, lambda rng, n: -0.105 - exponential(rng, n)),
        "lognormal, log-sd 1 / 0.5": two_laws([1, 0.89], lognormal(1, 1), lognormal(0.89, 0.5)),
        "2% / 10% of visitors buy": two_laws([1, 0.89], revenue(1, 0.02), revenue(0.89, 0.1), max_samples=40_000),
    }


class ChosenAfterLooking(Case):
    """60 on/off factors of no effect. The predicted optimum, set beside the present recipe, costs just over ε."""

    def play(self, seed: int) -> fast.Result:
        rng = np.random.default_rng(seed)
        arms = np.c_[np.ones(200), rng.integers(0, 2, (200, 60)), np.arange(200) % 2]
        mu = np.r_[np.zeros(61), self.means[1]]
        experiment = fast.Experiment(arms, self.eps, DELTA, fast.Gaussian(1), exact_model=True, seed=seed)
        first = experiment.ask(400).arms
        experiment.tell(first, rng.normal(arms[first] @ mu))
        answers = [np.r_[1, np.zeros(61)], np.r_[1, experiment.result().estimate[1:61] > 0, 1]]
        later = replace(self, measure=lambda asked, rng, _: rng.normal(arms[asked] @ mu))
        experiment = experiment.with_model(arms, answers=answers)
        return later.finish(experiment, rng)


def synthetic() -> dict[str, Case]:
    known, ten = fast.Gaussian(5), normal(np.linspace(1, 0, 10), 1, 0.1)
    return {
        "six doses, a straight line": doses(),
        "six doses, `exact_model=True`": doses().given(exact_model=True),
        "web test, drifting": web_test(True),
        "web test, flat": web_test(False),
        **{
            f"plates of {size}, {label}, {noise}": plates(offsets, size).given(noise=noise)
            for size in (96, 12)
            for noise in (known, fast.Gaussian())
            for label, offsets in [("offsets", 15), ("no offsets", 0)]
        },
        **{f"skew: {label}": case for label, case in skewed().items()},
        "30 arms, the best with five times the spread": normal(np.r_[1, np.linspace(0.7, 0, 29)], [5] + [1] * 29, 0.2),
        "answers chosen from the data": ChosenAfterLooking(None, np.array([0, -1.05]), None, 1.0, runs=300),
        "price: ten arms, σ known": ten.given(noise=fast.Gaussian(1)),
        "price: ten arms, σ unknown": ten,
        "price: ten arms by 24, σ known": replace(ten, size=24).given(noise=fast.Gaussian(1)),
        "price: ten arms by 24, σ unknown": replace(ten, size=24),
        "price: 30 arms by 16, σ known": replace(normal(np.linspace(2, 0, 30), 1, 0.1), size=16).given(
            noise=fast.Gaussian(1)
        ),
        "price: 30 arms by 16, σ unknown": replace(normal(np.linspace(2, 0, 30), 1, 0.1), size=16),
        "price: 30 arms, σ unknown": normal(np.linspace(2, 0, 30), 1, 0.1),
        "price: two arms, σ known": normal([0.3, 0], 1, 0.05).given(noise=fast.Gaussian(1)),
        "price: two arms, σ unknown": normal([0.3, 0], 1, 0.05),
    }


def real(folder: Path) -> dict[str, Case]:
    cases = {}
    for label, has_formula in [("main effects", True), ("no formula", False)]:
        replay = reactions(folder, ["ligand", "base", "additive"], has_formula, 2)
        case = Case(
            replay.arms,
            replay.true_means,
            lambda asked, rng, _, it=replay: it.measure(asked, rng),
            2,
            replay.options,
            runs=200,
        )
        cases[f"276 reactions, {label}"] = case
        cases |= {f"276 reactions, {label}, budget {most}": case.given(max_samples=most) for most in (300, 1500)}
    return cases


if __name__ == "__main__":
    share, words = float(sys.argv[2]) if sys.argv[2:] else 1, sys.argv[3] if sys.argv[3:] else ""
    cases = {label: case for label, case in (synthetic() | real(Path(sys.argv[1]))).items() if words in label}
    rows = [
        {"case": label, "runs": (runs := int(share * case.runs))} | case.summary(runs) for label, case in cases.items()
    ]
    table(list(rows[0]), (row.values() for row in rows))
