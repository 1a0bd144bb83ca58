"""Noise and labels that need only the grammar: mutations, and edit paths between two trees."""

import numpy as np

from treediff.jit.random import sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.protocols import CHOSEN, EditLabels
from treediff.models.features import Featurizer
from treediff.rendering.signed_distance import TOUCHES
from treediff.syntax.edit_paths import find_first_edits
from treediff.syntax.sampling import sample_mutation
from treediff.syntax.small_edit_paths import find_small_edits
from treediff.syntax.tables import RULE, ProgramArray
from treediff.syntax.trees import END, SIZE, apply_edit, compute_links
from treediff.training.recipe import DataConfig

_PARTIAL_FRACTION = 0.7  # of guided noise starts on the path from the empty program to the target
_UNMUTATED_FRACTION = 0.6  # of those partial programs is not mutated further

LastMutation = tuple[ProgramArray, int]
"""The program before the last mutation, and the position that the mutation replaced."""


def mutate_target(
    featurizer: Featurizer, data: DataConfig, target: ProgramArray, rng: Rng
) -> tuple[ProgramArray, LastMutation | None]:
    """Run the forward process, and return the noisy program."""
    language, tables, config = featurizer.language, featurizer.tables, featurizer.config
    if sample_uniform(rng) < data.empty:  # where search starts
        return language.grammar.empty, None
    program, last_mutation = target, None
    if data.guided and sample_uniform(rng) < _PARTIAL_FRACTION:
        program = language.grammar.empty
        path_length = find_first_edits(tables, program, target, config.keep)[0]
        for _ in range(1 + sample_index(rng, path_length)):
            _, pairs, replacements = find_first_edits(tables, program, target, config.keep)
            if len(pairs):
                edit = sample_index(rng, len(pairs))
                program = apply_edit(tables.arity, program, pairs[edit, 0], replacements[edit])
        if sample_uniform(rng) < _UNMUTATED_FRACTION:
            return language.derive_hidden_fields(program), None
    for _ in range(1 + sample_index(rng, data.mutations)):
        position, rows = sample_mutation(tables, rng, program, config.keep, config.mutation_size)
        last_mutation = program, position
        program = language.apply_edit(program, position, rows)
    return program, last_mutation


def compute_path_labels(
    featurizer: Featurizer, data: DataConfig, program: ProgramArray, target: ProgramArray
) -> EditLabels:
    """Label `program` with every first step of its edit path to `target`."""
    tables, config = featurizer.tables, featurizer.config
    if data.small_edits:
        edits = find_small_edits(tables, program, target, config.mutation_size)
    else:
        edits = find_first_edits(tables, program, target, config.keep)
    return _build_labels(featurizer, program, target, *edits)


def compute_undo_labels(
    featurizer: Featurizer, data: DataConfig, program: ProgramArray, last_mutation: LastMutation
) -> EditLabels:
    """Label `program` with the inverse of its last mutation."""
    previous, position = last_mutation
    links = compute_links(featurizer.tables, previous)
    if featurizer.config.keep or links[position, SIZE] > featurizer.config.mutation_size:
        return compute_path_labels(featurizer, data, program, previous)  # a path of one edit
    subtree = previous[position : links[position, END]]
    pairs = np.array([[position, position]])
    return _build_labels(featurizer, program, previous, 1, pairs, subtree[None].copy())


def _build_labels(
    featurizer: Featurizer,
    program: ProgramArray,
    target: ProgramArray,
    distance: int,
    pairs: Array,
    replacements: Array,
) -> EditLabels:
    """`pairs` is int64[edit, 2]: the replaced node, and the target node that it becomes."""
    positions = np.zeros((len(pairs), len(program)), np.uint8)
    positions[np.arange(len(pairs)), pairs[:, 0]] = CHOSEN
    cells = np.zeros((len(pairs), featurizer.null_cell), np.float32)
    if not featurizer.config.pointing or not len(pairs):
        return EditLabels(distance, replacements, positions, cells)
    # Each edit points at the cells where its nodes are drawn and the two images differ.
    observer, grid_size = featurizer.language.observer, featurizer.language.grid_size
    current, expected = observer.observe_program(program), observer.observe_program(target)
    cell_shape = observer.channel_count, grid_size, -1, grid_size, observer.view_side // grid_size
    differs = (current.view != expected.view).reshape(cell_shape).any((0, 2, 4)).ravel()
    source_ends = compute_links(featurizer.tables, program)[:, END]
    target_ends = compute_links(featurizer.tables, target)[:, END]
    for edit, (source_node, target_node) in enumerate(pairs):
        subtree = slice(target_node, target_ends[target_node])
        is_written = (target[subtree, None] == replacements[edit]).all(2).any(1)
        is_written &= featurizer.tables.primitive[target[subtree, RULE]] > 0
        new_marks = expected.cell_marks[subtree]
        old_marks = current.cell_marks[source_node : source_ends[source_node]]
        for marks in (new_marks[is_written], old_marks, new_marks):  # in order of preference
            if not cells[edit].any():
                cells[edit] = (marks & TOUCHES).any(0) & differs
    return EditLabels(distance, replacements, positions, cells)
