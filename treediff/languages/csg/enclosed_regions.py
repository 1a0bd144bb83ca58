"""The regions that a sketch's strokes enclose, although the strokes have gaps."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from treediff.jit.decorators import nonallocating_kernel
from treediff.jit.types import Array

_MIN_WIDTH_TO_GAP = 1.35  # a region is at least this many times as wide as the gaps in its boundary
_MIN_SHARED_BOUNDARY = 6  # pixels along which two regions must meet to be adjacent


class EnclosedRegions(NamedTuple):
    depth: Array  # int[row, column]: the number of closed strokes around each pixel
    ink: Array  # bool[row, column], as are the next two
    certain: Array  # where `ink` is reliable
    boundary_strokes: Array  # the strokes, without those in the interior of a region
    is_closed: bool  # whether the strokes outside all regions are few enough to be noise


def find_enclosed_regions(strokes: Array) -> EnclosedRegions:
    """`strokes` is bool[side, side]."""
    blank = np.zeros_like(strokes)
    if strokes.sum() > strokes[2:-2, 2:-2].sum():  # a clipped drawing has no known exterior
        return EnclosedRegions(blank, blank, blank, strokes, False)
    depth = _compute_depths(strokes)
    distances = (
        ndimage.distance_transform_edt(depth == 0)[strokes] if depth.any() else np.full(1, np.inf)
    )
    loose_fraction = np.mean(distances > 3)
    if loose_fraction > 0.5:  # an open drawing
        hull = convex_hull_image(strokes)
        return EnclosedRegions(depth, hull, ~hull, strokes, False)
    is_disconnected = ndimage.label(depth > 0)[1] > 1  # a loose stroke may join the parts
    is_closed = (
        loose_fraction < (0.08 if is_disconnected else 0.42) and distances.max() < len(strokes) / 2
    )
    ink = depth % 2 == 1
    interior = (depth > 0) & (ndimage.minimum_filter(ink, 5) == ndimage.maximum_filter(ink, 5))
    return EnclosedRegions(depth, ink, ~blank, strokes & ~interior, bool(is_closed))


def _compute_depths(strokes: Array) -> Array:
    clearance = ndimage.distance_transform_edt(~np.pad(strokes, 1))
    clearance[[0, -1]] = clearance[:, [0, -1]] = len(strokes)
    parents = np.full(clearance.size, -1)
    _merge_basins(
        clearance.ravel(), np.argsort(-clearance, None, "stable"), len(clearance), parents
    )
    basin_ids, basins = np.unique(parents.reshape(clearance.shape), return_inverse=True)
    contact = np.zeros((len(basin_ids), len(basin_ids)), int)
    for view in (basins, basins.T):
        np.add.at(contact, (view[1:], view[:-1]), 1)
    reached, depth = np.arange(len(basin_ids)) == basins[0, 0], np.zeros(len(basin_ids), int)
    while (
        neighbors := ~reached & ((contact + contact.T)[reached].sum(0) >= _MIN_SHARED_BOUNDARY)
    ).any():
        depth += ~reached
        reached |= neighbors
    return depth[basins[1:-1, 1:-1]]


@nonallocating_kernel
def _find_root(parents: Array, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@nonallocating_kernel
def _merge_basins(clearance: Array, order: Array, side: int, parents: Array) -> None:
    """Watershed by union-find: set `parents` to the pixel of greatest clearance in each region."""
    for pixel in order:
        highest = pixel
        for other in (pixel - side, pixel - 1, pixel + 1, pixel + side):
            if 0 <= other < len(parents) and clearance[other] > clearance[highest]:
                highest = other
        parents[pixel] = highest
        for other in (pixel - side, pixel - 1, pixel + 1, pixel + side):
            if 0 <= other < len(parents) and parents[other] >= 0:
                smaller, larger = _find_root(parents, pixel), _find_root(parents, other)
                if clearance[larger] < clearance[smaller]:
                    smaller, larger = larger, smaller
                if clearance[smaller] <= _MIN_WIDTH_TO_GAP * clearance[pixel] + 1:
                    parents[smaller] = larger
    for pixel in order:
        parents[pixel] = _find_root(parents, pixel)
