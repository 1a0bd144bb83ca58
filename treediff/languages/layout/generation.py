"""Layout programs for training: canonical targets, and noise that keeps the hidden positions."""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import sample_index, sample_uniform
from treediff.jit.types import Rng
from treediff.languages.layout.annealing import perturb_leaf
from treediff.languages.layout.boxes import (
    ARRANGE,
    DIRECTION,
    Layout,
    decode_observed_shapes,
    set_field,
    set_position,
)
from treediff.languages.layout.tree_solver import make_spacer
from treediff.rendering.shape_rows import FILL, NODE, WHITE, WIDTH, X, Y
from treediff.syntax.tables import HOLE, KEEP, RULE, ProgramArray, Tables
from treediff.syntax.trees import (
    apply_edit,
    are_nodes_equal,
    find_subtree_end,
    remove_holes,
)


@nonallocating_kernel
def write_wrap(
    layout: Layout, rows: ProgramArray, along: int, leaf: ProgramArray, first: bool
) -> None:
    """Write `(Arrange along KEEP leaf)` to `rows`, with the leaf before KEEP if `first`."""
    rows[0, RULE], rows[1 + first, RULE] = ARRANGE, KEEP
    set_field(layout, rows[0], DIRECTION, along)
    copy_vector(leaf, rows[2 - first])


@kernel
def _graft_leaf(
    tables: Tables, layout: Layout, rng: Rng, program: ProgramArray, leaf: ProgramArray
) -> ProgramArray:
    if program[0, RULE] == HOLE:
        return leaf.copy().reshape(1, -1)
    rows = np.zeros((3, program.shape[1]), np.int16)
    write_wrap(layout, rows, sample_index(rng, 2), leaf, sample_uniform(rng) < 0.5)
    return apply_edit(tables.arity, program, sample_index(rng, len(program)), rows)


@kernel
def canonicalize_program(tables: Tables, layout: Layout, program: ProgramArray) -> bool:
    """Canonicalize a Rainbow program in place. Return whether every leaf is on the canvas.

    Chains of one direction become left-deep, and each invisible leaf becomes a white box.
    """
    on_canvas = True
    for shape in decode_observed_shapes(layout, program):
        row, x, y = program[int(shape[NODE])], shape[X], shape[Y]
        outside = (
            2 * max(abs(x - layout.side / 2), abs(y - layout.side / 2)) > layout.side + shape[WIDTH]
        )
        on_canvas = on_canvas and not outside
        if outside or shape[FILL] == WHITE:
            make_spacer(layout, row)
            set_position(layout, row, 0, x)
            set_position(layout, row, 1, y)
    for node in range(len(program)):
        while program[node, RULE] == ARRANGE:
            second = find_subtree_end(tables.arity, program, node + 1)
            if not are_nodes_equal(tables, program[node], program[second]):
                break
            for row in range(second, node, -1):
                copy_vector(program[row - 1], program[row])
    return on_canvas


@kernel
def corrupt_program(tables: Tables, layout: Layout, rng: Rng, target: ProgramArray) -> ProgramArray:
    """Remove and perturb leaves, add spurious ones, and move some within the tree."""
    program, sized, leaf = target.copy(), layout.sized, np.zeros(target.shape[1], np.int16)
    keep_probability = min(sample_uniform(rng) * (1.7 if sized else 1.15), 1.0)
    perturb_probability = sample_uniform(rng) ** 2 * (1.0 if sized else 0.15)
    for row in program:
        if row[RULE] >= layout.rectangle and sample_uniform(rng) > keep_probability:
            row[RULE] = HOLE
        elif row[RULE] >= layout.rectangle and sample_uniform(rng) < perturb_probability:
            for _ in range(1 + sample_index(rng, 1 + 5 * sized)):
                perturb_leaf(layout, rng, row)
    program = remove_holes(tables.arity, program)
    for _ in range(3 if sized else 1):
        node, choice = sample_index(rng, len(program)), sample_uniform(rng)
        if program[node, RULE] >= layout.rectangle and choice < 0.4:
            copy_vector(program[node], leaf)
            if choice < 0.06:
                for _ in range(12):
                    perturb_leaf(layout, rng, leaf)
            elif sized and choice < 0.2:
                make_spacer(layout, leaf)
            else:
                program[node, RULE] = HOLE
                program = remove_holes(tables.arity, program)
            program = _graft_leaf(tables, layout, rng, program, leaf)
    return program
