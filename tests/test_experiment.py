"""Asking and telling."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lepsbai_fast as fast
from support import MULTIPLICATIVE, assert_rate_at_most, assert_same_mean, bernoulli, finish, gaussian, python

ENGINES = pytest.mark.parametrize("algorithm", ["batched", "lebai"])
HARD = fast.instances.hard()


def experiment_on(arms=3, noise=None, eps=0.1, delta=0.05, **options):
    return fast.Experiment(np.eye(arms), eps, delta, noise or fast.Gaussian(1), **{"seed": 0, **options})


@pytest.mark.parametrize(("algorithm", "size"), [("batched", None), ("batched", 1), ("lebai", None)])
def test_it_stops_like_a_simulation(algorithm, size):
    options = {"algorithm": algorithm, **MULTIPLICATIVE}
    live = [
        finish(
            fast.Experiment(HARD.arms, 0.05, 0.1, HARD.noise, model_check=False, exact_model=True, **options),
            gaussian(HARD.arms @ HARD.mu, 1, seed),
            size,
        )
        for seed in range(600)
    ]
    study = fast.simulate(HARD, 0.05, 0.1, seed=0, **options)
    samples = np.array([result.samples for result in live])
    assert_same_mean(samples, study.samples)
    assert_same_mean(samples > np.median(study.samples), study.samples > np.median(study.samples))


@pytest.mark.parametrize(
    ("arms", "values", "named"),
    [
        ([0, 1, 2], [0.3, np.nan, 0.5], r"values\[1\]"),
        ([0, 1, 2], [0.3, 0.4, 1.5], r"values\[2\]"),
        ([0, 1], [0.3, None], r"values\[1\]"),
        ([0, 1], [0.3, "0.4"], r"values\[1\]"),
        ([0, 3], [0.3, 0.4], r"arms\[1\] is 3"),
        ([0, -1], [0.3, 0.4], r"arms\[1\] is -1"),
        ([0, 0.5], [0.3, 0.4], r"arms\[1\]"),
        ([0, "x"], [0.3, 0.4], r"arms\[1\] is 'x'"),
        ([0, 1], [0.3], "entries"),
        ([0] + [1] * 50, [0.3] * 51, "50 replies for arm 1"),
    ],
)
def test_a_bad_reply_changes_nothing(arms, values, named):
    experiment = experiment_on(noise=fast.Bounded(0, 1))
    experiment.ask(9)
    before = experiment.__getstate__()
    with pytest.raises(ValueError, match=named):
        experiment.tell(arms, values)
    assert experiment.__getstate__() == before
    assert (experiment.result().samples, len(experiment.pending[0])) == (0, 9)


@ENGINES
def test_asking_without_telling_spreads_the_pulls(algorithm):
    experiment, measure = experiment_on(4, algorithm=algorithm), gaussian([1, 0, 0, 0], 1, 0)
    batches = [experiment.ask(1) for _ in range(100)]
    np.testing.assert_allclose(sum(batch.counts for batch in batches), 25, atol=1)
    for batch in reversed(batches):
        experiment.tell(batch.arms, measure(batch.arms), batch.id)
    assert finish(experiment, measure).certified


@ENGINES
@pytest.mark.parametrize("size", [1, 5, 31, 500])
def test_ask_gives_exactly_the_size_until_the_budget(algorithm, size):
    experiment, measure, sizes = (
        experiment_on(eps=0, delta=1e-9, algorithm=algorithm, max_samples=1003),
        gaussian([0, 0, 0], 1, 0),
        [],
    )
    while not experiment.done:
        batch = experiment.ask(size)
        experiment.tell(batch.arms, measure(batch.arms))
        sizes.append(len(batch.arms))
    assert set(sizes[:-1]) == {size}
    assert (sum(sizes), experiment.result().status) == (1003, "budget")
    assert np.isfinite(experiment.result().certified_eps)
    with pytest.raises(ValueError, match="budget"):
        experiment.ask()
    experiment.extend(1100)
    assert finish(experiment, measure).samples == 1100


def test_the_number_and_size_of_batches_can_be_fixed():
    algorithm = fast.algorithms.Batched(max_batches=3, batch_size=4)
    experiment = experiment_on(6, eps=0, algorithm=algorithm)
    result = finish(experiment, gaussian(np.zeros(6), 1, 0))
    assert (result.status, result.batches, result.samples) == ("budget", 3, 12)


def test_replies_from_a_packed_record_array():
    experiment = experiment_on()
    records = np.zeros(30, [("flag", "i1"), ("arm", "i8"), ("value", "f8")])
    records["arm"] = records["value"] = experiment.ask(30).arms
    experiment.tell(records["arm"][::-1], records["value"][::-1])
    assert experiment.result().means.tolist() == [0, 1, 2]


def totals_of(batch, values, arms):
    return [np.bincount(batch.arms, weights, arms) for weights in (None, values, values**2)]


@pytest.mark.parametrize("noise", [fast.Gaussian(1), fast.Gaussian(), fast.Bounded(-9, 9)])
def test_totals_say_the_same_as_values(noise):
    whole, summed, measure = (
        experiment_on(noise=noise),
        experiment_on(noise=noise),
        gaussian([1, 0.5, 0], 1, 0),
    )
    while not whole.done:
        batch, twin = whole.ask(), summed.ask()
        values = measure(batch.arms)
        whole.tell(batch.arms, values)
        summed.tell_totals(*totals_of(twin, values, 3))
    assert summed.result().certified_eps == pytest.approx(whole.result().certified_eps, rel=1e-6)


def test_totals_are_matched_by_label():
    experiment = fast.Experiment(fast.Options(["red", "green", "blue"]), 0.1, 0.1, fast.Bernoulli())
    sheet = experiment.ask(60).to_frame().assign(click=lambda frame: frame["name"] == "red")
    grouped = sheet.groupby("name")["click"]
    experiment.tell_totals(sheet["arm"].value_counts(), grouped.sum())
    assert experiment.result().means.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("noise", "totals", "reason"),
    [
        (fast.Gaussian(), ([10, 0], [10, 0], [5, 0]), "impossible"),
        (fast.Gaussian(), ([3, 0], [3e9 + 3, 0], [sum((1e9 + k) ** 2 for k in range(3)), 0]), "rounding"),
        (fast.Gaussian(), ([3, 0], [3, 0]), "sums_of_squares is required"),
        (fast.Bounded(0, 1), ([4, 0], [2, 0], [3, 0]), "impossible"),
        (fast.Bernoulli(), ([4, 0], [5, 0]), "impossible"),
        (fast.Bernoulli(), ([4, 0], [1.5, 0]), "impossible"),
        (fast.Bernoulli(), ([4, 0], [1, 1]), "impossible"),
        (fast.Bernoulli(), ([-4, 0], [0, 0]), "counts"),
        (fast.Bernoulli(), ([4], [1]), "each of the 2 arms"),
    ],
)
def test_bad_totals_are_refused(noise, totals, reason):
    experiment = experiment_on(2, noise)
    experiment.ask(40)
    with pytest.raises(ValueError, match=reason):
        experiment.tell_totals(*totals)
    assert experiment.result().samples == 0


@pytest.mark.parametrize("noise", [fast.Gaussian(), fast.Gaussian(1)])
def test_a_large_offset_changes_nothing(noise):
    plain, shifted = (
        finish(experiment_on(noise=noise), gaussian(np.array([1, 0.5, 0]) + offset, 1, 0)) for offset in (0, 1e9)
    )
    assert (shifted.samples, shifted.certified) == (plain.samples, True)


@pytest.mark.parametrize("noise", [fast.Bernoulli(), fast.Gaussian()])
def test_rare_clicks(noise):
    experiment = experiment_on(2, noise, eps=0.002, delta=0.1)
    experiment.tell(experiment.ask(20).arms, np.zeros(20))
    experiment.tell(experiment.ask(200).arms, np.zeros(200))
    assert not experiment.done
    wrong = [
        finish(experiment_on(2, noise, eps=0.002, delta=0.1), bernoulli([0.01, 0.02], seed)).answer == 0
        for seed in range(300)
    ]
    assert_rate_at_most(sum(wrong), 300, 0.1)


@ENGINES
def test_a_certificate_stands_against_late_data(algorithm):
    experiment = experiment_on(2, algorithm=algorithm, model_check=False)
    early, late = experiment.ask(200), experiment.ask(2000)
    experiment.tell(early.arms, gaussian([1, 0], 1, 0)(early.arms), early)
    issued = experiment.result()
    experiment.tell(late.arms, gaussian([0, 1], 1, 0)(late.arms), late)
    now = experiment.result()
    assert (now.answer, now.certified, now.certified_eps) == (0, True, issued.certified_eps)
    assert (issued.samples, issued.contradicted_by, now.samples, now.contradicted_by) == (200, None, 2200, 1)
    assert "disagree" in now.message


def test_replies_that_come_sooner_for_successes_do_no_harm():
    def trial(seed):
        rng, experiment, clock, queue = (
            np.random.default_rng(seed),
            experiment_on(2, fast.Bernoulli(), eps=0.02),
            0,
            [],
        )
        while not experiment.done:
            batch, clock = experiment.ask(40), clock + 1
            values = rng.random(40) < np.array([0.4, 0.5])[batch.arms]
            due = clock + rng.exponential(np.where((batch.arms == 0) & values, 1, 4))
            queue = [entry for entry in queue if entry[3].max() > clock - 1] + [
                (batch, batch.arms, values, np.ceil(due))
            ]
            for asked, arms, results, times in queue:
                experiment.tell(arms[times == clock], results[times == clock], asked)
        return experiment.result().answer == 0

    assert_rate_at_most(sum(map(trial, range(150))), 150, 0.05)


def test_a_reply_that_could_belong_to_two_batches_is_refused():
    experiment = experiment_on(2)
    first, second = experiment.ask(40), experiment.ask(40)
    for reply in (
        lambda: experiment.tell([0], [1]),
        lambda: experiment.drop([0]),
        lambda: experiment.tell_totals([1, 0], [1, 0]),
    ):
        with pytest.raises(ValueError, match="batch 0 or batch 1"):
            reply()
    experiment.tell(second.arms, 100.0 * second.arms + np.arange(40) % 3, second)
    assert not experiment.done
    assert "once batch 0 is complete" in experiment.result().message
    experiment.drop(first.arms)
    assert (experiment.done, experiment.result().samples) == (True, 40)


def test_an_adaptive_log_guides_but_does_not_certify():
    arms = np.repeat([0, 1, 2], 300)
    values = gaussian([0, 0, 1], 1, 0)(arms)
    guided, declared, sequential = experiment_on(), experiment_on(), experiment_on(algorithm="lebai")
    guided.add_batch(arms, values)
    declared.add_batch(arms, values, fixed_design=True)
    sequential.add_batch(arms, values)
    assert (guided.done, guided.result().answer, guided.result().certified_eps) == (False, 2, np.inf)
    assert declared.result().certified
    assert sequential.result().certified
    assert finish(guided, gaussian([1, 0, 0], 1, 1)).answer == 0


def test_a_sampling_rule_written_in_python_gets_the_stopping_rule():
    experiment, measure = experiment_on(algorithm="uniform"), gaussian([1, 0, 0], 1, 0)
    while not experiment.done:
        result = experiment.result()
        arms = [0, 1, 2] if result.rival is None else [result.answer, result.rival]
        experiment.add_batch(arms, measure(arms))
    assert (experiment.result().answer, experiment.result().certified) == (0, True)


def test_nothing_is_certified_before_the_initial_pulls():
    arms = fast.instances.sphere(5, 200).arms
    experiment = fast.Experiment(arms, 0.1, 0.1, fast.Gaussian(1e-3), algorithm="lebai", model_check=False)
    batch = experiment.ask()
    experiment.tell(batch.arms[:10], arms[batch.arms[:10]] @ arms[0])
    for _ in range(2):
        assert (experiment.done, experiment.result().certified_eps) == (False, np.inf)
        experiment.drop([arm for pending in experiment.pending for arm in pending.arms])
    assert set(experiment.ask().arms) == set(batch.arms[10:])


@ENGINES
def test_failed_measurements(algorithm):
    experiment, measure, rng = (
        experiment_on(algorithm=algorithm),
        gaussian([0, 1, 0], 1, 0),
        np.random.default_rng(0),
    )
    while not experiment.done:
        arms = experiment.ask().arms
        failed = rng.random(len(arms)) < 0.3
        experiment.drop(arms[failed])
        experiment.tell(arms[~failed], measure(arms[~failed]))
    assert (experiment.result().answer, experiment.result().certified) == (1, True)


def test_two_threads_share_one_experiment():
    experiment = experiment_on(eps=0, delta=1e-100)

    def work(seed):
        measure = gaussian([0, 0, 0], 1, seed)
        for _ in range(1500):
            batch = experiment.ask(2)
            experiment.tell(batch.arms, pd.Series(measure(batch.arms)), batch)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
    assert (experiment.result().samples, experiment.pending) == (6000, [])


def test_identify_keeps_the_data_when_the_measurement_fails():
    calls, measure = [], gaussian([0, 0.01], 1, 0)

    def flaky(arms):
        calls.append(len(arms))
        return measure(arms) if len(calls) < 4 else 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        fast.identify(flaky, np.eye(2), 0.01, 0.01, fast.Gaussian(1))
    assert raised.value.experiment.result().samples == sum(calls[:3])


def test_identify_gives_up_on_values_without_noise():
    with pytest.raises(ValueError, match="unknown sigma"):
        fast.identify(lambda arms: arms * 1.0, np.eye(2), 0.1, 0.1, fast.Gaussian())


def test_equal_readings_in_totals_are_not_taken_for_lost_digits():
    experiment = fast.Experiment(np.eye(3), 0.1, 0.05, fast.Gaussian(), seed=0)
    values = np.array([[59.7, 59.7], [60.1, 61.3], [58.2, 60.4]])
    assert experiment.ask(6).counts.tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="lost their spread"):
        experiment.tell_totals([2, 2, 2], (values + 1e9).sum(axis=1), ((values + 1e9) ** 2).sum(axis=1))
    experiment.tell_totals([2, 2, 2], values.sum(axis=1), (values**2).sum(axis=1))
    np.testing.assert_allclose(experiment.result().means, values.mean(axis=1))


def test_an_old_log_does_not_slow_the_evidence():
    means = [1, 0.5, 0.3, 0]

    def new_samples(seed, logged):
        experiment, measure = (
            fast.Experiment(np.eye(4), 0.01, 0.05, fast.Gaussian(1), seed=seed),
            gaussian(means, 1, seed),
        )
        experiment.add_batch(np.arange(logged) % 4, measure(np.arange(logged) % 4))
        return finish(experiment, measure).samples - logged

    plain, guided = (np.array([new_samples(seed, logged) for seed in range(100)]) for logged in (0, 40_000))
    assert guided.mean() <= plain.mean() + 3 * np.sqrt((plain.var() + guided.var()) / 100)


@pytest.mark.linux
def test_a_signal_during_ask_changes_nothing_and_cannot_hang():
    code = """
        import copy, signal
        arms = fast.instances.sphere(20, 60).arms
        experiment = fast.Experiment(arms, 0.01, 0.05, fast.Gaussian(1), algorithm="lebai", model_check=False, seed=0)
        opening = experiment.ask().arms
        experiment.tell(opening, arms[opening] @ arms[0])
        untouched = copy.deepcopy(experiment)
        signal.signal(signal.SIGALRM, lambda *_: experiment.done)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            experiment.ask(1_000_000)
        except RuntimeError as error:
            print(np.array_equal(experiment.ask(100).counts, untouched.ask(100).counts), error)
    """
    assert python(code).startswith("True the experiment is inside the call")


def test_spent_batches_are_named_as_the_reason():
    rule = fast.algorithms.Batched(max_batches=1)
    experiment = fast.Experiment(np.eye(2), 0.1, 0.05, fast.Gaussian(1), algorithm=rule)
    experiment.ask()
    with pytest.raises(ValueError, match="max_batches"):
        experiment.ask()


def test_messages_keep_a_name_as_it_was_written():
    experiment = fast.Experiment(fast.Options(["नमस्ते", "b"]), 0.1, 0.05, fast.Gaussian(1))
    with pytest.raises(ValueError, match="नमस्ते"):
        experiment.tell([0], [1.0])
