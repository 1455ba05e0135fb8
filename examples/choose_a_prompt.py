"""The best of 24 prompts, graded from 0 to 10. The formula lets each grade inform many prompts."""

import itertools

import numpy as np
import pandas as pd

import lepsbai_fast as fast

effects = {
    "tone": {"terse": 0.0, "friendly": 0.3, "formal": -0.4},
    "examples": {"none": 0.0, "one": 0.8, "three": 1.2, "ten": 0.7},
    "reasoning": {"direct": 0.0, "step by step": 0.9},
}
prompts = pd.DataFrame(itertools.product(*effects.values()), columns=list(effects))
quality = 5 + sum(prompts[part].map(values) for part, values in effects.items()).to_numpy()
grader = np.random.default_rng(0)


def grade(arms: np.ndarray) -> np.ndarray:
    """Stands in for running each prompt on a freshly drawn question, and grading the reply."""
    return grader.binomial(10, quality[arms] / 10)


options = fast.Options(prompts, "tone + examples + reasoning")
result = fast.identify(grade, options, eps=0.2, delta=0.05, noise=fast.Bounded(0, 10), seed=0)
print(result.message)
