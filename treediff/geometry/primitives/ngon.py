"""The regular polygon."""

from dataclasses import dataclass

from treediff.geometry.outline import Outline, create_polygon_outline
from treediff.geometry.shape import Angle, Coordinate, Length, Primitive, VertexCount, wrap_angle
from treediff.geometry.transform import Transform, to_direction


@dataclass(frozen=True)
class Ngon(Primitive):
    """`radius` reaches the vertices, before rounding. The first vertex lies at `angle` from +x."""

    count: VertexCount
    x: Coordinate
    y: Coordinate
    radius: Length
    angle: Angle = 0
    corner: Length = 0

    def get_outline(self) -> Outline:
        angles = (self.angle + 360 * index / self.count for index in range(self.count))
        vertices = [complex(self.x, self.y) + self.radius * to_direction(a) for a in angles]
        return create_polygon_outline(vertices, self.corner)

    def transform(self, transform: Transform) -> "Ngon":
        angle = wrap_angle(transform.map_angle(self.angle), 360 / self.count)
        radius, corner = self.radius * transform.scale, self.corner * transform.scale
        center = transform.map_xy(self.x, self.y)
        return Ngon(self.count, *center, radius, angle, corner, tag=self.tag)
