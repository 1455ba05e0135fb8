"""The report, as a browser shows it."""

import html
import json
import pickle
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib import pyplot

import lepsbai_fast as fast
from support import finish, gaussian

NAMES = ["<script>document.title='ran'</script>", '$x^$ & "<b>"', "触媒\x07", "plain"]
PROBE = """<iframe src="report.html" width="900" onload="const page = this.contentDocument;
document.body.textContent = JSON.stringify({title: page.title, text: page.body.innerText,
widths: [...page.images].map(it => it.naturalWidth), marked: page.querySelectorAll('script, b').length,
overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth})"></iframe>"""


def finished(**options):
    experiment = fast.Experiment(fast.Options(NAMES), 0.5, 0.05, fast.Gaussian(), seed=0, **options)
    finish(experiment, gaussian([3, 2, 1, 0], 2, 0), 24)
    return experiment


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs Chromium")
def test_a_browser_shows_the_pictures_and_keeps_names_as_text(tmp_path):
    finished().result().report(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--disable-background-networking",
        "--dump-dom",
    ]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=100, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*\})", page, re.DOTALL)[1]))
    assert (seen["title"], seen["marked"], seen["overflow"]) == (f"Certified: {NAMES[0]}", 0, 0)
    assert [width > 0 for width in seen["widths"]] == [True] * 3
    assert all(words in seen["text"] for words in [*NAMES[:2], "wrong at most 5% of the time", "found no fault"])


def test_a_report_is_of_its_result_and_not_of_later_data(tmp_path):
    experiment = finished(max_samples=24)
    early = experiment.result()
    experiment.add_batch(["plain"], [1234.5])
    early.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("24 rows" in page, "1,234.5" in page, "more samples are likely" in page) == (True, False, True)


@pytest.mark.parametrize(
    "result",
    [
        lambda: fast.Experiment(np.eye(2), 0.1, 0.05, fast.Bernoulli()).result(),
        lambda: fast.identify(gaussian([0, 1], 9, 0), np.eye(2), 0.1, 0.05, fast.Gaussian(0.1), seed=0),
        lambda: pickle.loads(pickle.dumps(finished(question=fast.Top(2)).result())),
        lambda: finished(question=fast.Above(1.5), optimality="multiplicative").result(),
        lambda: finished(question=fast.Best(control="plain"), items=500).result(),
        lambda: fast.run(fast.instances.hard(), 0.05, 0.1, threshold="heuristic-paper"),
    ],
)
def test_every_kind_of_result_has_a_report(result, tmp_path):
    result = result()
    result.report(tmp_path / "report.html")
    assert html.escape(result.message) in (tmp_path / "report.html").read_text()


def test_long_names_stay_distinct_and_inside_the_picture():
    grid = {
        f"a rather long heading for factor {key}": column
        for key, column in enumerate(np.indices([2, 3, 4]).reshape(3, -1))
    }
    result = fast.run(fast.Instance(fast.Options(grid), np.linspace(0, 9, 24)), 0.5, 0.1, algorithm="batched", seed=0)
    for ax in (fast.plots.limits(result), fast.plots.allocation(result)):
        ax.figure.canvas.draw()
        assert len({label.get_text() for label in ax.get_yticklabels()}) == 24
        assert all(ax.figure.bbox.contains(*corner) for corner in ax.xaxis.label.get_window_extent().corners())
    pyplot.close("all")
