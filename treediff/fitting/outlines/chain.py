"""Chains: the one representation of an outline that is refined by least squares.

A chain is a list of nodes, each of which starts one edge. Kernels read it as a complex128 table
with one row for each node and one column for each field of `Node`.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import (
    Arc,
    ArcTo,
    Cubic,
    CurveTo,
    Edge,
    Line,
    LineTo,
    Path,
    Segment,
)
from treediff.geometry.outline import ComplexArray

# Columns of a table. Those before PARAMETER_COUNT are continuous parameters.
POINT, CONTROL1, CONTROL2, SWEEP, FILLET, HALF_WIDTH, KIND, TIE, IS_SMOOTH, SAMPLE_INDEX = range(10)
PARAMETER_COUNT = KIND
# Kinds of edge. END marks the last node of an open chain, which starts no edge.
LINE, ARC, CUBIC, END = range(4)
# Ties: constraints that shorten the text of an edge.
UNTIED, HORIZONTAL, VERTICAL, REFLECTED = range(4)

_TIE_EPSILON = 5e-5  # px; the text shows an edge as H, V or S below this deviation
_MAX_SMOOTH_TURN = math.radians(0.5)


class Node(NamedTuple):
    point: complex
    control1: complex = 0
    control2: complex = 0
    sweep: float = 0  # radians
    fillet: float = 0  # the radius that rounds the corner at `point`, between two lines
    half_width: float = 0  # of a stroke: the distance from the edge to the samples
    kind: int = LINE
    tie: int = UNTIED
    is_smooth: bool = False  # whether the tangent is continuous at `point`
    sample_index: int = 0  # of the sample at which the edge starts


Chain = list[Node]


class ChainTable(NamedTuple):
    """One or more chains, for kernels."""

    nodes: ComplexArray  # [m, len(Node._fields)]
    successors: NDArray[np.int64]  # [m]: the row at which each edge ends

    @classmethod
    def from_chains(cls, chains: Sequence[Chain]) -> "ChainTable":
        successors: list[int] = []
        for chain in chains:
            first = len(successors)
            successors += [*range(first + 1, first + len(chain)), first]
        nodes = np.array([node for chain in chains for node in chain], np.complex128)
        return cls(nodes, np.array(successors, np.int64))


def update_chain(chain: Chain, rows: ComplexArray) -> Chain:
    """`chain` with the continuous parameters of the table `rows`."""
    return [
        node._replace(
            point=row[POINT],
            control1=row[CONTROL1],
            control2=row[CONTROL2],
            sweep=row[SWEEP].real,
            fillet=max(row[FILLET].real, 0),
        )
        for node, row in zip(chain, rows.tolist(), strict=True)
    ]


def is_closed(chain: Chain) -> bool:
    return chain[-1].kind != END


def get_tangents(node: Node, end: complex) -> tuple[complex, complex]:
    """The unit tangents at both ends of the edge from `node` to `end`."""
    first = last = end - node.point
    if node.kind == ARC:
        rotation = cmath.rect(1, node.sweep / 2)
        first, last = first / rotation, last * rotation
    elif node.kind == CUBIC:
        first, last = node.control1 - node.point or first, end - node.control2 or last
    return first / (abs(first) or 1) or 1, last / (abs(last) or 1) or 1


def measure_turn(chain: Chain, index: int) -> float:
    """The signed angle in radians by which the tangent turns at `chain[index]`."""
    node, following = chain[index], chain[(index + 1) % len(chain)]
    incoming = get_tangents(chain[index - 1], node.point)[1]
    return cmath.phase(get_tangents(node, following.point)[0] / incoming)


def intersect_lines(
    first: complex, first_direction: complex, second: complex, second_direction: complex
) -> complex | None:
    """The intersection of two lines with unit directions, or None if they are nearly parallel."""
    sine = (first_direction.conjugate() * second_direction).imag
    if abs(sine) < 0.02:
        return None
    return first + first_direction * ((second - first).conjugate() * second_direction).imag / sine


def count_chain_numbers(nodes: Sequence[Node]) -> int:
    """The numbers in the text of the edges that start at `nodes`."""
    return sum(
        (2 - (node.tie != UNTIED), 3, 6 - 2 * (node.tie != UNTIED), 0)[node.kind]
        + (node.fillet > 0)
        for node in nodes
    )


def create_node(edge: Edge) -> Node:
    if isinstance(edge, Cubic):
        return Node(edge.start, edge.control1, edge.control2, kind=CUBIC)
    if isinstance(edge, Arc):
        return Node(edge.start, sweep=math.radians(edge.sweep), kind=ARC)
    assert isinstance(edge, Line)
    return Node(edge.start)


def convert_path(path: Path) -> Chain:
    """The chain of `path`, without constraints."""
    start = point = complex(path.x, path.y)
    chain, fillet = [], 0.0
    for segment in path.segments:
        edge = segment.to_edge(point)
        chain.append(create_node(edge)._replace(fillet=fillet) if fillet else create_node(edge))
        point, fillet = edge.end, getattr(segment, "fillet", 0)
    if not path.closed:
        return [*chain, Node(point, kind=END)]
    if point != start or not chain:
        chain.append(Node(point, fillet=fillet))
        fillet = 0
    return [chain[0]._replace(fillet=fillet or path.fillet), *chain[1:]]


def infer_constraints(chain: Chain) -> Chain:
    """`chain` with the ties and smooth joins that its geometry already satisfies."""
    constrained = []
    for index, node in enumerate(chain):
        previous, chord = chain[index - 1], chain[(index + 1) % len(chain)].point - node.point
        tie = UNTIED
        if node.kind == LINE and min(abs(chord.real), abs(chord.imag)) < _TIE_EPSILON:
            tie = HORIZONTAL if abs(chord.imag) < _TIE_EPSILON else VERTICAL
        elif node.kind == previous.kind == CUBIC:
            is_reflected = abs(node.control1 + previous.control2 - 2 * node.point) < _TIE_EPSILON
            tie = REFLECTED if is_reflected else UNTIED
        kinds = {node.kind, previous.kind}
        is_curved_join = END not in kinds and kinds != {LINE}
        is_smooth = is_curved_join and abs(measure_turn(chain, index)) < _MAX_SMOOTH_TURN
        fillet = node.fillet if kinds == {LINE} else 0
        constrained.append(node._replace(tie=tie, is_smooth=is_smooth, fillet=fillet))
    return constrained


def _enforce_ties(chain: Chain) -> Chain:
    """Make the ties exact. Least squares leaves a small residual in them."""
    chain = list(chain)
    for index in [*range(len(chain))] * 2:  # the second pass propagates across the first node
        node, end_index = chain[index], (index + 1) % len(chain)
        end = chain[end_index]
        if node.tie == HORIZONTAL:
            chain[end_index] = end._replace(point=complex(end.point.real, node.point.imag))
        elif node.tie == VERTICAL:
            chain[end_index] = end._replace(point=complex(node.point.real, end.point.imag))
        elif node.tie == REFLECTED:
            chain[index] = node._replace(control1=2 * node.point - chain[index - 1].control2)
    return chain


def rotate_to_cheapest_start(chain: Chain) -> Chain:
    """Start a closed chain after a line, which is then implicit, and not at a reflected curve."""

    def count_saved_numbers(index: int) -> int:
        last = chain[index - 1]
        if last.kind == LINE:
            return 2 if last.tie == UNTIED else 1
        return -2 * (chain[index].tie == REFLECTED)

    start = max(range(len(chain)), key=count_saved_numbers) if is_closed(chain) else 0
    return chain[start:] + chain[:start]


def convert_chain(chain: Chain) -> Path:
    """The path that starts at the first node of `chain`."""
    chain, closed = _enforce_ties(chain), is_closed(chain)
    segments: list[Segment] = []
    for node, end in zip(chain, [*chain[1:], chain[0]], strict=True):
        x, y = end.point.real, end.point.imag
        if node.kind == LINE:
            segments.append(LineTo(x, y, end.fillet))
        elif node.kind == ARC:
            segments.append(ArcTo(x, y, math.degrees(node.sweep)))
        elif node.kind == CUBIC:
            first, second = complex(node.control1), complex(node.control2)
            segments.append(CurveTo(first.real, first.imag, second.real, second.imag, x, y))
    if chain[-1].kind == LINE:
        segments.pop()
    start = chain[0]
    return Path(start.point.real, start.point.imag, tuple(segments), start.fillet, closed)
