"""Rewriting many shapes as the patterns with the least description length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treediff.fitting.structure.arrangements import (
    Arrangement,
    find_grid,
    find_mirror,
    find_ring,
    select_largest,
)
from treediff.fitting.structure.congruence import Item, ItemClass, split_by_size
from treediff.fitting.structure.polylines import IndexArray
from treediff.geometry import (
    Circle,
    Copies,
    Difference,
    Pattern,
    Shape,
    Union,
    combine_shapes,
)

# Work is counted in items examined. Past the first limit the search is greedy.
_BASE_BRANCHING_WORK, _BRANCHING_WORK_PER_ITEM = 150, 3
_GREEDY_WORK_FACTOR = 4
_MAX_CENTER_HINT_COUNT = 3


@dataclass(frozen=True)
class Group:
    """`shape` covers exactly `items`."""

    shape: Shape
    items: tuple[Item, ...]


@dataclass(frozen=True)
class _Cover:
    cost: float
    parts: tuple[tuple[Shape, tuple[int, ...]], ...]  # each shape, and the members that it covers


class _CoverSearch:
    """A memoized search over which pattern to apply first, to one class of congruent items."""

    def __init__(self, items: ItemClass, center: complex, center_hints: list[complex]) -> None:
        self.items, self.center, self.center_hints = items, center, center_hints
        self.branching_limit = _BASE_BRANCHING_WORK + _BRANCHING_WORK_PER_ITEM * len(items.items)
        self.work = 0
        self.cache: dict[bytes, _Cover] = {}

    def cover_members(self, members: IndexArray) -> _Cover:
        members = np.sort(members)
        if (key := members.tobytes()) not in self.cache:
            covers = [self._apply_arrangement(a, members) for a in self._list_arrangements(members)]
            covers.append(self._cover_with_copies(members))
            self.cache[key] = min(covers, key=lambda cover: cover.cost)
        return self.cache[key]

    def _list_arrangements(self, members: IndexArray) -> list[Arrangement]:
        if len(members) < 2 or self.work > _GREEDY_WORK_FACTOR * self.branching_limit:
            return []
        self.work += len(members) + 4
        found = []
        for find_arrangement in (
            lambda: find_grid(self.items, members),
            lambda: find_ring(self.items, members, self.center_hints),
            lambda: find_mirror(self.items, members, "x", self.center),
            lambda: find_mirror(self.items, members, "y", self.center),
        ):
            if (arrangement := find_arrangement()) is None:
                continue
            if arrangement.is_final and arrangement.orbits.size == len(members):
                return [arrangement]
            found.append(arrangement)
        if self.work > self.branching_limit and (largest := select_largest(found)):
            return [largest]
        return sorted(found, key=lambda arrangement: -arrangement.orbits.size)

    def _apply_arrangement(self, arrangement: Arrangement, members: IndexArray) -> _Cover:
        inner = self.cover_members(arrangement.orbits[:, 0])
        rest = self.cover_members(np.setdiff1d(members, arrangement.orbits))
        orbit_by_first = {orbit[0]: orbit for orbit in arrangement.orbits.tolist()}
        # Each part gets its own pattern node here. `factor_patterns` merges equal ones later.
        parts = tuple(
            (
                arrangement.create_pattern(shape),
                tuple(member for first in firsts for member in orbit_by_first[first]),
            )
            for shape, firsts in inner.parts
        )
        return _Cover(arrangement.cost + inner.cost + rest.cost, parts + rest.parts)

    def _cover_with_copies(self, members: IndexArray) -> _Cover:
        members_by_label: dict[int, list[int]] = {}
        for member in members.tolist():
            members_by_label.setdefault(self.items.labels[member], []).append(member)
        cost, parts = 0, []
        for copies in members_by_label.values():
            items = [self.items.items[member] for member in copies]
            first = min(items, key=lambda item: (item.length, item.center.real + item.center.imag))
            offsets = [item.center - first.center for item in items if item is not first]
            offset_pairs = tuple((offset.real, offset.imag) for offset in offsets)
            parts.append(
                (Copies(offset_pairs, first.shape) if offsets else first.shape, tuple(copies))
            )
            cost += first.length + 2 * len(offsets)
        return _Cover(cost, tuple(parts))


def group_items(items: Sequence[Item], tolerance: float, center: complex) -> list[Group]:
    """Cover `items` with patterns. `tolerance` bounds the offset of an instance, in pixels.

    `center` is that of the enclosing shape: rings and mirrors about it are preferred.
    """
    classes = split_by_size(items, tolerance)
    bores = [c[0].center for c in classes if len(c) == 1 and isinstance(c[0].shape, Circle)]
    center_hints = [center, *(bore for bore in bores if abs(bore - center) > tolerance)]
    groups = []
    for members in classes:
        if len(members) == 1:
            groups.append(Group(members[0].shape, (members[0],)))
            continue
        search = _CoverSearch(
            ItemClass(members, tolerance), center, center_hints[:_MAX_CENTER_HINT_COUNT]
        )
        for shape, indices in search.cover_members(np.arange(len(members))).parts:
            groups.append(Group(shape, tuple(members[index] for index in indices)))
    return groups


def flatten_union(shapes: Sequence[Shape]) -> list[Shape]:
    return [
        member
        for shape in shapes
        for member in (flatten_union(shape.shapes) if isinstance(shape, Union) else [shape])
    ]


def subtract_shapes(body: Shape, cutters: Sequence[Shape]) -> Shape:
    """One `Difference`, also where `body` is one already."""
    operands = body.shapes if isinstance(body, Difference) else (body,)
    return combine_shapes(Difference, [*operands, *flatten_union(cutters)])


def _list_pattern_chain(shape: Shape) -> list[tuple[Pattern, Shape]]:
    """Each way to write `shape` as a pattern (with an empty child) of another shape."""
    if not isinstance(shape, Pattern):
        return []
    child = shape.children[0]
    chain = [(shape.replace_children((Union(()),)), child)]
    if isinstance(child, Pattern) and {getattr(s, "axis", None) for s in (shape, child)} == {
        "x",
        "y",
    }:
        # Mirrors in perpendicular axes commute.
        chain.append((child.replace_children((Union(()),)), shape.replace_children(child.children)))
    return chain


def _factor_union(shapes: Sequence[Shape]) -> list[Shape]:
    shapes = flatten_union(shapes)
    children_by_pattern: dict[Pattern, dict[int, Shape]] = {}
    for index, shape in enumerate(shapes):
        for pattern, child in _list_pattern_chain(shape):
            children_by_pattern.setdefault(pattern, {})[index] = child
    factored: dict[int, Shape] = dict(enumerate(shapes))
    merged: set[int] = set()
    for pattern, children in sorted(children_by_pattern.items(), key=lambda pair: -len(pair[1])):
        indices = [index for index in children if index not in merged]
        if len(indices) > 1:
            merged.update(indices)
            inner = combine_shapes(Union, _factor_union([children[index] for index in indices]))
            factored[indices[0]] = pattern.replace_children((inner,))
            for index in indices[1:]:
                del factored[index]
    return list(factored.values())


def factor_patterns(shape: Shape) -> Shape:
    """The same region, with equal pattern nodes among the members of a union merged into one."""
    children = [factor_patterns(child) for child in shape.children]
    if isinstance(shape, Union):
        return combine_shapes(Union, _factor_union(children))
    if isinstance(shape, Difference):
        return replace(shape, shapes=(children[0], *_factor_union(children[1:])))
    return shape.replace_children(tuple(children))
