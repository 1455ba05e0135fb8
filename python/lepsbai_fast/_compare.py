"""Several algorithms on one problem, perhaps over a range of δ, of ε or of budgets."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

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
    """A study for each algorithm, or for each algorithm and each value of the option that is `varied`."""

    studies: dict[str, Study]
    varied: str | None
    """One of "delta", "eps" or "max_samples", if a list was given."""
    _labels: list[str]
    _bounds: list[float | None]

    @property
    def lower_bound(self) -> float | None:
        """T_ε·ln(1/δ), which holds as δ → 0; None unless the noise is Gaussian and all studies have one ε and δ."""
        return self._bounds[0] if len(set(self._bounds)) == 1 else None

    @property
    def columns(self) -> dict[str, list[Any]]:
        """The table, with a row for each study."""
        studies = self.studies.values()
        summaries, columns = [study.summary() for study in studies], dict[str, list[Any]](algorithm=self._labels)
        if self.varied:
            columns[self.varied] = [getattr(study._settings, self.varied) for study in studies]
        columns |= {key: [summary[key] for summary in summaries] for key in summaries[0]}
        columns["proved"] = [study.proved for study in studies]
        return columns if None in self._bounds else columns | {"lower_bound": self._bounds}

    def __len__(self) -> int:
        return len(self.studies)

    def to_frame(self, library: str = "pandas") -> Any:
        """A row for each study.

        Args:
            library: "pandas" or "polars".

        Example:
            >>> frame = fast.compare(fast.instances.hard(), 0.05, 0.1, ["lebai", "uniform"], runs=20).to_frame()
        """
        return frame(self.columns, library)

    def plot(self, ax: Any = None) -> Any:
        """The stopping times; or the mean samples against ln(1/δ) or ε; or the wrong picks against the budget.

        Args:
            ax: The matplotlib axes to draw on; new ones by default.

        Example:
            >>> ax = fast.compare(fast.instances.hard(), 0.05, [0.1, 0.01], ["lebai", "batched"], runs=20).plot()
        """
        if self.varied is None:
            return plots.stopping_times(self.studies, self.lower_bound, ax)
        return plots._sweep(self.columns, self.varied, ax)

    def __repr__(self) -> str:
        return text_table(self.columns)

    def _repr_html_(self) -> str:
        return html_table("Samples until the stop", self.columns)


def compare(
    instance: Instance | Sequence[Instance],
    eps: float | Sequence[float],
    delta: float | Sequence[float],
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
    max_samples: int | Sequence[int] | None = None,
    seed: int | None = None,
    exact_model: bool = True,
    question: Question = BEST,
    stop: bool = True,
) -> Comparison:
    """Simulates each algorithm from the same seed.

    Args:
        algorithms: Names or objects. A mapping gives the labels.
        eps, delta, max_samples: As for `run`. One of the three may be a list, to compare over its values.
        threshold, recommend: They go to the algorithms that stop on the GLR; the others keep their own tests.
        instance, runs, threads, executor, progress, optimality, minimize, assume, seed, exact_model, question, stop:
            As for `simulate`.

    Example:
        >>> list(fast.compare(fast.instances.hard(), 0.05, 0.1, ["batched", "lebai"], runs=20).studies)
        ['batched', 'lebai']
    """
    if isinstance(algorithms, str | Algorithm) or not algorithms:
        raise ValueError(f"algorithms is {algorithms!r}; it must be a list with at least one algorithm")
    labelled = algorithms if isinstance(algorithms, Mapping) else _labelled(algorithms)
    resolved = {label: resolve(entry) for label, entry in labelled.items()}
    given: dict[str, Any] = {"eps": eps, "delta": delta, "max_samples": max_samples}
    lists = {key: np.asarray(value, object).tolist() for key, value in given.items() if np.ndim(value)}
    if len(lists) > 1 or [] in lists.values():
        raise ValueError(f"{' and '.join(lists)}: only one of eps, delta and max_samples may be a list, and not empty")
    varied = next(iter(lists), None)
    points = [given | {varied: value} for value in lists[varied]] if varied else [given]

    study = partial(simulate, instance, runs=runs, threads=threads, executor=executor, progress=progress, stop=stop)
    study = partial(study, seed=seed_or_random(seed), optimality=optimality, minimize=minimize, assume=assume)
    study = partial(study, exact_model=exact_model, question=question)
    tested = partial(study, threshold=threshold, recommend=recommend)
    if not any(algorithm.uses_threshold for algorithm in resolved.values()):
        study = tested
    rows = {
        f"{label}, {varied}={point[varied]}" if varied else label: (label, point)
        for label in resolved
        for point in points
    }
    studies = {
        key: (tested if resolved[label].uses_threshold else study)(algorithm=resolved[label], **point)
        for key, (label, point) in rows.items()
    }
    instances, times = next(iter(studies.values())).instances, {}
    if question == BEST and all(isinstance(each.noise, Gaussian) and each._scores is None for each in instances):
        for value in {point["eps"] for point in points}:
            times[value] = sum(characteristic_time(each, value, optimality, minimize, 1e-4).lower for each in instances)
    bounds = [-math.log(it["delta"]) * times[it["eps"]] / len(instances) if times else None for _, it in rows.values()]
    return Comparison(studies, varied, [label for label, _ in rows.values()], bounds)


def _labelled(algorithms: Sequence[str | Algorithm]) -> dict[str, str | Algorithm]:
    """Two rules of one class may differ in ways that their labels do not show."""
    labelled: dict[str, str | Algorithm] = {}
    for place, entry in enumerate(algorithms):
        labelled[str(entry) if labelled.get(str(entry), entry) == entry else f"{entry} ({place + 1})"] = entry
    return labelled
