"""The square frame that a canvas covers in its picture."""

import math

import numpy as np
from PIL import Image

from treediff.pictures.decoding import Array
from treediff.pictures.raster import Box

Frame = tuple[int, int, int]
"""Left, top and side, in the picture's pixels."""

MARGIN = 0.06
"""The fraction of the canvas that is empty on each side of a cropped drawing."""


def compute_page_frame(size: tuple[int, int]) -> Frame:
    side = max(size)
    return -((side - size[0]) // 2), -((side - size[1]) // 2), side


def compute_ink_frame(bounds: Box) -> Frame:
    left, top, right, bottom = bounds
    extent = max(right - left, bottom - top)
    side = extent + 2 * math.ceil(extent * MARGIN / (1 - 2 * MARGIN))
    return round((left + right - side) / 2), round((top + bottom - side) / 2), side


def resample_frame(pixels: Array, frame: Frame, side: int, fill: int = 0) -> Array:
    """uint8[side, side, ...]: what `frame` covers of `pixels`. The same grid is copied exactly."""
    # An integer reduction first bounds the padding of a long, narrow picture.
    factor = max(1, frame[2] // (8 * side))
    reduced = np.asarray(Image.fromarray(pixels).reduce(factor))
    left, top, length = (value / factor for value in frame)
    overhangs = -left, -top, left + length - reduced.shape[1], top + length - len(reduced)
    padding = math.ceil(max(0, *overhangs)) + 1
    widths = [(padding, padding)] * 2 + [(0, 0)] * (pixels.ndim - 2)
    image = Image.fromarray(np.pad(reduced, widths, constant_values=fill))
    left, top = left + padding, top + padding
    # Neither filter rings, so flat areas stay flat. Hamming is the sharper when shrinking.
    method = Image.Resampling.HAMMING if length > side else Image.Resampling.BILINEAR
    return np.array(image.resize((side, side), method, (left, top, left + length, top + length)))
