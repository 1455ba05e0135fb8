"""Inputs that break tools like this one, through `run` and `simulate`."""

import copy
import pickle
import re
import subprocess
import sys
import textwrap
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lepsbai_fast as fast
import stress
from lepsbai_fast import reference
from support import assert_same_mean, finish, gaussian, python, unit

ENGINES = pytest.mark.parametrize("algorithm", ["lebai", "batched"])


@ENGINES
def test_arms_of_lower_rank(algorithm):
    arms, mu = [[1, 1, 0], [1, 0, 1]], [0, 1, 0]
    assert fast.run(fast.Instance(arms, mu), 0.1, 0.01, algorithm=algorithm, seed=0).answer == 0
    with pytest.raises(ValueError, match="answer 2 lies outside the span"):
        fast.run(fast.Instance(arms, mu, [*arms, [0, 1, 0]]), 0.1, 0.01, algorithm=algorithm)


def test_only_differences_of_answers_need_to_be_measurable():
    instance = fast.Instance([[1, 0, 0], [0, 1, 0]], [1, 0, 5], [[1, 0, 1], [0, 1, 1]])
    result = fast.run(instance, 0.1, 0.01, seed=0)
    assert (result.answer, result.certified, np.isinf(result.limits).all()) == (0, True, True)
    with pytest.raises(ValueError, match="outside the span"):
        fast.run(instance, 0.1, 0.01, optimality="multiplicative")


def test_ten_million_rounds_in_raw_units_do_not_drift():
    doses = np.array([0, 50, 100, 200, 400.0])
    arms = np.c_[np.ones(5), doses, doses**2]
    instance = fast.Instance(arms, [1, 3e-5, -1e-7 * (1 + 1e-4)])
    result = fast.run(instance, 0, 1e-12, max_samples=10**7 + 5000, seed=1)
    assert result.status == "budget"
    # `estimate` is a fresh solve; the standing GLR is what the rank-one steps left.
    model = reference.Model(arms / arms.max(axis=0), arms / arms.max(axis=0), 0)
    assert result.evidence == pytest.approx(
        model.glr(result.estimate * arms.max(axis=0), result.answer, result.counts), rel=1e-9
    )


def test_the_running_estimate_agrees_with_least_squares_on_the_raw_values():
    doses = np.array([0, 50, 100, 200, 400.0])
    arms = np.c_[np.ones(5), doses, doses**2]
    result = fast.run(fast.Instance(arms, [1, 3e-5, -1e-7]), 0, 1e-12, max_samples=60_000, seed=1, trace="full")
    rows = result.trace.details["measurements"]
    fresh = np.linalg.lstsq(arms[rows[:, 1].astype(int)] / arms.max(axis=0), rows[:, 3], rcond=None)[0] / arms.max(
        axis=0
    )
    np.testing.assert_allclose([result.trace.details["estimate"][-1], result.estimate], [fresh, fresh], rtol=1e-9)


@ENGINES
@pytest.mark.parametrize("start", [2000, 1.7e9, 1.7e12, 1.7e15])
def test_a_feature_with_a_huge_offset(algorithm, start):
    steps = np.arange(20.0)
    plain, shifted = (
        fast.identify(
            gaussian(0.3 * steps, 1, 0),
            np.c_[steps + first, np.full(20, 2)],
            0.1,
            0.01,
            fast.Gaussian(1),
            algorithm=algorithm,
            seed=0,
            exact_model=True,
        )
        for first in (0, start)
    )
    assert shifted.answer == plain.answer == 19
    np.testing.assert_allclose(shifted.means, 0.3 * steps, atol=1.5)
    assert shifted.estimate @ [start, 2] == pytest.approx(shifted.means[0], abs=1e-15 * start + 1e-9)


def test_a_direction_that_is_barely_above_rounding_is_not_silently_dropped():
    steps = np.arange(20.0)
    arms = np.c_[steps % 2, 1 - steps % 2, 1e11 + steps]
    assert fast.identify(gaussian(0.3 * steps, 1, 0), arms, 0.1, 0.01, fast.Gaussian(1), seed=0).answer == 19


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("options", [{}, {"algorithm": "batched"}, {"algorithm": "batched", "assume": fast.Gaussian()}])
def test_units_do_not_matter(scale, options):
    arms = fast.instances.hard().arms
    plain, scaled = (
        fast.simulate(
            fast.Instance(arms, [size, 0], noise=fast.Gaussian(size)),
            0.1 * size,
            0.1,
            1000,
            seed=2,
            **options,
        )
        for size in (1, scale)
    )
    assert_same_mean(plain.samples, scaled.samples)


@ENGINES
def test_twins_are_one_answer(algorithm):
    answers = [[1, 0], [1, 0], [0, 1], [0.1 + 0.2 + 0.7 + 1e-16, -0.0]]
    result = fast.run(
        fast.Instance([[1, 0], [0, 0], [0, 1], [1, 0]], [1, 0], answers), 0, 0.01, algorithm=algorithm, seed=0
    )
    assert (result.answer, result.certified, len(result.means)) == (0, True, 4)


@ENGINES
def test_one_answer_needs_no_samples(algorithm):
    result = fast.run(fast.Instance(np.eye(2), [1, 0], [[1, 1], [1, 1]]), 0, 0.01, algorithm=algorithm)
    assert (result.samples, result.certified, result.certified_eps, result.rival) == (0, True, 0, None)


@ENGINES
def test_a_rival_whose_direction_is_zero_is_skipped(algorithm):
    instance = fast.Instance(np.eye(2), [1, 0], [[1, 0.3], [0.9, 0.27], [0, 1]])
    assert fast.simulate(
        instance, 0.1, 0.05, 50, optimality="multiplicative", algorithm=algorithm, seed=0
    ).correct.all()


@ENGINES
def test_ties(algorithm):
    tied = unit([1, 1, 0])
    with pytest.raises(ValueError, match="answers 0 and 1 are tied"):
        fast.simulate(tied, 0, 0.1, algorithm=algorithm)
    result = fast.run(tied, 0, 1e-3, algorithm=algorithm, max_samples=2000, seed=0)
    assert (result.status, result.samples, result.certified) == ("budget", 2000, False)
    assert fast.run(tied, 0.2, 0.1, algorithm=algorithm, seed=0).certified


ARMS = np.array([[1.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "arms",
    [
        np.asfortranarray(ARMS),
        ARMS[::-1, ::-1].copy()[::-1, ::-1],
        np.repeat(ARMS, 2, axis=1)[:, ::2],
        read_only(ARMS.copy()),
        *(ARMS.astype(dtype) for dtype in (int, bool, np.float32, np.uint8, ">f8", object)),
        ARMS.tolist(),
        [[Decimal(value) for value in row] for row in ARMS],
        pd.DataFrame(ARMS).astype({0: "Int64", 1: bool}),
        pl.DataFrame(ARMS),
    ],
)
def test_any_array_gives_the_same_result(arms):
    assert fast.run(fast.Instance(arms, (1, 0, 0.5)), 0.2, 0.1, seed=4) == fast.run(
        fast.Instance(ARMS, [1, 0, 0.5]), 0.2, 0.1, seed=4
    )


def test_labelled_columns_are_matched_by_label():
    arms = pd.DataFrame(ARMS, columns=list("abc"))
    shuffled = fast.Instance(arms, pd.Series({"c": 3, "a": 1, "b": 2}), arms[list("cab")])
    assert shuffled == fast.Instance(ARMS, [1, 2, 3], ARMS)


def test_inputs_are_copied():
    arms, mu = ARMS.copy(), np.array([1, 0, 0.5])
    instance = fast.Instance(arms, mu)
    arms[:], mu[:] = 0, 0
    assert instance == fast.Instance(ARMS, [1, 0, 0.5])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_text_is_refused_by_column(make):
    with pytest.raises(ValueError, match=r"column 'colour' of arms.*text"):
        fast.Instance(make({"dose": [1, 2], "colour": ["1", "2"]}), [1, 1])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"arms": [[1, 0], [0, np.nan]]}, r"arms\[1, 1\]"),
        ({"arms": [[1, 0], [0, None]]}, "column 1 of arms"),
        ({"arms": [[1, 0], [0]]}, "arms"),
        ({"arms": []}, "arms"),
        ({"arms": np.zeros((0, 2))}, "arms"),
        ({"arms": np.zeros((2, 2))}, "arms"),
        ({"arms": np.eye(2) * 1j}, "arms"),
        ({"arms": np.ma.masked_equal(np.eye(2), 0)}, "arms"),
        ({"arms": np.eye(2) * 1e200}, "arms"),
        ({"arms": np.broadcast_to(1.0, (10**6, 10**6))}, "arms has .* the limit"),
        ({"mu": [1, np.inf]}, r"mu\[1\]"),
        ({"mu": [1, 2, 3]}, "mu"),
        ({"answers": [[1, -np.inf]]}, "answers"),
        ({"answers": [[1, 2, 3]]}, "answers"),
        ({"noise": fast.Gaussian([1, 2, 3])}, "sigma"),
        ({"noise": fast.Gaussian()}, "sigma"),
        ({"noise": 1.0}, "noise"),
        ({"noise": fast.Bounded(0, 1)}, "shape"),
        ({"noise": fast.Bounded(0, 1, "round")}, "shape"),
        ({"noise": fast.Bernoulli(), "mu": [2, 0]}, "mu"),
    ],
)
def test_a_bad_instance_names_its_argument(change, named):
    with pytest.raises((ValueError, TypeError), match=named):
        fast.run(fast.Instance(**{"arms": np.eye(2), "mu": [1, 0], **change}), 0.1, 0.1)


@pytest.mark.parametrize("call", [fast.run, fast.simulate])
@pytest.mark.parametrize(
    "change",
    [
        *({"delta": value} for value in (0, 1, -0.1, np.nan, "0.1", None)),
        *({"eps": value} for value in (-0.1, np.nan, np.inf, [0.1], 10**400)),
        {"eps": 1, "optimality": "multiplicative"},
        {"optimality": "relative"},
        {"optimality": "multiplicative", "minimize": True},
        {"minimize": "yes"},
        {"algorithm": "best"},
        {"threshold": "low"},
        {"threshold": "log-det", "algorithm": "batched"},
        {"recommend": "greedy", "algorithm": "batched"},
        {"recommend": None},
        {"assume": fast.Bernoulli()},
        *({"max_samples": value} for value in (-1, 2.5, 10**18, 10**30)),
        *({"seed": value} for value in (-1, 0.5, "a", 2**64)),
    ],
)
def test_a_bad_option_names_itself(call, change):
    with pytest.raises((ValueError, TypeError), match=next(iter(change))):
        call(unit([1, 0]), **{"eps": 0.1, "delta": 0.1, **change})


@pytest.mark.parametrize(
    "make", [lambda: fast.Gaussian(0), lambda: fast.Gaussian([1, np.nan]), lambda: fast.Bounded(1, 1)]
)
def test_bad_noise(make):
    with pytest.raises(ValueError, match=r"sigma|low"):
        make()


@ENGINES
@pytest.mark.parametrize("optimality", ["additive", "multiplicative"])
def test_minimising(algorithm, optimality):
    result = fast.run(unit([3, 1, 2], fast.Gaussian(0.1)), 0.1, 0.01, optimality, True, algorithm, seed=0)
    assert result.answer == 1
    assert result.means[1] == result.estimate[1] == pytest.approx(1, abs=0.4)


@ENGINES
def test_a_study_depends_on_its_seed_alone(algorithm):
    def study(seed, threads):
        return fast.simulate(fast.instances.hard(), 0.05, 0.1, 64, threads, algorithm=algorithm, seed=seed)

    assert study(7, 1) == study(7, 2)
    assert set(study(7, 1).seeds).isdisjoint(study(8, 1).seeds)
    np.testing.assert_array_equal(study(7, 2).replay(41).counts, study(7, 1).counts[41])


@pytest.mark.linux
def test_simulate_fork_simulate():
    code = """
        import os
        study = lambda: fast.simulate(fast.instances.hard(), 0.05, 0.1, 200, threads=2, seed=1)
        before = study()
        child = os.fork()
        if child == 0:
            os._exit(0 if study() == before else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert python(code) == "0"


@pytest.mark.parametrize(
    "work",
    [
        "fast.run(tied, 0, 1e-12, max_samples=10**10)",
        "fast.simulate(tied, 0, 1e-12, 4, max_samples=10**10)",
        "fast.characteristic_time(large, 1.0, tolerance=1e-12)",
        "fast.run(large, 1.0, 1e-12, algorithm='eps-tas')",
    ],
)
def test_ctrl_c_gets_through_while_other_threads_run(work):
    code = f"""
        import signal, threading, time
        tied, large, sent = fast.Instance(np.eye(2), [1, 1]), fast.instances.sphere(100, 4000), []
        def interrupt():
            time.sleep(1)
            sent.append(time.monotonic())
            signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            {work}
        except KeyboardInterrupt:
            print(time.monotonic() - sent[0], fast.run(tied, 1, 0.1).certified)
    """
    delay, still_works = python(code).split()
    assert still_works == "True"
    assert float(delay) < 0.2


def public_objects():
    hard, options = fast.instances.hard(), fast.Options({"x": [0, 1, 2]}, "x")
    experiment = fast.Experiment(options, 0.5, 0.1, fast.Gaussian(1), seed=0)
    batch = experiment.ask()
    finished = fast.Experiment(options, 0.5, 0.1, fast.Gaussian(1), seed=0)
    return [
        hard,
        fast.Instance(options, [0, 1], options, fast.Bounded(0, 2, "skewed")),
        options,
        experiment,
        batch,
        finish(finished, gaussian([0, 1, 2], 1, 0)),
        fast.run(hard, 0.05, 0.1, seed=0, trace="full"),
        fast.run(hard, 0.05, 0.1, seed=0, trace=True).trace,
        fast.simulate(hard, 0.05, 0.1, 10),
        fast.compare(hard, 0.05, 0.1, ["lebai", "batched"], 10),
        fast.characteristic_time(hard, 0.05),
        fast.Gaussian([1, 2]),
        fast.Gaussian(),
        fast.Bernoulli(),
        fast.algorithms.LeBAI(update="lazy", grid=fast.algorithms.GeometricGrid()),
        fast.algorithms.SpectralTaS(np.eye(2), 1),
        *(make() for make in fast.algorithms.BY_NAME.values()),
    ]


@pytest.mark.parametrize("original", public_objects(), ids=lambda value: type(value).__name__)
def test_public_objects_pickle_copy_and_show(original):
    for duplicate in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
        assert duplicate == original
        assert duplicate is not original
        assert repr(duplicate) == repr(original)
    assert "object at" not in repr(original)


def test_a_copy_is_independent():
    experiment = fast.Experiment(np.eye(2), 0.1, 0.1, fast.Gaussian(1))
    duplicate = copy.deepcopy(experiment)
    duplicate.ask()
    assert (len(experiment.pending), len(duplicate.pending), duplicate == experiment) == (0, 1, False)


@pytest.mark.parametrize("seed", [506, 33404, 44268, 60010, 62890])
def test_what_fuzzing_found(seed, tmp_path):
    assert stress.fuzz_case(seed, tmp_path / "saved.json") in ("accepted", "refused")


@pytest.mark.linux
@pytest.mark.parametrize(
    "call",
    [
        "fast.Instance(np.broadcast_to(1.0, (10**5, 10**4)), [1])",
        "fast.Instance(np.ones((2, 2001)), np.ones(2001))",
        "fast.Instance(np.ones((100_001, 1)), [1])",
        "fast.Instance([[1]], [1], np.ones((1_000_001, 1)))",
        "fast.instances.factorial([100] * 9)",
        "fast.instances.sphere(10**3, 10**9)",
        "fast.Options(range(10**9))",
        "fast.simulate(fast.instances.hard(), 0.1, 0.1, 10**12)",
        "fast.Experiment(np.eye(2), 0.1, 0.1, fast.Bernoulli()).ask(10**12).arms",
        "open(path, 'wb').truncate(2**31); fast.Experiment.load(path)",
    ],
)
@pytest.mark.linux
def test_input_past_a_limit_is_refused_within_little_memory_and_time(call, tmp_path):
    code = f"""
        import resource, sys
        path, used = sys.argv[1], int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        try:
            {call}
        except ValueError as error:
            print(error)
    """
    assert re.search("limit|too many", python(code, tmp_path / "huge.json"))


@pytest.mark.linux
def test_importing_reserves_little_address_space():
    code = """
        import resource, numpy
        size = lambda: int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        before = size()
        import lepsbai_fast
        print(size() - before)
    """
    assert int(subprocess.check_output([sys.executable, "-c", textwrap.dedent(code)])) < 2**27
