"""Training examples packed into arrays. A batch depends only on its seed, rank and step."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from treediff.errors import UsageError
from treediff.jit.decorators import kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.random import create_rng, sample_categorical, sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.protocols import CHOSEN, EditLabels
from treediff.models.baseline_policies import count_started_primitives
from treediff.models.config import PROGRAMS
from treediff.models.features import OLD_SYMBOL, RELATION, SLOT, SYMBOL, TOKEN_ID_COUNT
from treediff.syntax.decoding_masks import (
    POINTER_SLOT,
    EditSite,
    Vocabulary,
    compute_allowed_symbols,
    tokenize_edit,
)
from treediff.syntax.tables import ProgramArray, Tables
from treediff.training.examples import TRAINING_STREAM, ExampleSampler

_SOLVED_FRACTION = 0.15  # of the examples that have no edit is kept, to train the value head
_MAX_ATTEMPTS = 1000


class Batch(NamedTuple):
    """The arguments of `Network.forward`, then the labels."""

    images: Array  # uint8[batch, 2 * channel, row, column]
    nodes: Array  # float32[batch, node, feature]
    relations: Array  # uint8[batch, node, cell]
    token_ids: Array  # int64[batch, token, id]
    segments: Array  # int64[batch, token]: 0 for the program, 1 + edit for an edit, -1 for padding
    positions: Array  # int64[batch, token]: 1 + the node that the token's edit replaces, or 0
    cells: Array  # int64[batch, edit]: the cell that the edit points at
    pointer_tokens: Array  # int64[batch, edit]: the index of the edit's first token
    distances: Array  # float32[batch]: the length of the edit path
    cell_weights: Array  # float32[batch, cell]: the unnormalized target distribution of <AT>
    valid_nodes: Array  # bool[batch, edit, node]; all false for an unused edit
    next_symbols: Array  # int64[batch, token]; 0 where there is no label
    allowed_symbols: Array  # bool[batch, token, symbol]: the grammar's mask


INPUT_COUNT = Batch._fields.index("distances")
_PADDING = {"segments": -1, "allowed_symbols": True}  # the other fields are padded with 0


def allocate_batch(sampler: ExampleSampler, size: int) -> Batch:
    """Return uninitialized arrays for `fill_batch`."""
    featurizer, observer = sampler.featurizer, sampler.language.observer
    tokens, edits, cells = sampler.data.tokens, sampler.data.edits, featurizer.null_cell + 1
    nodes = 1 if featurizer.config.writes == PROGRAMS else tokens * 3 // 4
    image_shape = 2 * observer.channel_count, observer.view_side, observer.view_side
    return Batch(
        images=np.empty((size, *image_shape), np.uint8),
        nodes=np.empty((size, nodes, featurizer.feature_count), np.float32),
        relations=np.empty((size, nodes, cells), np.uint8),
        token_ids=np.empty((size, tokens, TOKEN_ID_COUNT), np.int64),
        segments=np.empty((size, tokens), np.int64),
        positions=np.empty((size, tokens), np.int64),
        cells=np.empty((size, edits), np.int64),
        pointer_tokens=np.empty((size, edits), np.int64),
        distances=np.empty(size, np.float32),
        cell_weights=np.empty((size, cells), np.float32),
        valid_nodes=np.empty((size, edits, nodes), bool),
        next_symbols=np.empty((size, tokens), np.int64),
        allowed_symbols=np.empty((size, tokens, featurizer.symbol_count), bool),
    )


def make_batch(sampler: ExampleSampler, size: int, *seeds: int) -> Batch:
    return fill_batch(sampler, allocate_batch(sampler, size), *seeds)


def fill_batch(sampler: ExampleSampler, batch: Batch, *seeds: int) -> Batch:
    """Overwrite every element of `batch`, and return it."""
    featurizer, rng = sampler.featurizer, create_rng(TRAINING_STREAM, *seeds)
    for name, array in batch._asdict().items():
        array.fill(_PADDING.get(name, 0))
    examples, max_nodes = sampler.iter_examples(rng), batch.nodes.shape[1]
    for index in range(len(batch.images)):
        for _, view, program, labels in islice(examples, _MAX_ATTEMPTS):  # noqa: B007
            fits = len(program) <= max_nodes
            if fits and (len(labels.cells) or sample_uniform(rng) < _SOLVED_FRACTION):
                break
        else:
            raise UsageError(
                f"the programs do not fit in data.tokens = {sampler.data.tokens}: increase it"
            )
        features = featurizer.featurize_state(view, program)
        batch.images[index], batch.distances[index] = features.images, labels.distance
        batch.nodes[index, : len(program)] = features.nodes
        batch.relations[index, : len(program)] = features.relations
        movable_leaves = sampler.language.observer.find_movable_leaves(program)
        state = program, features.nonterminals, movable_leaves
        grammar = featurizer.tables, featurizer.vocabulary, featurizer.config.pointing
        _pack_edits(*grammar, *state, labels, rng, batch, index)
    if featurizer.config.writes == PROGRAMS:
        symbols = batch.token_ids[..., SYMBOL]
        batch.token_ids[..., RELATION] = count_started_primitives(featurizer, symbols)
    return batch


@kernel
def _accumulate_cell_weights(evidence: Array, pointing: bool, out: Array) -> None:
    """An edit with more evidence is easier to predict, so it is pointed at more often."""
    null_cell = len(out) - 1
    for edit in range(len(evidence)):
        total = 0.0
        for cell in range(null_cell * pointing):
            total += evidence[edit, cell]
        out[null_cell] += total == 0
        weight = total**0.5
        for cell in range(null_cell if total else 0):
            out[cell] += evidence[edit, cell] * weight / total


@kernel
def _pack_edits(
    tables: Tables,
    vocabulary: Vocabulary,
    pointing: bool,
    program: ProgramArray,
    nonterminals: Array,
    movable_leaves: Array,
    labels: EditLabels,
    rng: Rng,
    batch: Batch,
    index: int,
) -> None:
    """Cycle through the labeled edits, sampling a cell each time, until the tokens run out."""
    token_ids, segments = batch.token_ids[index], batch.segments[index]
    null_cell, label_count = batch.cell_weights.shape[1] - 1, len(labels.cells)
    for token in range(1 + len(program)):
        segments[token] = 0
    _accumulate_cell_weights(labels.cells, pointing, batch.cell_weights[index])
    rows = np.zeros((vocabulary.max_rows, program.shape[1]), np.int16)
    stack = np.zeros((vocabulary.max_rows, 2), np.int64)
    start, edit, max_edits, overflow_count = 1 + len(program), 0, batch.cells.shape[1], 0
    first_turn = sample_index(rng, label_count)
    for turn in range(first_turn, first_turn + (max_edits if pointing else 1) * label_count):
        if edit == max_edits or overflow_count == label_count:
            break
        label = turn % label_count
        cell = sample_categorical(rng, labels.cells[label]) if pointing else -1
        cell, position = cell if cell >= 0 else null_cell, 0
        for node in range(len(program)):
            position = node if labels.positions[label, node] == CHOSEN else position
        symbols = tokenize_edit(tables, vocabulary, cell, labels.replacements[label])
        end = start + 1 + len(symbols)
        overflow_count = overflow_count + 1 if end > len(segments) else 0
        if overflow_count:
            continue
        site = EditSite(position, nonterminals[position], cell, movable_leaves[cell])
        is_allowed = True
        for length in range(len(symbols)):
            ids = token_ids[start + 1 + length]
            allowed = batch.allowed_symbols[index, start + 1 + length]
            ids[SLOT], ids[OLD_SYMBOL] = compute_allowed_symbols(
                tables, vocabulary, program, site, symbols[:length], rows, stack, allowed
            )
            ids[SYMBOL] = symbols[length - 1] if length else 0
            ids[RELATION] = batch.relations[index, position, cell]
            is_allowed = allowed[symbols[length]]
            if not is_allowed:  # for example, a coordinate that is out of this cell's reach
                break
        if not is_allowed:
            continue
        for column in range(TOKEN_ID_COUNT):
            token_ids[start, column] = POINTER_SLOT if column == SLOT else 0
        batch.cells[index, edit], batch.pointer_tokens[index, edit] = cell, start
        for node in range(len(program)):
            batch.valid_nodes[index, edit, node] = labels.positions[label, node] > 0
        copy_vector(symbols, batch.next_symbols[index, start + 1 :])
        segments[start] = edit + 1
        for token in range(start + 1, end):
            segments[token], batch.positions[index, token] = edit + 1, position + 1
        start, edit = end, edit + 1
