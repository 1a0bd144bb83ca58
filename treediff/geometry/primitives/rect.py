"""The rectangle, with optional round corners."""

from dataclasses import dataclass

from treediff.geometry.outline import Outline, create_polygon_outline
from treediff.geometry.shape import Angle, Coordinate, Length, Primitive, normalize_box
from treediff.geometry.transform import Transform, to_direction


@dataclass(frozen=True)
class Rect(Primitive):
    """Centered on (x, y). `corner` is a radius, and is limited to half of the shorter side."""

    x: Coordinate
    y: Coordinate
    width: Length
    height: Length
    angle: Angle = 0
    corner: Length = 0

    def get_outline(self) -> Outline:
        center, direction = complex(self.x, self.y), to_direction(self.angle)
        vertices = [
            center + direction * complex(u * self.width, v * self.height) / 2
            for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]
        return create_polygon_outline(vertices, self.corner)

    def transform(self, transform: Transform) -> "Rect":
        size = self.width * transform.scale, self.height * transform.scale
        box = normalize_box(*size, transform.map_angle(self.angle))
        center = transform.map_xy(self.x, self.y)
        return Rect(*center, *box, self.corner * transform.scale, tag=self.tag)
