"""Fitting a list of leaves, in painting order, to a picture. The tree is solved afterwards."""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import accept_move, sample_index, sample_normal, sample_uniform
from treediff.jit.types import Array, Rng, uint32
from treediff.languages.layout.boxes import (
    BLANK,
    FILL_PAINT,
    MAX_DIGIT,
    PAINTS,
    SIZE,
    STROKE_PAINT,
    THICKNESS,
    UNIT,
    Layout,
    decode_leaf,
    decode_observed_shapes,
    get_field,
    get_position,
    set_field,
    set_position,
)
from treediff.rendering.color_raster import (
    Box,
    Canvas,
    compute_box_error,
    compute_color_distance,
    compute_pixel_box,
    get_canvas_box,
    paint_shapes,
    repaint_box,
)
from treediff.rendering.shape_rows import FILL, NO_PAINT, STROKE, WHITE
from treediff.syntax.tables import RULE, ProgramArray

_MIN_COLOR_ERROR = 50**2  # a squared distance that anti-aliasing does not explain
_FILL_GAIN, _STROKE_GAIN = 0, 1  # columns of `compute_paint_gains`


@nonallocating_kernel
def _increment_digit(layout: Layout, row: ProgramArray, role: int, change: int) -> int:
    """Add `change` to a digit, clamped to its range, and return the actual change."""
    old = get_field(layout, row, role, 0)
    set_field(layout, row, role, min(max(old + change, 0), MAX_DIGIT))
    return get_field(layout, row, role, 0) - old


@nonallocating_kernel
def perturb_leaf(layout: Layout, rng: Rng, row: ProgramArray) -> None:
    """Make one small random change to `row`."""
    choice, axis = sample_uniform(rng), sample_index(rng, 2)
    sign, sized = 1 - 2 * sample_index(rng, 2), layout.sized
    if choice < 0.4:
        steps = sign * (1 + int(abs(sample_normal(rng)) ** 2 * 1.5 * sized))
        set_position(layout, row, axis, get_position(layout, row, axis) + steps * layout.step)
    elif choice < 0.47:
        row[RULE] = layout.ellipse if row[RULE] == layout.rectangle else layout.rectangle
    elif choice < 0.56 or not sized:
        set_field(layout, row, FILL_PAINT, sample_index(rng, BLANK + sized))
    elif choice < 0.66:
        set_field(layout, row, STROKE_PAINT, sample_index(rng, BLANK + 1))
        if sample_uniform(rng) < 0.5:
            set_field(layout, row, THICKNESS, sample_index(rng, MAX_DIGIT + 1))
    elif choice < 0.78:
        _increment_digit(layout, row, THICKNESS, sign * (1 + int(sample_uniform(rng) ** 2 * 4)))
    else:  # one side usually stays fixed
        growth = _increment_digit(
            layout, row, SIZE + axis, sign * (1 + (sample_uniform(rng) < 0.2))
        )
        direction = 0 if choice < 0.83 else 1 - 2 * sample_index(rng, 2)
        set_position(
            layout, row, axis, get_position(layout, row, axis) + direction * growth * UNIT / 2
        )


@nonallocating_kernel
def _merge_boxes(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


@nonallocating_kernel
def _swap_rows(rows: Array, a: int, b: int) -> None:
    for column in range(rows.shape[1]):
        rows[a, column], rows[b, column] = rows[b, column], rows[a, column]


@nonallocating_kernel
def _reorder_leaf(leaves: ProgramArray, shapes: Array, source: int, destination: int) -> None:
    """Move a leaf from index `source` to `destination` in the painting order."""
    step = 1 if destination > source else -1
    for index in range(source, destination, step):
        _swap_rows(leaves, index, index + step)
        _swap_rows(shapes, index, index + step)


@kernel
def anneal_leaves(
    layout: Layout,
    target_canvas: Canvas,
    rng: Rng,
    leaves: ProgramArray,
    focus: int,
    moves: int,
    temperature: float,
) -> tuple[ProgramArray, float]:
    """Perturb the leaf at `focus`, or for -1 those near errors. Return the leaves and the error."""
    leaves, shapes = leaves.copy(), decode_observed_shapes(layout, leaves)
    canvas, clip = paint_shapes(shapes, layout.side), get_canvas_box(target_canvas)
    trial, old_row = canvas.copy(), np.zeros(leaves.shape[1], np.int16)
    for move in range(moves if len(leaves) else 0):
        leaf = focus if focus >= 0 else sample_index(rng, len(leaves))
        box, destination = compute_pixel_box(shapes[leaf], clip), leaf
        if (
            focus < 0
            and sample_uniform(rng) > 0.05
            and compute_box_error(canvas, target_canvas, box) < 2
        ):
            continue
        copy_vector(leaves[leaf], old_row)
        if sample_uniform(rng) < 0.06:
            destination = sample_index(rng, len(leaves))
        else:
            perturb_leaf(layout, rng, leaves[leaf])
            while sample_uniform(rng) < 0.35:
                perturb_leaf(layout, rng, leaves[leaf])
        decode_leaf(layout, leaves[leaf], shapes[leaf])
        box = _merge_boxes(box, compute_pixel_box(shapes[leaf], clip))
        _reorder_leaf(leaves, shapes, leaf, destination)
        repaint_box(trial, shapes, box)
        error_increase = compute_box_error(trial, target_canvas, box) - compute_box_error(
            canvas, target_canvas, box
        )
        if accept_move(rng, error_increase, temperature * (1 - move / moves) ** 2):
            for pixel_row in range(box[1], box[3] if box[0] < box[2] else 0):
                copy_vector(trial[pixel_row, box[0] : box[2]], canvas[pixel_row, box[0] : box[2]])
            focus = destination if focus >= 0 else focus
        else:
            _reorder_leaf(leaves, shapes, destination, leaf)
            copy_vector(old_row, leaves[leaf])
            decode_leaf(layout, old_row, shapes[leaf])
    return leaves, compute_box_error(canvas, target_canvas, clip)


@kernel
def compute_paint_gains(layout: Layout, target_canvas: Canvas, leaves: ProgramArray) -> Array:
    """Return float64[leaf, 3]: the error removed by its fill, by its stroke, and by both."""
    shapes, gains = decode_observed_shapes(layout, leaves), np.zeros((len(leaves), 3))
    canvas = paint_shapes(shapes, layout.side)
    trial = canvas.copy()
    for leaf in range(len(leaves)):
        box = compute_pixel_box(shapes[leaf], get_canvas_box(target_canvas))
        error = compute_box_error(canvas, target_canvas, box)
        for paint in range(3):
            shapes[leaf, FILL] = shapes[leaf, FILL] if paint == _STROKE_GAIN else NO_PAINT
            shapes[leaf, STROKE] = shapes[leaf, STROKE] if paint == _FILL_GAIN else NO_PAINT
            repaint_box(trial, shapes, box)
            gains[leaf, paint] = compute_box_error(trial, target_canvas, box) - error
            decode_leaf(layout, leaves[leaf], shapes[leaf])
    return gains


@nonallocating_kernel
def _find_nearest_paint(color: int) -> int:
    best = 0
    for paint in range(BLANK):
        if compute_color_distance(uint32(PAINTS[paint]), color) < compute_color_distance(
            uint32(PAINTS[best]), color
        ):
            best = paint
    return best


@kernel
def _sample_error_patch(canvas: Canvas, target_canvas: Canvas, rng: Rng) -> tuple[Box, int]:
    """Pick a wrong pixel. Return the box of its connected patch, and its target color.

    The patch is either the wrong pixels around it or the pixels of that color.
    """
    side, count = len(target_canvas), 0
    queue, visited = np.empty(side * side, np.int32), np.zeros((side, side), np.bool_)
    for row in range(side):
        for column in range(side):
            queue[count] = row * side + column
            count += (
                compute_color_distance(canvas[row, column], target_canvas[row, column])
                > _MIN_COLOR_ERROR
            )
    queue[0] = queue[sample_index(rng, count)]
    row, column = queue[0] // side, queue[0] % side
    color, by_color, count = target_canvas[row, column], sample_uniform(rng) < 0.6, 1
    box, visited[row, column] = (column, row, column + 1, row + 1), True
    by_color = by_color and compute_color_distance(color, uint32(WHITE)) > _MIN_COLOR_ERROR
    for head in range(len(queue)):
        if head == count:
            break
        row, column = queue[head] // side, queue[head] % side
        box = _merge_boxes(box, (column, row, column + 1, row + 1))
        for y in range(max(row - 1, 0), min(row + 2, side)):
            for x in range(max(column - 1, 0), min(column + 2, side)):
                if by_color:
                    is_connected = (
                        compute_color_distance(target_canvas[y, x], color) < 2 * _MIN_COLOR_ERROR
                    )
                else:
                    is_connected = (
                        compute_color_distance(target_canvas[y, x], canvas[y, x]) > _MIN_COLOR_ERROR
                    )
                if is_connected and not visited[y, x]:
                    visited[y, x], queue[count], count = True, y * side + x, count + 1
    return box, color


@kernel
def add_leaf(layout: Layout, target_canvas: Canvas, rng: Rng, leaves: ProgramArray) -> ProgramArray:
    """Append the best of several leaves that fill or outline a patch of wrong pixels."""
    canvas = paint_shapes(decode_observed_shapes(layout, leaves), layout.side)
    box, color = _sample_error_patch(canvas, target_canvas, rng)
    result = np.zeros((len(leaves) + 1, leaves.shape[1]), np.int16)
    for leaf in range(len(leaves)):
        copy_vector(leaves[leaf], result[leaf])
    row, best_row, best_increase, trial = result[-1], result[-1].copy(), np.inf, canvas.copy()
    center_paint = _find_nearest_paint(
        target_canvas[(box[1] + box[3]) // 2, (box[0] + box[2]) // 2]
    )
    for attempt in range(24 if layout.sized else 4):
        row[RULE], stroked = layout.ellipse if attempt % 2 else layout.rectangle, attempt >= 4
        thickness = sample_index(rng, MAX_DIGIT + 1)
        fill = (
            _find_nearest_paint(color)
            if attempt < 2
            else center_paint
            if attempt % 4 >= 2
            else BLANK
        )
        set_field(layout, row, FILL_PAINT, fill)
        set_field(layout, row, STROKE_PAINT, _find_nearest_paint(color) if stroked else BLANK)
        set_field(layout, row, THICKNESS, thickness)
        for axis in range(2):
            length = box[2 + axis] - box[axis] - stroked * max(thickness / 2, 1)
            set_field(layout, row, SIZE + axis, min(max(round(length / UNIT), 0), MAX_DIGIT))
            set_position(layout, row, axis, (box[axis] + box[2 + axis]) / 2)
        shapes = decode_observed_shapes(layout, result)
        shape_box = compute_pixel_box(shapes[-1], get_canvas_box(target_canvas))
        repaint_box(trial, shapes, shape_box)
        error_increase = compute_box_error(trial, target_canvas, shape_box) - compute_box_error(
            canvas, target_canvas, shape_box
        )
        if error_increase < best_increase:
            best_increase = error_increase
            copy_vector(row, best_row)
    copy_vector(best_row, row)
    return result
