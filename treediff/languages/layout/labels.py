"""Edit labels for the layout languages.

Rainbow's picture determines its tree, so a missing leaf is labeled where the target has it.
TinySVG's offsets hide its tree, so a leaf may go anywhere that keeps the painting order. Once all
its shapes are correct, the labels are the edits that reduce the layout's violations.
"""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import sample_categorical, sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.layout.boxes import (
    ARRANGE,
    Layout,
    compute_cell_weight,
    compute_center_marks,
    decode_observed_shapes,
)
from treediff.languages.layout.constraints import solve_gaps
from treediff.languages.layout.generation import write_wrap
from treediff.languages.layout.tree_solver import find_overlaps, make_spacer
from treediff.languages.protocols import ALSO_VALID, CHOSEN
from treediff.rendering.shape_rows import FILL, HEIGHT, NODE, STROKE, WIDTH, X, Y
from treediff.syntax.tables import CHILD, HOLE, RULE, TAKE, TAKE_SOURCE, ProgramArray, Tables
from treediff.syntax.trees import (
    CHILD_INDEX,
    END,
    PARENT,
    apply_edit,
    compute_links,
)

_AXIS = 1  # the column of an Arrange row that holds its direction
_TREE_EDIT_SAMPLES = 10  # random edits of the tree, of which those that help become labels


@kernel
def _match_leaves(layout: Layout, program: ProgramArray, leaves: ProgramArray) -> Array:
    """Return int64[node]: the index of the matching leaf in `leaves`, or -1. Greedy by distance."""
    shapes, target_shapes = (
        decode_observed_shapes(layout, program),
        decode_observed_shapes(layout, leaves),
    )
    matches, is_matched = np.full(len(program), -1), np.zeros(len(leaves), np.bool_)
    while True:
        min_distance, node, leaf = 30.0 if layout.sized else 16.0, -1, -1
        for a in shapes:
            for index, b in enumerate(target_shapes):
                distance = 1.5 * (abs(a[X] - b[X]) + abs(a[Y] - b[Y])) + 5 * (a[FILL] != b[FILL])
                distance += (abs(a[WIDTH] - b[WIDTH]) + abs(a[HEIGHT] - b[HEIGHT])) / 2 + 5 * (
                    a[STROKE] != b[STROKE]
                )
                is_free = (
                    matches[int(a[NODE])] < 0
                    and not is_matched[index]
                    and max(a[FILL], a[STROKE]) >= 0
                )
                if is_free and distance < min_distance:
                    min_distance, node, leaf = distance, int(a[NODE]), index
        if node < 0:
            return matches
        matches[node], is_matched[leaf] = leaf, True


@kernel
def _compute_leaf_sets(links: Array, matches: Array) -> Array:
    """Return int64[node]: a bit set of the target leaves in its subtree."""
    leaf_sets = np.zeros(len(links), np.int64)
    for node in range(len(links) - 1, -1, -1):
        leaf_sets[node] |= 1 << matches[node] if matches[node] >= 0 else 0
        if node:
            leaf_sets[links[node, PARENT]] |= leaf_sets[node]
    return leaf_sets


@nonallocating_kernel
def _is_same_structure(
    program: ProgramArray,
    links: Array,
    leaf_sets: Array,
    target: ProgramArray,
    target_sets: Array,
    target_ends: Array,
    subset: int,
) -> bool:
    """Return whether the two trees are equal when restricted to the leaves in `subset`."""
    for node in range(len(program)):
        if program[node, RULE] == ARRANGE:
            first, second = leaf_sets[node + 1] & subset, leaf_sets[links[node + 1, END]] & subset
            found = not (first and second)
            for other in range(len(target)):
                if target[other, RULE] == ARRANGE and target[other, _AXIS] == program[node, _AXIS]:
                    found |= (
                        target_sets[other + 1] & subset == first
                        and target_sets[target_ends[other + 1]] & subset == second
                    )
            if not found:
                return False
    return True


@kernel
def _count_order_violations(matches: Array, below: Array) -> int:
    """Count the pairs of overlapping leaves that are painted in the wrong order."""
    painted, count = 0, 0
    for leaf in matches:
        for earlier in range(len(below) if leaf >= 0 else 0):
            count += (painted >> earlier & 1) * (below[earlier] >> leaf & 1)
        painted |= 1 << leaf if leaf >= 0 else 0
    return count


@kernel
def _compute_layout_penalty(
    layout: Layout, program: ProgramArray, leaves: ProgramArray, below: Array
) -> float:
    spacers = 0
    for shape in decode_observed_shapes(layout, program):
        spacers += max(shape[FILL], shape[STROKE]) < 0
    return (
        4 * _count_order_violations(_match_leaves(layout, program, leaves), below)
        + solve_gaps(layout, program)[1]
        + 0.6 * spacers
    )


@nonallocating_kernel
def _write_cell_weights(layout: Layout, shape: Array, grid_size: int, out: Array) -> None:
    for cell in range(len(out)):
        weight = compute_cell_weight(layout, grid_size, shape[X], shape[Y], cell)
        out[cell] = weight * weight * (weight > 0.1)


@kernel
def compute_labels(
    tables: Tables,
    layout: Layout,
    rng: Rng,
    program: ProgramArray,
    target: ProgramArray,
    grid_size: int,
) -> tuple[int, Array, Array, Array]:
    """Return the fields of `EditLabels`."""
    sized, links, target_ends = (
        layout.sized,
        compute_links(tables, program),
        compute_links(tables, target)[:, END].copy(),
    )
    leaves, leaf_indices, leaf_count = np.zeros(target.shape, np.int16), np.full(len(target), -1), 0
    for node in range(len(target)):
        if target[node, RULE] >= layout.rectangle:
            copy_vector(target[node], leaves[leaf_count])
            leaf_indices[node], leaf_count = leaf_count, leaf_count + 1
    leaves = leaves[:leaf_count]
    matches, below, target_shapes = (
        _match_leaves(layout, program, leaves),
        find_overlaps(layout, leaves),
        decode_observed_shapes(layout, leaves),
    )
    leaf_sets, target_sets = (
        _compute_leaf_sets(links, matches),
        _compute_leaf_sets(compute_links(tables, target), leaf_indices),
    )
    capacity = len(program) + leaf_count + _TREE_EDIT_SAMPLES
    rows, positions = (
        np.zeros((capacity, 3, program.shape[1]), np.int16),
        np.zeros((capacity, len(program)), np.uint8),
    )
    cell_weights, weights = (
        np.zeros((capacity, grid_size * grid_size), np.float32),
        np.zeros(2 * len(program)),
    )
    is_consistent = sized or _is_same_structure(
        program, links, leaf_sets, target, target_sets, target_ends, leaf_sets[0]
    )
    count, distance = 0, 2 * (not is_consistent)

    for shape in decode_observed_shapes(layout, program):
        node = int(shape[NODE])
        leaf, child = matches[node], node
        if leaf < 0:
            is_spurious = max(shape[FILL], shape[STROKE]) >= 0
        else:
            is_spurious = not is_consistent and _is_same_structure(
                program,
                links,
                leaf_sets,
                target,
                target_sets,
                target_ends,
                leaf_sets[0] ^ 1 << leaf,
            )
        while child and program[links[child, PARENT], RULE] == layout.move:
            child = links[child, PARENT]
        if is_spurious and child:
            rows[count, 0, RULE], positions[count, links[child, PARENT]] = (
                CHILD + 1 - links[child, CHILD_INDEX],
                CHOSEN,
            )
        elif leaf >= 0 and (shape[:NODE] != target_shapes[leaf, :NODE]).any():
            copy_vector(leaves[leaf], rows[count, 0])
            positions[count, node] = CHOSEN
        else:
            continue
        _write_cell_weights(layout, shape, grid_size, cell_weights[count])
        count, distance = count + 1, distance + (is_consistent or not is_spurious)

    for leaf in range(leaf_count):
        distance += not leaf_sets[0] >> leaf & 1
        if leaf_sets[0] >> leaf & 1 or not is_consistent:
            continue
        if program[0, RULE] == HOLE:
            copy_vector(leaves[leaf], rows[count, 0])
            positions[count, 0] = CHOSEN
        else:
            along = sample_index(rng, 2)
            if sized:
                _weigh_ordered_insertions(links, matches, below, leaf, weights)
            else:
                along = _weigh_sibling_insertions(
                    leaf_sets, target, target_sets, target_ends, leaf, weights
                )
            insertion = sample_categorical(rng, weights)
            if insertion < 0:
                continue
            for node in range(len(program)):
                positions[count, node] = ALSO_VALID * (
                    weights[2 * node] + weights[2 * node + 1] > 0
                )
            positions[count, insertion // 2] = CHOSEN
            write_wrap(layout, rows[count], along, leaves[leaf], insertion % 2 == 1)
        _write_cell_weights(layout, target_shapes[leaf], grid_size, cell_weights[count])
        count += 1

    if sized and (not count or _count_order_violations(matches, below)):
        penalty = _compute_layout_penalty(layout, program, leaves, below)
        distance += (penalty > 0.6 * 3) + (_count_order_violations(matches, below) > 0)
        movable = compute_center_marks(
            layout, decode_observed_shapes(layout, program), len(program), grid_size
        )[1]
        for _ in range(_TREE_EDIT_SAMPLES):
            node = _sample_tree_edit(
                layout, rng, program, movable, rows[count], cell_weights[count]
            )
            if (
                _compute_layout_penalty(
                    layout, apply_edit(tables.arity, program, node, rows[count]), leaves, below
                )
                < penalty
            ):
                positions[count, node], count = CHOSEN, count + 1
    return distance, rows[:count], positions[:count], cell_weights[:count]


@nonallocating_kernel
def _weigh_ordered_insertions(
    links: Array, matches: Array, below: Array, leaf: int, weights: Array
) -> None:
    """Set `weights[2 * node]` for painting `leaf` after each node, and the next for before it."""
    earliest, latest = 0, len(links)
    for node in range(len(links)):
        if matches[node] >= 0 and below[leaf] >> matches[node] & 1:
            earliest = node + 1
        if matches[node] >= 0 and below[matches[node]] >> leaf & 1:
            latest = min(latest, node)
    for node in range(len(links)):
        weights[2 * node] = (earliest <= links[node, END] <= latest) * (
            1 if node else 3 * len(links)
        )
        weights[2 * node + 1] = (earliest <= node <= latest < len(links)) * (
            1 if node else len(links)
        )


@nonallocating_kernel
def _weigh_sibling_insertions(
    leaf_sets: Array,
    target: ProgramArray,
    target_sets: Array,
    target_ends: Array,
    leaf: int,
    weights: Array,
) -> int:
    """Mark the node that holds the sibling of `leaf` in the target. Return their direction."""
    along, sibling_set, first = 0, 0, False
    for node in range(len(target)):
        if (
            target[node, RULE] == ARRANGE
            and target_sets[node] >> leaf & 1
            and target_sets[node] & leaf_sets[0]
        ):
            along, sibling_set, first = (
                target[node, _AXIS],
                target_sets[node] & leaf_sets[0],
                target_sets[node + 1] >> leaf & 1 == 1,
            )
    for node in range(len(leaf_sets)):
        weights[2 * node], weights[2 * node + 1] = 0, 0
        weights[2 * node + first] = sibling_set and leaf_sets[node] == sibling_set
    return along


@nonallocating_kernel
def _sample_tree_edit(
    layout: Layout,
    rng: Rng,
    program: ProgramArray,
    movable: Array,
    rows: ProgramArray,
    cell_weights: Array,
) -> int:
    """Write an edit that adds a spacer, moves a leaf or flips a direction. Return its position."""
    node, choice, along = sample_index(rng, len(program)), sample_uniform(rng), sample_index(rng, 2)
    cell = sample_index(rng, len(cell_weights))
    for other in range(len(cell_weights)):
        cell_weights[other], cell = (
            0,
            cell if movable[cell] >= 0 else sample_index(rng, len(cell_weights)),
        )
    for row in rows:
        make_spacer(layout, row)
    if choice < 0.25 and program[node, RULE] == ARRANGE:
        rows[0, RULE], rows[1, RULE], rows[2, RULE] = ARRANGE, CHILD, CHILD + 1
        rows[0, _AXIS] = 1 - program[node, _AXIS]
    elif choice < 0.6 and movable[cell] >= 0:
        first = sample_uniform(rng) < 0.5
        write_wrap(layout, rows, along, rows[2 - first], first)
        rows[2 - first, RULE], rows[2 - first, TAKE_SOURCE], cell_weights[cell] = (
            TAKE,
            movable[cell],
            1,
        )
    else:
        write_wrap(layout, rows, along, rows[2], False)
    return node
