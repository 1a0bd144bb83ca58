"""Color canvases: uint32[row, column] of 0xRRGGBB, painted shape by shape.

Axis-aligned rectangles with square corners have hard edges. Every other shape is anti-aliased by
its signed distance.
"""

import math

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import select_min
from treediff.jit.types import Array, float32, int32, int64, uint32
from treediff.rendering.shape_rows import (
    ANGLE,
    CORNER,
    ELLIPSE,
    FILL,
    GEOMETRY,
    HEIGHT,
    KIND,
    LINE,
    RECT,
    STROKE,
    TRIANGLE,
    WHITE,
    WIDTH,
    X,
    Y,
)
from treediff.rendering.signed_distance import compute_bounds, compute_distances

Canvas = Array
Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels. Right and bottom are exclusive."""

_RED_BLUE_MASK = uint32(0xFF00FF)
_SATURATED = 120**2  # the squared color distance at which a pixel counts as fully wrong


def pack_canvas(rgb: Array) -> Canvas:
    """Pack uint8[row, column, 3]."""
    return rgb.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)


def unpack_canvas(canvas: Canvas) -> Array:
    """Return uint8[row, column, 3]."""
    return np.stack([(canvas >> shift).astype(np.uint8) for shift in (16, 8, 0)], 2)


def scale_shapes(shapes: Array, scale: float) -> Array:
    """Scale float64[shape, COLUMNS] about the origin. An enlarged hairline becomes a stroke."""
    shapes = shapes.copy()
    shapes[:, LINE] = shapes[:, LINE].clip(1 if scale > 1 else 0) * scale
    shapes[:, X : X + GEOMETRY] *= scale
    shapes[shapes[:, KIND] != TRIANGLE, ANGLE] /= scale
    return shapes


def shift_shapes(shapes: Array, dy: float) -> Array:
    """Move float64[shape, COLUMNS] down by `dy` pixels."""
    shapes = shapes.copy()
    shapes[:, Y] += dy
    shapes[shapes[:, KIND] == TRIANGLE, Y + 2 : X + GEOMETRY : 2] += dy
    return shapes


@nonallocating_kernel
def compute_pixel_box(shape: Array, clip: Box) -> Box:
    """Return the part of `clip` that the shape and its stroke can cover."""
    left, top, right, bottom = compute_bounds(shape)
    margin = 1.0 + (shape[STROKE] >= 0) * (
        shape[LINE] * (0.5 + 2 * (shape[KIND] == TRIANGLE)) + 0.5
    )
    return (
        max(clip[0], math.floor(left - margin)), max(clip[1], math.floor(top - margin)),
        min(clip[2], math.ceil(right + margin)), min(clip[3], math.ceil(bottom + margin)),
    )  # fmt: skip


@nonallocating_kernel
def _fill_box(
    canvas: Canvas, clip: Box, left: int, top: int, right: int, bottom: int, paint: int
) -> None:
    left, right = max(left, clip[0]), min(right, clip[2])
    for row in range(max(top, clip[1]), min(bottom, clip[3]) if left < right else 0):
        pixels = canvas[row, left:right]
        for column in range(len(pixels)):
            pixels[column] = paint


@nonallocating_kernel
def compute_hard_edges(
    center: float, length: float, line: float
) -> tuple[int, int, int, int, int, int]:
    """Return the start and end pixels of a rectangle's fill, stroke and stroke hole on one axis."""
    low, high = center - length / 2, center + length / 2
    first, end = math.floor(low + 0.5), math.floor(high + 0.5)
    if not line:
        return (
            first,
            end,
            math.floor(low),
            math.floor(high) + 1,
            math.floor(low) + 1,
            math.floor(high),
        )
    outer_offset, inner_offset = 0.5 - line / 2, 0.5 + line / 2
    return (
        first,
        end,
        math.floor(low + outer_offset),
        math.floor(high + inner_offset),
        math.floor(low + inner_offset),
        math.floor(high + outer_offset),
    )


@nonallocating_kernel
def _paint_hard_rectangle(canvas: Canvas, clip: Box, shape: Array) -> None:
    x0, x1, left, right, hole_left, hole_right = compute_hard_edges(
        shape[X], shape[WIDTH], shape[LINE]
    )
    y0, y1, top, bottom, hole_top, hole_bottom = compute_hard_edges(
        shape[Y], shape[HEIGHT], shape[LINE]
    )
    if shape[FILL] >= 0:
        _fill_box(canvas, clip, x0, y0, x1, y1, int(shape[FILL]))
    if shape[STROKE] >= 0:
        paint = int(shape[STROKE])
        _fill_box(canvas, clip, left, top, right, hole_top, paint)
        _fill_box(canvas, clip, left, hole_bottom, right, bottom, paint)
        _fill_box(canvas, clip, left, top, hole_left, bottom, paint)
        _fill_box(canvas, clip, hole_right, top, right, bottom, paint)


@nonallocating_kernel
def _blend_color(old: int, paint: int, coverage: float) -> int:
    if coverage >= 1:
        return paint
    mixed = 0
    for shift in (0, 8, 16):
        old_channel = old >> shift & 255
        mixed |= int(old_channel + ((paint >> shift & 255) - old_channel) * coverage + 0.5) << shift
    return mixed


@nonallocating_kernel
def _paint_degenerate_ellipse(canvas: Canvas, box: Box, shape: Array) -> None:
    """Paint the stroke of an ellipse with one zero size. A hairline covers it twice."""
    line, paint = shape[LINE], int(shape[STROKE])
    a, b = (shape[WIDTH] or max(line, 1)) / 2, (shape[HEIGHT] or max(line, 1)) / 2
    for row in range(box[1], box[3]):
        row_coverage = min(max(min(row + 1, shape[Y] + b) - max(row, shape[Y] - b), 0), 1)
        for column in range(box[0], box[2]):
            coverage = row_coverage * min(
                max(min(column + 1, shape[X] + a) - max(column, shape[X] - a), 0), 1
            )
            if line <= 1:
                coverage = 1 - (1 - coverage * (line or 1)) ** 2
            canvas[row, column] = _blend_color(int64(canvas[row, column]), paint, coverage)


@nonallocating_kernel
def _fold_range(first: int, end: int, center: float, mirrored: bool) -> tuple[int, int, int]:
    """Return the range to evaluate on one axis, and the sum of a pixel's and its mirror's index.

    Without symmetry the sum is so large that no mirror pixel is used.
    """
    mirror = int(2 * center) - 1
    if mirrored and center * 2 == mirror + 1 and first < center < end:
        return min(first, mirror - end + 1), mirror // 2 + 1, mirror
    return first, end, 1 << 40


@kernel
def _paint_antialiased(canvas: Canvas, box: Box, shape: Array) -> None:
    """An axis-aligned shape centered on the half-pixel lattice is evaluated in one quadrant."""
    mirrored = shape[KIND] != TRIANGLE and shape[ANGLE] == 0
    left, right, mirror_x = _fold_range(box[0], box[2], shape[X], mirrored)
    top, bottom, mirror_y = _fold_range(box[1], box[3], shape[Y], mirrored)
    width = right - left
    count = (width * (bottom - top) + 15) // 16 * 16  # whole vectors, with no slow remainder
    u, v = np.zeros(count, float32), np.zeros(count, float32)
    for row in range(bottom - top):
        for column in range(width):
            u[row * width + column], v[row * width + column] = left + column + 0.5, top + row + 0.5
    compute_distances(shape, u, v)
    fill, stroke, line = int(shape[FILL]), int(shape[STROKE]), float32(shape[LINE])
    half, opacity = float32(0.5), line if line else float32(1)
    for i in range(count):  # distance and normal become the coverage of fill and stroke
        hairline = (float32(1) - abs(u[i]) / v[i]) * opacity
        u[i], v[i] = half - u[i], hairline if line <= 1 else line * half + half - abs(u[i])
    for row in range(box[1], box[3]):
        start, pixels = (min(row, mirror_y - row) - top) * width - left, canvas[row]
        for column in range(box[0], box[2]):
            index, unsigned_column = (
                np.uint64(start + min(column, mirror_x - column)),
                np.uint64(column),
            )
            if fill >= 0 and u[index] > 0:
                pixels[unsigned_column] = _blend_color(
                    int64(pixels[unsigned_column]), fill, np.float64(u[index])
                )
            if stroke >= 0 and v[index] > 0:
                pixels[unsigned_column] = _blend_color(
                    int64(pixels[unsigned_column]), stroke, np.float64(v[index])
                )


@kernel
def repaint_box(canvas: Canvas, shapes: Array, clip: Box) -> None:
    """Fill `clip` with white, and paint float64[shape, COLUMNS] `shapes` in order within it."""
    _fill_box(canvas, clip, clip[0], clip[1], clip[2], clip[3], WHITE)
    for index in range(len(shapes)):
        shape = shapes[index]
        box = compute_pixel_box(shape, clip)
        if box[0] >= box[2] or box[1] >= box[3] or max(shape[FILL], shape[STROKE]) < 0:
            continue
        if shape[KIND] == RECT and shape[ANGLE] == 0 and shape[CORNER] == 0:
            _paint_hard_rectangle(canvas, box, shape)
        elif shape[KIND] != ELLIPSE or (shape[WIDTH] > 0 and shape[HEIGHT] > 0):
            _paint_antialiased(canvas, box, shape)
        elif shape[STROKE] >= 0 and shape[WIDTH] + shape[HEIGHT] > 0:
            _paint_degenerate_ellipse(canvas, box, shape)


@nonallocating_kernel
def get_canvas_box(canvas: Canvas) -> Box:
    return 0, 0, canvas.shape[1], canvas.shape[0]


@kernel
def paint_shapes(shapes: Array, side: int) -> Canvas:
    canvas = np.empty((side, side), np.uint32)
    repaint_box(canvas, shapes, get_canvas_box(canvas))
    return canvas


@nonallocating_kernel
def compute_color_distance(a: int, b: int) -> int:
    """Return the squared Euclidean distance between two packed colors."""
    red = int32((a >> 16 & 255) - (b >> 16 & 255))
    green, blue = int32((a >> 8 & 255) - (b >> 8 & 255)), int32((a & 255) - (b & 255))
    return int32(red * red + green * green + blue * blue)


@nonallocating_kernel
def compute_box_error(a: Canvas, b: Canvas, box: Box) -> float:
    """Return about the count of wrong pixels in `box`. Each pixel's error saturates."""
    total = 0
    for row in range(box[1], box[3] if box[0] < box[2] else 0):
        first, second = a[row, box[0] : box[2]], b[row, box[0] : box[2]]
        row_total = int32(0)  # the casts keep the vectors at 32 bits
        for column in range(len(first)):
            error = compute_color_distance(first[column], second[column])
            row_total = int32(row_total + select_min(error, int32(_SATURATED)) + (error >> 4))
        total += row_total
    return total / _SATURATED


@nonallocating_kernel
def sum_squared_errors(a: Canvas, b: Canvas) -> int:
    """Sum over all pixels and channels. The canvases are at most 8,192 pixels wide."""
    total = 0
    for row in range(len(a)):
        first, second, row_total = a[row], b[row], int32(0)
        for column in range(len(first)):
            row_total = int32(row_total + compute_color_distance(first[column], second[column]))
        total += row_total
    return total


@kernel
def downsample_canvas(canvas: Canvas) -> Array:
    """Return uint8[3, side / 2, side / 2], by a box filter."""
    view = np.empty((3, len(canvas) // 2, len(canvas) // 2), np.uint8)
    for row in range(view.shape[1]):
        upper, lower = canvas[2 * row], canvas[2 * row + 1]
        red, green, blue = view[0, row], view[1, row], view[2, row]
        for column in range(len(red)):  # red and blue are summed in one word, without carries
            a, b = upper[2 * column], upper[2 * column + 1]
            c, d = lower[2 * column], lower[2 * column + 1]
            red_blue = uint32(
                (a & _RED_BLUE_MASK)
                + (b & _RED_BLUE_MASK)
                + (c & _RED_BLUE_MASK)
                + (d & _RED_BLUE_MASK)
            )
            green_sum = uint32(uint32(a + b + c + d) - red_blue)
            red[column], green[column], blue[column] = (
                red_blue >> 18,
                green_sum >> 10,
                red_blue >> 2,
            )
    return view
