"""A researcher's own rule, threshold and weights, and studies over lists and fixed budgets."""

import copy
import math
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import baselines
import lepsbai_fast as fast
from lepsbai_fast import algorithms
from support import assert_same_mean, finish, gaussian, unit

HARD = fast.instances.hard()
TopTwoThompson = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_rule.py"))["TopTwoThompson"]


class InTurn(algorithms.Rule):
    """Keeps its own count for each run."""

    turns = None

    def pulls(self, state, rng):
        self.turns = np.zeros(len(state.counts), int) if self.turns is None else self.turns + 1
        return self.turns % len(state.arms)


def rule_of(function, **attributes):
    return type("Own", (algorithms.Rule,), {"pulls": lambda _, state, rng: function(state), **attributes})()


def test_a_rule_with_state_takes_the_same_steps_as_the_built_in_one():
    own, built_in = (fast.simulate(HARD, 0.05, 0.1, 40, algorithm=it, seed=1) for it in (InTurn(), "uniform"))
    np.testing.assert_array_equal(own.counts, built_in.counts)
    assert own.proved
    assert own.certified.all()
    own, built_in = (fast.run(HARD, 0.05, 0.1, algorithm=it, seed=2, trace=True) for it in (InTurn(), "uniform"))
    assert own.trace == built_in.trace


def test_the_manuals_rule_agrees_with_lin_ttts():
    own, built_in = fast.compare(
        fast.instances.sphere(4, 8), 0.1, 0.05, [TopTwoThompson(), "lin-ttts"], 400, seed=0
    ).studies.values()
    assert_same_mean(own.samples, built_in.samples)


def test_a_study_repeats_from_its_seed_on_any_executor():
    rule, instances = TopTwoThompson(), [HARD, fast.instances.hard(d=3)]
    with ThreadPoolExecutor(2) as pool:
        first, again = (
            fast.simulate(instances, 0.1, 0.1, 20, executor=it, algorithm=rule, max_samples=600, seed=0)
            for it in (None, pool)
        )
    assert first == again
    with pytest.raises(ValueError, match="only the whole study repeats"):
        first.replay(0)


@pytest.mark.parametrize("drops_finished", [False, True])
@pytest.mark.parametrize("start", ["all", "basis"])
def test_the_state_is_in_the_users_coordinates(drops_finished, start):
    arms, sigma, rounds = np.c_[np.ones(5), 2000 + np.arange(5), [0, 3, 1, 0, 2]], np.array([1, 2, 3, 1, 0.5]), []
    answers = arms[[4, 4, 0, 2]]

    def pulls(state):
        for row in np.flatnonzero(state.active):
            inverse = np.linalg.pinv(arms * (np.sqrt(state.counts[row]) / sigma)[:, None])
            np.testing.assert_allclose(state.design_inverse[row], inverse @ inverse.T, rtol=1e-6, atol=1e-9)
            np.testing.assert_allclose(state.means[row], answers @ state.estimate[row], atol=1e-7)
        assert set(state.leader[state.active]) <= {0, 2, 3}
        rounds.append(state.samples.max())
        return state.samples % 5

    instance = fast.Instance(arms, [-2000, 1, 0], answers, fast.Gaussian(sigma))
    fast.simulate(instance, 0.1, 1e-6, 5, algorithm=rule_of(pulls, drops_finished=drops_finished, start=start), seed=0)
    assert rounds[0] == (5 if start == "all" else 3)


@pytest.mark.parametrize(
    ("pulls", "error", "reason"),
    [
        (lambda state: 1 / 0, ZeroDivisionError, "division"),
        (lambda state: np.full(len(state), 4), ValueError, "returned 4.*not an arm"),
        (lambda state: np.full(len(state), -1), ValueError, "returned -1.*not an arm"),
        (lambda state: np.full(len(state), 0.5), ValueError, "whole number"),
        (lambda state: [0] * 7, ValueError, "7 arms for"),
    ],
)
def test_a_rules_fault_reaches_the_user(pulls, error, reason):
    with pytest.raises(error, match=reason):
        fast.simulate(HARD, 0.05, 0.1, 3, algorithm=rule_of(pulls))
    experiment = fast.Experiment(HARD.arms, 0.05, 0.1, HARD.noise, algorithm=rule_of(pulls), model_check=False)
    experiment.add_batch(range(4), [1, 0, 1, 1])
    with pytest.raises(error, match=reason):
        experiment.ask()
    assert experiment.pending == []


@pytest.mark.parametrize("size", [None, 10])
def test_a_rule_runs_live_and_is_given_again_to_load(size, tmp_path):
    experiment, measure = (
        fast.Experiment(HARD.arms, 0.1, 0.1, HARD.noise, algorithm=InTurn(), seed=0),
        gaussian(HARD.arms[:, 0], 1, 0),
    )
    for _ in range(5):
        experiment.tell(arms := experiment.ask(size).arms, measure(arms))
    experiment.save(tmp_path / "own.json")
    with pytest.raises(ValueError, match="rule="):
        fast.Experiment.load(tmp_path / "own.json").ask(20)
    for resumed in (copy.deepcopy(experiment), fast.Experiment.load(tmp_path / "own.json", rule=TopTwoThompson())):
        assert finish(resumed, measure, size).certified


def test_a_threshold_of_ones_own_is_never_certified():
    own, named = (
        fast.simulate(unit([0.05, 0]), 0.01, 0.1, 60, threshold=threshold, seed=0)
        for threshold in (lambda t, delta: math.log((1 + math.log(t)) / delta), "heuristic-loglog")
    )
    np.testing.assert_array_equal(own.samples, named.samples)
    assert own.samples.max() > 5000
    assert (own.stopped.all(), own.certified.any(), own.proved) == (True, False, False)
    assert fast.run(unit([5, 0]), 0.1, 0.1, threshold=lambda t, _: math.inf if t < 77 else 1).samples == 77
    with pytest.raises(ValueError, match=r"threshold\(3, delta\) is nan"):
        fast.run(HARD, 0.1, 0.1, threshold=lambda t, _: math.nan)


def test_fixed_weights_are_tracked():
    result = fast.run(HARD, 0.05, 1e-9, algorithm=algorithms.Fixed(np.array([1, 3, 0, 0])), max_samples=404)
    assert result.counts.tolist() == [101, 301, 1, 1]
    with pytest.raises(ValueError, match="2 entries for 4 arms"):
        fast.run(HARD, 0.05, 0.1, algorithm=algorithms.Fixed([1, 3]))


@pytest.mark.parametrize("name", sorted(set(algorithms.BY_NAME) - {"batched"}))
def test_every_rule_can_start_from_a_basis(name):
    rule = algorithms.BY_NAME[name](start="basis")
    result = fast.run(fast.instances.sphere(3, 12), 0.3, 0.1, algorithm=rule, seed=0, trace=True)
    assert (result.trace.samples[0], result.certified, result.correct) == (3, True, True)


def test_lists_of_delta_and_eps():
    table = fast.compare(HARD, 0.05, [0.1, 1e-4], ["batched", "lebai"], 100, seed=0)
    assert table.columns["delta"] == [0.1, 1e-4] * 2
    assert table.columns["lower_bound"][1] == pytest.approx(4 * table.columns["lower_bound"][0])
    assert table.plot().get_xlabel() == "ln(1/δ)"
    assert fast.compare(HARD, np.array([0.1, 0.2]), 0.1, ["lebai"], 10).plot().get_xlabel() == "ε"
    pyplot.close("all")
    with pytest.raises(ValueError, match="only one of"):
        fast.compare(HARD, [0.1], [0.1], ["lebai"])


def test_fixed_budgets_show_wrong_picks():
    algorithms = ["batched", "lebai", "rage", InTurn()]
    table = fast.compare(unit([0.3, 0, 0, 0]), 0.1, 0.1, algorithms, 200, max_samples=[40, 2000], stop=False, seed=0)
    columns = table.to_frame()
    assert (columns["mean"] == columns["max_samples"]).all()
    assert (columns["wrong_rate"][::2] > 0.25).all()
    assert (columns["wrong_rate"][1::2] < 0.05).all()
    np.testing.assert_allclose(columns["shortfall"], 0.3 * columns["wrong_rate"])
    assert table.plot().get_ylabel() == "share of wrong picks"
    pyplot.close("all")
    with pytest.raises(ValueError, match="needs max_samples"):
        fast.run(HARD, 0.05, 0.1, stop=False)


def test_the_default_algorithm_suits_the_noise():
    assert fast.run(HARD, 0.05, 0.1, seed=0) == fast.run(HARD, 0.05, 0.1, algorithm="lebai", seed=0)
    assert fast.run(unit([0.6, 0.2], fast.Bernoulli()), 0.1, 0.1).test == "e-value"


@pytest.mark.parametrize(("name", "most"), [("rage", 1700), ("lazy-tas", 600)])
def test_original_forms_do_not_pay_for_many_arms(name, most):
    rule = algorithms.BY_NAME[name](stopping="original")
    assert fast.simulate(baselines.many_arms(300), 0, 0.05, 20, algorithm=rule, seed=0).mean < most
