"""What several test files share."""

import math
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import lepsbai_fast as fast
from lepsbai_fast import reference

MULTIPLICATIVE = {"optimality": "multiplicative"}
LIVE_NAMES = [name for name in fast.algorithms.BY_NAME if name != "fixed"]


def unit(means, noise=None):
    return fast.Instance(np.eye(len(means)), means, noise=noise or fast.Gaussian(1.0))


def assert_rate_at_most(events, runs, rate):
    """Fails if the count is more than three standard errors above the rate."""
    assert events <= runs * rate + 3 * math.sqrt(runs * rate * (1 - rate)), f"{events} in {runs}"


def assert_same_mean(left, right):
    left, right = np.asarray(left, float), np.asarray(right, float)
    assert abs(left.mean() - right.mean()) <= 4 * math.sqrt(left.var() / len(left) + right.var() / len(right))


def gaussian(means, sigma, seed):
    rng, means = np.random.default_rng(seed), np.asarray(means, float)
    return lambda arms: means[arms] + sigma * rng.standard_normal(len(arms))


def bernoulli(rates, seed):
    rng, rates = np.random.default_rng(seed), np.asarray(rates, float)
    return lambda arms: rng.random(len(arms)) < rates[arms]


def finish(experiment, measure, size=None):
    while not experiment.done:
        batch = experiment.ask(size)
        experiment.tell(batch.arms, measure(batch.arms), batch)
    return experiment.result()


def python(code, *arguments):
    """Runs code in a new interpreter and returns what it printed."""
    code = "import numpy as np, lepsbai_fast as fast\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@dataclass
class Case:
    """A generated problem, for Rust and for the reference."""

    arms: np.ndarray
    answers: np.ndarray
    mu: np.ndarray
    sigma: np.ndarray
    eps: float
    multiplicative: bool
    minimize: bool
    seed: int

    @property
    def model(self):
        return reference.Model(
            self.arms / self.sigma[:, None], self.answers, self.eps, self.multiplicative, self.minimize
        )

    @property
    def instance(self):
        return fast.Instance(self.arms, self.mu, self.answers, fast.Gaussian(self.sigma))

    @property
    def goal(self):
        return {
            "optimality": "multiplicative" if self.multiplicative else "additive",
            "minimize": self.minimize,
        }

    def run(self, rounds, delta=0.1, **options):
        budget = len(self.arms) + rounds
        return fast.run(
            self.instance,
            self.eps,
            delta,
            max_samples=budget,
            seed=self.seed,
            trace="full",
            **self.goal,
            **options,
        )


@st.composite
def cases(
    draw,
    dimensions=(1, 2, 3, 4, 5, 7, 8, 9, 12, 17, 26),
    spare_arms=(0, 1, 3, 10),
    answer_counts=(2, 3, 9, 20),
):
    seed, d = draw(st.integers(0, 10**6)), draw(st.sampled_from(dimensions))
    rng = np.random.default_rng(seed)
    count = max(d + draw(st.sampled_from(spare_arms)), 2)
    arms = rng.standard_normal((count, d))
    answers = arms if draw(st.booleans()) else rng.standard_normal((draw(st.sampled_from(answer_counts)), d))
    mu, multiplicative = rng.standard_normal(d) * draw(st.sampled_from([0.3, 1.0, 3.0])), draw(st.booleans())
    if multiplicative:
        signs = np.sign(answers @ mu)[:, None]
        arms, answers = (arms * signs if answers is arms else arms), answers * signs
    sigma = rng.uniform(0.5, 2, count) if draw(st.booleans()) else np.full(count, draw(st.sampled_from([0.5, 1.0])))
    return Case(
        arms,
        answers,
        mu,
        sigma,
        draw(st.sampled_from([0.0, 0.05, 0.3])),
        multiplicative,
        draw(st.booleans()),
        seed,
    )


def states(case, result):
    """For each step of a full trace: (step, counts, sums, the arm pulled next or None)."""
    rows = result.trace.details["measurements"]
    counts, sums = np.zeros(len(case.arms)), np.zeros(len(case.arms))
    for step in range(len(result.trace.samples)):
        for _, arm, count, mean, _ in rows[rows[:, 0] == step]:
            counts[int(arm)] += count
            sums[int(arm)] += count * mean / case.sigma[int(arm)]
        following = rows[rows[:, 0] == step + 1]
        yield step, counts.copy(), sums.copy(), int(following[0, 1]) if len(following) else None


def assert_least(values, chosen, scale=None):
    """`chosen` must be the argmin, or tie with it to within rounding."""
    values = np.asarray(values)
    assert values[chosen] <= values.min() + 1e-9 * (abs(values.min()) if scale is None else scale), (
        chosen,
        values,
    )
