"""The options that runs, studies and experiments share, as the JSON that the core reads."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Self

from ._checks import flag, number, optional_whole, text
from ._labels import ArmLabels
from ._noise import Gaussian, Noise, encode_noise, in_order
from ._questions import BEST, Question, encode_question
from .algorithms import Algorithm, resolve

Optimality = Literal["additive", "multiplicative"]
ThresholdName = Literal["auto", "kaufmann-koolen", "pairwise", "log-det", "heuristic-paper", "heuristic-loglog"]
Threshold = ThresholdName | Callable[[int, float], float]
Recommend = Literal["instantaneous-furthest", "greedy", "furthest"]


_EXACT_ROUNDS, _STEP = 4096, 1.02
"""A threshold of one's own is read at every t up to the first, and from there at this ratio."""


class Settings(NamedTuple):
    eps: float
    delta: float
    optimality: Optimality
    minimize: bool
    algorithm: str | Algorithm | None
    threshold: Threshold
    recommend: Recommend
    assume: Noise | None = None
    max_samples: int | None = None
    exact_model: bool = True
    question: Question = BEST
    stop: bool = True

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From the `locals()` of a call that has an argument for every field."""
        return cls._make(map(arguments.__getitem__, cls._fields))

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
                "threshold": self._threshold_table() if callable(self.threshold) else text("threshold", self.threshold),
                "recommend": text("recommend", self.recommend),
                "max_samples": optional_whole("max_samples", self.max_samples),
                "exact_model": flag("exact_model", self.exact_model),
                "question": encode_question(self.question, answers),
                "items": items,
                "stop": flag("stop", self.stop),
            }
        )

    def _threshold_table(self) -> list[tuple[int, float]]:
        """The core never calls Python, so the function is read beforehand."""
        assert callable(self.threshold)
        end, table = min(optional_whole("max_samples", self.max_samples) or 10**15, 10**15), []
        later = {
            round(_EXACT_ROUNDS * _STEP**step) for step in range(math.ceil(math.log(end / _EXACT_ROUNDS, _STEP)) + 1)
        }
        for samples in sorted({*range(3, max(min(end, _EXACT_ROUNDS), 4) + 1), *later}):
            value = self.threshold(samples, self.delta)
            table.append((samples, 1e300 if value == math.inf else number(f"threshold({samples}, delta)", value)))
        return table
