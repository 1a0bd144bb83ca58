"""The shapes that a user's language draws with. Lengths are pixels, and angles clockwise degrees.

A paint is a palette name, "#rrggbb" or "none". Every shape has `moved(dx, dy)` and
`rotated(angle, x, y)`.
"""

from collections.abc import Iterable

from treediff.rendering.path_shapes import PathShape
from treediff.rendering.shape_rows import ELLIPSE, PALETTE, RECT, TRIANGLE, Point, Shape
from treediff.syntax.nodes import Node

__all__ = ["Node", "PathShape", "Shape", "ellipse", "line", "path", "rectangle", "triangle"]


def _parse_paint(paint: str) -> int:
    if paint.startswith("#") and len(paint) == 7:
        return int(paint[1:], 16)
    if paint not in PALETTE:
        raise ValueError(f"a paint must be #rrggbb or one of {', '.join(PALETTE)}, got {paint!r}")
    return PALETTE[paint]


def ellipse(
    x: float, y: float, width: float, height: float, fill: str = "black", *,
    stroke: str = "none", line: float = 1, angle: float = 0,
) -> Shape:  # fmt: skip
    """An ellipse centered on (x, y). `line` is the stroke's width."""
    paints = _parse_paint(fill), _parse_paint(stroke)
    return Shape(ELLIPSE, x, y, width, height, angle, 0, *paints, line)


def rectangle(
    x: float, y: float, width: float, height: float, fill: str = "black", *,
    stroke: str = "none", line: float = 1, angle: float = 0, corner: float = 0,
) -> Shape:  # fmt: skip
    """A rectangle centered on (x, y). `corner` is a radius."""
    paints = _parse_paint(fill), _parse_paint(stroke)
    return Shape(RECT, x, y, width, height, angle, corner, *paints, line)


def triangle(
    a: Point, b: Point, c: Point, fill: str = "black", *, stroke: str = "none", line: float = 1
) -> Shape:
    return Shape(TRIANGLE, *a, *b, *c, _parse_paint(fill), _parse_paint(stroke), line)


def path(
    points: Iterable[Point], fill: str = "none", *,
    stroke: str = "black", line: float = 1, closed: bool = False,
) -> PathShape:  # fmt: skip
    """Straight segments through `points`. `closed` strokes the last segment back to the start."""
    vertices = tuple((float(x), float(y)) for x, y in points)
    if len(vertices) < 2 or not line > 0:
        raise ValueError(
            f"a path needs at least 2 points and a line greater than 0, got {len(vertices)} "
            f"points and line={line}"
        )
    return PathShape(vertices, closed, _parse_paint(fill), _parse_paint(stroke), line)


def line(start: Point, end: Point, stroke: str = "black", *, width: float = 1) -> PathShape:
    """A segment with round caps."""
    return path((start, end), stroke=stroke, line=width)
