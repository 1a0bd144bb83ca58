"""Local rewrites that constrain a chain: aligned lines, reflected handles and smooth joins."""

import math
from collections.abc import Iterator

from treediff.fitting.outlines.chain import (
    ARC,
    CUBIC,
    END,
    HORIZONTAL,
    LINE,
    REFLECTED,
    UNTIED,
    VERTICAL,
    Chain,
    Node,
    create_node,
    get_tangents,
    measure_turn,
)
from treediff.fitting.outlines.rewrites import Proposal, get_middle_index, get_nodes, measure_weight
from treediff.fitting.outlines.segmentation import compute_alignment_budget, compute_error_budget
from treediff.fitting.outlines.target import Target
from treediff.geometry import Cubic
from treediff.geometry.outline_measures import slice_cubic

_MAX_SMOOTHED_TURN = math.radians(25)
_MIN_VISIBLE_TURN = math.radians(4)
_MAX_CURVE_SWEEP = math.radians(150)
_MIN_VISIBLE_LENGTH = 30  # tolerances; a kink beside a shorter edge is not noticed


def propose_alignments(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Make a line exactly horizontal or vertical."""
    nodes = get_nodes(chain, index, 2)
    if nodes is None or nodes[0].kind != LINE or nodes[0].tie != UNTIED:
        return
    chord, weight = nodes[1].point - nodes[0].point, measure_weight(target, *nodes)
    deviation, extent = sorted((abs(chord.real), abs(chord.imag)))
    budget = compute_alignment_budget(target.tolerance, weight)
    visible_deviation = deviation * min(weight / (extent + 1e-9), 1)
    if deviation < 0.5 * extent and visible_deviation**2 * weight / 12 < 8 * budget:
        tie = HORIZONTAL if abs(chord.real) > abs(chord.imag) else VERTICAL
        yield Proposal(2, [nodes[0]._replace(tie=tie), nodes[1]], budget)


def _is_nearly_smooth(chain: Chain, index: int) -> bool:
    kinds = {chain[index - 1].kind, chain[index].kind}
    if END in kinds or kinds == {LINE}:
        return False
    return abs(measure_turn(chain, index)) < _MAX_SMOOTHED_TURN


def propose_reflections(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Make the first handle of a curve the reflection of the last handle before it."""
    previous, node = chain[index - 1], chain[index]
    if (
        previous.kind == node.kind == CUBIC
        and node.tie == UNTIED
        and _is_nearly_smooth(chain, index)
    ):
        ratio = abs(node.control1 - node.point) / (abs(node.point - previous.control2) + 1e-9)
        if 0.25 < ratio < 4:
            weight = measure_weight(target, previous, node)
            budget = 2 * compute_error_budget(target.tolerance, weight)
            yield Proposal(1, [node._replace(tie=REFLECTED, is_smooth=True)], budget, margin=1)


def propose_smoothings(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Make the tangent continuous at a join that is nearly smooth."""
    node = chain[index]
    if not node.is_smooth and _is_nearly_smooth(chain, index):
        budget = compute_error_budget(
            target.tolerance, measure_weight(target, chain[index - 1], node)
        )
        yield Proposal(1, [node._replace(is_smooth=True)], 0.7 * budget, margin=1)


def _list_flexible_edges(node: Node, end: Node, target: Target) -> Iterator[Chain]:
    """Edges with the shape of the one from `node` to `end`, and with more freedom."""
    if node.kind == ARC and abs(node.sweep) < _MAX_CURVE_SWEEP:
        first, last = get_tangents(node, end.point)
        handle = abs(end.point - node.point) / 3 / math.cos(node.sweep / 4) ** 2
        control1, control2 = node.point + handle * first, end.point - handle * last
        yield [node._replace(kind=CUBIC, sweep=0, control1=control1, control2=control2)]
    elif node.kind == CUBIC and REFLECTED not in (node.tie, end.tie):
        curve = Cubic(node.point, node.control1, node.control2, end.point)
        head, tail = slice_cubic(curve, 0, 0.5), create_node(slice_cubic(curve, 0.5, 1))
        sample_index = get_middle_index(target, node, end)
        if sample_index not in (node.sample_index, end.sample_index):
            yield [
                node._replace(control1=head.control1, control2=head.control2),
                tail._replace(tie=REFLECTED, is_smooth=True, sample_index=sample_index),
            ]


def propose_kink_repairs(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Spend numbers to smooth a visible kink. The error must fall, so a true corner remains."""
    nodes = get_nodes(chain, index, 3)
    if nodes is None or not target.curves or nodes[1].is_smooth:
        return
    previous, node, end = nodes
    join_index = (index + 1) % len(chain)
    if (
        not _is_nearly_smooth(chain, join_index)
        or abs(measure_turn(chain, join_index)) < _MIN_VISIBLE_TURN
    ):
        return
    lengths = measure_weight(target, previous, node), measure_weight(target, node, end)
    if min(lengths) > _MIN_VISIBLE_LENGTH * target.tolerance:
        node = node._replace(is_smooth=True)
        replacements = [
            *([*edges, node, end] for edges in _list_flexible_edges(previous, node, target)),
            *([previous, *edges, end] for edges in _list_flexible_edges(node, end, target)),
        ]
        yield from (Proposal(3, replacement, 0) for replacement in sorted(replacements, key=len))
