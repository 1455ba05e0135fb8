"""Rust and the NumPy reference see the same observations, and must agree at every step.

Where a choice is a near-tie, either side of it is accepted, and the reference then follows Rust.
"""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lepsbai_fast as fast
from lepsbai_fast import reference
from support import Case, assert_least, cases, states

THRESHOLDS = ["log-det", "kaufmann-koolen", "heuristic-paper", "heuristic-loglog"]


def check_lebai(
    case,
    rounds,
    threshold="log-det",
    recommend="instantaneous-furthest",
    bonus="log",
    bound=None,
    start="all",
):
    algorithm = fast.algorithms.LeBAI(bonus=bonus, mu_bound=bound, start=start)
    result = case.run(rounds, algorithm=algorithm, threshold=threshold, recommend=recommend)
    trace, model, twin = result.trace, case.model, None
    for step, counts, sums, pull in states(case, result):
        if twin is None:
            twin, initial = reference.LeBAI(model, counts, sums, bonus, bound or np.inf), counts
        twin.counts, twin.sums = counts, sums
        mu, leader = twin.estimate(), trace.answer[step]
        np.testing.assert_allclose(trace.details["estimate"][step], mu, rtol=0, atol=1e-8 * np.abs(mu).max())

        glr = model.glr(mu, leader, counts)
        if recommend == "greedy" or model.is_undefined(mu):
            assert leader == model.greedy(mu)
        else:
            assert leader in model.good_answers(mu)
            assert glr >= model.glr(mu, model.instantaneous_furthest(mu, counts), counts) * (1 - 1e-9)
        assert trace.evidence[step] == pytest.approx(glr, rel=1e-7, abs=1e-12)
        boundary = reference.threshold(threshold, model, counts, 0.1, initial)
        assert trace.boundary[step] == pytest.approx(boundary, rel=1e-8)
        assert (glr > boundary) == (pull is None and result.status == "stopped")
        if pull is None:
            break

        aimed_leader, rival = trace.details["aim"][step + 1].astype(int)
        assert aimed_leader == leader
        assert_least(model.costs(mu, leader, twin.weights()), rival)
        twin.learn(leader, rival)
        np.testing.assert_allclose(trace.details["targets"][step + 1], twin.targets, rtol=0, atol=1e-6)
        assert_least(counts - trace.details["targets"][step + 1], pull, scale=1)
        # AdaHedge is scale-free: if all gains tie, rounding alone decides its next weights.
        if twin.learner.gap <= 1e-9 * twin.learner.gains.max():
            break
    return step


@given(
    cases(),
    st.sampled_from(THRESHOLDS),
    st.sampled_from(["instantaneous-furthest", "greedy"]),
    st.sampled_from(["log", "theorem", "none"]),
    st.sampled_from([None, 0.3]),
)
def test_lebai_step_by_step(case, threshold, recommend, bonus, bound):
    check_lebai(case, 40, threshold, recommend, bonus, bound)


@settings(max_examples=25)
@given(
    cases(dimensions=(9, 13, 20, 33), spare_arms=(170, 230), answer_counts=(190,)),
    st.sampled_from(["all", "basis"]),
)
def test_screening_changes_no_decision(case, start):
    case.eps = min(case.eps, 0.05)
    check_lebai(case, 40, start=start)


def tied_factorial():
    """Every cell has the same chance, so means, variances and costs all tie."""
    arms = fast.instances.factorial([3, 3, 4]).arms
    return fast.Instance(arms, np.linalg.lstsq(arms, np.full(len(arms), 0.5))[0], noise=fast.Bernoulli())


@pytest.mark.parametrize("options", [{}, {"forced_exploration": False}, {"update": "lazy"}])
@pytest.mark.parametrize(
    "instance",
    [*(fast.instances.sphere(d, k) for d, k in [(5, 16), (12, 20), (9, 70), (20, 200)]), tied_factorial()],
    ids=lambda instance: str(instance.arms.shape),
)
def test_a_list_of_near_rivals_changes_no_decision(instance, options):
    quick, plain = (
        fast.run(instance, 0.01, 1e-100, algorithm=rule, max_samples=2000, seed=1, trace="full").trace.details
        for rule in (fast.algorithms.LeBAI(screening=screening, **options) for screening in (True, False))
    )
    assert len(np.unique(plain["aim"][1:, 1])) > 2
    np.testing.assert_array_equal(quick["aim"], plain["aim"])
    np.testing.assert_array_equal(quick["measurements"], plain["measurements"])


def test_a_whole_run_on_the_hard_instance():
    hard = fast.instances.hard()
    case = Case(hard.arms, hard.answers, hard.mu, np.ones(4), 0.05, True, False, seed=3)
    assert check_lebai(case, 2000) > 100


@settings(max_examples=30)
@given(cases(dimensions=(2, 3, 5), answer_counts=(3, 9)))
def test_the_furthest_recommendation_has_the_least_time(case):
    result, model = case.run(6, algorithm="uniform", recommend="furthest"), case.model
    for step, counts, sums, _ in states(case, result):
        mu = model.estimate(counts, sums)
        if not model.is_undefined(mu):
            brackets = {z: reference.characteristic_bracket(model, mu, z, 1e-3, 500) for z in model.good_answers(mu)}
            # A round's solves stop at a bracket of 1% or after 60 steps; closer times are a near-tie.
            assert brackets[result.trace.answer[step]][0] <= 1.05 * min(upper for _, upper, _ in brackets.values())


@pytest.mark.parametrize(("threshold", "noise"), [("pairwise", fast.Gaussian(0.5)), ("log-det", fast.Bernoulli())])
def test_the_other_thresholds(threshold, noise):
    instance = fast.Instance(np.eye(4), [0.8, 0.5, 0.4, 0.1], noise=noise)
    result = fast.run(instance, 0.1, 0.05, threshold=threshold, seed=1, trace=True)
    model = reference.Model(2 * np.eye(4), np.eye(4), 0.1)
    expected = reference.threshold(threshold, model, result.counts, 0.05, np.ones(4), gaussian=False)
    assert result.trace.boundary[-1] == pytest.approx(expected, rel=1e-9)
    assert result.trace.evidence[-1] == pytest.approx(model.glr(result.estimate, result.answer, result.counts))


@given(
    cases(dimensions=(1, 2, 3, 5, 9)),
    st.sampled_from(["known", "unknown", "own", "bounded"]),
    st.sampled_from([0.1, 1e-6]),
)
@example(Case(np.eye(3), np.eye(3), np.array([0.1, 0.5, 0.3]), np.ones(3), 0.05, False, False, 1), "bounded", 0.1)
def test_batched_e_values(case, kind, delta):
    if kind == "own":
        case.arms = case.answers = np.eye(len(case.sigma))
        case.mu = np.random.default_rng(case.seed).uniform(0.5, 2, len(case.sigma))
    arms, scales, bounds = case.arms, case.sigma, (-1.0, 1.0)
    if kind == "bounded":
        reach = 1.2 * np.abs(arms @ case.mu).max()
        noise, scales, bounds = (
            fast.Bounded(-reach, 2 * reach, "skewed"),
            np.full(len(arms), 1.5 * reach),
            (-2 / 3, 4 / 3),
        )
    else:
        noise = fast.Gaussian(scales[0] if kind == "unknown" else scales)
        scales = scales if kind == "known" else np.ones(len(arms))
    instance, assume = (
        fast.Instance(arms, case.mu, case.answers, noise),
        fast.Gaussian() if kind in ("unknown", "own") else None,
    )
    result = fast.run(
        instance,
        case.eps,
        delta,
        algorithm="batched",
        assume=assume,
        exact_model=kind != "own",
        max_samples=10**6,
        seed=case.seed,
        trace="full",
        **case.goal,
    )
    # The last batch of a budget has bets of its own.
    steps = len(result.trace.samples) - (result.samples == 10**6)
    trace, details, count = result.trace, result.trace.details, len(case.answers)
    stakes, unit = details["stakes"].reshape(-1, count, count), scales.max()
    assert ((stakes * (1 - np.eye(count))).sum(axis=(0, 1)) <= 1 + 1e-12).all()

    def e_values(answer, rival):
        direction, offset = (
            case.model.directions(answer)[rival] / unit,
            0 if case.multiplicative else case.eps / unit,
        )
        e_value = reference.EValue(arms / scales[:, None], direction, offset, delta, kind, bounds)
        precisions, centres, support = np.ones(len(arms)), np.full(len(arms), sum(bounds) / 2), np.zeros(len(arms))
        for step, rows in enumerate(
            np.split(details["measurements"], np.flatnonzero(np.diff(details["measurements"][:, 0])) + 1)
        ):
            data = np.zeros((3, len(arms)))
            data[:, rows[:, 1].astype(int)] = rows[:, 2:].T
            bets = reference.Bets(stakes[step, answer, rival], *details["focus"][step], precisions, centres, support)
            e_value.update(reference.BatchData(data[0], data[1] / scales, data[2] / scales**2), bets)
            precisions, centres = details["next_precisions"][step], details["next_centres"][step] / scales
            support = details["next_support"][step]
            yield e_value.value

    for step in np.flatnonzero(np.isfinite(trace.evidence) & (trace.evidence < trace.boundary))[: steps - 1][-4:]:
        values = [
            value for _, value in zip(range(step + 1), e_values(trace.answer[step], trace.rival[step]), strict=False)
        ]
        assert max(values) < 1 / delta
        assert np.log(values[-1]) == pytest.approx(trace.evidence[step], abs=1e-6)
    if result.status == "stopped" and result.samples < 10**6:
        for rival in set(range(count)) - {result.answer}:
            assert any(value >= (1 - 1e-9) / delta for value in e_values(result.answer, rival))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("goal", [{}, {"minimize": True}, {"optimality": "multiplicative"}])
def test_a_shortlist_changes_no_decision(seed, goal):
    rng = np.random.default_rng(seed)
    d = [3, 6, 10, 14][seed]
    instance = fast.Instance(rng.standard_normal((40, d)), rng.standard_normal(d), rng.standard_normal((6000, d)) + 0.5)
    screened, scanned = (
        fast.run(
            instance,
            0.05,
            0.1,
            algorithm=fast.algorithms.LeBAI(screening=screening),
            max_samples=700,
            seed=seed,
            trace="full",
            **goal,
        ).trace
        for screening in (True, False)
    )
    for field in ("answer", "rival"):
        np.testing.assert_array_equal(getattr(screened, field), getattr(scanned, field))
    np.testing.assert_array_equal(screened.details["aim"], scanned.details["aim"])
    np.testing.assert_allclose(screened.evidence, scanned.evidence, rtol=1e-7)


@pytest.mark.parametrize("algorithm", ["lingape", "lett", "lingame"])
def test_other_rules_find_their_rival_among_many_answers(algorithm):
    rng = np.random.default_rng(0)
    case = Case(
        rng.standard_normal((12, 4)),
        rng.standard_normal((5000, 4)),
        rng.standard_normal(4),
        np.ones(12),
        0.0,
        False,
        False,
        0,
    )
    result = case.run(150, algorithm=fast.algorithms.LeTT(slack=0.1) if algorithm == "lett" else algorithm)
    trace, model = result.trace, case.model
    for step, counts, sums, pull in states(case, result):
        mu, leader = model.estimate(counts, sums), trace.answer[step]
        assert trace.evidence[step] == pytest.approx(model.glr(mu, model.greedy(mu), counts), rel=1e-7)
        if pull is not None:
            margins, variances = model.margins(mu, leader), model.variances(leader, counts)
            variances[leader] = np.nan
            weights = (
                np.diff(trace.details["targets"][step : step + 2], axis=0)[0]
                if algorithm == "lingame" and step
                else counts
            )
            scores = {
                "lingape": margins - np.sqrt(2 * trace.boundary[step] * variances),
                "lett": (margins + 0.1) ** 2 / variances,
                "lingame": model.costs(mu, leader, weights + 1e-9 / 12),
            }[algorithm]
            scores = np.nan_to_num(scores, nan=np.inf)
            assert_least(scores, int(trace.details["aim"][step + 1, 1]), scale=1e4 * abs(scores.min()))


@pytest.mark.parametrize(
    ("d", "count", "answers", "spread", "start"),
    [
        (14, 600, None, 0, "all"),
        (26, 900, None, 0, "all"),
        (41, 700, 300, 0, "all"),
        (40, 400, None, 0, "basis"),
        (36, 480, 2, 4, "all"),
    ],
)
def test_leaving_out_light_arms_changes_no_decision(d, count, answers, spread, start):
    """In the last case one comparison draws all the weight, and the design grows nearly singular."""
    rng = np.random.default_rng(d)
    arms = rng.standard_normal((count, d)) * np.exp(rng.uniform(0, spread, (count, 1)))
    rows = None if answers is None else arms[:answers] if spread else rng.standard_normal((answers, d))
    if answers == 300:
        # Near twins, of which the bound picks the wrong one half the time.
        rows[150:] = rows[:150] * (1 + 1e-8 * rng.standard_normal((150, d)))
    instance = fast.Instance(arms, rng.standard_normal(d) / (d + 100 * spread), rows)
    quick, plain = (
        fast.run(instance, 0.05, 1e-100, algorithm=rule, max_samples=count + 600, seed=1, trace="full").trace.details
        for rule in (fast.algorithms.LeBAI(screening=screening, start=start) for screening in (True, False))
    )
    np.testing.assert_array_equal(quick["aim"], plain["aim"])
    np.testing.assert_array_equal(quick["measurements"], plain["measurements"])
    np.testing.assert_allclose(quick["targets"], plain["targets"], rtol=0, atol=1e-8)
