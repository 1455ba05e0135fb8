"""Data as people hold them: worksheets, labels, formulas and totals. Each is read rightly, or refused."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lepsbai_fast as fast
from support import finish, gaussian

AWKWARD = ["2.1", "2.10", "001", "NA", "1", " a", "a", "TRUE", "1e3", 'Zoë, "x"; y', "0", "None"]


def start(options, noise=None, **settings):
    return fast.Experiment(options, 0.1, 0.05, noise or fast.Gaussian(1), seed=0, **settings)


def filled(experiment, size=48):
    """Each value shows its arm."""
    sheet = experiment.ask(size).to_frame()
    return sheet.assign(value=10.0 * sheet["arm"] + np.random.default_rng(len(sheet)).normal(0, 1, len(sheet)).round(2))


def through_csv(sheet, **dialect):
    return pd.read_csv(io.StringIO(sheet.to_csv(index=False, **dialect)), sep=dialect.get("sep", ","))


def assert_credited(experiment):
    rows = experiment.to_frame()
    assert len(rows)
    np.testing.assert_array_equal((rows["value"] / 10).round(), rows["arm"])


def test_a_sorted_column_is_not_paired_by_position():
    experiment = start(fast.Options(["a", "b", "c"]))
    sheet = filled(experiment)
    laboratory = sheet.sort_values("name")
    for arms in (sheet["name"], sheet["arm"], experiment.pending[0].arms, experiment.pending[0].names):
        with pytest.raises(ValueError, match="row labels"):
            experiment.tell(arms, laboratory["value"])
    experiment.tell(laboratory["name"], laboratory["value"])
    assert_credited(experiment)


@pytest.mark.parametrize("table", [[1, 0], {"variant": [1, 0]}, {"dose": [1, 2, 0]}])
def test_numbers_that_could_name_another_arm_are_refused(table):
    experiment = start(fast.Options(table))
    for add in (
        lambda: experiment.add_batch(np.array([0, 1]), [5.0, 6.0]),
        lambda: experiment.add_batch(pd.Series([0, 1], name="group"), [5.0, 6.0]),
        lambda: experiment.add_totals({0: 4, 1: 4}, {0: 1.0, 1: 2.0}),
        lambda: start(fast.Options(table), fast.Gaussian(dict.fromkeys(range(len(fast.Options(table))), 1.0))),
    ):
        with pytest.raises(ValueError, match="may be arm indexes or values of"):
            add()
    batch = experiment.ask(12)
    experiment.tell(batch.arms[:5], 10.0 * batch.arms[:5])
    experiment.add_batch(["1"], [0.0])
    assert_credited(experiment)


def test_a_column_of_the_options_is_read_as_that_column():
    experiment = start(fast.Options({"variant": [1, 0]}))
    experiment.add_batch(pd.Series([0, 1, 1], name="variant"), [10.0, 0.0, 0.1])
    assert_credited(experiment)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=6, unique=True),
    st.integers(0, 99),
    st.sampled_from([{}, {"sep": ";", "decimal": ","}]),
    st.integers(0, 48),
)
def test_shuffling_cutting_and_csv_change_no_result(names, seed, dialect, cut):
    clean, messy = (start(fast.Options(names), fast.Gaussian()) for _ in range(2))
    clean.tell(filled(clean))
    sheet = filled(messy).sample(frac=1, random_state=seed)
    for part in (sheet[:cut], sheet[cut:]):
        if len(part):
            messy.tell(through_csv(part, **dialect).rename(columns=lambda key: f" {key.upper()}"))
    assert_credited(messy)
    np.testing.assert_allclose(messy.result().means, clean.result().means, atol=1e-9)
    assert messy.result().message == clean.result().message


@pytest.mark.parametrize("names", [["2.1", "2.10"], ["001", "1"], ["NA", "None"]])
def test_a_lone_column_that_a_file_has_blurred_is_refused(names):
    experiment = start(fast.Options(names))
    sheet = through_csv(filled(experiment))
    with pytest.raises(ValueError, match="fits 2 arms; keep the worksheet's 'arm' column"):
        experiment.tell(sheet["name"], sheet["value"])


def test_a_polars_worksheet_and_a_sheet_told_twice():
    experiment = start(fast.Options(["a", "b", "c"]))
    sheet = experiment.ask(30).to_frame("polars").with_columns(value=10.0 * pl.col("arm"))
    experiment.tell(sheet[:4])
    with pytest.raises(ValueError, match=r"told twice|not awaited|awaits only"):
        experiment.tell(sheet[2:8])
    experiment.tell(sheet[4:])
    assert experiment.result().samples == 30
    assert_credited(experiment)


def test_a_comma_is_read_by_its_column_or_refused():
    experiment = start(fast.Options(["a", "b"]))
    for values, reason in [(["1,250", "10"], "decimals or thousands"), (["1,250.5", "0,5"], "commas and points")]:
        with pytest.raises(ValueError, match=reason):
            experiment.add_batch({"name": ["a", "b"], "value": values})
    experiment.add_batch({"name": ["a", "b"], "value": ["0,250", "10,125"]})
    assert experiment.to_frame()["value"].tolist() == [0.25, 10.125]


def test_blank_wells_stay_open():
    experiment = start(fast.Options(["a", "b", "c"]))
    sheet = filled(experiment)
    experiment.tell(sheet.assign(value=sheet["value"].mask(sheet.index < 3)))
    assert (experiment.result().samples, len(experiment.pending[0])) == (45, 3)
    assert "drop(experiment.pending[0])" in experiment.result().message
    experiment.tell(sheet[:1])
    experiment.drop(experiment.pending[0])
    assert (experiment.result().samples, experiment.pending) == (46, [])


def test_rows_are_matched_by_their_factors():
    grid = pd.DataFrame({"ligand": list("aabb"), "heat": [0.1, 0.3, 0.1, 0.3]})
    experiment = start(fast.Options(grid, "ligand + heat"))
    results = grid.assign(heat=grid["heat"].astype("float32"), value=[0, 10, 20, 30], note="x")[::-1]
    experiment.add_batch(results)
    experiment.tell(filled(experiment)[["heat", "ligand", "value"]])
    assert_credited(experiment)
    with pytest.raises(ValueError, match="ligand=b, which fits 2 arms"):
        experiment.add_batch(results.drop(columns="heat")[:1])


def test_long_ids_are_distinct_levels():
    ids = [10**17 + offset for offset in (1, 2, 3)]
    assert np.linalg.matrix_rank(fast.Options({"id": ids}, "C(id)").features) == 3


@pytest.mark.parametrize("formula", ["x + x**2", "x^2", "x*x", "x + x:x", "(x)**2", "g * x * x", "log(x)**2"])
def test_a_power_that_a_formula_would_lose_is_refused(formula):
    with pytest.raises(ValueError, match=r"write I\(.*\*\*2\)"):
        fast.Options({"x": [1, 2, 3, 4], "g": list("abab")}, formula)


def test_crossing_terms_is_still_allowed():
    assert fast.Options({"x": [1, 2, 3, 4], "y": [0, 1, 1, 0]}, "(x + y)**2 + I(x**2)").features.shape == (4, 5)


def test_awkward_columns_work_or_say_what_to_type():
    assert fast.Options({"A": [0, 1, 0], "C": [0, 0, 1]}, "A + C").features.shape == (3, 3)
    with pytest.raises(ValueError, match="as in '`flow rate` \\+ x'") as error:
        fast.Options({"flow rate": [1, 2], "x": [3, 5]}, "flow rate + x")
    assert "\x1b" not in str(error.value)
    with pytest.raises(ValueError, match="'x' has no value in row 1"):
        fast.Options({"x": [0, None, 2], "g": list("abc")}, "I(x > 1)")


def test_a_huge_formula_is_refused_before_it_is_built():
    table = dict(zip("abcde", np.indices([10, 10, 10, 10, 5]).reshape(5, -1).astype(str), strict=True))
    with pytest.raises(ValueError, match="50,000 rows of 50,000 columns"):
        fast.Options(table, "a*b*c*d*e")


def test_an_untidy_table_is_the_clean_one(tmp_path):
    untidy = pd.read_csv(io.StringIO("x,g\n-0.0,a\ninf,b\n,\n"))
    assert fast.Options(untidy).names == ("x=0, g=a", "x=inf, g=b")
    experiment = start(fast.Options(untidy), fast.Bounded(0, 0.1))
    experiment.add_batch(["x=0, g=a"], np.float32([0.1]))
    experiment.save(tmp_path / "saved.json")
    assert fast.Experiment.load(tmp_path / "saved.json").to_frame()["value"].tolist() == [0.1]


def test_many_options_need_no_formula():
    means = np.r_[3, np.zeros(2999)]
    assert finish(start(fast.Options(range(3000))), gaussian(means, 1, 0)).answer == 0
