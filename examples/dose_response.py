"""The best dose of two nutrients. Only a coarse grid can be measured; any point of a fine one can be chosen."""

import itertools

import numpy as np
import pandas as pd

import lepsbai_fast as fast


def grid(step: int) -> pd.DataFrame:
    return pd.DataFrame(itertools.product(range(0, 201, step), repeat=2), columns=["N", "P"])


def grow(plots: pd.DataFrame, field=np.random.default_rng(0)) -> pd.Series:  # noqa: B008
    """Stands in for a season in the field."""
    return 120 - ((plots.N - 130) ** 2 + 2 * (plots.P - 80) ** 2) / 600 + field.normal(0, 5, len(plots))


experiment = fast.Experiment(
    fast.Options(grid(50), "N * P + I(N**2) + I(P**2)"),
    eps=1.0,
    delta=0.05,
    noise=fast.Gaussian(),
    answers=fast.Options(grid(10)),
    algorithm=fast.algorithms.Batched(batch_size=48),
    seed=0,
)
while not experiment.done:
    plots = experiment.ask().to_frame()
    experiment.tell(plots["arm"], grow(plots))

result = experiment.result()
print(result.message)
print(result.to_frame().nlargest(3, "mean"))
