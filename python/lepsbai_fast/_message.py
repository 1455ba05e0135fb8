"""A result in words."""

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ._result import Result


class Guarantee(NamedTuple):
    """What a certificate says."""

    eps: float
    delta: float
    relative: bool
    minimize: bool
    is_live: bool = False
    """A simulation's model is exact by construction, so only a live one says that it assumes this."""


def _risk(delta: float, earlier_models: int, retirements: int, additions: int) -> str:
    risk = f"wrong at most {min(100 * delta * (1 + retirements) * (1 + additions), 100):.3g}% of the time"
    causes = [cause for cause, count in [("retired", retirements), ("added", additions)] if count]
    if causes:
        risk += f", since options were {' and '.join(causes)} after looking"
    return risk + (f", plus as much again for each earlier model ({earlier_models})" if earlier_models else "")


def message(result: "Result", guarantee: Guarantee, attempts: tuple[int, int, int]) -> str:
    def label(answer: int) -> str:
        return f"answer {answer}" if result.name is None else f'"{result._name(answer)}"'

    def within(gap: float) -> str:
        return f"within {100 * gap:.3g}% of the best" if guarantee.relative else f"within {gap:.3g} of the best"

    pick, risk = label(result.answer), _risk(guarantee.delta, *attempts)
    if guarantee.is_live and result.assumes_model:
        risk += ", if the model is exact"
    if result.status == "model-rejected":
        parts = [f"No certificate after {result.samples:,} samples."]
    elif result.status == "stopped":
        promise = risk if result.certified else f"by the test {result.test!r}, which is not proved"
        claim = within(guarantee.eps) if guarantee.eps else "the best"
        parts = [f"Stopped after {result.samples:,} samples: {pick} is {claim}, {promise}."]
        if result.contradicted_by is not None:
            late = label(result.contradicted_by)
            parts.append(f"The certificate stands, but later data disagree: they put {late} ahead by more than eps.")
    else:
        parts = [
            f"{'The budget ran out' if result.status == 'budget' else 'Running'} after {result.samples:,} samples."
        ]
        unknown, is_bounded = ~result.estimable, math.isfinite(result.certified_eps)
        if result.samples and unknown.all() and not is_bounded:
            parts.append("No answer can be estimated yet.")
        elif result.samples:
            standing = (
                f"certified {within(result.certified_eps)} ({risk})" if is_bounded else "not certified at any eps"
            )
            parts.append(f"The pick is {pick}, {standing}.")
            if unknown.any():
                parts.append(f"{unknown.sum():,} of the {len(unknown):,} answers cannot be estimated yet.")
        if result.rival is not None:
            parts.append(f"Its closest rival is {label(result.rival)}.")
        if result.forecast is not None:
            parts.append(f"About {float(f'{result.forecast:.2g}'):,.0f} more samples should do.")
    return " ".join([*parts, result.note] if result.note else parts)
