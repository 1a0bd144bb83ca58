"""The flat colors of a picture, and whether software rendered it."""

from dataclasses import dataclass

import cv2
import numpy as np

from treediff.pictures import raster
from treediff.pictures.decoding import Array

SAMPLE_SIDE = 768
MAX_COLOR_COUNT = 16
MAX_SAMPLE_COUNT = 40_000
EDGE_CONTRAST = 12
MIN_PEAK_RATIO = 0.55
MAX_SHADED_RATIO = 0.18
MIN_EXACT_FRACTION = 0.6
MIN_VIVID_CHROMA = 110
MAX_ICON_SHADED_COUNT = 150
MIN_SMOOTH_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class Palette:
    """Arrays of pixels are a strided sample of the picture, with premultiplied alpha."""

    pixels: Array  # uint8[height, width, channels]
    local_range: Array  # uint8[height, width]: the largest difference within 3 x 3 pixels
    colors: Array  # uint8[count, channels], from the most to the least common
    tolerance: int  # the largest difference in a channel within one flat color
    shaded: Array  # bool[height, width]: neither near an edge nor of one of `colors`
    is_digital: bool

    def match_color(self, color: Array) -> Array:
        """bool[height, width]: the sampled pixels of `color`."""
        return match_color(self.pixels, color, self.tolerance)


def match_color(pixels: Array, color: Array, tolerance: int) -> Array:
    lower, upper = ([float(value) + side * tolerance for value in color] for side in (-1, 1))
    return cv2.inRange(pixels, tuple(lower), tuple(upper)) > 0


def premultiply_alpha(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA) if pixels.shape[2] == 4 else pixels


def compute_color_range(pixels: Array) -> Array:
    """uint8[height, width]: the largest difference in any channel within 3 x 3 pixels."""
    return raster.compute_channel_maximum(np.atleast_3d(raster.compute_local_range(pixels)))


def find_palette(pixels: Array, *, is_lossy: bool) -> Palette:
    """Analyze uint8[height, width, channels] `pixels`, whose alpha is premultiplied."""
    # Striding keeps flat colors pure and noise noisy, which averaging would not.
    stride = max(1, round((pixels.shape[0] * pixels.shape[1]) ** 0.5 / SAMPLE_SIDE + 0.25))
    sample = np.ascontiguousarray(pixels[::stride, ::stride])
    local_range = compute_color_range(sample)
    tolerance = 8 if is_lossy else 3
    colors = _find_flat_colors(sample, local_range == 0, tolerance, is_lossy)
    is_edge = local_range > EDGE_CONTRAST * (4 if is_lossy else 2)
    is_interior = ~raster.dilate(is_edge, 3 if is_lossy else 1)
    matches = [is_interior & match_color(sample, color, tolerance) for color in colors]
    shaded = is_interior & ~np.any(matches, axis=0)
    match_counts = np.array([np.count_nonzero(match) for match in matches])
    # Compression flattens sensor noise in patches, but leaves a rendered color constant.
    is_constant = local_range == 0
    exact_counts = np.array(
        [np.count_nonzero(is_constant & match_color(sample, color, 1)) for color in colors]
    )
    # Paper and lids are not vivid, and compression disturbs vivid colors the most.
    is_vivid = np.ptp(colors[:, :3], axis=1) > MIN_VIVID_CHROMA
    min_exact_counts = match_counts * np.where(is_vivid, 0.5, 1) * MIN_EXACT_FRACTION
    if exact_counts.sum() <= min_exact_counts.sum():
        is_digital = _is_rendered_gradient(sample, is_interior, False, is_lossy)
    else:
        shaded_count = np.count_nonzero(shaded) - max(MAX_ICON_SHADED_COUNT, 0.001 * shaded.size)
        # Clipping makes the white or black of a photo constant too, but no second color.
        has_exact_ink = (exact_counts > min_exact_counts)[1:].any()
        max_ratio = MAX_SHADED_RATIO * (4 if has_exact_ink else 1)
        is_flat = shaded_count <= max_ratio * match_counts[1:].sum()
        is_digital = is_flat or _is_rendered_gradient(sample, shaded, True, is_lossy)
    return Palette(sample, local_range, colors, tolerance, shaded, bool(is_digital))


def _find_flat_colors(pixels: Array, is_constant: Array, tolerance: int, is_lossy: bool) -> Array:
    """The colors of constant areas. A level of a gradient is no more common than its neighbors."""
    channel_count = pixels.shape[2]
    indices = np.flatnonzero(is_constant)
    flattened = pixels.reshape(-1, channel_count)
    padded = np.zeros((len(indices), 4), np.uint8)
    padded[:, :channel_count] = flattened.take(indices, axis=0)
    codes, counts = np.unique(padded.view(np.uint32), return_counts=True)
    candidates = codes.view(np.uint8).reshape(-1, 4)[:, :channel_count].astype(np.int16)
    is_available = counts >= (12 if is_lossy else 2)
    colors: list[Array] = []
    for _ in range(2 * MAX_COLOR_COUNT):
        if not is_available.any() or len(colors) == MAX_COLOR_COUNT:
            break
        color = candidates[np.argmax(counts * is_available)]
        distances = raster.compute_channel_maximum(np.abs(candidates - color))
        peak_count, nearby_count = (
            np.count_nonzero(match_color(pixels, color, radius)) for radius in (1 + is_lossy, 7)
        )
        if peak_count > MIN_PEAK_RATIO * nearby_count:
            colors.append(color)
        is_available &= distances > tolerance * (1 + is_lossy)
    return np.array(colors, np.uint8).reshape(-1, channel_count)


def _is_rendered_gradient(
    pixels: Array, shaded: Array, has_flat_color: bool, is_lossy: bool
) -> bool:
    """Whether the `shaded` pixels lack sensor noise, and are not merely unevenly lit paper."""
    if not shaded.any():
        return False
    curvature = np.atleast_3d(cv2.convertScaleAbs(cv2.Laplacian(pixels, cv2.CV_16S)))
    is_smooth = raster.compute_channel_maximum(curvature) <= (6 if is_lossy else 3)
    if np.count_nonzero(is_smooth & shaded) < MIN_SMOOTH_FRACTION * np.count_nonzero(shaded):
        return False
    if has_flat_color and (not is_lossy or shaded.mean() < 0.3):
        return True
    colors = pixels[::4, ::4][shaded[::4, ::4]].astype(np.int16)
    return not is_lossy and len(colors) > 0 and bool(np.median(np.ptp(colors, axis=1)) > 60)
