"""Boolean operators and strokes."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from treediff.geometry.shape import Length, Modifier, Shape
from treediff.geometry.transform import Transform


@dataclass(frozen=True)
class Operator(Shape):
    shapes: tuple[Shape, ...]

    @property
    def children(self) -> tuple[Shape, ...]:
        return self.shapes

    def replace_children(self, children: tuple[Shape, ...]) -> Self:
        return replace(self, shapes=children)

    def transform(self, transform: Transform) -> Self:
        return self.replace_children(tuple(shape.transform(transform) for shape in self.shapes))


@dataclass(frozen=True)
class Union(Operator):
    """The points in any of `shapes`."""


@dataclass(frozen=True)
class Difference(Operator):
    """The points in the first of `shapes` and in no other."""


@dataclass(frozen=True)
class Intersection(Operator):
    """The points in all of `shapes`."""


@dataclass(frozen=True)
class Stroke(Modifier):
    """The band of `width` centered on the boundary of `shape`, or on an open path.

    The stroke of a `Union` or a pattern is the union of the strokes of its members.
    """

    width: Length
    shape: Shape
    cap: Literal["round", "butt", "square"] = "round"
    join: Literal["round", "miter", "bevel"] = "round"

    def transform(self, transform: Transform) -> "Stroke":
        shape = self.shape.transform(transform)
        return replace(self, width=self.width * transform.scale, shape=shape)
