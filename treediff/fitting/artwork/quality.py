"""Estimates of an image's noise and edge blur, and the thresholds that follow from them."""

from dataclasses import dataclass
from statistics import NormalDist

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""uint8[height, width, 4]: RGBA with premultiplied alpha."""

SEAM_ERROR = 0.26 * 255  # levels: where two anti-aliased shapes abut, a quarter is the ground
_MAX_SAMPLED_SIDE = 1024  # px; a larger image is sampled in tiles
_TILE_SIDE = 128
_RINGING_SIDE = 21  # px
_FAINT_NOISE = 4.0  # levels: what compression at a high quality leaves in the pixels of an edge
_MIN_RIPPLE_FRACTION = 0.05  # of the pixels beside edges
_ROUNDING_NOISE = 2  # levels: the second difference of a rounded linear ramp


@dataclass(frozen=True)
class Quality:
    noise: float  # levels of 255: the amplitude of ringing and grain near edges; 0 if lossless
    blur: float  # px: the standard deviation of the edges' blur, beyond anti-aliasing
    is_aliased: bool = False  # edges have no intermediate colors
    grain: float = 0  # levels: the part of `noise` that is everywhere, and not only near edges

    @property
    def is_clean(self) -> bool:
        return self.noise == 0 and self.blur == 0


def premultiply_alpha(rgba: NDArray[np.uint8]) -> Pixels:
    return np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), np.uint8)


def reduce_channels(pixels: NDArray[np.generic]) -> NDArray[np.uint8]:
    """uint8[height, width]: the largest of the four channels."""
    red, green, blue, alpha = cv2.split(np.asarray(pixels, np.uint8))
    return np.asarray(cv2.max(cv2.max(red, green), cv2.max(blue, alpha)), np.uint8)


def create_square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)


def dilate_mask(mask: NDArray[np.bool_], side: int) -> NDArray[np.bool_]:
    return cv2.dilate(mask.view(np.uint8), create_square(side)).view(np.bool_)


def erode_mask(mask: NDArray[np.bool_], side: int) -> NDArray[np.bool_]:
    return cv2.erode(mask.view(np.uint8), create_square(side)).view(np.bool_)


def is_border_sliver(
    rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, ...]
) -> bool:
    """Whether the pixels may be the ground beside a curve that is tangent to the page's edge."""
    height, width = shape
    is_on_border = (rows % max(height - 1, 1) == 0) | (columns % max(width - 1, 1) == 0)
    return min(shape) > 16 and len(rows) < 2 * np.sqrt(max(shape)) and bool(is_on_border.all())


def measure_range(pixels: Pixels, side: int) -> NDArray[np.uint8]:
    """uint8[height, width]: the largest range of a channel in each `side` x `side` window."""
    return reduce_channels(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, create_square(side)))


def measure_curvature(pixels: Pixels) -> NDArray[np.uint8]:
    """uint8[height, width]: the largest second difference of a channel along x or y."""
    kernel = np.array([[1, -2, 1]], np.float32)
    along_x, along_y = (
        cv2.convertScaleAbs(cv2.filter2D(pixels, cv2.CV_16S, k, borderType=cv2.BORDER_REPLICATE))
        for k in (kernel, kernel.T)
    )
    return reduce_channels(cv2.max(along_x, along_y))


def estimate_local_noise(pixels: Pixels, quality: Quality) -> NDArray[np.uint8]:
    """uint8[height, width]: the noise at each pixel. Ringing stays near edges."""
    if not quality.noise:
        return np.zeros(pixels.shape[:2], np.uint8)
    contrast = cv2.dilate(measure_range(pixels, 3), create_square(_RINGING_SIDE))
    noise = cv2.convertScaleAbs(contrast, alpha=0.12, beta=quality.grain)
    return np.minimum(noise, np.uint8(quality.noise))


def denoise_pixels(pixels: Pixels, quality: Quality) -> Pixels:
    """Smooth the variation that is no greater than the noise, and keep stronger edges sharp."""
    if not quality.noise:
        return pixels
    colors = cv2.bilateralFilter(np.ascontiguousarray(pixels[..., :3]), 7, 4 * quality.noise, 2)
    return np.dstack([np.minimum(colors, pixels[..., 3:]), pixels[..., 3]])


def estimate_quality(pixels: Pixels, is_lossy: bool = False) -> Quality:
    """With `is_lossy`, ripples as faint as rounding errors count as noise."""
    pixels = _sample_tiles(pixels)
    narrow_range, wide_range = measure_range(pixels, 3), measure_range(pixels, 9)
    min_contrast = max(int(wide_range.max()) // 4, 12)
    is_ridge = narrow_range == cv2.dilate(narrow_range, create_square(3))
    is_edge = is_ridge & (wide_range >= min_contrast) & (narrow_range >= wide_range // 6)
    if not is_edge.any():
        noise = _estimate_noise(pixels, np.ones_like(is_edge))
        return Quality(noise, 0, grain=noise)
    # The fraction of a blurred step that lies within 1 px of its center gives the blur.
    percentile = 60 if max(pixels.shape) > 128 else 85  # a small image has few isolated edges
    fraction = float(np.percentile(narrow_range[is_edge] / wide_range[is_edge], percentile))
    blur = 1 / NormalDist().inv_cdf(0.5 + fraction / 2) if fraction < 0.97 else 0.0
    side = 2 * round(1.5 + 2 * blur) + 1
    is_beside_edge = dilate_mask(is_edge, side + 6) & ~dilate_mask(is_edge, side - 2)
    noise = _estimate_noise(pixels, is_beside_edge & (narrow_range < min_contrast))
    if not blur:
        noise = noise or _estimate_ringing(pixels, narrow_range >= min_contrast)
    if is_lossy and not noise:
        ripples = measure_curvature(pixels)[is_beside_edge & (narrow_range < min_contrast)]
        noise = (
            _FAINT_NOISE if np.count_nonzero(ripples) > _MIN_RIPPLE_FRACTION * len(ripples) else 0
        )
    # A window's center is at one of its extremes unless it is a mixture.
    darkest, lightest = cv2.erode(pixels, create_square(3)), cv2.dilate(pixels, create_square(3))
    mixing = reduce_channels(cv2.min(cv2.subtract(pixels, darkest), cv2.subtract(lightest, pixels)))
    is_aliased = (mixing[is_edge] > narrow_range[is_edge] // 8).mean() < 0.03
    grain = float(np.percentile(measure_curvature(pixels)[::2, ::2], 40)) if noise else 0
    return Quality(noise, blur, bool(is_aliased), grain)


def _estimate_noise(pixels: Pixels, mask: NDArray[np.bool_]) -> float:
    curvatures = measure_curvature(pixels)[mask]
    if curvatures.size < 16 or np.percentile(curvatures, 80) <= _ROUNDING_NOISE:
        return 0.0
    if (curvatures == 0).mean() > 0.6:  # faint edges in a lossless image
        return 0.0
    return float(np.percentile(curvatures, 85))


def _estimate_ringing(pixels: Pixels, is_edge: NDArray[np.bool_]) -> float:
    """The noise within 2 px of the edges, where a lossless image already has constant blocks."""
    is_constant = (measure_range(pixels, 2) == 0).view(np.uint8)
    is_in_block = cv2.dilate(is_constant, create_square(2), anchor=(0, 0))
    band = dilate_mask(is_edge, 5) & ~is_edge
    curvatures = measure_curvature(pixels)[band]
    is_ringing = (curvatures > _ROUNDING_NOISE) & (is_in_block[band] == 0)
    # In a small image, thin features fill much of the band.
    if is_ringing.sum() <= (0.04 + 8 / max(band.shape)) * len(curvatures):
        return 0.0
    return float(np.median(curvatures[is_ringing]))


def _sample_tiles(pixels: Pixels) -> Pixels:
    """The tiles with the most contrast, side by side, if the image is large."""
    row_count, column_count = pixels.shape[0] // _TILE_SIDE, pixels.shape[1] // _TILE_SIDE
    tile_count = (_MAX_SAMPLED_SIDE // _TILE_SIDE) ** 2
    if row_count * column_count <= tile_count:
        return pixels
    tiles = [
        pixels[y : y + _TILE_SIDE, x : x + _TILE_SIDE]
        for y in range(0, row_count * _TILE_SIDE, _TILE_SIDE)
        for x in range(0, column_count * _TILE_SIDE, _TILE_SIDE)
    ]
    tiles.sort(key=lambda tile: -cv2.meanStdDev(tile)[1].max())
    return np.vstack(tiles[: tile_count // 2])
