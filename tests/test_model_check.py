"""An exact model that is wrong must not get a certificate, and a right one must keep it."""

import numpy as np
import pytest

import lepsbai_fast as fast
from support import assert_rate_at_most, bernoulli, finish, gaussian

LINE = np.c_[np.ones(5), np.arange(5)]
HUMP = [0, 0.75, 1, 0.75, 0.1]
ENGINES = pytest.mark.parametrize("algorithm", ["batched", "lebai"])


def rejections(arms, noise, measure, runs=200, eps=0.05, **options):
    options["exact_model"] = True
    results = [fast.identify(measure(seed), arms, eps, 0.05, noise, seed=seed, **options) for seed in range(runs)]
    return [result for result in results if result.status == "model-rejected"]


@pytest.mark.parametrize(
    ("algorithm", "noise"),
    [("batched", fast.Gaussian(0.1)), ("lebai", fast.Gaussian(0.1)), ("batched", fast.Gaussian())],
)
def test_a_hump_is_not_a_line(algorithm, noise):
    rejected = rejections(LINE, noise, lambda seed: gaussian(HUMP, 0.1, seed), algorithm=algorithm)
    assert len(rejected) >= 190
    assert not any(result.certified or np.isfinite(result.certified_eps) for result in rejected)
    assert all("does not fit: the worst is arm" in result.message for result in rejected)


def test_a_hump_in_click_rates_is_not_a_line():
    rates = [0.01, 0.05, 0.06, 0.05, 0.012]
    assert len(rejections(LINE, fast.Bernoulli(), lambda seed: bernoulli(rates, seed), 60, eps=0.001)) >= 57


@ENGINES
def test_understated_noise(algorithm):
    rejected = rejections(
        np.eye(5),
        fast.Gaussian(0.1),
        lambda seed: gaussian(np.linspace(0, 1, 5), 1, seed),
        algorithm=algorithm,
    )
    assert len(rejected) >= 190
    assert all("noise is understated" in result.message for result in rejected)


@pytest.mark.parametrize(
    ("noise", "algorithm"),
    [
        (fast.Gaussian(0.3), "batched"),
        (fast.Gaussian(0.3), "lingape"),
        (fast.Gaussian(), "batched"),
        (fast.Bernoulli(), "batched"),
    ],
)
def test_a_true_model_is_seldom_rejected(noise, algorithm):
    means = LINE @ [0.3, 0.03]

    def measure(seed):
        return bernoulli(means, seed) if noise == fast.Bernoulli() else gaussian(means, 0.3, seed)

    assert_rate_at_most(len(rejections(LINE, noise, measure, 600, algorithm=algorithm)), 600, 0.009)


@pytest.mark.parametrize("count", [30, 200])
def test_the_check_spends_at_most_a_tenth_and_each_of_few_arms_once(count):
    arms = np.c_[np.ones(count), np.linspace(0, 1, count)]
    arms[1:-1, 1] = np.linspace(0.45, 0.55, count - 2)
    ends = fast.algorithms.Fixed(np.r_[0.5, np.zeros(count - 2), 0.5], start="basis")
    batched, fixed = (
        fast.identify(
            gaussian(arms @ [0, 0.1], 1, 0),
            arms,
            0.01,
            1e-4,
            fast.Gaussian(1),
            answers=[[1, 0], [1, 1]],
            seed=0,
            exact_model=True,
            algorithm=algorithm,
        )
        for algorithm in ("batched", ends)
    )
    # Batched solves its designs to 0.5%, and may put that share on the inner arms itself. So may an opening.
    for result, own_share in (batched, 0.005), (fixed, 0):
        assert result.certified
        assert result.counts.min() >= 1
        most = (0.1 + own_share) * result.samples + (count if count <= 50 else 3)
        assert 0.09 * result.samples <= result.counts[1:-1].sum() <= most


def test_a_stop_waits_for_the_checks_pulls_and_five_degrees_of_freedom():
    experiment = fast.Experiment(LINE, 0.05, 0.05, fast.Gaussian(0.01), exact_model=True)
    experiment.add_batch([0, 4], [0, 4], fixed_design=True)
    assert (experiment.done, experiment.result().certified_eps) == (False, np.inf)
    assert "first measurement of 3 more arms" in experiment.result().message
    result = finish(experiment, gaussian(range(5), 0.01, 0))
    assert (result.certified, result.counts.min()) == (True, 1)
    assert result.samples >= 10


@ENGINES
def test_going_on_with_a_richer_model(algorithm):
    options, measure = {"x": range(5)}, gaussian(HUMP, 0.1, 0)
    experiment = fast.Experiment(
        fast.Options(options, "x"), 0.05, 0.05, fast.Gaussian(0.1), algorithm=algorithm, seed=0, exact_model=True
    )
    rejected = finish(experiment, measure)
    richer = experiment.with_model(fast.Options(options))
    assert (rejected.status, experiment.result().status) == ("model-rejected",) * 2
    np.testing.assert_array_equal(richer.result().counts, rejected.counts)
    result = finish(richer, measure)
    assert (result.name, result.certified) == ("2", True)
    assert "each earlier model" in result.message
    with pytest.raises(ValueError, match="row"):
        experiment.with_model(fast.Options({"x": range(4, -1, -1)}))
    with pytest.raises(ValueError, match="5 arms"):
        experiment.with_model(np.eye(4))


def test_going_on_with_unknown_noise():
    experiment, measure = (
        fast.Experiment(np.eye(3), 0.1, 0.05, fast.Gaussian(0.1), seed=0),
        gaussian([0, 1, 0], 1, 0),
    )
    assert finish(experiment, measure).status == "model-rejected"
    assert finish(experiment.with_model(np.eye(3), noise=fast.Gaussian()), measure).certified


def many_small_misfits(misfit):
    """200 arms in a plane of five dimensions, each with a narrow two-point noise inside a wide declared range."""
    rng = np.random.default_rng(1)
    arms = np.c_[np.ones(200), rng.uniform(-1, 1, (200, 4))]
    means = arms @ [0.4, 0.03, 0.02, -0.02, 0.01] + misfit * rng.choice([-1, 1], 200)
    return arms, lambda asked, rng: means[asked] + 0.2 * rng.choice([-1, 1], len(asked))


@pytest.mark.parametrize("misfit", [0, 0.07])
def test_small_misfits_on_many_bounded_arms_add_up(misfit):
    (arms, measure), rejected = many_small_misfits(misfit), 0
    for seed in range(40):
        experiment, rng = (
            fast.Experiment(arms, 1e-4, 1e-9, fast.Bounded(0, 1), seed=seed, exact_model=True),
            np.random.default_rng(seed),
        )
        for _ in range(14):
            experiment.add_batch(np.arange(200), measure(np.arange(200), rng), fixed_design=True)
        rejected += experiment.result().status == "model-rejected"
    if misfit:
        assert rejected >= 36
    else:
        assert_rate_at_most(rejected, 40, 0.009)


def test_one_wild_arm_is_not_taken_for_a_bad_one():
    means, sigmas = np.r_[0.5, np.zeros(18), 1], np.r_[np.full(19, 0.1), 10]

    def measure(seed):
        rng = np.random.default_rng(seed)
        return lambda arms: rng.normal(means[arms], sigmas[arms])

    results = [
        fast.identify(
            measure(seed), np.eye(20), 0.2, 0.05, fast.Gaussian(), max_samples=3000, seed=seed, exact_model=True
        )
        for seed in range(200)
    ]
    assert_rate_at_most(sum(result.certified and result.answer != 19 for result in results), 200, 0.05)
    rejected = [result for result in results if result.status == "model-rejected"]
    assert len(rejected) >= 170
    assert all("noise is unequal: arm 19" in result.message for result in rejected)


@pytest.mark.parametrize("sigmas", [[1] * 6, [1, 1, 1, 1, 1, 1.8]])
def test_like_spreads_are_seldom_rejected(sigmas):
    def measure(seed):
        rng = np.random.default_rng(seed)
        return lambda arms: rng.normal(arms / 20, np.array(sigmas)[arms])

    assert_rate_at_most(len(rejections(np.eye(6), fast.Gaussian(), measure, 300)), 300, 0.0045)


@pytest.mark.parametrize("limit", [{"max_samples": 3000}, {"algorithm": fast.algorithms.Batched(max_batches=3)}])
def test_totals_without_squares_are_certified_when_no_more_can_be_asked(limit):
    experiment = fast.Experiment(np.eye(2), 0.1, 0.05, fast.Gaussian(1), seed=0, **limit)
    for _ in range(3):
        note, counts = experiment.result().note, experiment.ask(1000).counts
        assert experiment.result().certified_eps == np.inf
        experiment.tell_totals(counts, counts * [0, 1])
    assert "a total without its sum of squares counts as one" in note
    assert (experiment.result().certified, experiment.result().answer) == (True, 1)
