"""Traffic as it falls, corrections, retired and added options, and breaches that the data show."""

import numpy as np
import pytest

import lepsbai_fast as fast
from support import assert_rate_at_most, bernoulli, finish, gaussian

COLOURS = fast.Options(["red", "green", "blue"])


def web_test(seed=0, eps=0.005):
    return fast.Experiment(COLOURS, eps, 0.05, fast.Bernoulli(), seed=seed), np.random.default_rng(seed)


def run_traffic(experiment, rng, rates, skew=(1, 1, 1)):
    while not experiment.done:
        shares = experiment.ask_shares(least_share=0.1).shares
        assert shares.min() >= 0.1 - 1e-9
        assert shares.sum() == pytest.approx(1)
        counts = rng.poisson(10_000 * shares * skew)
        experiment.tell_totals(counts, rng.binomial(counts, rates))
    return experiment.result()


def test_traffic_is_taken_as_it_falls():
    results = [run_traffic(*web_test(seed), [0.1, 0.094, 0.094]) for seed in range(150)]
    assert_rate_at_most(sum(not it.certified for it in results), 150, 0.01)
    assert_rate_at_most(sum(it.certified and it.answer != 0 for it in results), 150, 0.05)


def test_counts_that_contradict_the_shares_withhold_the_certificate():
    result = run_traffic(*web_test(), [0.1, 0.09, 0.09], skew=(0.8, 1, 1))
    assert (result.certified, result.certified_eps) == (False, np.inf)
    assert "The counts contradict the shares" in result.message


@pytest.mark.parametrize("fixed_design", [False, True])
def test_a_finished_test_goes_in_as_totals(fixed_design):
    experiment, _ = web_test()
    experiment.add_totals([9000] * 3, {"green": 1300, "red": 900, "blue": 880}, fixed_design=fixed_design)
    result = experiment.result()
    assert (result.name, result.certified) == ("green", fixed_design)
    assert ("not evidence" in result.message and "fixed_design=True" in result.message) != fixed_design
    assert experiment.to_frame()["count"].tolist() == [9000] * 3


def test_a_typo_is_corrected_with_all_that_followed(tmp_path):
    right, wrong = (fast.Experiment(COLOURS, 1, 0.05, fast.Gaussian(5), seed=0) for _ in range(2))
    sheet = right.ask(24).to_frame()
    sheet["value"] = gaussian([61, 62, 60], 5, 0)(sheet["arm"].to_numpy())
    right.tell(sheet)
    wrong.ask(24)
    wrong.tell(sheet.assign(value=sheet["value"].mask(sheet.index == 7, 612)))
    assert wrong.result().status == "model-rejected"
    assert "correct()" in wrong.result().message
    wrong.correct(sheet)
    wrong.save(tmp_path / "saved.json")
    mended = fast.Experiment.load(tmp_path / "saved.json")
    assert mended.result().message == right.result().message
    assert mended.to_frame()["corrected_from"].dropna().tolist() == [612]
    assert finish(mended, gaussian([61, 62, 60], 5, 1)).certified
    with pytest.raises(ValueError, match="has not been told"):
        right.correct(sheet.assign(batch=5))


@pytest.mark.parametrize("formula", [None, "x"])
def test_a_retired_option_is_neither_asked_for_nor_picked(formula):
    options = fast.Options({"name": list("abcd"), "x": range(4)}, formula)
    experiment, measure = fast.Experiment(options, 0.1, 0.05, fast.Gaussian(), seed=0), gaussian(range(4), 1, 0)
    batch = experiment.ask(24).arms
    experiment.tell(batch[batch != 3], measure(batch[batch != 3]))
    experiment.retire("d")
    result = finish(experiment, measure)
    assert (result.name, result.certified, result.counts[3]) == ("c", True, 0)
    assert "wrong at most 10% of the time, since options were retired" in result.message
    with pytest.raises(ValueError, match="retired already"):
        experiment.retire(3)


def test_retiring_the_best_after_looking_keeps_the_stated_risk():
    wrong = 0
    for seed in range(300):
        means = np.array([0.5, 0.5, -0.001, -0.001, -0.001])
        experiment, measure = (
            fast.Experiment(np.eye(5), 0.5, 0.1, fast.Gaussian(1), seed=seed),
            gaussian(means, 1, seed),
        )
        experiment.tell(arms := experiment.ask(40).arms, measure(arms))
        experiment.retire(int(experiment.result().means[:2].argmax()))
        wrong += finish(experiment, measure).answer > 1
    assert_rate_at_most(wrong, 300, 0.2)


@pytest.mark.parametrize("formula", [None, "x"])
def test_a_late_option_joins_and_the_data_stay(formula, tmp_path):
    options = fast.Options({"name": list("abc"), "x": range(3)}, formula)
    experiment, measure = fast.Experiment(options, 0.1, 0.05, fast.Gaussian(), seed=0), gaussian(range(4), 3, 0)
    experiment.tell(arms := experiment.ask(60).arms, measure(arms))
    before = experiment.result().counts
    experiment.add_options({"name": ["d"], "x": [3]})
    experiment.save(tmp_path / "saved.json")
    experiment = fast.Experiment.load(tmp_path / "saved.json")
    assert experiment.result().counts.tolist() == [*before, 0]
    result = finish(experiment, measure)
    assert (result.name, result.certified) == ("d", True)
    assert "wrong at most 10% of the time, since options were added" in result.message


@pytest.mark.parametrize("loss", [(0, 0.12), (0.1, 0.1)])
def test_only_lopsided_drops_withhold_the_certificate(loss):
    stopped = 0
    for seed in range(30):
        experiment, rng = (
            fast.Experiment(np.eye(2), 0.002, 0.05, fast.Bernoulli(), seed=seed),
            np.random.default_rng(seed),
        )
        while not experiment.done:
            arms = experiment.ask(4000).arms
            values = rng.random(4000) < np.array([0.1, 0.095])[arms]
            is_lost = ~values & (rng.random(4000) < np.array(loss)[arms])
            experiment.tell(arms[~is_lost], values[~is_lost])
            experiment.drop(arms[is_lost])
        stopped += "more of the dropped measurements than chance" in experiment.result().message
    assert stopped == (30 if loss[0] == 0 else 0)


def test_cached_repeats_get_no_certificate():
    for seed in range(20):
        cache = np.random.default_rng(seed).normal([60, 62, 61], 5)
        result = fast.identify(cache.take, COLOURS, 1, 0.05, fast.Gaussian(5), seed=seed)
        assert not result.certified
        assert "never vary" in result.message


def test_one_bad_value_loses_no_others():
    def measure(arms):
        return np.where(np.arange(len(arms)) == 2, np.nan, arms)

    with pytest.raises(ValueError, match=r"values\[2\] is NaN") as error:
        fast.identify(measure, np.eye(40), 0.1, 0.05, fast.Gaussian(1))
    experiment = error.value.experiment
    assert (len(experiment.pending[0]), experiment.result().samples) == (1, len(experiment.to_frame()))
    assert experiment.result().samples >= 59


def test_plainly_negative_means_end_a_multiplicative_search():
    result = fast.identify(
        gaussian([-3, -4], 1, 0), np.eye(2), 0.1, 0.05, fast.Gaussian(1), optimality="multiplicative"
    )
    assert "needs the best mean to be positive" in result.message


def test_a_tie_at_eps_zero_ends_with_the_cause():
    with pytest.raises(ValueError, match="a tie for best never ends"):
        fast.identify(bernoulli([0.5, 0.5], 0), np.eye(2), 0, 1e-6, fast.Bernoulli(), seed=0)


def test_a_waiting_experiment_says_for_what():
    experiment = fast.Experiment(COLOURS, 0.1, 0.05, fast.Gaussian(), seed=0)
    for _ in range(3):
        experiment.tell(arms := experiment.ask(90).arms, arms * 1.0)
    assert "No arm's values vary" in experiment.result().message
    assert experiment.result().forecast is None
