"""Sampling edits from a network: one decoding loop for every runner."""

import math
from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.random import sample_categorical
from treediff.jit.types import Array, Rng
from treediff.models.features import OLD_SYMBOL, RELATION, SLOT, SYMBOL, TOKEN_ID_COUNT, Featurizer
from treediff.models.runner import Encoding, Runner
from treediff.search.proposer import Proposal
from treediff.syntax.decoding_masks import DONE, EditSite, Vocabulary, compute_allowed_symbols
from treediff.syntax.tables import ProgramArray, Tables

_MIN_EXPONENT = -20.0  # a softmax weight below exp(this) is taken as 0, which saves the exp
_POSITION, _NONTERMINAL, _CELL, _TAKEN_LEAF = range(4)  # columns of an array of `EditSite` rows


class EncodedState(NamedTuple):
    """A program and its target, encoded once for any number of edits."""

    value: float  # the predicted edit distance to the target
    program: ProgramArray
    nonterminals: Array  # int64[node]
    relations: Array  # uint8[node, cell]
    encoding: Encoding


class Policy:
    """The `Proposer` of a trained network."""

    def __init__(self, featurizer: Featurizer, runner: Runner) -> None:
        self.featurizer, self.runner = featurizer, runner
        self.normalize_program = featurizer.normalize_program

    def encode_state(self, target_view: Array, program: ProgramArray) -> EncodedState:
        features = self.featurizer.featurize_state(target_view, program)
        encoding = self.runner.encode_state(features.images, features.nodes, features.relations)
        value = max(math.expm1(encoding.value[0]), 0)
        return EncodedState(value, program, features.nonterminals, features.relations, encoding)

    def propose_edits(
        self, state: EncodedState, count: int, temperature: float, rng: Rng
    ) -> list[Proposal]:
        return self.sample_edits(state, count, temperature, rng, np.zeros(0))

    def sample_edits(
        self,
        state: EncodedState,
        count: int,
        temperature: float,
        rng: Rng,
        log_probabilities: Array,
    ) -> list[Proposal]:
        """Sample `count` edits. A `temperature` of 0 takes the most likely token at each step.

        Unless it is empty, float64[count] `log_probabilities` is incremented by each edit's
        log-probability at temperature 1, under the grammar's mask.
        """
        featurizer, encoding = self.featurizer, state.encoding
        sampling = rng, float(temperature), log_probabilities
        cells = np.full(count, featurizer.null_cell)
        if featurizer.config.pointing:
            cells = _sample_rows(encoding.cell_logits.repeat(count, 0), *sampling)
        # An edit attends to the state and to its own tokens.
        state_mask = np.ones((1, count, encoding.cache[0].shape[2]), bool)
        own_mask = np.eye(count, dtype=bool)[None]
        attention_mask = np.concatenate([state_mask, own_mask], 2)
        node_logits, local_features, cache = self.runner.decode_pointer(
            encoding, state.relations, cells, attention_mask
        )
        positions = _sample_rows(node_logits, *sampling)
        taken_leaves = np.full(count, -1)
        if featurizer.uses_positions:
            taken_leaves = featurizer.language.observer.find_movable_leaves(state.program)[cells]
        sites = np.stack([positions, state.nonterminals[positions], cells, taken_leaves], 1)

        vocabulary, column_count = featurizer.vocabulary, state.program.shape[1]
        symbols = np.zeros((count, vocabulary.max_rows * column_count), np.int64)
        replacements = np.zeros((count, vocabulary.max_rows, column_count), np.int16)
        logits = np.zeros((count, featurizer.symbol_count), np.float32)
        token_ids = np.zeros((count, TOKEN_ID_COUNT), np.int64)
        context = featurizer.tables, vocabulary, state.program, sites
        for length in range(symbols.shape[1] + 1):
            buffers = symbols, replacements, token_ids, logits
            if not _advance_edits(*context, length, *buffers, *sampling):
                break
            token_ids[:, RELATION] = self.get_relation_ids(state, sites, symbols[:, :length])
            attention_mask = np.concatenate([attention_mask, own_mask], 2)
            logits, cache = self.runner.decode_symbol(
                encoding, token_ids, local_features, positions, attention_mask, cache
            )
        return list(map(Proposal, positions.tolist(), replacements, cells.tolist()))

    def get_relation_ids(self, state: EncodedState, sites: Array, emitted_symbols: Array) -> Array:
        """Return the relation id of each edit's next token."""
        return state.relations[sites[:, _POSITION], sites[:, _CELL]]


@nonallocating_kernel
def _sample_softmax(
    logits: Array, rng: Rng, temperature: float, log_probabilities: Array, row: int
) -> int:
    """Sample an index, and add its log-probability at `row`. This overwrites `logits`."""
    max_logit, total = -np.inf, 0.0
    for logit in logits:
        max_logit = max(max_logit, logit)
    for index in range(len(logits) if len(log_probabilities) else 0):
        total += math.exp(logits[index] - max_logit)
    temperature = max(temperature, 1e-9)
    for index in range(len(logits)):
        exponent = (logits[index] - max_logit) / temperature
        logits[index] = math.exp(exponent) if exponent > _MIN_EXPONENT else 0.0
    chosen = sample_categorical(rng, logits)
    if len(log_probabilities):
        log_probabilities[row] += temperature * math.log(logits[chosen]) - math.log(total)
    return chosen


@kernel
def _sample_rows(logits: Array, rng: Rng, temperature: float, log_probabilities: Array) -> Array:
    chosen = np.zeros(len(logits), np.int64)
    for row in range(len(logits)):
        chosen[row] = _sample_softmax(logits[row], rng, temperature, log_probabilities, row)
    return chosen


@kernel
def _advance_edits(
    tables: Tables,
    vocabulary: Vocabulary,
    program: ProgramArray,
    sites: Array,
    length: int,
    symbols: Array,
    replacements: Array,
    token_ids: Array,
    logits: Array,
    rng: Rng,
    temperature: float,
    log_probabilities: Array,
) -> bool:
    """Sample symbol `length - 1` of each unfinished edit, and set its next token's ids.

    Return whether any edit is still unfinished.
    """
    stack = np.zeros((vocabulary.max_rows, 2), np.int64)
    allowed, is_unfinished = np.zeros(logits.shape[1], np.bool_), False
    for edit in range(len(sites)):
        if length and token_ids[edit, SLOT] == DONE:
            continue
        row, rows = sites[edit], replacements[edit]
        site = EditSite(row[_POSITION], row[_NONTERMINAL], row[_CELL], row[_TAKEN_LEAF])
        if length:
            prefix = symbols[edit, : length - 1]
            compute_allowed_symbols(tables, vocabulary, program, site, prefix, rows, stack, allowed)
            for symbol in range(len(allowed)):
                logits[edit, symbol] = logits[edit, symbol] if allowed[symbol] else -np.inf
            symbol = _sample_softmax(logits[edit], rng, temperature, log_probabilities, edit)
            symbols[edit, length - 1] = token_ids[edit, SYMBOL] = symbol
        token_ids[edit, SLOT], token_ids[edit, OLD_SYMBOL] = compute_allowed_symbols(
            tables, vocabulary, program, site, symbols[edit, :length], rows, stack, allowed
        )
        is_unfinished |= token_ids[edit, SLOT] != DONE
    return is_unfinished
