"""Finding the mirror, ring or grid that covers the most members of a class of congruent items."""

import cmath
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from treediff.fitting.structure.congruence import ItemClass
from treediff.fitting.structure.polylines import FloatArray, IndexArray, PointIndex
from treediff.geometry import Grid, Mirror, Ring, Shape, Transform

_MAX_STEP_COUNT = 3
_MAX_MIRROR_NEIGHBOR_COUNT = 40
_MAX_VOTED_CENTER_COUNT = 3


@dataclass(frozen=True)
class Arrangement:
    create_pattern: Callable[[Shape], Shape]
    cost: float  # its numbers, adjusted to break ties toward the form that is easiest to edit
    orbits: IndexArray  # [n, instance_count]: the members of each orbit, first instance first
    is_final: bool = False  # if it covers every member, a shorter form is harder to edit


def select_largest(arrangements: Iterable[Arrangement | None]) -> Arrangement | None:
    found = (arrangement for arrangement in arrangements if arrangement is not None)
    return max(found, key=lambda a: (a.orbits.size - len(a.orbits), -a.cost), default=None)


def _split_clusters(values: FloatArray, tolerance: float) -> list[IndexArray]:
    """The indices of each run of `values` that has no gap over `tolerance`, longest first."""
    order = np.argsort(values, kind="stable")
    clusters = np.split(order, np.flatnonzero(np.diff(values[order]) > tolerance) + 1)
    return sorted((cluster for cluster in clusters if len(cluster)), key=len, reverse=True)


def _list_aligned_pairs(
    along: FloatArray, across: FloatArray, tolerance: float, max_distance: int
) -> tuple[FloatArray, FloatArray]:
    """The coordinates `along` of pairs in one row that are at most `max_distance` items apart."""
    order = np.argsort(across)
    rows = np.empty(len(order), int)
    rows[order] = np.cumsum(np.diff(across[order], prepend=across[order[0]]) > tolerance)
    order = np.lexsort((along, rows))
    along, rows = along[order], rows[order]
    distances = range(1, min(max_distance, len(rows) - 1) + 1)
    masks = [(distance, rows[distance:] == rows[:-distance]) for distance in distances]
    return (
        np.concatenate([along[:-distance][mask] for distance, mask in masks]),
        np.concatenate([along[distance:][mask] for distance, mask in masks]),
    )


def find_mirror(
    items: ItemClass, members: IndexArray, axis: Literal["x", "y"], parent_center: complex
) -> Arrangement | None:
    centers = items.centers[members]
    along, across = (centers.real, centers.imag) if axis == "x" else (centers.imag, centers.real)
    preferred = parent_center.real if axis == "x" else parent_center.imag
    lows, highs = _list_aligned_pairs(along, across, items.tolerance, _MAX_MIRROR_NEIGHBOR_COUNT)
    midpoints = (lows + highs) / 2
    clusters = _split_clusters(midpoints, items.tolerance / 2)[:4]
    positions = [float(np.median(midpoints[cluster])) for cluster in clusters]
    if (is_central := abs(midpoints - preferred) <= items.tolerance).any():
        positions.append(float(np.median(midpoints[is_central])))

    def create_arrangement(position: float) -> Arrangement | None:
        targets = items.map_members(members, Transform.from_reflection(axis, position))
        is_first = (targets >= 0) & (along > position)
        orbits = np.column_stack([members[is_first], targets[is_first]])
        cost = 1 if abs(position - preferred) <= items.tolerance else 1.8
        return Arrangement(partial(Mirror, axis, position), cost, orbits) if len(orbits) else None

    return select_largest(map(create_arrangement, positions))


def _vote_for_centers(points: np.ndarray, tolerance: float) -> list[complex]:
    """The most common centers of the circles through a point and its two nearest neighbors."""
    neighbors = points[PointIndex(points).find_neighbors(points, 3)[:, 1:]]
    first, second = (neighbors - points[:, None]).T
    determinants = 2 * (first.conj() * second).imag
    # Three points at equal distances and an obtuse angle are neighbors in a ring of five or more.
    is_valid = abs(abs(first) - abs(second)) <= tolerance
    is_valid &= (first.conj() * second).real < -0.2 * abs(first) ** 2
    is_valid &= abs(determinants) > 8 * tolerance * abs(first)
    offsets = 1j * (abs(second) ** 2 * first - abs(first) ** 2 * second)
    votes, voters = points[is_valid] + offsets[is_valid] / determinants[is_valid], points[is_valid]
    centers = []
    for _ in range(_MAX_VOTED_CENTER_COUNT):
        if len(votes) < 4:
            break
        distances = abs(votes[:200, None] - votes)
        is_near = distances <= 0.1 * abs(votes - voters)
        is_near = is_near[is_near.sum(axis=1).argmax()]
        centers.append(complex(voters[is_near].mean()))
        votes, voters = votes[~is_near], voters[~is_near]
    return centers


def _create_ring(
    items: ItemClass, members: IndexArray, center: complex, count: int
) -> Arrangement | None:
    rotation = Transform.from_rotation(360 / count, center.real, center.imag)
    targets = items.map_members(members, rotation)
    successors = np.full(len(items.items) + 1, -1)
    successors[members] = targets
    columns = [members]
    for _ in range(count):
        columns.append(successors[columns[-1]])
    orbits = np.column_stack(columns[:-1])[columns[-1] == members]
    if not len(orbits):
        return None
    # The first instance lies on an axis if any does, and otherwise as near to +x as possible.
    offsets = items.centers[orbits] - center
    is_off_axis = np.minimum(abs(offsets.real), abs(offsets.imag)) > items.tolerance
    ranks = abs(np.angle(offsets * cmath.rect(1, 1e-3))) + 10 * is_off_axis
    orbits = orbits[ranks.argmin(axis=1) == 0]
    center = complex(items.centers[orbits].mean())
    return Arrangement(partial(Ring, count, center.real, center.imag), 2.6, orbits, count > 4)


def find_ring(
    items: ItemClass, members: IndexArray, center_hints: Sequence[complex]
) -> Arrangement | None:
    points = items.centers[members]
    if len(points) < 3:
        return None
    rings = []
    for center in (
        complex(points.mean()),
        *center_hints,
        *_vote_for_centers(points, items.tolerance),
    ):
        for cluster in _split_clusters(abs(points - center), items.tolerance)[:3]:
            if len(cluster) < 3:
                break
            angles = np.sort(np.angle(points[cluster] - center))
            gap = float(np.median(np.diff(angles)))
            counts = {len(cluster), len(cluster) // 2, round(math.tau / max(gap, 1e-3))}
            counts = {count for count in counts if 3 <= count <= len(cluster)}
            rings += [_create_ring(items, members, center, count) for count in sorted(counts)]
    return select_largest(rings)


def _list_steps(along: FloatArray, across: FloatArray, tolerance: float) -> list[float]:
    lows, highs = _list_aligned_pairs(along, across, tolerance, 2)
    gaps = (highs - lows)[highs - lows > 2 * tolerance]
    clusters = _split_clusters(gaps, tolerance / 2)[:_MAX_STEP_COUNT]
    return [float(gaps[cluster].mean()) for cluster in clusters]


def _find_largest_block(members: IndexArray, right: IndexArray, down: IndexArray) -> IndexArray:
    """intp[rows, columns]. `right` and `down` give each item's neighbor, or -1."""
    run_lengths, current = np.zeros(len(right), int), members
    while (current >= 0).any():
        run_lengths[members] += current >= 0
        current = right[current]
    best, widths, current, row_count = (0, 0, 0, 0), run_lengths[members], members, 1
    while (widths := np.minimum(widths, run_lengths[current])).any():
        index = int(widths.argmax())
        best = max(best, (row_count * widths[index], row_count, widths[index], members[index]))
        current, row_count = down[current], row_count + 1
    _, row_count, column_count, first = best
    rows = [[first]]
    for _ in range(column_count - 1):
        rows[0].append(right[rows[0][-1]])
    for _ in range(row_count - 1):
        rows.append(list(down[rows[-1]]))
    return np.array(rows)


def _create_grid(items: ItemClass, members: IndexArray, block: IndexArray) -> Arrangement | None:
    if max(block.shape) < 3 or block.min() < 0:
        return None
    centers = items.centers[block]
    row_count, column_count = block.shape
    dx = float((centers[:, -1] - centers[:, 0]).real.mean() / max(column_count - 1, 1))
    dy = float((centers[-1] - centers[0]).imag.mean() / max(row_count - 1, 1))
    offsets = np.arange(column_count) * dx + 1j * dy * np.arange(row_count)[:, None]
    residuals = centers - offsets
    if abs(residuals - residuals.mean()).max() > items.tolerance:
        return None
    orbits = block.reshape(1, -1)
    others = np.setdiff1d(members, block)
    if len(others) >= block.size:
        # Other items may repeat in the same way, as the two rows of a staggered grid do.
        shifts = (Transform(offset.real, offset.imag) for offset in offsets.ravel()[1:])
        images = np.column_stack([others, *(items.map_members(others, shift) for shift in shifts)])
        for orbit in images[(images >= 0).all(axis=1)]:
            if not np.isin(orbit, orbits).any():
                orbits = np.vstack([orbits, orbit])
    return Arrangement(
        partial(Grid, column_count, row_count, dx, dy), 3.5, orbits, len(orbits) == 1
    )


def find_grid(items: ItemClass, members: IndexArray) -> Arrangement | None:
    points = items.centers[members]
    if len(points) < 3:
        return None

    def list_neighbor_tables(steps: list[complex]) -> list[IndexArray]:
        tables = np.full((max(len(steps), 1), len(items.items) + 1), -1)
        for table, step in zip(tables, steps, strict=False):
            table[members] = items.map_members(members, Transform(step.real, step.imag))
        return list(tables)

    x_steps = _list_steps(points.real, points.imag, items.tolerance)
    y_steps = _list_steps(points.imag, points.real, items.tolerance)
    downs = list_neighbor_tables([1j * step for step in y_steps])
    blocks = [
        _find_largest_block(members, right, down)
        for right in list_neighbor_tables([complex(step) for step in x_steps])
        for down in downs
    ]
    blocks.sort(key=lambda block: (max(block.shape) < 3, -block.size))
    return next(filter(None, (_create_grid(items, members, block) for block in blocks)), None)
