"""Refining a few consecutive nodes of a chain at a time, which keeps the total cost linear."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    END,
    FILLET,
    POINT,
    UNTIED,
    Chain,
    ChainTable,
    is_closed,
    update_chain,
)
from treediff.fitting.outlines.estimation import measure_table_distances
from treediff.fitting.outlines.least_squares import mark_parameters, refine_table
from treediff.fitting.outlines.samples import Samples
from treediff.fitting.outlines.target import Target

_BLOCK_SIZE = 24  # nodes that are refined jointly
_MAX_CONSTRAINT_COST = 2.0


class Window(NamedTuple):
    """Free nodes, with up to two more on each side: one whose edge adapts, and one fixed."""

    positions: list[int]  # of the nodes in the chain
    nodes: Chain
    leading_count: int  # nodes before the free ones
    trailing_count: int

    @classmethod
    def from_range(cls, chain: Chain, first: int, last: int) -> "Window":
        """The window whose free nodes run from `first` to `last` inclusive, cyclically."""
        count = len(chain)
        if is_closed(chain) and last - first + 5 > count:
            return cls(list(range(count)), chain, 0, 0)
        start, stop = first - 2, last + 3
        if not is_closed(chain):  # a window that reaches an end of the chain frees that end
            first, last = (0 if start < 0 else first), (count - 1 if stop > count else last)
            start, stop = max(start, 0), min(stop, count)
        positions = [position % count for position in range(start, stop)]
        nodes = [chain[position] for position in positions]
        nodes[-1] = nodes[-1]._replace(kind=END, tie=UNTIED)
        return cls(positions, nodes, first - start, stop - 1 - last)

    @property
    def rows(self) -> slice:
        """The nodes whose edges may change."""
        return slice(self.leading_count // 2, len(self.nodes) - self.trailing_count)

    def list_sample_indices(self, target: Target) -> NDArray[np.int64]:
        count = len(target.samples.points)
        if is_closed(self.nodes):
            return np.arange(count)
        first = self.nodes[1].sample_index if self.leading_count else 0
        last = self.nodes[-2].sample_index if self.trailing_count else count - 1
        return target.list_indices(first, last)

    def mark_free_parameters(self, table: ChainTable) -> NDArray[np.bool_]:
        is_free = mark_parameters(table)
        if self.leading_count:
            is_free[0] = is_free[1, POINT] = is_free[1, FILLET] = False
        if self.trailing_count:
            is_free[-2:] = False
        return is_free

    def list_anchors(self, target: Target) -> list[tuple[int, complex]]:
        """The free ends of an open chain, and the ends of the contour where they belong."""
        if target.samples.closed:
            return []
        ends = (0, self.leading_count, 0), (len(self.nodes) - 1, self.trailing_count, -1)
        return [(row, target.samples.points[index]) for row, count, index in ends if not count]

    def write_back(self, chain: Chain, table: ChainTable) -> Chain:
        """A copy of `chain` with the parameters of `table`."""
        chain, rows = list(chain), self.rows
        nodes = update_chain(self.nodes[rows], table.nodes[rows])
        for position, node in zip(self.positions[rows], nodes, strict=True):
            chain[position] = node
        return chain


def measure_squared_error(window: Window, samples: Samples) -> float:
    distances = measure_table_distances(ChainTable.from_chains([window.nodes]), samples.points)
    return float(distances**2 @ samples.weights)


def refit_window(
    chain: Chain, window: Window, baseline: Window, target: Target, budget: float
) -> Chain | None:
    """`chain` with `window` refined, or None if that leaves the tolerance, or if its squared error
    exceeds that of the same stretch in `baseline` by more than `budget`."""
    indices = window.list_sample_indices(target)
    samples = target.samples.select(indices[target.samples.weights[indices] > 0])
    max_error = measure_squared_error(baseline, samples) + budget
    table = ChainTable.from_chains([window.nodes])
    is_free = window.mark_free_parameters(table)
    result = refine_table(
        table, samples, is_free, anchors=window.list_anchors(target), max_cost=1.5 * max_error
    )
    squared_error = result.residuals**2 @ samples.weights
    is_valid = (
        squared_error <= max_error
        and result.cost - squared_error < _MAX_CONSTRAINT_COST
        and (abs(result.residuals) - samples.slack).max(initial=0) <= target.limit
        and not len(
            target.find_stray_rows(table, window.rows, None if is_closed(window.nodes) else indices)
        )
    )
    return window.write_back(chain, table) if is_valid else None


def refine_chain(chain: Chain, target: Target, *, is_ordered: bool = True) -> Chain:
    """Least-squares values for all parameters of `chain`, under its constraints.

    Unless the sample indices of its nodes ascend (`is_ordered`), it is refined as one block.
    """
    step = len(chain) if len(chain) <= _BLOCK_SIZE + 4 or not is_ordered else _BLOCK_SIZE - 3
    for first in range(0, len(chain), step):
        window = Window.from_range(chain, first, min(first + step + 2, len(chain) + 1))
        samples = target.samples.select(window.list_sample_indices(target)).select_visible()
        table = ChainTable.from_chains([window.nodes])
        is_free = window.mark_free_parameters(table)
        refine_table(
            table,
            samples,
            is_free,
            anchors=window.list_anchors(target),
            max_step_count=14,
            precision=0.005,
        )
        chain = window.write_back(chain, table)
    return chain
