"""Thins strokes to center lines one pixel wide, as the sketch policies expect them."""

import cv2
import numpy as np
from skimage.morphology import skeletonize, thin

from treediff.pictures import raster
from treediff.pictures.decoding import Array

OVERSAMPLING = 3
MAX_SLIVER_FRACTION = 0.2


def compute_center_lines(coverage: Array) -> Array:
    """uint8 lines along the strokes of square uint8 `coverage`, OVERSAMPLING times smaller."""
    # The low threshold keeps hairlines connected where they were shrunk.
    lines = thin_strokes(coverage > min(80, coverage.max() // 4))
    side = len(coverage) // OVERSAMPLING
    counts = lines.reshape(side, OVERSAMPLING, side, OVERSAMPLING).sum((1, 3))
    return _thin_blocks(counts) * np.uint8(255)


def thin_strokes(mask: Array) -> Array:
    """bool[height, width]: center lines one pixel wide, without slivers or spurs."""
    strokes = _fill_slivers(mask)
    return np.asarray(thin(_remove_spurs(skeletonize(strokes), raster.compute_distances(strokes))))


def _fill_slivers(strokes: Array) -> Array:
    """Fill the gaps inside a retraced line, so that it thins to one line and not a chain."""
    gap_mask = raster.fill_holes(strokes) & ~strokes
    if not gap_mask.any():
        return strokes
    gaps = raster.find_components(gap_mask, 4)
    half_width = np.median(raster.compute_distances(strokes)[skeletonize(strokes)])
    is_wide = raster.compute_distances(gap_mask) > max(0.8 * half_width, OVERSAMPLING / 2)
    # The narrow interior of a flat ellipse is the drawing itself.
    is_major = gaps.areas > MAX_SLIVER_FRACTION * max(gaps.areas.sum(), strokes.sum() / 4)
    return np.asarray(strokes | gaps.select((gaps.count_pixels(is_wide) == 0) & ~is_major))


def _count_neighbors(lines: Array) -> Array:
    counts = cv2.boxFilter(
        raster.view_as_uint8(lines), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    return np.asarray((counts - 1) * lines)


def _remove_spurs(lines: Array, half_widths: Array) -> Array:
    """Remove each dead-end branch that is no longer than the width of its parent stroke."""
    for _ in range(2):
        lines = thin(lines)
        neighbor_counts = _count_neighbors(lines)
        junctions = neighbor_counts > 2
        branches = raster.find_components(lines & ~junctions)
        root_widths = np.zeros(len(branches.areas) + 1)
        nearby_widths = 2 * raster.dilate(half_widths * junctions)
        np.maximum.at(root_widths, branches.labels[lines], nearby_widths[lines])
        is_dead_end = branches.count_pixels(neighbor_counts == 1) > 0
        is_short = (root_widths[1:] > 0) & (branches.areas <= root_widths[1:] + OVERSAMPLING)
        lines = lines & ~branches.select(is_dead_end & is_short)
    return lines


def _thin_blocks(counts: Array) -> Array:
    """Lines from `counts` of fine pixels. A block with one is kept only if the line needs it."""
    lines = counts > 0
    for row, column in np.argwhere(counts == 1):
        neighborhood = lines[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2]
        lines[row, column] = False
        is_bridge = len(raster.find_components(neighborhood).areas) > 1
        lines[row, column] = neighborhood.sum() < 2 or is_bridge
    return np.asarray(thin(lines))
