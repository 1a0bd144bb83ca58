"""Confidence intervals for arms that attempted the same pictures, with one or more seeds each."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from treediff.evaluation.solve_rate import Attempt
from treediff.jit.types import Array

_RESAMPLE_COUNT = 4000


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


def estimate_rate(outcomes: Iterable[object]) -> Estimate:
    """Return the fraction of true outcomes, with its Wilson interval."""
    successes = list(map(bool, outcomes))
    interval = binomtest(sum(successes), len(successes)).proportion_ci(method="wilson")
    return Estimate(sum(successes) / len(successes), float(interval.low), float(interval.high))


def format_rate(rate: Estimate) -> str:
    return "{:.1%} ({:.0%} to {:.0%})".format(*rate)


def format_difference(difference: Estimate) -> str:
    return "{:+.1%} ({:+.0%} to {:+.0%})".format(*difference)


def format_ratio(ratio: Estimate) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*ratio)


@dataclass(frozen=True, kw_only=True)
class Arm:
    attempts: list[list[Attempt]]  # [seed][picture]
    nodes: float  # the budgets
    seconds: float

    def get_column(self, name: str) -> Array:
        return np.array([[getattr(attempt, name) for attempt in run] for run in self.attempts])

    def get_costs(self, axis: str) -> Array:
        """Return float64[seed, picture]: the nodes or seconds to solve it, or infinity."""
        return np.where(self.get_column("solved"), self.get_column(axis), math.inf)

    def estimate_solve_rate(self, axis: str = "nodes", budget: float = 1e18) -> Estimate:
        """With several seeds the interval is a bootstrap, so that it covers their variance."""
        is_solved = self.get_costs(axis) <= budget
        if len(is_solved) == 1 or is_solved.all() or not is_solved.any():
            return estimate_rate(is_solved[0])
        return _summarize_bootstrap(is_solved.mean(), _resample_means(is_solved, 0))

    def find_node_budget(self, rate: float) -> float:
        """Return the smallest node budget within which the solve rate is `rate`."""
        costs = np.sort(self.get_costs("nodes"), axis=None)
        count = math.ceil(rate * len(costs) - 1e-9)
        return float(costs[count - 1]) if count else 0.0


def _resample_means(values: Array, stream: int) -> Array:
    """Resample the seeds and pictures of [seed, picture]. Every stream draws the same pictures."""
    seed_count, picture_count = values.shape
    columns = np.random.default_rng(0).integers(
        picture_count, size=(_RESAMPLE_COUNT, picture_count)
    )
    rows = np.random.default_rng(1 + stream).integers(
        seed_count, size=(_RESAMPLE_COUNT, seed_count)
    )
    return np.array([values[np.ix_(*pair)].mean() for pair in zip(rows, columns, strict=True)])


def _summarize_bootstrap(value: float, resampled: Array) -> Estimate:
    low, high = np.quantile(resampled, (0.025, 0.975))
    return Estimate(float(value), float(low), float(high))


def _estimate_paired(arm: Arm, reference: Arm, measure: Callable[[Arm], Array]) -> Estimate:
    values, reference_values = measure(arm), measure(reference)
    differences = _resample_means(values, 0) - _resample_means(reference_values, 1)
    return _summarize_bootstrap(values.mean() - reference_values.mean(), differences)


def estimate_rate_difference(arm: Arm, reference: Arm) -> Estimate:
    """Return the gain in solve rate over `reference`, within the smaller node budget."""
    budget = min(arm.nodes, reference.nodes, 1e18)
    return _estimate_paired(arm, reference, lambda each: each.get_costs("nodes") <= budget)


def estimate_node_ratio(arm: Arm, reference: Arm) -> Estimate:
    """Return the geometric mean of nodes over the reference's. A failure counts as the budget."""
    budget = min(arm.nodes, reference.nodes)
    logarithms = _estimate_paired(
        arm, reference, lambda each: np.log(each.get_costs("nodes").clip(1, budget))
    )
    return Estimate(*map(math.exp, logarithms))
