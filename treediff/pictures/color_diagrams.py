"""Recognizes diagrams of several ink colors, which the paper's color languages can draw."""

import itertools

import numpy as np

from treediff.pictures.decoding import Array, Picture
from treediff.pictures.raster import composite_on_gray, compute_channel_maximum

COLOR_TOLERANCE = 12
"""The largest difference in any channel within one flat area."""
MIN_PAPER_FRACTION = 0.25
MIN_INK_CONTRAST = 90
MIN_VIVID_CHROMA = 110
MIN_INK_ANGLE = 17
"""Degrees between two inks, seen from the paper's color. Diluting an ink does not change it."""
MIN_HUE_ANGLE = 40
MIN_INK_FRACTION = 0.01
MIN_INK_PIXEL_COUNT = 4
MAX_INK_COUNT = 12
MAX_SAMPLE_COUNT = 20_000


def is_colorful(picture: Picture) -> bool:
    """Whether there are several ink colors on flat paper. Shaded ink and ruling do not count."""
    rgb = composite_on_gray(picture.rgba, 255).astype(np.int16)
    if _compute_chroma(rgb).max() < MIN_VIVID_CHROMA:
        return False
    (paper,), (fraction,) = _find_common_colors(rgb.reshape(-1, 3), 1)
    if fraction < MIN_PAPER_FRACTION:
        return False
    is_ink = compute_channel_maximum(abs(rgb - paper)) > MIN_INK_CONTRAST
    ink_count = int(is_ink.sum())
    inks = _find_inks(rgb[is_ink & _find_flat_pixels(rgb)], ink_count)
    vivid_inks = [ink for ink in inks if _compute_chroma(ink) >= MIN_VIVID_CHROMA]
    if any(_compute_angle(a - paper, b - paper) > MIN_INK_ANGLE for a in vivid_inks for b in inks):
        return True
    # Thin or compressed lines have no flat interior, but they keep their hue.
    tints = _find_inks(rgb[is_ink & (_compute_chroma(rgb) >= MIN_VIVID_CHROMA)], ink_count)
    pairs = itertools.combinations([tint - tint.mean() for tint in tints], 2)
    return any(_compute_angle(a, b) > MIN_HUE_ANGLE for a, b in pairs)


def measure_flatness(picture: Picture) -> float:
    """1 if a few flat colors cover the picture, down to 0 for a photograph."""
    colors = composite_on_gray(picture.rgba, 255).reshape(-1, 3).astype(np.int16)
    _, fractions = _find_common_colors(colors, MAX_INK_COUNT)
    return float(np.interp(sum(fractions), (0.6, 0.9), (0, 1)))


def _compute_chroma(colors: Array) -> Array:
    return np.asarray(compute_channel_maximum(colors) + compute_channel_maximum(-colors))


def _compute_angle(a: Array, b: Array) -> float:
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b)))


def _find_flat_pixels(rgb: Array) -> Array:
    """Pixels that match the two on each side, along a row or along a column."""
    is_flat = np.zeros(rgb.shape[:2], bool)
    for view, out in ((rgb, is_flat), (rgb.swapaxes(0, 1), is_flat.T)):
        is_equal = compute_channel_maximum(abs(view[1:] - view[:-1])) <= COLOR_TOLERANCE // 4
        out[2:-2] |= is_equal[:-3] & is_equal[1:-2] & is_equal[2:-1] & is_equal[3:]
    return is_flat


def _find_inks(colors: Array, ink_pixel_count: int) -> list[Array]:
    min_count = max(MIN_INK_PIXEL_COUNT, MIN_INK_FRACTION * ink_pixel_count)
    common = zip(*_find_common_colors(colors, MAX_INK_COUNT), strict=True)
    return [color for color, fraction in common if fraction * len(colors) >= min_count]


def _find_common_colors(colors: Array, max_count: int) -> tuple[list[Array], list[float]]:
    """The most common distinct colors of int16[count, 3] `colors`, and the fraction of each."""
    remaining = colors[:: 1 + len(colors) // MAX_SAMPLE_COUNT]
    sample_count, fractions = len(remaining), []
    common: list[Array] = []
    while len(remaining) and len(common) < max_count:
        cells = np.ravel_multi_index(tuple(remaining.T // 16), (16, 16, 16))
        color = np.median(remaining[cells == np.bincount(cells).argmax()], axis=0)
        is_near = compute_channel_maximum(abs(remaining - color)) <= COLOR_TOLERANCE
        common.append(color)
        fractions.append(int(is_near.sum()) / sample_count)
        remaining = remaining[~is_near]
    return common, fractions
