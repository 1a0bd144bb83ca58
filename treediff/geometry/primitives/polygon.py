"""The polygon."""

from dataclasses import dataclass

from treediff.geometry.outline import Outline, create_polygon_outline
from treediff.geometry.shape import Length, Point, Primitive
from treediff.geometry.transform import Transform


@dataclass(frozen=True)
class Polygon(Primitive):
    """`corner` is the radius that rounds every vertex."""

    points: tuple[Point, ...]
    corner: Length = 0

    def get_outline(self) -> Outline:
        return create_polygon_outline([complex(*point) for point in self.points], self.corner)

    def transform(self, transform: Transform) -> "Polygon":
        points = tuple(transform.map_xy(*point) for point in self.points)
        return Polygon(points, self.corner * transform.scale, tag=self.tag)
