"""A result in words."""

import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ._result import Result

_LISTED = 8


class Guarantee(NamedTuple):
    """What a certificate says. `question`, `items` and all the `settings` are as the core has them."""

    eps: float
    delta: float
    relative: bool
    minimize: bool
    question: dict[str, Any]
    items: dict[str, Any] | None
    settings: dict[str, Any]
    is_live: bool
    """A simulation's model is exact by construction, so only a live one says that it assumes this."""

    @classmethod
    def of(cls, settings: str, is_live: bool) -> Guarantee:
        given = json.loads(settings)
        eps, delta, minimize, question = (given[key] for key in ("eps", "delta", "minimize", "question"))
        return cls(
            eps, delta, given["optimality"] == "multiplicative", minimize, question, given.get("items"), given, is_live
        )

    def amount(self, gap: float) -> str:
        return f"{100 * gap:.3g}%" if self.relative else f"{gap:.3g}"


def _label(result: Result, answer: int) -> str:
    return f"answer {answer}" if result.name is None else f'"{result._name(answer)}"'


def _listed(result: Result) -> str:
    labels, rest = [_label(result, answer) for answer in result.chosen[:_LISTED]], len(result.chosen) - _LISTED
    *first, last = [*labels, f"{rest:,} more"] if rest > 0 else labels or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def claim(result: Result, guarantee: Guarantee, eps: float) -> str:
    """What is said of the chosen answers at `eps`."""
    question, amount = guarantee.question, guarantee.amount(eps)
    if question["kind"] == "top":
        standing = f"each within {amount} of the top {question['m']}" if eps else f"the top {question['m']}"
        return f"{_listed(result)} {'is' if question['m'] == 1 else 'are'} {standing}"
    if question["kind"].startswith("above"):
        level = f"{question['level']:.6g}" if "level" in question else _label(result, question["option"])
        better, worse = ("below", "above") if guarantee.minimize else ("above", "below")
        by = f"more than {amount} " if eps else ""
        return f"the choice ({_listed(result)}) has every answer {by}{better} {level}, and none {by}{worse} it"
    pick, standing = _label(result, result.answer), f"within {amount} of the best" if eps else "the best"
    if question["kind"] == "control" and result.answer == question["option"]:
        return f"the control, {pick}, is {standing}"
    if question["kind"] == "control":
        return f"{pick} is {standing} and at least as good as the control, {_label(result, question['option'])}"
    return f"{pick} is {standing}"


def risk(result: Result, guarantee: Guarantee) -> str:
    earlier_models, retirements, additions = result._attempts
    text = f"wrong at most {min(100 * guarantee.delta * (1 + retirements) * (1 + additions), 100):.3g}% of the time"
    if causes := [cause for cause, count in [("retired", retirements), ("added", additions)] if count]:
        text += f", since options were {' and '.join(causes)} after looking"
    text += f", plus as much again for each earlier model ({earlier_models})" if earlier_models else ""
    return text + (", if the model is exact" if guarantee.is_live and result.assumes_model else "")


def _scope(result: Result, guarantee: Guarantee) -> list[str]:
    if guarantee.items is not None:
        count = guarantee.items["count"]
        about = "the source of the items" if guarantee.items["population"] else f"these {count:,} items"
        return [f"This is about {about}, and used {result.samples / (count * len(result.counts)):.1%} of a full run."]
    if guarantee.is_live and guarantee.question["kind"] == "above-level":
        return ["The level is a number, so shifts from batch to batch are not adjusted for."]
    return []


def rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def _standing(result: Result, guarantee: Guarantee) -> list[str]:
    parts = [f"{'The budget ran out' if result.status == 'budget' else 'Running'} after {result.samples:,} samples."]
    unknown, is_bounded = ~result.estimable, math.isfinite(result.certified_eps)
    if result.samples and unknown.all() and not is_bounded:
        parts.append("No answer can be estimated yet.")
    elif result.samples:
        if is_bounded:
            parts.append(f"So far {claim(result, guarantee, result.certified_eps)} ({risk(result, guarantee)}).")
        else:
            parts.append(f"The choice is {_listed(result)}, not certified at any eps.")
        if unknown.any():
            parts.append(f"{unknown.sum():,} of the {len(unknown):,} answers cannot be estimated yet.")
    if result.rival is not None:
        role = "The hardest to place" if guarantee.question["kind"].startswith("above") else "The closest rival"
        parts.append(f"{role} is {_label(result, result.rival)}.")
    if result.forecast is not None:
        high = f"; allow for {rounded(result.forecast_high)}" if result.forecast_high else ""
        parts.append(f"About {rounded(result.forecast)} more samples should do{high}.")
    return parts


def message(result: Result, guarantee: Guarantee) -> str:
    if result.status == "model-rejected":
        parts = [f"No certificate after {result.samples:,} samples."]
    elif result.status == "stopped":
        promise = risk(result, guarantee) if result.certified else f"by the test {result.test!r}, which is not proved"
        parts = [f"Stopped after {result.samples:,} samples: {claim(result, guarantee, guarantee.eps)}, {promise}."]
        if result.contradicted_by is not None:
            late = _label(result, result.contradicted_by)
            parts.append(f"The certificate stands, but later data disagree: they set {late} against it.")
    else:
        parts = _standing(result, guarantee)
    return " ".join([*parts, *_scope(result, guarantee), *filter(None, [result.note])])
