"""One suite that every algorithm passes."""

import pickle

import numpy as np
import pytest

import lepsbai_fast as fast
from lepsbai_fast.algorithms import BY_NAME, BernoulliGrid, DecreasingGrid, Fixed, GeometricGrid, LeBAI, SpectralTaS
from support import assert_rate_at_most, finish, gaussian, unit

EXACT = [BY_NAME[name] for name in ("lazy-tas", "lingame", "dkm", "lingape", "xy-static", "xy-adaptive", "rage")]
PROVED = [
    *(make() for make in BY_NAME.values()),
    *(make(eps_aware=True) for make in EXACT),
    LeBAI(tracking="D"),
    LeBAI(forced_exploration=False),
    LeBAI(leader="furthest", bonus="theorem", mu_bound=5),
    LeBAI(start="basis"),
    LeBAI(update="lazy"),
    LeBAI(update="lazy", grid=BernoulliGrid()),
    LeBAI(update="sticky", grid=GeometricGrid()),
    LeBAI(update="sticky", grid=DecreasingGrid()),
    fast.algorithms.EpsTaS(tracking="C"),
    fast.algorithms.LeTT(slack=0.1),
    fast.algorithms.Batched(batch_size=7),
]
ORIGINAL = [make(stopping="original") for make in EXACT]
PATH = np.diag([1.0, 2, 2, 1]) - np.eye(4, k=1) - np.eye(4, k=-1)


def each(algorithms):
    return pytest.mark.parametrize("algorithm", algorithms, ids=repr)


@each([*PROVED, SpectralTaS(PATH, 0.3)])
def test_it_is_right_on_an_edge_instance(algorithm):
    study = fast.simulate(unit([0.5, -1e-4, -1e-4, -1e-4]), 0.5, 0.3, 300, algorithm=algorithm, seed=0)
    assert study.certified.all()
    assert_rate_at_most((~study.correct).sum(), 300, 0.3)


@each(PROVED)
@pytest.mark.parametrize(
    "goal", [{}, {"optimality": "multiplicative"}, {"optimality": "multiplicative", "minimize": True}]
)
def test_it_stops_with_answers_that_are_not_arms(algorithm, goal):
    rng = np.random.default_rng(1)
    arms, answers = (
        np.c_[np.ones(7), rng.standard_normal((7, 2))],
        np.c_[np.ones(11), rng.standard_normal((11, 2))],
    )
    instance = fast.Instance(arms, [3, 0.7, -0.4], answers, fast.Gaussian(rng.uniform(0.5, 1, 7)))
    study = fast.simulate(instance, 0.2, 0.01, 30, algorithm=algorithm, max_samples=10**6, seed=0, **goal)
    assert study.certified.all()
    assert_rate_at_most((~study.correct).sum(), 30, 0.01)


DEGENERATE = {
    "low rank": (fast.Instance([[1, 1, 0], [1, 0, 1], [2, 1, 1]], [0, 1, -2]), 0.1),
    "twins and zeros": (fast.Instance([[1, 0], [1, 0], [0, 0], [0, 1]], [1, 0], [[1, 0], [1, 0], [0, 1]]), 0),
    "tied": (unit([1, 1, 0]), 0.5),
    "raw units": (fast.Instance([[1, x, x * x] for x in (0, 50, 100, 200, 400)], [0, 0.02, -5e-5]), 0.2),
    "tiny": (unit([1e-9, 0], fast.Gaussian(1e-9)), 1e-10),
    "huge": (unit([1e9, 0], fast.Gaussian(1e9)), 1e8),
    "one arm": (fast.Instance([[2]], [1], [[1], [2], [-1]]), 0.1),
    "one answer": (fast.Instance(np.eye(2), [1, 0], [[1, 1]]), 0),
    "bernoulli": (unit([0, 1, 0.5], fast.Bernoulli()), 0.1),
}


@each([*PROVED, *ORIGINAL])
@pytest.mark.parametrize("name", DEGENERATE)
def test_it_survives_degenerate_input(algorithm, name):
    instance, eps = DEGENERATE[name]
    if name == "tied" and algorithm in ORIGINAL and algorithm.name != "lingape":
        with pytest.raises(ValueError, match="are tied"):
            fast.run(instance, eps, 0.01, algorithm=algorithm)
        return
    result = fast.run(instance, eps, 0.001, algorithm=algorithm, max_samples=10**6, seed=0)
    assert (result.status, result.correct, result.certified) == ("stopped", True, algorithm not in ORIGINAL)
    assert not np.isnan([*result.estimate, *result.limits.flat, result.certified_eps]).any()
    assert result == fast.run(instance, eps, 0.001, algorithm=algorithm, max_samples=10**6, seed=0)


@each([algorithm for algorithm in [*PROVED, *ORIGINAL, SpectralTaS(PATH, 2)] if algorithm.name != "fixed"])
def test_it_runs_live_and_resumes_from_a_saved_state(algorithm):
    arms = np.eye(4) if algorithm.name == "spectral-tas" else [[1, 0], [0, 1], [0.5, 0.5], [-1, 0.2]]
    means = [1, 0, 0.5, 0.2] if algorithm.name == "spectral-tas" else [1, 0, 0.5, -1]

    def go(interrupted):
        experiment = fast.Experiment(arms, 0.1, 0.01, fast.Gaussian(1), algorithm=algorithm, seed=3)
        measure, out = gaussian(means, 1, 0), []
        for size in [5, 1, 3, 1, 1, 8, 2]:
            out.append(experiment.ask(size))
            if len(out) > 1:
                batch = out.pop(0)
                experiment.tell(batch.arms, measure(batch.arms), batch)
        if interrupted:
            experiment = pickle.loads(pickle.dumps(experiment))
        experiment.tell(out[0].arms, measure(out[0].arms), out[0])
        assert finish(experiment, measure).answer == 0
        return experiment

    assert go(False) == go(True)


# These two draw at random in every round, and a checkpoint starts a new stream.
DRAWING = [BY_NAME["lin-ttts"](), LeBAI(update="lazy", grid=BernoulliGrid())]
SEQUENTIAL = [it for it in [*PROVED, *ORIGINAL] if it.name not in ("batched", "fixed")]


@each([it for it in [*SEQUENTIAL, Fixed([1, 2, 3.3, 0.7]), SpectralTaS(PATH, 2)] if it not in DRAWING])
def test_checkpoints_lose_nothing_that_a_rule_has_learnt(algorithm):
    rng = np.random.default_rng(4)
    # The XY rules would have ties to draw among if the answers were the arms.
    arms, answers = (np.eye(4), None) if algorithm.name == "spectral-tas" else rng.standard_normal((2, 4, 3))
    instance = fast.Instance(arms, 0.1 * rng.random(arms.shape[1]), answers)
    run = fast.run(instance, 0.05, 1e-30, algorithm=algorithm, max_samples=1500, seed=0, trace="full")
    live = fast.Experiment(
        arms,
        0.05,
        1e-30,
        instance.noise,
        answers=answers,
        algorithm=algorithm,
        exact_model=True,
        model_check=False,
        seed=0,
    )
    steps, pulls, _, values, _ = run.trace.details["measurements"].T
    assert len(pulls) == 1500
    for step in np.unique(steps):
        assert sorted(live.ask().arms) == pulls[steps == step].tolist()
        live.tell(pulls[steps == step].astype(int), values[steps == step])
    assert b'"checkpoint"' in pickle.dumps(live)


@each(SEQUENTIAL)
def test_a_load_from_a_checkpoint_goes_on_identically_among_ties(algorithm):
    instance = fast.instances.factorial([2, 3, 3])
    experiment = fast.Experiment(instance.arms, 0.01, 1e-9, fast.Gaussian(5), algorithm=algorithm, seed=3)
    for size in [1, 40, 1, 1, 70, 3, 1] * 3:
        experiment.tell(arms := experiment.ask(size).arms, gaussian(instance.arms @ instance.mu, 5, size)(arms))
    loaded = pickle.loads(pickle.dumps(experiment))
    assert loaded.result().evidence == experiment.result().evidence
    assert loaded.ask(200).counts.tolist() == experiment.ask(200).counts.tolist()
    assert loaded == experiment


@pytest.mark.parametrize(
    ("algorithm", "options", "reason"),
    [
        (SpectralTaS(np.eye(4), 9), {"instance": fast.instances.hard()}, "independent arms"),
        (SpectralTaS(PATH, 9), {"optimality": "multiplicative"}, "additive"),
        (SpectralTaS(PATH, 9), {"threshold": "pairwise"}, "pairwise"),
        (SpectralTaS(PATH, 0.01), {}, "bound"),
        (SpectralTaS(-PATH, 9), {}, "semi-definite"),
        (SpectralTaS(np.eye(3), 9), {}, "each of the 4 arms"),
        (BY_NAME["lingape"](stopping="original"), {"optimality": "multiplicative"}, "additive"),
        (BY_NAME["lingame"](stopping="original"), {"threshold": "log-det"}, "original"),
        (BY_NAME["rage"](stopping="original", eps_aware=True), {}, "eps_aware"),
        (BY_NAME["dkm"](stopping="own"), {}, "stopping"),
        (LeBAI(grid=GeometricGrid()), {}, "grid"),
        (LeBAI(update="lazy", grid=BernoulliGrid(0)), {}, "probability"),
        (LeBAI(tracking="E"), {}, "tracking"),
        (LeBAI(mu_bound=-1), {}, "mu_bound"),
        (fast.algorithms.Batched(batch_size=0), {}, "batch_size"),
        (fast.algorithms.Batched(max_batches=2.5), {}, "max_batches"),
        ("xy-static", {"instance": fast.instances.sphere(2, 8000)}, "limit"),
    ],
)
def test_what_cannot_be_honoured_is_refused(algorithm, options, reason):
    with pytest.raises(ValueError, match=reason):
        fast.run(
            **{
                "instance": unit([1, 0.5, 0.2, 0]),
                "eps": 0.1,
                "delta": 0.1,
                "algorithm": algorithm,
                **options,
            }
        )


def test_fixed_cannot_run_live():
    with pytest.raises(ValueError, match="true mu"):
        fast.Experiment(np.eye(2), 0.1, 0.1, fast.Gaussian(1), algorithm="fixed")


def test_a_lazy_rule_stops_only_on_its_grid():
    study = fast.simulate(fast.instances.hard(), 0.05, 0.1, 100, algorithm=LeBAI(update="lazy"), seed=0)
    assert (study.samples % 10 == 0).all()
