"""The headline ratios, each between two timings of this run."""

from timing import rounds_of, seconds_each, table, unit_vectors  # isort: skip

import resource
import subprocess
import sys

import numpy as np

import lepsbai_fast as fast
from lepsbai_fast import reference

HARD, MULTIPLICATIVE = fast.instances.hard(), {"optimality": "multiplicative"}


def once(call) -> float:
    return seconds_each(lambda _: call() is not None, 1e-9 + 1e-4, 3)


def many_answers(count: int = 100_000) -> fast.Instance:
    arms = unit_vectors(200, 20, 0)
    return fast.Instance(arms, arms[0], unit_vectors(count, 20, 1))


def shapes():
    for d, arms in [
        (2, 4),
        (3, 7),
        (4, 8),
        (4, 9),
        (5, 8),
        (8, 20),
        (9, 20),
        (12, 20),
        (13, 21),
        (16, 200),
        (17, 200),
        (20, 200),
        (25, 200),
        (49, 2001),
        (50, 2000),
    ]:
        seconds = seconds_each(rounds_of(fast.instances.sphere(d, arms, 3), 1500))
        yield d, arms, 1e9 * seconds, 1e-9 * arms * d * (d + 1) / seconds


def calls():
    yield (
        "`run` on the hard instance, µs",
        1e6 * seconds_each(lambda seed: fast.run(HARD, 0.05, 0.1, seed=seed, **MULTIPLICATIVE).samples > 0),
    )
    yield (
        "5,000 of them through `simulate`, ms",
        1e3 * once(lambda: fast.simulate(HARD, 0.05, 0.1, **MULTIPLICATIVE)),
    )

    def ask_and_tell(seed: int) -> float:
        experiment = fast.Experiment(
            HARD.arms, 0.05, 1e-100, HARD.noise, algorithm="lebai", seed=seed, **MULTIPLICATIVE
        )
        values = (HARD.arms @ HARD.mu + np.random.default_rng(seed).standard_normal((2000, 1)))[:, :, None]
        for row in values:
            arms = experiment.ask(1).arms
            experiment.tell(arms, row[arms[0]])
        return len(values)

    yield "`ask(1)` and `tell` under LεBAI on it, µs", 1e6 * seconds_each(ask_and_tell)


def ratios():
    pairs = [[once(lambda n=n: fast.simulate(HARD, 0.01, 0.1, 2000, n, seed=0)) for n in (1, 2)] for _ in range(6)]
    one, two = np.min(pairs, axis=0).tolist()
    yield "`simulate`, one thread over two", one, two
    for d, arms, tolerance in [(20, 200, 1e-6), (50, 2000, 1e-4)]:
        instance = fast.instances.sphere(d, arms)
        model = reference.Model(instance.arms, instance.arms, 0.05)
        slow = seconds_each(
            lambda _, i=instance, m=model, t=tolerance: bool(reference.characteristic_bracket(m, i.mu, 0, t)),
            1e-4,
            2,
        )
        ours = once(lambda i=instance, t=tolerance: fast.characteristic_time(i, 0.05, tolerance=t))
        yield f"`characteristic_time` at d = {d}, K = {arms}, to {tolerance}: NumPy over ours", slow, ours
    instance, times, counts = many_answers(), [], []
    for screening in (False, True):
        options = {"algorithm": fast.algorithms.LeBAI(screening=screening), "max_samples": 5200}
        fast.run(instance, 0.05, 0.01, seed=0, **options)
        times.append(
            seconds_each(
                lambda _, o=options: counts.append(fast.run(instance, 0.05, 0.01, seed=1, **o).counts) or 5000,
                1e-4,
                2,
            )
        )
    assert all(np.array_equal(counts[0], other) for other in counts), "screening changed a decision"
    yield "a round with 100,000 answers: full scan over screened", *times

    def batched(gap: float) -> float:
        problem = fast.Instance(np.eye(5), gap * np.array([1, 0, -0.5, -1, -2]))
        return seconds_each(lambda seed: fast.run(problem, gap / 10, 0.05, algorithm="batched", seed=seed).certified)

    yield "Batched: a run of about 10⁹ samples over one of 10³", batched(2.5e-4), batched(0.25)


def tenfold():
    def growth(make) -> tuple[float, float]:
        return tuple(seconds_each(lambda seed, work=work: work(seed) > 0, 0.05, 3) for work in map(make, (10, 1)))

    answers = unit_vectors(100, 10, 1)
    yield (
        "arms: 3,000 over 300",
        *growth(lambda n: rounds_of(fast.Instance(unit_vectors(300 * n, 10, 0), answers[0], answers), 2000)),
    )
    yield "answers: 100,000 over 10,000", *growth(lambda n: rounds_of(many_answers(10_000 * n), 2000))
    yield "rounds: 10⁶ over 10⁵", *growth(lambda n: rounds_of(HARD, 100_000 * n))
    yield (
        "runs: 20,000 over 2,000",
        *growth(lambda n: lambda seed: len(fast.simulate(HARD, 0.05, 0.1, 2000 * n, seed=seed))),
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        result = fast.run(many_answers(), 0.05, 0.01, algorithm="batched", seed=0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        sys.exit(
            print(f"\nBatched with 100,000 answers: {result.samples:,} samples, {peak:.0f} MB for the whole process")
        )
    print(f"instruction set: {fast.instruction_set()}", flush=True)
    subprocess.run([sys.executable, __file__, "memory"], check=True)
    table(["d", "K", "ns a LεBAI round", "plain multiply-adds a ns"], shapes())
    table(["call", "time"], calls())
    for title, rows in [("ratio", ratios()), ("ten times the", tenfold())]:
        table(
            [title, "ms", "ms", "ratio"],
            ((label, 1e3 * slow, 1e3 * quick, slow / quick) for label, slow, quick in rows),
        )
