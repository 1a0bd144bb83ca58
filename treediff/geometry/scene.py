"""The scene: painted layers on a page. Every language lowers to one, and every export reads it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from treediff.geometry.shape import Angle, Coordinate, Length, Shape
from treediff.geometry.transform import Transform

Unit = Literal["mm", "px"]


class Color(NamedTuple):
    """sRGB with straight alpha, each from 0 to 255. `str` gives #rrggbb or #rrggbbaa."""

    red: int
    green: int
    blue: int
    alpha: int = 255

    @classmethod
    def from_hex(cls, text: str) -> "Color":
        return cls(*bytes.fromhex(text.removeprefix("#")))

    def __str__(self) -> str:
        return "#" + bytes(self if self.alpha < 255 else self[:3]).hex()


BLACK, WHITE = Color(0, 0, 0), Color(255, 255, 255)


@dataclass(frozen=True)
class LinearGradient:
    """`stops` holds (offset, color), with offsets from 0 at (x1, y1) to 1 at (x2, y2)."""

    x1: Coordinate
    y1: Coordinate
    x2: Coordinate
    y2: Coordinate
    stops: tuple[tuple[float, Color], ...]

    def transform(self, transform: Transform) -> "LinearGradient":
        start, end = transform.map_xy(self.x1, self.y1), transform.map_xy(self.x2, self.y2)
        return LinearGradient(*start, *end, self.stops)


Paint = Color | LinearGradient


@dataclass(frozen=True)
class Fill:
    """One layer: `shape` painted with `paint`."""

    paint: Paint
    shape: Shape

    def transform(self, transform: Transform) -> "Fill":
        paint = self.paint if isinstance(self.paint, Color) else self.paint.transform(transform)
        return replace(self, paint=paint, shape=self.shape.transform(transform))


@dataclass(frozen=True)
class Placement:
    """Where the model lies on the page: it is rotated about its origin, which moves to (x, y)."""

    x: Coordinate = 0
    y: Coordinate = 0
    angle: Angle = 0

    def to_transform(self) -> Transform:
        return Transform(self.x, self.y, self.angle)


@dataclass(frozen=True)
class Scene:
    """Lengths are in `unit`. `layers` run from the bottom up, in model coordinates.

    Images apply `placement` and paint `background` over the page. Solid models ignore both.
    """

    width: Length
    height: Length
    unit: Unit
    layers: tuple[Fill, ...]
    background: Color | None = None
    placement: Placement = Placement()

    def rescale(self, scale: float, unit: Unit | None = None) -> "Scene":
        """The same drawing with every length multiplied by `scale`."""
        layers = tuple(layer.transform(Transform(scale=scale)) for layer in self.layers)
        placement = replace(self.placement, x=self.placement.x * scale, y=self.placement.y * scale)
        size = self.width * scale, self.height * scale
        return Scene(*size, unit or self.unit, layers, self.background, placement)

    def apply_placement(self) -> "Scene":
        """The same drawing with its layers in page coordinates."""
        if self.placement == Placement():
            return self
        layers = tuple(layer.transform(self.placement.to_transform()) for layer in self.layers)
        return replace(self, layers=layers, placement=Placement())
