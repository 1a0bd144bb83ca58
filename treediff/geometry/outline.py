"""Outlines: chains of lines, circular arcs and cubic curves. Points are complex numbers."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treediff.geometry.transform import Transform, to_direction

ComplexArray = NDArray[np.complex128]
_MAX_SAMPLES_PER_EDGE = 2048
_EPSILON = 1e-9


@dataclass(frozen=True)
class Line:
    start: complex
    end: complex

    def get_points(self, parameters: NDArray[np.float64]) -> ComplexArray:
        """The points at `parameters`, which run from 0 at `start` to 1 at `end`."""
        return self.start + parameters * (self.end - self.start)

    def count_samples(self, tolerance: float) -> float:
        """The number of chords that stay within `tolerance` of the edge."""
        return 1

    def transform(self, transform: Transform) -> "Line":
        return Line(transform.map_points(self.start), transform.map_points(self.end))

    def reverse(self) -> "Line":
        return Line(self.end, self.start)


@dataclass(frozen=True)
class Arc:
    start: complex
    end: complex
    sweep: float  # degrees, clockwise on screen; 0 < abs(sweep) < 360

    @property
    def center(self) -> complex:
        return self.start + (self.end - self.start) / (1 - to_direction(self.sweep))

    @property
    def radius(self) -> float:
        return abs(self.start - self.center)

    def get_points(self, parameters: NDArray[np.float64]) -> ComplexArray:
        center = self.center
        return center + (self.start - center) * np.exp(1j * math.radians(self.sweep) * parameters)

    def count_samples(self, tolerance: float) -> float:
        max_step = min(math.sqrt(8 * tolerance / max(self.radius, _EPSILON)), math.pi / 4)
        return abs(math.radians(self.sweep)) / max_step

    def transform(self, transform: Transform) -> "Arc":
        sweep = -self.sweep if transform.is_reflection else self.sweep
        return Arc(transform.map_points(self.start), transform.map_points(self.end), sweep)

    def reverse(self) -> "Arc":
        return Arc(self.end, self.start, -self.sweep)


@dataclass(frozen=True)
class Cubic:
    start: complex
    control1: complex
    control2: complex
    end: complex

    def get_points(self, parameters: NDArray[np.float64]) -> ComplexArray:
        t, s = parameters, 1 - parameters
        middle = 3 * s * t * (s * self.control1 + t * self.control2)
        return s**3 * self.start + middle + t**3 * self.end

    def count_samples(self, tolerance: float) -> float:
        second_difference = max(
            abs(self.start - 2 * self.control1 + self.control2),
            abs(self.control1 - 2 * self.control2 + self.end),
        )
        return math.sqrt(0.75 * second_difference / tolerance)

    def transform(self, transform: Transform) -> "Cubic":
        return Cubic(*map(transform.map_points, vars(self).values()))

    def reverse(self) -> "Cubic":
        return Cubic(self.end, self.control2, self.control1, self.start)


Edge = Line | Arc | Cubic


@dataclass(frozen=True)
class Outline:
    """Each edge starts where the previous one ends. A closed outline ends where it starts."""

    edges: tuple[Edge, ...]
    closed: bool = True

    def flatten(self, tolerance: float) -> ComplexArray:
        """complex128[n]: a polyline within `tolerance`. If closed, the last point is the first."""
        chunks = [np.array([edge.start for edge in self.edges[:1]], complex)]
        for edge in self.edges:
            count = min(math.ceil(edge.count_samples(tolerance)), _MAX_SAMPLES_PER_EDGE)
            if count > 1:
                chunks.append(edge.get_points(np.arange(1, count) / count))
            chunks.append(np.array([edge.end], complex))
        return np.concatenate(chunks)

    def transform(self, transform: Transform) -> "Outline":
        return Outline(tuple(edge.transform(transform) for edge in self.edges), self.closed)

    def reverse(self) -> "Outline":
        return Outline(tuple(edge.reverse() for edge in reversed(self.edges)), self.closed)


def round_corners(edges: Sequence[Edge], radii: Sequence[float], closed: bool = True) -> Outline:
    """Round the corner at the end of `edges[i]` by `radii[i]`, where two lines meet there.

    Radii shrink where two fillets would overlap. Edges of zero length are dropped.
    """
    count = len(edges)
    turns, setbacks = [0.0] * count, [0.0] * count
    lengths = [abs(edge.end - edge.start) for edge in edges]
    for index in range(count if closed else count - 1):
        edge, following = edges[index], edges[(index + 1) % count]
        are_lines = isinstance(edge, Line) and isinstance(following, Line)
        if radii[index] > 0 and are_lines and min(lengths[index], lengths[(index + 1) % count]):
            turns[index] = cmath.phase((following.end - following.start) / (edge.end - edge.start))
            setbacks[index] = radii[index] * math.tan(abs(turns[index]) / 2)
    if any(setbacks):
        demands = [setbacks[index - 1] + setbacks[index] for index in range(count)]
        limits = [min(1, a / b) if b else 1 for a, b in zip(lengths, demands, strict=True)]
        setbacks = [setbacks[i] * min(limits[i], limits[(i + 1) % count]) for i in range(count)]
    rounded: list[Edge] = []
    for index, edge in enumerate(edges):
        if setbacks[index - 1] or setbacks[index]:
            direction = (edge.end - edge.start) / lengths[index]
            start = edge.start + direction * setbacks[index - 1]
            edge = Line(start, edge.end - direction * setbacks[index])
        if isinstance(edge, Cubic) or abs(edge.end - edge.start) > _EPSILON:
            rounded.append(edge)
        if setbacks[index] > _EPSILON:
            end = edges[index].end + direction * cmath.rect(setbacks[index], turns[index])
            rounded.append(Arc(edge.end, end, math.degrees(turns[index])))
    return Outline(tuple(rounded), closed)


def create_polygon_outline(vertices: Sequence[complex], corner: float = 0) -> Outline:
    """The closed outline through `vertices`, with each corner rounded by the radius `corner`."""
    edges = list(map(Line, vertices, [*vertices[1:], vertices[0]]))
    return round_corners(edges, [corner] * len(edges))
