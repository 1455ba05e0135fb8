"""Many simulated runs, on threads or on an executor."""

import copy
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from typing import Any

import numpy as np

from . import _core
from ._checks import check_executor, optional_whole, seed_or_random, whole
from ._instance import Instance, check_instance
from ._noise import Noise
from ._own_rule import block_size, drive
from ._progress import Watch, progress_bar
from ._questions import BEST, Question
from ._settings import Optimality, Recommend, Settings, Threshold
from ._study import Study
from .algorithms import Algorithm, Rule

Chunk = Callable[[], dict[str, Any]]


def simulate(
    instance: Instance | Sequence[Instance],
    eps: float,
    delta: float,
    runs: int | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    *,
    optimality: Optimality = "additive",
    minimize: bool = False,
    algorithm: str | Algorithm | None = None,
    threshold: Threshold = "auto",
    recommend: Recommend = "instantaneous-furthest",
    assume: Noise | None = None,
    max_samples: int | None = None,
    seed: int | None = None,
    exact_model: bool = True,
    question: Question = BEST,
    stop: bool = True,
) -> Study:
    """Repeats `run`. The study depends on the seed alone, and not on the threads or the executor, given like machines.

    Args:
        instance: One problem, or a sequence of them.
        runs: For each instance. By default 5,000 on a lone one, and one on each of a sequence.
        threads: By default all cores, or one for each task of an executor. A `Rule` of your own has one.
        executor: A `concurrent.futures.Executor` to spread the runs over. If it breaks, the rest runs here.
        progress: Whether to show a bar. By default one appears on long work in a terminal or a notebook.
        eps, delta, optimality, minimize, algorithm, threshold, recommend, assume, max_samples, seed, exact_model,
            question, stop: As for `run`.

    Example:
        >>> fast.simulate(fast.instances.hard(), 0.05, 0.1, runs=100, seed=0).error_rate < 0.1
        True
    """
    instances = tuple(map(check_instance, instance if isinstance(instance, Iterable) else [instance]))
    if not instances:
        raise ValueError("instance is an empty sequence")
    each = whole("runs", runs, 1) if runs is not None else 1 if isinstance(instance, Iterable) else 5000
    settings = Settings.among(locals())
    noise = instances[0].noise
    if assume is None and any(other.noise != noise for other in instances):
        raise ValueError("the instances differ in their noise; simulate them apart, or give assume=")
    total, seed, threads = each * len(instances), seed_or_random(seed), optional_whole("threads", threads, 1)
    _core.check_study(min(total, 2**63), max(len(other.arms) for other in instances))
    encoded = instances[0]._encode(settings)
    is_by_label = getattr(assume, "_labels", None) or question != BEST or instances[0]._scores is not None
    if is_by_label and any(other._encode(settings) != encoded for other in instances):
        raise ValueError("the instances order their arms differently, or differ in their items; simulate them apart")

    def chunk(start: int, end: int, threads: int | None, watch: Watch | None = None) -> Chunk:
        used = instances[start // each : (end - 1) // each + 1]
        return partial(_run_chunk, used, encoded, (start, end, each, seed), threads, watch)

    with progress_bar(total, "runs", progress) as watch:
        if isinstance(algorithm, Rule):
            blocks = [
                partial(
                    _run_block, copy.deepcopy(algorithm), it, encoded, seed, (start, min(start + size, (at + 1) * each))
                )
                for at, it in enumerate(instances)
                for size in [block_size(it.arms, it.answers)]
                for start in range(at * each, (at + 1) * each, size)
            ]
            columns = _spread(blocks, executor, watch) if executor else _joined([block(watch) for block in blocks])
        elif executor is None:
            columns = chunk(0, total, threads, watch)()
        else:
            count = min(total, max(64, min(total // 1000, 4096)))
            edges = [total * piece // count for piece in range(count + 1)]
            columns = _spread([chunk(start, end, threads or 1) for start, end in pairwise(edges)], executor, watch)
    return Study(**columns, seed=seed, instances=instances, _settings=settings)


def _run_chunk(
    instances: Sequence[Instance],
    settings: str,
    span: tuple[int, int, int, int],
    threads: int | None,
    watch: Watch | None,
) -> dict[str, Any]:
    return _core.study([instance._core for instance in instances], settings, span, threads, watch)


def _run_block(
    rule: Rule, instance: Instance, settings: str, seed: int, span: tuple[int, int], watch: Watch | None = None
) -> dict[str, Any]:
    runs, rng = (
        _core.Lockstep(_core.Simulation(instance._core, settings, True), seed, span, 0),
        np.random.default_rng([seed, span[0]]),
    )
    drive(
        rule,
        runs,
        instance.arms,
        instance.answers,
        span[1] - span[0],
        rng,
        watch and (lambda done: watch(span[0] + done)),
    )
    return runs.study()


def _spread(chunks: Sequence[Chunk], executor: Executor, watch: Watch) -> dict[str, Any]:
    """A pool that loses a worker breaks for good, so what it left undone is finished here."""
    check_executor(executor)
    futures, parts, done = {}, {}, 0
    # `as_completed` would wait for ever for the futures that a shutdown cancels.
    finished: SimpleQueue[Future[dict[str, Any]]] = SimpleQueue()
    try:
        for index, chunk in enumerate(chunks):
            futures[future := executor.submit(chunk)] = index
            future.add_done_callback(finished.put)
        for _ in chunks:
            future = finished.get()
            part = parts[futures[future]] = future.result()
            watch(done := done + len(part["samples"]))
    except BrokenExecutor:
        warnings.warn("the executor broke; the rest of the study runs in this process", stacklevel=3)
    except BaseException:
        # A broken pool fails its own futures, so only other errors cancel them.
        for future in futures:
            future.cancel()
        raise
    return _joined([parts.get(index) or chunk() for index, chunk in enumerate(chunks)])


def _joined(ordered: list[dict[str, Any]]) -> dict[str, Any]:
    arms = max(part["counts"].shape[1] for part in ordered)
    for part in ordered:
        part["counts"] = np.pad(part["counts"], [(0, 0), (0, arms - part["counts"].shape[1])])
    return {key: np.concatenate([part[key] for part in ordered]) for key in ordered[0]}
