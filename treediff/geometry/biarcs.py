"""Approximating cubic curves by tangent arcs, for formats that hold only lines and arcs."""

import cmath
import math

import numpy as np

from treediff.geometry.outline import Arc, Cubic, Edge, Line, Outline
from treediff.geometry.outline_measures import get_tangents, slice_cubic

_MAX_DEPTH = 10
_MIN_SWEEP = 1e-3  # degrees; a flatter arc is a line
_PROBES = np.linspace(0, 1, 11)[1:-1]


def replace_cubics_with_arcs(outline: Outline, tolerance: float) -> Outline:
    """`outline` with each cubic curve replaced by arcs that are within `tolerance` of it."""
    edges: list[Edge] = []
    for edge in outline.edges:
        edges += _approximate_cubic(edge, tolerance, 0) if isinstance(edge, Cubic) else [edge]
    return Outline(tuple(edge for edge in edges if edge.start != edge.end), outline.closed)


def _approximate_cubic(cubic: Cubic, tolerance: float, depth: int) -> list[Edge]:
    chord, points = cubic.end - cubic.start, cubic.get_points(_PROBES)
    if depth == _MAX_DEPTH or abs(points - cubic.start).max() + abs(chord) < tolerance:
        return [Line(cubic.start, cubic.end)]
    start_tangent, end_tangent = get_tangents(cubic)
    first, last = cmath.phase(chord / start_tangent), cmath.phase(end_tangent / (chord or 1))
    if chord and max(abs(first), abs(last)) < math.pi / 3:
        # The two arcs of a biarc are tangent if they meet here, on the chord's bisector.
        joint = cubic.start + chord / 2 * (1 - 1j * math.tan((first + last) / 4))
        sweeps = (3 * first - last) / 2, (3 * last - first) / 2
        edges = list(map(_create_arc, (cubic.start, joint), (joint, cubic.end), sweeps))
        is_first_half = ((points - cubic.start) / chord).real < 0.5
        distances = np.where(is_first_half, *(_measure_distances(e, points) for e in edges))
        if distances.max() <= 0.8 * tolerance:  # the maximum may lie between the probes
            return edges
    halves = slice_cubic(cubic, 0, 0.5), slice_cubic(cubic, 0.5, 1)
    return [edge for half in halves for edge in _approximate_cubic(half, tolerance, depth + 1)]


def _create_arc(start: complex, end: complex, radians: float) -> Edge:
    sweep = math.degrees(radians)
    return Arc(start, end, sweep) if abs(sweep) > _MIN_SWEEP else Line(start, end)


def _measure_distances(edge: Edge, points: np.ndarray) -> np.ndarray:
    if isinstance(edge, Arc):
        return abs(abs(points - edge.center) - edge.radius)
    return abs(((points - edge.start) / get_tangents(edge)[0]).imag)
