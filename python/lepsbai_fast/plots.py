"""Pictures of results and studies. Each takes matplotlib axes, or makes them, and returns them."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from ._checks import Flags, Integers
from ._display import extra
from ._message import Guarantee
from ._result import Result
from ._study import Study

_MOST_ROWS, _NAME_WIDTH = 30, 42
_OURS = "lepsbai"
"""Marks axes whose figure may be resized to fit the rows."""
_ACCENT, _PLAIN, _BOUNDARY = "tab:blue", "0.55", "tab:red"


def _axes(ax: Any) -> Any:
    return ax or extra("matplotlib.pyplot", "plot").figure(figsize=(7.5, 4), layout="constrained").add_subplot(
        gid=_OURS
    )


def _short(name: str) -> str:
    name = "".join(filter(str.isprintable, name))
    return textwrap.shorten(name, 30, placeholder="…") if len(name.split(" ")[0]) < 30 else name[:29] + "…"


def _label_rows(ax: Any, names: Sequence[str]) -> None:
    """Names are text, never mathematics. Long ones are wrapped, to stay distinct and leave room."""
    shared = " ".join(
        words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*map(str.split, names), strict=False))
    )
    if len(shared) > 12 and len(names) > 1:
        names = ["…" + name.removeprefix(shared) for name in names]
    names = ["".join(letter if letter.isprintable() else " " for letter in name) for name in names]
    lines = [textwrap.wrap(name, _NAME_WIDTH) or [""] for name in names]
    labels = ["\n".join(own if len(own) <= 3 else [own[0], own[1] + "…", own[-1]]) for own in lines]
    labels = [f"{label} ({row + 1})" if labels.count(label) > 1 else label for row, label in enumerate(labels)]
    height = min(max(map(len, lines)), 3)
    ax.set_yticks(range(len(names)), labels, parse_math=False, fontsize=10 if height == 1 else 8)
    ax.set_ylim(len(names) - 0.5, -0.5)
    if ax.get_gid() == _OURS:
        ax.figure.set_figheight(1.3 + max(0.28, 0.15 * height + 0.06) * max(len(names), 4))


def evidence(result: Result, ax: Any = None) -> Any:
    """The evidence for the leading answer against the boundary that it must pass.

    Args:
        result: One that has a trace.
        ax: The matplotlib axes to draw on; new ones by default.

    Example:
        >>> ax = fast.plots.evidence(fast.run(fast.instances.hard(), 0.05, 0.1, trace=True))
    """
    if result.trace is None:
        raise ValueError("result has no trace; ask for one with trace=True")
    ax, trace = _axes(ax), result.trace
    ax.plot(
        trace.samples,
        trace.evidence,
        color=_ACCENT,
        marker="." if len(trace.samples) < 80 else "",
        label="evidence against the closest rival",
    )
    ax.plot(trace.samples, trace.boundary, color=_BOUNDARY, linestyle="--", label="enough to stop")
    ax.set(
        xlabel="samples",
        ylabel="strength of evidence" + (" (log scale)" if result.test == "e-value" else f" (GLR, {result.test})"),
    )
    ax.legend()
    return ax


def limits(result: Result, ax: Any = None) -> Any:
    """The answers nearest to the edge of the choice, each with its limits, and the lines that ε draws.

    They are set against the pick, or against the question's control, option or level. The chosen ones are blue.

    Args:
        result: From a run or an experiment.
        ax: The matplotlib axes to draw on; new ones by default.

    Example:
        >>> ax = fast.plots.limits(fast.run(fast.instances.hard(), 0.05, 0.1))
    """
    columns, guarantee, chosen = result._columns(), result._guarantee, set(result.chosen)
    question, better = guarantee.question, -guarantee.eps if guarantee.minimize else guarantee.eps
    key, label, base, lines = "gap", "gap to the pick", 0.0, {"ε better than the pick": [better]}
    if "level" in question:
        key, label, base = "mean", "mean", question["level"]
        columns |= {"mean_low": result.limits[:, 0], "mean_high": result.limits[:, 1]}
        lines = {"within ε of the level": base + np.array([-better, better]) * (base if guarantee.relative else 1)}
    elif "option" in question:
        key, label = "lift", f"lift over {_short(result.answer_names[question['option']])}"
        lines = {"within ε of it": [-better, better]} if question["kind"] == "above-option" else {"ε better": [better]}
    elif question["kind"] == "top":
        lines = {"the last chosen": [columns["gap"][result.chosen[-1]]]}
    is_share = guarantee.relative and key != "mean"
    rows = result._table(_MOST_ROWS)["answer"]
    ax, dots, bounds = _axes(ax), columns[key][rows], np.c_[columns[f"{key}_low"], columns[f"{key}_high"]][rows]
    colours = [_ACCENT if row in chosen else _PLAIN for row in rows]
    ((meaning, places),) = lines.items()
    values = np.r_[dots, bounds.ravel(), places, base]
    finite = values[np.isfinite(values) & ((np.abs(values) <= 2) | (not is_share))]
    margin = 0.05 * (np.ptp(finite) or 1.0)
    edges = finite.min() - margin, finite.max() + margin
    ax.hlines(range(len(rows)), *np.clip(bounds, *edges).T, colors=colours)
    ax.scatter(dots, range(len(rows)), c=colours, zorder=3)
    ax.axvline(base, color="0.85", zorder=0)
    ax.vlines(places, -0.5, len(rows) - 0.5, colors=_BOUNDARY, linestyles="--", label=meaning)
    ax.set_xlim(edges)
    ax.set_xlabel(label + ", as a share" * is_share, parse_math=False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    _label_rows(ax, [columns["name"][row] for row in rows])
    return ax


def allocation(result: Result, ax: Any = None) -> Any:
    """The samples of the most measured arms.

    Args:
        result: From a run or an experiment.
        ax: The matplotlib axes to draw on; new ones by default.

    Example:
        >>> ax = fast.plots.allocation(result)
    """
    rows, names = np.argsort(-result.counts, kind="stable")[:_MOST_ROWS], result.arm_names
    ax = _axes(ax)
    ax.barh(range(len(rows)), result.counts[rows], color=_ACCENT)
    ax.set_xlabel("samples" + (f" ({len(rows)} of {len(names)} arms)" if len(rows) < len(names) else ""))
    _label_rows(ax, [names[row] for row in rows])
    return ax


def stopping_times(studies: Mapping[str, Study], lower_bound: float | None = None, ax: Any = None) -> Any:
    """A box for each study: the quartiles, whiskers at 5% and 95%, and a diamond at the mean.

    Args:
        studies: By their labels.
        lower_bound: Drawn as a line.
        ax: The matplotlib axes to draw on; new ones by default.

    Example:
        >>> ax = fast.plots.stopping_times({"LεBAI": study})
    """
    ax = _axes(ax)
    boxes = ax.boxplot(
        [study.samples for study in studies.values()],
        positions=range(len(studies)),
        orientation="horizontal",
        widths=0.6,
        whis=(5, 95),
        showfliers=False,
        showmeans=True,
        patch_artist=True,
        medianprops={"color": "black"},
        meanprops={"marker": "D", "markersize": 4, "markerfacecolor": "white", "markeredgecolor": "black"},
    )
    for box, study in zip(boxes["boxes"], studies.values(), strict=True):
        box.set_facecolor(_ACCENT if study.proved else "0.8")
    if lower_bound is not None and np.isfinite(lower_bound):
        ax.axvline(lower_bound, color=_BOUNDARY, linestyle="--", label="T·ln(1/δ)")
        ax.legend(loc="best")
    means = [study.mean for study in studies.values()]
    if max(means) > 20 * min(means) > 0:
        ax.set_xscale("log")
    ax.set_xlabel("samples (blue: proved test; grey: unproved)")
    _label_rows(ax, [str(label) for label in studies])
    return ax


def _chance_of_certificate(samples: Integers, certified: Flags, ax: Any) -> Any:
    ax, stops = _axes(ax), np.sort(samples[certified])
    shares = 100 * np.arange(len(stops) + 1) / len(samples)
    ax.step(np.r_[0, stops, 1.05 * samples.max()], np.r_[shares, shares[-1]], where="post", color=_ACCENT)
    ax.set(xlabel="samples", ylabel="chance of a certificate by then (%)", xlim=0, ylim=(0, 102))
    ax.grid(color="0.92")
    return ax


def _sweep(columns: Mapping[str, Sequence[Any]], varied: str, ax: Any) -> Any:
    ax, labels, is_budget = _axes(ax), np.array(columns["algorithm"]), varied == "max_samples"
    places = -np.log(columns[varied]) if varied == "delta" else np.array(columns[varied], float)
    heights = np.array(columns["wrong_rate" if is_budget else "mean"])
    errors = np.sqrt(heights * (1 - heights) / columns["runs"]) if is_budget else np.array(columns["standard_error"])
    lines, names = [], list(dict.fromkeys(columns["algorithm"]))
    for name in names:
        rows = np.flatnonzero(labels == name)[np.argsort(places[labels == name])]
        style = "-" if is_budget or columns["proved"][rows[0]] else ":"
        lines.append(ax.errorbar(places[rows], heights[rows], 2 * errors[rows], marker="o", linestyle=style))
    if "lower_bound" in columns and not is_budget:
        lines += ax.plot(places[rows], np.array(columns["lower_bound"])[rows], color="black", linestyle="--")
        names.append("T·ln(1/δ)")
    ax.set_xlabel({"delta": "ln(1/δ)", "eps": "ε", "max_samples": "budget"}[varied])
    ax.set_ylabel("share of wrong picks" if is_budget else "mean samples (dotted: unproved)")
    ax.set_ylim(0)
    for text in ax.legend(lines, names).get_texts():
        text.set_parse_math(False)
    return ax


def _progress(points: Mapping[int, float], guarantee: Guarantee, ax: Any) -> Any:
    scale = 100 if guarantee.relative else 1
    ax.plot(list(points), scale * np.array(list(points.values())), color=_ACCENT, marker=".", label="certified so far")
    ax.axhline(scale * guarantee.eps, color=_BOUNDARY, linestyle="--", label="close enough (ε)")
    ax.set(xlabel="samples", ylabel="doubt" + " (%)" * guarantee.relative, xlim=0, ylim=0)
    ax.legend()
    return ax
