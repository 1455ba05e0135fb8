"""The published values."""

import numpy as np
import pytest
from hypothesis import given, settings

import lepsbai_fast as fast
from lepsbai_fast import reference
from support import MULTIPLICATIVE, cases, unit

HARD, BASIS = fast.instances.hard(), fast.instances.hard(arms="basis")


@pytest.mark.parametrize(("x", "value"), [(0.1, 1.526728), (1, 2.507095), (5, 6.757320), (20, 22.203253)])
def test_calibration(x, value):
    assert reference.calibration(x) == pytest.approx(value, abs=5e-7)


ANGLES = np.array([0, np.pi / 2, 0.1, 0.35])


@pytest.mark.parametrize(
    ("instance", "eps", "options", "value", "greedy", "answer", "weights"),
    [
        (BASIS, 0.05, MULTIPLICATIVE, 28.05509, 32.45197, 2, [0.26700, 0.73300]),
        (BASIS, 0.05, {}, 22.72216, 26.60717, 2, [0.16169, 0.83831]),
        (
            fast.Instance(np.c_[np.cos(ANGLES), np.sin(ANGLES)], [1, 0]),
            0,
            {},
            880.6003,
            880.6003,
            0,
            [0.04766, 0.95234, 0, 0],
        ),
        (unit([0.5, 0.45, 0.43, 0.4]), 0, {}, 3972.808, 3972.808, 0, [0.41676, 0.38963, 0.13635, 0.05726]),
    ],
)
def test_characteristic_times(instance, eps, options, value, greedy, answer, weights):
    time = fast.characteristic_time(instance, eps, tolerance=1e-9, **options)
    assert (time.value, time.greedy_value, time.answer) == (
        pytest.approx(value, rel=3e-7),
        pytest.approx(greedy, rel=3e-7),
        answer,
    )
    assert time.lower <= time.value <= time.lower * (1 + 1e-9)
    np.testing.assert_allclose(time.weights, weights, atol=2e-5)


@pytest.mark.filterwarnings("error")
@settings(max_examples=80)
@given(cases())
def test_the_bracket_closes_and_overlaps_the_references(case):
    time, model = fast.characteristic_time(case.instance, case.eps, **case.goal), case.model
    assert time.lower <= time.value <= time.lower * (1 + 1e-6)
    assert 1 / model.costs(case.mu, time.answer, time.weights).min() == pytest.approx(time.value, rel=1e-6)
    brackets = [reference.characteristic_bracket(model, case.mu, z, 1e-4, 200) for z in model.good_answers(case.mu)]
    assert min(bracket[0] for bracket in brackets) <= time.value * (1 + 1e-6)
    assert time.lower <= min(bracket[1] for bracket in brackets) * (1 + 1e-6)


def test_characteristic_time_at_the_edges():
    assert fast.characteristic_time(unit([1, 1, 0]), 0).value == np.inf
    assert fast.characteristic_time(fast.Instance(np.eye(2), [1, 0], [[1, 1]]), 0).value == 0
    with pytest.raises(ValueError, match="only for Gaussian"):
        fast.characteristic_time(unit([0.2, 0.5], fast.Bernoulli()), 0.1)


@pytest.mark.parametrize(
    ("instance", "algorithm", "options", "published"),
    [
        (BASIS, "lebai", {}, 242),
        (BASIS, "lebai", {"recommend": "greedy"}, 264),
        (BASIS, "fixed", {}, 238),
        (BASIS, "fixed", {"recommend": "greedy"}, 256),
        (BASIS, "uniform", {}, 284),
        (BASIS, "uniform", {"recommend": "greedy"}, 309),
        (BASIS, "eps-tas", {}, 235),
        (HARD, "lebai", {}, 246),
        (HARD, "lebai", {"threshold": "kaufmann-koolen"}, 754),
        (HARD, "lebai", {"threshold": "log-det"}, 217),
        (HARD, "fixed", {}, 236),
        (HARD, "uniform", {}, 541),
        (HARD, "lingame", {}, 271),
        (HARD, "dkm", {}, 472),
        (HARD, "lingape", {}, 245),
        (HARD, "xy-static", {}, 284),
        (HARD, "xy-adaptive", {}, 248),
    ],
)
def test_mean_stopping_times(instance, algorithm, options, published):
    options = {"threshold": "heuristic-paper", **MULTIPLICATIVE, **options}
    assert fast.simulate(instance, 0.05, 0.1, algorithm=algorithm, seed=0, **options).mean == pytest.approx(
        published, rel=0.08
    )


def test_the_defaults_are_proved_and_need_at_most_235_samples():
    study = fast.simulate(HARD, 0.05, 0.1, seed=0, **MULTIPLICATIVE)
    assert study.certified.all()
    assert study.mean <= 235


@pytest.mark.parametrize("seed", [0, 4])
def test_the_bracket_closes_where_thousands_of_arms_are_optimal(seed):
    instance = fast.instances.factorial([10, 10, 10, 5], seed)
    time = fast.characteristic_time(instance, 0.1)
    directions = np.delete(instance.arms[time.answer] - instance.arms, time.answer, 0)
    inverse = np.linalg.pinv((instance.arms.T * time.weights) @ instance.arms, 1e-13)
    costs = 2 * np.sum(directions @ inverse * directions, 1) / (directions @ instance.mu + 0.1) ** 2
    assert time.lower <= time.value <= time.lower * (1 + 1e-6)
    assert costs.max() == pytest.approx(time.value, rel=1e-6)
