"""The ellipse."""

import math
from dataclasses import dataclass

from treediff.geometry.outline import Cubic, Outline
from treediff.geometry.shape import Angle, Coordinate, Length, Primitive, normalize_box
from treediff.geometry.transform import Transform, to_direction

_CURVE_COUNT = 8  # eight cubic curves deviate from a circle by 4e-6 of its radius
_HANDLE = 4j / 3 * math.tan(math.pi / 2 / _CURVE_COUNT)


@dataclass(frozen=True)
class Ellipse(Primitive):
    x: Coordinate
    y: Coordinate
    width: Length
    height: Length
    angle: Angle = 0

    def get_outline(self) -> Outline:
        center, direction = complex(self.x, self.y), to_direction(self.angle)

        def map_point(point: complex) -> complex:
            return (
                center + direction * complex(point.real * self.width, point.imag * self.height) / 2
            )

        starts = [to_direction(360 * index / _CURVE_COUNT) for index in range(_CURVE_COUNT)]
        curves = (
            Cubic(*map(map_point, (start, start * (1 + _HANDLE), end * (1 - _HANDLE), end)))
            for start, end in zip(starts, [*starts[1:], starts[0]], strict=True)
        )
        return Outline(tuple(curves))

    def transform(self, transform: Transform) -> "Ellipse":
        size = self.width * transform.scale, self.height * transform.scale
        box = normalize_box(*size, transform.map_angle(self.angle))
        return Ellipse(*transform.map_xy(self.x, self.y), *box, tag=self.tag)
