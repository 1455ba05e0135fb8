"""Each baseline's step against plain NumPy or a closed form."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import lepsbai_fast as fast
from lepsbai_fast import algorithms, reference
from support import Case, assert_least, cases, states

few = settings(max_examples=30)
small = cases(dimensions=(2, 3, 5, 9), spare_arms=(0, 1, 3), answer_counts=(3, 9))


def steps(case, algorithm, rounds=30, **options):
    """For each pull: the trace, the step before it, the counts, μ̂, V⁻¹ and the arm."""
    result = case.run(rounds, delta=1e-6, algorithm=algorithm, **options)
    for step, counts, sums, pull in states(case, result):
        if pull is not None:
            yield (
                result.trace,
                step,
                counts,
                case.model.estimate(counts, sums),
                np.linalg.inv(case.model.design(counts)),
                pull,
            )


def aim(case, eps_aware, trace, step, mu):
    """The model and the leader that sampling works for."""
    return (case.model, trace.answer[step]) if eps_aware else (replace(case.model, eps=0.0), case.model.greedy(mu))


def norms(rows, inverse):
    return np.einsum("ai,ij,aj->a", rows, inverse, rows)


def tracked(trace, step, counts):
    """The weights that were added to W for the pull after `step`."""
    targets = trace.details["targets"]
    return targets[step + 1] - (targets[step] if step else counts)


def independent(means, eps, seed=0):
    return Case(np.eye(len(means)), np.eye(len(means)), np.array(means), np.ones(len(means)), eps, False, False, seed)


def two_arm_weights(means, leader, eps):
    """The closed form of the optimal weights for independent arms, and T."""
    gaps = np.delete(means[leader] - means + eps, leader)
    low = 1 / gaps.min() ** 2
    level = optimize.brentq(lambda r: (1 / (r * gaps**2 - 1) ** 2).sum() - 1, low * (1 + 1e-9), low * 1e3)
    weights = np.insert(1 / (level * gaps**2 - 1), leader, 1)
    return weights / weights.sum(), 2 * level * weights.sum()


@few
@given(small)
def test_uniform(case):
    for *_, counts, _, _, pull in steps(case, "uniform"):
        assert pull == counts.sum() % len(counts)


@few
@given(small)
def test_fixed(case):
    weights = fast.characteristic_time(case.instance, case.eps, **case.goal).weights
    for _, step, counts, _, _, pull in steps(case, "fixed"):
        assert_least(counts - 1 - (step + 1) * weights, pull, scale=1)


@few
@given(small, st.booleans(), st.sampled_from([algorithms.LinGame, algorithms.DKM]))
def test_lingame_and_dkm(case, eps_aware, make):
    learners, arms = {}, case.model.arms
    for trace, step, counts, mu, inverse, pull in steps(case, make(eps_aware=eps_aware), 15):
        model, leader = aim(case, eps_aware, trace, step, mu)
        learner = learners.setdefault(leader, reference.AdaHedge(len(arms)))
        if learner.gains.any() and learner.gap <= 1e-9 * learner.gains.max():
            break  # All gains tied, so rounding alone decides the next weights.
        weights, log_t = learner.weights(), np.log(counts.sum() + 1)
        np.testing.assert_allclose(tracked(trace, step, counts), weights, atol=1e-5)
        assert_least(counts - trace.details["targets"][step + 1], pull, scale=1)
        rival, design = int(trace.details["aim"][step + 1, 1]), weights + 1e-9 / len(arms)
        assert_least(model.costs(mu, leader, design), rival, scale=1e3 * model.costs(mu, leader, design).min())
        widths = 1 / counts if make is algorithms.DKM else norms(arms, inverse)
        shifts = np.abs(arms @ (mu - model.alternative(mu, leader, rival, design)))
        learner.feed(np.minimum((shifts + np.sqrt(2 * log_t * widths)) ** 2 / 2, log_t))


@few
@given(small, st.booleans())
def test_lingape(case, eps_aware):
    arms = case.model.arms
    for trace, step, counts, mu, inverse, pull in steps(case, algorithms.LinGapE(eps_aware=eps_aware)):
        model, leader = aim(case, eps_aware, trace, step, mu)
        lower = model.margins(mu, leader) - np.sqrt(2 * trace.boundary[step] * model.variances(leader, counts))
        lower[leader], rival = np.inf, int(trace.details["aim"][step + 1, 1])
        assert_least(lower, rival)
        assert_least(-((arms @ inverse @ model.directions(leader)[rival]) ** 2) / (1 + norms(arms, inverse)), pull)


def largest_variance_after(model, inverse, pairs):
    directions = np.array([model.directions(z)[x] for z, x in pairs])
    drops = (directions @ inverse @ model.arms.T) ** 2 / (1 + norms(model.arms, inverse))
    return (norms(directions, inverse)[:, None] - drops).max(axis=0)


@few
@given(small, st.booleans())
def test_xy_static(case, eps_aware):
    model = case.model if eps_aware else replace(case.model, eps=0.0)
    for *_, inverse, pull in steps(case, algorithms.XYStatic(eps_aware=eps_aware)):
        assert_least(largest_variance_after(model, inverse, itertools.permutations(range(len(case.answers)), 2)), pull)


def test_xy_adaptive():
    hard = fast.instances.hard()
    case = Case(hard.arms, hard.answers, hard.mu, np.ones(4), 0.05, False, False, 1)
    model, active, last, ratio, eliminations = replace(case.model, eps=0.0), {0, 1, 2, 3}, 1 / 4, np.inf, 0
    for trace, step, counts, mu, inverse, pull in steps(case, "xy-adaptive", 500):
        if ratio < 0.1 * last:
            beaten = [
                (-model.margins(mu, z) > np.sqrt(2 * trace.boundary[step] * model.variances(z, counts))).any()
                for z in range(4)
            ]
            active, last = (
                {z for z in range(4) if not beaten[z]} | {trace.answer[step], trace.rival[step]},
                ratio,
            )
            eliminations += len(active) < 4
        after = largest_variance_after(model, inverse, itertools.permutations(active, 2))
        assert_least(after, pull)
        ratio = after[pull] / (counts.sum() + 1)
    assert eliminations


def test_rage_phases():
    """Three independent arms: the design is even, with ρ = 6; on the two that survive, ρ = 4."""
    result = independent([1, 0.9, -3], 0).run(2000, algorithm=algorithms.RAGE(stopping="original"))
    pulls = result.trace.details["measurements"][3:, 1].astype(int)
    first = int(np.ceil(2 * 4 * 6 * 1.1 * np.log(2 * 9 / 0.1)))
    second = int(2 * 16 * 4 * 1.1 * np.log(2 * 9 * 4 / 0.1))
    np.testing.assert_allclose(np.bincount(pulls[:first]), first / 3, atol=1)
    np.testing.assert_allclose(
        np.bincount(pulls[first : first + second], minlength=3),
        [second / 2, second / 2, 0],
        atol=0.01 * second,
    )


@few
@given(small)
def test_lett(case):
    case.eps = case.eps or 0.1
    credits, model = {}, case.model
    for trace, step, counts, mu, inverse, pull in steps(case, "lett"):
        leader, rival = trace.details["aim"][step + 1].astype(int)
        assert leader == trace.answer[step]
        assert_least(model.costs(mu, leader, counts), rival)
        shares = counts * (model.arms @ inverse @ model.directions(leader)[rival]) ** 2
        credit = credits.setdefault((leader, rival), np.zeros(len(counts)))
        credit += shares / shares.sum() if model.margins(mu, leader)[rival] > 0 else 1 / len(counts)
        assert_least(-credit, pull, scale=1)
        credit[pull] -= 1


def efficiency(case, mu, leader, weights):
    """The time of a design over the closed form's."""
    return 1 / case.model.costs(mu, leader, weights).min() / two_arm_weights(mu, leader, case.eps)[1]


def test_eps_tas():
    case = independent([1, 0.7, 0.6, 0], 0.1)
    for trace, step, counts, mu, _, pull in steps(case, "eps-tas", 300):
        weights = tracked(trace, step, counts)
        assert 1 - 1e-9 <= efficiency(case, mu, mu.argmax(), weights) <= 1.02
        starved = counts.min() < np.sqrt(counts.sum()) - 2
        assert_least(counts if starved else counts - counts.sum() * weights, pull, scale=1)


def test_sticky_tas():
    case, sticky = independent([0.9, 1, 0], 0.5), 0
    for trace, step, counts, mu, _, pull in steps(case, "sticky-tas", 150):
        leader, weights = int(trace.details["aim"][step + 1, 0]), tracked(trace, step, counts)
        floor = 0.5 / np.sqrt(9 + counts.sum())
        best = two_arm_weights(mu, leader, 0.5)[0] if leader in case.model.good_answers(mu) else np.full(3, 1 / 3)
        shift = optimize.brentq(lambda s, w=best, e=floor: np.maximum(w - s, e).sum() - 1, -1e-9, 1)
        np.testing.assert_allclose(weights, np.maximum(best - shift, floor), atol=0.05)
        assert_least(counts - trace.details["targets"][step + 1], pull, scale=1)
        sticky += leader == 0 and mu.argmax() == 1
    assert sticky


def test_lazy_tas():
    case, forced = independent([1, 0.8, -2], 0), 0
    for trace, step, counts, mu, _, pull in steps(case, "lazy-tas", 300):
        if step == 0 or int(counts.sum()).bit_count() == 1:
            weights = tracked(trace, step, counts)
            assert efficiency(case, mu, mu.argmax(), weights) <= 1.01
        np.testing.assert_allclose(tracked(trace, step, counts), weights, atol=1e-12)
        if counts.min() < np.sqrt(counts.sum() / 3):
            assert pull == forced % 3
            forced += 1
        else:
            assert_least(counts - trace.details["targets"][step + 1], pull, scale=1)
    assert forced


def test_spectral_costs_match_a_generic_solver():
    laplacian, bound = np.diag([1.0, 2, 2, 1]) - np.eye(4, k=1) - np.eye(4, k=-1), 0.3
    case, tighter = independent([1, 0.7, 0.4, 0.2], 0.1), 0

    def closest(mu, weights, leader, rival):
        constraints = [
            {"type": "ineq", "fun": lambda x: x[rival] - x[leader] - 0.1},
            {"type": "ineq", "fun": lambda x: bound - x @ laplacian @ x},
        ]
        return optimize.minimize(lambda x: weights @ (x - mu) ** 2 / 2, np.zeros(4), constraints=constraints, tol=1e-12)

    learner = reference.AdaHedge(4)
    for trace, step, counts, mu, _, _ in steps(case, algorithms.SpectralTaS(laplacian, bound), 12):
        leader = trace.answer[step]
        costs = [closest(mu, counts, leader, rival).fun for rival in range(4) if rival != leader]
        assert trace.evidence[step] == pytest.approx(min(costs), rel=1e-5)
        tighter += trace.evidence[step] > 1.01 * case.model.glr(mu, leader, counts)
        if step < 3:
            floor, weights = 0.5 / np.sqrt(16 + counts.sum()), learner.weights()
            shift = optimize.brentq(lambda s, w=weights, e=floor: np.maximum(w - s, e).sum() - 1, -1e-9, 1)
            np.testing.assert_allclose(tracked(trace, step, counts), np.maximum(weights - shift, floor), atol=1e-3)
            learner.feed((mu - closest(mu, weights, *trace.details["aim"][step + 1].astype(int)).x) ** 2 / 2)
    assert tighter


@pytest.mark.parametrize(
    ("name", "threshold"),
    [
        ("lingame", lambda t, counts: (np.sqrt(np.log(10) + 1.5 * np.log(1 + t / 3)) + np.sqrt(0.5)) ** 2),
        ("xy-static", lambda t, counts: np.log(np.pi**2 * t**2 * 9 / 0.6)),
        ("lazy-tas", lambda t, counts: 1.1 * np.log(np.sqrt(np.prod(1 + counts / 0.1)) / 0.1)),
        ("lingape", lambda t, counts: (np.sqrt(2 * np.log(9 * np.sqrt(counts.prod()) / 0.1)) + 1) ** 2 / 2),
    ],
)
def test_original_stopping_rules(name, threshold):
    case = independent([1, 0.3, 0], 0)
    result = case.run(10**5, algorithm=algorithms.BY_NAME[name](stopping="original"))
    for _, counts, sums, pull in states(case, result):
        mu = sums / counts
        assert (case.model.glr(mu, mu.argmax(), counts) > threshold(counts.sum(), counts)) == (pull is None)
