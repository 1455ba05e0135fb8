"""Labelled data reach the arms that their labels stand for, or are refused."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lepsbai_fast as fast

LEVELS = {"level": [2, 1, 0]}
COLOURS = ["red", "green", "blue"]
SIGMA = (0.1, 1.0, 5.0)


def start(arms, **options):
    return fast.Experiment(arms, 0.01, 0.05, options.pop("noise", fast.Gaussian(9)), seed=1, **options)


def worksheet(experiment):
    """Each arm's value is its index."""
    return experiment.ask(60).to_frame().assign(y=lambda sheet: sheet["arm"] * 1.0)


def assert_told_right(experiment):
    means = experiment.result().means
    np.testing.assert_allclose(means, range(len(means)), atol=1e-12)


def test_a_shuffled_unnamed_index_must_be_explained():
    experiment = start(np.eye(3))
    arms = np.sort(experiment.ask(60).arms)[::-1]
    grouped = pd.Series(arms * 1.0).groupby(arms, sort=False)
    with pytest.raises(ValueError, match=r"counts is labelled \[2, 1, 0\], which may be arm indexes"):
        experiment.tell_totals(grouped.size(), grouped.sum())
    experiment.tell_totals(grouped.size().rename_axis("arm"), grouped.sum().rename_axis("arm"))
    assert_told_right(experiment)


@pytest.mark.parametrize("index", [[0, 1, 2], [3, 4, 5], [1, 2, 3]])
def test_totals_from_a_filtered_frame_are_in_order(index):
    experiment = start(fast.Options(COLOURS))
    counts = pd.Series(experiment.ask(60).counts, index)
    experiment.tell_totals(counts, counts * [0, 1, 2])
    assert_told_right(experiment)


def test_repeated_dates_do_not_name_the_options():
    assert fast.Options(pd.DataFrame({"x": [1, 2]}, pd.to_datetime(["2020-01-01"] * 2))).names == ("1", "2")


@pytest.mark.parametrize(
    ("table", "by"),
    [
        (LEVELS, "level"),
        (LEVELS, ["batch", "arm"]),
        (LEVELS, ["batch", "level"]),
        ({"arm": [2, 1, 0]}, "option_arm"),
        ({"arm": [2, 1, 0]}, "arm"),
        ({"dose": np.float32([0.3, 0.2, 0.1])}, "dose"),
        ({"name": COLOURS, "code": ["c", "a", "b"]}, "code"),
        ({"x": [1, 1, 0, 0], "y_": [1, 0, 1, 0]}, ["y_", "x"]),
    ],
)
def test_totals_grouped_by_columns_of_the_table(table, by):
    experiment = copy.deepcopy(start(fast.Options(table)))
    grouped = worksheet(experiment).groupby(by)["y"]
    experiment.tell_totals(grouped.size(), grouped.sum())
    assert_told_right(experiment)


def test_totals_grouped_by_the_index_of_the_table():
    table = pd.DataFrame({"id": [2, 1, 0], "colour": COLOURS}).set_index("id")
    experiment = start(fast.Options(table))
    sheet = worksheet(experiment)
    grouped = sheet.groupby(table.index[sheet["arm"]])["y"]
    experiment.tell_totals(grouped.size(), grouped.sum())
    assert_told_right(experiment)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("column", ["name", "level"])
def test_a_worksheet_whose_names_come_back_as_numbers(read, column, tmp_path):
    experiment = start(fast.Options(LEVELS))
    worksheet(experiment).to_csv(tmp_path / "sheet.csv")
    sheet = read(tmp_path / "sheet.csv")
    experiment.tell(sheet[column], sheet["y"])
    assert_told_right(experiment)


def test_names_are_names_whatever_their_series_is_called():
    experiment = start(fast.Options({"name": COLOURS, "colour": [3, 4, 5]}))
    sheet = worksheet(experiment)
    experiment.tell(sheet["name"].rename("colour"), sheet["y"])
    assert_told_right(experiment)


def test_a_column_that_does_not_tell_the_arms_apart_is_refused():
    experiment = start(fast.Options({"x": [1, 1, 0, 0], "z": [1, 0, 1, 0]}))
    grouped = worksheet(experiment).groupby("x")["y"]
    with pytest.raises(ValueError, match="counts has x=0, which fits 2 arms"):
        experiment.tell_totals(grouped.size(), grouped.sum())
    assert experiment.result().samples == 0


@pytest.mark.parametrize("make", [fast.Options, lambda table: table])
def test_totals_that_are_a_column_of_the_table(make):
    def tell(index):
        table = pd.DataFrame(np.eye(3), index=index)
        experiment = copy.deepcopy(start(make(table)))
        counts = pd.Series(experiment.ask(60).counts, index)
        experiment.tell_totals(counts, counts * [0, 1, 2])
        return experiment

    assert_told_right(tell([7, 0, 4]))
    with pytest.raises(ValueError, match=r"counts is labelled .* may be arm indexes"):
        tell([2, 0, 1])


SORTED = pd.DataFrame({"name": COLOURS, "sigma": SIGMA}, index=[2, 0, 1])


@pytest.mark.parametrize(
    ("arms", "sigma"),
    [
        (fast.Options(COLOURS), pd.Series(SIGMA, COLOURS)[::-1]),
        (fast.Options(COLOURS), {"blue": 5, "red": 0.1, "green": 1}),
        (fast.Options(LEVELS), pd.Series(SIGMA, pd.Index([2, 1, 0], name="level")).sort_index()),
        (fast.Options(SORTED), SORTED["sigma"]),
        (fast.Options(SORTED.set_axis([7, 0, 4])), SORTED["sigma"].set_axis([7, 0, 4]).sort_index()),
        (pd.DataFrame(np.eye(3), COLOURS), pd.Series(SIGMA, COLOURS)[::-1]),
        (np.eye(3), pd.Series(SIGMA).rename_axis("arm")[::-1]),
        (np.eye(3), {2: 5, 1: 1, 0: 0.1}),
        (np.eye(3), pd.Series(SIGMA, [3, 7, 8])),
        (np.eye(3), pd.Series(SIGMA, COLOURS)),
    ],
)
def test_sigma_is_matched_by_label(arms, sigma):
    noise, plain = pickle.loads(pickle.dumps(fast.Gaussian(sigma))), fast.Gaussian(SIGMA)
    assert fast.Instance(arms, [1, 0, 0], noise=noise).noise == plain
    assert start(arms, noise=noise) == start(arms, noise=plain)
    assert start(arms).with_model(arms, noise=noise) == start(arms).with_model(arms, noise=plain)
    instance = copy.deepcopy(fast.Instance(arms, [9, 0, 0]))
    assert fast.run(instance, 1, 0.1, assume=noise, seed=0) == fast.run(instance, 1, 0.1, assume=plain, seed=0)
    np.testing.assert_array_equal(
        *(fast.simulate(instance, 1, 0.1, 3, 1, assume=told, seed=0).counts for told in (noise, plain))
    )


@pytest.mark.parametrize(
    "sigma", [{"red": 1, "green": 2}, pd.Series(SIGMA, ["red", "green", "mauve"]), SORTED["sigma"], {0: 1, 1: 2, 3: 3}]
)
def test_sigma_with_labels_that_do_not_fit_is_refused(sigma):
    with pytest.raises(ValueError, match="sigma"):
        start(fast.Options(COLOURS), noise=fast.Gaussian(sigma))


def test_sigma_numbered_in_turn_beside_a_sorted_table_is_refused():
    with pytest.raises(ValueError, match="may be arm indexes"):
        start(fast.Options(SORTED), noise=fast.Gaussian(pd.Series(SIGMA)))


def test_one_labelled_sigma_cannot_serve_arms_in_two_orders():
    instances = [fast.Instance(fast.Options(names), [1, 0, 0]) for names in (COLOURS, COLOURS[::-1])]
    with pytest.raises(ValueError, match="order their arms differently"):
        fast.simulate(instances, 1, 0.1, assume=fast.Gaussian(pd.Series(SIGMA, COLOURS)))


@pytest.mark.parametrize("index", [None, COLOURS])
def test_labelled_columns_make_the_same_options_as_their_frame(index):
    frame = pd.DataFrame({"dose": [10, 100, 1000], "x": [1, 2, 3]}, index)
    assert fast.Options(frame.to_dict()) == fast.Options(frame)
    assert fast.Options({"dose": frame["dose"], "x": frame["x"][::-1]}).columns == frame.to_dict("list")
    with pytest.raises(ValueError, match="column 'x' of table is labelled"):
        fast.Options({"dose": frame["dose"][:2], "x": frame["x"][1:]})


def test_a_frame_of_answers_beside_options():
    arms, answers = fast.Options({"N": [1, 0, 1], "P": [0, 1, 1]}, "0 + N + P"), {"P": [0, 1], "N": [2, 0]}
    for frame in (pd.DataFrame(answers), pl.DataFrame(answers), pd.DataFrame([[2, 0], [0, 1]])):
        assert fast.Instance(arms, [1, 0], frame).answers.tolist() == [[2, 0], [0, 1]]
    for formula in ("N", "0 + sqrt(N) + sqrt(P)"):
        with pytest.raises(ValueError, match=r"use fast.Options\(answers\)"):
            fast.Instance(fast.Options(arms.columns, formula), [1, 0], pd.DataFrame(answers))


CATALYSTS = pd.DataFrame({"catalyst": ["x", "y", "z"]})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (fast.Options(CATALYSTS), CATALYSTS.assign(w=[3, 2, 1])),
        (fast.Options(["x", "y", "z"]), CATALYSTS.assign(w=[3, 2, 1])),
        (fast.Options(LEVELS), pd.DataFrame({"level": [2.0, 1.0, 0.0], "w": [3, 2, 1]})),
    ],
)
def test_a_new_model_keeps_the_order_of_the_arms(before, after):
    experiment = copy.deepcopy(start(before))
    experiment.with_model(fast.Options(after, "w"))
    with pytest.raises(ValueError, match=r"arms has .* in row 0"):
        experiment.with_model(fast.Options(after.sort_values("w"), "w"))


def test_a_new_model_keeps_the_order_of_a_frame():
    frame = pd.DataFrame(np.eye(3), COLOURS)
    start(frame).with_model(frame * 2)
    with pytest.raises(ValueError, match="arms has index=blue in row 0"):
        start(frame).with_model(frame[::-1])


def test_named_arms_may_change_their_cells():
    start(fast.Options(SORTED, "sigma")).with_model(fast.Options(SORTED.assign(sigma=np.log(SIGMA)), "sigma"))


def test_a_new_model_keeps_the_answers():
    answers = fast.Options(pd.DataFrame({"level": [0.5, 1.5]}, ["low", "high"]))
    line = copy.deepcopy(start(fast.Options(LEVELS, "level"), answers=answers))
    line.add_batch(pd.Series([0, 1, 2], name="arm"), [4, 1, 0], fixed_design=True)
    curve = fast.Options(LEVELS, "level + I(level**2)")
    result = line.with_model(curve).result()
    assert result.answer_names == ["low", "high"]
    np.testing.assert_allclose(result.means, [0.25, 2.25])
    for arms in (fast.Options(LEVELS), np.eye(3)):
        with pytest.raises(ValueError, match="answers is needed"):
            line.with_model(arms)
        assert len(line.with_model(arms, answers=arms).result().means) == 3


def test_answers_are_not_kept_across_a_change_of_units():
    experiment = start(fast.Options(SORTED, "sigma"), answers=fast.Options({"sigma": [0.5, 2]}))
    with pytest.raises(ValueError, match="column 'sigma' has changed"):
        experiment.with_model(fast.Options(SORTED.assign(sigma=np.log(SIGMA)), "sigma"))


def test_answers_given_as_numbers_are_kept_with_the_same_features():
    experiment = start(np.eye(3), answers=[[1, 1, 0], [0, 1, 1]])
    assert len(experiment.with_model(np.eye(3), noise=fast.Gaussian()).result().means) == 2
    with pytest.raises(ValueError, match="answers is needed"):
        experiment.with_model(np.tri(3))
    assert len(start(np.eye(3), answers=np.eye(3)).with_model(np.tri(3)).result().means) == 3
