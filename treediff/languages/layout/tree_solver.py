"""Finding a tree that puts given leaves at their positions, by dynamic programming on subsets."""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import sample_index
from treediff.jit.types import Array, Rng
from treediff.languages.layout.boxes import (
    ARRANGE,
    BLANK,
    DIRECTION,
    FILL_PAINT,
    GAP,
    MAX_DIGIT,
    PAINTS,
    SIZE,
    STROKE_PAINT,
    Layout,
    decode_observed_shapes,
    set_field,
    set_position,
)
from treediff.languages.layout.constraints import (
    ALONG,
    BLOCK_COLUMNS,
    CENTERS,
    FIRST,
    JOIN_GAP,
    SECOND,
    VIOLATIONS,
    count_root_violations,
    get_gap_range,
    join_blocks,
    write_leaf_block,
)
from treediff.rendering.color_raster import compute_pixel_box
from treediff.rendering.shape_rows import COLUMNS, WHITE
from treediff.syntax.tables import RULE, ProgramArray

MAX_SOLVED_LEAVES = 11  # the time triples with each leaf
_SPACER_KINDS = 2  # invisible leaves of different sizes that one run may use
_WHITE = PAINTS.index(WHITE)


@nonallocating_kernel
def make_spacer(layout: Layout, row: ProgramArray) -> None:
    """Write a leaf that occupies a layout box and draws nothing."""
    for column in range(len(row)):
        row[column] = 0
    row[RULE] = layout.rectangle
    set_field(layout, row, FILL_PAINT, BLANK if layout.sized else _WHITE)
    set_field(layout, row, STROKE_PAINT, BLANK)
    for axis in range(2):
        set_position(layout, row, axis, layout.side / 2)


@kernel
def find_overlaps(layout: Layout, leaves: ProgramArray) -> Array:
    """Return int64[leaf]: a bit set of the earlier leaves whose boxes it overlaps."""
    shapes, below = decode_observed_shapes(layout, leaves), np.zeros(len(leaves), np.int64)
    canvas = 0, 0, layout.side, layout.side
    for later in range(len(shapes) if layout.sized else 0):
        for earlier in range(later):
            left, top, right, bottom = compute_pixel_box(
                shapes[earlier], compute_pixel_box(shapes[later], canvas)
            )
            below[later] |= (left + 2 < right and top + 2 < bottom) << earlier
    return below


@nonallocating_kernel
def _merge_blocks(
    layout: Layout,
    blocks: Array,
    counts: Array,
    capacity: int,
    a: int,
    b: int,
    destination: int,
    is_root: bool,
) -> bool:
    """Join the blocks of lists `a` and `b` into list `destination`.

    Return True as soon as a join is a valid root, which is left in `blocks[-1]`.
    """
    trial = blocks[-1]
    for first in range(a * capacity, a * capacity + counts[a]):
        for second in range(b * capacity, b * capacity + counts[b]):
            for along in range(2):
                aligned_centers = (
                    blocks[first, CENTERS + 1 - along] & blocks[second, CENTERS + 1 - along]
                )
                if not aligned_centers or (
                    is_root and not aligned_centers & 1 and counts[destination] == capacity
                ):
                    continue
                for gap in range(*get_gap_range(layout)):
                    join_blocks(layout, blocks, first, second, along, gap, trial)
                    if trial[VIOLATIONS]:
                        continue
                    if is_root and not count_root_violations(trial):
                        return True
                    is_new = counts[destination] < capacity
                    for old in range(
                        destination * capacity,
                        destination * capacity + counts[destination] * is_new,
                    ):
                        is_same = True
                        for column in range(VIOLATIONS):
                            is_same = is_same and blocks[old, column] == trial[column]
                        is_new = is_new and not is_same
                    if is_new:
                        copy_vector(trial, blocks[destination * capacity + counts[destination]])
                        counts[destination] += 1
            if counts[destination] == capacity and not is_root:
                return False
    return False


@kernel
def solve_tree(
    layout: Layout, rng: Rng, leaves: ProgramArray, below: Array, max_spacers: int, capacity: int
) -> ProgramArray:
    """Return a tree of `leaves` with as few spacers as are found, or else no rows.

    `below` is the painting order to keep, as `find_overlaps` returns it. Each subset keeps
    `capacity` blocks for each spacer count. They are found in a random order, so a second run may
    succeed where one fails. Offsets are not set.
    """
    subset_count, shape = 1 << len(leaves), np.zeros(COLUMNS)
    rows = np.zeros((len(leaves) + _SPACER_KINDS, leaves.shape[1]), np.int16)
    counts = np.zeros((max_spacers + 2) * subset_count, np.int64)  # by spacer count, then subset
    blocks = np.empty((len(counts) * capacity + 1, BLOCK_COLUMNS), np.int64)
    for leaf in range(len(rows) - (not layout.sized)):
        if leaf < len(leaves):
            copy_vector(leaves[leaf], rows[leaf])
        else:
            make_spacer(layout, rows[leaf])
            for axis in range(2 * (leaf > len(leaves))):
                set_field(layout, rows[leaf], SIZE + axis, sample_index(rng, MAX_DIGIT + 1))
        list_index = 1 << leaf if leaf < len(leaves) else subset_count
        block = blocks[list_index * capacity + counts[list_index]]
        write_leaf_block(layout, rows[leaf], shape, block)
        block[SECOND], counts[list_index] = leaf, counts[list_index] + 1
    if len(leaves) == 1 and not count_root_violations(blocks[capacity]):
        return leaves
    prerequisites = np.zeros(
        subset_count, np.int64
    )  # the leaves that a subset must be painted after
    for subset in range(subset_count):
        for leaf in range(len(leaves)):
            prerequisites[subset] |= below[leaf] * (subset >> leaf & 1)
    for spacer_count in range(max_spacers + 1):
        for subset in range(subset_count):
            destination, is_root = spacer_count * subset_count + subset, subset == subset_count - 1
            part = start = sample_index(rng, subset_count) & subset
            while is_root or counts[destination] < capacity:
                rest = subset ^ part
                for part_spacers in range(0 if prerequisites[part] & rest else spacer_count + 1):
                    a, b = (
                        part_spacers * subset_count + part,
                        (spacer_count - part_spacers) * subset_count + rest,
                    )
                    if (
                        counts[a]
                        and counts[b]
                        and _merge_blocks(
                            layout, blocks, counts, capacity, a, b, destination, is_root
                        )
                    ):
                        return _build_program(
                            layout, blocks, rows, 2 * (len(leaves) + spacer_count) - 1
                        )
                part = (part - 1) & subset
                if part == start:
                    break
    return leaves[:0]


@kernel
def _build_program(
    layout: Layout, blocks: Array, leaves: ProgramArray, node_count: int
) -> ProgramArray:
    program, stack = (
        np.zeros((node_count, leaves.shape[1]), np.int16),
        np.zeros(node_count + 1, np.int64),
    )
    stack[0], depth = len(blocks) - 1, 1
    for row in program:
        depth -= 1
        block = blocks[stack[depth]]
        if block[FIRST] < 0:
            copy_vector(leaves[block[SECOND]], row)
        else:
            row[RULE] = ARRANGE
            set_field(layout, row, DIRECTION, block[ALONG])
            set_field(layout, row, GAP, block[JOIN_GAP])
            stack[depth], stack[depth + 1], depth = (
                block[SECOND],
                block[FIRST],
                depth + 2,
            )
    return program
