"""The best of 24 prompts on a list of 2,000 questions, for a small share of a full run."""

import itertools

import numpy as np
import pandas as pd

import lepsbai_fast as fast

effects = {
    "tone": {"terse": 0.0, "friendly": 0.2, "formal": -0.2},
    "examples": {"none": 0.0, "one": 0.3, "three": 0.5, "ten": 0.3},
    "reasoning": {"direct": 0.0, "step by step": 0.4},
}
prompts = pd.DataFrame(itertools.product(*effects.values()), columns=list(effects))
questions = [f"question {number}" for number in range(2000)]

rng = np.random.default_rng(0)
skill = sum(prompts[part].map(values) for part, values in effects.items()).to_numpy()
is_right = skill[:, None] + rng.normal(0, 0.5, (24, 2000)) > rng.normal(0.5, 1, 2000)


def grade(arms: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Stands in for running prompts.iloc[arm] on questions[item], and marking the reply."""
    return is_right[arms, items]


result = fast.identify(grade, fast.Options(prompts), 0.01, 0.05, fast.Bernoulli(), items=questions, seed=0)
print(result.message)
