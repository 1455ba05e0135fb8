"""The questions besides "which is best"."""

import copy

import numpy as np
import pytest
from matplotlib import pyplot

import audit
import lepsbai_fast as fast
from support import assert_rate_at_most, bernoulli, finish, gaussian, unit

MEANS = np.array([0.5, 0.8, 0.3, 0.65, 0.1])
QUESTIONS = [fast.Best(control=0), fast.Top(2), fast.Above(0.4), fast.Above(option=0)]
CHOSEN = {False: [[1], [1, 3], [1, 3, 0], [1, 3]], True: [[4], [4, 2], [4, 2], [4, 2]]}
LINE = np.c_[np.ones(5), MEANS]


@pytest.mark.parametrize("edge", list(audit.other_questions()), ids=lambda edge: edge.label)
def test_the_audit_passes(edge):
    study = fast.simulate(edge.instance, edge.eps, 0.3, 300, seed=0, **edge.options)
    assert study.certified.all()
    assert audit.passes(study.error_rate, 0.3, 300)


@pytest.mark.parametrize("at", range(4))
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("optimality", ["additive", "multiplicative"])
@pytest.mark.parametrize("way", ["known", "unknown", "clicks", "guided", "exact", "items", "few batches", "plates"])
def test_each_question_works_in_every_way(at, minimize, optimality, way):
    options = {"question": QUESTIONS[at], "minimize": minimize, "optimality": optimality, "seed": 0}
    noise = fast.Bernoulli() if way in ("clicks", "items") else fast.Gaussian(0.3 if way == "known" else None)
    options |= {
        "exact": {"exact_model": True},
        "items": {"items": 2000},
        "few batches": {"algorithm": fast.algorithms.Batched(max_batches=6)},
    }.get(way, {})
    experiment = fast.Experiment(LINE if way in ("guided", "exact") else np.eye(5), 0.03, 0.001, noise, **options)
    measure = bernoulli(MEANS, 0) if noise == fast.Bernoulli() else gaussian(MEANS, 0.3, 0)
    experiment.tell(arms := experiment.ask(40).arms, measure(arms))
    experiment = copy.deepcopy(experiment)
    result = finish(experiment, measure, 12 if way == "plates" else None)
    assert (result.certified, result.chosen) == (True, CHOSEN[minimize][at])
    assert result.certified_eps <= 0.03
    assert copy.deepcopy(experiment).result() == result


def test_the_control_is_kept_unless_beaten():
    study = fast.simulate(
        unit([1, 0.98, 0.9], fast.Gaussian(0.2)), 0.05, 0.05, 400, question=fast.Best(control=0), seed=0
    )
    assert_rate_at_most((study.answers != 0).sum(), 400, 0.05)
    early = fast.run(unit([0, 0.3]), 0.01, 1e-9, question=fast.Best(control=0), max_samples=200, seed=0)
    assert (early.answer, early.rival, early.certified_eps > 0.3) == (0, 1, True)


@pytest.mark.parametrize("optimality", ["additive", "multiplicative"])
def test_lifts_are_read_against_the_control(optimality):
    result = fast.run(unit(MEANS, fast.Gaussian(0.1)), 0.01, 1e-4, optimality, question=fast.Best(control=3), seed=0)
    truth = (MEANS - 0.65) / (0.65 if optimality == "multiplicative" else 1)
    assert ((result.lifts[:, 0] <= truth) & (truth <= result.lifts[:, 1])).all()
    assert result.to_frame()["lift"][1] == pytest.approx(truth[1], abs=0.1)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (fast.Best(control="a"), '"b" is within 0.03 of the best and at least as good as the control, "a"'),
        (fast.Best(control="b"), 'the control, "b", is within 0.03 of the best'),
        (fast.Top(2), '"b" and "d" are each within 0.03 of the top 2'),
        (fast.Above(0.9), "the choice (none) has every answer more than 0.03 above 0.9, and none more than 0.03 below"),
        (fast.Above(0.7), "shifts from batch to batch are not adjusted for"),
        (fast.Above(option="d"), 'the choice ("b") has every answer more than 0.03 above "d"'),
    ],
)
def test_each_has_its_message_table_and_plot(question, words):
    experiment = fast.Experiment(fast.Options(list("abcde")), 0.03, 0.01, fast.Gaussian(), question=question, seed=0)
    assert "Running" in experiment.result().message
    finish(experiment, gaussian(MEANS, 0.1, 0))
    result = copy.deepcopy(experiment).result()
    assert words in result.message
    frame = result.to_frame()
    assert sorted(frame["name"][frame.get("chosen", frame["pick"])]) == sorted(result.chosen_names)
    assert len(fast.plots.limits(result).get_yticklabels()) == 5
    pyplot.close("all")


def test_retiring_from_a_question():
    experiment = fast.Experiment(np.eye(5), 0.03, 0.01, fast.Gaussian(), question=fast.Above(option=0), seed=0)
    with pytest.raises(ValueError, match="the question compares with"):
        experiment.retire(0)
    experiment.retire(1)
    assert finish(experiment, gaussian(MEANS, 0.1, 0)).chosen == [3]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"question": fast.Top(5)}, "below the 5 distinct answers"),
        ({"question": fast.Best(control="x")}, "control"),
        ({"question": fast.Above(option=7)}, "option is 7"),
        ({"question": fast.Above(-1), "optimality": "multiplicative"}, "needs it above 0"),
        ({"question": fast.Top(2), "algorithm": "lebai"}, "only Batched"),
        ({"question": "top"}, "question is 'top'"),
    ],
)
def test_a_question_that_cannot_be_honoured_is_refused(options, reason):
    with pytest.raises((ValueError, TypeError), match=reason):
        fast.run(unit(MEANS), 0.1, 0.05, **options)
