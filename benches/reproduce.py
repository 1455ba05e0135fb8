"""Redraws every experiment of the paper at full size: tables on standard output, and PNG figures in a folder.

Usage: python benches/reproduce.py [folder] [share of the full size]
"""

from timing import table  # isort: skip

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import lepsbai_fast as fast
from lepsbai_fast import algorithms
from lepsbai_fast.algorithms import LeBAI

EPS = 0.05
HARD, BASIS = fast.instances.hard(), fast.instances.hard(arms="basis")
FOLDER = Path(sys.argv[1] if sys.argv[1:] else "results")
SHARE = float(sys.argv[2]) if sys.argv[2:] else 1.0
RUNS, DRAWS = int(5000 * SHARE), int(25_000 * SHARE)
LABELS = {
    "lebai": "LεBAI",
    "lingame": "LinGame",
    "dkm": "DKM",
    "lingape": "LinGapE",
    "xy-static": "XY-Static",
    "xy-adaptive": "XY-Adaptive",
    "fixed": "Fixed",
    "uniform": "Uniform",
    "eps-tas": "ε-TaS",
    "lett": "LεTT",
    "batched": "Batched (proved)",
}

# From the slides of Jourdan and Degenne (2021), and for δ = 0.01 from Jourdan's thesis (2024), tables 7.1 and 8.1.
BY_RECOMMENDATION = {
    "lebai": (264, 244, 242),
    "eps-tas": (252, 235, 235),
    "fixed": (256, 238, 238),
    "uniform": (309, 284, 284),
}
PULLS = {
    "lebai": (71, 155, 17, 3, 246),
    "lingame": (74, 153, 36, 8, 271),
    "dkm": (111, 141, 110, 110, 472),
    "lingape": (44, 198, 1, 1, 245),
    "xy-static": (140, 142, 1, 1, 284),
    "xy-adaptive": (77, 169, 1, 1, 248),
    "fixed": (61, 173, 1, 1, 236),
    "uniform": (136, 136, 135, 135, 541),
}
THESIS_MULTIPLICATIVE = {"lebai": 381, "eps-tas": 371, "fixed": 374, "uniform": 449}
THESIS_ADDITIVE = {
    "lebai": 322,
    "uniform": 845,
    "lingame": 393,
    "dkm": 725,
    "lingape": 299,
    "xy-static": 433,
    "xy-adaptive": 316,
    "lett": 299,
}
ORIGINAL = {"lingame": 102_613, "lingape": 146_209, "xy-adaptive": 302_417}
LAZY = {
    algorithms.ConstantGrid: 260,
    algorithms.GeometricGrid: 288,
    algorithms.DecreasingGrid: 267,
    algorithms.BernoulliGrid: 265,
}

deviations: list[float] = []


@cache
def study(instance: str, algorithm, delta: float = 0.1, optimality: str = "multiplicative", **options) -> fast.Study:
    """`instance` is "answers" or "basis" for the hard one, or the dimension of the random ones."""
    if algorithms.resolve(algorithm).uses_threshold:
        options["threshold"] = "heuristic-paper"
    problems = {"answers": HARD, "basis": BASIS}.get(instance) or [
        fast.instances.random(int(instance), EPS, seed) for seed in range(RUNS)
    ]
    runs = 1 if isinstance(problems, list) else RUNS
    return fast.simulate(problems, EPS, delta, runs, algorithm=algorithm, optimality=optimality, seed=0, **options)


def beside(ours: fast.Study, published: float | None) -> str:
    if published is None:
        return f"{ours.mean:,.0f}"
    deviations.append(ours.mean / published - 1)
    return f"{ours.mean:,.0f} ({published:,}, {deviations[-1]:+.1%})"


def figure(name: str, studies: dict[str, fast.Study], bound: float | None = None) -> None:
    ax = fast.plots.stopping_times(studies, bound)
    ax.set_title(name.replace("-", " "))
    ax.figure.savefig(FOLDER / f"{name}.png", dpi=130)
    pyplot.close(ax.figure)


def recommendation_rules(bound: float) -> None:
    rules = ("greedy", "furthest", "instantaneous-furthest")
    studies = {(name, rule): study("basis", name, recommend=rule) for name in BY_RECOMMENDATION for rule in rules}
    rows = [
        [
            LABELS[name],
            *(beside(studies[name, rule], value) for rule, value in zip(rules, published, strict=True)),
        ]
        for name, published in BY_RECOMMENDATION.items()
    ]
    table(["arms e₁, e₂", *rules], [*rows, [LABELS["batched"], "", "", beside(study("basis", "batched"), None)]])
    labelled = {f"{LABELS[name]}, {rule}": value for (name, rule), value in studies.items()}
    figure("recommendation-rules", labelled | {LABELS["batched"]: study("basis", "batched")}, bound)


def pulls_per_arm(bound: float) -> None:
    def row(name: str) -> list[str]:
        ours, published = study("answers", name), PULLS.get(name, (None,) * 5)
        counts = [
            f"{count:.0f}" + (f" ({value})" if value else "")
            for count, value in zip(ours.counts.mean(axis=0), published, strict=False)
        ]
        return [LABELS[name], *counts, beside(ours, published[4])]

    table(["arms = answers", "a₁", "a₂", "a₃", "a₄", "total"], map(row, [*PULLS, "batched"]))
    figure("hard-instance", {LABELS[name]: study("answers", name) for name in [*PULLS, "batched"]}, bound)


def thesis() -> None:
    def row(name: str) -> list[str]:
        multiplicative = beside(study("basis", name, 0.01), THESIS_MULTIPLICATIVE.get(name))
        return [
            LABELS[name],
            multiplicative,
            beside(study("answers", name, 0.01, "additive"), THESIS_ADDITIVE.get(name)),
        ]

    table(["δ = 0.01", "multiplicative, arms e₁, e₂", "additive, arms = answers"], map(row, LABELS))


def original_stopping() -> None:
    """The original rules identify the best answer exactly, so they run at ε = 0. The runs are long, and fewer."""
    studies = {}
    for name in ORIGINAL:
        original = algorithms.BY_NAME[name](stopping="original")
        studies[f"{LABELS[name]}, original"] = fast.simulate(
            HARD, 0, 0.1, max(RUNS // 10, 2), algorithm=original, seed=0
        )
        studies[f"{LABELS[name]}, modified"] = study("answers", name)
    rows = (
        [
            LABELS[name],
            f"{studies[f'{LABELS[name]}, original'].mean:,.0f} ({value:,})",
            beside(study("answers", name), None),
        ]
        for name, value in ORIGINAL.items()
    )
    table(["stopping rule", "original", "modified"], rows)
    figure("original-stopping", studies | {LABELS["batched"]: study("answers", "batched")})


def random_instances() -> None:
    names = [*PULLS, "batched"]
    table(
        ["random instances", "d = 6", "d = 12"],
        ([LABELS[name], *(beside(study(d, name), None) for d in ("6", "12"))] for name in names),
    )
    for d in ("6", "12"):
        figure(f"random-instances-d{d}", {LABELS[name]: study(d, name) for name in names})


def time_ratios(eps: float, optimality: str) -> np.ndarray:
    """T_ε over the greedy answer's time, for the draws in which the furthest answer is another."""
    rng, edge = np.random.default_rng(0), np.arccos(1 - eps)
    angles = np.c_[np.zeros(DRAWS), rng.uniform(-edge, edge, DRAWS), rng.uniform(edge, 2 * np.pi - edge, (DRAWS, 2))]
    answers = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    times = [
        fast.characteristic_time(fast.Instance(rows, rows[0]), eps, optimality, tolerance=1e-5) for rows in answers
    ]
    return np.array([each.value / each.greedy_value for each in times if each.answer != 0])


def furthest_answers() -> None:
    grid, optimalities = [0.01, 0.025, 0.05, 0.1, 0.25], ("multiplicative", "additive")
    ratios = {optimality: [time_ratios(eps, optimality) for eps in grid] for optimality in optimalities}
    rows = (
        [optimality, *(f"{len(each) / DRAWS:.1%}, {np.median(each):.2f}" for each in ratios[optimality])]
        for optimality in optimalities
    )
    table(["z_F ≠ z*: share, median ratio", *(f"ε = {eps}" for eps in grid)], rows)
    drawing, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for optimality, samples in ratios.items():
        left.semilogx(grid, [len(each) / DRAWS for each in samples], marker="o", label=optimality)
        low, median, high = np.transpose([np.quantile(each, [0.25, 0.5, 0.75]) for each in samples])
        right.semilogx(grid, median, marker="o")
        right.fill_between(grid, low, high, alpha=0.2)
    left.set(xlabel="ε", ylabel="share of draws with z_F ≠ z*", ylim=0)
    right.set(xlabel="ε", ylabel="T_ε / T(z*): median and quartiles")
    left.legend()
    drawing.savefig(FOLDER / "furthest-answers.png", dpi=130)


def variants(bound: float) -> None:
    relaxed = {
        (update, grid): study("answers", LeBAI(update=update, grid=grid()))
        for update in ("lazy", "sticky")
        for grid in LAZY
    }
    table(
        ["grid", "lazy", "sticky"],
        (
            [grid.kind, beside(relaxed["lazy", grid], value), beside(relaxed["sticky", grid], 246)]
            for grid, value in LAZY.items()
        ),
    )
    plain = {LABELS[name]: study("answers", name) for name in ("lebai", "batched")}
    figure(
        "lazy-and-sticky",
        {f"{update}, {grid.kind}": value for (update, grid), value in relaxed.items()} | plain,
        bound,
    )
    tracked = {
        (kind, forced): study("answers", LeBAI(tracking=kind, forced_exploration=forced))
        for kind in "CD"
        for forced in (True, False)
    }
    table(
        ["tracking", "forced exploration", "none"],
        ([kind, *(beside(tracked[kind, forced], None) for forced in (True, False))] for kind in "CD"),
    )
    labelled = {
        f"{kind}-tracking, {'forced' if forced else 'not forced'}": value for (kind, forced), value in tracked.items()
    }
    figure("tracking-and-forced-exploration", labelled | {LABELS["batched"]: plain[LABELS["batched"]]}, bound)


if __name__ == "__main__":
    start = time.monotonic()
    FOLDER.mkdir(parents=True, exist_ok=True)
    lower_bound = fast.characteristic_time(HARD, EPS, "multiplicative").value * np.log(10)
    recommendation_rules(lower_bound)
    pulls_per_arm(lower_bound)
    thesis()
    original_stopping()
    random_instances()
    furthest_answers()
    variants(lower_bound)
    missed = sum(abs(deviation) > 0.08 for deviation in deviations)
    print(f"\n{len(deviations) - missed} of {len(deviations)} published means are met within 8%")
    print(f"{time.monotonic() - start:.0f} s; the figures are in {FOLDER}")
