"""LεBAI's rounds in Rust and in the NumPy reference: `pytest benches --benchmark-group-by=param:shape`."""

import numpy as np
import pytest

import lepsbai_fast as fast
from lepsbai_fast import reference

ROUNDS = 200
pytestmark = pytest.mark.parametrize("shape", [(3, 8), (12, 20), (20, 200)], ids=str)


def test_rust(benchmark, shape):
    instance = fast.instances.sphere(*shape)
    result = benchmark(fast.run, instance, 0.0, 1e-100, max_samples=shape[1] + ROUNDS, seed=0)
    assert result.samples == shape[1] + ROUNDS


def test_reference(benchmark, shape):
    instance, rng = fast.instances.sphere(*shape), np.random.default_rng(0)
    model, means = reference.Model(instance.arms, instance.arms, 0.0), instance.arms @ instance.mu

    def play():
        rule = reference.LeBAI(model, np.ones(shape[1]), rng.normal(means))
        for _ in range(ROUNDS):
            mu = rule.estimate()
            leader = model.greedy(mu)
            model.glr(mu, leader, rule.counts)
            rule.learn(leader, model.costs(mu, leader, rule.weights()).argmin())
            arm = rule.deficits().argmin()
            rule.observe(arm, rng.normal(means[arm]))
        return rule.counts.sum()

    assert benchmark(play) == shape[1] + ROUNDS
