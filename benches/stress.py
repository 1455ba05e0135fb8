"""Long checks that do not fit in the tests.

python benches/stress.py fuzz SECONDS [SEED]   mutated saved files and sheets, and odd constructor arguments
python benches/stress.py drift                 10⁹ rounds, against a fresh solve
"""

import contextlib
import faulthandler
import io
import json
import random
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import lepsbai_fast as fast
from lepsbai_fast import _cli, reference

FIXTURES = [
    json.loads(path.read_text()) for path in sorted((Path(__file__).parents[1] / "tests" / "fixtures").glob("*.json"))
]
NUMBERS = [
    0,
    1,
    2,
    -1,
    0.5,
    7,
    1e-320,
    1e-160,
    1e-59,
    1e-16,
    1e-9,
    1e9,
    1e15,
    10**15,
    1e59,
    -1e59,
    1e300,
    2**63,
    2**64 - 1,
]
ODD = [*NUMBERS, None, True, "", "x", [], [[]], {}]
HANG_SECONDS = 30


def mutated(value, rng: random.Random):
    """A copy with one leaf or branch replaced, dropped or doubled."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(NUMBERS if isinstance(value, int | float) and rng.random() < 0.8 else ODD)
    copy = value.copy()
    key = rng.choice([*copy, *["log"] * 5 * ("log" in copy)] if isinstance(copy, dict) else range(len(copy)))
    choice = rng.random()
    if choice < 0.07:
        del copy[key]
    elif choice < 0.14 and isinstance(copy, list):
        copy.insert(rng.randrange(len(copy)), copy[key])
    else:
        copy[key] = mutated(copy[key], rng)
    return copy


def check(result: fast.Result) -> None:
    numbers = [
        *result.estimate,
        *result.means,
        *result.limits.flat,
        *result.gaps.flat,
        result.certified_eps,
        result.evidence or 0,
    ]
    assert not np.isnan(numbers).any(), result.__getstate__()
    assert result.message


def exercise(experiment: fast.Experiment, rng: random.Random) -> None:
    check(experiment.result())
    scale = rng.choice([1, 1, 1, *NUMBERS])
    for _ in range(6):
        if not experiment.done:
            batch = experiment.ask(rng.choice([1, 5, 40]))
            experiment.tell(batch.arms, [scale * rng.randrange(2) for _ in batch.arms], batch, items=batch.items)
    check(experiment.result())


def fuzz_file(rng: random.Random, path: Path) -> None:
    saved = rng.choice(FIXTURES)
    for _ in range(rng.randint(1, 3)):
        saved = mutated(saved, rng)
    path.write_text(json.dumps(saved))
    exercise(fast.Experiment.load(path), rng)


def fuzz_constructors(rng: random.Random, _: Path) -> None:
    def entry() -> float:
        return rng.choice(NUMBERS) if rng.random() < oddness else rng.choice([0, 1, rng.gauss(0, 1)])

    oddness, d = rng.choice([0, 0.05, 0.3]), rng.randint(1, 4)
    arms, answers = ([[entry() for _ in range(d)] for _ in range(rng.randint(1, 6))] for _ in range(2))
    sigma = [abs(entry()) or 1 for _ in arms]
    noise = rng.choice(
        [
            fast.Gaussian(sigma[0]),
            fast.Gaussian(sigma),
            fast.Gaussian(),
            fast.Bounded(-sigma[0], 4 * sigma[0], "skewed"),
        ]
    )
    options = {
        "eps": abs(entry()),
        "delta": rng.choice([0.1, 1e-200, 1 - 1e-16]),
        "optimality": rng.choice(["additive", "multiplicative"]),
        "minimize": rng.random() < 0.3,
        "algorithm": rng.choice(["batched"] * 5 + list(fast.algorithms.BY_NAME)),
        "question": rng.choice(
            [fast.Best()] * 3 + [fast.Best(0), fast.Top(2), fast.Above(entry()), fast.Above(option=0)]
        ),
        "max_samples": 300,
        "seed": 0,
    }
    answers = rng.choice([None, answers])
    if rng.random() < 0.5:
        options |= {"exact_model": rng.random() < 0.5, "items": rng.choice([None, None, None, 1, 30])}
        exercise(fast.Experiment(arms, noise=noise, answers=answers, **options), rng)
    else:
        instance = fast.Instance(arms, [entry() for _ in range(d)], answers, noise)
        check(fast.run(instance, **options))
        bound = fast.characteristic_time(instance, options["eps"])
        assert not np.isnan([bound.value, bound.lower, bound.greedy_value, *bound.weights]).any(), bound


def fuzz_sheet(rng: random.Random, path: Path) -> None:
    """A damaged worksheet is taken or refused, and a refusal changes nothing."""
    experiment = fast.Experiment(fast.Options(["iron", "zinc", "tin"]), 1, 0.05, fast.Gaussian(), seed=0)
    frame = experiment.ask(6).to_frame().assign(value=[rng.gauss(60, 3) for _ in range(6)])
    experiment.save(path, overwrite=True)
    text, before = bytearray(frame.to_csv(index=False, sep=rng.choice(",;\t")).encode()), path.read_bytes()
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(text))
        mark = bytes([rng.choice(b',;.\n"\0\xff -e9')])
        text[at : at + rng.randrange(4)] = rng.choice([mark, rng.randbytes(1), str(rng.choice(ODD)).encode()])
    path.with_suffix(".csv").write_bytes(text)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        code = _cli.main(["tell", str(path), str(path.with_suffix(".csv"))])
    assert code == 0 or path.read_bytes() == before
    check(fast.Experiment.load(path).result())


def fuzz_case(seed: int, path: Path) -> str:
    try:
        (fuzz_file, fuzz_constructors, fuzz_sheet)[seed % 3](random.Random(seed), path)
    except ValueError, TypeError:
        return "refused"
    return "accepted"


def fuzz(seconds: float, seed: int) -> None:
    outcomes, end = Counter(), time.monotonic() + seconds
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            start = time.monotonic()
            try:
                outcomes[fuzz_case(seed, Path(folder) / "saved.json")] += 1
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                outcomes["FAILED"] += 1
                print(f"seed {seed}: {error!r}"[:300], flush=True)
            if time.monotonic() - start > 1:
                print(f"seed {seed}: took {time.monotonic() - start:.1f} s", flush=True)
            seed += 1
    print(dict(outcomes))


def drift() -> None:
    doses = np.array([0, 50, 100, 200, 400.0])
    arms = np.c_[np.ones(5), doses, doses**2]
    result = fast.run(fast.Instance(arms, [1, 3e-7, -1e-9]), 0, 1e-100, max_samples=10**9 + 9000, seed=0)
    scaled = reference.Model(arms / arms.max(axis=0), arms / arms.max(axis=0), 0)
    fresh = scaled.glr(result.estimate * arms.max(axis=0), result.answer, result.counts)
    print(f"{result.samples:,} rounds: the running GLR is off by {abs(result.evidence / fresh - 1):.1e}")


if __name__ == "__main__":
    fuzz(float(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0) if sys.argv[1] == "fuzz" else drift()
