"""Sub-pixel boundaries of a set of regions, with the region across each point."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.mixtures import get_metric
from treediff.fitting.artwork.paints import evaluate_paint
from treediff.fitting.artwork.regions import OFF_PAGE, RegionMap, RegionSet

Points = NDArray[np.complex128]

# The eight neighbors of a pixel, clockwise on screen from +x. Even indices share a side with it.
_STEPS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
_DIRECTION_BY_STEP = np.zeros((3, 3), int)
_DIRECTION_BY_STEP[_STEPS[:, 0], _STEPS[:, 1]] = range(8)
_SMOOTHING_FACTOR = 50  # points of radius, times the contrast over the noise
_MAX_SMOOTHING_RADIUS = 10  # points
_MIN_POINT_COUNT = 8
_MAX_TIP_COUNT = 12  # more one-pixel holes than this are a thin diagonal line


@dataclass(frozen=True, eq=False)
class Boundary:
    """A closed loop with its region on the right on screen: clockwise, unless it is a hole."""

    points: Points  # [n], px
    neighbors: NDArray[np.int16]  # [n]: the region on the left of each point, or OFF_PAGE
    holes: tuple["Boundary", ...] = ()


def trace_boundaries(region_map: RegionMap, members: RegionSet) -> list[Boundary]:
    """The outer boundary of each connected component of `members`, with its holes."""
    boxes = region_map.boxes[members[:-1]]
    (left, top), (right, bottom) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    labels = region_map.labels[top:bottom, left:right]
    mask = labels == members.argmax() if len(boxes) == 1 else members[labels]
    chains, hierarchy = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=(int(left), int(top))
    )
    loops = [_locate_edges(region_map, members, chain[::-1, 0].astype(np.intp)) for chain in chains]
    parents = hierarchy[0, :, 3]
    boundaries = []
    for index in np.flatnonzero(parents < 0):
        holes = [Boundary(*loops[child]) for child in np.flatnonzero(parents == index)]
        # The last pixel of a sharp notch may touch the rest of the notch only at a corner.
        tips = [
            hole
            for hole in holes
            if len(hole.points) <= 6 and np.isin(hole.neighbors, loops[index][1]).all()
        ]
        if len(tips) <= _MAX_TIP_COUNT:
            holes = [hole for hole in holes if hole not in tips]
        boundaries.append(Boundary(*loops[index], tuple(holes)))
    return boundaries


def _list_cracks(chain: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each exterior pixel side along `chain`, in order: its pixel's x and y, and outward step."""
    if len(chain) == 1:
        return np.repeat(chain, 4, 0).astype(np.intp), _STEPS[::2]
    to_previous = _DIRECTION_BY_STEP[tuple((np.roll(chain, 1, 0) - chain).T)]
    to_next = _DIRECTION_BY_STEP[tuple((np.roll(chain, -1, 0) - chain).T)]
    directions = to_previous[:, None] + np.arange(1, 8)
    end = to_previous + (to_next - to_previous - 1) % 8 + 1
    is_crack = (directions % 2 == 0) & (directions < end[:, None])
    return chain[np.nonzero(is_crack)[0]].astype(np.intp), _STEPS[directions[is_crack] % 8]


def _locate_edges(
    region_map: RegionMap, members: RegionSet, chain: NDArray[np.integer]
) -> tuple[Points, NDArray[np.int16]]:
    """The edge point on each crack of `chain`, from the coverage of the pixels in line with it."""
    pixels, steps = _list_cracks(chain)
    line = pixels + np.arange(-1, 2)[:, None, None] * steps
    behind, inside, outside = region_map.get_coverage(members, line[..., 1], line[..., 0])
    behind_labels, _, neighbors = region_map.get_labels(line[..., 1], line[..., 0])
    # Anti-aliasing preserves area, so the coverage of two pixels sums to the edge's position.
    distances = inside + outside - 0.5
    if region_map.quality.blur:
        crossing = (inside - 0.5) / np.maximum(inside - outside, 0.05)
        is_crossing = (neighbors != OFF_PAGE) & (inside >= 0.5) & (outside <= 0.5)
        distances = np.where(is_crossing, crossing, distances)
    total = behind + inside + outside  # of a feature that is one pixel wide
    thin_distances = (outside - behind) / np.maximum(total, 0.1) + np.maximum(total, 0.3) / 2
    distances = np.where(members[behind_labels], np.clip(distances, -0.25, 1.25), thin_distances)
    normals, centers = steps @ [1, 1j], pixels @ [1, 1j] + (0.5 + 0.5j)
    # The sum is exact only along the axis that is nearer to the edge's normal.
    is_kept = np.ones(len(pixels), bool)
    if len(pixels) > _MIN_POINT_COUNT and not region_map.quality.is_aliased:
        smoothed = sum(np.roll(normals, shift) for shift in range(-2, 3))
        alignment = smoothed / normals
        is_kept = (alignment.real >= abs(alignment.imag) - 1) | (neighbors == OFF_PAGE)
    points, neighbors = (centers + distances * normals)[is_kept], neighbors[is_kept]
    if region_map.quality.noise:
        points = _smooth_faint_edges(points, neighbors, region_map, members)
    return points, neighbors


def _smooth_faint_edges(
    points: Points, neighbors: NDArray[np.int16], region_map: RegionMap, members: RegionSet
) -> Points:
    """Average along each edge whose contrast is so low that noise displaces it by a pixel."""
    probe = region_map.probes[members[:-1]][:1]
    own_color = evaluate_paint(region_map.paints[members.argmax()], probe)[0]
    for neighbor in np.unique(neighbors[neighbors != OFF_PAGE]):
        difference = evaluate_paint(region_map.paints[neighbor], probe)[0] - own_color
        contrast = max(float(np.linalg.norm(difference @ get_metric(region_map.quality))), 1)
        radius = min(
            int(_SMOOTHING_FACTOR * region_map.quality.noise / contrast), _MAX_SMOOTHING_RADIUS
        )
        # The window narrows toward the ends of the edge, so that junctions stay in place.
        is_inside, totals, counts = neighbors == neighbor, points.copy(), np.ones(len(points))
        for shift in range(1, min(radius, len(points) // 16) + 1):
            is_inside &= (np.roll(neighbors, shift) == neighbor) & (
                np.roll(neighbors, -shift) == neighbor
            )
            totals += is_inside * (np.roll(points, shift) + np.roll(points, -shift))
            counts += 2 * is_inside
        points = totals / counts
    return points
