"""The `lepsbai` command, and the sheets that it reads and writes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import lepsbai_fast as fast
from lepsbai_fast._cli import main

NEW = "new e.json --options options.csv --eps 1 --delta 0.05 --noise gaussian --seed 0"
MEANS = np.array([61, 68, 64.5])
UNTIDY = {
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "tabs and a mark": lambda frame: "\ufeff" + frame.to_csv(index=False, sep="\t", lineterminator="\r\n"),
    "headings": lambda frame: frame.rename(columns=lambda key: f" {key.upper()} ").to_csv(index=False),
    "empty rows": lambda frame: frame.to_csv(index=False).replace("\n", "\n,,\n\n"),
    "a title": lambda frame: "Plate 1, Monday\n\n" + frame.to_csv(index=False),
    "more columns, another order": lambda frame: frame.assign(notes="ok, fine").iloc[:, ::-1].to_csv(),
}


@pytest.fixture
def lepsbai(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("options.csv").write_text("name,dose\niron,0.5\nnickel,1.5\n=1+1,2.25\n")

    def run(line, code=0):
        assert main(line.split()) == code, capfd.readouterr().err
        out, err = capfd.readouterr()
        return json.loads(out) if "--json" in line and not code else err if code else out

    return run


def filled(text, seed=0):
    Path("asked.csv").write_text(text)
    sheet = pd.read_csv("asked.csv")
    return sheet.assign(value=np.random.default_rng(seed).normal(MEANS[sheet["arm"]], 3).round(2))


def test_from_new_to_a_report(lepsbai):
    lepsbai(NEW)
    while (status := lepsbai("status e.json --json"))["status"] == "running":
        filled(lepsbai("ask e.json --size 24"), status["samples"]).to_csv("sheet.csv", index=False)
        assert "Took 24 measurements" in lepsbai("tell e.json sheet.csv")
    assert (status["name"], status["certified"], len(status["answers"])) == ("nickel", True, 3)
    assert fast.Experiment.load("e.json").result().message in lepsbai("status e.json")
    assert "told already" in lepsbai("tell e.json sheet.csv", 1)
    assert len(lepsbai("export e.json --json")["rows"]) == status["samples"]
    lepsbai("report e.json report.html")
    assert "<h1>Certified: nickel</h1>" in Path("report.html").read_text()
    assert "no HTML page" in lepsbai("report e.json e.json", 1)
    assert "exists already" in lepsbai(NEW, 1)


@pytest.mark.parametrize("untidy", UNTIDY.values(), ids=UNTIDY)
def test_untidy_sheets_give_the_clean_result(lepsbai, untidy):
    totals = pd.DataFrame(
        {"name": ["a", "b"], "count": [900, 1100], "sum": [90.5, 210.25], "sum_of_squares": [80, 190]}
    )
    options, outcomes = pd.read_csv("options.csv"), []
    for write in (lambda frame: frame.to_csv(index=False), untidy):
        Path("e.json").unlink(missing_ok=True)
        Path("options.csv").write_text(write(options))
        lepsbai(f"{NEW} --formula dose")
        Path("sheet.csv").write_text(write(filled(lepsbai("ask e.json --size 24"))))
        lepsbai("tell e.json sheet.csv")
        Path("totals.csv").write_text(write(totals))
        analysed = lepsbai("analyse totals.csv --eps 0.01 --noise bounded --low 0 --high 1 --fixed-design --json")
        outcomes.append((lepsbai("status e.json --json"), analysed))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1]["certified"]


def test_text_stays_text_in_both_kinds_of_sheet(lepsbai):
    lepsbai(NEW)
    assert ",'=1+1," in lepsbai("ask e.json --size 12")
    lepsbai("ask e.json --pending --output sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    assert {cell.data_type for cell in book.active["D"]} == {"s"}
    for row in list(book.active.rows)[1:]:
        row[-1].value = MEANS[row[1].value] + row[2].value
    book.create_sheet("notes")["A1"] = "It rained."
    book.save("sheet.xlsx")
    assert "File exists" in lepsbai("ask e.json --output sheet.xlsx", 1)
    lepsbai("tell e.json sheet.xlsx")
    status = lepsbai("status e.json --json")
    assert (status["answers"][2]["name"], status["answers"][2]["mean"], status["pending"]) == ("=1+1", 66, [])


def test_correct_drop_retire_and_extend(lepsbai):
    lepsbai(f"{NEW} --max-samples 24 --delta 1e-30")
    sheet = filled(lepsbai("ask e.json --size 24"))
    sheet.assign(value=(10 * sheet["value"]).mask(sheet.index < 2)).to_csv("sheet.csv", index=False)
    assert "lepsbai drop" in lepsbai("tell e.json sheet.csv")
    lepsbai("drop e.json sheet.csv")
    sheet[2:].to_csv("sheet.csv", index=False)
    lepsbai("correct e.json sheet.csv")
    lepsbai("retire e.json nickel")
    lepsbai("extend e.json")
    lepsbai("ask e.json --size 30")
    lepsbai("drop e.json --batch 1")
    experiment = fast.Experiment.load("e.json")
    assert (sorted(experiment.to_frame()["value"]), experiment.pending) == (sorted(sheet["value"][2:]), [])


def test_traffic_by_shares_and_totals(lepsbai):
    lepsbai("new e.json --options options.csv --eps 0.01 --noise bernoulli --control iron")
    Path("asked.csv").write_text(lepsbai("ask e.json --shares --least-share 0.1"))
    pd.read_csv("asked.csv").assign(count=["3,010", "2,990", "3,000"], sum=[300, 500, 310])[::-1].to_csv("sheet.csv")
    assert lepsbai("tell e.json sheet.csv --json")["name"] == "nickel"
    assert "not awaited" in lepsbai("tell e.json sheet.csv", 1)


def test_a_finished_table_of_rows(lepsbai):
    rows = pd.DataFrame(
        {
            "Model": np.repeat(["b", "a"], 200),
            "item": np.tile(range(200), 2),
            "pass": np.arange(400) % 5 < np.repeat([4, 2], 200),
        }
    )
    rows.to_csv("items.csv", index=False)
    rows.drop(columns="item").to_csv("rows.csv", index=False)
    line = "--by model --value pass --eps 0.01 --noise bernoulli"
    assert "pass --fixed-design" in lepsbai(f"analyse rows.csv {line}")
    assert lepsbai(f"analyse rows.csv {line} --fixed-design --json")["certified"]
    assert "these 200 items" in lepsbai(f"analyse items.csv {line} --report report.html")


def test_a_plan(lepsbai):
    plan = lepsbai(
        "plan --options options.csv --means dose --eps 0.1 --noise gaussian --spread 1 --max-batches 3 --json"
    )
    assert plan["batches"] <= 3
    assert plan["samples"] <= plan["samples_high"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"name,count,sum\n", "rows below it"),
        ("name,count,sum\ncafé,5,1\n".encode("cp1252"), "CSV UTF-8"),
        (b"PK\x03\x04broken", "not a workbook"),
        (b"name,count,sum\na,5,1,5\n", "more cells than headings in row 2"),
        (b"name,count,Count,sum\na,5,5,1\n", "two columns called 'count'"),
        (b"name,count,sum\na,5,1\nb,5,2\nTotal,10,3\n", "row 4 has 'Total'"),
        (b"name,count,sum\na,5,1\na,5,2\n", "two rows of totals"),
        (b"name,count,sum\na,5,1\n\nb,5,lots\n", "in row 4 is 'lots'"),
        (b"name,score\na,5\n", "no column 'value'"),
    ],
)
def test_a_bad_sheet_gets_one_sentence(lepsbai, content, cause):
    Path("bad.csv").write_bytes(content)
    error = lepsbai("analyse bad.csv --eps 0.1 --noise bernoulli", 1)
    assert (cause in error, error.count("\n")) == (True, 1), error


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("a,1\nb,2\na,about 3", "dose in row 4 is 'about 3'"), ("Pd,1\nNi,2\npd,3", "both 'Pd' and 'pd'")],
)
def test_an_odd_cell_does_not_change_a_formula_in_silence(lepsbai, rows, cause):
    Path("options.csv").write_text(f"metal,dose\n{rows}")
    assert cause in lepsbai(f"{NEW} --formula metal+dose", 1)


def test_usage_errors_and_help(lepsbai, capfd):
    assert "No such file" in lepsbai("status e.json", 1)
    for line, code in [("new e.json", 2), ("", 2), ("ask --help", 0)]:
        with pytest.raises(SystemExit) as exit_:
            lepsbai(line)
        assert exit_.value.code == code
    assert "example:\n  lepsbai ask e.json" in capfd.readouterr().out


def test_commands_at_once_lose_nothing(lepsbai):
    def together(lines):
        command = [sys.executable, "-m", "lepsbai_fast"]
        processes = [subprocess.Popen(command + line.split(), stdout=subprocess.DEVNULL) for line in lines]
        assert [process.wait() for process in processes] == [0] * len(lines)

    lepsbai(NEW.replace("--eps 1", "--eps 0 --max-samples 999"))
    together([f"ask e.json --size 12 --output {at}.csv" for at in range(4)])
    for at in range(4):
        filled(Path(f"{at}.csv").read_text(), at).to_csv(f"{at}.csv", index=False)
    together([f"tell e.json {at}.csv" for at in range(4)])
    assert lepsbai("status e.json --json")["samples"] == 48
