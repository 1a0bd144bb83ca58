"""Removes dust, hairs, stains and glints from the silhouette of physical parts."""

import numpy as np

from treediff.pictures import raster
from treediff.pictures.decoding import Array

NOMINAL_EXTENT_MM = 100
"""The size that is assumed for a subject of unknown scale."""
MIN_HOLE_DIAMETER_MM, MIN_PART_DIAMETER_MM = 0.5, 2.0
MIN_DIAMETER_PIXELS = 2.5
HAIR_RADIUS_MM = 0.08
MAJOR_AREA_FRACTION = 0.02
# Levels of `depth`, from 0 on the background to 255 on a typical part.
MAX_HOLE_DEPTH, MIN_PART_DEPTH = 70, 190
MIN_EDGE_RANGE = 40
MAX_GLINT_DIAMETER_MM = 6.0
MIN_COMPACTNESS = 0.6


def clean_part(
    coverage: Array, depth: Array, mm_per_pixel: float | None, *, is_textured: bool
) -> Array | None:
    """Clean uint8 `coverage` in place, and return the removed marks that may be features.

    uint8 `depth` is the picture's contrast: 0 on the background, and 255 on a typical part.
    """
    mask = coverage >= 128
    if not mask.any():
        return None
    islands = raster.find_components(mask)
    if mm_per_pixel is None:
        mm_per_pixel = NOMINAL_EXTENT_MM / max(islands.extents.max(), 400)
    elif is_textured and (radius := int(HAIR_RADIUS_MM / mm_per_pixel)):
        hairs = mask & ~raster.apply_opening(mask, radius)
        if hairs.sum() < 0.05 * mask.sum():
            coverage[hairs], mask = 0, mask & ~hairs
            islands = raster.find_components(mask)
    doubtful_islands = _remove_dust(coverage, depth, islands, mm_per_pixel)
    del islands
    doubtful_holes = _fill_false_holes(coverage, depth, mm_per_pixel, is_textured)
    doubtful = [marks for marks in (doubtful_islands, doubtful_holes) if marks is not None]
    return np.any(doubtful, axis=0) if doubtful else None


def _compute_diameters(components: raster.Components) -> Array:
    return np.asarray(2 * np.sqrt(components.areas / np.pi))


def _remove_dust(
    coverage: Array, depth: Array, islands: raster.Components, mm_per_pixel: float
) -> Array | None:
    is_major = islands.areas > MAJOR_AREA_FRACTION * islands.areas.max()
    if is_major.all():
        return None
    diameters = _compute_diameters(islands) * mm_per_pixel
    is_deep = islands.count_pixels(depth > MIN_PART_DEPTH) > 0.4 * islands.areas
    is_thick = islands.areas / islands.extents * mm_per_pixel > MIN_PART_DIAMETER_MM / 4
    is_plausible = is_deep & is_thick & ~islands.touch_border()
    is_kept = is_major | (is_plausible & (diameters >= MIN_PART_DIAMETER_MM))
    coverage[raster.dilate(islands.select(~is_kept), 2) & ~islands.select(is_kept)] = 0
    is_doubtful = ~is_kept & is_plausible & (diameters >= 0.75 * MIN_PART_DIAMETER_MM)
    return islands.select(is_doubtful) if is_doubtful.any() else None


def _fill_false_holes(
    coverage: Array, depth: Array, mm_per_pixel: float, is_textured: bool
) -> Array | None:
    is_clear = coverage < 128
    holes = raster.find_components(is_clear, 4)
    diameters = _compute_diameters(holes)
    min_diameter = max(MIN_DIAMETER_PIXELS, MIN_HOLE_DIAMETER_MM / mm_per_pixel)
    if holes.touch_border().all():
        return None
    is_steep = raster.compute_local_range(depth) > MIN_EDGE_RANGE
    rim, interior = is_clear & raster.dilate(~is_clear), raster.erode(is_clear, 2)
    is_sharp = holes.count_pixels(rim & is_steep) > 0.5 * holes.count_pixels(rim)
    is_compact = holes.areas > MIN_COMPACTNESS * np.pi * (holes.extents / 2) ** 2
    is_even = holes.count_pixels(interior & ~is_steep) > 0.7 * holes.count_pixels(interior)
    # Blur or shadow keeps a small hole from reaching the level of the background.
    is_open = holes.count_pixels(is_clear & (depth < MAX_HOLE_DEPTH)) > 0
    is_open |= (diameters > 12) | (is_sharp & is_compact & is_even)
    is_hole = is_open & (diameters >= min_diameter)
    is_doubtful = is_open & (diameters >= 0.75 * min_diameter)
    if is_textured:
        # A reflection has a soft or ragged outline, and is rarely as even as the background.
        is_large = diameters * mm_per_pixel > MAX_GLINT_DIAMETER_MM
        is_doubtful &= is_sharp & is_even & is_compact
        is_hole &= is_sharp & (is_large | (is_even & (is_compact | (diameters > 4 * min_diameter))))
    is_hole |= holes.touch_border()
    if is_hole.all():
        return None
    coverage[raster.dilate(holes.select(~is_hole), 2) & ~holes.select(is_hole)] = 255
    is_doubtful &= ~is_hole
    return holes.select(is_doubtful) if is_doubtful.any() else None
