"""Exact measures of outlines: area, bounds, tangents, and whether one is a circle."""

import cmath
import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treediff.geometry.outline import Arc, Cubic, Edge, Line, Outline
from treediff.geometry.primitives.circle import Circle
from treediff.geometry.transform import to_direction

_RELATIVE_EPSILON = 1e-6


class Bounds(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


def cross(a: complex, b: complex) -> float:
    """Positive if `b` is clockwise on screen from `a`. Complex arrays work too."""
    return (a.conjugate() * b).imag


def compute_signed_area(outline: Outline) -> float:
    """The enclosed area: positive if `outline` runs clockwise on screen."""
    area = 0.0
    for edge in outline.edges:
        area += cross(edge.start, edge.end) / 2
        if isinstance(edge, Arc):
            sweep = math.radians(edge.sweep)
            area += edge.radius**2 * (sweep - math.sin(sweep)) / 2
        elif isinstance(edge, Cubic):
            a, b, c = (point - edge.start for point in (edge.control1, edge.control2, edge.end))
            area += 0.15 * (cross(a, b) + cross(a, c) + 2 * cross(b, c))
    return area


def compute_outline_bounds(outlines: Iterable[Outline]) -> Bounds | None:
    """The smallest upright box around `outlines`, or None if they have no edges."""
    points = [p for outline in outlines for edge in outline.edges for p in _list_extrema(edge)]
    if not points:
        return None
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return Bounds(min(xs), min(ys), max(xs), max(ys))


def _list_extrema(edge: Edge) -> list[complex]:
    points = [edge.start, edge.end]
    if isinstance(edge, Arc):
        center, radius = edge.center, edge.radius
        start_angle = math.degrees(cmath.phase(edge.start - center))
        for angle in (0, 90, 180, 270):
            if (angle - start_angle) * math.copysign(1, edge.sweep) % 360 < abs(edge.sweep):
                points.append(center + radius * to_direction(angle))
    elif isinstance(edge, Cubic):
        a, b, c = np.diff([edge.start, edge.control1, edge.control2, edge.end])
        derivative = np.array([a - 2 * b + c, 2 * (b - a), a])
        roots = np.concatenate([np.roots(derivative.real), np.roots(derivative.imag)])
        points += edge.get_points(roots.real.clip(0, 1)).tolist()
    return points


def get_tangents(edge: Edge) -> tuple[complex, complex]:
    """The unit directions of travel at the start and the end. They are 0 if `edge` is a point."""
    chord = edge.end - edge.start
    if isinstance(edge, Line):
        start = end = chord
    elif isinstance(edge, Arc):
        start, end = chord * to_direction(-edge.sweep / 2), chord * to_direction(edge.sweep / 2)
    else:
        start = edge.control1 - edge.start or edge.control2 - edge.start or chord
        end = edge.end - edge.control2 or edge.end - edge.control1 or chord
    return start / (abs(start) or 1), end / (abs(end) or 1)


def slice_cubic(cubic: Cubic, start: float, end: float) -> Cubic:
    """The part of `cubic` between two parameters. It is reversed if `end` < `start`."""

    def blossom(*parameters: float) -> complex:
        points = [cubic.start, cubic.control1, cubic.control2, cubic.end]
        for t in parameters:
            points = [a * (1 - t) + b * t for a, b in pairwise(points)]
        return points[0]

    return Cubic(*(blossom(*[start] * (3 - count), *[end] * count) for count in range(4)))


def match_circle(outline: Outline) -> Circle | None:
    """The circle that `outline` traces, if it is one whole circle."""
    arcs = [edge for edge in outline.edges if isinstance(edge, Arc)]
    if not outline.closed or not arcs or len(arcs) < len(outline.edges):
        return None
    center, radius = arcs[0].center, arcs[0].radius
    is_concentric = all(abs(arc.center - center) <= _RELATIVE_EPSILON * radius for arc in arcs)
    return Circle(radius, center.real, center.imag) if is_concentric else None
