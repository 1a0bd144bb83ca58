"""Fitting a chain of lines, arcs and curves to a contour."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.bridging import bridge_samples
from treediff.fitting.outlines.chain import (
    END,
    LINE,
    UNTIED,
    Chain,
    ChainTable,
    Node,
    measure_turn,
)
from treediff.fitting.outlines.estimation import measure_table_distances
from treediff.fitting.outlines.normal_equations import FloatArray
from treediff.fitting.outlines.rewrites import create_fillet
from treediff.fitting.outlines.segmentation import segment_samples
from treediff.fitting.outlines.simplification import simplify_chain
from treediff.fitting.outlines.target import Target
from treediff.fitting.outlines.windows import refine_chain

_MAX_ATTEMPT_COUNT = 6
_MIN_CORNER_TURN = math.radians(30)


def _segment_range(target: Target, limits: FloatArray, first: int, last: int) -> Chain:
    """The open chain over the samples from `first` to `last`, which may exceed their count."""
    samples, count = target.samples, len(limits)
    indices = np.arange(first, last + 1) % count
    is_breakpoint = np.zeros(count, bool)
    is_breakpoint[samples.breakpoints] = is_breakpoint[indices[[0, -1]]] = True
    chain = segment_samples(
        samples.points[indices],
        samples.weights[indices],
        (limits + samples.slack)[indices],
        is_breakpoint[indices].nonzero()[0],
        float(target.tolerance),
        bool(target.curves),
    )
    return [node._replace(sample_index=(first + node.sample_index) % count) for node in chain]


def _segment_loop(target: Target, limits: FloatArray) -> Chain:
    """Segment from the sharpest point, and again from a better node if that is not a corner."""
    count = len(limits)
    chain = _segment_range(target, limits, 0, count)[:-1]
    turns = [abs(measure_turn(chain, index)) for index in range(len(chain))]
    if len(chain) > 2 and (turns[0] < _MIN_CORNER_TURN or target.samples.slack[0] == 0):

        def rate_start(index: int) -> tuple[bool, float]:
            """The middle of a fillet's two lines is not a possible start, since it splits one."""
            is_at_fillet = bool(chain[index].fillet or chain[index - 1].fillet)
            return not is_at_fillet, turns[index] + 0.1 * min(index, len(chain) - index) / len(
                chain
            )

        first = chain[max(range(1, len(chain)), key=rate_start)].sample_index
        chain = _segment_range(target, limits, first, first + count)[:-1]
    return chain


def _segment_visible_runs(target: Target, limits: FloatArray) -> Chain:
    """Segment each run of visible samples, and bridge the hidden samples between the runs."""
    is_visible, count, closed = target.samples.weights > 0, len(limits), target.samples.closed
    if not closed:
        is_visible[[0, -1]] = True
    elif not is_visible.any():
        is_visible[[0, count // 3, 2 * count // 3]] = True
    start = int(is_visible.argmin()) if closed else 0
    changes = np.flatnonzero(np.diff(np.roll(is_visible, -start), prepend=False, append=False))
    runs = (changes.reshape(-1, 2) + np.array([start, start - 1])).tolist()
    chain = []
    for (first, last), following in pairwise([*runs, [runs[0][0] + count]]):
        chain += _segment_range(target, limits, first, last)
        if closed or following[0] < count:
            chain[-1:] = bridge_samples(target, np.arange(last, following[0] + 1) % count)
    return chain


def _merge_fillets(chain: Chain, target: Target) -> Chain:
    """Replace each arc that segmentation marked as a fillet by a rounded corner."""
    merged = [node._replace(fillet=0) for node in chain]
    for index in reversed(range(len(chain) - 1)):
        if chain[index].fillet:
            start, end = chain[index - 1].point, chain[(index + 2) % len(chain)].point
            if rounded := create_fillet(start, chain[index], chain[index + 1], end, target):
                merged[index : index + 2] = [rounded]
    return merged


def _release_constraints(chain: Chain, limits: FloatArray, target: Target) -> Chain:
    """Remove the ties and fillets near tightened `limits`. Simplification verifies each anew."""
    is_tight = [limits[node.sample_index] < target.limit for node in chain]
    return [
        node._replace(tie=UNTIED, fillet=0)
        if is_tight[index] or is_tight[(index + 1) % len(chain)]
        else node
        for index, node in enumerate(chain)
    ]


def find_violations(chain: Chain, target: Target) -> NDArray[np.bool_]:
    """bool[n]: the samples that are too far from `chain`, or whose edge leaves the contour."""
    table, samples = ChainTable.from_chains([chain]), target.samples
    errors = measure_table_distances(table, samples.points) - samples.slack
    is_violated = (errors > target.limit) & (samples.weights > 0)
    for row in set(target.find_stray_rows(table).tolist()):
        is_violated[chain[row].sample_index] = True
        is_violated[chain[(row + 1) % len(chain)].sample_index] = True
    return is_violated


def _create_polyline(target: Target) -> Chain:
    points, breakpoints = target.samples.points, target.samples.breakpoints.tolist()
    chain = [Node(complex(points[index]), sample_index=index) for index in breakpoints]
    chain[-1] = chain[-1]._replace(kind=LINE if target.samples.closed else END)
    return chain


def fit_chain(target: Target) -> Chain:
    """A short chain within tolerance of `target`."""
    samples = target.samples
    limits = np.full(len(samples.points), target.limit)
    for _ in range(_MAX_ATTEMPT_COUNT):
        if target.has_hidden_samples:
            chain = _segment_visible_runs(target, limits)
        elif samples.closed:
            chain = _segment_loop(target, limits)
        else:
            chain = _segment_range(target, limits, 0, len(limits) - 1)
        chain = refine_chain(
            _merge_fillets(_release_constraints(chain, limits, target), target), target
        )
        is_violated = find_violations(chain, target)
        if not is_violated.any():
            break
        # Segments are fitted independently, so their joint fit can be worse. Tighten the limits.
        neighborhood = np.flatnonzero(is_violated)[:, None] + np.arange(-4, 5)
        limits[neighborhood % len(limits)] *= 0.5
    else:
        chain = _create_polyline(target)
    return simplify_chain(chain, target)
