"""The moves of CSG refinement: anneal the leaves' numbers, and add, move or remove leaves."""

import math

import numpy as np

from treediff.jit.decorators import kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import (
    accept_move,
    sample_index,
    sample_normal,
    sample_range,
    sample_uniform,
)
from treediff.jit.types import Rng
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.generation import sample_leaf, sample_related_shape
from treediff.languages.csg.primitives import (
    CIRCLE,
    DIFFERENCE,
    STEP,
    UNION,
    LeafCodec,
    convert_shape,
    decode_leaf,
    encode_leaf,
    perturb_shape,
    sample_primitive,
)
from treediff.languages.csg.rasterizer import (
    combine_children,
    compute_flip_mask,
    compute_influence,
    draw_leaf,
    insert_leaf,
    remove_leaf,
    render_nodes,
)
from treediff.rendering.bitmap import (
    allocate_bitmap,
    count_common,
    find_nth_pixel,
    flip_masked,
    mark_edges,
)
from treediff.rendering.bitmap_loss import BitmapLoss, compute_loss
from treediff.rendering.shape_rows import COLUMNS, X
from treediff.syntax.tables import HOLE, RULE, ProgramArray

_MOVES_PER_LEAF = 12  # consecutive moves of one leaf, between which the tree is not rendered
PROPOSALS = 48  # random shapes evaluated for each leaf that is added


@kernel
def anneal_leaves(
    codec: LeafCodec,
    loss: BitmapLoss,
    rng: Rng,
    program: ProgramArray,
    focus: int,
    moves: int,
    temperature: float,
) -> ProgramArray:
    """Perturb the leaf at `focus`, or all leaves for -1, while `temperature` falls to 0."""
    if program[0, RULE] == HOLE:
        return program
    program, side = program.copy(), loss.ink.shape[1]
    buffers = render_nodes(codec, program, side)
    without_leaf, ink, trial_picture = (
        allocate_bitmap(side),
        allocate_bitmap(side),
        allocate_bitmap(side),
    )
    shape, row = np.zeros(COLUMNS), np.zeros(program.shape[1], np.int16)
    min_distance = max(0.6 * codec[CIRCLE, X, STEP], 0.25 * SIDE / side)
    max_distance = max(3 * min_distance, 10.0 if focus >= 0 else 5.0)
    cost = compute_loss(loss, buffers.ink[0])
    for done_moves in range(0, moves, _MOVES_PER_LEAF):
        leaf = focus if focus >= 0 else sample_leaf(rng, program)
        rule, influence, moved = program[leaf, RULE], buffers.influence[leaf], False
        flip_masked(buffers.ink[0], buffers.ink[leaf], influence, without_leaf)
        for _ in range(_MOVES_PER_LEAF):
            decode_leaf(codec, program[leaf], shape)
            distance = min_distance * (max_distance / min_distance) ** sample_uniform(rng)
            perturb_shape(rng, rule, shape, distance)
            while sample_uniform(rng) < 0.35:
                perturb_shape(rng, rule, shape, distance)
            encode_leaf(codec, rule, shape, row)
            draw_leaf(codec, row, buffers, ink)
            flip_masked(without_leaf, ink, influence, trial_picture)
            trial_cost = compute_loss(loss, trial_picture)
            cooled_temperature = temperature * (1 - done_moves / moves) ** 2
            if accept_move(rng, trial_cost - cost, cooled_temperature):
                cost, moved = trial_cost, True
                copy_vector(row, program[leaf])
        if moved and focus < 0:
            draw_leaf(codec, program[leaf], buffers, buffers.ink[leaf])
            combine_children(program, buffers)
            compute_influence(program, buffers)
    return program


@kernel
def add_leaf(
    codec: LeafCodec, loss: BitmapLoss, rng: Rng, program: ProgramArray
) -> tuple[ProgramArray, int]:
    """Insert the best of some random shapes near a wrong pixel. Return its position too, or -1."""
    side = loss.ink.shape[1]
    buffers = render_nodes(codec, program, side)
    wrong, ink, flip_mask = allocate_bitmap(side), allocate_bitmap(side), allocate_bitmap(side)
    if len(loss.missing_costs):
        mark_edges(buffers.ink[0], ink)
        flip_masked(loss.edges, loss.edges, ink, wrong)
    else:
        flip_masked(loss.ink, buffers.ink[0], buffers.ink[0], wrong)
    column, pixel_row = find_nth_pixel(wrong, sample_index(rng, count_common(wrong, wrong)))
    is_inked = buffers.ink[0, column // 64, pixel_row] >> np.uint64(column % 64) & np.uint64(1) != 0
    shape = np.zeros(COLUMNS)
    row, best_row = np.zeros(program.shape[1], np.int16), np.zeros(program.shape[1], np.int16)
    best_cost, best_node, best_operator = np.inf, 0, UNION
    for _ in range(PROPOSALS):
        size = max(8.0, 2 * codec[CIRCLE, X, STEP]) * math.exp(sample_range(rng, 0.0, 2.6))
        x = (column + 0.5) * SIDE / side + size / 6 * sample_normal(rng)
        y = (pixel_row + 0.5) * SIDE / side + size / 6 * sample_normal(rng)
        rule = sample_primitive(codec, rng, x, y, size, shape)
        if program[0, RULE] != HOLE and sample_uniform(rng) < 0.15:
            rule = sample_related_shape(codec, rng, program[sample_leaf(rng, program)], shape)
        encode_leaf(codec, rule, shape, row)
        node = sample_index(rng, len(program)) if sample_uniform(rng) < 0.5 else 0
        operator = UNION if is_inked == buffers.negative[node] else DIFFERENCE
        draw_leaf(codec, row, buffers, ink)
        compute_flip_mask(buffers, node, operator, flip_mask)
        if count_common(ink, flip_mask):
            flip_masked(buffers.ink[0], ink, flip_mask, wrong)
            cost = compute_loss(loss, wrong)
            if cost < best_cost:
                best_cost, best_node, best_operator = cost, node, operator
                copy_vector(row, best_row)
    if best_cost == np.inf:
        return program, -1
    end = buffers.end[best_node]
    leaf = 0 if program[0, RULE] == HOLE else end + 1
    return insert_leaf(program, best_node, end, best_operator, best_row), leaf


@kernel
def convert_leaf(codec: LeafCodec, rng: Rng, program: ProgramArray, leaf: int) -> ProgramArray:
    """Change `leaf` to a random kind of primitive, or perturb it if it is of that kind."""
    program, shape = program.copy(), np.zeros(COLUMNS)
    decode_leaf(codec, program[leaf], shape)
    rule = CIRCLE + sample_index(rng, len(codec) - CIRCLE)
    convert_shape(codec, rng, rule, shape)
    for _ in range(3 * (rule == program[leaf, RULE])):
        perturb_shape(rng, rule, shape, 12.0)
    encode_leaf(codec, rule, shape, program[leaf])
    return program


@kernel
def graft_leaf(
    codec: LeafCodec, loss: BitmapLoss, rng: Rng, program: ProgramArray, row: ProgramArray
) -> tuple[ProgramArray, int]:
    """Insert the leaf `row` at the node where the loss is lowest. Return its position too."""
    side = loss.ink.shape[1]
    buffers = render_nodes(codec, program, side)
    ink, flip_mask, trial_picture = (
        allocate_bitmap(side),
        allocate_bitmap(side),
        allocate_bitmap(side),
    )
    draw_leaf(codec, row, buffers, ink)
    best_cost, best_node, best_operator = np.inf, 0, UNION
    for node in range(len(program)):
        for operator in range(UNION, DIFFERENCE + 1):
            compute_flip_mask(buffers, node, operator, flip_mask)
            flip_masked(buffers.ink[0], ink, flip_mask, trial_picture)
            cost = compute_loss(loss, trial_picture) + sample_uniform(rng)
            if cost < best_cost:
                best_cost, best_node, best_operator = cost, node, operator
    end = buffers.end[best_node]
    position = 0 if program[0, RULE] == HOLE else end + 1
    return insert_leaf(program, best_node, end, best_operator, row), position


@kernel
def remove_weak_leaves(
    codec: LeafCodec, loss: BitmapLoss, program: ProgramArray, penalty: float
) -> tuple[ProgramArray, float]:
    """Remove each leaf that lowers the loss by at most `penalty`. Return the final loss too."""
    trial_picture = allocate_bitmap(loss.ink.shape[1])
    while True:
        buffers = render_nodes(codec, program, loss.ink.shape[1])
        cost = compute_loss(loss, buffers.ink[0])
        weakest, best_cost = -1, cost + penalty
        for leaf in range(len(program) if len(program) > 1 else 0):
            if program[leaf, RULE] >= CIRCLE and _is_removable(program, leaf):
                flip_masked(
                    buffers.ink[0], buffers.ink[leaf], buffers.influence[leaf], trial_picture
                )
                trial_cost = compute_loss(loss, trial_picture)
                weakest, best_cost = (
                    (leaf, trial_cost) if trial_cost <= best_cost else (weakest, best_cost)
                )
        if weakest < 0:
            return program, cost
        program = remove_leaf(program, weakest)


@kernel
def _is_removable(program: ProgramArray, leaf: int) -> bool:
    """Return whether any primitive remains once `leaf` is removed."""
    for node in range(leaf):
        if program[node, RULE] != DIFFERENCE:
            return True
    return False
