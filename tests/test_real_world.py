"""Small versions of benches/real_world.py: default settings on data that drift, misfit, skew and spread unequally."""

import numpy as np
import pytest

import lepsbai_fast as fast
import real_world
from support import assert_rate_at_most, finish, gaussian

CASES = real_world.synthetic()


@pytest.mark.parametrize(
    ("words", "runs", "most_wrong"),
    [
        ("six doses, a straight line", 150, 0.05),
        ("skew: exponential / normal", 150, 0.05),
        ("skew: exponential / mirrored", 150, 0.05),
        ("skew: lognormal, log-sd 1 / 0.5", 150, 0.05),
        ("30 arms, the best with five times the spread", 60, 0.05),
        ("answers chosen from the data", 30, 0.1),
    ],
)
def test_runs_end_certified_and_right(words, runs, most_wrong):
    summary = CASES[words].summary(runs)
    assert_rate_at_most(runs * (1 - summary["certified"]), runs, 0.01)
    assert_rate_at_most(runs * summary["wrongly"], runs, most_wrong)


def test_an_exact_model_says_so_and_is_checked():
    assert_rate_at_most(200 * real_world.doses().given(exact_model=True).summary(200)["wrongly"], 200, 0.15)
    line, measure = fast.Options({"dose": range(6)}, "dose"), gaussian(range(6), 1, 0)
    for options, is_exact in [({}, False), ({"exact_model": True}, True), ({"answers": [[1, 0.5], [1, 4.5]]}, True)]:
        result = fast.identify(measure, line, 0.1, 0.05, fast.Gaussian(), seed=0, **options)
        assert (result.assumes_model, "if the model is exact" in result.message) == (is_exact, is_exact)


def test_the_message_names_the_shortcut_once_the_formula_would_stop():
    arms = np.c_[np.ones(60), np.linspace(0, 1, 60)]
    experiment, measure, messages = (
        fast.Experiment(arms, 0.1, 0.05, fast.Gaussian(1), seed=0),
        gaussian(arms[:, 1], 1, 0),
        [],
    )
    while not experiment.done:
        experiment.tell(asked := experiment.ask().arms, measure(asked))
        messages.append(experiment.result().message)
    assert any("exact_model=True" in it and "more samples" in it for it in messages)


def test_a_drifting_base_rate_does_not_mislead():
    summary = real_world.web_test(True).summary(40)
    for key in ("wrong pick", "wrong top mean"):
        assert_rate_at_most(40 * summary[key], 40, 0.07)


@pytest.mark.parametrize("noise", [fast.Gaussian(5), fast.Gaussian()], ids=repr)
def test_plate_offsets_cost_little(noise):
    shifted, flat = (real_world.plates(offsets).given(noise=noise).summary(200) for offsets in (15, 0))
    assert_rate_at_most(200 * shifted["rejected"], 200, 0.01)
    assert shifted["samples"] <= 1.15 * flat["samples"]


def test_levels_that_move_among_single_measurements_are_caught():
    assert real_world.plates(15, size=1).given(noise=fast.Gaussian(5)).summary(20)["rejected"] == 1


def test_gaps_hold_under_drift_and_agree_with_the_certificate():
    case, misses = real_world.plates(15), 0
    for seed in range(150):
        result = case.play(seed)
        truth = case.means - case.means[result.answer]
        misses += ((truth < result.gaps[:, 0]) | (truth > result.gaps[:, 1])).any()
        assert result.gaps.max() <= result.certified_eps <= case.eps
    assert_rate_at_most(misses, 150, 0.1)


def test_plain_skew_is_named():
    assert "large-sample one" in real_world.skewed()["lognormal, log-sd 1 / 0.5"].play(0).message


def test_a_formula_guides_more_options_than_a_matrix_has_columns():
    arms = np.c_[np.ones(2500), np.linspace(0, 1, 2500) ** 400]
    result = finish(fast.Experiment(arms, 2, 0.05, fast.Gaussian(1), seed=0), gaussian(arms @ [0, 5], 1, 0))
    assert (result.certified, result.assumes_model) == (True, False)
    assert result.answer > 2495


def test_a_first_plate_covers_a_large_grid_evenly():
    instance = fast.instances.factorial([16, 2, 3, 3, 2, 3])
    counts = fast.Experiment(instance.arms, 0.1, 0.05, fast.Gaussian()).ask(96).counts
    assert (counts @ instance.arms)[16:].min() >= 20
    assert (counts @ instance.arms)[:16].max() <= 14


def test_a_thin_budget_ends_on_the_leaders_and_not_on_the_formulas_design():
    arms = fast.instances.factorial([6, 5, 4]).arms
    shares = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        means = arms @ rng.normal(0, 0.3, arms.shape[1]) + rng.normal(0, 0.15, len(arms))
        experiment = fast.Experiment(arms, 0.05, 0.05, fast.Gaussian(1), max_samples=600, seed=seed)
        counts = finish(experiment, gaussian(means, 1, seed)).counts
        shares.append(np.sort(counts)[-12:].sum() / 600)
    assert np.mean(shares) > 0.35


def test_rare_events_are_not_taken_for_drift():
    instance = fast.Instance(np.eye(6), np.linspace(0.012, 0.006, 6), noise=fast.Bernoulli())
    exact, levelled = (
        fast.simulate(instance, 0.1, 0.05, 600, optimality="multiplicative", exact_model=it, seed=0).samples
        for it in (True, False)
    )
    ratios = np.log(levelled / exact)
    assert ratios.mean() < 3 * ratios.std() / np.sqrt(len(ratios))


def test_a_live_batch_of_many_options_is_sized_as_well_after_plans_are_forgotten():
    means = np.r_[3, np.random.default_rng(0).standard_normal(299)]
    experiment, rng, sizes = (
        fast.Experiment(fast.Options(range(300)), 0.1, 0.05, fast.Gaussian(4), seed=0),
        np.random.default_rng(0),
        [],
    )
    while not experiment.done:
        sizes.append(len(arms := experiment.ask().arms))
        experiment.tell(arms, rng.normal(means[arms], 4))
    assert len(sizes) > 12
    assert all(
        size < 2.5 * max(before, after) for before, size, after in zip(sizes, sizes[1:], sizes[2:], strict=False)
    )
