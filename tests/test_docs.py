"""Every example, every Python block of the docs, and the reproduction at a small size."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import lepsbai_fast as fast
import pages

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hard_instance", "within 5% of the best"),
        ("web_test", '"A question?" is within 10%'),
        ("dose_response", 'P=80" is within 1 '),
        ("choose_a_prompt", '"tone=friendly, examples=three, reasoning=step by step" is within'),
        ("own_rule", "TopTwoThompson()"),
    ],
)
def test_examples(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
@pytest.mark.linux
def test_a_page_runs_and_its_links_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    # Numbers depend on the instruction set, so only where the outputs stand is compared.
    assert pages.with_outputs(page).count("```text") == text.count("```text")
    pyplot.close("all")
    links = re.findall(r"\]\(([^)#]+)", text)
    assert [link for link in links if not (link.startswith("http") or (page.parent / link).exists())] == []


def test_every_algorithm_is_in_the_manual():
    text = (ROOT / "docs" / "algorithms.md").read_text()
    assert [name for name in fast.algorithms.BY_NAME if name not in text] == []


def test_the_reproduction_draws_every_figure(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "benches" / "reproduce.py", tmp_path, "0.01"], check=True, capture_output=True
    )
    assert len(list(tmp_path.glob("*.png"))) == 8
