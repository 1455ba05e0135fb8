"""Every algorithm, rule, threshold and noise model, through every interface, on problems of many shapes.

Usage: python benches/breadth.py [rules] [calls] [features], to print only those tables.
"""

from timing import rounds_of, seconds_each, table, timed, unit_vectors  # isort: skip

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lepsbai_fast as fast

SHAPES = {
    "d=3 K=5": (fast.instances.sphere(3, 5, 1), 0.02),
    "d=7 K=31": (fast.instances.sphere(7, 31, 1), 0.02),
    "d=13 K=40 Z=300": (
        fast.Instance(unit_vectors(40, 13, 1), unit_vectors(1, 13, 2)[0], unit_vectors(300, 13, 3)),
        0.02,
    ),
    "d=5 K=100, 60 good": (fast.Instance(unit_vectors(100, 5, 1), [0.02, 0, 0, 0, 0]), 0.02),
    "K=d=200": (fast.Instance(np.eye(200), np.linspace(1, 0, 200)), 0.02),
    "d=33 K=500": (fast.instances.sphere(33, 500, 1), 0.02),
}
COUNTS = [27, 270, 2700]
VARIANTS = {
    **{name: {"algorithm": name} for name in fast.algorithms.BY_NAME if name != "batched"},
    **{f"recommend={rule}": {"recommend": rule} for rule in ("greedy", "furthest")},
    **{f"threshold={name}": {"threshold": name} for name in ("kaufmann-koolen", "heuristic-paper")},
    "bonus=theorem": {"algorithm": fast.algorithms.LeBAI(bonus="theorem")},
}


def quick(work) -> float:
    return 1e6 * seconds_each(work, 0.03, 2)


def with_noise(instance: fast.Instance, noise) -> fast.Instance:
    """The same problem with an intercept, so that its means lie in (0, 1)."""
    arms, answers = (np.c_[rows, np.ones(len(rows))] for rows in (instance.arms, instance.answers))
    if len(instance.arms) == len(instance.mu):
        return fast.Instance(instance.arms, 0.1 + 0.8 * instance.mu, noise=noise)
    return fast.Instance(arms, [*0.4 * instance.mu, 0.5], answers, noise)


def live(instance: fast.Instance, eps: float, **options):
    means, rng = instance.arms @ instance.mu, np.random.default_rng(0)

    def work(seed: int) -> float:
        experiment = fast.Experiment(
            instance.arms, eps, 1e-100, instance.noise, instance.answers, seed=seed, exact_model=True, **options
        )
        for noise in rng.standard_normal(1000):
            arms = experiment.ask(1).arms
            experiment.tell(arms, means[arms] + noise)
        return 1000

    return work


def whole(call):
    return lambda seed: call(seed) is not None


def interfaces(instance: fast.Instance, eps: float) -> dict[str, object]:
    means, rng = instance.arms @ instance.mu, np.random.default_rng(0)
    coin = with_noise(instance, fast.Bernoulli())

    def batched(problem: fast.Instance, algorithm="batched", **options):
        return lambda seed: fast.run(problem, eps, 0.05, algorithm=algorithm, seed=seed, **options)

    def measure(arms: np.ndarray) -> np.ndarray:
        return means[arms] + rng.standard_normal(len(arms))

    scores = rng.random((1000, len(means))) < np.clip(0.5 + 0.3 * means, 0, 1)
    return {
        "lebai, Bernoulli: a round": rounds_of(coin, 1000, eps, algorithm="lebai"),
        "ask(1) and tell, lebai": live(instance, eps, algorithm="lebai"),
        "ask(1) and tell, batched": live(instance, eps),
        "batched: a run": whole(batched(instance)),
        "batched, unknown σ: a run": whole(batched(instance, assume=fast.Gaussian())),
        "batched, Bernoulli: a run": whole(batched(coin)),
        "batched, the formula only guides: a run": whole(
            batched(fast.Instance(instance.arms, instance.mu), exact_model=False)
        ),
        "batched, three batches: a run": whole(batched(instance, fast.algorithms.Batched(max_batches=3))),
        "batched, Top(3): a run": whole(batched(instance, question=fast.Top(3))),
        "batched, Above(0.5): a run": whole(batched(instance, question=fast.Above(0.5))),
        "a race on 1,000 items": whole(batched(fast.Instance.from_scores(scores))),
        "a run, and every field of its result": whole(lambda seed: batched(instance)(seed).__getstate__()),
        "a run in a study, Top(3)": lambda seed: len(
            fast.simulate(instance, eps, 0.05, 4, threads=1, question=fast.Top(3), seed=seed).samples
        ),
        "identify": whole(
            lambda seed: fast.identify(
                measure,
                instance.arms,
                5 * eps,
                0.05,
                instance.noise,
                answers=instance.answers,
                exact_model=True,
                seed=seed,
            )
        ),
        "characteristic_time": whole(lambda _: fast.characteristic_time(instance, eps)),
    }


def conditions(count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Three factors of a laboratory screen, with effects that nearly add."""
    rng, side = np.random.default_rng(count), round(count ** (1 / 3))
    cells = np.indices([side, side, -(-count // side**2)]).reshape(3, -1)[:, :count]
    table = pd.DataFrame({name: [f"{name}{level}" for level in row] for name, row in zip("abc", cells, strict=True)})
    return table, 50 + rng.normal(0, 5, (3, count))[np.arange(3)[:, None], cells].sum(0) + rng.normal(0, 1, count)


def laboratory(count: int, folder: Path):
    table, means = conditions(count)
    rng, options = np.random.default_rng(0), fast.Options(table, "a + b + c")
    experiment = fast.Experiment(options, 0.5, 0.05, fast.Gaussian(), seed=0)

    def plate(experiment: fast.Experiment) -> None:
        sheet = experiment.ask(4 * count).to_frame()
        experiment.tell(sheet.assign(value=rng.normal(means[sheet["arm"]], 8)))

    yield "five worksheets", lambda: [plate(experiment) for _ in range(5)]
    yield "a result's message, with its forecast", lambda: experiment.result().message
    yield "its table of gaps", lambda: experiment.result().to_frame()
    yield "its report", lambda: experiment.result().report(folder / "report.html")
    yield "save and load", lambda: fast.Experiment.load(experiment.save(folder / "e.json") or folder / "e.json")
    yield "correct", lambda: experiment.correct(experiment.to_frame().head(3).assign(value=50.0))
    yield "add_options", lambda: experiment.add_options(pd.DataFrame({"a": ["new"], "b": ["b0"], "c": ["c0"]}))
    yield "retire", lambda: experiment.retire(0)
    yield "plan, one rehearsal", lambda: fast.plan(options, 2, 0.05, fast.Gaussian(), means, sigma=8, runs=1, seed=0)


def web_test(count: int, _: Path):
    rng = np.random.default_rng(0)
    rates, options = rng.uniform(0.02, 0.03, count), fast.Options([f"page {at}" for at in range(count)])
    experiment = fast.Experiment(options, 1e-4, 0.05, fast.Bernoulli(), question=fast.Best(control="page 0"))

    def day() -> None:
        visitors = rng.multinomial(100 * count, experiment.ask_shares().shares)
        experiment.tell_totals(visitors, rng.binomial(visitors, rates))

    yield "30 days of shares and totals", lambda: [day() for _ in range(30)]
    yield "its lifts", lambda: experiment.result().lifts


def race(count: int, _: Path):
    rng, options = np.random.default_rng(0), fast.Options([f"model {at}" for at in range(count)])
    scores = rng.random((1000, 1)) + rng.normal(0, 0.2, (1000, count)) < rng.uniform(0.3, 0.8, count)
    score, rest = lambda arms, items: scores[items, arms], (options, 0.01, 0.05, fast.Bernoulli())
    yield "identify on 1,000 shared items", lambda: fast.identify(score, *rest, items=1000, seed=0).gaps


def command_line(count: int, folder: Path):
    def lepsbai(line: str) -> bytes:
        return subprocess.check_output([sys.executable, "-m", "lepsbai_fast", *line.split()], cwd=folder)

    def fill() -> None:
        sheet = pd.read_csv(folder / "sheet.csv")
        sheet.assign(value=np.random.default_rng(0).normal(means[sheet["arm"]], 8)).to_csv(
            folder / "sheet.csv", index=False
        )

    table, means = conditions(count)
    table.to_csv(folder / "options.csv", index=False)
    yield "lepsbai --version", partial(lepsbai, "--version")
    yield "lepsbai new", partial(lepsbai, "new c.json --options options.csv --formula a+b+c --eps 0.5 --noise gaussian")
    yield "lepsbai ask", lambda: (folder / "sheet.csv").write_bytes(lepsbai(f"ask c.json --size {10 * count}"))
    fill()
    for line in ("tell c.json sheet.csv", "status c.json", "report c.json c.html"):
        yield f"lepsbai {line.split()[0]}", partial(lepsbai, line)
    yield (
        "lepsbai analyse",
        partial(lepsbai, "analyse sheet.csv --by name --value value --eps 0.5 --noise gaussian --fixed-design"),
    )


def features(count: int) -> dict[str, float]:
    """Milliseconds for each step of each job. A step builds on those before it, so it is timed once."""
    with tempfile.TemporaryDirectory() as folder:
        steps = (step for job in (laboratory, web_test, race, command_line) for step in job(count, Path(folder)))
        return {label: 1e3 * timed(step) for label, step in steps}


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["rules", "calls", "features"]
    if "rules" in wanted:
        rows = (
            [label, *(quick(rounds_of(instance, 1000, eps, **options)) for instance, eps in SHAPES.values())]
            for label, options in VARIANTS.items()
        )
        table(["µs a round", *SHAPES], rows)
    if "calls" in wanted:
        works = [interfaces(*shape) for shape in SHAPES.values()]
        table(["µs", *SHAPES], ([label, *(quick(work[label]) for work in works)] for label in works[0]))
    if "features" in wanted:
        # The first pass pays for the imports.
        _, *columns = map(features, [8, *COUNTS])
        header = ["ms", *(f"{count:,} options" for count in COUNTS)]
        table(header, ([label, *(column[label] for column in columns)] for label in columns[0]))
