"""The triangle."""

from dataclasses import dataclass

from treediff.geometry.outline import Outline, create_polygon_outline
from treediff.geometry.shape import Coordinate, Point, Primitive
from treediff.geometry.transform import Transform


@dataclass(frozen=True)
class Triangle(Primitive):
    x1: Coordinate
    y1: Coordinate
    x2: Coordinate
    y2: Coordinate
    x3: Coordinate
    y3: Coordinate

    @property
    def points(self) -> tuple[Point, ...]:
        return (self.x1, self.y1), (self.x2, self.y2), (self.x3, self.y3)

    def get_outline(self) -> Outline:
        return create_polygon_outline([complex(*point) for point in self.points])

    def transform(self, transform: Transform) -> "Triangle":
        a, b, c = (transform.map_xy(*point) for point in self.points)
        return Triangle(*a, *b, *c, tag=self.tag)
