"""The rasterizers' shapes, as records and as array rows. Each is tagged with its syntax node."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from treediff.jit.types import Array

ELLIPSE, RECT, TRIANGLE = 0, 1, 2
NO_PAINT = UNTAGGED = -1
BLACK, WHITE = 0x000000, 0xFFFFFF
PALETTE = {
    "red": 0xFF0000, "green": 0x00FF00, "blue": 0x0000FF, "yellow": 0xFFFF00,
    "purple": 0x800080, "orange": 0xFFA500, "black": BLACK, "white": WHITE, "none": NO_PAINT,
}  # fmt: skip

Point = tuple[float, float]

# Kernels hold shapes as rows of floats, with the fields of `Shape` as columns.
KIND, X, Y, WIDTH, HEIGHT, ANGLE, CORNER, FILL, STROKE, LINE, NODE = range(11)
COLUMNS = NODE + 1
GEOMETRY = CORNER + 1 - X  # a triangle stores x1 y1 x2 y2 x3 y3 in these six columns


def map_points(
    points: Iterable[Point], angle: float, x: float, y: float, offset: complex
) -> list[Point]:
    """Turn `points` clockwise by `angle` degrees about (x, y), then add `offset`."""
    center, rotation = complex(x, y), cmath.rect(1, math.radians(angle))
    mapped = ((complex(*point) - center) * rotation + center + offset for point in points)
    return [(round(point.real, 9), round(point.imag, 9)) for point in mapped]


@dataclass(frozen=True)
class Shape:
    """A shape centered on (x, y), in canvas pixels and clockwise degrees. Paints are 0xRRGGBB."""

    kind: int
    x: float
    y: float
    width: float
    height: float
    angle: float = 0
    corner: float = 0
    fill: int = BLACK
    stroke: int = NO_PAINT
    line: float = 0  # the stroke's width; 0 is a hairline
    node: int = UNTAGGED

    @property
    def vertices(self) -> list[tuple[float, float]]:
        """A triangle's vertices, which it stores in place of its six other numbers."""
        return [(self.x, self.y), (self.width, self.height), (self.angle, self.corner)]

    def moved(self, dx: float, dy: float) -> "Shape":
        return self.rotated(0, 0, 0, complex(dx, dy))

    def rotated(self, angle: float, x: float, y: float, offset: complex = 0) -> "Shape":
        """Return the shape turned clockwise by `angle` degrees about (x, y), then moved."""
        if self.kind != TRIANGLE:
            ((center_x, center_y),) = map_points([(self.x, self.y)], angle, x, y, offset)
            return replace(self, x=center_x, y=center_y, angle=self.angle + angle)
        (x1, y1), (x2, y2), (x3, y3) = map_points(self.vertices, angle, x, y, offset)
        return replace(self, x=x1, y=y1, width=x2, height=y2, angle=x3, corner=y3)

    @classmethod
    def from_row(cls, row: Array) -> "Shape":
        kind, x, y, width, height, angle, corner, fill, stroke, line, node = row.tolist()
        geometry = x, y, width, height, angle, corner
        return cls(int(kind), *geometry, int(fill), int(stroke), line, int(node))

    def to_row(self) -> Array:
        return np.array(list(vars(self).values()), float)
