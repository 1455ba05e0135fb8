"""Races on shared items."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import audit
import lepsbai_fast as fast
import shared_items
from lepsbai_fast import reference
from support import assert_rate_at_most

RNG = np.random.default_rng(0)
PASSES = np.array([0.0, 0.5, 0.4, -0.5])[:, None] + 0.5 * RNG.standard_normal((4, 600)) > RNG.standard_normal(600)
MODELS = fast.Options(["a", "b", "c", "d"])


def race(items=600, eps=0.01, **options):
    return fast.Experiment(MODELS, eps, 0.05, options.pop("noise", fast.Bernoulli()), items=items, seed=0, **options)


def run(experiment, scores=PASSES, size=None):
    while not experiment.done:
        batch = experiment.ask(size)
        experiment.tell(batch.arms, scores[batch.arms, batch.items])
    return experiment.result()


@pytest.mark.parametrize("claim", ["list", "population", "Gaussian"])
@pytest.mark.parametrize("options", [2, 6])
def test_the_audit_passes(claim, options):
    assert audit.passes(audit.race_error_rate(options, claim, 0.3, 200), 0.3, 200)


@pytest.mark.parametrize("kind", ["list", "population", "Gaussian"])
@pytest.mark.parametrize("goal", [{}, {"minimize": True}, {"optimality": "multiplicative"}])
def test_the_e_value_is_the_references(kind, goal):
    scores = np.random.default_rng(1).uniform(1, 3, (2, 200))
    noise = fast.Gaussian() if kind == "Gaussian" else fast.Bounded(1, 3)
    experiment = fast.Experiment(np.eye(2), 0.1, 1e-9, noise, items=200, population=kind != "list", seed=0, **goal)
    batch = experiment.ask(120)
    experiment.tell(batch.arms, scores[batch.arms, batch.items])
    result, order = experiment.result(), batch.items[batch.arms == 0]
    own, other, offset = (1, -0.9, 0) if "optimality" in goal else (-1, 1, 0.1) if goal else (1, -1, 0.1)
    margins = own * scores[result.answer, order] + other * scores[result.rival, order] + offset
    least = min(own, 3 * own) + min(other, 3 * other) + offset
    values = (
        reference.student_e_values(margins)
        if kind == "Gaussian"
        else reference.bounded_e_values(margins, least, 200, kind != "list")
    )
    assert result.evidence == pytest.approx(np.log(values[-1]))


@pytest.mark.parametrize("goal", [{}, {"minimize": True}, {"optimality": "multiplicative"}])
@pytest.mark.parametrize("eps", [0, 0.02])
def test_every_race_on_a_list_ends_certified(goal, eps):
    tied = np.c_[PASSES.T, PASSES[1, ::-1], PASSES[3, ::-1]]
    study = fast.simulate(fast.Instance.from_scores(tied), eps, 0.05, 200, seed=0, **goal)
    assert study.certified.all()
    assert study.samples.max() <= tied.size
    assert_rate_at_most((~study.correct).sum(), 200, 0.05)


def test_correlated_gaussian_arms_beat_kim_and_nelson():
    assert fast.simulate(shared_items.correlated(3000), 0.1, 0.05, 200, seed=0).mean < 346


def test_the_message_names_the_claim_and_the_saving():
    result = run(race())
    assert f"about these 600 items, and used {result.samples / 2400:.1%} of a full run" in result.message
    assert result.gaps[:, 1].max() <= result.certified_eps <= 0.01
    truth = PASSES.mean(axis=1) - PASSES[result.answer].mean()
    assert ((result.gaps[:, 0] <= truth + 1e-9) & (truth <= result.gaps[:, 1] + 1e-9)).all()
    short = run(race(eps=0.001, population=True), np.tile(PASSES[:1], (4, 1)))
    assert (short.status, short.samples) == ("budget", 2400)
    assert "the source of the items" in short.message
    assert "The items ran out" in short.message


def test_a_budget_and_a_fixed_batch_size():
    experiment = race(max_samples=200, algorithm=fast.algorithms.Batched(batch_size=40))
    result = run(experiment)
    assert (result.samples, result.batches, result.status) == (200, 5, "budget")
    assert 0.01 < result.certified_eps < 0.5
    experiment.extend(None)
    assert result.forecast <= result.forecast_high <= 2200
    assert run(experiment).certified


def test_late_failed_and_cached_scores(tmp_path):
    labels = [f"{item:03}" for item in range(600)]
    experiment = race(labels)
    experiment.add_batch(["b"] * 300, PASSES[1, :300], items=labels[:300])
    first, second = experiment.ask(50), experiment.ask(50)
    experiment.drop(first.arms[:3], items=first.items[:3])
    experiment.ask(60)
    experiment.save(tmp_path / "race.json")
    experiment = fast.Experiment.load(tmp_path / "race.json")
    pd.concat([batch.to_frame() for batch in experiment.pending]).to_csv(tmp_path / "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv").sample(frac=1, random_state=0)
    experiment.tell(sheet.assign(value=PASSES[sheet["arm"], sheet["item"]])[["name", "item", "value"]])
    with pytest.raises(ValueError, match="has a score already"):
        experiment.tell(second.arms, np.ones(50), second)
    assert run(experiment).certified
    rows = experiment.to_frame()
    assert set(zip(first.arms[:3], first.items[:3], strict=True)) <= set(zip(rows["arm"], rows["slot"], strict=True))
    assert not rows.duplicated(["name", "item"]).any()
    np.testing.assert_array_equal(rows["value"], PASSES[rows["arm"], rows["item"].astype(int)])
    assert pickle.loads(pickle.dumps(experiment)).result() == experiment.result()


def test_a_complete_table_settles_it():
    experiment, (arms, items) = race(eps=0), np.indices(PASSES.shape).reshape(2, -1)
    experiment.add_batch(arms, PASSES.ravel(), items=items)
    assert (experiment.result().certified, experiment.result().answer) == (True, PASSES.mean(axis=1).argmax())
    np.testing.assert_allclose(experiment.result().means, PASSES.mean(axis=1))


def test_second_thoughts():
    experiment, scores = race(), np.r_[PASSES, [PASSES[1] | PASSES[2]]]
    sheet = experiment.ask(80).to_frame()
    sheet["value"] = PASSES[sheet["arm"], sheet["item"]]
    experiment.tell(sheet.assign(value=~sheet["value"]))
    experiment.correct(sheet)
    experiment.ask(20)
    experiment.retire("a")
    experiment.add_options(["e"])
    experiment.drop(experiment.pending[0])
    result = run(experiment, scores)
    assert (result.name, result.certified, result.counts[0]) == ("e", True, 20)
    rows = pickle.loads(pickle.dumps(experiment)).to_frame()
    np.testing.assert_array_equal(rows["value"], scores[rows["arm"], rows["item"]])


@pytest.mark.parametrize(
    ("misuse", "reason"),
    [
        (lambda: race(["x", "x"]), "repeated label"),
        (lambda: race(10**8), "items has 100000000 entries"),
        (lambda: race(algorithm="lebai"), "items need algorithm"),
        (lambda: race(None, population=True), "give items too"),
        (lambda: race().add_batch([0], [1]), "items is needed"),
        (lambda: race().add_batch([0], [1], items=[600]), "not an item"),
        (lambda: race().add_batch([0, 0], [1, 1], items=[5, 5]), "given twice"),
        (lambda: race().tell([0], [1], items=[5]), "not awaited"),
        (lambda: race([2, 1, 0]).add_batch([0], [1], items=[0]), "indexes or labels"),
        (lambda: race().add_totals([1] * 4, [1] * 4), "totals cannot"),
        (lambda: race().ask_shares(), "shares cannot"),
        (lambda: race().with_model(MODELS), "no model"),
        (lambda: fast.Instance.from_scores([[0.5, 1]]), "noise is needed"),
    ],
)
def test_misuse_is_refused(misuse, reason):
    with pytest.raises(ValueError, match=reason):
        misuse()


def identify(measure, **options):
    return fast.identify(measure, MODELS, 0.01, 0.05, fast.Bernoulli(), items=600, seed=0, **options)


def test_identify_retries_failures_and_gives_up_on_a_lasting_one():
    failed = set()

    def flaky(arms, items):
        cells = list(zip(arms, items, strict=True))
        values = [None if cell[1] % 7 == 0 and cell not in failed else PASSES[cell] for cell in cells]
        failed.update(cells)
        return values

    assert identify(flaky).certified
    with pytest.raises(ValueError, match="failed 3 times on item"):
        identify(lambda arms, items: np.where(arms == 2, np.nan, PASSES[arms, items]))


@pytest.mark.parametrize("threads", [None, 4])
def test_identify_saves_and_resumes_without_paying_twice(threads, tmp_path):
    paid, lock, path, limit = [], threading.Lock(), tmp_path / "race.json", 150

    def measure(arms, items):
        with lock:
            if len(paid) > limit:
                raise ConnectionError
            paid.extend(zip(arms, items, strict=True))
        return PASSES[arms, items]

    with ThreadPoolExecutor(threads or 1) as pool:
        options = {"path": path, "executor": threads and pool}
        with pytest.raises(ConnectionError):
            identify(measure, **options)
        assert fast.Experiment.load(path).result().samples == len(paid)
        limit = np.inf
        result = identify(measure, **options)
    assert (result.certified, result.samples, len(set(paid))) == (True, len(paid), len(paid))
    with pytest.raises(ValueError, match="differs in minimize"):
        identify(measure, path=path, minimize=True)


def test_identify_shows_progress_when_asked(capfd):
    identify(lambda arms, items: PASSES[arms, items], progress=True)
    assert "samples" in capfd.readouterr().err
