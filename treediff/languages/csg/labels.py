"""Edit labels for CSG programs, derived from what they draw.

Many trees draw one picture, so tree alignment would label one arbitrary form. Here each target leaf
is matched with a similar leaf, and a missing one may be inserted wherever it draws best.
"""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector, count_set_bits
from treediff.jit.random import sample_categorical, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.primitives import CIRCLE, DIFFERENCE, UNION, LeafCodec
from treediff.languages.csg.rasterizer import (
    RenderBuffers,
    combine_children,
    compute_flip_mask,
    compute_influence,
    find_removal,
    render_nodes,
)
from treediff.languages.protocols import ALSO_VALID, CHOSEN
from treediff.rendering.bitmap import (
    Bitmap,
    allocate_bitmap,
    count_common,
    count_per_cell,
    flip_masked,
    mark_edges,
)
from treediff.syntax.tables import CHILD, HOLE, KEEP, RULE, ProgramArray

_MIN_MATCH_IOU = 0.35  # below it, a leaf is spurious and not an inexact copy of a target leaf
_ROOT, _KEPT, _NEW = range(3)  # the rows of the replacement `(operator KEEP leaf)`
_CELLS = (SIDE // 8) ** 2


@kernel
def _match_leaves(
    program: ProgramArray, current: RenderBuffers, target: ProgramArray, expected: RenderBuffers
) -> Array:
    """Return int64[target node]: the matching leaf of `program`, or -1. Greedy by IoU."""
    ious = np.zeros((len(target), len(program)))
    for leaf in range(len(program)):
        area = (
            count_common(current.ink[leaf], current.ink[leaf])
            if program[leaf, RULE] >= CIRCLE
            else 0
        )
        for target_leaf in range(len(target) if area else 0):
            if (
                target[target_leaf, RULE] >= CIRCLE
                and expected.negative[target_leaf] == current.negative[leaf]
            ):
                shared = count_common(current.ink[leaf], expected.ink[target_leaf])
                if shared > _MIN_MATCH_IOU * area:
                    union_area = (
                        area
                        + count_common(expected.ink[target_leaf], expected.ink[target_leaf])
                        - shared
                    )
                    ious[target_leaf, leaf] = shared / union_area
    matches = np.full(len(target), -1)
    while True:
        best, target_leaf, leaf = _MIN_MATCH_IOU, -1, -1
        for i in range(len(target)):
            for j in range(len(program)):
                if ious[i, j] > best:
                    best, target_leaf, leaf = ious[i, j], i, j
        if target_leaf < 0:
            return matches
        matches[target_leaf] = leaf
        for i in range(len(target)):
            ious[i, leaf] = 0
        for j in range(len(program)):
            ious[target_leaf, j] = 0


@nonallocating_kernel
def _compute_flip_effects(
    drawn: Bitmap, target: Bitmap, reachable: Bitmap, area: Bitmap, fixed: Bitmap, broken: Bitmap
) -> None:
    """Mark the pixels of `area` that a flip would fix, and those that it would break.

    `reachable` is the target without its missing leaves. Pixels at which it differs from `target`
    are ignored, since a later edit determines them.
    """
    for word in range(len(drawn)):
        for row in range(drawn.shape[1]):
            wrong = drawn[word, row] ^ target[word, row]
            relevant = area[word, row] & ~(reachable[word, row] ^ target[word, row])
            fixed[word, row], broken[word, row] = relevant & wrong, relevant & ~wrong


@nonallocating_kernel
def _accumulate_evidence(
    shape: Bitmap, present_edges: Bitmap, absent_edges: Bitmap, buffer: Bitmap, cells: Array
) -> bool:
    """Count per cell the edges of `shape` that are in `present_edges` and not in `absent_edges`."""
    mark_edges(shape, buffer)
    count = 0
    for word in range(len(buffer)):
        for row in range(buffer.shape[1]):
            buffer[word, row] &= present_edges[word, row] & ~absent_edges[word, row]
            count += count_set_bits(buffer[word, row])
    return count > 5 and count_per_cell(buffer, cells) > 0


@kernel
def compute_labels(
    codec: LeafCodec, rng: Rng, program: ProgramArray, target: ProgramArray, tolerance: float
) -> tuple[int, Array, Array, Array]:
    """Return the fields of `EditLabels`. A leaf within `tolerance` pixels on average gets none."""
    current, expected = render_nodes(codec, program, SIDE), render_nodes(codec, target, SIDE)
    matches = _match_leaves(program, current, target, expected)
    reachable = render_nodes(codec, target, SIDE)
    for target_leaf in range(len(target)):
        if target[target_leaf, RULE] >= CIRCLE and matches[target_leaf] < 0:
            flip_masked(
                reachable.ink[target_leaf],
                reachable.ink[target_leaf],
                reachable.ink[target_leaf],
                reachable.ink[target_leaf],
            )
    combine_children(target, reachable)
    compute_influence(target, reachable)
    drawn_edges, target_edges = allocate_bitmap(SIDE), allocate_bitmap(SIDE)
    mark_edges(current.ink[0], drawn_edges)
    mark_edges(expected.ink[0], target_edges)
    with_leaf, area, buffer = allocate_bitmap(SIDE), allocate_bitmap(SIDE), allocate_bitmap(SIDE)
    fixed, broken = allocate_bitmap(SIDE), allocate_bitmap(SIDE)

    capacity = len(program) + len(target)
    rows = np.zeros((capacity, 3, program.shape[1]), np.int16)
    positions, cells = (
        np.zeros((capacity, len(program)), np.uint8),
        np.zeros((capacity, _CELLS), np.float32),
    )
    is_matched = np.zeros(len(program), np.bool_)
    count = distance = 0
    for target_leaf in range(len(target)):
        if target[target_leaf, RULE] < CIRCLE:
            continue
        leaf, shape = matches[target_leaf], expected.ink[target_leaf]
        mark_edges(shape, buffer)
        min_gain = 1 + tolerance * count_common(buffer, target_edges) / 2
        if leaf >= 0:
            is_matched[leaf] = True
            flip_masked(current.ink[leaf], shape, shape, area)
            _compute_flip_effects(
                current.ink[0], expected.ink[0], reachable.ink[0], area, fixed, broken
            )
            if (
                count_common(fixed, current.influence[leaf])
                - count_common(broken, current.influence[leaf])
                >= min_gain
            ):
                copy_vector(target[target_leaf], rows[count, _ROOT])
                positions[count, leaf] = CHOSEN
                if not _accumulate_evidence(shape, target_edges, drawn_edges, buffer, cells[count]):
                    _accumulate_evidence(
                        current.ink[leaf], drawn_edges, target_edges, buffer, cells[count]
                    )
                count, distance = count + 1, distance + 1
                continue
            # The leaf is correct, but if it is misplaced in the tree, a second copy helps.
            _compute_flip_effects(
                current.ink[0], expected.ink[0], reachable.ink[0], shape, fixed, broken
            )
            min_gain += 3 * min_gain + 8
        else:
            flip_masked(reachable.ink[0], shape, reachable.influence[target_leaf], with_leaf)
            _compute_flip_effects(current.ink[0], expected.ink[0], with_leaf, shape, fixed, broken)
            distance, min_gain = distance + 1, 4.0
        if count_common(fixed, fixed) < min_gain:
            continue
        node = _choose_insertion_node(
            rng,
            program,
            current,
            expected.negative[target_leaf],
            min_gain,
            fixed,
            broken,
            positions[count],
        )
        if node >= 0:
            rows[count, _ROOT, RULE] = (
                UNION if expected.negative[target_leaf] == current.negative[node] else DIFFERENCE
            )
            rows[count, _KEPT, RULE] = KEEP
            copy_vector(
                target[target_leaf], rows[count, _ROOT if program[0, RULE] == HOLE else _NEW]
            )
            if not _accumulate_evidence(shape, target_edges, drawn_edges, buffer, cells[count]):
                count_per_cell(fixed, cells[count])
            count, distance = count + 1, distance + (leaf >= 0)
    for leaf in range(len(program)):
        if program[leaf, RULE] >= CIRCLE and not is_matched[leaf]:
            distance += 1
            _compute_flip_effects(
                current.ink[0], expected.ink[0], reachable.ink[0], current.ink[leaf], fixed, broken
            )
            parent, sibling = find_removal(program, current.end, leaf)
            if parent >= 0 and count_common(fixed, current.influence[leaf]) > count_common(
                broken, current.influence[leaf]
            ):
                rows[count, _ROOT, RULE] = CHILD + (sibling != parent + 1)
                positions[count, parent] = CHOSEN
                if not _accumulate_evidence(
                    current.ink[leaf], drawn_edges, target_edges, buffer, cells[count]
                ):
                    count_per_cell(fixed, cells[count])
                count += 1
    return distance, rows[:count], positions[:count], cells[:count]


@kernel
def _choose_insertion_node(
    rng: Rng,
    program: ProgramArray,
    current: RenderBuffers,
    negative: bool,
    min_gain: float,
    fixed: Bitmap,
    broken: Bitmap,
    marks: Array,
) -> int:
    """Mark the nodes at which an insertion gains most, and return one of them, or -1."""
    buffer, gains = allocate_bitmap(SIDE), np.zeros(len(program))
    best = 0.0
    for node in range(len(program)):
        compute_flip_mask(
            current, node, UNION if negative == current.negative[node] else DIFFERENCE, buffer
        )
        gains[node] = count_common(fixed, buffer) - count_common(broken, buffer)
        best = max(best, gains[node])
    if best < min_gain:
        return -1
    for node in range(len(program)):
        gains[node] = gains[node] >= 0.995 * best
        marks[node] = ALSO_VALID * gains[node]
    chosen = 0 if gains[0] and sample_uniform(rng) < 0.6 else sample_categorical(rng, gains)
    marks[chosen] = CHOSEN
    return chosen
