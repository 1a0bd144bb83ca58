"""A replacement as a sequence of symbols, and the symbols that the grammar allows next.

Each node is its rule, then its fields, then its children. Symbols below the rule count are rules.
The rest are values, which all fields share: value symbol k is step k of the field's lattice, which
for x and y is counted from `reach` before the cell that the edit points at.
"""

import math
from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.types import Array
from treediff.syntax.grammar import Grammar
from treediff.syntax.tables import (
    CHILD,
    FIRST_RULE,
    KEEP,
    MAX_CHILDREN,
    MAX_EDIT_PRIMITIVES,
    RULE,
    TAKE,
    TAKE_SOURCE,
    UNREACHABLE,
    ProgramArray,
    Tables,
)
from treediff.syntax.trees import find_child, find_subtree_end

# The columns of `rule_minimum` and `nonterminal_minimum`, and of `pending`.
_SIZE, _ROWS = 0, 1
_SLOT, _NONTERMINAL = 0, 1

# A slot identifies the role of the next symbol. Child slots and field slots follow ROOT_SLOT.
DONE, POINTER_SLOT, ROOT_SLOT = 0, 1, 2


class Vocabulary(NamedTuple):
    """How one model tokenizes the edits of one grammar."""

    stride: Array  # [field] values in a step of the lattice; 0 if the model does not predict it
    steps: Array  # [field] number of value symbols
    anchor: Array  # [field, cell] the lattice step of value symbol 0
    rule_minimum: Array  # [rule, 2] σ and rows of the smallest subtree that starts with it
    nonterminal_minimum: Array  # [nonterminal, 2] the same for any subtree
    symbols: int
    slots: int
    max_size: int
    max_rows: int
    keep: bool


class EditSite(NamedTuple):
    """The node and cell at which an edit applies."""

    position: int
    nonterminal: int
    cell: int  # the pointed cell; one past the last means no location
    movable_leaf: int  # the leaf that TAKE would move, or -1


def build_vocabulary(
    grammar: Grammar,
    side: int,
    grid_size: int,
    *,
    keep: bool,
    pointing: bool,
    places: bool,
    subdivisions: int = 1,
    sigma: int = MAX_EDIT_PRIMITIVES,
) -> Vocabulary:
    """With `places`, hidden positions are predicted and derived fields are not.

    `subdivisions` divides each field's lattice step, as far as its values allow. `sigma` limits the
    primitives in one replacement.
    """
    centers = (np.arange(grid_size) + 0.5) * side / grid_size
    cell_positions = {"x": np.tile(centers, grid_size), "y": np.repeat(centers, grid_size)}
    stride, steps = np.zeros((2, len(grammar.fields)), np.int64)
    anchor = np.zeros((len(grammar.fields), grid_size * grid_size + 1), np.int64)
    for index, field in enumerate(grammar.fields):
        if field.derived if places else field.hidden:
            continue
        stride[index] = max(1, round((field.lattice or field.step) / field.step))
        stride[index] //= math.gcd(stride[index], subdivisions)
        steps[index] = (field.count - 1) // stride[index] + 1
        if field.axis and pointing:
            origin, step = field.scale[0], field.scale[1] * stride[index]
            nearest = (np.append(cell_positions[field.axis], side / 2) - origin) // step
            reach = int(field.reach / step) if field.reach else steps[index] - 1
            anchor[index] = nearest.clip(0, steps[index] - 1) - reach
            steps[index] = 2 * reach + 1
    tables = grammar.tables
    rule_minimum, nonterminal_minimum = (
        _find_min_subtree(tables.min_tail_rows[:, 0]),
        _find_min_subtree(tables.min_rows),
    )
    rule_minimum += np.stack([tables.primitive, np.ones_like(tables.primitive)], 1)
    size, rows = rule_minimum[FIRST_RULE:].max(0)
    rule_count = len(grammar.rules)
    slot_count = ROOT_SLOT + 1 + rule_count * MAX_CHILDREN + len(grammar.fields)
    limits = int(max(sigma, size)), int((rows + tables.arity.max()) * max(sigma, 2) // 2)
    symbol_count = rule_count + int(steps.max(initial=0))
    return Vocabulary(
        stride,
        steps,
        anchor,
        rule_minimum,
        nonterminal_minimum,
        symbol_count,
        slot_count,
        *limits,
        keep,
    )


def _find_min_subtree(rows_by_size: Array) -> Array:
    """Return int64[row, 2]: the smallest reachable size in each row, and its row count."""
    sizes = (rows_by_size < UNREACHABLE).argmax(1)
    return np.stack([sizes, rows_by_size[np.arange(len(sizes)), sizes]], 1)


@nonallocating_kernel
def _get_value_symbol(
    vocabulary: Vocabulary, rule_count: int, field: int, cell: int, value: int
) -> int:
    """Return 0 if `value` is out of reach of `cell`."""
    stride = vocabulary.stride[field]
    step = (value + stride // 2) // stride - vocabulary.anchor[field, cell]
    return rule_count + step if 0 <= step < vocabulary.steps[field] else 0


@nonallocating_kernel
def _get_field_value(tables: Tables, row: ProgramArray, field: int) -> int:
    """Return -1 if the node has no such field."""
    for column in range(1, len(row)):
        if tables.fields[row[RULE], column] == field:
            return row[column]
    return -1


@kernel
def tokenize_edit(
    tables: Tables, vocabulary: Vocabulary, cell: int, replacement: ProgramArray
) -> Array:
    """Return int64[symbol] for a replacement. A 0 marks a value that is out of reach of `cell`."""
    row_count = find_subtree_end(tables.arity, replacement, 0)
    symbols, count = np.zeros(row_count * replacement.shape[1], np.int64), 0
    for row in range(row_count):
        for column in range(replacement.shape[1]):
            field, value = tables.fields[replacement[row, RULE], column], replacement[row, column]
            if column == RULE:
                symbols[count], count = value, count + 1
            elif field >= 0 and vocabulary.stride[field]:
                symbols[count] = _get_value_symbol(
                    vocabulary, len(tables.arity), field, cell, value
                )
                count += 1
    return symbols[:count]


@nonallocating_kernel
def compute_allowed_symbols(
    tables: Tables,
    vocabulary: Vocabulary,
    program: ProgramArray,
    site: EditSite,
    symbols: Array,
    rows: ProgramArray,
    pending: Array,
    allowed: Array,
) -> tuple[int, int]:
    """Decode `symbols` into `rows`, and mark in bool[symbol] `allowed` what may come next.

    Return the next slot or DONE, and the symbol of the edited node's current value in that slot or
    0. `pending` is an int64[max_rows, 2] buffer for the stack of open slots.
    """
    rule_count, old_row = len(tables.arity), program[site.position]
    for symbol in range(len(allowed)):
        allowed[symbol] = False
    pending[0, _SLOT], pending[0, _NONTERMINAL], open_slots = ROOT_SLOT, site.nonterminal, 1
    size, length = (
        vocabulary.nonterminal_minimum[site.nonterminal, _SIZE],
        vocabulary.nonterminal_minimum[site.nonterminal, _ROWS],
    )
    symbol_count = count = used_mask = 0
    while open_slots:
        open_slots -= 1
        slot, nonterminal = pending[open_slots, _SLOT], pending[open_slots, _NONTERMINAL]
        size, length = (
            size - vocabulary.nonterminal_minimum[nonterminal, _SIZE],
            length - vocabulary.nonterminal_minimum[nonterminal, _ROWS],
        )
        if symbol_count == len(symbols):
            for rule in range(FIRST_RULE, rule_count):
                fits_size = size + vocabulary.rule_minimum[rule, _SIZE] <= vocabulary.max_size
                fits_rows = length + vocabulary.rule_minimum[rule, _ROWS] <= vocabulary.max_rows
                allowed[rule] = tables.weights[nonterminal, rule] > 0 and fits_size and fits_rows
            _allow_reuse(
                tables, vocabulary.keep, program, site, nonterminal, count, used_mask, allowed
            )
            return slot, 0
        rule, symbol_count = symbols[symbol_count], symbol_count + 1
        rows[count, RULE] = rule
        for column in range(1, rows.shape[1]):
            field = tables.fields[rule, column]
            old_value = _get_field_value(tables, old_row, field) if field >= 0 else -1
            rows[count, column] = max(old_value, 0)
            if field < 0 or not vocabulary.stride[field]:
                continue
            stride, anchor = vocabulary.stride[field], vocabulary.anchor[field, site.cell]
            old_symbol = (
                _get_value_symbol(vocabulary, rule_count, field, site.cell, old_value)
                if old_value >= 0
                else 0
            )
            if symbol_count == len(symbols):
                for step in range(vocabulary.steps[field]):
                    allowed[rule_count + step] = (
                        0 <= (step + anchor) * stride < tables.values[field]
                    )
                return ROOT_SLOT + 1 + rule_count * MAX_CHILDREN + field, old_symbol
            if (
                symbols[symbol_count] != old_symbol
            ):  # a copied value keeps its offset from the lattice
                rows[count, column] = (symbols[symbol_count] - rule_count + anchor) * stride
            symbol_count += 1
        if rule < FIRST_RULE:
            used_mask |= 1 << rule
            rows[count, TAKE_SOURCE] = site.movable_leaf if rule == TAKE else 0
        size, length, count = size + tables.primitive[rule], length + 1, count + 1
        for child_index in range(tables.arity[rule] - 1, -1, -1):
            nonterminal = tables.children[rule, child_index]
            pending[open_slots, _SLOT] = ROOT_SLOT + 1 + rule * MAX_CHILDREN + child_index
            pending[open_slots, _NONTERMINAL], open_slots = nonterminal, open_slots + 1
            size, length = (
                size + vocabulary.nonterminal_minimum[nonterminal, _SIZE],
                length + vocabulary.nonterminal_minimum[nonterminal, _ROWS],
            )
    return DONE, 0


@nonallocating_kernel
def _allow_reuse(
    tables: Tables,
    keep: bool,
    program: ProgramArray,
    site: EditSite,
    nonterminal: int,
    count: int,
    used_mask: int,
    allowed: Array,
) -> None:
    """Allow each old subtree once, where its rule is valid. KEEP excludes the CHILD symbols."""
    rule = program[site.position, RULE]
    if keep and count and not used_mask & ~(1 << TAKE):
        allowed[KEEP] = tables.weights[nonterminal, rule] > 0
    if site.movable_leaf >= 0 and count and not used_mask & (1 << TAKE):
        allowed[TAKE] = tables.weights[nonterminal, program[site.movable_leaf, RULE]] > 0
    for child_index in range(tables.arity[rule] if keep or count else 0):
        child = find_child(tables.arity, program, site.position, child_index)
        unused = not used_mask & (1 << KEEP | 1 << (CHILD + child_index))
        allowed[CHILD + child_index] = (
            unused and tables.weights[nonterminal, program[child, RULE]] > 0
        )
