"""The regular star."""

from dataclasses import dataclass

from treediff.geometry.outline import Outline, create_polygon_outline
from treediff.geometry.shape import Angle, Coordinate, Length, Primitive, VertexCount, wrap_angle
from treediff.geometry.transform import Transform, to_direction


@dataclass(frozen=True)
class Star(Primitive):
    """It has `count` tips at `radius`, the first of them at `angle` from +x."""

    count: VertexCount
    x: Coordinate
    y: Coordinate
    radius: Length
    inner_radius: Length
    angle: Angle = 0

    def get_outline(self) -> Outline:
        vertices = [
            complex(self.x, self.y) + radius * to_direction(self.angle + 180 * index / self.count)
            for index, radius in enumerate([self.radius, self.inner_radius] * self.count)
        ]
        return create_polygon_outline(vertices)

    def transform(self, transform: Transform) -> "Star":
        angle = wrap_angle(transform.map_angle(self.angle), 360 / self.count)
        radii = self.radius * transform.scale, self.inner_radius * transform.scale
        return Star(self.count, *transform.map_xy(self.x, self.y), *radii, angle, tag=self.tag)
