"""Several algorithms on one problem."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import plots
from ._characteristic import characteristic_time
from ._checks import seed_or_random
from ._display import frame, html_table, text_table
from ._instance import Instance
from ._noise import Gaussian, Noise
from ._questions import BEST, Question
from ._settings import Optimality, Recommend, Threshold
from ._simulate import simulate
from ._study import Study
from .algorithms import Algorithm, resolve


@dataclass(frozen=True, repr=False)
class Comparison:
    """A study for each algorithm."""

    studies: dict[str, Study]
    lower_bound: float | None
    """T_ε·ln(1/δ), which holds as δ → 0; None unless the noise is Gaussian."""

    @property
    def columns(self) -> dict[str, list[Any]]:
        summaries = [study.summary() for study in self.studies.values()]
        columns: dict[str, list[Any]] = {"algorithm": list(self.studies)}
        columns |= {key: [summary[key] for summary in summaries] for key in summaries[0]}
        columns["proved"] = [study.proved for study in self.studies.values()]
        return columns if self.lower_bound is None else columns | {"lower_bound": [self.lower_bound] * len(summaries)}

    def __len__(self) -> int:
        return len(self.studies)

    def to_frame(self, library: str = "pandas") -> Any:
        return frame(self.columns, library)

    def plot(self, ax: Any = None) -> Any:
        return plots.stopping_times(self.studies, self.lower_bound, ax)

    def __repr__(self) -> str:
        return text_table(self.columns)

    def _repr_html_(self) -> str:
        return html_table("Samples until the stop", self.columns)


def compare(
    instance: Instance | Sequence[Instance],
    eps: float,
    delta: float,
    algorithms: Sequence[str | Algorithm] | Mapping[str, str | Algorithm],
    runs: int = 1000,
    *,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    optimality: Optimality = "additive",
    minimize: bool = False,
    threshold: Threshold = "auto",
    recommend: Recommend = "instantaneous-furthest",
    assume: Noise | None = None,
    max_samples: int | None = None,
    seed: int | None = None,
    exact_model: bool = True,
    question: Question = BEST,
) -> Comparison:
    """Simulates each algorithm from the same seed, with the `options` of `simulate`. A mapping gives the labels.

    `threshold` and `recommend` go to the algorithms that stop on the GLR; the others keep their own tests.
    """
    if isinstance(algorithms, str | Algorithm) or not algorithms:
        raise ValueError(f"algorithms is {algorithms!r}; it must be a list with at least one algorithm")
    labelled = algorithms if isinstance(algorithms, Mapping) else {str(entry): entry for entry in algorithms}
    resolved = {label: resolve(entry) for label, entry in labelled.items()}
    study = partial(
        simulate,
        instance,
        eps,
        delta,
        runs,
        threads,
        executor,
        progress,
        seed=seed_or_random(seed),
        exact_model=exact_model,
        question=question,
    )
    study = partial(study, optimality=optimality, minimize=minimize, assume=assume, max_samples=max_samples)
    tested = partial(study, threshold=threshold, recommend=recommend)
    if not any(algorithm.uses_threshold for algorithm in resolved.values()):
        study = tested
    studies = {label: (tested if it.uses_threshold else study)(algorithm=it) for label, it in resolved.items()}
    instances = next(iter(studies.values())).instances
    if question != BEST or not all(isinstance(each.noise, Gaussian) and each._scores is None for each in instances):
        return Comparison(studies, None)
    times = [characteristic_time(each, eps, optimality, minimize, 1e-4).lower for each in instances]
    return Comparison(studies, -math.log(delta) * sum(times) / len(times))
