"""Batched's guarantee, its samples and its options."""

import numpy as np
import pytest
from hypothesis import given, settings

import audit
import lepsbai_fast as fast
from lepsbai_fast.algorithms import Batched
from support import MULTIPLICATIVE, assert_rate_at_most, cases, unit

TEN = unit(np.linspace(1, 0, 10))


@pytest.mark.parametrize("edge", list(audit.edges(sizes=(2, 10))), ids=lambda edge: edge.label)
@pytest.mark.parametrize("delta", [0.1, 0.3])
def test_the_audit_passes(edge, delta):
    for _, options in audit.methods(edge):
        assert audit.passes(audit.error_rate(edge, delta, 300, **options), delta, 300)
        assert audit.passes(audit.miss_rate(edge, delta, 140, **options), delta, 140)


def test_the_audit_passes_on_a_crowd_of_answers():
    assert audit.passes(audit.error_rate(audit.crowd(), 0.3, 100), 0.3, 100)


def test_the_audit_catches_a_low_threshold():
    sabotaged = audit.independent(10, assume=fast.Gaussian(0.4))
    assert not audit.passes(audit.error_rate(sabotaged, 0.1, 300, algorithm="batched"), 0.1, 300)
    assert not audit.passes(audit.miss_rate(sabotaged, 0.1, 140, algorithm="batched"), 0.1, 140)


@pytest.mark.parametrize(
    ("instance", "eps", "delta", "goal", "most"),
    [
        (fast.instances.hard(), 0.05, 0.1, MULTIPLICATIVE, 145),
        (fast.instances.sphere(12, 20), 0.05, 0.01, {}, 1050),
        (TEN, 0.1, 0.01, {}, 2200),
        (unit([0.012, 0.01], fast.Bernoulli()), 0.001, 0.1, {}, 51_000),
    ],
)
def test_mean_samples(instance, eps, delta, goal, most):
    assert fast.simulate(instance, eps, delta, 1000, algorithm="batched", seed=0, **goal).mean <= most


def test_an_unknown_sigma_costs_little():
    known, unknown = (
        fast.simulate(TEN, 0.1, 1e-4, 500, algorithm="batched", assume=assume, seed=0).mean
        for assume in (None, fast.Gaussian())
    )
    assert unknown <= 1.4 * known


@settings(max_examples=150)
@given(cases(dimensions=(2, 3, 5, 9)))
def test_every_run_ends_within_sight_of_the_bound(case):
    bound = fast.characteristic_time(case.instance, case.eps, tolerance=1e-3, **case.goal).value
    result = fast.run(case.instance, case.eps, 0.01, algorithm="batched", seed=case.seed, **case.goal)
    assert result.certified
    assert result.samples <= 200 * bound + 100 * len(case.mu)


@pytest.mark.parametrize("tilt", [1e-3, 1e-6, 1e-9])
def test_arms_that_almost_span_a_direction(tilt):
    instance = fast.Instance([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0]], [0.3, 0, 1], [[1, 0, tilt], [0, 1, 0]])
    study = fast.simulate(instance, 0.05, 0.05, 200, algorithm="batched", max_samples=10**5, seed=0)
    assert study.stopped.all()


def test_a_billion_samples_take_few_batches():
    result = fast.run(unit([2e-4, 0]), 1e-5, 1e-6, algorithm="batched", seed=0)
    assert result.samples > 10**8
    assert result.batches < 200


@pytest.mark.parametrize("size", [1, 7, 96])
def test_a_fixed_batch_size(size):
    study = fast.simulate(TEN, 0.1, 0.05, 50, algorithm=Batched(batch_size=size), seed=0)
    assert study.certified.all()
    np.testing.assert_array_equal(study.samples, size * study.batches)


@pytest.mark.parametrize("goal", [{}, MULTIPLICATIVE, {"assume": fast.Gaussian()}])
def test_the_certified_eps_shrinks_with_the_budget_and_meets_eps_at_the_stop(goal):
    def results(budget):
        return [
            fast.run(TEN, 0.02, 0.05, algorithm="batched", max_samples=budget, seed=seed, **goal) for seed in range(15)
        ]

    small, large, whole = ([result.certified_eps for result in results(budget)] for budget in (400, 1600, None))
    assert np.inf > np.median(small) > np.median(large) > 0.02 >= max(whole)
    assert all(result.certified_eps >= 0.02 for result in results(1600) if result.status == "budget")


@pytest.mark.parametrize("algorithm", ["batched", "lebai"])
@pytest.mark.parametrize("noise", [fast.Gaussian(0.5), fast.Bernoulli()])
def test_limits_cover_all_the_means_at_once(algorithm, noise):
    means = np.array([0.7, 0.6, 0.3])
    limits = np.array(
        [fast.run(unit(means, noise), 0.05, 0.3, algorithm=algorithm, seed=seed).limits for seed in range(200)]
    )
    assert np.median(limits[:, 0, 1] - limits[:, 0, 0]) < 0.4
    assert_rate_at_most(((limits[..., 0] > means) | (limits[..., 1] < means)).any(axis=1).sum(), 200, 0.3)


@pytest.mark.parametrize("algorithm", ["batched", "lebai"])
def test_the_forecast_is_of_the_right_size(algorithm):
    def run(seed, budget):
        return fast.run(TEN, 0.1, 1e-6, algorithm=algorithm, max_samples=budget, seed=seed)

    ratios = [(2000 + run(seed, 2000).forecast) / run(seed, None).samples for seed in range(30)]
    assert 0.6 < np.median(ratios) < 1.6
