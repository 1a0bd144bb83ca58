"""The arrays that a grammar compiles to, and how programs are stored.

A program is an integer array with one row for each node, in prefix order. Column 0 is the node's
rule, and the other columns are its fields, each as an index into the field's values. The dtype is
int16, or int64 for a grammar with a field of more than MAX_NARROW_VALUES values.
"""

from typing import NamedTuple

import numpy as np

from treediff.jit.types import Array

ProgramArray = Array
"""[node, column]: a program, or the replacement of an edit. It is never modified once built."""

RULE = 0

# Built-in rules. A single HOLE is the empty program. The others occur only in replacements.
HOLE = 0
KEEP = 1  # the subtree being replaced
TAKE = 2  # a leaf moved here from elsewhere
CHILD = 3  # CHILD + i is child i of the subtree being replaced
MAX_CHILDREN = 4
FIRST_RULE = CHILD + MAX_CHILDREN
TAKE_SOURCE = 1  # the column of a TAKE row that holds the leaf's position

START = 0  # the nonterminal of a whole program
MAX_EDIT_PRIMITIVES = 2  # the paper's σ_small
MAX_PRIMITIVES = 128  # of a sample, and the default limit of a parsed program
MAX_NODES = 1024  # the default limit of a parsed program
MAX_NARROW_VALUES = 30_000
UNREACHABLE = 1 << 20  # the row count of a subtree that does not exist

# The columns of `Tables.sample_ranges`.
FIRST_SAMPLE, SAMPLE_STRIDE, SAMPLE_COUNT = range(3)


class Tables(NamedTuple):
    """A grammar, for kernels. σ is a count of primitives."""

    arity: Array  # int64[rule]
    primitive: Array  # int64[rule]: 1 if it counts towards σ
    children: Array  # int64[rule, child]: nonterminal
    fields: Array  # int64[rule, column]: field, or -1
    values: Array  # int64[field]: number of values
    written: Array  # bool[field]: whether it is part of the text
    weights: Array  # float64[nonterminal, rule]: sampling weight; 0 where the rule is not allowed
    min_rows: Array  # int64[nonterminal, σ]: of a subtree of that size
    min_tail_rows: Array  # int64[rule, child, σ]: of this child and the later ones together
    sample_ranges: Array  # int64[field, 3]: the values that are sampled
    spare_rows: int  # for each primitive of a sample, beyond `min_rows`
    empty: Array  # the empty program, which gives kernels the dtype and the column count


def compute_min_rows(
    arity: Array, primitive: Array, children: Array, weights: Array
) -> tuple[Array, Array]:
    """Return `min_rows` and `min_tail_rows`, with which sampling reaches a size exactly."""
    size_count = MAX_PRIMITIVES + 1
    min_rows = np.full((len(weights), size_count), UNREACHABLE)
    tail_rows = np.full((len(arity), MAX_CHILDREN + 1, size_count), UNREACHABLE)
    tail_rows[np.arange(len(arity)), arity, 0] = 0
    total_size, child_size = np.ogrid[:size_count, :size_count]
    tail_size = np.where(child_size <= total_size, total_size - child_size, size_count)
    changed = True
    while changed:
        previous = min_rows.copy()
        for rule in range(FIRST_RULE, len(arity)):
            for child in reversed(range(arity[rule])):
                later_rows = np.append(tail_rows[rule, child + 1], UNREACHABLE)[tail_size]
                rows_by_split = later_rows + min_rows[children[rule, child]]
                tail_rows[rule, child] = rows_by_split.min(1).clip(max=UNREACHABLE)
            rows = np.append([UNREACHABLE] * primitive[rule], tail_rows[rule, 0] + 1)[:size_count]
            nonterminals = weights[:, rule] > 0
            min_rows[nonterminals] = np.minimum(min_rows[nonterminals], rows)
        changed = bool((min_rows != previous).any())
    return min_rows, tail_rows
