"""A result as one self-contained HTML page."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from . import _message, plots
from ._core import __version__
from ._display import extra, html_table
from ._files import write_atomically
from ._result import Past, Result

_MOST_ANSWERS, _MOST_MEASUREMENTS = 200, 5000
_HEADINGS = {
    "gap": "gap to the pick",
    "gap_low": "at least",
    "gap_high": "at most",
    "lift_low": "lift at least",
    "lift_high": "lift at most",
}
_PAGE = """\
<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; overflow-wrap: anywhere;
  max-width: 50rem; margin: 2rem auto; padding: 0 1rem }}
h1 {{ font-size: 1.6rem }} h2 {{ font-size: 1.2rem; margin-top: 2rem }} img {{ width: 100% }} div {{ overflow-x: auto }}
.verdict {{ background: {tint}; padding: 0.8rem 1rem; border-radius: 0.4rem }}
footer {{ color: #666; margin-top: 2rem }}
table {{ border-collapse: collapse; font-size: 0.9rem; overflow-wrap: break-word }} summary {{ cursor: pointer }}
th, td {{ text-align: left; padding: 0.2rem 0.7rem 0.2rem 0; border-bottom: 1px solid #ddd }}
</style></head><body><h1>{title}</h1>
{body}
<footer>Written by lepsbai_fast {version}.</footer></body></html>
"""


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _list(entries: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(entry)}</li>' for entry in entries)}</ul>"


def _picture(draw: Callable[[Any], Any], description: str) -> str:
    """Its text stays text, so the browser finds the letters that matplotlib's font lacks."""
    figure, data = extra("matplotlib.figure", "plot").Figure(figsize=(7.5, 3), layout="constrained"), io.BytesIO()
    with (
        warnings.catch_warnings(),
        extra("matplotlib", "plot").rc_context({"svg.fonttype": "none", "text.usetex": False}),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        draw(figure.add_subplot(gid=plots._OURS))
        figure.savefig(data, format="svg", metadata={"Date": None})
    source = base64.b64encode(data.getvalue()).decode()
    return f'{_paragraph(description)}<img alt="{escape(description)}" src="data:image/svg+xml;base64,{source}">'


def _title(result: Result) -> str:
    if not result.certified:
        return {"running": "No conclusion yet", "stopped": "Stopped, without a proof"}.get(
            result.status, "No certificate"
        )
    names = result.chosen_names
    return f"Certified: {names[0]}" if len(names) == 1 else f"Certified: a choice of {len(names)} options"


def _assumptions(result: Result) -> list[str]:
    guarantee = result._guarantee
    noise, items = guarantee.settings["noise"], guarantee.items
    if noise["kind"] == "gaussian":
        is_declared = noise["sigma"] is not None and items is None
        spread = "the declared spread" if is_declared else "one spread" if result.assumes_model else "any spreads"
        values = f"The measurements are roughly normal, with {spread}."
    else:
        low, high = noise.get("low", 0), noise.get("high", 1)
        values = f"Every measurement lies between {low:g} and {high:g}; their distribution may be any."
    if items is not None:
        drift = (
            "The items are a random sample of their source."
            if items["population"]
            else "Each option has one score for each item."
        )
    elif "batched" in guarantee.settings["algorithm"] and "level" not in guarantee.question:
        drift = "Days or plates may shift all options together, but the options' ranking does not change with time."
    else:
        drift = "The means do not change with time."
    model = "The formula or features are exactly right." if result.assumes_model else "No formula has to be right."
    return [values, drift, model, "No value was dropped, held back or corrected because of how it looked."]


def _checks(result: Result, past: Past | None) -> str:
    if result.status == "model-rejected":
        return f"The checks found a fault. {result.note}"
    if not result._guarantee.is_live or (past is not None and not past.is_checked):
        return "The checks of these assumptions were not run."
    if result._guarantee.items is not None:
        return result.note or "Every score was checked against its range. A race has no model to check."
    lead = "The checks of the noise, the model, the dropped measurements and the traffic"
    return f"{lead} found no fault." if result.note is None else f"{lead} have not ended the experiment. {result.note}"


def _needs(result: Result) -> str:
    if result.status in ("stopped", "model-rejected"):
        return (
            "Nothing more is needed."
            if result.status == "stopped"
            else "More samples alone will not give a certificate."
        )
    if result.forecast is None:
        return "The samples that are still needed cannot be estimated yet."
    high = f" Allow for {_message.rounded(result.forecast_high)}." if result.forecast_high else ""
    return f"About {_message.rounded(result.forecast)} more samples are likely to give a certificate.{high}"


def _settings(result: Result, past: Past | None) -> dict[str, list[Any]]:
    guarantee = result._guarantee
    ((algorithm, options),) = guarantee.settings["algorithm"].items()
    rows = {
        "close enough (ε)": guarantee.amount(guarantee.eps),
        "risk (δ)": f"{100 * guarantee.delta:.3g}%",
        "better is": "lower" if guarantee.minimize else "higher",
        "noise": ", ".join(
            f"{key} {value}"[:200].removeprefix("kind ")
            for key, value in guarantee.settings["noise"].items()
            if value is not None
        ),
        "formula": past and past.formula,
        "items": guarantee.items and guarantee.items["count"],
        "algorithm": ", ".join(
            [algorithm, *(f"{key} {value}"[:200] for key, value in options.items() if value is not None)]
        ),
        "budget": guarantee.settings["max_samples"],
        "samples": f"{result.samples:,} in {result.batches:,} batches",
        "seed": result.seed,
    }
    given = {key: value for key, value in rows.items() if value is not None}
    return {"setting": list(given), "value": list(given.values())}


def _sections(result: Result, past: Past | None) -> dict[str, str]:
    guarantee, sections = result._guarantee, {}
    sections["What this assumes"] = _list(_assumptions(result)) + _paragraph(_checks(result, past))
    if result.estimable.any():
        meaning = "Each dot is an estimate, and its bar is the range that the data allow. The chosen are blue."
        if guarantee.question["kind"] == "best":
            meaning += " The pick is certified once no bar crosses the dashed line."
        table: dict[str, Any] = {
            _HEADINGS.get(key, key): column for key, column in result._table(_MOST_ANSWERS).items() if key != "answer"
        }
        caption = f"The {_MOST_ANSWERS} nearest options:" if len(result.means) > _MOST_ANSWERS else ""
        sections["How the options compare"] = _picture(lambda ax: plots.limits(result, ax), meaning) + html_table(
            caption, table, 4
        )
    progress = dict([*(past.progress if past else []), (result.samples, result.certified_eps)])
    if points := {samples: eps for samples, eps in progress.items() if math.isfinite(eps) and samples}:
        meaning = "How far from right the choice could still have been, as the samples came in."
        sections["How the doubt shrank"] = _picture(lambda ax: plots._progress(points, guarantee, ax), meaning)
    if result.samples:
        meaning = "Options that are hard to tell apart get the most."
        sections["Where the samples went"] = _picture(lambda ax: plots.allocation(result, ax), meaning)
    sections["What is still needed"] = _paragraph(_needs(result))
    sections["Settings"] = html_table("", _settings(result, past))
    data = {"name": result.arm_names, "measurements": result.counts.tolist()} if past is None else past.measurements
    rows = len(data["name"])
    caption = (
        f"The first {_MOST_MEASUREMENTS:,} rows; `lepsbai export` writes all." if rows > _MOST_MEASUREMENTS else ""
    )
    table = {key: column[:_MOST_MEASUREMENTS] for key, column in data.items()}
    sections["Data"] = f"<details><summary>{rows:,} rows</summary>{html_table(caption, table, 15)}</details>"
    return sections


def write_report(result: Result, path: str | os.PathLike[str]) -> None:
    sections = _sections(result, None if result._past is None else result._past())
    body = f'<p class="verdict">{escape(result.message)}</p>\n'
    body += "\n".join(f"<h2>{heading}</h2>{content}" for heading, content in sections.items())
    tint = "#e6f4ea" if result.certified else "#fce8e6" if result.status == "model-rejected" else "#fef7e0"
    page = _PAGE.format(title=escape(_title(result)), body=body, tint=tint, version=__version__)

    def text_over(target: Path) -> str:
        if target.exists() and target.stat().st_size and target.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"path is {str(path)!r}, which exists and is no HTML page; give another")
        return page

    write_atomically(path, text_over)
