"""The constraints that put each shape at its hidden position.

A TinySVG offset moves a shape by multiples of 6 px, so the tree must match each position modulo 6
px. Rainbow has no offsets, so its tree must match them exactly. A subtree is summarized by a block:
the size of its box, and for each axis a bit set of the centers from which all its shapes reach
their positions. Bit 0 is the center of the canvas.
"""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.types import Array
from treediff.languages.layout.boxes import (
    ARRANGE,
    DIRECTION,
    GAP,
    MAX_DIGIT,
    OFFSET,
    UNIT,
    Layout,
    compute_centers,
    decode_leaf,
    get_box_length,
    get_position,
    set_field,
)
from treediff.languages.layout.config import RAINBOW_GAP
from treediff.rendering.color_raster import compute_hard_edges
from treediff.rendering.shape_rows import COLUMNS, FILL, KIND, LINE, RECT, STROKE, WHITE, WIDTH, X
from treediff.syntax.tables import HOLE, RULE, ProgramArray
from treediff.syntax.trees import compute_subtree_ends

# The columns of a block. LENGTH and CENTERS are pairs. FIRST and SECOND index the joined blocks.
LENGTH, CENTERS, VIOLATIONS, FIRST, SECOND, ALONG, JOIN_GAP, BLOCK_COLUMNS = 0, 2, 4, 5, 6, 7, 8, 9
# The network's hints: a violation across a node's direction, along it, or of the root's center.
HINT_COUNT = 4
_ACROSS, _ALONG, _OFF_CENTER = 0, 1, 2
_BLOCKS_PER_NODE = 12
_RAINBOW_PERIOD = 60  # bits. More positions than a Rainbow program spans


@nonallocating_kernel
def get_period(layout: Layout) -> int:
    """Return the number of bits in a set of centers."""
    return round(UNIT / layout.step) if layout.sized else _RAINBOW_PERIOD


@nonallocating_kernel
def shift_centers(layout: Layout, centers: int, pixels: float) -> int:
    """Rotate a bit set of centers by a distance in pixels."""
    count = get_period(layout)
    steps = round(pixels / layout.step) % count
    return (centers & (1 << count - steps) - 1) << steps | centers >> count - steps


@nonallocating_kernel
def write_leaf_block(layout: Layout, row: ProgramArray, shape: Array, block: Array) -> None:
    """An invisible leaf may be anywhere, and a hard edge is the same for some half-pixel shifts."""
    decode_leaf(layout, row, shape)
    is_invisible = max(shape[FILL], shape[STROKE]) < 0 or (
        not layout.sized and shape[FILL] == WHITE
    )
    for axis in range(2):
        center, length, centers = shape[X + axis], shape[WIDTH + axis], 0
        edges = compute_hard_edges(center, length, shape[LINE])
        for shift in (-0.5, 0.0, 0.5):
            moved = compute_hard_edges(center + shift, length, shape[LINE])
            is_same = moved[2:] == edges[2:] if shape[STROKE] >= 0 else moved[:2] == edges[:2]
            if not shift or (is_same and shape[KIND] == RECT):
                centers |= shift_centers(layout, 1, center + shift - layout.side / 2)
        block[LENGTH + axis] = get_box_length(layout, row, axis)
        block[CENTERS + axis] = (1 << get_period(layout)) - 1 if is_invisible else centers
    block[VIOLATIONS], block[FIRST] = 0, -1


@nonallocating_kernel
def get_gap_range(layout: Layout) -> tuple[int, int]:
    return (0, MAX_DIGIT + 1) if layout.sized else (RAINBOW_GAP, RAINBOW_GAP + 1)


@nonallocating_kernel
def join_blocks(
    layout: Layout, blocks: Array, first: int, second: int, along: int, gap: int, out: Array
) -> None:
    """If the blocks have no common center on an axis, count a violation and take the union."""
    a, b, across = blocks[first], blocks[second], 1 - along
    centers_from_a = shift_centers(layout, a[CENTERS + along], (gap + b[LENGTH + along]) / 2)
    centers_from_b = shift_centers(layout, b[CENTERS + along], -(gap + a[LENGTH + along]) / 2)
    aligned_centers = a[CENTERS + across] & b[CENTERS + across]
    out[LENGTH + along] = a[LENGTH + along] + gap + b[LENGTH + along]
    out[LENGTH + across] = max(a[LENGTH + across], b[LENGTH + across])
    out[CENTERS + along] = centers_from_a & centers_from_b or centers_from_a | centers_from_b
    out[CENTERS + across] = aligned_centers or a[CENTERS + across] | b[CENTERS + across]
    out[VIOLATIONS] = (
        a[VIOLATIONS]
        + b[VIOLATIONS]
        + 2 * (centers_from_a & centers_from_b == 0)
        + (aligned_centers == 0)
    )
    out[FIRST], out[SECOND], out[ALONG], out[JOIN_GAP] = first, second, along, gap


@nonallocating_kernel
def count_root_violations(block: Array) -> int:
    return block[VIOLATIONS] + (block[CENTERS] & 1 == 0) + (block[CENTERS + 1] & 1 == 0)


@kernel
def solve_gaps(layout: Layout, program: ProgramArray) -> tuple[ProgramArray, int, Array]:
    """Return the tree with its best gaps, the violation count, and float32[node, hint] hints."""
    program, hints = program.copy(), np.zeros((len(program), HINT_COUNT), np.float32)
    if program[0, RULE] == HOLE:
        return program, 0, hints
    blocks = np.zeros((len(program) * _BLOCKS_PER_NODE + 1, BLOCK_COLUMNS), np.int64)
    block_counts, end = np.ones(len(program), np.int64), compute_subtree_ends(layout.arity, program)
    first_block, shape, trial = (
        np.arange(len(program)) * _BLOCKS_PER_NODE,
        np.zeros(COLUMNS),
        blocks[-1],
    )
    root = 0
    while program[root, RULE] == layout.move:
        root += 1
    for node in range(len(program) - 1, -1, -1):
        rule = program[node, RULE]
        if rule == layout.move:
            first_block[node], block_counts[node] = first_block[node + 1], block_counts[node + 1]
        elif rule != ARRANGE:
            write_leaf_block(layout, program[node], shape, blocks[first_block[node]])
        else:
            second_child, along = (
                end[node + 1],
                program[node, layout.columns[ARRANGE, DIRECTION]],
            )
            block_counts[node], min_violations = 0, 1 << 30
            for gap in range(*get_gap_range(layout)):
                for first in range(
                    first_block[node + 1], first_block[node + 1] + block_counts[node + 1]
                ):
                    for second in range(
                        first_block[second_child],
                        first_block[second_child] + block_counts[second_child],
                    ):
                        join_blocks(layout, blocks, first, second, along, gap, trial)
                        violations = (
                            count_root_violations(trial) if node == root else trial[VIOLATIONS]
                        )
                        if violations < min_violations:
                            min_violations, block_counts[node] = violations, 0
                        if violations == min_violations and block_counts[node] < _BLOCKS_PER_NODE:
                            copy_vector(trial, blocks[first_block[node] + block_counts[node]])
                            block_counts[node] += 1
    chosen = np.full(len(program), first_block[0])
    for node in range(len(program)):
        block = blocks[chosen[node]]
        if program[node, RULE] == layout.move:
            chosen[node + 1] = chosen[node]
        elif program[node, RULE] == ARRANGE:
            set_field(layout, program[node], GAP, block[JOIN_GAP])
            chosen[node + 1], chosen[end[node + 1]] = block[FIRST], block[SECOND]
            own_violations = (
                block[VIOLATIONS]
                - blocks[block[FIRST], VIOLATIONS]
                - blocks[block[SECOND], VIOLATIONS]
            )
            hints[node, _ACROSS], hints[node, _ALONG] = own_violations % 2, own_violations // 2
    for axis in range(2):
        hints[0, _OFF_CENTER + axis] = blocks[first_block[0], CENTERS + axis] & 1 == 0
    return program, count_root_violations(blocks[first_block[0]]), hints


@kernel
def solve_offsets(layout: Layout, program: ProgramArray) -> ProgramArray:
    """Set offsets that bring each shape within 3 px of its position, adding Move where needed."""
    if not layout.sized or program[0, RULE] == HOLE:
        return program
    without_moves, count = np.zeros(program.shape, np.int16), 0
    for row in program:
        if row[RULE] != layout.move:
            copy_vector(row, without_moves[count])
            for axis in range(2):
                set_field(layout, without_moves[count], OFFSET + axis, MAX_DIGIT)
            count += 1
    centers, shape = compute_centers(layout, without_moves[:count]), np.zeros(COLUMNS)
    result, length, remaining_steps = (
        np.zeros((8 * count, program.shape[1]), np.int16),
        0,
        np.zeros(2, np.int64),
    )
    for node in range(count):
        row, moves = without_moves[node], 0
        if row[RULE] != ARRANGE:
            decode_leaf(layout, row, shape)
            for axis in range(2):
                steps = round((get_position(layout, row, axis) - centers[node, axis]) / UNIT)
                remaining_steps[axis] = steps * (max(shape[FILL], shape[STROKE]) >= 0)
                moves = min(max(moves, (abs(remaining_steps[axis]) - 1) // MAX_DIGIT), 7)
        for depth in range(moves + 1):
            if depth == moves:
                copy_vector(row, result[length])
            else:
                result[length, RULE] = layout.move
            for axis in range(2 * (row[RULE] != ARRANGE)):
                steps = min(max(remaining_steps[axis], -MAX_DIGIT), MAX_DIGIT)
                set_field(layout, result[length], OFFSET + axis, steps + MAX_DIGIT)
                remaining_steps[axis] -= steps
            length += 1
    return result[:length]
