"""Local rewrites that remove edges from a chain. Each yields the proposals at one node."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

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
    count_chain_numbers,
    get_tangents,
    intersect_lines,
    is_closed,
    measure_turn,
)
from treediff.fitting.outlines.segment_models import fit_cubic, fit_line_and_arc
from treediff.fitting.outlines.segmentation import compute_error_budget
from treediff.fitting.outlines.target import Target

_MAX_MERGED_TURN = math.radians(45)
_MAX_MERGED_EDGE_COUNT = 6


class Proposal(NamedTuple):
    """Replace `replaced_count` nodes by `nodes`, if the squared error rises by at most `budget`."""

    replaced_count: int
    nodes: Chain
    budget: float
    margin: int = 0  # further nodes on each side that may move


def get_nodes(chain: Chain, first: int, count: int) -> Chain | None:
    """`count` distinct consecutive nodes, or None if `chain` does not have them."""
    if count > len(chain) or (not is_closed(chain) and first + count > len(chain)):
        return None
    return [chain[(first + offset) % len(chain)] for offset in range(count)]


def measure_weight(target: Target, first: Node, last: Node) -> float:
    """The visible length of the contour strictly between two nodes."""
    indices = target.list_indices(first.sample_index, last.sample_index)
    return float(target.samples.weights[indices[1:-1]].sum())


def get_middle_index(target: Target, first: Node, last: Node) -> int:
    indices = target.list_indices(first.sample_index, last.sample_index)
    return int(indices[len(indices) // 2])


def _propose(target: Target, old: Chain, new: Chain, weight: float) -> Iterator[Proposal]:
    """The replacement of `old` by `new`, if that saves numbers on `weight` px of contour."""
    if (saving := count_chain_numbers(old) - count_chain_numbers(new)) > 0:
        yield Proposal(len(old), new, saving * compute_error_budget(target.tolerance, weight))


def _detach_node(node: Node) -> Node:
    """`node` without the constraints that depend on the edge before it."""
    tie = UNTIED if node.tie == REFLECTED else node.tie
    return node._replace(fillet=0, is_smooth=False, tie=tie)


def _measure_setback(chain: Chain, index: int) -> float:
    """The length that the fillet at a node takes from each of its lines."""
    index %= len(chain)
    return chain[index].fillet and chain[index].fillet * math.tan(
        abs(measure_turn(chain, index)) / 2
    )


def create_fillet(
    start: complex, first: Node, last: Node, end: complex, target: Target
) -> Node | None:
    """The rounded corner of the lines from `start` to `first` and from `last` to `end`, if it can
    replace the contour between `first` and `last`."""
    incoming, outgoing = get_tangents(Node(start), first.point)[0], get_tangents(last, end)[0]
    corner = intersect_lines(first.point, incoming, last.point, outgoing)
    if (
        corner is None
        or min(((corner - first.point) / incoming).real, ((last.point - corner) / outgoing).real)
        <= 0
    ):
        return None
    # The radius follows from the distance by which the contour cuts the corner.
    indices = target.list_indices(first.sample_index, last.sample_index)
    distances = abs(target.samples.points[indices] - corner)
    secant = 2 / abs(incoming + outgoing)
    radius = float(distances.min()) / (secant - 1)
    if radius * math.sqrt(secant**2 - 1) > 1.2 * min(abs(corner - start), abs(corner - end)):
        return None
    sample_index = int(indices[distances.argmin()])
    return last._replace(point=corner, fillet=radius, is_smooth=False, sample_index=sample_index)


def propose_fillets(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Replace one or two edges between two lines by a rounded corner."""
    for edge_count in (1, 2):
        nodes = get_nodes(chain, index, edge_count + 2)
        if nodes is None or nodes[0].kind != LINE or nodes[-1].kind != LINE:
            continue
        first, last, end = nodes[1], nodes[-1], chain[(index + len(nodes)) % len(chain)]
        is_straight = all(node.kind == LINE for node in nodes)
        setbacks = _measure_setback(chain, index + 1) + _measure_setback(
            chain, index + edge_count + 1
        )
        if is_straight and abs(last.point - first.point) - setbacks > 16 * target.tolerance:
            continue
        if rounded := create_fillet(nodes[0].point, first, last, end.point, target):
            yield from _propose(
                target, nodes, [nodes[0], rounded], measure_weight(target, first, last)
            )


def propose_removals(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Remove a short or hidden edge by extending its neighbors, or remove a small fillet."""
    nodes = get_nodes(chain, index, 3)
    if nodes is None:
        return
    previous, first, last = nodes
    short_length = 6 * target.tolerance + 4 * target.samples.blur
    if first.fillet:
        depth = first.fillet * (1 - math.cos(measure_turn(chain, (index + 1) % len(chain)) / 2))
        if depth < target.tolerance + target.samples.blur:
            yield from _propose(target, nodes, [previous, first._replace(fillet=0), last], 0)
    weight = measure_weight(target, first, last)
    end = chain[(index + 3) % len(chain)]
    neighbor_length = min(abs(first.point - previous.point), abs(end.point - last.point))
    if last.kind == END or weight > max(short_length, 0.3 * neighbor_length):
        return
    incoming, outgoing = get_tangents(previous, first.point)[1], get_tangents(last, end.point)[0]
    middle = (first.point + last.point) / 2
    corner = intersect_lines(first.point, incoming, last.point, outgoing)
    max_distance = (8 if weight < 2 else 2) * abs(last.point - first.point)
    if corner is None or abs(corner - middle) > max_distance:
        corner = middle
    joined = _detach_node(last)._replace(
        point=corner, sample_index=get_middle_index(target, first, last)
    )
    yield from _propose(target, nodes, [previous, joined], weight)


def _list_single_edges(target: Target, first: Node, last: Node, max_numbers: int) -> Iterator[Node]:
    """The edges from `first` to `last`, of at most `max_numbers`, that roughly fit the samples."""
    indices = target.list_indices(first.sample_index, last.sample_index)
    samples = target.samples.select(indices[target.samples.weights[indices] > 0])
    edge = Node(first.point, sample_index=first.sample_index)
    chord = last.point - first.point
    deviation = {HORIZONTAL: chord.imag, VERTICAL: chord.real}.get(first.tie, math.inf)
    ties = (first.tie, UNTIED) if abs(deviation) < target.tolerance else (UNTIED,)
    lines = [edge._replace(fillet=first.fillet, tie=tie) for tie in ties]
    if len(samples.points) < 3:
        yield from lines
        return
    arguments = (
        samples.points,
        samples.weights,
        1.8 * target.limit + samples.slack,
        0,
        len(samples.points) - 1,
    )
    line_error, _, _, arc_error, sweep = fit_line_and_arc(*arguments)
    if line_error < math.inf:
        yield from lines
    if arc_error < math.inf and max_numbers >= 3:
        yield edge._replace(kind=ARC, sweep=sweep)
    if target.curves and max_numbers >= 6 and len(samples.points) > 6:
        error, control1, control2 = fit_cubic(*arguments, np.empty(len(samples.points)))
        if error < math.inf:
            yield edge._replace(kind=CUBIC, control1=control1, control2=control2)


def propose_merges(chain: Chain, index: int, target: Target) -> Iterator[Proposal]:
    """Replace one or two edges by a cheaper one, or more edges if the inner ones are hidden."""
    for edge_count in range(1, _MAX_MERGED_EDGE_COUNT + 1):
        nodes = get_nodes(chain, index, edge_count + 1)
        if nodes is None or (
            edge_count > 2
            and measure_weight(target, nodes[1], nodes[-2]) > 4 * edge_count * target.tolerance
        ):
            return
        max_numbers = count_chain_numbers(nodes[:-1]) - 1
        is_corner = (
            edge_count == 2
            and abs(measure_turn(chain, (index + 1) % len(chain))) > _MAX_MERGED_TURN
        )
        is_retraced = edge_count == 2 and nodes[0].tie == nodes[1].tie != UNTIED
        if max_numbers < 2 - is_retraced or (
            is_corner and not (is_retraced or target.has_hidden_samples)
        ):
            continue
        for edge in _list_single_edges(target, nodes[0], nodes[-1], max_numbers):
            last = _detach_node(nodes[-1])._replace(fillet=nodes[-1].fillet * (edge.kind == LINE))
            yield from _propose(
                target, nodes, [edge, last], measure_weight(target, nodes[0], nodes[-1])
            )
