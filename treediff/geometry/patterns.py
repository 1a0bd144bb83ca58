"""Patterns: the union of transformed instances of one shape."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

from treediff.geometry.shape import Angle, Coordinate, Count, Modifier, Point, Shape, wrap_angle
from treediff.geometry.transform import Transform


@dataclass(frozen=True)
class Pattern(Modifier):
    @abstractmethod
    def list_transforms(self) -> list[Transform]:
        """The transform of each instance."""

    @property
    def instance_count(self) -> int:
        return len(self.list_transforms())

    def _transform_aligned(self, transform: Transform) -> Shape:
        """`transform` rotates by a multiple of 90 degrees."""
        return self.transform(transform)

    def _transform_by_rotation(self, transform: Transform) -> Shape:
        """For a pattern tied to the axes: a `Rotate` holds any rotation that is not aligned."""
        if not (angle := wrap_angle(transform.angle, 90)):
            return self._transform_aligned(transform)
        aligned = Transform.from_rotation(-angle, transform.x, transform.y) @ transform
        return Rotate(angle, transform.x, transform.y, self._transform_aligned(aligned))


@dataclass(frozen=True)
class Mirror(Pattern):
    """`shape` and its reflection in the line on which the coordinate `axis` equals `position`."""

    axis: Literal["x", "y"]
    position: Coordinate
    shape: Shape

    def list_transforms(self) -> list[Transform]:
        return [Transform(), Transform.from_reflection(self.axis, self.position)]

    def transform(self, transform: Transform) -> Shape:
        return self._transform_by_rotation(transform)

    def _transform_aligned(self, transform: Transform) -> Shape:
        is_vertical = (self.axis == "x") != bool(round(transform.angle / 90) % 2)
        x, y = transform.map_xy(self.position, self.position)
        shape = self.shape.transform(transform)
        return Mirror("x" if is_vertical else "y", x if is_vertical else y, shape, tag=self.tag)


@dataclass(frozen=True)
class Ring(Pattern):
    """`count` instances of `shape`, rotated about (x, y) in equal steps."""

    count: Count
    x: Coordinate
    y: Coordinate
    shape: Shape

    @property
    def instance_count(self) -> int:
        return self.count

    def list_transforms(self) -> list[Transform]:
        angles = (360 * index / self.count for index in range(self.count))
        return [Transform.from_rotation(angle, self.x, self.y) for angle in angles]

    def transform(self, transform: Transform) -> "Ring":
        x, y = transform.map_xy(self.x, self.y)
        return replace(self, x=x, y=y, shape=self.shape.transform(transform))


@dataclass(frozen=True)
class Grid(Pattern):
    """`shape` is the first instance. Columns are `dx` apart, and rows `dy`."""

    columns: Count
    rows: Count
    dx: Coordinate
    dy: Coordinate
    shape: Shape

    @property
    def instance_count(self) -> int:
        return self.columns * self.rows

    def list_transforms(self) -> list[Transform]:
        return [
            Transform(column * self.dx, row * self.dy)
            for row in range(self.rows)
            for column in range(self.columns)
        ]

    def transform(self, transform: Transform) -> Shape:
        return self._transform_by_rotation(transform)

    def _transform_aligned(self, transform: Transform) -> Shape:
        step = transform.map_vectors(complex(self.dx, self.dy))
        is_swapped = round(transform.angle / 90) % 2
        columns, rows = (self.rows, self.columns) if is_swapped else (self.columns, self.rows)
        shape = self.shape.transform(transform)
        return Grid(columns, rows, step.real, step.imag, shape, tag=self.tag)


@dataclass(frozen=True)
class Copies(Pattern):
    """`shape` itself, and one more instance at each of `offsets`."""

    offsets: tuple[Point, ...]
    shape: Shape

    def list_transforms(self) -> list[Transform]:
        return [Transform(), *(Transform(*offset) for offset in self.offsets)]

    def transform(self, transform: Transform) -> "Copies":
        vectors = (transform.map_vectors(complex(*offset)) for offset in self.offsets)
        offsets = tuple((vector.real, vector.imag) for vector in vectors)
        return replace(self, offsets=offsets, shape=self.shape.transform(transform))


@dataclass(frozen=True)
class Rotate(Pattern):
    """One instance of `shape`, rotated about (x, y)."""

    angle: Angle
    x: Coordinate
    y: Coordinate
    shape: Shape

    def list_transforms(self) -> list[Transform]:
        return [Transform.from_rotation(self.angle, self.x, self.y)]

    def transform(self, transform: Transform) -> Shape:
        # The child takes only the aligned part of `transform`, so rotations never nest.
        x, y = transform.map_xy(self.x, self.y)
        unaligned_angle = wrap_angle(transform.angle, 90)
        shape = self.shape.transform(Transform.from_rotation(-unaligned_angle, x, y) @ transform)
        angle = unaligned_angle + (-self.angle if transform.is_reflection else self.angle)
        angle = wrap_angle(angle, 360)
        return Rotate(angle, x, y, shape, tag=self.tag) if angle else shape
