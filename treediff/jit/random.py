"""A seeded random number generator that kernels and Python code share."""

import math
from typing import cast

import numpy as np

from treediff.jit.decorators import nonallocating_kernel
from treediff.jit.types import Array, Rng


def create_rng(*seeds: int) -> Rng:
    """Return an independent stream for each distinct sequence of non-negative `seeds`."""
    return cast(Rng, np.random.SeedSequence([len(seeds), *seeds]).generate_state(1, np.uint64))


@nonallocating_kernel
def sample_uniform(rng: Rng) -> float:
    """Return a number in [0, 1), by SplitMix64."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    z = rng[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@nonallocating_kernel
def sample_range(rng: Rng, low: float, high: float) -> float:
    """Return a number in [low, high)."""
    return low + (high - low) * sample_uniform(rng)


@nonallocating_kernel
def sample_index(rng: Rng, count: int) -> int:
    """Return an integer in [0, count)."""
    return int(sample_uniform(rng) * count)


@nonallocating_kernel
def sample_normal(rng: Rng) -> float:
    """Return a standard normal variate, by the Box-Muller transform."""
    radius = math.sqrt(-2 * math.log(1 - sample_uniform(rng)))
    return radius * math.cos(2 * math.pi * sample_uniform(rng))


@nonallocating_kernel
def sample_categorical(rng: Rng, weights: Array) -> int:
    """Return an index drawn in proportion to `weights`, or -1 if all are zero."""
    total = 0.0
    for weight in weights:
        total += weight
    remaining, chosen = sample_uniform(rng) * total, -1
    for index in range(len(weights)):
        if weights[index] > 0 and (remaining >= 0 or chosen < 0):
            remaining -= weights[index]
            chosen = index
    return chosen


@nonallocating_kernel
def accept_move(rng: Rng, cost_increase: float, temperature: float) -> bool:
    """Apply the Metropolis rule: accept with probability exp(-cost_increase / temperature)."""
    return cost_increase <= -temperature * math.log(1 - sample_uniform(rng))
