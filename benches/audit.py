"""Tries to catch each method erring more often than δ, on instances where every other answer is wrong by a hair.

Run it for the full audit; the tests run a small one.
"""

from timing import table  # isort: skip

import math
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

import lepsbai_fast as fast

HAIR = 1e-4
OWN_SIGMAS = {"assume": fast.Gaussian(), "exact_model": False}


@dataclass
class Edge:
    """Answer 0 is the best, and the others are just more than `eps` behind."""

    label: str
    instance: fast.Instance
    eps: float
    options: dict = field(default_factory=dict)

    def gaps(self) -> np.ndarray:
        means = self.instance.answers @ self.instance.mu
        return (means[0] - means) / (means[0] if "optimality" in self.options else 1)


def independent(arms: int, noise=None, best: float = 0.5, eps: float = 0.5, **options) -> Edge:
    means = np.r_[best, np.full(arms - 1, best * (1 - eps) - HAIR if "optimality" in options else best - eps - HAIR)]
    noise = noise or fast.Gaussian(1.0)
    kind = (
        "unknown σ"
        if "assume" in options
        else "σ = 1"
        if isinstance(noise, fast.Gaussian)
        else getattr(noise, "shape", f"rate {best}")
    )
    return Edge(
        f"K = {arms}, {kind}{', multiplicative' * ('optimality' in options)}",
        fast.Instance(np.eye(arms), means, noise=noise),
        eps,
        options,
    )


def unequal(arms: int, is_best_wild: bool) -> Edge:
    """Each arm has its own unknown σ: that of the best is ten times the others', or a tenth."""
    sigma = np.r_[2.0, np.full(arms - 1, 0.2)] if is_best_wild else np.r_[0.2, np.full(arms - 1, 2.0)]
    edge = independent(arms, fast.Gaussian(sigma), **OWN_SIGMAS)
    return replace(edge, label=f"K = {arms}, the best {'wild' if is_best_wild else 'calm'}")


def linear(transductive: bool, noise=None, **options) -> Edge:
    """Twenty answers in five dimensions, with an intercept: the first coordinate is the effect."""
    rng = np.random.default_rng(0)
    answers = np.c_[np.r_[0.5, np.full(19, -HAIR)], rng.uniform(-1, 1, (20, 3)), np.ones(20)]
    arms = np.c_[rng.uniform(0, 0.5, 12), rng.uniform(-1, 1, (12, 3)), np.ones(12)] if transductive else answers
    instance = fast.Instance(arms, [0.4, 0, 0, 0, 0.3], answers, noise or fast.Gaussian(0.5))
    kind = "unknown σ" if "assume" in options else getattr(noise, "shape", "σ = 0.5")
    return Edge(f"{'transductive' if transductive else 'linear'}, {kind}", instance, 0.2, options)


def crowd() -> Edge:
    """So many answers that Batched plans by some of them, and scores the rest only before a stop."""
    rng = np.random.default_rng(0)
    answers = np.c_[np.r_[0.5, np.full(1199, -HAIR)], rng.uniform(-1, 1, (1200, 2))]
    return Edge("1,200 answers", fast.Instance(np.eye(3), [1, 0, 0], answers), 0.5, {"algorithm": "batched"})


def edges(sizes=(2, 10, 50)) -> Iterator[Edge]:
    unknown = {"assume": fast.Gaussian()}
    for arms in sizes:
        yield independent(arms)
        yield independent(arms, **unknown)
        yield unequal(arms, True)
        yield unequal(arms, False)
        yield independent(arms, fast.Bernoulli(), 0.1, 0.05)
        for shape in ("two-point", "skewed"):
            yield independent(arms, fast.Bounded(0, 1, shape), 0.6, 0.2)
    yield independent(sizes[0], best=1.0, optimality="multiplicative")
    yield replace(linear(False, exact_model=False, **unknown), label="linear, the formula only guides")
    for transductive in (False, True):
        yield linear(transductive)
        yield linear(transductive, **unknown)
        yield linear(transductive, fast.Bounded(0, 1, "skewed"))


def other_questions() -> Iterator[Edge]:
    """Every answer that must not be chosen, or must not be left out, is just beyond ε."""
    for noise, extra in [(fast.Gaussian(0.5), {}), (fast.Bernoulli(), {}), (fast.Gaussian(0.5), OWN_SIGMAS)]:
        for question, means in [
            (fast.Best(control=1), [0.6, 0.55, 0.55 - HAIR, 0.55 - HAIR, 0.4 - HAIR]),
            (fast.Best(control=1), [0.7, 0.5 - HAIR, 0.5 - HAIR]),
            (fast.Top(2), [0.7, 0.7, *[0.5 - HAIR] * 4]),
            (fast.Above(0.5), [0.7 + HAIR, 0.3 - HAIR] * 3),
            (fast.Above(option=0), [0.5, *[0.7 + HAIR, 0.3 - HAIR] * 2]),
        ]:
            instance = fast.Instance(np.eye(len(means)), means, noise=noise)
            yield Edge(
                f"{question}, K = {len(means)}, {extra.get('assume', noise)}",
                instance,
                0.2,
                {"question": question, **extra},
            )


def race_error_rate(options: int, claim: str, delta: float, runs: int) -> float:
    """Every other option is wrong by one item of 400, or its source by a hair. Replies come late and in any order."""

    def is_wrong(seed: int) -> bool:
        rng = np.random.default_rng(seed)
        if claim == "list":
            scores = rng.permuted(np.arange(400) < np.r_[240, [199] * (options - 1)][:, None], axis=1)
        else:
            means = np.r_[0.6, [0.5 - HAIR] * (options - 1)][:, None]
            scores = (
                rng.random((options, 400)) < means if claim == "population" else rng.normal(means, 0.4, (options, 400))
            )
        noise = fast.Gaussian() if claim == "Gaussian" else fast.Bernoulli()
        race = fast.Experiment(np.eye(options), 0.1, delta, noise, items=400, population=claim != "list", seed=seed)
        while not race.done:
            batch = race.ask(30 * options)
            # The scores that flatter a wrong option come first.
            values = scores[batch.arms, batch.items]
            for part in np.array_split(np.argsort(np.where(batch.arms == 0, values, -1.0 * values)), 3):
                race.tell(batch.arms[part], values[part], items=batch.items[part])
        return race.result().certified and race.result().answer != 0

    return float(np.mean([is_wrong(seed) for seed in range(runs)]))


def methods(edge: Edge) -> Iterator[tuple[str, dict]]:
    yield "batched", {"algorithm": "batched"}
    if "optimality" not in edge.options:
        for most in (2, 5):
            yield f"batched, {most} batches", {"algorithm": fast.algorithms.Batched(max_batches=most)}
    if "assume" not in edge.options:
        thresholds = ["log-det", "kaufmann-koolen"] + ["pairwise"] * (len(edge.instance.arms) == len(edge.instance.mu))
        for threshold in thresholds:
            yield threshold, {"algorithm": "lingape", "threshold": threshold}


def error_rate(edge: Edge, delta: float, runs: int, **options) -> float:
    return fast.simulate(edge.instance, edge.eps, delta, runs, seed=0, **edge.options, **options).error_rate


def miss_rate(edge: Edge, delta: float, runs: int, **options) -> float:
    """How often the certified ε is below the pick's true gap, at budgets from tiny to ample."""
    gaps, arms = edge.gaps(), len(edge.instance.arms)

    def misses(seed: int) -> bool:
        budget = arms * 2 ** (1 + seed % 7)
        result = fast.run(edge.instance, edge.eps, delta, max_samples=budget, seed=seed, **edge.options, **options)
        return result.answer != 0 and result.certified_eps < gaps[result.answer]

    with ThreadPoolExecutor(2) as pool:
        return float(np.mean(list(pool.map(misses, range(runs)))))


def table_miss_rate(edge: Edge, delta: float, runs: int) -> float:
    """As `miss_rate`, on independent arms, with the budget in one to eight plates or as one finished table."""
    instance, gaps, arms = edge.instance, edge.gaps(), len(edge.instance.arms)

    def misses(seed: int) -> bool:
        rng, plates, each = np.random.default_rng(seed), seed % 9, 4 ** (1 + seed % 4)

        def measure(asked):
            means = instance.mu[asked]
            return (
                rng.random(len(asked)) < means
                if instance.noise == fast.Bernoulli()
                else rng.normal(means, np.broadcast_to(instance.noise.sigma, arms)[asked])
            )

        noise, budget = edge.options.get("assume", instance.noise), plates * each * arms or None
        experiment = fast.Experiment(instance.arms, edge.eps, delta, noise, max_samples=budget, seed=seed)
        if not plates:
            experiment.add_batch(asked := np.arange(arms).repeat(each), measure(asked), fixed_design=True)
        while plates and not experiment.done:
            experiment.tell(asked := experiment.ask(each * arms).arms, measure(asked))
        return experiment.result().certified_eps < gaps[experiment.result().answer]

    return float(np.mean([misses(seed) for seed in range(runs)]))


def table_edges() -> list[Edge]:
    return [
        independent(2),
        independent(6),
        unequal(3, True),
        unequal(3, False),
        independent(2, fast.Bernoulli(), 0.9, 0.05),
    ]


def passes(rate: float, delta: float, runs: int) -> bool:
    """False if the rate is more than three standard errors above δ."""
    return rate <= delta + 3 * math.sqrt(delta * (1 - delta) / runs)


def main(runs: int = 2000) -> bool:
    worst: dict[str, list[float]] = {}
    held = True
    for edge in edges():
        for method, options in methods(edge):
            # A GLR run on many arms with bounded outcomes takes up to a million rounds.
            is_slow = (
                not method.startswith("batched")
                and len(edge.instance.arms) > 2
                and not isinstance(edge.instance.noise, fast.Gaussian)
            )
            count = runs // 20 if is_slow else runs
            rates = [
                measure(edge, delta, count, **options) for measure in (error_rate, miss_rate) for delta in (0.1, 0.3)
            ]
            held &= all(passes(rate, delta, count) for rate, delta in zip(rates, (0.1, 0.3) * 2, strict=True))
            worst[method] = np.maximum(worst.get(method, 0), rates).tolist()
            print(f"{edge.label:32} {method:16}", *(f"{rate:.4f}" for rate in rates), flush=True)
    table(
        ["test", "errors, δ = 0.1", "errors, δ = 0.3", "misses, δ = 0.1", "misses, δ = 0.3"],
        ([name, *rates] for name, rates in worst.items()),
    )
    others = {"other questions": [partial(error_rate, edge) for edge in other_questions()]}
    others["1,200 answers"] = [partial(error_rate, crowd())]
    others["few plates or one table: misses"] = [partial(table_miss_rate, edge) for edge in table_edges()]
    for claim in ("list", "population", "Gaussian"):
        others[f"shared items: {claim}"] = [partial(race_error_rate, options, claim) for options in (2, 10)]
    rates = {name: [max(rate(delta, runs) for rate in cases) for delta in (0.1, 0.3)] for name, cases in others.items()}
    held &= all(passes(low, 0.1, runs) and passes(high, 0.3, runs) for low, high in rates.values())
    table(["test", "errors, δ = 0.1", "errors, δ = 0.3"], ([name, *pair] for name, pair in rates.items()))
    loglog = [
        [
            name,
            *(
                error_rate(independent(arms), 0.1, runs, algorithm=name, threshold="heuristic-loglog")
                for arms in (2, 10, 50)
            ),
        ]
        for name in ("lingape", "lebai", "lett")
    ]
    table(["`heuristic-loglog`, δ = 0.1", "K = 2", "K = 10", "K = 50"], loglog)
    # Telling the algorithm half the true σ divides its threshold by four.
    sabotaged = error_rate(independent(10, assume=fast.Gaussian(0.5)), 0.1, runs, algorithm="batched")
    print(f"\nwith a threshold made four times too low, Batched errs in {sabotaged:.1%} of runs at δ = 0.1")
    return held and not passes(sabotaged, 0.1, runs)


if __name__ == "__main__":
    sys.exit(0 if main() else "the audit failed")
