"""Tells pen strokes, which outline a shape, from ink that is itself the shape."""

from functools import cached_property

import numpy as np

from treediff.pictures import raster
from treediff.pictures.contours import ALIASED_EDGE_NOISE, Edges, measure_edges
from treediff.pictures.decoding import Array
from treediff.pictures.regularity import measure_regularity

WORKING_SIDE = 640
HAIRLINE_WIDTH = 0.012
"""Closed lines thinner than this fraction of the picture's side are outlines, even if exact."""
# Widths as fractions of the drawing's extent.
FINE_PEN_WIDTH, BROAD_PEN_WIDTH, SCRIBBLE_WIDTH = 0.035, 0.12, 0.26
MAX_WIDE_FRACTION = 0.25
MAX_WIDTH_RATIO = 2.5
MIN_ENCLOSED_RATIO = 0.35
MIN_SCRIBBLE_ROUGHNESS = 0.001
MAX_PEN_WIDTH_MM = 1.2
MAX_MARKER_WIDTH_MM = 3.0
MAX_PIXEL_ART_EXTENT = 96
EXACT_REGULARITY = 0.7


class InkShape:
    """Measures of uint8[height, width] `coverage`, which must have some ink."""

    def __init__(self, coverage: Array) -> None:
        cropped = raster.crop(coverage, raster.find_bounds(coverage >= 128, 4))
        self.full_mask = cropped >= 128
        self.full_extent = raster.measure_extent(self.full_mask)
        self.coverage = raster.shrink_to_side(cropped, WORKING_SIDE)
        self.is_reduced = self.coverage.shape != cropped.shape
        # Shrinking leaves a hairline pale, so the threshold follows the nearby peak.
        peaks = raster.dilate(self.coverage) if self.is_reduced else np.uint8(255)
        self.mask = self.coverage > np.maximum(peaks // 2, 16)
        self.extent = max(1, raster.measure_extent(self.mask))

    @cached_property
    def edges(self) -> Edges:
        return measure_edges(np.where(self.mask, self.coverage.clip(128), self.coverage))

    @cached_property
    def widths(self) -> Array:
        """The narrow, typical and broad width of the ink, as fractions of its extent."""
        # A small picture is enlarged, since distances in whole pixels are too coarse.
        factor = 1 if self.is_reduced else max(1, WORKING_SIDE // 2 // max(self.mask.shape))
        shape = tuple(factor * length for length in self.mask.shape)
        mask = raster.resize(self.coverage, shape) >= 128 if factor > 1 else self.mask
        distances = raster.compute_distances(mask)
        is_ridge = mask & (distances > raster.dilate(distances) - 0.6)
        if not is_ridge.any():
            return np.zeros(3)
        widths = 2 * np.percentile(distances[is_ridge], [25, 60, 85]) - 0.5
        return np.asarray(widths / (factor * self.extent))

    @cached_property
    def enclosed_ratio(self) -> float:
        """The area of the holes, relative to that of the ink."""
        return float(raster.fill_holes(self.mask).sum() / max(1, self.mask.sum()) - 1)

    def measure_wide_fraction(self, width: float) -> float:
        """The fraction of the ink that lies in squares wider than `width` times the extent."""
        radius = max(1, round(width * self.extent / 2))
        return float(raster.apply_opening(np.pad(self.mask, 1), radius).sum() / self.mask.sum())

    def is_bulky(self, width: float = BROAD_PEN_WIDTH) -> bool:
        return bool(self.mask.any()) and self.measure_wide_fraction(width) > MAX_WIDE_FRACTION

    def measure_regularity(self, *, is_digital: bool) -> float:
        """The fraction of the edges that a hand could not have drawn."""
        if not self.edges.contours:
            return 0.0
        is_aliased = self.edges.noise == ALIASED_EDGE_NOISE
        noise = 0.33 if is_aliased else 0.04 if is_digital else 0.08
        tolerance = max(noise, self.extent * (0.0002 if is_digital else 0.0003))
        return measure_regularity(self.edges.contours, self.extent, tolerance)


def is_sketch(
    shape: InkShape,
    page_side: int,
    *,
    is_digital: bool,
    is_transparent: bool = False,
    mm_per_pixel: float | None = None,
) -> bool:
    """Whether the ink is lines that are hand-drawn, or closed and thinner than HAIRLINE_WIDTH."""
    if shape.is_bulky(BROAD_PEN_WIDTH if is_digital else SCRIBBLE_WIDTH):
        return False
    narrow, width, broad = shape.widths
    is_small = shape.full_extent <= MAX_PIXEL_ART_EXTENT
    if is_digital and is_small and shape.edges.noise == ALIASED_EDGE_NOISE:
        return shape.measure_wide_fraction(0) == 0 and width * shape.extent < 1.5
    width_mm = width * shape.full_extent * (mm_per_pixel or 0)
    if width_mm > MAX_MARKER_WIDTH_MM:
        return False
    is_fine = width < FINE_PEN_WIDTH and not shape.is_bulky(2 * FINE_PEN_WIDTH)
    is_hairline = is_fine and width * shape.full_extent < HAIRLINE_WIDTH * page_side
    if is_hairline and width_mm <= MAX_PEN_WIDTH_MM and shape.enclosed_ratio > 2:
        return True
    is_uneven = is_digital and not is_fine and broad > MAX_WIDTH_RATIO * narrow
    if is_uneven or shape.is_bulky(max(2 * FINE_PEN_WIDTH, MAX_WIDTH_RATIO * width)):
        return False
    if broad > BROAD_PEN_WIDTH:
        # On paper a band of many strokes is one line, if it is ragged and encloses an area.
        is_ragged = shape.edges.noise > MIN_SCRIBBLE_ROUGHNESS * shape.extent
        if is_digital or not is_ragged or shape.enclosed_ratio < MIN_ENCLOSED_RATIO:
            return False
    if not is_digital:
        min_regularity = EXACT_REGULARITY if width_mm <= MAX_PEN_WIDTH_MM else 0.3
    else:
        # Line icons are broader than most pens, so less evidence suffices as the width grows.
        is_thin_pen = width * shape.full_extent < 4.5 and not is_transparent
        limits = (0.07, 0.09) if is_thin_pen else (FINE_PEN_WIDTH, 0.06)
        min_regularity = float(np.interp(width, limits, (EXACT_REGULARITY, 0.05)))
    return shape.measure_regularity(is_digital=is_digital) < min_regularity
