import math

import numpy as np
import pytest

from treediff.jit.random import accept_move, create_rng, sample_categorical, sample_uniform


def test_distinct_seed_sequences_give_distinct_streams():
    seeds = [(0,), (1,), (0, 0), (0, 1), (1, 0)]
    assert len({sample_uniform(create_rng(*seed)) for seed in seeds}) == len(seeds)


def test_categorical_follows_weights():
    rng, weights = create_rng(0), np.array([1.0, 0, 3])
    counts = np.bincount([sample_categorical(rng, weights) for _ in range(4000)])
    assert counts / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.03)
    assert sample_categorical(rng, np.zeros(3)) == -1


@pytest.mark.parametrize(
    ("cost_increase", "temperature", "expected"),
    [(-1.0, 0.0, 1), (1.0, 0.0, 0), (1.0, 2.0, math.exp(-0.5))],
)
def test_move_is_accepted_with_metropolis_probability(cost_increase, temperature, expected):
    rng = create_rng(0)
    rate = np.mean([accept_move(rng, cost_increase, temperature) for _ in range(4000)])
    assert rate == pytest.approx(expected, abs=0.03)
