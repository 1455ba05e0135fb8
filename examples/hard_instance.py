"""LεBAI on the paper's hard instance: one run, 5,000 more, and the lower bound."""

import math
import time

import lepsbai_fast as fast

instance = fast.instances.hard()
problem = {"eps": 0.05, "delta": 0.1, "optimality": "multiplicative"}

result = fast.run(instance, **problem, seed=0)
print(result.message)

for algorithm in ("lebai", "batched"):
    start = time.perf_counter()
    study = fast.simulate(instance, **problem, algorithm=algorithm, runs=5000, seed=0)
    print(f"{algorithm}: {study} in {time.perf_counter() - start:.2f} s")

bound = fast.characteristic_time(instance, 0.05, "multiplicative")
print(f"lower bound, T·ln(1/δ): {bound.value * math.log(10):.0f} samples")
