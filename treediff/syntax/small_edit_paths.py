"""The paper's edit path, on which every edit could be one of its mutations.

An edit changes one node's fields, or replaces a subtree of at most σ primitives by another. A
larger difference is reduced by several such edits. Nothing is wrapped or lifted.
"""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.types import Array
from treediff.syntax.edit_paths import (
    SOURCE_NODE,
    TARGET_NODE,
    have_same_children,
    pair_children,
    write_expansion,
)
from treediff.syntax.tables import RULE, ProgramArray, Tables
from treediff.syntax.trees import (
    END,
    NONTERMINAL,
    SIZE,
    append_rows,
    apply_edit,
    are_nodes_equal,
    compute_links,
    write_node_over_children,
)


@nonallocating_kernel
def _find_reduction(links: Array, root: int, sigma: int) -> tuple[int, int]:
    """Return a subtree of `root` of at most `sigma` primitives, and a smaller one to replace it.

    Return (-1, -1) if there is none, as when every operator has more than `sigma` children.
    """
    for node in range(root, links[root, END]):
        for inner in range(links[node, END] - 1 if links[node, SIZE] <= sigma else node, node, -1):
            is_smaller = links[inner, SIZE] < links[node, SIZE]
            if is_smaller and links[inner, NONTERMINAL] == links[node, NONTERMINAL]:
                return node, inner
    return -1, -1


@kernel
def _compare_trees(
    tables: Tables, source: ProgramArray, target: ProgramArray, sigma: int
) -> tuple[Array, Array]:
    """Walk both trees from the root, and return one edit for each difference."""
    source_links, target_links = compute_links(tables, source), compute_links(tables, target)
    pairs, partners = np.zeros((len(source), 2), np.int64), np.full(len(source), -1)
    row_count = max(len(source), len(target)) + 1
    replacements = np.zeros((len(source), row_count, source.shape[1]), source.dtype)
    partners[0], count = 0, 0
    for a in range(len(source)):
        b, position, rows = partners[a], a, replacements[count]
        if b < 0:
            continue
        if have_same_children(tables, source[a, RULE], target[b, RULE]):
            pair_children(tables.arity, source, target, a, partners)
            if are_nodes_equal(tables, source[a], target[b]):
                continue
            write_node_over_children(tables, target[b], rows)
        else:
            node, inner = _find_reduction(source_links, a, sigma)
            if source_links[a, SIZE] > sigma and node >= 0:
                position = node
                append_rows(source, inner, source_links[inner, END], rows, 0)
            elif target_links[b, SIZE] <= sigma:
                append_rows(target, b, target_links[b, END], rows, 0)
            else:
                write_expansion(target, target_links, b, -1, rows)
        pairs[count, SOURCE_NODE], pairs[count, TARGET_NODE], count = position, b, count + 1
    return pairs[:count], replacements[:count]


@kernel
def find_small_edits(
    tables: Tables, source: ProgramArray, target: ProgramArray, sigma: int
) -> tuple[int, Array, Array]:
    """Return the path's length, pairs and replacements, as `find_first_edits` does.

    An edit exceeds `sigma` only where a single node has more than `sigma` children.
    """
    first_pairs, first_replacements = _compare_trees(tables, source, target, sigma)
    pairs, replacements, length = first_pairs, first_replacements, 0
    while len(pairs):
        for edit in range(len(pairs) - 1, -1, -1):
            source = apply_edit(tables.arity, source, pairs[edit, SOURCE_NODE], replacements[edit])
        length += len(pairs)
        pairs, replacements = _compare_trees(tables, source, target, sigma)
    return length, first_pairs, first_replacements
