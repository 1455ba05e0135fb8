"""The mean samples of Batched: against LεBAI, and with σ unknown."""

from timing import table  # isort: skip

import numpy as np

import lepsbai_fast as fast

RUNS = 4000
HARD, MULTIPLICATIVE = fast.instances.hard(), {"optimality": "multiplicative"}
TEN = fast.Instance(np.eye(10), np.linspace(1, 0, 10))
PROBLEMS = {
    "hard": (HARD, 0.05, 0.1, MULTIPLICATIVE),
    "hard, tiny δ": (HARD, 0.05, 1e-12, MULTIPLICATIVE),
    "sphere(12, 20)": (fast.instances.sphere(12, 20), 0.05, 0.01, {}),
    "ten unit vectors": (TEN, 0.1, 0.01, {}),
    "sphere(20, 200)": (fast.instances.sphere(20, 200), 0.05, 0.01, {}),
    "click rates 1.2% and 1.0%": (
        fast.Instance(np.eye(2), [0.012, 0.01], noise=fast.Bernoulli()),
        0.001,
        0.1,
        {},
    ),
    "factorial([3, 4, 5])": (fast.instances.factorial([3, 4, 5]), 0.1, 0.05, {}),
    "30 arms, 200 answers, d = 8": (
        fast.Instance(fast.instances.sphere(8, 30, 1).arms, np.eye(8)[0], fast.instances.sphere(8, 200, 2).arms),
        0.05,
        0.05,
        {},
    ),
}


def shown(study: fast.Study) -> str:
    return f"{study.mean:,.0f} ± {study.standard_error:,.0f}"


def against_lebai():
    for label, (instance, eps, delta, goal) in PROBLEMS.items():
        batched = fast.simulate(instance, eps, delta, RUNS, algorithm="batched", seed=1, **goal)
        lebai = fast.simulate(instance, eps, delta, RUNS // 20, algorithm="lebai", seed=1, **goal)
        is_gaussian = isinstance(instance.noise, fast.Gaussian)
        bound = -np.log(delta) * fast.characteristic_time(instance, eps, **goal).value if is_gaussian else ""
        yield (
            label,
            f"{eps}{' mult.' * bool(goal)}, {delta}",
            bound,
            shown(batched),
            batched.batches.mean(),
            shown(lebai),
        )


def unknown_sigma():
    problems = {
        "ten unit vectors": (TEN, 0.1),
        "sphere(12, 20)": (fast.instances.sphere(12, 20), 0.02),
        "hard, ε = 0.005": (fast.instances.hard(0.005), 0.005),
    }
    for label, (instance, eps) in problems.items():
        cells = []
        for delta in (0.1, 1e-3, 1e-6):
            known, unknown = (
                fast.simulate(instance, eps, delta, RUNS // 2, algorithm="batched", assume=assume, seed=2).mean
                for assume in (None, fast.Gaussian())
            )
            cells.append(f"{unknown / known:.2f} of {known:,.0f}")
        yield label, *cells


if __name__ == "__main__":
    table(["instance", "ε, δ", "T·ln(1/δ)", "Batched", "batches", "LεBAI, proved"], against_lebai())
    table(["unknown σ over known", "δ = 0.1", "δ = 0.001", "δ = 1e-6"], unknown_sigma())
