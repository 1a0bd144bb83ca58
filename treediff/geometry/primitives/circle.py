"""The circle."""

from dataclasses import dataclass

from treediff.geometry.outline import Arc, Outline
from treediff.geometry.shape import Coordinate, Length, Primitive
from treediff.geometry.transform import Transform


@dataclass(frozen=True)
class Circle(Primitive):
    radius: Length
    x: Coordinate
    y: Coordinate

    def get_outline(self) -> Outline:
        right, left = complex(self.x + self.radius, self.y), complex(self.x - self.radius, self.y)
        return Outline((Arc(right, left, 180), Arc(left, right, 180)) if self.radius else ())

    def transform(self, transform: Transform) -> "Circle":
        center = transform.map_xy(self.x, self.y)
        return Circle(self.radius * transform.scale, *center, tag=self.tag)
