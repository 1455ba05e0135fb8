"""Which headline gets the most clicks? One batch a day, reported as totals, and saved overnight."""

import tempfile
from pathlib import Path

import numpy as np

import lepsbai_fast as fast

click_rates = np.array([0.020, 0.031, 0.024, 0.018])  # Unknown in real life.
visitors = np.random.default_rng(0)

headlines = fast.Options(["Plain", "A question?", "Seven reasons", "Breaking"])
experiment = fast.Experiment(
    headlines, eps=0.1, delta=0.05, noise=fast.Bernoulli(), optimality="multiplicative", seed=0
)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "headlines.json"
    while not experiment.done:
        today = experiment.ask(3000)
        experiment.save(path)

        experiment = fast.Experiment.load(path)
        experiment.tell_totals(today.counts, sums=visitors.binomial(today.counts, click_rates))
        print(f"Day {today.id + 1}: {experiment.result().message}")
