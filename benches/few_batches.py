"""Few batches, fixed budgets and the forecast.

Usage: python benches/few_batches.py FOLDER, where FOLDER holds buchwald_hartwig.csv.
"""

from timing import table  # isort: skip

import sys
from pathlib import Path

import numpy as np

import lepsbai_fast as fast
from lepsbai_fast.algorithms import Batched
from real_data import reactions
from samples import PROBLEMS, TEN

ALLOWED = (1, 2, 3, 5, 10)
TIED = fast.Instance(np.eye(10), np.zeros(10))


def rationed(runs: int = 2000, algorithm=Batched):
    rows = {label: PROBLEMS[label] for label in ("ten unit vectors", "sphere(12, 20)")}
    rows["ten tied arms"] = TIED, 0.1, 0.05, {}
    rows["ten unit vectors, σ unknown"] = TEN, 0.1, 0.01, {"assume": fast.Gaussian()}
    rows["ten unit vectors, a σ each"] = TEN, 0.1, 0.01, {"assume": fast.Gaussian(), "exact_model": False}
    rows["ten rates from 0.6 to 0.2"] = (
        fast.Instance(np.eye(10), np.linspace(0.6, 0.2, 10), noise=fast.Bernoulli()),
        0.04,
        0.01,
        {},
    )
    rows["hard, multiplicative"] = PROBLEMS["hard"]
    for label, (instance, eps, delta, options) in rows.items():
        cells = []
        for most in ALLOWED:
            if most == 1 and options:
                cells.append("")
                continue
            study = fast.simulate(instance, eps, delta, runs, algorithm=algorithm(max_batches=most), seed=3, **options)
            cells.append(f"{study.mean:,.0f}" + ("" if study.certified.all() else f" ({study.certified.mean():.1%})"))
        yield label, *cells


def four_plates(folder: Path, noise, runs: int = 400, **options) -> float:
    replay = reactions(folder, ["ligand", "base"], False, 5)

    def certified_eps(seed: int) -> float:
        experiment, rng = (
            fast.Experiment(replay.arms, 5, 0.05, noise, seed=seed, **options),
            np.random.default_rng(seed),
        )
        for _ in range(4):
            if not experiment.done:
                experiment.tell(arms := experiment.ask(96).arms, replay.measure(arms, rng))
        return experiment.result().certified_eps

    return float(np.median([certified_eps(seed) for seed in range(runs)]))


def finished_table(seed: int) -> float:
    experiment = fast.Experiment(np.eye(100), 0.01, 0.05, fast.Bernoulli())
    experiment.add_totals(
        [800] * 100, np.random.default_rng(seed).binomial(800, np.linspace(0.5, 0.98, 100)), fixed_design=True
    )
    return experiment.result().certified_eps


def forecasts(arms, measure, eps: float, noise, runs: int = 200, **options) -> tuple[float, float]:
    """After one plate: the median of the samples needed over the forecast, and how often the high figure suffices."""
    outcomes = []
    for seed in range(runs):
        experiment, rng, first = (
            fast.Experiment(arms, eps, 0.05, noise, seed=seed, **options),
            np.random.default_rng(seed),
            None,
        )
        while not experiment.done:
            batch = experiment.ask(96)
            experiment.tell(
                batch.arms, measure(batch.arms, rng) if batch.items is None else measure(batch.arms, batch.items)
            )
            first = first or experiment.result()
        if first.forecast:
            needed = experiment.result().samples - 96
            outcomes.append((needed / first.forecast, needed <= first.forecast_high))
    return float(np.median([ratio for ratio, _ in outcomes])), float(np.mean([covered for _, covered in outcomes]))


def forecast_cases(folder: Path):
    replay, sphere = reactions(folder, ["ligand", "base"], False, 5), PROBLEMS["sphere(12, 20)"][0]
    for noise in (fast.Gaussian(), fast.Bounded(0, 100)):
        yield f"12 reactions, ε = 5, {noise}", *forecasts(replay.arms, replay.measure, 5, noise)
    yield "ten unit vectors", *forecasts(TEN.arms, lambda arms, rng: rng.normal(TEN.mu[arms]), 0.1, fast.Gaussian(1))
    means = sphere.arms @ sphere.mu
    yield (
        "sphere(12, 20), exact",
        *forecasts(sphere.arms, lambda arms, rng: rng.normal(means[arms]), 0.05, fast.Gaussian(), exact_model=True),
    )


def budgets(folder: Path):
    for noise in (fast.Gaussian(), fast.Bounded(0, 100)):
        for options in ({"max_samples": 384}, {"algorithm": Batched(4, 96)}, {"algorithm": Batched(4)}, {}):
            yield f"four plates, {noise}, {options}", four_plates(folder, noise, **options)
    yield "100 rates, one table", float(np.median([finished_table(seed) for seed in range(200)]))


if __name__ == "__main__":
    table(["batches allowed", *map(str, ALLOWED)], rationed())
    table(["case", "median certified ε"], budgets(Path(sys.argv[1])))
    table(["after one plate", "needed over forecast", "high figure suffices"], forecast_cases(Path(sys.argv[1])))
