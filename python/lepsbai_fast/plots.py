"""Pictures of results and studies. Each takes matplotlib axes, or makes them, and returns them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._display import extra
from ._result import Result
from ._study import Study

_MOST_ROWS = 30
_ACCENT, _PLAIN, _BOUNDARY = "tab:blue", "0.55", "tab:red"


def _axes(ax: Any, rows: int = 10) -> Any:
    pyplot = extra("matplotlib.pyplot", "plot")
    return ax or pyplot.subplots(figsize=(7, 1.3 + 0.28 * max(rows, 4)), layout="constrained")[1]


def _label_rows(ax: Any, names: Sequence[str]) -> None:
    """Names are text, never mathematics."""
    ax.set_yticks(range(len(names)), [name if len(name) <= 45 else name[:44] + "…" for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)


def evidence(result: Result, ax: Any = None) -> Any:
    """The evidence for the leading answer against the boundary that it must pass."""
    if result.trace is None:
        raise ValueError("result has no trace; ask for one with trace=True")
    ax, trace = _axes(ax), result.trace
    ax.plot(
        trace.samples,
        trace.evidence,
        color=_ACCENT,
        marker="." if len(trace.samples) < 80 else "",
        label="evidence",
    )
    ax.plot(trace.samples, trace.boundary, color=_BOUNDARY, linestyle="--", label=f"boundary ({result.test})")
    ax.set(xlabel="samples", ylabel="ln e-value" if result.test == "e-value" else "GLR")
    ax.legend()
    return ax


def limits(result: Result, ax: Any = None) -> Any:
    """The answers nearest to the pick: how far each is ahead of it or behind, with limits, and a line at ε.

    A certificate says that no bar crosses the line. An answer with no mean yet has no dot.
    """
    columns, guarantee = result._columns(), result._guarantee
    rows = sorted(result._nearest(_MOST_ROWS), key=lambda row: np.nan_to_num(-columns["mean"][row], nan=np.inf))
    ax, gaps, bounds = _axes(ax, len(rows)), columns["gap"][rows], np.c_[columns["gap_low"], columns["gap_high"]][rows]
    colours = [_ACCENT if row == result.answer else _PLAIN for row in rows]
    line = -guarantee.eps if guarantee.minimize else guarantee.eps
    values = np.r_[gaps, bounds.ravel(), line, 0]
    finite = values[np.isfinite(values) & ((np.abs(values) <= 2) | (not guarantee.relative))]
    margin = 0.05 * (np.ptp(finite) or 1.0)
    edges = finite.min() - margin, finite.max() + margin
    ax.hlines(range(len(rows)), *np.clip(bounds, *edges).T, colors=colours)
    ax.scatter(gaps, range(len(rows)), c=colours, zorder=3)
    ax.axvline(0, color="0.85", zorder=0)
    ax.axvline(line, color=_BOUNDARY, linestyle="--", label="ε better than the pick")
    ax.set(xlim=edges, xlabel="gap to the pick" + ", as a share" * guarantee.relative)
    ax.legend(loc="best")
    _label_rows(ax, [columns["name"][row] for row in rows])
    return ax


def allocation(result: Result, ax: Any = None) -> Any:
    """The samples of the most measured arms."""
    rows, names = np.argsort(-result.counts, kind="stable")[:_MOST_ROWS], result.arm_names
    ax = _axes(ax, len(rows))
    ax.barh(range(len(rows)), result.counts[rows], color=_ACCENT)
    ax.set_xlabel("samples" + (f" ({len(rows)} of {len(names)} arms)" if len(rows) < len(names) else ""))
    _label_rows(ax, [names[row] for row in rows])
    return ax


def stopping_times(studies: Mapping[str, Study], lower_bound: float | None = None, ax: Any = None) -> Any:
    """A box for each study: the quartiles, whiskers at 5% and 95%, and a diamond at the mean."""
    ax = _axes(ax, len(studies) + 2)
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
