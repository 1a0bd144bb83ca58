"""Rings and grids of equal shapes. They are found by geometry, however the program writes them."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treediff.geometry import Grid, Ring, Scene, Shape, Transform
from treediff.geometry.shape import wrap_angle
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.listing import MAX_SHAPES, ListedShape
from treediff.instructions.operations.rewriting import rewrite_shapes

_TOLERANCE = 0.02  # of the radius of a ring or the extent of a grid


@dataclass(frozen=True)
class RingLayout:
    """`anchor` is the instance that stays in its direction when the ring changes."""

    anchor: ListedShape
    center: complex
    count: int
    diameter: float

    @property
    def pitch(self) -> float:
        return self.diameter * math.sin(math.pi / self.count)

    def create_pattern(self) -> Shape:
        radial = self.anchor.center - self.center
        offset = radial * (self.diameter / 2 / abs(radial) - 1)
        shape = self.anchor.shape.transform(Transform(offset.real, offset.imag))
        return Ring(self.count, self.center.real, self.center.imag, shape)


@dataclass(frozen=True)
class GridLayout:
    anchor: ListedShape
    center: complex
    columns: int
    rows: int
    dx: float
    dy: float

    @property
    def count(self) -> int:
        return self.columns * self.rows

    @property
    def pitches(self) -> tuple[float, float]:
        return self.dx, self.dy

    def create_pattern(self) -> Shape:
        dx, dy = self.dx or self.dy, self.dy or self.dx
        extent = complex((self.columns - 1) * dx, (self.rows - 1) * dy)
        offset = self.center - extent / 2 - self.anchor.center
        shape = self.anchor.shape.transform(Transform(offset.real, offset.imag))
        return Grid(self.columns, self.rows, dx * (self.columns > 1), dy * (self.rows > 1), shape)


def find_ring(shapes: Sequence[ListedShape]) -> RingLayout | None:
    centers = np.array([shape.center for shape in shapes])
    center = complex(np.round(centers.mean(), 6))
    radials = centers - center
    radius = float(np.abs(radials).mean())
    gaps = np.diff(np.sort(np.angle(radials)))
    if len(shapes) < 2 or not radius or np.ptp(np.abs(radials)) > 2 * _TOLERANCE * radius:
        return None
    if np.abs(gaps - 2 * math.pi / len(shapes)).max() > 2 * _TOLERANCE:
        return None

    def rank_anchor(shape: ListedShape) -> tuple[int, int]:
        """An instance on an axis keeps the ring symmetric about it."""
        angle = math.degrees(cmath.phase(shape.center - center))
        return round(abs(wrap_angle(angle, 90)) / 3), round(abs(angle + 1) / 10)

    return RingLayout(min(shapes, key=rank_anchor), center, len(shapes), 2 * radius)


def find_grid(shapes: Sequence[ListedShape]) -> GridLayout | None:
    centers = np.array([shape.center for shape in shapes])
    tolerance = _TOLERANCE * float(np.abs(centers - centers.mean()).max())
    counts, pitches = [], []
    for values in (centers.real, centers.imag):
        gaps = np.diff(np.sort(values))
        gaps = gaps[gaps > tolerance]
        if len(gaps) and np.ptp(gaps) > 2 * tolerance:
            return None
        counts.append(len(gaps) + 1)
        pitches.append(float(np.ptp(values) / len(gaps)) if len(gaps) else 0.0)
    if len(shapes) < 2 or counts[0] * counts[1] != len(shapes):
        return None
    center = complex(np.round(centers.mean(), 6))
    return GridLayout(shapes[0], center, counts[0], counts[1], pitches[0], pitches[1])


def find_layout(
    shapes: Sequence[ListedShape], *, prefer_grid: bool
) -> tuple[list[ListedShape], RingLayout | GridLayout]:
    """The most numerous equal shapes among `shapes`, and their layout.

    Two shapes, or four on a square, are both a ring and a grid.
    """
    groups: list[list[ListedShape]] = []
    for shape in sorted(shapes, key=lambda shape: shape.region.area):
        if not groups or not shape.is_same_size(groups[-1][0]):
            groups.append([])
        groups[-1].append(shape)
    copies = max(groups, key=len)
    ring, grid = find_ring(copies), find_grid(copies)
    if layout := (grid or ring) if prefer_grid else (ring or grid):
        return copies, layout
    raise InstructionError("the shapes are not a ring or a grid of equal copies")


def set_count(layout: RingLayout | GridLayout, count: int) -> RingLayout | GridLayout:
    if isinstance(layout, RingLayout):
        return replace(layout, count=count)
    if layout.rows > 1 and layout.columns > 1:
        raise InstructionError("the shapes are a grid, so give the number of rows or columns")
    return replace(layout, columns=count) if layout.rows == 1 else replace(layout, rows=count)


def arrange_shapes(
    scene: Scene, shapes: Sequence[ListedShape], layout: RingLayout | GridLayout
) -> Scene:
    """Replace `shapes` by one pattern with `layout`."""
    if layout.count > MAX_SHAPES:
        raise InstructionError(f"a count must be at most {MAX_SHAPES}, got {layout.count}")
    pattern = layout.create_pattern()
    return rewrite_shapes(scene, shapes, lambda shape: pattern if shape is layout.anchor else None)
