"""Every example, every Python block of the docs, and the reproduction at a small size."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import lepsbai_fast as fast

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hard_instance", "within 5% of the best"),
        ("web_test", '"A question?" is within 10%'),
        ("dose_response", 'P=80" is within 1 '),
        ("choose_a_prompt", '"tone=friendly, examples=three, reasoning=step by step" is within'),
    ],
)
def test_examples(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), names)
    pyplot.close("all")
    links = re.findall(r"\]\(([^)#]+)", text)
    assert [link for link in links if not (link.startswith("http") or (page.parent / link).exists())] == []


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text() + (ROOT / "docs" / "algorithms.md").read_text()
    public = [*fast.__all__, *fast.Result.__annotations__, *fast.algorithms.BY_NAME]
    assert [name for name in public if name not in text] == []


def test_the_reproduction_draws_every_figure(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "benches" / "reproduce.py", tmp_path, "0.01"], check=True, capture_output=True
    )
    assert len(list(tmp_path.glob("*.png"))) == 8
