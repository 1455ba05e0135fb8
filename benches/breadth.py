"""Every algorithm, rule, threshold and noise model, through every interface, on problems of many shapes."""

from timing import rounds_of, seconds_each, table, unit_vectors  # isort: skip

import numpy as np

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
        "a run and its certified_eps and limits": whole(lambda seed: batched(instance)(seed).__getstate__()),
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


if __name__ == "__main__":
    rows = (
        [label, *(quick(rounds_of(instance, 1000, eps, **options)) for instance, eps in SHAPES.values())]
        for label, options in VARIANTS.items()
    )
    table(["µs a round", *SHAPES], rows)
    works = [interfaces(*shape) for shape in SHAPES.values()]
    table(["µs", *SHAPES], ([label, *(quick(work[label]) for work in works)] for label in works[0]))
