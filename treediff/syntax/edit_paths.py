"""Edit paths: align two trees, and derive the small edits that turn one into the other."""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.types import Array
from treediff.syntax.tables import (
    CHILD,
    KEEP,
    MAX_CHILDREN,
    RULE,
    UNREACHABLE,
    ProgramArray,
    Tables,
)
from treediff.syntax.trees import (
    END,
    NONTERMINAL,
    SIZE,
    Edit,
    append_rows,
    apply_edit,
    are_nodes_equal,
    compute_links,
    find_child,
    write_node_over_children,
)

# The operation on a source node. _WRAP + i makes it child i of a new parent, and _LIFT + i
# replaces it by its child i.
_MATCH, _REPLACE, _WRAP = 0, 1, 2
_LIFT = _WRAP + MAX_CHILDREN
SOURCE_NODE, TARGET_NODE = 0, 1  # the columns of the pairs that `find_first_edits` returns


@nonallocating_kernel
def _is_minimal(links: Array, node: int) -> bool:
    """Return whether a subtree is small enough to be written whole as part of another edit."""
    return links[node, SIZE] <= 1 and links[node, END] - node <= 2


@nonallocating_kernel
def have_same_children(tables: Tables, rule: int, other_rule: int) -> bool:
    """Return whether the two rules' children have the same nonterminals."""
    for index in range(tables.arity[rule]):
        if tables.children[rule, index] != tables.children[other_rule, index]:
            return False
    return tables.arity[rule] == tables.arity[other_rule]


@kernel
def _align_trees(
    tables: Tables, source: ProgramArray, target: ProgramArray, keep: bool
) -> tuple[Array, Array]:
    """Return the edit count and the first operation, each for [source node, target node]."""
    source_links, target_links = compute_links(tables, source), compute_links(tables, target)
    children_cost = np.zeros(len(target), np.int64)  # edits that complete a node's children
    expansion_cost = np.zeros(len(target), np.int64)  # edits from its placeholder to a subtree
    cost = np.zeros((len(source), len(target)), np.int32)
    operation = np.zeros((len(source), len(target)), np.int8)
    for b in range(len(target) - 1, -1, -1):
        target_rule = target[b, RULE]
        for index in range(tables.arity[target_rule]):
            children_cost[b] += expansion_cost[find_child(tables.arity, target, b, index)]
        expansion_cost[b] = 0 if _is_minimal(target_links, b) else 1 + children_cost[b]
        for a in range(len(source) - 1, -1, -1):
            rule = source[a, RULE]
            best_cost, best_operation = 1 + children_cost[b], _REPLACE
            match_cost = UNREACHABLE
            if have_same_children(tables, rule, target_rule):
                match_cost = 0 if are_nodes_equal(tables, source[a], target[b]) else 1
            source_child, target_child = a + 1, b + 1
            for index in range(tables.arity[target_rule]):
                wrap_cost = 1 + cost[a, target_child] + children_cost[b]
                wrap_cost -= expansion_cost[target_child]
                can_wrap = keep and tables.weights[tables.children[target_rule, index], rule] > 0
                if can_wrap and wrap_cost < best_cost:
                    best_cost, best_operation = wrap_cost, _WRAP + index
                if match_cost < UNREACHABLE:
                    match_cost += cost[source_child, target_child]
                    source_child = source_links[source_child, END]
                target_child = target_links[target_child, END]
            source_child = a + 1
            for index in range(tables.arity[rule] if keep else 0):
                can_lift = tables.weights[target_links[b, NONTERMINAL], source[source_child, RULE]]
                if can_lift and 1 + cost[source_child, b] < best_cost:
                    best_cost, best_operation = 1 + cost[source_child, b], _LIFT + index
                source_child = source_links[source_child, END]
            if match_cost <= best_cost:
                best_cost, best_operation = match_cost, _MATCH
            cost[a, b], operation[a, b] = best_cost, best_operation
    return cost, operation


@kernel
def write_expansion(
    target: ProgramArray, links: Array, node: int, kept: int, out: ProgramArray
) -> None:
    """Write target `node` over placeholders of its children, with KEEP for the child at `kept`.

    The placeholder of a large subtree is that of its first descendant of the same nonterminal.
    """
    copy_vector(target[node], out[0])
    count, position = 1, node + 1
    skip_to = np.zeros(len(target) + 1, np.int64)  # where to continue after a placeholder
    while position < links[node, END] and count < len(out):
        inner = position
        if position != kept and not _is_minimal(links, position):
            for descendant in range(links[position, END] - 1, position, -1):
                if links[descendant, NONTERMINAL] == links[position, NONTERMINAL]:
                    inner = descendant
        if inner != position:
            skip_to[links[inner, END]] = max(skip_to[links[inner, END]], links[position, END])
            position = inner
            continue
        if position == kept:
            out[count, RULE], count, position = KEEP, count + 1, links[position, END]
        else:
            count, position = append_rows(target, position, position + 1, out, count), position + 1
        while skip_to[position] > position:
            position = skip_to[position]


@nonallocating_kernel
def pair_children(
    arity: Array, source: ProgramArray, target: ProgramArray, node: int, partners: Array
) -> None:
    """Pair the children of source `node` with those of its target node, `partners[node]`."""
    for index in range(arity[source[node, RULE]]):
        child = find_child(arity, source, node, index)
        partners[child] = find_child(arity, target, partners[node], index)


@kernel
def find_first_edits(
    tables: Tables, source: ProgramArray, target: ProgramArray, keep: bool
) -> tuple[int, Array, Array]:
    """Return the length of the shortest path, and every edit that can start it.

    The edits are int64[edit, 2] pairs, of a source node and the target node that it becomes, and
    [edit, row, column] replacements. `keep` allows wrapping and lifting.
    """
    cost, operations = _align_trees(tables, source, target, keep)
    pairs, partners = np.zeros((len(source), 2), np.int64), np.full(len(source), -1)
    partners[0], count = 0, 0
    for a in range(len(source)):
        b = partners[a]
        if b < 0:
            continue
        if operations[a, b] == _MATCH:
            pair_children(tables.arity, source, target, a, partners)
            if are_nodes_equal(tables, source[a], target[b]):
                continue
        pairs[count, SOURCE_NODE], pairs[count, TARGET_NODE], count = a, b, count + 1
    links = compute_links(tables, target)
    replacements = np.zeros((count, len(target) + 1, source.shape[1]), source.dtype)
    for edit in range(count):
        b, rows = pairs[edit, TARGET_NODE], replacements[edit]
        operation = operations[pairs[edit, SOURCE_NODE], b]
        if operation == _MATCH:
            write_node_over_children(tables, target[b], rows)
        elif operation >= _LIFT:
            rows[0, RULE] = CHILD + operation - _LIFT
        elif operation == _REPLACE:
            write_expansion(target, links, b, -1, rows)
        else:
            kept = find_child(tables.arity, target, b, operation - _WRAP)
            write_expansion(target, links, b, kept, rows)
    return np.int64(cost[0, 0]), pairs[:count], replacements  # type: ignore[return-value]


def find_edit_path(
    tables: Tables, source: ProgramArray, target: ProgramArray, keep: bool = True
) -> list[Edit]:
    """Return the edits that turn `source` into `target` when applied in order."""
    path: list[Edit] = []
    while True:
        length, pairs, replacements = find_first_edits(tables, source, target, keep)
        if not length:
            return path
        # In descending order of position, no edit moves the nodes of the remaining ones.
        for (position, _), rows in zip(pairs[::-1].tolist(), replacements[::-1], strict=True):
            path.append(Edit(position, rows[rows[:, RULE] > 0]))
            source = apply_edit(tables.arity, source, *path[-1])
