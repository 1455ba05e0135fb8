"""Studies, comparisons and executors."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest
from distributed import Client, LocalCluster
from matplotlib import colors, pyplot
from scipy import stats

import lepsbai_fast as fast
from lepsbai_fast._settings import ThresholdName
from support import MULTIPLICATIVE, python, unit

HARD = fast.instances.hard()


def test_a_heuristic_never_certifies():
    result = fast.run(HARD, 0.05, 0.1, threshold="heuristic-loglog", seed=0)
    assert (result.status, result.certified, result.certified_eps) == ("stopped", False, np.inf)
    assert "not proved" in result.message


@pytest.mark.parametrize(
    ("instance", "test"),
    [(HARD, "log-det"), (unit(np.arange(30.0)), "pairwise"), (fast.instances.sphere(5, 100), "log-det")],
)
def test_auto_picks_a_proved_threshold_before_any_data(instance, test):
    assert fast.run(instance, 0.1, 0.1, max_samples=0).test == test


def test_thresholds_refuse_what_they_do_not_cover():
    with pytest.raises(ValueError, match="independent arms"):
        fast.run(HARD, 0.05, 0.1, threshold="pairwise")
    with pytest.raises(ValueError, match="basis-only"):
        fast.run(HARD, 0.05, 0.1, threshold="kaufmann-koolen", algorithm=fast.algorithms.LeBAI(start="basis"))
    with pytest.raises(ValueError, match="needs sigma"):
        fast.run(HARD, 0.05, 0.1, algorithm="lebai", assume=fast.Gaussian())


def test_the_basis_start_skips_most_arms():
    instance = fast.Instance(fast.instances.sphere(2, 3000).arms, [9, 0], np.eye(2))
    result = fast.run(instance, 0.1, 0.1, algorithm=fast.algorithms.LeBAI(start="basis"), seed=0)
    assert result.certified
    assert result.samples < 100


def test_the_glr_certified_eps_is_the_edge_of_the_ellipsoid():
    result = fast.run(unit([1, 0.9, 0.5]), 0.01, 0.1, max_samples=400, seed=0, trace=True)
    widths = np.sqrt(2 * result.trace.boundary[-1] * (1 / result.counts + 1 / result.counts[result.answer]))
    assert result.certified_eps == pytest.approx(
        np.delete(result.means - result.means[result.answer] + widths, result.answer).max()
    )


def test_the_summary_matches_scipy():
    study = fast.simulate(unit([0.5, 0]), 0.49, 0.5, 400, threshold="heuristic-loglog", seed=0)
    errors = int((~study.correct).sum())
    assert errors > 0
    assert study.error_interval == pytest.approx(stats.binomtest(errors, 400).proportion_ci(method="wilson"))
    assert study.summary()["standard_error"] == pytest.approx(stats.sem(study.samples))
    assert (
        list(study.to_frame()["samples"]) == list(study.to_frame("polars")["samples"]) == list(study.counts.sum(axis=1))
    )


def test_a_sequence_of_instances():
    instances = [unit([1, 0]), unit([0, 0, 1]), unit([0, 1])]
    assert fast.simulate(instances, 0.1, 1e-4, seed=0).answers.tolist() == [0, 2, 1]
    study = fast.simulate(instances, 0.1, 1e-4, 50, seed=0)
    assert study.counts.shape == (150, 3)
    assert study.replay(-1).samples == study.samples[-1]
    with ThreadPoolExecutor(2) as executor:
        assert fast.simulate(instances, 0.1, 1e-4, 50, executor=executor, seed=0) == study


def test_compare():
    table = fast.compare(
        HARD, 0.05, 0.1, ["lebai", "batched"], 200, threshold="heuristic-paper", seed=0, **MULTIPLICATIVE
    )
    frame = table.to_frame().set_index("algorithm")
    assert frame["proved"].to_dict() == {"lebai": False, "batched": True}
    assert frame["lower_bound"].iloc[0] == pytest.approx(28.05509 * np.log(10), rel=1e-3)
    assert (
        frame.loc["lebai", "mean"]
        == fast.simulate(HARD, 0.05, 0.1, 200, threshold="heuristic-paper", seed=0, **MULTIPLICATIVE).mean
    )
    assert "lower_bound" not in fast.compare(unit([0.2, 0.8], fast.Bernoulli()), 0.1, 0.1, ["lebai"], 5).columns


def test_a_test_is_proved_even_if_no_run_stops():
    table = fast.compare(HARD, 0.05, 0.1, ["batched", "lebai"], 3, max_samples=10, threads=1, seed=0)
    assert (table.columns["stopped"], table.columns["proved"]) == ([0, 0], [True, True])
    assert [box.get_facecolor() for box in table.plot().patches] == [colors.to_rgba("tab:blue")] * 2
    pyplot.close("all")


@pytest.mark.parametrize(
    "options",
    [
        *({"algorithm": name} for name in fast.algorithms.BY_NAME),
        *({"threshold": name} for name in get_args(ThresholdName)),
        {"algorithm": fast.algorithms.LinGapE(stopping="original")},
    ],
    ids=str,
)
def test_a_proved_test_is_one_whose_stops_are_certified(options):
    study = fast.simulate(unit([3, 0]), 0.1, 0.1, 1, 1, seed=0, **options)
    assert study.stopped.all()
    assert study.proved == study.certified.all()


def test_arrays_that_are_unpickled_out_of_alignment(monkeypatch):
    def misaligned(value):
        buffers = []
        stream = pickle.dumps(value, 5, buffer_callback=buffers.append)
        return pickle.loads(stream, buffers=[memoryview(b" " + buffer.raw())[1:] for buffer in buffers])

    def table(values, names, make=fast._core.Table):
        assert values.flags.aligned
        return make(values, names)

    monkeypatch.setattr(fast._core, "Table", table)
    instance, options = fast.Instance(np.eye(2), [1, 0], np.tri(2)), fast.Options({"x": [1, 2]}, "x")
    assert not misaligned(options).features.flags.aligned
    assert misaligned(instance) == instance
    assert fast.Instance(misaligned(options), [1, 0]) == fast.Instance(options, [1, 0])


@pytest.mark.timeout(20)
def test_a_shutdown_that_cancels_the_work_ends_the_study():
    executor, release = ThreadPoolExecutor(1), threading.Event()
    executor.submit(release.wait, 20)
    futures = recording(executor)

    def shut_down():
        while len(futures) < 8:
            time.sleep(0.002)
        executor.shutdown(wait=False, cancel_futures=True)
        release.set()

    threading.Thread(target=shut_down, daemon=True).start()
    with pytest.raises(CancelledError):
        fast.simulate(HARD, 0.05, 0.1, 8, executor=executor)


def test_a_progress_bar_shows_only_when_wanted(capfd):
    fast.simulate(HARD, 0.05, 0.1, 100)
    assert capfd.readouterr().err == ""
    fast.simulate(HARD, 0.05, 0.1, 100, progress=True)
    assert "/100 runs" in capfd.readouterr().err


@pytest.mark.linux
def test_memory_does_not_grow_with_the_rounds():
    code = """
        import resource
        tied, peak = fast.Instance(np.eye(3), [1, 1, 1]), lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        fast.run(tied, 0, 1e-12, max_samples=1000, seed=0)
        before = peak()
        print(fast.run(tied, 0, 1e-12, max_samples=3 * 10**6, seed=0).samples, peak() / before)
    """
    samples, growth = python(code).split()
    assert (int(samples), float(growth)) == (3 * 10**6, pytest.approx(1, abs=0.02))


def long_study(**options):
    return fast.simulate(HARD, 0.01, 0.1, 6000, seed=5, **options)


@pytest.fixture(scope="module")
def expected():
    return long_study(threads=1)


def kill_when(is_ready, process):
    def wait_and_kill():
        deadline = time.monotonic() + 60
        while not is_ready() and time.monotonic() < deadline:
            time.sleep(0.002)
        os.kill(process, signal.SIGKILL)

    thread = threading.Thread(target=wait_and_kill)
    thread.start()
    return thread


def recording(executor):
    """The futures that `executor` hands out from now on."""
    futures, submit = [], executor.submit
    executor.submit = lambda *job: futures.append(submit(*job)) or futures[-1]
    return futures


@pytest.mark.linux
def test_a_process_pool(expected):
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert long_study(executor=pool) == expected
        worker, futures = pool.submit(os.getpid).result(), recording(pool)
        killer = kill_when(lambda: any(future.done() for future in futures), worker)
        with pytest.warns(UserWarning, match="the executor broke"):
            assert long_study(executor=pool) == expected
        killer.join()


@pytest.mark.linux
def test_a_dask_cluster(expected):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert long_study(executor=client.get_executor()) == expected
        executor, worker, unfinished = (
            client.get_executor(pure=False),
            next(iter(client.run(os.getpid).values())),
            [],
        )
        futures = recording(executor)

        def is_midway():
            unfinished[:] = [future for future in futures if not future.done()]
            return len(unfinished) < len(futures)

        killer = kill_when(is_midway, worker)
        assert long_study(executor=executor) == expected
        killer.join()
        assert unfinished
