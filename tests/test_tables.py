"""Options, frames, HTML and plots."""

import copy
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot

import lepsbai_fast as fast
from support import gaussian

TABLE = {"ligand": ["a", "a", "b", "b", "c", "c"], "base": ["x", "y"] * 3}
MEANS = [0, 1, 2, 3, 1, 2]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        lambda table: pd.DataFrame(table, index=range(9, 3, -1), dtype="category"),
    ],
)
def test_any_table_gives_the_same_experiment(make):
    result, expected = (
        fast.identify(gaussian(MEANS, 1, 0), fast.Options(table, "ligand + base"), 0.2, 0.01, fast.Gaussian(), seed=0)
        for table in (make(TABLE), TABLE)
    )
    assert result == expected
    assert (result.name, len(result.estimate)) == ("ligand=b, base=y", 4)
    for library in ("pandas", "polars"):
        assert list(result.to_frame(library).columns) == [
            "answer",
            "name",
            "mean",
            "gap",
            "gap_low",
            "gap_high",
            "pick",
            "low",
            "high",
            "ligand",
            "base",
        ]


def test_without_a_formula_nothing_is_assumed():
    np.testing.assert_array_equal(fast.Options(TABLE).features, np.eye(6))
    assert fast.Options(pd.DataFrame({"x": [1, 2]}, index=["low", "high"])).names == ("low", "high")
    assert fast.Options(pl.Series([10, 20])).names == ("10", "20")


def test_collinear_dummies_and_raw_units():
    doses = np.array([0, 50, 100, 200, 400], np.int16)
    table = pd.DataFrame({"N": np.repeat(doses, 2), "kind": ["a", "b"] * 5})
    options = fast.Options(table, "N + I(N**2) + I(2 * N) + I(N**8) + kind + I(kind == 'a')")
    means = table["N"] * (400.0 - table["N"]) / 1e4 + (table["kind"] == "b")
    assert (
        fast.identify(gaussian(means, 0.5, 0), options, 0.1, 0.01, fast.Gaussian(0.5), seed=0).name == "N=200, kind=b"
    )


def test_answers_are_encoded_like_the_arms():
    arms = fast.Options({"x": [0, 1, 2, 3], "kind": list("abab")}, "center(x) + kind")
    np.testing.assert_array_equal(arms.features_of(fast.Options({"kind": ["b"], "x": [3]})), arms.features[[3]])
    with pytest.raises(ValueError, match="'c'"):
        arms.features_of(fast.Options({"kind": ["c"], "x": [3]}))
    with pytest.raises(ValueError, match="'z' is not among the arms"):
        fast.Experiment(fast.Options(["x", "y"]), 0.1, 0.1, fast.Bernoulli(), fast.Options(["y", "z"]))


def test_numbers_in_answers_are_levels_where_the_arms_have_text():
    arms = fast.Options({"lot": ["1", "2", "3"]}, "lot")
    np.testing.assert_array_equal(arms.features_of(fast.Options({"lot": [2, 3.0]})), arms.features[1:])
    with pytest.raises(ValueError, match=r"answers.*'4'"):
        arms.features_of(fast.Options({"lot": [4]}))


@pytest.mark.parametrize("formula", ["I(x - x.mean())", "I(x / x.max())", "I(x > np.median(x))", "x.rank()"])
def test_a_term_that_depends_on_the_whole_column_is_refused_for_answers(formula):
    with pytest.raises(ValueError, match=r"whole column; use center"):
        fast.Options({"x": [1, 2, 3, 8, 9]}, formula).features_of(fast.Options({"x": [2, 3]}))


@pytest.mark.parametrize("formula", ["scale(x)", "poly(x, 3)", "bs(x, df=4)", "cr(x, df=3)", "C(x)", "exp(x / 1e9)"])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_term_that_remembers_the_arms_carries_over(formula, offset):
    doses = offset + np.array([1, 2, 3, 8, 9])
    arms = fast.Options({"x": doses}, formula)
    np.testing.assert_allclose(arms.features_of(fast.Options({"x": doses[1:3]})), arms.features[1:3], atol=1e-12)


def test_numbers_stay_the_numbers_they_were():
    assert fast.Options({"x": [1, 2]}, "0 + exp10(x)").features.tolist() == [[10], [100]]
    assert fast.Options({"x": [10**20, 1]}, "0 + x").features.tolist() == [[1e20], [1]]
    assert fast.Options(pl.Series([10**20, 1], dtype=pl.Int128)).columns == {"name": [10**20, 1]}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, lambda table: {"x": list(table["x"])}])
def test_short_floats_are_read_as_their_decimals(make):
    assert fast.Options(make({"x": np.float32([0.1, 0.2])}), "x") == fast.Options({"x": [0.1, 0.2]}, "x")


GRADES, ORDER = ["mid", "low", "high"], ["low", "mid", "high"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"g": pd.Categorical(GRADES, ORDER, ordered=True)}),
        {"g": pd.Categorical(GRADES, ["none", *ORDER], ordered=True)},
        pl.DataFrame({"g": pl.Series(GRADES, dtype=pl.Enum(ORDER))}),
    ],
)
def test_ordered_levels_keep_their_order(table):
    arms = fast.Options(table, "C(g, contr.poly)")
    np.testing.assert_allclose(arms.features[:, 1] * np.sqrt(2), [0, -1, 1], atol=1e-12)
    np.testing.assert_array_equal(arms.features_of(fast.Options({"g": ["high"]})), arms.features[[2]])
    with pytest.raises(ValueError, match="'top'"):
        arms.features_of(fast.Options({"g": ["top"]}))


@pytest.mark.parametrize(
    ("table", "formula", "reason"),
    [
        (["a", "a"], None, "2 rows called 'a'"),
        ("abc", None, "list"),
        ({}, None, "columns"),
        ({"x": [1], "y": [1, 2]}, None, "one length"),
        ({"x": [1, None]}, "x", "formula"),
        ({"x": [1, 2]}, "y", "formula"),
        ({"x": [1, 2]}, "x +* (", "formula"),
        ({"x": [1, 2], "y": [3, 4]}, "y ~ x", "right-hand side"),
        ({"x": [0, 2]}, "log(x)", "arms"),
        ({"g": ["a", "b"]}, "C(g, 3)", "formula"),
        ({"x": [10**400, 1]}, "x", "formula"),
        (range(200_000), None, "limit"),
    ],
)
def test_a_bad_table_is_refused(table, formula, reason):
    with pytest.raises((ValueError, TypeError), match=reason):
        fast.Experiment(fast.Options(table, formula), 0.1, 0.1, fast.Bernoulli())


def test_replies_by_name_from_a_worksheet():
    experiment = fast.Experiment(fast.Options(["3", "b", "0"]), 0.1, 0.1, fast.Gaussian(1))
    sheet = experiment.ask(30).to_frame("polars").reverse()
    experiment.tell(sheet["name"], sheet["arm"])
    assert experiment.result().means.tolist() == [0, 1, 2]


NAMES = ["<script>alert(1)</script>", r"$\broken{$ & 5%", "_plain"]


def test_names_stay_text():
    experiment = fast.Experiment(fast.Options(NAMES), 0.1, 0.1, fast.Gaussian(1), seed=0)
    experiment.add_batch(NAMES * 3, [9, 1, 0] * 3, fixed_design=True)
    assert "<script>" not in experiment._repr_html_()
    assert "&lt;script&gt;" in experiment._repr_html_()
    for plot in (fast.plots.limits, fast.plots.allocation):
        ax = plot(experiment.result())
        ax.figure.canvas.draw()
        assert [label.get_text() for label in ax.get_yticklabels()] == NAMES
    pyplot.close("all")


def test_plots_show_the_data():
    hard = fast.instances.hard()
    result = fast.run(hard, 0.05, 0.1, seed=0, trace=True)
    np.testing.assert_array_equal(fast.plots.evidence(result).lines[0].get_ydata(), result.trace.evidence)
    assert [bar.get_width() for bar in fast.plots.allocation(result).patches] == sorted(result.counts, reverse=True)
    ax = fast.compare(hard, 0.05, 0.1, dict(zip(NAMES, ["lebai", "batched"], strict=False)), 20).plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES[:2]
    fast.plots.limits(fast.run(hard, 0.05, 0.1, max_samples=0)).figure.canvas.draw()
    with pytest.raises(ValueError, match="trace=True"):
        fast.plots.evidence(fast.run(hard, 0.05, 0.1))
    pyplot.close("all")


@pytest.mark.parametrize(
    ("measured", "words"), [(["b", "c"], "1 of the 3 answers cannot be estimated"), ([], "Running after 0 samples")]
)
def test_means_that_are_not_known_yet(measured, words):
    experiment = fast.Experiment(fast.Options(["a", "b", "c"]), 0.1, 0.1, fast.Gaussian(1), seed=0)
    experiment.add_batch(measured, [-1, -2][: len(measured)])
    result = experiment.result()
    assert result.estimable.tolist() == [name in measured for name in "abc"]
    assert result.means.tolist() == ([-1.5, -1, -2] if measured else [0, 0, 0])
    assert result.to_frame()["mean"].isna().tolist() == [name not in measured for name in "abc"]
    assert copy.deepcopy(result) == result
    assert words in result.message
    assert "nan" not in result._repr_html_()
    ax = fast.plots.limits(result)
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[0].get_text() == result.name == ("b" if measured else "a")
    pyplot.close("all")


@pytest.mark.parametrize(
    ("module", "use", "extra"),
    [
        ("formulaic", lambda: fast.Options(TABLE, "base"), "formula"),
        ("polars", lambda: fast.run(fast.instances.hard(), 1, 0.1).to_frame("polars"), "polars"),
        ("matplotlib.pyplot", lambda: fast.plots.allocation(fast.run(fast.instances.hard(), 1, 0.1)), "plot"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, use, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install .*\[{extra}\]"):
        use()
