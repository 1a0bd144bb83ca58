"""Classes of congruent shapes, and which member a transform maps to which."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from treediff.fitting.structure.polylines import (
    IndexArray,
    PointIndex,
    PolylineIndex,
    measure_area,
    measure_centroid,
    sample_edges,
    thin_points,
)
from treediff.geometry import Circle, Primitive, Shape, Transform
from treediff.geometry.outline import ComplexArray
from treediff.languages.design.expressions import count_numbers

_PROBE_COUNT = 160
_EDGE_TOLERANCE_FACTOR = 2.5  # a fitted corner varies more than a centroid
_MAX_ORIENTATION_COUNT = 64


@dataclass(frozen=True, eq=False)
class Item:
    """A shape that may become an instance of a pattern."""

    shape: Shape
    loops: tuple[ComplexArray, ...]  # its boundary, outer loop first, with points about 1 px apart
    source: Any = None  # what the caller needs back with the pattern

    @classmethod
    def from_primitive(cls, primitive: Primitive, source: Any = None) -> "Item":
        return cls(primitive, (sample_edges(primitive.get_outline().edges),), source)

    @cached_property
    def center(self) -> complex:
        if isinstance(self.shape, Circle):
            return complex(self.shape.x, self.shape.y)
        return measure_centroid(self.loops[0])

    @cached_property
    def radius(self) -> float:
        """The radius of the circle with the same area."""
        if isinstance(self.shape, Circle):
            return self.shape.radius
        return (abs(measure_area(self.loops[0])) / np.pi) ** 0.5

    @cached_property
    def length(self) -> int:
        return count_numbers(self.shape)

    @cached_property
    def _index(self) -> PolylineIndex:
        return PolylineIndex([loop - self.center for loop in self.loops])

    def is_congruent(self, other: "Item", transform: Transform, tolerance: float) -> bool:
        """Whether the linear part of `transform` maps this item to `other`, about their centers."""
        if abs(self.radius - other.radius) > tolerance or len(self.loops) != len(other.loops):
            return False
        if isinstance(self.shape, Circle) and isinstance(other.shape, Circle):
            return True
        return all(
            target._index.measure_distances(
                mapping.map_vectors(thin_points(source._index.points, _PROBE_COUNT))
            ).max()
            <= _EDGE_TOLERANCE_FACTOR * tolerance
            for source, target, mapping in (
                (self, other, transform),
                (other, self, transform.invert()),
            )
        )


def split_by_size(items: Sequence[Item], tolerance: float) -> list[list[Item]]:
    """Classes of items of about one area, largest first. Circles are classes of their own."""
    classes: list[list[Item]] = []
    for item in sorted(items, key=lambda item: (isinstance(item.shape, Circle), item.radius)):
        members = classes[-1] if classes else []
        if (
            members
            and isinstance(members[0].shape, Circle) == isinstance(item.shape, Circle)
            and item.radius - members[-1].radius <= tolerance / 3
            and item.radius - members[0].radius <= tolerance
        ):
            members.append(item)
        else:
            classes.append([item])
    return sorted(classes, key=lambda members: -members[0].radius)


class ItemClass:
    """Items of one size. Two have the same label if a translation maps one to the other."""

    def __init__(self, items: Sequence[Item], tolerance: float) -> None:
        self.items, self.tolerance = items, tolerance
        self.centers = np.array([item.center for item in items])
        self._index = PointIndex(self.centers)
        self._prototypes: list[Item] = []
        self._congruence_cache: dict[tuple[int, int, float, bool], bool] = {}
        self.labels = np.array([self._assign_label(item) for item in items])

    def _assign_label(self, item: Item) -> int:
        for label, prototype in enumerate(self._prototypes[:_MAX_ORIENTATION_COUNT]):
            if prototype.is_congruent(item, Transform(), self.tolerance):
                return label
        self._prototypes.append(item)
        return len(self._prototypes) - 1

    def _is_congruent(self, source: int, target: int, transform: Transform) -> bool:
        if not (transform.angle or transform.is_reflection):
            return source == target
        key = source, target, transform.angle, transform.is_reflection
        if key not in self._congruence_cache:
            first, second = self._prototypes[source], self._prototypes[target]
            self._congruence_cache[key] = first.is_congruent(second, transform, self.tolerance)
        return self._congruence_cache[key]

    def map_members(self, members: IndexArray, transform: Transform) -> IndexArray:
        """For each of `members`, the other one that `transform` maps it to, or -1."""
        images = transform.map_points(self.centers[members])
        targets = self._index.find_neighbors(images, 1)[:, 0]
        is_member = np.zeros(len(self.items), bool)
        is_member[members] = True
        is_match = abs(self.centers[targets] - images) <= self.tolerance
        is_match &= is_member[targets] & (targets != members)
        pairs = zip(
            self.labels[members[is_match]].tolist(),
            self.labels[targets[is_match]].tolist(),
            strict=True,
        )
        is_match[is_match] = [self._is_congruent(*pair, transform) for pair in pairs]
        return np.where(is_match, targets, -1)
