"""Similarity transforms of the plane. Points are complex numbers: x + y * 1j, with y down."""

import cmath
import math
from dataclasses import dataclass
from typing import Any


def to_direction(degrees: float) -> complex:
    """The unit vector at `degrees` clockwise from +x. It is exact at multiples of 90."""
    quarter_count, remainder = divmod(degrees, 90)
    return cmath.rect(1, math.radians(remainder)) * 1j ** (int(quarter_count) % 4)


@dataclass(frozen=True)
class Transform:
    """Reflects y if `is_reflection`, then scales and rotates about the origin, then translates."""

    x: float = 0
    y: float = 0
    angle: float = 0  # degrees, clockwise on screen
    scale: float = 1
    is_reflection: bool = False

    @classmethod
    def from_rotation(cls, angle: float, x: float = 0, y: float = 0) -> "Transform":
        """A rotation about (x, y)."""
        offset = complex(x, y) * (1 - to_direction(angle))
        return cls(offset.real, offset.imag, angle)

    @classmethod
    def from_scaling(cls, scale: float, x: float = 0, y: float = 0) -> "Transform":
        """A scaling about (x, y)."""
        return cls(x * (1 - scale), y * (1 - scale), scale=scale)

    @classmethod
    def from_reflection(cls, axis: str, position: float) -> "Transform":
        """A reflection in the line on which the coordinate `axis` equals `position`."""
        if axis == "x":
            return cls(2 * position, 0, 180, is_reflection=True)
        return cls(0, 2 * position, is_reflection=True)

    def map_vectors(self, vectors: Any) -> Any:
        """`vectors` is a complex number or a complex array, and is not translated."""
        reflected = vectors.conjugate() if self.is_reflection else vectors
        return reflected * (self.scale * to_direction(self.angle))

    def map_points(self, points: Any) -> Any:
        """`points` is a complex number or a complex array."""
        return self.map_vectors(points) + complex(self.x, self.y)

    def map_xy(self, x: float, y: float) -> tuple[float, float]:
        point = self.map_points(complex(x, y))
        return point.real, point.imag

    def map_angle(self, angle: float) -> float:
        return self.angle + (-angle if self.is_reflection else angle)

    def __matmul__(self, first: "Transform") -> "Transform":
        """The transform that applies `first` and then `self`."""
        return Transform(
            *self.map_xy(first.x, first.y),
            self.map_angle(first.angle),
            self.scale * first.scale,
            self.is_reflection != first.is_reflection,
        )

    def invert(self) -> "Transform":
        angle = self.angle if self.is_reflection else -self.angle
        linear = Transform(0, 0, angle, 1 / self.scale, self.is_reflection)
        return linear @ Transform(-self.x, -self.y)
