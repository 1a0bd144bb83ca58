"""Cutting chains of edges, and writing a closed chain as its shortest primitive."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treediff.fitting.structure.polylines import (
    measure_bounds,
    measure_length,
)
from treediff.geometry import (
    Arc,
    Circle,
    Cubic,
    Edge,
    Line,
    LineTo,
    Outline,
    Path,
    Primitive,
    Rect,
    Transform,
)
from treediff.geometry.outline import ComplexArray
from treediff.geometry.outline_measures import compute_signed_area, cross, get_tangents, slice_cubic
from treediff.languages.design.expressions import count_numbers

_MIN_SWEEP = 0.2  # degrees
_MAX_FILLET_SWEEP = 170  # degrees
_MAX_FILLET_KINK = 0.01  # radians
_MAX_RECT_EDGE_COUNT = 10


def list_clockwise_edges(primitive: Primitive) -> list[Edge]:
    """Arcs that are all but straight become lines, since their circles are huge."""
    outline = primitive.get_outline()
    edges = (outline if compute_signed_area(outline) > 0 else outline.reverse()).edges
    return [
        Line(edge.start, edge.end)
        if isinstance(edge, Arc) and abs(edge.sweep) < _MIN_SWEEP
        else edge
        for edge in edges
    ]


def get_probe_points(edges: Sequence[Edge]) -> ComplexArray:
    """Nine points of each edge."""
    parameters = np.linspace(0, 1, 9)
    return np.concatenate([edge.get_points(parameters) for edge in edges])


def cut_edge(edge: Edge, first: float, last: float) -> Edge:
    """The part of `edge` between the parameters `first` and `last`."""
    if isinstance(edge, Cubic):
        return slice_cubic(edge, first, last)
    start, end = edge.get_points(np.array([first, last])).tolist()
    if isinstance(edge, Arc):
        return Arc(start, end, edge.sweep * (last - first))
    return Line(start, end)


def clip_edges(edges: Sequence[Edge], origin: complex, normal: complex) -> list[Edge]:
    """The parts of `edges` on the side of the line through `origin` to which `normal` points."""
    parameters = np.linspace(0, 1, 33)
    clipped = []
    for edge in edges:
        heights = ((edge.get_points(parameters) - origin) / normal).real
        is_inside = heights > 0
        cuts = [
            (index + heights[index] / (heights[index] - heights[index + 1])) / (len(heights) - 1)
            for index in np.flatnonzero(is_inside[:-1] != is_inside[1:])
        ]
        limits = [0, *cuts, 1]
        for index in range(0 if is_inside[0] else 1, len(limits) - 1, 2):
            clipped.append(cut_edge(edge, *limits[index : index + 2]) if cuts else edge)
    return clipped


def merge_lines(edges: Sequence[Edge]) -> list[Edge]:
    """The closed chain with each run of collinear lines as one line."""

    def is_continuation(first: Edge, second: Edge) -> bool:
        if not (isinstance(first, Line) and isinstance(second, Line)):
            return False
        chord = second.end - first.start
        return abs(cross(chord, first.end - first.start)) < 1e-3 * abs(chord)

    merged: list[Edge] = []
    for edge in edges:
        if merged and is_continuation(merged[-1], edge):
            edge = Line(merged.pop().start, edge.end)
        merged.append(edge)
    if len(merged) > 2 and is_continuation(merged[-1], merged[0]):
        merged[0] = Line(merged.pop().start, merged[0].end)
    return merged


def _find_fillet_corner(before: Edge, arc: Edge, after: Edge) -> complex | None:
    """The corner between the lines `before` and `after`, if `arc` is tangent to both."""
    if not (isinstance(arc, Arc) and isinstance(before, Line) and isinstance(after, Line)):
        return None
    incoming, outgoing = before.end - before.start, after.end - after.start
    kinks = get_tangents(arc)[0].conjugate() * incoming, get_tangents(arc)[1].conjugate() * outgoing
    if abs(arc.sweep) > _MAX_FILLET_SWEEP or abs(cross(incoming, outgoing)) < 1e-9:
        return None
    if max(abs(cmath.phase(kink)) for kink in kinks) > _MAX_FILLET_KINK:
        return None
    return before.end + incoming * cross(after.start - before.end, outgoing) / cross(
        incoming, outgoing
    )


def create_path(edges: Sequence[Edge]) -> Path:
    """The shortest `Path` along the closed chain: tangent arcs between lines become fillets."""
    chain = merge_lines(edges)
    radii = [0.0] * len(chain)
    for index in reversed(range(len(chain))):
        arc, after = chain[index], (index + 1) % len(chain)
        corner = _find_fillet_corner(chain[index - 1], arc, chain[after])
        if corner is not None and isinstance(arc, Arc):
            chain[index - 1] = Line(chain[index - 1].start, corner)
            chain[after] = Line(corner, chain[after].end)
            radii[index - 1] = arc.radius
            del chain[index], radii[index]

    def get_closing_gain(index: int) -> int:
        step = chain[index].end - chain[index].start
        return isinstance(chain[index], Line) * (1 + (min(abs(step.real), abs(step.imag)) > 1e-5))

    first = max(reversed(range(len(chain))), key=get_closing_gain) + 1
    chain, radii = chain[first:] + chain[:first], radii[first:] + radii[:first]
    path = Path.from_outline(Outline(tuple(chain)))
    segments = (
        replace(segment, fillet=radius) if isinstance(segment, LineTo) else segment
        for segment, radius in zip(path.segments, radii, strict=False)
    )
    return replace(path, segments=tuple(segments), fillet=radii[-1])


def measure_signed_distances(shape: Circle | Rect, points: ComplexArray) -> np.ndarray:
    """float64[n]: negative inside `shape`."""
    offsets = points - complex(shape.x, shape.y)
    if isinstance(shape, Circle):
        return abs(offsets) - shape.radius
    offsets = Transform(angle=-shape.angle).map_vectors(offsets)
    u = abs(offsets.real) - shape.width / 2 + shape.corner
    v = abs(offsets.imag) - shape.height / 2 + shape.corner
    inside = np.minimum(np.maximum(u, v), 0)
    return np.hypot(np.maximum(u, 0), np.maximum(v, 0)) + inside - shape.corner


def create_bounding_rect(points: ComplexArray, direction: complex, corner: float = 0) -> Rect:
    """The smallest rectangle around `points` with a side along `direction`."""
    angle = math.degrees(cmath.phase(direction))
    low, high = measure_bounds(Transform(angle=-angle).map_points(points))
    center, size = (low + high) / 2, high - low
    max_corner = min(size.real, size.imag) / 2
    corner = max_corner if corner > 0.96 * max_corner else corner
    rect = Rect(center.real, center.imag, size.real, size.imag, 0, corner)
    return rect.transform(Transform(angle=angle))


def create_primitive(edges: Sequence[Edge], tolerance: float) -> Primitive:
    """The shortest of a circle, a rectangle and a path that follows the closed chain."""
    edges = merge_lines(edges)
    arcs = sorted((edge for edge in edges if isinstance(edge, Arc)), key=measure_length)
    lines = sorted((edge for edge in edges if isinstance(edge, Line)), key=measure_length)
    points = get_probe_points(edges)
    candidates: list[Circle | Rect] = []
    if arcs:
        candidates.append(Circle(arcs[-1].radius, arcs[-1].center.real, arcs[-1].center.imag))
    if lines and len(edges) <= _MAX_RECT_EDGE_COUNT:
        corner = arcs[-1].radius if arcs else 0
        candidates.append(create_bounding_rect(points, lines[-1].end - lines[-1].start, corner))
    valid = [c for c in candidates if abs(measure_signed_distances(c, points)).max() <= tolerance]
    return min([*valid, create_path(edges)], key=count_numbers)
