"""Rendering a CSG tree to bitmaps, with the pixels that each node influences."""

from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.types import Array
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.primitives import (
    ARITY,
    CIRCLE,
    DIFFERENCE,
    UNION,
    LeafCodec,
    decode_leaf,
)
from treediff.rendering.bitmap import (
    Bitmap,
    SpanBuffers,
    allocate_bitmap,
    allocate_span_buffers,
    count_common,
    downsample_bitmap,
    fill_shape,
    mark_edges,
)
from treediff.rendering.bitmap_loss import BitmapLoss, compute_loss
from treediff.rendering.shape_rows import BLACK, COLUMNS, FILL, NO_PAINT, NODE, STROKE
from treediff.syntax.tables import HOLE, MAX_PRIMITIVES, RULE, ProgramArray
from treediff.syntax.trees import (
    append_rows,
    compute_subtree_ends,
    find_subtree_end,
    write_subtree_ends,
)

INK_CHANNEL, EDGE_CHANNEL = 0, 1  # of the network's view


class RenderBuffers(NamedTuple):
    """A rendered program. A change to a node's ink flips the picture within its `influence`."""

    ink: Array  # Bitmap[node]: the picture of its subtree
    influence: Array  # Bitmap[node]: the pixels at which the whole picture depends on it
    end: Array  # int64[node]: the position just past its subtree
    negative: Array  # bool[node]: whether its ink is subtracted from the picture
    shape: Array  # float64[COLUMNS]: the leaf being drawn
    spans: SpanBuffers


@kernel
def allocate_buffers(node_count: int, side: int) -> RenderBuffers:
    bitmaps = np.empty((2 * node_count, (side + 63) // 64, side), np.uint64)
    end, negative = np.zeros(node_count, np.int64), np.zeros(node_count, np.bool_)
    shape, spans = np.zeros(COLUMNS), allocate_span_buffers(side)
    return RenderBuffers(bitmaps[:node_count], bitmaps[node_count:], end, negative, shape, spans)


@nonallocating_kernel
def draw_leaf(codec: LeafCodec, row: ProgramArray, buffers: RenderBuffers, out: Bitmap) -> None:
    decode_leaf(codec, row, buffers.shape)
    fill_shape(buffers.shape, out.shape[1] / SIDE, buffers.spans, out)


@nonallocating_kernel
def combine_children(program: ProgramArray, buffers: RenderBuffers) -> None:
    """Compute each operator's ink from the leaves' ink."""
    ink = buffers.ink
    for node in range(len(program) - 1, -1, -1):
        if ARITY[program[node, RULE]]:
            second = buffers.end[node + 1]
            for word in range(ink.shape[1]):
                a, b, out = ink[node + 1, word], ink[second, word], ink[node, word]
                if program[node, RULE] == UNION:
                    for row in range(len(out)):
                        out[row] = a[row] | b[row]
                else:
                    for row in range(len(out)):
                        out[row] = a[row] & ~b[row]


@nonallocating_kernel
def draw_program(codec: LeafCodec, program: ProgramArray, buffers: RenderBuffers) -> None:
    """Set `buffers.end` and `buffers.ink`."""
    write_subtree_ends(ARITY, program, buffers.end)
    for node in range(len(program)):
        if not ARITY[program[node, RULE]]:
            draw_leaf(codec, program[node], buffers, buffers.ink[node])
    combine_children(program, buffers)


@nonallocating_kernel
def compute_influence(program: ProgramArray, buffers: RenderBuffers) -> None:
    """Set `buffers.influence` and `buffers.negative` from `buffers.ink`."""
    ink, influence, negative = buffers.ink, buffers.influence, buffers.negative
    for word in range(ink.shape[1]):
        for row in range(ink.shape[2]):
            influence[0, word, row] = ~np.uint64(0)
    for node in range(len(program)):
        if ARITY[program[node, RULE]]:
            first, second = node + 1, buffers.end[node + 1]
            subtracts = program[node, RULE] == DIFFERENCE
            negative[first], negative[second] = negative[node], negative[node] != subtracts
            invert = np.uint64(0) if subtracts else ~np.uint64(0)
            for word in range(ink.shape[1]):
                parent, a, b = influence[node, word], ink[first, word], ink[second, word]
                first_out, second_out = influence[first, word], influence[second, word]
                for row in range(len(parent)):
                    first_out[row] = parent[row] & ~b[row]
                for row in range(len(parent)):
                    second_out[row] = parent[row] & (a[row] ^ invert)


@kernel
def render_nodes(codec: LeafCodec, program: ProgramArray, side: int) -> RenderBuffers:
    buffers = allocate_buffers(len(program), side)
    draw_program(codec, program, buffers)
    compute_influence(program, buffers)
    return buffers


@kernel
def render_bitmap(codec: LeafCodec, program: ProgramArray, side: int) -> Bitmap:
    buffers = allocate_buffers(len(program), side)
    draw_program(codec, program, buffers)
    return buffers.ink[0]


def render_large_bitmap(codec: LeafCodec, program: ProgramArray, side: int) -> Bitmap:
    """Like `render_bitmap`, but holds O(log n) bitmaps: it renders the larger operand first."""
    if len(program) == 1:
        return render_bitmap(codec, program, side)
    split = find_subtree_end(ARITY, program, 1)
    operands = program[1:split], program[split:]
    order = 1 if len(operands[0]) >= len(operands[1]) else -1
    first, second = [render_large_bitmap(codec, part, side) for part in operands[::order]][::order]
    return first | second if program[0, RULE] == UNION else first & ~second


@nonallocating_kernel
def compute_flip_mask(buffers: RenderBuffers, node: int, operator: int, out: Bitmap) -> None:
    """Mark the pixels that a new shape can flip if `operator` joins it to `node`."""
    invert = ~np.uint64(0) if operator == UNION else np.uint64(0)
    for word in range(len(out)):
        influence, ink, mask = buffers.influence[node, word], buffers.ink[node, word], out[word]
        for row in range(len(mask)):
            mask[row] = influence[row] & (ink[row] ^ invert)


@kernel
def insert_leaf(
    program: ProgramArray, node: int, end: int, operator: int, leaf: ProgramArray
) -> ProgramArray:
    """Replace the subtree `program[node:end]` by `(operator subtree leaf)`."""
    result = np.zeros((len(program) + 2, program.shape[1]), np.int16)
    if program[0, RULE] == HOLE:
        copy_vector(leaf, result[0])
        return result[:1]
    append_rows(program, 0, node, result, 0)
    result[node, RULE] = operator
    append_rows(program, node, end, result, node + 1)
    copy_vector(leaf, result[end + 1])
    append_rows(program, end, len(program), result, end + 2)
    return result


@nonallocating_kernel
def find_removal(program: ProgramArray, end: Array, leaf: int) -> tuple[int, int]:
    """Return the operator that is removed with `leaf`, and the child that replaces it.

    Whatever was subtracted from the leaf is removed too. Return (-1, -1) if nothing remains.
    """
    for parent in range(leaf - 1, -1, -1):
        if end[parent] > leaf and parent + 1 != leaf:
            return parent, parent + 1
        if end[parent] > leaf and program[parent, RULE] == UNION:
            return parent, end[leaf]
        if end[parent] > leaf:
            leaf = parent
    return -1, -1


@kernel
def remove_leaf(program: ProgramArray, leaf: int) -> ProgramArray:
    end = compute_subtree_ends(ARITY, program)
    parent, sibling = find_removal(program, end, leaf)
    result = np.zeros(program.shape, np.int16)
    if parent < 0:
        return result[:1]
    count = append_rows(program, 0, parent, result, 0)
    count = append_rows(program, sibling, end[sibling], result, count)
    return result[: append_rows(program, end[parent], len(program), result, count)]


@kernel
def remove_hidden_leaves(codec: LeafCodec, program: ProgramArray, min_pixels: int) -> ProgramArray:
    """Remove each leaf that determines fewer than `min_pixels` pixels, least visible first."""
    while True:
        buffers, hidden_leaf, hidden_pixels = render_nodes(codec, program, SIDE), -1, min_pixels
        for node in range(len(program)):
            if program[node, RULE] >= CIRCLE:
                pixels = count_common(buffers.ink[node], buffers.influence[node])
                if pixels < hidden_pixels:
                    hidden_leaf, hidden_pixels = node, pixels
        if hidden_leaf < 0:
            return program
        program = remove_leaf(program, hidden_leaf)


@kernel
def compute_view(bitmap: Bitmap) -> Array:
    """Return uint8[2, SIDE / 2, SIDE / 2]: the ink and its edges, as the network sees them."""
    view, edges = np.zeros((2, SIDE // 2, SIDE // 2), np.uint8), allocate_bitmap(SIDE)
    mark_edges(bitmap, edges)
    downsample_bitmap(bitmap, view[INK_CHANNEL])
    downsample_bitmap(edges, view[EDGE_CHANNEL])
    return view


@kernel
def decode_shapes(codec: LeafCodec, program: ProgramArray) -> Array:
    """Return float64[leaf, COLUMNS], in prefix order."""
    shapes, count = np.zeros((len(program), COLUMNS)), 0
    for node in range(len(program)):
        if program[node, RULE] >= CIRCLE:
            decode_leaf(codec, program[node], shapes[count])
            shapes[count, FILL], shapes[count, STROKE], shapes[count, NODE] = BLACK, NO_PAINT, node
            count += 1
    return shapes[:count]


@kernel
def compute_losses(codec: LeafCodec, loss: BitmapLoss, programs: ProgramArray) -> Array:
    """Return float64[program]: the loss of each of several concatenated programs."""
    costs = np.zeros(len(programs))
    buffers = allocate_buffers(min(len(programs), 2 * MAX_PRIMITIVES), loss.ink.shape[1])
    return costs[: _score_programs(codec, loss, programs, buffers, costs)]


@nonallocating_kernel
def _score_programs(
    codec: LeafCodec, loss: BitmapLoss, programs: ProgramArray, buffers: RenderBuffers, out: Array
) -> int:
    count, start = 0, 0
    while start < len(programs):
        end = find_subtree_end(ARITY, programs, start)
        draw_program(codec, programs[start:end], buffers)
        out[count], count, start = compute_loss(loss, buffers.ink[0]), count + 1, end
    return count


@kernel
def compute_signs(program: ProgramArray) -> Array:
    """Return float32[node, 1]: -1 where a node's ink is subtracted, and otherwise 1."""
    signs, end = np.ones((len(program), 1), np.float32), compute_subtree_ends(ARITY, program)
    for node in range(len(program)):
        if ARITY[program[node, RULE]]:
            sign = signs[node + 1, 0] = signs[node, 0]
            signs[end[node + 1], 0] = -sign if program[node, RULE] == DIFFERENCE else sign
    return signs
