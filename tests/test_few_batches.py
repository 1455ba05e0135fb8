"""Few batches, fixed budgets, the forecast and the plan."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot

import audit
import few_batches
import lepsbai_fast as fast
from lepsbai_fast.algorithms import Batched
from support import assert_rate_at_most, assert_same_mean, cases, finish, gaussian, unit

TEN = unit(np.linspace(1, 0, 10))


@settings(max_examples=150)
@given(cases(dimensions=(1, 2, 3, 5, 9)), st.sampled_from([1, 2, 3, 6]), st.booleans())
def test_every_run_ends_certified(case, most, is_live):
    options = {"minimize": case.minimize, "algorithm": Batched(max_batches=most), "seed": case.seed}
    if is_live:
        experiment = fast.Experiment(
            case.arms, 0.2, 0.05, fast.Gaussian(case.sigma), case.answers, model_check=False, **options
        )
        rng = np.random.default_rng(case.seed)
        while not experiment.done:
            counts = experiment.ask().counts
            experiment.tell_totals(counts, rng.normal(counts * (case.arms @ case.mu), case.sigma * np.sqrt(counts)))
    result = experiment.result() if is_live else fast.run(case.instance, 0.2, 0.05, **options)
    assert result.certified
    assert result.batches <= most
    assert result.certified_eps <= 0.2


@pytest.mark.parametrize("distance", [0.1, 1e-2, 1e-6])
def test_near_twins_do_not_spoil_a_sure_ending(distance):
    def certified(answers, noise):
        instance = fast.Instance(np.eye(2), [0.5, 0.5], answers, noise)
        return fast.simulate(instance, 0.1, 0.05, 1000, algorithm=Batched(max_batches=1), seed=0).certified.mean()

    twins = [[1, 0], [1 - distance, distance], [0, 1], [distance, 1 - distance]]
    assert certified(twins, fast.Gaussian(1)) == 1
    # With bounded outcomes the ending is only likely.
    usual = certified(np.eye(2), fast.Bernoulli())
    assert certified(twins, fast.Bernoulli()) >= usual - 3 * np.sqrt(2 * usual * (1 - usual) / 1000)


@pytest.mark.parametrize("most", [1, 2, 4])
def test_the_model_check_does_not_spoil_a_sure_ending(most):
    line = np.c_[np.ones(7), np.arange(7)]
    for seed in range(20):
        options = {"algorithm": Batched(max_batches=most), "exact_model": True, "seed": seed}
        assert (
            fast.identify(gaussian(np.zeros(7), 1, seed), line, 0.3, 0.05, fast.Gaussian(1), **options).status
            != "budget"
        )


@pytest.mark.parametrize(("most", "limit"), [(1, 19_700), (2, 7500), (3, 5050), (5, 3300), (10, 2400)])
def test_mean_samples(most, limit):
    study = fast.simulate(TEN, 0.1, 0.01, 300, algorithm=Batched(max_batches=most), seed=0)
    assert study.mean <= limit + 3 * study.standard_error


@pytest.mark.parametrize(
    "options", [{"assume": fast.Gaussian()}, {"optimality": "multiplicative"}, {"question": fast.Top(2)}]
)
def test_elsewhere_few_batches_nearly_always_suffice(options):
    study = fast.simulate(TEN, 0.1, 0.05, 200, algorithm=Batched(max_batches=4), seed=0, **options)
    assert_rate_at_most((~study.certified).sum(), 200, 0.05)


def test_one_batch_needs_a_size():
    with pytest.raises(ValueError, match="max_batches=1"):
        fast.run(TEN, 0, 0.1, algorithm=Batched(max_batches=1))
    assert fast.run(TEN, 0, 0.1, algorithm=Batched(max_batches=1), max_samples=500).samples == 500


def test_the_first_batch_can_be_set():
    result = fast.run(TEN, 0.1, 0.05, algorithm=Batched(max_batches=3, first_batch=384), seed=0, trace=True)
    assert (result.trace.samples[0], result.certified) == (384, True)


def test_second_thoughts_keep_a_sure_ending():
    experiment = fast.Experiment(np.eye(4), 0.2, 0.05, fast.Gaussian(1), algorithm=Batched(max_batches=3), seed=0)
    measure = gaussian([0.1, 0, 0, 0, 0], 1, 0)
    experiment.tell(arms := experiment.ask(40).arms, measure(arms))
    experiment.retire(0)
    experiment.add_options(np.eye(5)[4:])
    assert finish(copy.deepcopy(experiment), measure).certified


@pytest.mark.parametrize("edge", audit.table_edges(), ids=lambda edge: edge.label)
def test_the_audit_of_plates_and_tables_passes(edge):
    assert audit.passes(audit.table_miss_rate(edge, 0.3, 360), 0.3, 360)


def test_a_finished_table_is_read_sharply_and_within_the_range():
    assert np.median([few_batches.finished_table(seed) for seed in range(15)]) < 0.045
    experiment = fast.Experiment(np.eye(3), 1, 0.05, fast.Bounded(0, 100))
    experiment.add_batch([0, 1, 2], [50, 40, 30], fixed_design=True)
    assert experiment.result().certified_eps == 100


def test_a_budget_in_plates_can_be_extended_to_a_certificate():
    experiment, measure = (
        fast.Experiment(TEN.arms, 0.1, 0.05, fast.Gaussian(), max_samples=192, seed=0),
        gaussian(TEN.mu, 1, 0),
    )
    assert 0.1 < finish(experiment, measure, 96).certified_eps < 1.5
    experiment.extend(None)
    assert finish(experiment, measure, 96).certified


def test_the_forecast_can_be_believed():
    ratio, covered = few_batches.forecasts(
        TEN.arms, lambda arms, rng: rng.normal(TEN.mu[arms]), 0.1, fast.Gaussian(1), 80
    )
    assert 0.7 < ratio < 1.4
    assert_rate_at_most(80 * (1 - covered), 80, 0.2)


def test_the_high_figure_is_never_below_the_forecast():
    for seed in range(20):
        experiment = fast.Experiment(np.eye(3), 2, 0.05, fast.Gaussian(), seed=seed)
        arms = experiment.ask(12).arms
        experiment.tell(arms, gaussian([60, 90, 60], 1, seed)(arms))
        assert experiment.result().forecast <= experiment.result().forecast_high


@pytest.mark.parametrize("options", [{}, {"question": fast.Top(2)}, {"algorithm": Batched(max_batches=3)}])
def test_a_plan_agrees_with_the_experiment(options):
    means, arms = [1, 0.7, 0.3, 0], np.eye(4)
    plan = fast.plan(arms, 0.1, 0.05, fast.Gaussian(1), means, runs=150, seed=0, **options)
    runs = [
        fast.identify(gaussian(means, 1, seed), arms, 0.1, 0.05, fast.Gaussian(1), **options) for seed in range(150)
    ]
    assert_same_mean(plan.run_samples, [result.samples for result in runs])
    assert 0.5 <= plan.chance(samples=plan.samples) < 0.9 <= plan.chance(samples=plan.samples_high)
    assert plan.plot().get_xlabel() == "samples"
    assert copy.deepcopy(plan) == plan
    pyplot.close("all")


def test_a_plan_names_the_eps_within_reach():
    plan = fast.plan(np.eye(12), 5, 0.05, fast.Bounded(0, 100), sigma=25, size=96, max_samples=384, runs=20)
    assert (plan.chance(), plan.batches, plan.samples) == (0, 4, 384)
    assert 5 < plan.reachable_eps < 40
    assert "If all options tie" in plan.message
    assert "within reach" in plan.message


@pytest.mark.parametrize("noise", [fast.Bernoulli(), fast.Gaussian(0.5)])
def test_a_plan_counts_on_pairing(noise):
    options = {"means": {"b": 0.6, "a": 0.5}, "items": 5000, "runs": 60, "seed": 0}
    apart, alike = (
        fast.plan(fast.Options(["a", "b"]), 0.01, 0.05, noise, correlation=it, **options) for it in (0, 0.95)
    )
    assert alike.samples < 0.6 * apart.samples


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"noise": fast.Gaussian()}, "sigma is needed"),
        ({"means": [1, 2, 3]}, "3 entries for 2 arms"),
        ({"means": [0.5, 2]}, "outside the noise's range"),
        ({"optimality": "multiplicative"}, "means is needed"),
        ({"correlation": 1}, "correlation is 1"),
    ],
)
def test_a_plan_refuses_a_bad_guess(options, reason):
    with pytest.raises(ValueError, match=reason):
        fast.plan(np.eye(2), 0.1, 0.05, **{"noise": fast.Bernoulli()} | options)
