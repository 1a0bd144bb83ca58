"""Ink in digital pictures: the coverage of one flat color over another."""

import cv2
import numpy as np

from treediff.geometry import Color
from treediff.pictures import raster
from treediff.pictures.decoding import Array
from treediff.pictures.ink import Ink
from treediff.pictures.palette import Palette, match_color
from treediff.pictures.stroke_analysis import FINE_PEN_WIDTH, InkShape

MIN_CONTRAST = 6
MIN_FOREIGN_PIXEL_COUNT = 6
MAX_SEAM_RATIO = 0.005
MAX_SHADED_INK_FRACTION = 0.02


def find_two_tones(palette: Palette) -> Array:
    """int[2, channels]: the most common color, and the color that contrasts with it."""
    pixels = palette.pixels.reshape(-1, palette.pixels.shape[2])
    first = palette.colors[0] if len(palette.colors) else np.median(pixels, axis=0)
    if pixels.shape[1] == 4 and pixels[:, 3].min() == 0:
        first = np.zeros(4)
    distances = raster.compute_channel_maximum(np.abs(pixels - first.astype(np.int16)))
    tones = [first, pixels[distances.argmax()]]
    # Thin lines have no flat interior, and reach their color only here and there.
    min_distance = max(0, 0.75 * distances.max() - palette.tolerance)
    inks = palette.colors[np.abs(palette.colors - first.astype(int)).max(1) > min_distance]
    if len(inks):
        tones[1] = inks[0]
    return np.array(tones, int)


def has_one_ink(palette: Palette, tones: Array, *, allows_hairlines: bool = False) -> bool:
    """Whether every pixel is one of `tones`, or a mix of both that lies along an edge.

    With `allows_hairlines`, a line or gap too thin to reach either tone may lie anywhere.
    """
    is_lossy = palette.tolerance > 3
    distances = np.abs(palette.colors[:, None] - tones).max(2).min(1)
    if (distances > 2 * palette.tolerance).any():
        return False
    direction = (tones[1] - tones[0]).astype(np.float32)
    projection = np.outer(direction, direction) / max(1.0, float(direction @ direction))
    # An affine map from a color to its offset from the line through both tones, centered on 128.
    rejection = np.eye(len(direction)) - projection
    matrix = np.column_stack([rejection, 128 - rejection @ tones[0]])
    offsets = np.atleast_3d(cv2.transform(palette.pixels, matrix))
    limit = 16 + is_lossy * round(0.25 * float(np.abs(direction).max()))
    foreign = ~match_color(offsets, np.full(len(direction), 128), limit)
    if is_lossy:
        foreign = raster.erode(foreign)
    coverage = compute_coverage(palette.pixels, tones)
    near_edge = raster.compute_local_range(coverage >= 128, 3)
    near_edge[[0, -1]] = near_edge[:, [0, -1]] = True
    is_mixed = (coverage > 40 + 20 * is_lossy) & (coverage < 215 - 20 * is_lossy)
    is_mixed &= ~near_edge
    # Two anti-aliased shapes that abut leave a faint seam in the ink.
    is_seam = is_mixed & (coverage >= 128)
    if np.count_nonzero(is_seam) < MAX_SEAM_RATIO * np.count_nonzero(near_edge):
        is_mixed &= ~is_seam
    if not allows_hairlines:
        foreign |= is_mixed
    ink_count = min(np.count_nonzero(coverage >= 128), np.count_nonzero(coverage < 128))
    shaded = raster.erode(palette.shaded) if is_lossy else palette.shaded
    return bool(
        np.count_nonzero(foreign) < MIN_FOREIGN_PIXEL_COUNT
        and np.count_nonzero(shaded) <= MAX_SHADED_INK_FRACTION * ink_count
    )


def compute_coverage(pixels: Array, tones: Array) -> Array:
    """uint8[height, width]: 0 at the first of `tones` and 255 at the second."""
    direction = (tones[1] - tones[0]).astype(float)
    weights = direction
    # Compression keeps luma at full resolution, and chroma at half.
    if len(direction) == 3 and abs(raster.LUMA_WEIGHTS @ direction) > 0.3 * np.abs(direction).max():
        weights = raster.LUMA_WEIGHTS.astype(float)
    if len(direction) == 4 and abs(direction[3]) >= MIN_CONTRAST:
        weights = np.array([0.0, 0, 0, 1])
    weights = weights * 255 / (weights @ direction)
    return cv2.transform(pixels, np.append(weights, -weights @ tones[0])[None])


def extract_flat_ink(pixels: Array, tones: Array, kind: str, polarity: str) -> Ink:
    """The ink of a picture of two `tones`. `polarity` is "auto", "dark" or "light"."""
    if pixels.shape[2] == 4:
        polarity = "opaque"
        tones = tones[np.argsort(tones[:, 3])]
        coverage = compute_coverage(pixels, tones)
    else:
        tones = tones[np.argsort(-(tones * raster.LUMA_WEIGHTS).sum(1))]
        coverage = compute_coverage(pixels, tones)
        if polarity == "auto":
            polarity = "light" if _is_ink_light(coverage, kind) else "dark"
        if polarity == "light":
            coverage, tones = 255 - coverage, tones[::-1]
    return Ink(
        coverage=flatten_coverage(coverage),
        polarity=polarity,
        is_digital=True,
        color=convert_to_color(tones[1]),
        background=None if polarity == "opaque" and not tones[0, 3] else convert_to_color(tones[0]),
    )


def flatten_coverage(coverage: Array, radius: int = 3) -> Array:
    """Round uint8 `coverage` to 0 or 255, except within `radius` pixels of an edge."""
    flattened = cv2.threshold(coverage, 127, 255, cv2.THRESH_BINARY)[1]
    return cv2.copyTo(coverage, raster.compute_local_range(flattened, radius), flattened)


def convert_to_color(values: Array) -> Color:
    """The straight color of gray, RGB or premultiplied RGBA `values`."""
    alpha = float(values[3]) if len(values) == 4 else 255.0
    channels = np.broadcast_to(values[:3], 3) * 255.0 / max(alpha, 1)
    return Color(*(min(255, round(value)) for value in (*channels, alpha)))


def _is_ink_light(dark_coverage: Array, kind: str) -> bool:
    """Strokes are ink whatever their shade. Otherwise dark is, unless it has the whole border."""
    is_dark = dark_coverage >= 128
    is_mostly_dark = bool(np.count_nonzero(is_dark) > is_dark.size / 2)
    if kind == "sketch":
        return is_mostly_dark
    if raster.get_border(is_dark).all():
        return True
    if kind == "solid" or not is_mostly_dark or is_dark.all():
        return False
    return InkShape(255 - dark_coverage).measure_wide_fraction(FINE_PEN_WIDTH) < 0.05
