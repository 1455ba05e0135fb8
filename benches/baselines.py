"""The baselines on Fiez's many-arms instance, the other questions beside an equal split, and a rule in Python."""

from timing import table  # isort: skip

import math
import time

import numpy as np
from scipy.optimize import minimize

import lepsbai_fast as fast
from lepsbai_fast.algorithms import RAGE, LazyTaS, Rule
from samples import PROBLEMS


def many_arms(count: int, seed: int = 0) -> fast.Instance:
    angles = np.r_[0, 0.75 * np.pi, 0.78 + np.random.default_rng(seed).uniform(0, 0.1, count - 2)]
    return fast.Instance(np.c_[np.cos(angles), np.sin(angles)], [1, 0])


def originals():
    for count, runs in [(1000, 100), (10_000, 6)]:
        for rule in (RAGE(stopping="original"), LazyTaS(stopping="original")):
            start, study = time.perf_counter(), fast.simulate(many_arms(count), 0, 0.05, runs, algorithm=rule, seed=0)
            yield rule.name, count, study.mean, float(study.samples.std()), (time.perf_counter() - start) / runs


def lower_bound(instance: fast.Instance, question, eps: float, delta: float) -> float:
    """T·ln(1/δ) for the claim that the true means give."""
    arms, means = instance.arms, instance.arms @ instance.mu
    if isinstance(question, fast.Top):
        order = np.argsort(-means)
        directions = (arms[order[: question.m], None] - arms[order[question.m :]]).reshape(-1, arms.shape[1])
        margins = directions @ instance.mu + eps
    else:
        directions, margins = arms, np.abs(means - question.level) + eps

    def costs(counts):
        return 2 * (directions * np.linalg.solve((arms.T * counts) @ arms, directions.T).T).sum(axis=1) / margins**2

    start = np.full(len(arms), costs(np.ones(len(arms))).max())
    constraint = {"type": "ineq", "fun": lambda shares: 1 - costs(shares * start)}
    best = minimize(np.sum, np.ones(len(arms)), bounds=[(1e-6, None)] * len(arms), constraints=constraint)
    return float(best.x @ start) * math.log(1 / delta)


def equal_split(instance: fast.Instance, question, eps: float, delta: float, seed: int) -> int:
    """Every arm gets the same count, in batches that grow by 5%, under the same test."""
    options = {"question": question, "exact_model": True, "model_check": False}
    experiment, rng, each = (
        fast.Experiment(instance.arms, eps, delta, instance.noise, **options),
        np.random.default_rng(seed),
        0,
    )
    while not experiment.done:
        count = 1 + each // 20
        sums = rng.normal(count * instance.arms @ instance.mu, math.sqrt(count))
        experiment.add_totals([count] * len(sums), sums, fixed_design=True)
        each += count
    return each * len(instance.arms)


def questions(runs: int = 500):
    for label in ("ten unit vectors", "sphere(12, 20)"):
        instance, eps, delta, _ = PROBLEMS[label]
        for question in (fast.Top(3), fast.Above(0.5)):
            ours = fast.simulate(instance, eps, delta, runs, question=question, seed=0).mean
            equal = np.mean([equal_split(instance, question, eps, delta, seed) for seed in range(runs // 5)])
            yield label, question, lower_bound(instance, question, eps, delta), ours, equal, ours / equal


class Timed(Rule):
    """Reads the five fields that a usual rule does, and keeps its own time apart."""

    drops_finished, own_seconds = True, 0.0

    def pulls(self, state, rng):
        fields = state.counts, state.estimate, state.design_inverse, state.leader, state.rival
        start = time.perf_counter()
        pulls = np.where(rng.random(len(state)) < 0.5, fields[3], fields[4])
        Timed.own_seconds += time.perf_counter() - start
        return pulls


def library_share():
    for label, instance in [("hard", fast.instances.hard()), ("d = 20, K = 200", fast.instances.sphere(20, 200))]:
        Timed.own_seconds, start = 0.0, time.perf_counter()
        study = fast.simulate(instance, 0.05, 0.1, 1000, algorithm=Timed(), max_samples=1500, seed=0)
        rounds = (study.samples - len(instance.arms)).sum()
        yield label, 1e6 * (time.perf_counter() - start - Timed.own_seconds) / rounds


if __name__ == "__main__":
    table(["a rule in Python", "the library's µs a round"], library_share())
    table(["original form", "K", "mean samples", "sd", "seconds a run"], originals())
    table(["instance", "question", "T·ln(1/δ)", "Batched", "equal split", "ratio"], questions())
