"""The silhouette of physical parts in a scan or photo, as sub-pixel coverage."""

from dataclasses import dataclass

import cv2
import numpy as np

from treediff.pictures import raster
from treediff.pictures.background import MAX_MODEL_ERROR, Background
from treediff.pictures.decoding import Array
from treediff.pictures.flat_ink import convert_to_color
from treediff.pictures.ink import Ink
from treediff.pictures.part_cleaning import clean_part

FULL_CONTRAST = 170
"""The level of the typical part in a contrast image, whose background is at ZERO_CONTRAST."""
ZERO_CONTRAST = 30
# Fractions of the part's contrast. Between them lie shadows, glare and paler colors.
MAX_BACKGROUND_CONTRAST, MIN_PART_CONTRAST = 0.13, 0.62
MIN_CHROMA = 0.12
MIN_SEPARATE_CONTRAST = 0.2
MIN_GRAIN, GRAIN_RATIO = 12, 2.5
EDGE_RADIUS = 3
BLOCK_SIDE = 8
BACKGROUND_MARKER, PART_MARKER = 1, 2


@dataclass(frozen=True, eq=False)
class _CoarseParts:
    """The parts at the resolution of the background."""

    core: Array  # bool: pixels well inside the main parts
    extent: Array  # bool: every pixel that may belong to a part
    certain: Array  # bool: pale pixels that cannot be shadow
    uses_luma: bool  # luma alone separates the parts from the background
    is_light: bool


def extract_parts(
    pixels: Array, background: Background, mm_per_pixel: float | None, min_clarity: float
) -> Ink | None:
    """The parts in opaque uint8 `pixels`, or None if nothing differs from `background`.

    Below `min_clarity` the coverage is only an enlargement of the coarse mask.
    """
    coarse = _find_coarse_parts(background)
    if coarse is None:
        return None
    shape = pixels.shape[:2]
    clarity, polarity = _measure_clarity(background, coarse), "light" if coarse.is_light else "dark"
    if clarity < min_clarity:
        enlarged = raster.resize(coarse.core * np.uint8(255), shape)
        return Ink(coverage=enlarged, polarity=polarity, clarity=clarity)
    scales = np.tile(np.divide(shape, coarse.core.shape)[::-1], 2)
    left, top, right, bottom = np.rint(raster.find_bounds(coarse.extent, 3) * scales).astype(int)
    box = left, top, right, bottom

    def enlarge(values: Array) -> Array:
        return raster.crop(raster.resize(values, shape), box)

    contrast = _compute_contrast(pixels, background, coarse)
    contrast = np.ascontiguousarray(raster.crop(contrast, box))
    page = None if background.page.all() else raster.resize(background.page, shape)
    if page is not None:
        contrast[~raster.crop(page, box)] = ZERO_CONTRAST
    mask = contrast > _get_level(0.5)
    certain = enlarge(coarse.certain) if coarse.certain.any() else None
    is_textured = _is_textured(background, coarse)
    if is_textured:
        gray = raster.convert_to_gray(raster.crop(pixels, box))
        rough = _find_rough_areas(gray, mask, enlarge(background.is_visible))
        certain = rough if certain is None else certain | rough
    uncertain = _find_uncertain_pixels(contrast, certain)
    if uncertain is not None:
        mask = _apply_watershed(contrast, mask, uncertain, certain)
    coverage = np.zeros(shape, np.uint8)
    cropped = raster.crop(coverage, box)
    cropped[:] = _compute_coverage(contrast, mask)
    depth = cv2.convertScaleAbs(
        cv2.max(contrast, ZERO_CONTRAST),
        alpha=(gain := 255 / (FULL_CONTRAST - ZERO_CONTRAST)),
        beta=-gain * ZERO_CONTRAST,
    )
    doubtful = clean_part(cropped, depth, mm_per_pixel, is_textured=is_textured)
    if not cropped.any():
        return None
    ignored = None
    if doubtful is not None:
        ignored = np.zeros(shape, bool)
        raster.crop(ignored, box)[:] = doubtful
    return Ink(
        coverage=coverage,
        polarity=polarity,
        is_textured=is_textured,
        clarity=clarity,
        color=convert_to_color(np.median(background.pixels[coarse.core], axis=0)),
        page=page,
        ignored=ignored,
    )


def _get_level(fraction: float) -> int:
    return round(ZERO_CONTRAST + fraction * (FULL_CONTRAST - ZERO_CONTRAST))


def _find_coarse_parts(background: Background) -> _CoarseParts | None:
    contrast = background.compute_contrast() * background.page
    noise = float(np.median(contrast[background.is_visible]))
    extent = contrast > max(MAX_MODEL_ERROR / 2, 4 * noise)
    if not extent.any():
        return None
    peak = np.percentile(contrast[extent], 98)
    extent &= contrast > min(MAX_MODEL_ERROR, peak / 3)
    strong = contrast > 0.55 * peak
    core = raster.erode(strong)
    if core.sum() < 0.1 * strong.sum():
        core = strong & (contrast >= 0.9 * raster.dilate(contrast))
    luma = raster.convert_to_gray(background.pixels)
    background_luma = raster.convert_to_gray(background.colors)
    luma_contrast = (luma - background_luma) / background.brightness
    is_light = bool(np.median(luma_contrast[core]) > 0)
    # A shadow scales every channel alike and only darkens.
    shaded = background.colors * (luma / np.maximum(background_luma, 1))[..., None]
    chroma = raster.compute_channel_maximum(np.abs(background.pixels - shaded))
    is_colored = chroma > MIN_CHROMA * background.brightness
    certain = raster.erode(extent & (is_colored | (luma_contrast > 0.25 * peak) & (not is_light)))
    # Shadows touch what casts them, so a separate object with a sharp edge is a part too.
    objects = raster.find_components(extent)
    pale = raster.erode(contrast > MIN_SEPARATE_CONTRAST)
    rim = extent & ~raster.erode(extent)
    is_sharp = objects.count_pixels(rim & ~background.is_smooth) > 0.9 * objects.count_pixels(rim)
    is_separate = is_sharp & (objects.count_pixels(strong) == 0) & ~objects.touch_border()
    certain |= objects.select(is_separate) & pale
    inside = core | certain
    along_luma = luma_contrast[inside] * (1 if is_light else -1)
    uses_luma = bool(np.mean(along_luma < 0.45 * contrast[inside]) < 0.002)
    certain &= np.abs(luma_contrast if uses_luma else contrast) < 0.8 * np.median(
        np.abs(luma_contrast if uses_luma else contrast)[core]
    )
    return _CoarseParts(core, extent, certain, uses_luma, is_light)


def _compute_contrast(pixels: Array, background: Background, coarse: _CoarseParts) -> Array:
    """uint8[height, width]: the difference from the background, which is linear in coverage."""
    shape = pixels.shape[:2]
    contrast = background.compute_contrast()
    if coarse.uses_luma:
        background_luma = raster.convert_to_gray(background.colors)
        contrast = np.abs(raster.convert_to_gray(background.pixels) - background_luma)
        contrast /= background.brightness
    gain = (FULL_CONTRAST - ZERO_CONTRAST) / max(np.median(contrast[coarse.core]), 1e-3)
    gains = (gain / background.brightness).astype(np.float32)
    if coarse.uses_luma:
        values = raster.convert_to_gray(pixels)
        gains *= 1 if coarse.is_light else -1
        offsets = ZERO_CONTRAST - background_luma * gains
    else:
        colors = raster.resize(background.colors.clip(0, 255).round().astype(np.uint8), shape)
        values = raster.compute_channel_maximum(cv2.absdiff(pixels, colors).reshape(pixels.shape))
        offsets = np.full_like(gains, ZERO_CONTRAST)
    scaled = cv2.multiply(values, raster.resize(gains, shape), dtype=cv2.CV_16S)
    return cv2.add(scaled, raster.resize(offsets, shape), dtype=cv2.CV_8U)


def _find_rough_areas(gray: Array, mask: Array, is_background: Array) -> Array:
    """Areas near `mask` with far more grain than the background, as glare on metal has."""
    grain = raster.compute_local_range(gray)
    if not is_background.any():
        return is_background
    threshold = max(MIN_GRAIN, GRAIN_RATIO * np.median(grain[is_background][::7]))
    # An edge has a high range too, but only in a narrow band.
    is_curved = cv2.convertScaleAbs(cv2.Laplacian(gray, cv2.CV_16S)) > threshold / 2
    density = cv2.blur(
        raster.view_as_uint8(is_curved & (grain > threshold)) * np.uint8(255), (5, 5)
    )
    rough = raster.erode(raster.apply_closing(density > 64, 2), 2 * EDGE_RADIUS + 1)
    areas = raster.find_components(raster.dilate(rough, EDGE_RADIUS))
    return areas.select(areas.count_pixels(mask) > 0)


def _find_uncertain_pixels(contrast: Array, certain: Array | None) -> Array | None:
    """The neighborhood of areas, wider than an edge, that may be either part or shadow."""
    levels = (_get_level(MAX_BACKGROUND_CONTRAST),), (_get_level(MIN_PART_CONTRAST),)
    cores = raster.erode(cv2.inRange(cv2.blur(contrast, (3, 3)), *levels) > 0, EDGE_RADIUS)
    if certain is not None:
        cores |= certain
    if not cores.any():
        return None
    return raster.dilate(cores, 4 * EDGE_RADIUS)


def _apply_watershed(
    contrast: Array, mask: Array, uncertain: Array, certain: Array | None
) -> Array:
    """Put the boundary of `mask` on the steepest edge wherever it is `uncertain`."""
    smoothed = cv2.GaussianBlur(contrast, (0, 0), 1.0)
    is_background = np.where(uncertain, smoothed < _get_level(MAX_BACKGROUND_CONTRAST), ~mask)
    is_part = np.where(uncertain, smoothed > _get_level(MIN_PART_CONTRAST), mask)
    # A small hole may lie wholly in shadow. It is a basin of low contrast with a steep rim.
    basins = raster.find_components(~mask, 4)
    is_shaded = basins.count_pixels(is_background) == 0
    if is_shaded.any():
        rim = ~mask & raster.dilate(mask)
        is_steep = raster.compute_local_range(smoothed) > _get_level(0.2) - ZERO_CONTRAST
        is_shaded &= basins.count_pixels(rim & is_steep) > 0.8 * basins.count_pixels(rim)
        if certain is not None:
            is_shaded &= basins.count_pixels(certain) == 0
        is_background |= raster.erode(basins.select(is_shaded))
    markers = np.zeros(mask.shape, np.int32)
    markers[is_background] = BACKGROUND_MARKER
    markers[is_part if certain is None else is_part | certain] = PART_MARKER
    # OpenCV marks the outermost pixels as boundary.
    markers = np.pad(markers, 1, mode="edge")
    cv2.watershed(cv2.cvtColor(np.pad(smoothed, 1, mode="edge"), cv2.COLOR_GRAY2RGB), markers)
    markers = markers[1:-1, 1:-1]
    is_part = markers == PART_MARKER
    return np.asarray(is_part | (markers < 0) & (mask | raster.apply_closing(is_part)))


def _compute_coverage(contrast: Array, mask: Array) -> Array:
    """uint8 coverage. Along the edge of `mask` it is scaled by the levels on the two sides."""
    inner, outer = raster.erode(mask, EDGE_RADIUS), raster.erode(~mask, EDGE_RADIUS)
    indices = np.flatnonzero(~(inner | outer))
    rows, columns = np.divmod(indices, mask.shape[1])
    blocks = (np.column_stack([columns, rows]) + 0.5) / BLOCK_SIDE
    low = _estimate_levels(contrast, outer & ~raster.erode(outer, 4), blocks, ZERO_CONTRAST)
    if np.count_nonzero(inner) < 0.02 * np.count_nonzero(mask):
        # Only the ridge of a thin line comes near its full contrast.
        inner = mask & (contrast == raster.dilate(contrast))
    high = _estimate_levels(contrast, inner & ~raster.erode(inner, 4), blocks, FULL_CONTRAST)
    fractions = (contrast.ravel()[indices] - low) / np.maximum(high - low, 8)
    coverage = raster.view_as_uint8(inner) * np.uint8(255)
    coverage.ravel()[indices] = (fractions * 255 + 0.5).clip(0, 255)
    # Texture further inside than the blur reaches is not an edge.
    coverage[raster.erode(mask, 2) & (coverage < 128)] = 255
    coverage[raster.erode(~mask, 2) & (coverage >= 128)] = 0
    return coverage


def _estimate_levels(contrast: Array, samples: Array, blocks: Array, default: int) -> Array:
    """The mean `contrast` of the `samples` near each point. `blocks` is [n, 2] in block units."""
    indices = np.flatnonzero(samples)
    if not len(indices):
        return np.full(len(blocks), float(default))
    shape = tuple(-(-length // BLOCK_SIDE) for length in samples.shape)
    rows, columns = np.divmod(indices, samples.shape[1])
    cells = rows // BLOCK_SIDE * shape[1] + columns // BLOCK_SIDE
    counts, sums = (
        np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)
        for weights in (None, contrast.ravel()[indices])
    )
    weights, totals = (cv2.GaussianBlur(values, (3, 3), 0.6) for values in (counts, sums))
    levels = raster.interpolate_gaps(totals / np.maximum(weights, 1e-6), np.minimum(weights / 3, 1))
    return raster.sample_bilinear(levels, blocks)


def _is_textured(background: Background, coarse: _CoarseParts) -> bool:
    """Whether the parts vary in color, as molded or shiny ones do and a flat sheet does not."""
    contrast = background.compute_contrast() * background.page
    inside = raster.erode(contrast > 0.3 * np.median(contrast[coarse.core]), 2)
    if inside.sum() < 50:
        return False
    low, high = np.percentile(contrast[inside], [3, 97])
    return bool(high - low > 0.2 * high)


def _measure_clarity(background: Background, coarse: _CoarseParts) -> float:
    """1 for a few parts on a quiet background, and 0 for a scene."""
    page = background.page
    rim = page & ~raster.erode(np.pad(page, 1), 2)[1:-1, 1:-1]
    surrounded = np.mean(~coarse.extent[rim]) if rim.any() else 0.0
    limits = (0.65, 0.9) if _is_textured(background, coarse) else (0.1, 0.3)
    contrast = background.compute_contrast()
    bare = page & ~raster.dilate(coarse.extent, 2)
    if not bare.any():
        return 0.0
    clutter = np.percentile(contrast[bare], 90) / np.median(contrast[coarse.core])
    noise_ratio = np.median(contrast[background.is_visible]) / np.median(contrast[coarse.core])
    return float(
        np.interp(surrounded, limits, (0, 1))
        * np.interp(clutter, (0.2, 0.4), (1, 0))
        * np.interp(noise_ratio, (0.06, 0.12), (1, 0))
        * np.interp(page.mean(), (0.05, 0.12), (0, 1))
    )
