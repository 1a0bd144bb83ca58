"""Bitmaps of one ink, 64 pixels to a word. A convex shape is one span in each row.

A bitmap of n x n pixels is uint64[word, row], so that loops run down the rows and vectorize. Bit k
of word w is the pixel in column 64 w + k.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import count_set_bits, select_max, select_min
from treediff.jit.types import Array, float32, int64
from treediff.rendering.shape_rows import (
    ANGLE,
    CORNER,
    ELLIPSE,
    HEIGHT,
    KIND,
    TRIANGLE,
    WIDTH,
    X,
    Y,
)
from treediff.rendering.signed_distance import compute_triangle_edge

Bitmap = Array
_LEFT, _RIGHT = 0, 1  # the rows of a span array


class SpanBuffers(NamedTuple):
    shape_spans: Array  # float32[2, row]: the left and right end of the shape in each row
    part_spans: Array  # the same for one part of a rounded rectangle
    columns: Array  # int64[2, row]: the first column inside, and the first past it


_ALL, _NONE, _1, _63 = uint64(2**64 - 1), uint64(0), uint64(1), uint64(63)
_FAR = float32(1e6)
_EDGE_INSET = 2e-4  # pixels. Straight edges move inward, so a center on one is outside
_MIN_SLOPE = 1e-7  # replaces a zero slope, so that horizontal edges need no special case


def pack_bitmap(mask: Array) -> Bitmap:
    """Pack bool[side, side]."""
    padded = np.pad(mask.astype(bool), ((0, 0), (0, -mask.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, 1, "little").view(uint64).T)


def unpack_bitmap(bitmap: Bitmap) -> Array:
    """Return bool[side, side]."""
    rows = np.ascontiguousarray(bitmap.T).view(np.uint8)
    return np.unpackbits(rows, 1, len(rows), "little").view(bool)


@nonallocating_kernel
def _compute_ellipse_spans(
    x: float, y: float, a: float, b: float, cos: float, sin: float, spans: Array
) -> None:
    """Write float32[2, row] `spans` for the ellipse at (x, y) with semi-axes `a` and `b`."""
    half_height_squared = a * a * sin * sin + b * b * cos * cos
    slope, span_scale = (
        float32((a * a - b * b) * sin * cos / half_height_squared),
        float32(a * b / half_height_squared),
    )
    x, y, half_height_squared, left, right = (
        float32(x),
        float32(y - 0.5),
        float32(half_height_squared),
        spans[_LEFT],
        spans[_RIGHT],
    )
    for row in range(len(left)):
        dy = float32(np.int32(row)) - y
        discriminant = half_height_squared - dy * dy
        center, half_span = (
            x + slope * dy,
            span_scale * math.sqrt(select_max(discriminant, float32(0))),
        )
        left[row] = center - half_span if discriminant > 0 else _FAR
        right[row] = center + half_span if discriminant > 0 else -_FAR


@nonallocating_kernel
def _compute_rect_spans(
    x: float, y: float, a: float, b: float, cos: float, sin: float, spans: Array
) -> None:
    """Write the spans of a rectangle with half sizes `a` and `b`: the intersection of two slabs."""
    cos, sin = (
        cos if abs(cos) > _MIN_SLOPE else _MIN_SLOPE,
        sin if abs(sin) > _MIN_SLOPE else _MIN_SLOPE,
    )
    slope_a, half_a = float32(-sin / cos), float32((a - _EDGE_INSET) / abs(cos))
    slope_b, half_b = float32(cos / sin), float32((b - _EDGE_INSET) / abs(sin))
    x, y, left, right = float32(x), float32(y - 0.5), spans[_LEFT], spans[_RIGHT]
    for row in range(len(left)):
        dy = float32(np.int32(row)) - y
        first = select_max(slope_a * dy - half_a, slope_b * dy - half_b)
        last = select_min(slope_a * dy + half_a, slope_b * dy + half_b)
        left[row] = x + first if first < last else _FAR
        right[row] = x + last if first < last else -_FAR


@nonallocating_kernel
def _compute_triangle_spans(shape: Array, scale: float, spans: Array) -> None:
    left, right = spans[_LEFT], spans[_RIGHT]
    for row in range(len(left)):
        left[row], right[row] = -_FAR, _FAR
    for vertex in range(3):
        a, b, c = compute_triangle_edge(shape, vertex)
        a, c = a if abs(a) > _MIN_SLOPE else _MIN_SLOPE, c * scale + _EDGE_INSET
        slope, origin_row = float32(-b / a), float32(-c / b - 0.5 if abs(b) > abs(a) else 0)
        start, bound = float32(-(c + b * (origin_row + 0.5)) / a), right if a > 0 else left
        sign = float32(1 if a > 0 else -1)
        for row in range(len(bound)):
            crossing = sign * (start + slope * (float32(np.int32(row)) - origin_row))
            bound[row] = sign * select_min(sign * bound[row], select_max(crossing, -_FAR))


@nonallocating_kernel
def _merge_spans(spans: Array, part: Array) -> None:
    """Extend `spans` to include the spans in `part`."""
    left, right, part_left, part_right = spans[_LEFT], spans[_RIGHT], part[_LEFT], part[_RIGHT]
    for row in range(len(left)):  # `select_min` would compile to a slow masked store
        left[row], right[row] = min(left[row], part_left[row]), max(right[row], part_right[row])


@kernel
def allocate_span_buffers(side: int) -> SpanBuffers:
    spans, part_spans = np.zeros((2, side), float32), np.zeros((2, side), float32)
    return SpanBuffers(spans, part_spans, np.zeros((2, side), np.int64))


@kernel
def allocate_bitmap(side: int) -> Bitmap:
    """Return an uninitialized bitmap."""
    return np.empty(((side + 63) // 64, side), np.uint64)


@nonallocating_kernel
def fill_shape(shape: Array, scale: float, buffers: SpanBuffers, out: Bitmap) -> None:
    """Set `out` to the pixels whose centers are inside `shape` scaled by `scale`."""
    spans, part_spans = buffers.shape_spans, buffers.part_spans
    x, y = shape[X] * scale, shape[Y] * scale
    a, b = shape[WIDTH] * scale / 2, shape[HEIGHT] * scale / 2
    radians, radius = math.radians(shape[ANGLE]), min(shape[CORNER] * scale, a, b)
    cos, sin = (math.cos(radians), math.sin(radians)) if radians else (1.0, 0.0)
    if shape[KIND] == TRIANGLE:
        _compute_triangle_spans(shape, scale, spans)
    elif a <= 0 or b <= 0:
        _compute_rect_spans(x, y, -1.0, -1.0, 1.0, 1.0, spans)
    elif shape[KIND] == ELLIPSE:
        _compute_ellipse_spans(x, y, a, b, cos, sin, spans)
    else:
        _compute_rect_spans(x, y, a, b - radius, cos, sin, spans)
        if radius > 0:
            _compute_rect_spans(x, y, a - radius, b, cos, sin, part_spans)
            _merge_spans(spans, part_spans)
            for u in (radius - a, a - radius):
                for v in (radius - b, b - radius):
                    _compute_ellipse_spans(
                        x + u * cos - v * sin,
                        y + u * sin + v * cos,
                        radius,
                        radius,
                        1.0,
                        0.0,
                        part_spans,
                    )
                    _merge_spans(spans, part_spans)
    left, right, first, end = (
        spans[_LEFT],
        spans[_RIGHT],
        buffers.columns[_LEFT],
        buffers.columns[_RIGHT],
    )
    for row in range(len(left)):
        first[row] = np.int32(np.floor(select_min(left[row], _FAR) + float32(0.5)))
        end[row] = np.int32(np.ceil(select_min(right[row], float32(len(left))) - float32(0.5)))
    for word in range(len(out)):
        words = out[word]
        for row in range(len(words)):
            words[row] = _mask_from_column(first[row] - 64 * word) & ~_mask_from_column(
                end[row] - 64 * word
            )


@nonallocating_kernel
def _mask_from_column(column: int) -> uint64:
    """Return a word with the bits from `column` on set. `column` may be outside 0 to 63."""
    return (_ALL << uint64(column) if uint64(column) < uint64(64) else _NONE) | uint64(column >> 63)


@nonallocating_kernel
def mark_edges(bitmap: Bitmap, out: Bitmap) -> None:
    """Set `out` to the pixels on both sides of each edge. The canvas border is not an edge."""
    rows = bitmap.shape[1]
    for word in range(len(bitmap)):
        words, edge_words = bitmap[word], out[word]
        left_words, right_words = bitmap[max(word - 1, 0)], bitmap[min(word + 1, len(bitmap) - 1)]
        inside = _ALL >> uint64(64 - min(64, rows - 64 * word))
        has_left = inside if word else inside & ~_1
        has_right = inside if word + 1 < len(bitmap) else inside >> _1
        for row in range(rows):
            left, right = (
                words[row] << _1 | left_words[row] >> _63,
                words[row] >> _1 | right_words[row] << _63,
            )
            edge_words[row] = (words[row] ^ left) & has_left | (words[row] ^ right) & has_right
        for row in range(rows - 1):
            edge_words[row] |= words[row] ^ words[row + 1]
        for row in range(rows - 1):
            edge_words[row + 1] |= words[row] ^ words[row + 1]


@nonallocating_kernel
def dilate_once(bitmap: Bitmap, out: Bitmap) -> None:
    """Set `out` to `bitmap` with the four neighbors of each pixel added."""
    rows = bitmap.shape[1]
    for word in range(len(bitmap)):
        words, dilated = bitmap[word], out[word]
        left_words, right_words = bitmap[max(word - 1, 0)], bitmap[min(word + 1, len(bitmap) - 1)]
        left_mask, right_mask = _ALL if word else _NONE, _ALL if word + 1 < len(bitmap) else _NONE
        for row in range(rows):
            carried = left_words[row] >> _63 & left_mask | right_words[row] << _63 & right_mask
            dilated[row] = words[row] | words[row] << _1 | words[row] >> _1 | carried
        for row in range(rows - 1):
            dilated[row] |= words[row + 1]
        for row in range(rows - 1):
            dilated[row + 1] |= words[row]


def compute_edges(bitmap: Bitmap) -> Bitmap:
    edges = np.empty_like(bitmap)
    mark_edges(bitmap, edges)
    return edges


def dilate_bitmap(bitmap: Bitmap, radius: int) -> Bitmap:
    for _ in range(radius):
        bitmap, previous = np.empty_like(bitmap), bitmap
        dilate_once(previous, bitmap)
    return bitmap


@nonallocating_kernel
def count_common(a: Bitmap, b: Bitmap) -> int:
    """Count the pixels that are set in both."""
    count = 0
    for word in range(len(a)):
        first, second = a[word], b[word]
        for row in range(len(first)):
            count += count_set_bits(first[row] & second[row])
    return count


@nonallocating_kernel
def flip_masked(base: Bitmap, flips: Bitmap, mask: Bitmap, out: Bitmap) -> None:
    """Set `out` to `base ^ (flips & mask)`."""
    for word in range(len(base)):
        old, a, b, new = base[word], flips[word], mask[word], out[word]
        for row in range(len(old)):
            new[row] = old[row] ^ a[row] & b[row]


@nonallocating_kernel
def downsample_bitmap(bitmap: Bitmap, out: Array) -> None:
    """Box-filter into uint8[side / 2, side / 2] `out`, 252 for full. `side` is a multiple of 64."""
    pairs = uint64(0x5555555555555555)
    for row in range(len(out)):
        for word in range(len(bitmap)):
            upper, lower = bitmap[word, 2 * row], bitmap[word, 2 * row + 1]
            upper = (upper & pairs) + (upper >> _1 & pairs)
            lower = (lower & pairs) + (lower >> _1 & pairs)
            pixels = out[row, 32 * word : 32 * word + 32]
            for column in range(32):
                shift = uint64(2 * column)
                pixels[column] = uint64(63) * (
                    (upper >> shift & uint64(3)) + (lower >> shift & uint64(3))
                )


@nonallocating_kernel
def count_per_cell(bitmap: Bitmap, out: Array) -> int:
    """Add each 8 x 8 cell's pixel count to `out[cell]`, and return the total."""
    total, grid_size = 0, bitmap.shape[1] // 8
    for word in range(len(bitmap)):
        for row in range(bitmap.shape[1]):
            for byte in range(8 if bitmap[word, row] else 0):
                count = count_set_bits(bitmap[word, row] >> uint64(8 * byte) & uint64(255))
                out[row // 8 * grid_size + 8 * word + byte] += count
                total += count
    return total


@nonallocating_kernel
def find_nth_pixel(bitmap: Bitmap, index: int) -> tuple[int, int]:
    """Return the column and row of the set pixel with this `index` among them."""
    for word in range(len(bitmap)):
        for row in range(bitmap.shape[1]):
            count = count_set_bits(bitmap[word, row])
            if index < count:
                for column in range(64):
                    index -= int64(bitmap[word, row] >> uint64(column) & _1)
                    if index < 0:
                        return 64 * word + column, row
            index -= count
    return 0, 0
