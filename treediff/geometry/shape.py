"""The base classes of a scene's shapes.

The design language is written from the dataclass fields, in order: a class's name is its head, and
trailing fields that have their default value are omitted. The aliases below say what a field
measures, which decides its range in text and its meaning in exports.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from treediff.geometry.outline import Outline
from treediff.geometry.transform import Transform

Coordinate = Annotated[float, "coordinate"]
Length = Annotated[float, "length"]  # at least 0
Angle = Annotated[float, "angle"]  # degrees, clockwise on screen
Count = Annotated[int, "count"]  # at least 1
VertexCount = Annotated[int, "vertex count"]  # at least 3
Point = tuple[float, float]

UNTAGGED = -1


@dataclass(frozen=True)
class Shape(ABC):
    """A region of the plane. `tag` is the index of the syntax node that it was lowered from."""

    tag: int = field(default=UNTAGGED, kw_only=True, compare=False, repr=False)

    @property
    def children(self) -> tuple["Shape", ...]:
        return ()

    def replace_children(self, children: tuple["Shape", ...]) -> Self:
        return self

    @abstractmethod
    def transform(self, transform: Transform) -> "Shape":
        """The shape that covers the transformed region."""


@dataclass(frozen=True)
class Primitive(Shape):
    """The region inside one outline."""

    @abstractmethod
    def get_outline(self) -> Outline: ...


@dataclass(frozen=True)
class Modifier(Shape):
    """A node with one child. Subclasses declare the field `shape` after their parameters."""

    @property
    def children(self) -> tuple[Shape, ...]:
        return (vars(self)["shape"],)

    def replace_children(self, children: tuple[Shape, ...]) -> Self:
        return replace(self, shape=children[0])  # type: ignore[call-arg]


def wrap_angle(angle: float, period: float) -> float:
    """The angle congruent to `angle` in [-period / 2, period / 2), without rounding noise."""
    return round((round(angle, 9) + period / 2) % period - period / 2, 9) + 0.0


def normalize_box(width: float, height: float, angle: float) -> tuple[float, float, float]:
    """The same box with its angle in [-45, 45)."""
    wrapped_angle = wrap_angle(angle, 90)
    is_swapped = round((angle - wrapped_angle) / 90) % 2
    return (height, width, wrapped_angle) if is_swapped else (width, height, wrapped_angle)
