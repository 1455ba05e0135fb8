"""Replays three real experiments through `Experiment`, beside an equal split under the same test.

Usage: python benches/real_data.py FOLDER, where FOLDER holds the three CSV files that docs/samples.md describes.
"""

from timing import table  # isort: skip

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import lepsbai_fast as fast

DELTA, RUNS = 0.05, 200


@dataclass
class Replay:
    arms: fast.Options
    true_means: np.ndarray
    measure: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    eps: float
    options: dict

    def play(self, seed: int, equal_split: bool) -> tuple[int, bool, bool, bool]:
        """The samples, and whether it was certified, wrongly certified or rejected."""
        experiment, rng, each = (
            fast.Experiment(self.arms, self.eps, DELTA, seed=seed, **self.options),
            np.random.default_rng(seed),
            0,
        )
        while not experiment.done:
            if equal_split:
                size = max(each // 20, 2)
                arms, each = np.repeat(np.arange(len(self.arms)), size), each + size
                experiment.add_batch(arms, self.measure(arms, rng), fixed_design=True)
            else:
                arms = experiment.ask().arms
                experiment.tell(arms, self.measure(arms, rng))
        result, best = experiment.result(), self.true_means.max()
        is_wrong = self.true_means[result.answer] < best - self.eps * (best if "optimality" in self.options else 1)
        return (
            result.samples,
            result.certified,
            result.certified and is_wrong,
            result.status == "model-rejected",
        )


def corn(folder: Path) -> Replay:
    """Two plots a dose are too few to serve as the truth, so it is the authors' model, plus resampled residuals."""
    plots = pd.read_csv(folder / "corn_fertilizer.csv").set_axis(["N", "P", "replicate", "crop"], axis=1)
    doses = plots[["N", "P"]].drop_duplicates()
    arms = fast.Options(doses, "N + P + sqrt(N) + sqrt(P) + sqrt(N * P)")
    answers = fast.Options(
        pd.MultiIndex.from_product([np.unique(plots.N), np.unique(plots.P)], names=["N", "P"]).to_frame(index=False)
    )
    rows = arms.features[pd.MultiIndex.from_frame(doses).get_indexer(pd.MultiIndex.from_frame(plots[["N", "P"]]))]
    mu = np.linalg.lstsq(rows, plots.crop, rcond=None)[0]
    residuals, means = (
        (plots.crop - rows @ mu).to_numpy() * np.sqrt(len(rows) / (len(rows) - len(mu))),
        arms.features @ mu,
    )
    options = {"noise": fast.Gaussian(), "answers": answers, "exact_model": True}
    return Replay(
        arms,
        arms.features_of(answers) @ mu,
        lambda asked, rng: means[asked] + rng.choice(residuals, len(asked)),
        5,
        options,
    )


def reactions(folder: Path, factors: list[str], formula: bool, eps: float) -> Replay:
    """A measurement is the yield of a reaction drawn at random from those run under the same conditions."""
    groups = pd.read_csv(folder / "buchwald_hartwig.csv").groupby(factors).yield_pct
    yields, sizes = np.concatenate([values for _, values in groups]), groups.size().to_numpy()
    starts, arms = (
        np.cumsum(sizes) - sizes,
        fast.Options(groups.size().index.to_frame(index=False), " + ".join(factors) if formula else None),
    )
    options = {"noise": fast.Bounded(0, 100)}
    return Replay(
        arms,
        groups.mean().to_numpy(),
        lambda asked, rng: yields[starts[asked] + rng.integers(sizes[asked])],
        eps,
        options,
    )


def headlines(folder: Path) -> list[Replay]:
    """The observed click rates serve as the truth, which overstates the gaps."""
    tests = pd.read_csv(folder / "upworthy_tests.csv").groupby("test_id")
    rates = [(test.clicks / test.impressions).to_numpy() for _, test in tests]
    chosen = [rates[at] for at in np.random.default_rng(0).choice(len(rates), RUNS, replace=False)]
    options = {"noise": fast.Bernoulli(), "optimality": "multiplicative"}
    return [
        Replay(
            fast.Options(range(len(each))),
            each,
            lambda asked, rng, each=each: rng.random(len(asked)) < each[asked],
            0.1,
            options,
        )
        for each in chosen
    ]


def rows(folder: Path):
    conditions = ["ligand", "base"]
    experiments = {
        "corn: 57 doses, 81 answers, ε = 5 bu/acre": [corn(folder)] * RUNS,
        "reactions: 12 conditions, no formula, ε = 2 points": [reactions(folder, conditions, False, 2)] * RUNS,
        "the same, main effects": [reactions(folder, conditions, True, 2)] * RUNS,
        "headlines: 200 tests, ε = 10%": headlines(folder),
    }
    for label, replays in experiments.items():
        for equal_split in (False, True):
            samples, *flags = np.transpose([replay.play(seed, equal_split) for seed, replay in enumerate(replays)])
            yield (
                "" if equal_split else label,
                "equal split" if equal_split else "Batched",
                len(replays),
                samples.mean(),
                float(np.median(samples)),
                *(int(flag.sum()) for flag in flags),
            )


if __name__ == "__main__":
    table(
        ["experiment", "sampling", "runs", "mean samples", "median", "certified", "wrongly", "rejected"],
        rows(Path(sys.argv[1])),
    )
