"""The network's input features for a program. Training and search share them."""

import math
from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.types import Array
from treediff.languages.array_language import ArrayLanguage
from treediff.models.config import PROGRAMS, ModelConfig
from treediff.rendering.signed_distance import COVERS, TOUCHES
from treediff.syntax.decoding_masks import build_vocabulary
from treediff.syntax.tables import MAX_CHILDREN, RULE, ProgramArray, Tables
from treediff.syntax.trees import CHILD_INDEX, DEPTH, NONTERMINAL, PARENT, SIZE, compute_links

# Each token of an edit has four ids.
SYMBOL = 0  # the previous symbol
SLOT = 1  # the grammar slot that the next symbol fills
OLD_SYMBOL = 2  # the symbol of the value that the edited node has in that slot, or 0
RELATION = 3  # how the edited node meets the cell that the edit points at
TOKEN_ID_COUNT = 4

# A relation is the TOUCHES and COVERS flags of a node's whole subtree, and these two.
FIRST_CHILD_TOUCHES, LAST_CHILD_TOUCHES = 4, 8
RELATION_COUNT = 16

_FEATURES_PER_FIELD = 10  # one-hot for a word, or five octaves of Fourier features for a number
_IS_ROOT, _LOG_DEPTH, _LOG_SIZE, _RELATIVE_INDEX, _TREE_FEATURE_COUNT = range(5)


class StateFeatures(NamedTuple):
    images: Array  # uint8[2 * channel, row, column]: the target's view, then the program's
    nodes: Array  # float32[node, feature]
    relations: Array  # uint8[node, cell], including the null cell
    nonterminals: Array  # int64[node]


class Featurizer:
    """One language, as one configuration of the network reads and writes it."""

    def __init__(self, language: ArrayLanguage, config: ModelConfig) -> None:
        self.language, self.config, self.tables = language, config, language.tables
        fields = language.grammar.fields
        self.uses_positions = config.places and any(field.hidden for field in fields)
        self.vocabulary = build_vocabulary(
            language.grammar,
            language.side,
            language.grid_size,
            keep=config.keep,
            pointing=config.pointing,
            places=self.uses_positions,
            subdivisions=config.subdivisions,
            sigma=config.mutation_size,
        )
        if config.writes == PROGRAMS:
            max_size = language.max_primitives
            self.vocabulary = self.vocabulary._replace(max_size=max_size, max_rows=3 * max_size)
        self.symbol_count, self.slot_count = self.vocabulary.symbols, self.vocabulary.slots
        self.null_cell = language.grid_size**2  # where an edit with no location points
        self._is_numeric = np.array(
            [field.is_number or field.count > _FEATURES_PER_FIELD for field in fields], bool
        )
        child_slot_count = int((self.tables.arity > 0).sum()) * MAX_CHILDREN
        self.feature_count = (
            len(self.tables.arity)
            + 2 * child_slot_count
            + _TREE_FEATURE_COUNT
            + _FEATURES_PER_FIELD * len(fields)
            + language.observer.hint_count
        )

    def _fill_hidden_fields(self, program: ProgramArray) -> ProgramArray:
        return program if self.uses_positions else self.language.derive_hidden_fields(program)

    def featurize_state(self, target_view: Array, program: ProgramArray) -> StateFeatures:
        observation = self.language.observer.observe_program(self._fill_hidden_fields(program))
        view, cell_marks, hints = (
            observation if self.config.sees_current else map(np.zeros_like, observation)
        )
        field_encodings = self.vocabulary.stride, self._is_numeric
        arrays = _featurize_nodes(
            self.tables, *field_encodings, program, cell_marks, hints, self.feature_count
        )
        return StateFeatures(np.concatenate([target_view, view]), *arrays)

    def normalize_program(self, program: ProgramArray) -> ProgramArray:
        """Complete an edited program from the fields that the network emits."""
        return self.language.normalize_program(self._fill_hidden_fields(program))


@kernel
def _featurize_nodes(
    tables: Tables,
    field_strides: Array,
    is_numeric: Array,
    program: ProgramArray,
    cell_marks: Array,
    hints: Array,
    feature_count: int,
) -> tuple[Array, Array, Array]:
    """A node's features are its rule, own child slot, ancestors' slots, position and fields."""
    links, rule_count = compute_links(tables, program), len(tables.arity)
    first_slots, slot_count = np.zeros(rule_count, np.int64), 0
    for rule in range(rule_count):
        first_slots[rule] = slot_count
        slot_count += MAX_CHILDREN * (tables.arity[rule] > 0)
    ancestor_offset, tree_offset = rule_count + slot_count, rule_count + 2 * slot_count
    nodes = np.zeros((len(program), feature_count), np.float32)
    nonterminals = np.zeros(len(program), np.int64)
    for node in range(len(program)):
        features, rule, parent = nodes[node], program[node, RULE], links[node, PARENT]
        features[rule], nonterminals[node] = 1, links[node, NONTERMINAL]
        if parent >= 0:
            slot = first_slots[program[parent, RULE]] + links[node, CHILD_INDEX]
            ancestors = features[ancestor_offset:tree_offset]
            copy_vector(nodes[parent, ancestor_offset:tree_offset], ancestors)
            features[rule_count + slot] = 1
            ancestors[slot] += 0.5 / (1 + ancestors[slot])
        features[tree_offset + _IS_ROOT] = parent < 0
        features[tree_offset + _LOG_DEPTH] = math.log1p(links[node, DEPTH])
        features[tree_offset + _LOG_SIZE] = math.log1p(links[node, SIZE])
        features[tree_offset + _RELATIVE_INDEX] = node / len(program)
        for column in range(1, program.shape[1]):
            field, value = tables.fields[rule, column], program[node, column]
            if field < 0 or not field_strides[field]:
                continue
            offset = tree_offset + _TREE_FEATURE_COUNT + _FEATURES_PER_FIELD * field
            if not is_numeric[field]:
                features[offset + value] = 1
                continue
            # Long ranges lie mostly off the canvas, so their frequencies start an octave higher.
            phase = math.pi * value / tables.values[field] * (1 + (tables.values[field] > 99))
            cos, sin = math.cos(phase), math.sin(phase)
            for index in range(offset, offset + _FEATURES_PER_FIELD, 2):
                features[index], features[index + 1] = 0.5 * cos, 0.5 * sin
                cos, sin = cos * cos - sin * sin, 2 * sin * cos
        copy_vector(hints[node], features[feature_count - hints.shape[1] :])
    relations = np.zeros((len(program), cell_marks.shape[1] + 1), np.uint8)
    for node in range(len(program) - 1, -1, -1):
        own_marks, subtree_marks, parent = cell_marks[node], relations[node], links[node, PARENT]
        for cell in range(len(own_marks)):
            subtree_marks[cell] |= own_marks[cell]
        if parent >= 0:
            parent_marks = relations[parent]
            flag = np.uint8(LAST_CHILD_TOUCHES if links[node, CHILD_INDEX] else FIRST_CHILD_TOUCHES)
            for cell in range(len(own_marks)):
                inherited = subtree_marks[cell] & (TOUCHES | COVERS)
                parent_marks[cell] |= inherited | (own_marks[cell] & TOUCHES) * flag
    return nodes, relations, nonterminals
