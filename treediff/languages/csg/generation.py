"""CSG programs for training: complex targets, and the partial programs that search visits."""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import sample_index, sample_normal, sample_range, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.primitives import (
    ARITY,
    CIRCLE,
    DIFFERENCE,
    UNION,
    LeafCodec,
    convert_shape,
    decode_leaf,
    encode_leaf,
    perturb_shape,
    sample_primitive,
)
from treediff.languages.csg.rasterizer import (
    compute_flip_mask,
    draw_leaf,
    insert_leaf,
    remove_hidden_leaves,
    remove_leaf,
    render_bitmap,
    render_nodes,
)
from treediff.rendering.bitmap import allocate_bitmap, count_common, flip_masked, mark_edges
from treediff.rendering.shape_rows import (
    ANGLE,
    COLUMNS,
    CORNER,
    ELLIPSE,
    GEOMETRY,
    HEIGHT,
    KIND,
    TRIANGLE,
    WIDTH,
    X,
    Y,
)
from treediff.syntax.tables import HOLE, RULE, ProgramArray

_MIN_VISIBLE_PIXELS = 12  # a leaf that shows fewer cannot be predicted from the picture
_MIN_SCATTERED_PIXELS = 4  # overlaps leave such slivers, and `solved` requires them
_CENTER = SIDE / 2


@nonallocating_kernel
def sample_leaf(rng: Rng, program: ProgramArray) -> int:
    """Return the position of a random leaf."""
    while True:
        node = sample_index(rng, len(program))
        if not ARITY[program[node, RULE]]:
            return node


@nonallocating_kernel
def sample_related_shape(codec: LeafCodec, rng: Rng, row: ProgramArray, shape: Array) -> int:
    """Write a mirrored, inset or shifted copy of the leaf `row` to `shape`. Return its rule."""
    rule, choice = row[RULE], sample_uniform(rng)
    decode_leaf(codec, row, shape)
    is_triangle = shape[KIND] == TRIANGLE
    if choice < 0.4:
        axis = X if choice < 0.28 else Y
        for column in range(axis, X + (GEOMETRY if is_triangle else 2), 2):
            shape[column] = SIDE - shape[column]
        shape[ANGLE] *= 1 if is_triangle else -1
    elif is_triangle:
        scale = sample_range(rng, 0.4, 0.85)
        for axis in (X, Y):
            centroid = (shape[axis] + shape[axis + 2] + shape[axis + 4]) / 3
            for column in range(axis, X + GEOMETRY, 2):
                shape[column] = centroid + scale * (shape[column] - centroid)
    elif choice < 0.8:
        inset = min(shape[WIDTH], shape[HEIGHT]) * sample_range(rng, 0.28, 0.88) ** 2
        shape[WIDTH], shape[HEIGHT] = shape[WIDTH] - inset, shape[HEIGHT] - inset
        shape[CORNER] = max(shape[CORNER] - inset / 2, 0)
        if choice > 0.7:  # a hand-drawn ring is not exactly concentric
            perturb_shape(rng, rule, shape, inset / 5)
    else:
        axis = sample_index(rng, 2)
        shape[X + axis] += shape[WIDTH + axis] * sample_range(rng, -2.0, 2.0)
    return rule


@nonallocating_kernel
def _sample_part(
    codec: LeafCodec, rng: Rng, program: ProgramArray, size: float, centered: bool, shape: Array
) -> int:
    """Write the next primitive of `program` to `shape`, and return its rule."""
    if not centered:
        x, y = sample_range(rng, -4.0, SIDE - 4.0), sample_range(rng, -4.0, SIDE - 4.0)
        rule = sample_primitive(codec, rng, x, y, size, shape)
        if rule == CIRCLE:
            shape[WIDTH] = shape[HEIGHT] = sample_range(rng, 8.0, size * (0.7 + (size > 100)))
        return rule
    if program[0, RULE] != HOLE and sample_uniform(rng) < 0.4:
        return sample_related_shape(codec, rng, program[sample_leaf(rng, program)], shape)
    x = _CENTER + 18 * sample_normal(rng) * (sample_uniform(rng) < 0.6)
    y = _CENTER + 18 * sample_normal(rng) * (sample_uniform(rng) < 0.75)
    rule = sample_primitive(
        codec, rng, x, y, size * (1 if sample_uniform(rng) < 0.6 else 0.5), shape
    )
    if program[0, RULE] == HOLE:
        rule = sample_primitive(codec, rng, _CENTER, y, 1.2 * size, shape)
    if shape[KIND] == ELLIPSE and 0.92 < shape[WIDTH] / shape[HEIGHT] < 1.08:
        return CIRCLE
    return rule


@kernel
def resample_leaves(codec: LeafCodec, rng: Rng, program: ProgramArray) -> ProgramArray:
    """Return the same tree with random leaves whose centers are on the canvas."""
    program, shape = program.copy(), np.zeros(COLUMNS)
    for row in program:
        if row[RULE] >= CIRCLE:
            x, y = sample_range(rng, 16.0, SIDE - 16.0), sample_range(rng, 16.0, SIDE - 16.0)
            encode_leaf(codec, sample_primitive(codec, rng, x, y, 96.0, shape), shape, row)
    return program


@kernel
def generate_program(
    codec: LeafCodec, rng: Rng, column_count: int, count: int, centered: bool
) -> ProgramArray:
    """Return a program of up to `count` primitives that are all visible.

    With `centered` they form one object that fills the canvas. Otherwise they are scattered, and
    smaller when there are many.
    """
    size = (
        72.0
        if centered
        else 124.0
        if count < 11 and sample_uniform(rng) < 0.8
        else sample_range(rng, 64.0, 100.0)
    )
    nesting_probability = 0.0 if sample_uniform(rng) < 0.5 else 0.3
    candidate_count = 1 if centered else 1 + sample_index(rng, 3)
    program = np.zeros((1, column_count), np.int16)
    shape, row, best_row = (
        np.zeros(COLUMNS),
        np.zeros(column_count, np.int16),
        np.zeros(column_count, np.int16),
    )
    ink, flip_mask = allocate_bitmap(SIDE), allocate_bitmap(SIDE)
    trial_picture, edges = allocate_bitmap(SIDE), allocate_bitmap(SIDE)
    for _ in range(count):
        buffers = render_nodes(codec, program, SIDE)
        best_length, best_node, best_operator, visible_count = -1, 0, UNION, 0
        for _ in range(12):
            rule = _sample_part(codec, rng, program, size, centered, shape)
            encode_leaf(codec, rule, shape, row)
            node = (
                sample_index(rng, len(program)) if sample_uniform(rng) < nesting_probability else 0
            )
            operator = UNION if sample_uniform(rng) < 0.5 else DIFFERENCE
            draw_leaf(codec, row, buffers, ink)
            compute_flip_mask(buffers, node, operator, flip_mask)
            if count_common(ink, flip_mask) < 3 * _MIN_VISIBLE_PIXELS:
                continue
            flip_masked(buffers.ink[0], ink, flip_mask, trial_picture)
            mark_edges(trial_picture, edges)
            length, visible_count = count_common(edges, edges), visible_count + 1
            if length > best_length and length:
                best_length, best_node, best_operator = length, node, operator
                copy_vector(row, best_row)
            if visible_count == candidate_count:
                break
        if best_length > 0:
            program = insert_leaf(
                program, best_node, buffers.end[best_node], best_operator, best_row
            )
    min_pixels = _MIN_VISIBLE_PIXELS if centered else _MIN_SCATTERED_PIXELS
    program = remove_hidden_leaves(codec, program, min_pixels)
    return fit_to_canvas(codec, rng, program) if centered and program[0, RULE] != HOLE else program


@kernel
def fit_to_canvas(codec: LeafCodec, rng: Rng, program: ProgramArray) -> ProgramArray:
    """Center and scale the drawing, as cropping does to a picture."""
    bitmap = render_bitmap(codec, program, SIDE)
    top, bottom, left, right = SIDE, 0, SIDE, 0
    for word in range(len(bitmap)):
        columns = np.uint64(0)
        for row in range(SIDE):
            columns |= bitmap[word, row]
            if bitmap[word, row]:
                top, bottom = min(top, row), max(bottom, row + 1)
        for bit in range(64):
            if columns >> np.uint64(bit) & np.uint64(1):
                left, right = min(left, 64 * word + bit), max(right, 64 * word + bit + 1)
    fill_fraction = (
        sample_range(rng, 0.85, 0.91)
        if sample_uniform(rng) < 0.85
        else sample_range(rng, 0.5, 1.05)
    )
    scale = min(fill_fraction * SIDE / max(right - left, bottom - top), 6.0)
    program, shape = program.copy(), np.zeros(COLUMNS)
    for node in range(len(program)):
        if program[node, RULE] >= CIRCLE:
            decode_leaf(codec, program[node], shape)
            is_triangle = shape[KIND] == TRIANGLE
            for column in range(X, X + (GEOMETRY if is_triangle else 2), 2):
                shape[column] = _CENTER + scale * (shape[column] - (left + right) / 2)
                shape[column + 1] = _CENTER + scale * (shape[column + 1] - (top + bottom) / 2)
            for column in (WIDTH, HEIGHT, CORNER):
                shape[column] *= 1 if is_triangle else scale
            encode_leaf(codec, program[node, RULE], shape, program[node])
    return program


@kernel
def corrupt_program(
    codec: LeafCodec, rng: Rng, target_program: ProgramArray, offset: float, jitter: float
) -> ProgramArray:
    """Remove, displace, add and reorder leaves.

    A displaced leaf moves by about `offset` pixels, and every other one by about `jitter`.
    """
    program, shape, row = (
        target_program.copy(),
        np.zeros(COLUMNS),
        np.zeros(target_program.shape[1], np.int16),
    )
    leaf_count = (len(target_program) + 1) // 2
    kept_count = min(int(sample_range(rng, 0.4, 1.12 * leaf_count + 0.9)), leaf_count)
    while program[0, RULE] != HOLE and (len(program) + 1) // 2 > kept_count:
        reduced = remove_leaf(program, sample_leaf(rng, program))
        if (len(reduced) + 1) // 2 >= kept_count or sample_uniform(rng) < 0.1:
            program = reduced
    offset_probability = sample_uniform(rng) ** 2 * min(0.7, 3 / max(kept_count, 1))
    for node in range(len(program)):
        rule = program[node, RULE]
        if rule >= CIRCLE:
            decode_leaf(codec, program[node], shape)
            is_displaced = sample_uniform(rng) < offset_probability
            if is_displaced and sample_uniform(rng) < 0.15:
                rule = CIRCLE + sample_index(rng, len(codec) - CIRCLE)
                convert_shape(codec, rng, rule, shape)
            for _ in range(3):
                perturb_shape(
                    rng, rule, shape, offset * sample_uniform(rng) * 1.5 if is_displaced else jitter
                )
            encode_leaf(codec, rule, shape, program[node])
    while program[0, RULE] != HOLE and sample_uniform(rng) < 0.3:
        leaf, negative = sample_leaf(rng, program), sample_uniform(rng) < 0.5
        if sample_uniform(rng) < 0.5:
            negative = render_nodes(codec, program, SIDE).negative[leaf]
            copy_vector(program[leaf], row)
            program = remove_leaf(program, leaf)
        else:
            x, y = sample_range(rng, 0.0, 1.0 * SIDE), sample_range(rng, 0.0, 1.0 * SIDE)
            encode_leaf(
                codec,
                sample_primitive(codec, rng, x, y, sample_range(rng, 24.0, 90.0), shape),
                shape,
                row,
            )
        buffers = render_nodes(codec, program, SIDE)
        node = sample_index(rng, len(program)) if sample_uniform(rng) < 0.4 else 0
        operator = UNION if negative == buffers.negative[node] else DIFFERENCE
        program = insert_leaf(program, node, buffers.end[node], operator, row)
    return remove_hidden_leaves(codec, program, 1)
