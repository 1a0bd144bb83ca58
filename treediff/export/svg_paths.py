"""SVG numbers and path data."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from treediff.geometry import Arc, Cubic, Edge, Line, Outline
from treediff.geometry.transform import to_direction


def format_decimal(value: float, decimals: int = 5) -> str:
    """`value` without trailing zeros, an exponent or a negative zero."""
    text = f"{value:.{decimals}f}".rstrip("0").removesuffix(".")
    return "0" if text == "-0" else text


@dataclass(frozen=True)
class PathFormatter:
    decimals: int
    # SVG derives an arc's center from its rounded radius, which is ill-conditioned near 180.
    max_sweep: float = 150  # degrees; a longer arc is split
    keeps_semicircles: bool = True

    def format_numbers(self, *values: float) -> str:
        return " ".join(format_decimal(value, self.decimals) for value in values)

    def format_points(self, *points: complex) -> str:
        return " ".join(self.format_numbers(point.real, point.imag) for point in points)

    def format_outlines(self, outlines: Iterable[Outline]) -> str:
        """The `d` attribute of a path."""
        return " ".join(self._format_outline(outline) for outline in outlines if outline.edges)

    def _format_outline(self, outline: Outline) -> str:
        edges = outline.edges
        commands = [f"M{self.format_points(edges[0].start)}"]
        is_closed_by_line = outline.closed and isinstance(edges[-1], Line)
        for edge in edges[:-1] if is_closed_by_line else edges:
            commands += self._iter_commands(edge)
        return "".join(commands) + "Z" * outline.closed

    def _round_point(self, point: complex) -> complex:
        return complex(round(point.real, self.decimals), round(point.imag, self.decimals))

    def _iter_commands(self, edge: Edge) -> Iterator[str]:
        start, end = self._round_point(edge.start), self._round_point(edge.end)
        if isinstance(edge, Cubic):
            yield f"C{self.format_points(edge.control1, edge.control2, end)}"
        elif start == end:
            return
        elif isinstance(edge, Arc):
            yield from self._iter_arc_commands(edge, abs(end - start))
        elif start.imag == end.imag:
            yield f"H{self.format_numbers(end.real)}"
        elif start.real == end.real:
            yield f"V{self.format_numbers(end.imag)}"
        else:
            yield f"L{self.format_points(end)}"

    def _iter_arc_commands(self, arc: Arc, rounded_chord: float) -> Iterator[str]:
        radius, count = arc.radius, max(math.ceil(abs(arc.sweep) / self.max_sweep - 1e-6), 1)
        if self.keeps_semicircles and math.isclose(abs(arc.sweep), 180, abs_tol=1e-3):
            # A radius of at most half the chord gives an exact semicircle.
            scale = 10**self.decimals
            radius, count = math.floor(rounded_chord / 2 * scale + 1e-6) / scale, 1
        prefix = f"A{self.format_numbers(radius, radius)} 0 0 {int(arc.sweep > 0)} "
        for index in range(1, count):
            rotation = to_direction(arc.sweep * index / count)
            yield prefix + self.format_points(arc.center + (arc.start - arc.center) * rotation)
        yield prefix + self.format_points(arc.end)
