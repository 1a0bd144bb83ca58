"""The constrained sampler, and the small mutations that are the diffusion's noise."""

import numpy as np

from treediff.errors import UsageError
from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.random import sample_categorical, sample_index, sample_uniform
from treediff.jit.types import Rng
from treediff.syntax.tables import (
    CHILD,
    FIRST_SAMPLE,
    KEEP,
    MAX_EDIT_PRIMITIVES,
    MAX_PRIMITIVES,
    RULE,
    SAMPLE_COUNT,
    SAMPLE_STRIDE,
    UNREACHABLE,
    ProgramArray,
    Tables,
)
from treediff.syntax.trees import (
    NONTERMINAL,
    SIZE,
    append_rows,
    apply_edit,
    are_nodes_equal,
    compute_links,
    find_child,
    find_subtree_end,
    write_node_over_children,
)

_MAX_ATTEMPTS = 100  # a grammar with a single program has no mutation
# Cumulative probabilities of the kinds of mutation. The remainder replace a subtree.
_RESAMPLE_FIELD, _LIFT, _WRAP = 0.4, 0.55, 0.7


def check_size_range(tables: Tables, nonterminal: int, min_size: int, max_size: int) -> None:
    """Raise UsageError unless some subtree has from `min_size` to `max_size` primitives."""
    if not 0 <= min_size <= max_size <= MAX_PRIMITIVES:
        raise UsageError(
            f"{min_size} to {max_size} primitives is not a range within the limit of "
            f"{MAX_PRIMITIVES}"
        )
    if tables.min_rows[nonterminal, min_size : max_size + 1].min() == UNREACHABLE:
        raise UsageError(f"no program of this language has {min_size} to {max_size} primitives")


@nonallocating_kernel
def _sample_value(tables: Tables, rng: Rng, field: int) -> int:
    ranges = tables.sample_ranges
    index = sample_index(rng, ranges[field, SAMPLE_COUNT])
    return ranges[field, FIRST_SAMPLE] + ranges[field, SAMPLE_STRIDE] * index


@kernel
def sample_subtree(
    tables: Tables, rng: Rng, nonterminal: int, min_size: int, max_size: int
) -> ProgramArray:
    """Sample a size uniformly from the reachable ones in the range, then a subtree of that size.

    The range must pass `check_size_range`.
    """
    weights = np.zeros(max(max_size + 1, len(tables.arity)))
    for size in range(min_size, max_size + 1):
        weights[size] = tables.min_rows[nonterminal, size] < UNREACHABLE
    size = sample_categorical(rng, weights)
    # Rules that add no primitive could recurse indefinitely, so they share a budget of rows.
    spare_rows = tables.spare_rows * (size + 1)
    capacity = tables.min_rows[nonterminal, size] + spare_rows
    rows = np.zeros((capacity, tables.empty.shape[1]), tables.empty.dtype)
    nonterminals, sizes = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)  # a stack
    nonterminals[0], sizes[0], depth, count = nonterminal, size, 1, 0
    while depth:
        depth -= 1
        nonterminal, size = nonterminals[depth], sizes[depth]
        row_budget = tables.min_rows[nonterminal, size] + spare_rows
        for rule in range(len(tables.arity)):
            tail_size = size - tables.primitive[rule]
            fits = tail_size >= 0 and tables.min_tail_rows[rule, 0, tail_size] < row_budget
            weights[rule] = tables.weights[nonterminal, rule] * fits
        rule = sample_categorical(rng, weights[: len(tables.arity)])
        rows[count, RULE] = rule
        for column in range(1, rows.shape[1]):
            if tables.fields[rule, column] >= 0:
                rows[count, column] = _sample_value(tables, rng, tables.fields[rule, column])
        count, row_budget, size = count + 1, row_budget - 1, size - tables.primitive[rule]
        depth += tables.arity[rule]
        for index in range(tables.arity[rule]):
            child = tables.children[rule, index]
            for child_size in range(size + 1):
                later_rows = tables.min_tail_rows[rule, index + 1, size - child_size]
                weights[child_size] = tables.min_rows[child, child_size] + later_rows <= row_budget
            child_size = sample_categorical(rng, weights[: size + 1])
            nonterminals[depth - 1 - index], sizes[depth - 1 - index] = child, child_size
            row_budget, size = row_budget - tables.min_rows[child, child_size], size - child_size
        spare_rows = row_budget
    return rows[:count]


@kernel
def _resample_field(tables: Tables, rng: Rng, program: ProgramArray, node: int) -> ProgramArray:
    """Return the replacement that resamples one column of `node` and keeps its children."""
    rule = program[node, RULE]
    rows = np.zeros((1 + tables.arity[rule], program.shape[1]), program.dtype)
    write_node_over_children(tables, program[node], rows)
    column = sample_index(rng, program.shape[1])
    field = tables.fields[rule, column]
    if field >= 0 and tables.written[field]:
        rows[0, column] = _sample_value(tables, rng, field)
    return rows


@kernel
def _wrap_subtree(tables: Tables, rng: Rng, subtree: ProgramArray, kept_rule: int) -> ProgramArray:
    """Replace a random child of `subtree` by KEEP. Return no rows if `kept_rule` is not allowed."""
    rule = subtree[0, RULE]
    index = sample_index(rng, tables.arity[rule])
    if not tables.arity[rule] or not tables.weights[tables.children[rule, index], kept_rule]:
        return subtree[:0]
    child = find_child(tables.arity, subtree, 0, index)
    child_end = find_subtree_end(tables.arity, subtree, child)
    rows = np.zeros(subtree.shape, subtree.dtype)
    append_rows(subtree, 0, child, rows, 0)
    rows[child, RULE] = KEEP
    return rows[: append_rows(subtree, child_end, len(subtree), rows, child + 1)]


@nonallocating_kernel
def _has_small_subtree(tables: Tables, nonterminal: int, max_size: int) -> bool:
    for size in range(max_size + 1):
        if tables.min_rows[nonterminal, size] < UNREACHABLE:
            return True
    return False


@nonallocating_kernel
def _are_programs_equal(tables: Tables, a: ProgramArray, b: ProgramArray) -> bool:
    for node in range(min(len(a), len(b))):
        if not are_nodes_equal(tables, a[node], b[node]):
            return False
    return True


@kernel
def sample_mutation(
    tables: Tables, rng: Rng, program: ProgramArray, keep: bool, sigma: int = MAX_EDIT_PRIMITIVES
) -> tuple[int, ProgramArray]:
    """Return the position and replacement of a random edit that changes `program`.

    Without `keep` it is the paper's mutation: one field is resampled, or a subtree of at most
    `sigma` primitives is replaced by another. With `keep`, a subtree of any size may also be
    wrapped in a new parent or lifted over its parent. `sigma` is at most MAX_PRIMITIVES.
    """
    links = compute_links(tables, program)
    for _ in range(_MAX_ATTEMPTS):
        node, kind = sample_index(rng, len(program)), sample_uniform(rng)
        rule, nonterminal = program[node, RULE], links[node, NONTERMINAL]
        rows = program[:0]
        if kind < _RESAMPLE_FIELD:
            rows = _resample_field(tables, rng, program, node)
        elif keep and kind < _LIFT and tables.arity[rule]:
            index = sample_index(rng, tables.arity[rule])
            child = find_child(tables.arity, program, node, index)
            removed_size = links[node, SIZE] - links[child, SIZE]
            if tables.weights[nonterminal, program[child, RULE]] and removed_size <= sigma:
                rows = tables.empty.copy()
                rows[0, RULE] = CHILD + index
        elif _has_small_subtree(tables, nonterminal, sigma):
            subtree = sample_subtree(tables, rng, nonterminal, 0, sigma)
            if keep and kind < _WRAP:
                rows = _wrap_subtree(tables, rng, subtree, rule)
            elif links[node, SIZE] <= sigma:
                rows = subtree
        if len(rows):
            mutated = apply_edit(tables.arity, program, node, rows)
            if not _are_programs_equal(tables, program, mutated):
                return node, rows
    return 0, program
