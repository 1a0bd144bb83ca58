"""The area that a stroke paints, as overlapping closed outlines: bands, joins and caps."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from treediff.geometry.operators import Stroke
from treediff.geometry.outline import Arc, Cubic, Edge, Line, Outline, create_polygon_outline
from treediff.geometry.outline_measures import get_tangents, slice_cubic

MITER_LIMIT = 4  # in stroke widths, as in SVG; a longer miter is beveled
_MAX_SPLIT_DEPTH = 5
_MIN_TURN = 1e-9  # radians
_PROBES = np.array([0.25, 0.5, 0.75])


def iter_stroke_pieces(outline: Outline, stroke: Stroke, tolerance: float) -> Iterator[Outline]:
    """Outlines whose union is `outline` drawn with the width, cap and join of `stroke`.

    Offsets of lines and arcs are exact, and those of cubic curves are within `tolerance`.
    """
    radius = stroke.width / 2
    if not radius:
        return
    edges = [
        piece
        for edge in outline.edges
        for piece in _split_for_offset(edge, radius, tolerance)
        if all(get_tangents(piece))
    ]
    if not edges:
        return
    for index, edge in enumerate(edges):
        right, left = _offset_edge(edge, radius), _offset_edge(edge, -radius).reverse()
        yield Outline((right, Line(right.end, left.start), left, Line(left.end, right.start)))
        if index or outline.closed:
            yield from _create_join(edges[index - 1], edge, radius, stroke.join)
    if not outline.closed and stroke.cap != "butt":
        yield _create_cap(edges[0].start, -radius * get_tangents(edges[0])[0], stroke.cap)
        yield _create_cap(edges[-1].end, radius * get_tangents(edges[-1])[1], stroke.cap)


def _offset_edge(edge: Edge, distance: float) -> Edge:
    """`edge` moved by `distance` to the right of its direction of travel."""
    start_tangent, end_tangent = get_tangents(edge)
    start, end = edge.start + 1j * distance * start_tangent, edge.end + 1j * distance * end_tangent
    if isinstance(edge, Line):
        return Line(start, end)
    if isinstance(edge, Arc):
        return Arc(start, end, edge.sweep)
    scale = (end - start) / (edge.end - edge.start) if edge.end != edge.start else 1 + 0j
    first, second = edge.control1 - edge.start, edge.control2 - edge.end
    return Cubic(start, start + first * scale.real, end + second * scale.real, end)


def _split_for_offset(edge: Edge, radius: float, tolerance: float, depth: int = 0) -> list[Edge]:
    if not isinstance(edge, Cubic) or depth == _MAX_SPLIT_DEPTH:
        return [edge]
    points = edge.get_points(_PROBES)
    tangents = edge.get_points(_PROBES + 1e-6) - points
    tangents /= np.maximum(abs(tangents), 1e-300)
    errors = [
        ((_offset_edge(edge, distance).get_points(_PROBES) - points) * tangents.conj()).imag
        - distance
        for distance in (radius, -radius)
    ]
    if np.abs(errors).max() <= tolerance:
        return [edge]
    halves = slice_cubic(edge, 0, 0.5), slice_cubic(edge, 0.5, 1)
    return [p for half in halves for p in _split_for_offset(half, radius, tolerance, depth + 1)]


def _create_join(incoming: Edge, outgoing: Edge, radius: float, join: str) -> Iterator[Outline]:
    before, after, vertex = get_tangents(incoming)[1], get_tangents(outgoing)[0], outgoing.start
    turn = cmath.phase(after / before)
    if abs(turn) < _MIN_TURN:
        return
    outward = -1j * math.copysign(radius, turn)
    start, end = vertex + outward * before, vertex + outward * after
    if join == "round":
        yield Outline((Line(vertex, start), Arc(start, end, math.degrees(turn)), Line(end, vertex)))
    elif join == "miter" and math.cos(turn / 2) * MITER_LIMIT >= 1:
        tip = start + before * radius * math.tan(abs(turn) / 2)
        yield create_polygon_outline([vertex, start, tip, end])
    else:
        yield create_polygon_outline([vertex, start, end])


def _create_cap(point: complex, extension: complex, cap: str) -> Outline:
    """`extension` points away from the stroke, and is half of its width long."""
    start, end = point - 1j * extension, point + 1j * extension
    if cap == "round":
        return Outline((Arc(start, end, 180), Line(end, start)))
    return create_polygon_outline([start, start + extension, end + extension, end])
