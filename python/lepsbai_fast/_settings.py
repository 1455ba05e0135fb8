"""The options that runs, studies and experiments share, as the JSON that the core reads."""

import json
from typing import Any, Literal, NamedTuple

from ._checks import flag, number, optional_whole, text
from ._labels import ArmLabels
from ._noise import Gaussian, Noise, encode_noise, in_order
from ._questions import BEST, Question, encode_question
from .algorithms import Algorithm, resolve

Optimality = Literal["additive", "multiplicative"]
Threshold = Literal["auto", "kaufmann-koolen", "pairwise", "log-det", "heuristic-paper", "heuristic-loglog"]
Recommend = Literal["instantaneous-furthest", "greedy", "furthest"]


class Settings(NamedTuple):
    eps: float
    delta: float
    optimality: Optimality
    minimize: bool
    algorithm: str | Algorithm | None
    threshold: Threshold
    recommend: Recommend
    assume: Noise | None
    max_samples: int | None
    exact_model: bool = True
    question: Question = BEST

    def encode(self, noise: Noise, known: ArmLabels, answers: ArmLabels, items: dict[str, Any] | None = None) -> str:
        """`noise` is what the algorithm is told, unless `assume` replaces it."""
        argument, told = ("noise", noise) if self.assume is None else ("assume", self.assume)
        is_papers = isinstance(told, Gaussian) and told.sigma is not None and self.question == BEST and items is None
        has_glr_option = (self.threshold, self.recommend) != ("auto", "instantaneous-furthest")
        algorithm = resolve(
            ("lebai" if is_papers or has_glr_option else "batched") if self.algorithm is None else self.algorithm
        )
        return json.dumps(
            {
                "eps": number("eps", self.eps),
                "delta": number("delta", self.delta),
                "optimality": text("optimality", self.optimality),
                "minimize": flag("minimize", self.minimize),
                "noise": encode_noise(argument, in_order(told, known)),
                "algorithm": {algorithm.name: algorithm._fields()},
                "threshold": text("threshold", self.threshold),
                "recommend": text("recommend", self.recommend),
                "max_samples": optional_whole("max_samples", self.max_samples),
                "exact_model": flag("exact_model", self.exact_model),
                "question": encode_question(self.question, answers),
                "items": items,
            }
        )
