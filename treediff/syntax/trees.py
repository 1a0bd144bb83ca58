"""The structure of a program's tree, and edits to it."""

from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.types import Array
from treediff.syntax.tables import (
    CHILD,
    FIRST_RULE,
    HOLE,
    KEEP,
    RULE,
    START,
    TAKE,
    TAKE_SOURCE,
    ProgramArray,
    Tables,
)

# The columns of `compute_links`.
END = 0  # the position just past the node's subtree
PARENT = 1  # -1 at the root
CHILD_INDEX = 2  # its index among its parent's children
NONTERMINAL = 3
SIZE = 4  # the primitives in its subtree
DEPTH = 5


class Edit(NamedTuple):
    """Replace the subtree at `position`. The replacement may refer to parts of the old program."""

    position: int
    replacement: ProgramArray


@nonallocating_kernel
def write_subtree_ends(arity: Array, program: ProgramArray, out: Array) -> None:
    """Set int64[node] `out` to the position just past each node's subtree."""
    for node in range(len(program) - 1, -1, -1):
        end = node + 1
        for _ in range(arity[program[node, RULE]]):
            end = out[end]
        out[node] = end


@kernel
def compute_subtree_ends(arity: Array, program: ProgramArray) -> Array:
    ends = np.zeros(len(program), np.int64)
    write_subtree_ends(arity, program, ends)
    return ends


@kernel
def compute_links(tables: Tables, program: ProgramArray) -> Array:
    """Return int64[node, column], with the columns END to DEPTH."""
    links = np.zeros((len(program), DEPTH + 1), np.int64)
    ends = compute_subtree_ends(tables.arity, program)
    links[0, PARENT], links[0, NONTERMINAL] = -1, START
    for node in range(len(program) - 1, -1, -1):
        rule, child = program[node, RULE], node + 1
        links[node, END], links[node, SIZE] = ends[node], tables.primitive[rule]
        for index in range(tables.arity[rule]):
            links[child, PARENT], links[child, CHILD_INDEX] = node, index
            links[child, NONTERMINAL] = tables.children[rule, index]
            links[node, SIZE] += links[child, SIZE]
            child = ends[child]
    for node in range(1, len(program)):
        links[node, DEPTH] = links[links[node, PARENT], DEPTH] + 1
    return links


@nonallocating_kernel
def find_subtree_end(arity: Array, program: ProgramArray, node: int) -> int:
    """Return the position just past one subtree. Later rows need not form a tree."""
    open_slots = 1
    while open_slots:
        open_slots += arity[program[node, RULE]] - 1
        node += 1
    return node


@nonallocating_kernel
def find_child(arity: Array, program: ProgramArray, node: int, index: int) -> int:
    child = node + 1
    for _ in range(index):
        child = find_subtree_end(arity, program, child)
    return child


@nonallocating_kernel
def append_rows(source: ProgramArray, start: int, end: int, out: ProgramArray, count: int) -> int:
    """Copy `source[start:end]` to `out[count:]`, and return the new row count."""
    for row in range(start, end):
        copy_vector(source[row], out[count + row - start])
    return count + end - start


@nonallocating_kernel
def write_node_over_children(tables: Tables, row: ProgramArray, out: ProgramArray) -> None:
    """Write the replacement that changes a node to `row` and keeps its children."""
    copy_vector(row, out[0])
    for index in range(tables.arity[row[RULE]]):
        out[1 + index, RULE] = CHILD + index


@kernel
def apply_edit(
    arity: Array, program: ProgramArray, position: int, replacement: ProgramArray
) -> ProgramArray:
    """Return the edited program. Rows past the end of the replacement's tree are ignored."""
    row_count = find_subtree_end(arity, replacement, 0)
    source, has_holes = program.copy(), False
    for row in range(row_count):
        if replacement[row, RULE] == TAKE:
            source[replacement[row, TAKE_SOURCE], RULE], has_holes = HOLE, True
    result = np.zeros((len(program) + row_count, program.shape[1]), program.dtype)
    count = append_rows(source, 0, position, result, 0)
    for row in range(row_count):
        rule = replacement[row, RULE]
        if rule >= FIRST_RULE or rule == HOLE:
            count = append_rows(replacement, row, row + 1, result, count)
        elif rule == TAKE:
            leaf = replacement[row, TAKE_SOURCE]
            count = append_rows(program, leaf, leaf + 1, result, count)
        else:
            kept = position if rule == KEEP else find_child(arity, source, position, rule - CHILD)
            count = append_rows(source, kept, find_subtree_end(arity, source, kept), result, count)
    end = find_subtree_end(arity, source, position)
    count = append_rows(source, end, len(source), result, count)
    return remove_holes(arity, result[:count]) if has_holes else result[:count]


@kernel
def remove_holes(arity: Array, program: ProgramArray) -> ProgramArray:
    """Remove the HOLE nodes of a tree of arity at most 2. A hole's sibling replaces its parent."""
    is_nonempty = np.zeros(len(program), np.bool_)
    is_kept = np.zeros(len(program), np.bool_)
    for node in range(len(program) - 1, -1, -1):
        child_count, nonempty_count = arity[program[node, RULE]], 0
        for index in range(child_count):
            nonempty_count += is_nonempty[find_child(arity, program, node, index)]
        is_kept[node] = program[node, RULE] != HOLE and nonempty_count == child_count
        is_nonempty[node] = is_kept[node] or nonempty_count > 0
    result, count = np.zeros(program.shape, program.dtype), 0
    for node in range(len(program)):
        if is_kept[node]:
            count = append_rows(program, node, node + 1, result, count)
    return result[: max(count, 1)]


@nonallocating_kernel
def are_nodes_equal(tables: Tables, a: ProgramArray, b: ProgramArray) -> bool:
    """Return whether two rows have the same rule and the same written fields."""
    if a[RULE] != b[RULE]:
        return False
    for column in range(1, len(a)):
        field = tables.fields[a[RULE], column]
        if field >= 0 and tables.written[field] and a[column] != b[column]:
            return False
    return True
