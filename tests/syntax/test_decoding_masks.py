"""The decoding mask admits every label, and only edits that parse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from treediff.jit.random import create_rng, sample_categorical, sample_index
from treediff.languages.protocols import LabelGenerator
from treediff.languages.registry import load_language
from treediff.syntax.decoding_masks import (
    DONE,
    EditSite,
    build_vocabulary,
    compute_allowed_symbols,
    tokenize_edit,
)
from treediff.syntax.edit_paths import find_first_edits
from treediff.syntax.parser import parse_program
from treediff.syntax.small_edit_paths import find_small_edits
from treediff.syntax.tables import FIRST_RULE, HOLE, MAX_EDIT_PRIMITIVES, RULE
from treediff.syntax.trees import NONTERMINAL, apply_edit, compute_links


class Decoder:
    """`extended` enables KEEP, pointing and hidden positions, which the paper's model lacks."""

    def __init__(self, language, extended, **options):
        self.language, self.no_cell = language, language.grid_size**2
        self.places = extended and not language.tables.written.all()
        options |= {"keep": extended, "pointing": extended, "places": self.places}
        self.vocabulary = build_vocabulary(
            language.grammar, language.side, language.grid_size, **options
        )

    def create_site(self, program, position, cell):
        leaf = self.language.observer.find_movable_leaves(program)[cell] if self.places else -1
        nonterminal = compute_links(self.language.tables, program)[position, NONTERMINAL]
        return EditSite(*map(int, (position, nonterminal, cell, leaf)))

    def decode_symbols(self, program, site, symbols):
        """Return the allowed symbols, whether the edit is complete, and its rows."""
        vocabulary, symbols = self.vocabulary, np.array(symbols, np.int64)
        rows = np.zeros((vocabulary.max_rows, program.shape[1]), np.int16)
        stack = np.zeros((vocabulary.max_rows, 2), np.int64)
        allowed = np.zeros(vocabulary.symbols, bool)
        slot, _ = compute_allowed_symbols(
            self.language.tables, vocabulary, program, site, symbols, rows, stack, allowed
        )
        return allowed, slot == DONE, rows

    def check_label(self, program, position, cell, rows):
        """Return False if a value is out of reach of `cell`, and so has no symbol."""
        site = self.create_site(program, position, cell)
        symbols = tokenize_edit(self.language.tables, self.vocabulary, cell, rows)
        if 0 in symbols:
            return False
        for length, symbol in enumerate(symbols):
            assert self.decode_symbols(program, site, symbols[:length])[0][symbol]
        assert self.decode_symbols(program, site, symbols)[1]
        return True


@pytest.mark.parametrize("find_edits", [find_first_edits, find_small_edits])
def test_mask_admits_every_path_edit(language, find_edits):
    decoder, rng, label_count = Decoder(language, extended=False), create_rng(0), 0
    setting = MAX_EDIT_PRIMITIVES if find_edits is find_small_edits else False
    for _ in range(60):
        program, target = (language.sample_program(rng, 1, 6) for _ in range(2))
        _, pairs, replacements = find_edits(language.tables, program, target, setting)
        for (position, _), rows in zip(pairs, replacements, strict=True):
            # A subtree of two primitives may exceed the row limit, by its chain of unary nodes.
            if np.count_nonzero(rows[:, RULE]) <= decoder.vocabulary.max_rows:
                assert decoder.check_label(program, position, decoder.no_cell, rows)
                label_count += 1
    assert label_count > 60


@pytest.mark.parametrize("dsl", ["csg2d", "csg2d-fine", "rainbow", "tinysvg"])
def test_mask_admits_every_language_label_within_reach(dsl):
    language, rng, is_reachable = load_language(dsl), create_rng(0), []
    decoder, generator = Decoder(language, extended=True), language.example_generator
    assert isinstance(generator, LabelGenerator)
    for _ in range(150):
        target = generator.generate_target(rng, 8)
        program = language.normalize_program(generator.corrupt_program(target, rng))
        labels = generator.compute_labels(program, target, rng)
        for rows, positions, cells in zip(*labels[1:], strict=True):
            cell = sample_categorical(rng, cells) if cells.any() else decoder.no_cell
            is_reachable.append(decoder.check_label(program, positions.argmax(), cell, rows))
    has_reach = any(field.reach for field in language.grammar.fields)
    assert len(is_reachable) > 150
    assert np.mean(is_reachable) >= (0.94 if has_reach else 1)


@pytest.mark.parametrize("extended", [True, False])
@given(seed=st.integers(0, 2**32), sigma=st.sampled_from([2, 3]))
def test_every_admitted_edit_parses(language, extended, seed, sigma):
    decoder, rng, symbols = Decoder(language, extended, sigma=sigma), create_rng(seed), []
    program = language.grammar.empty if seed % 5 == 0 else language.sample_program(rng, 1, 5)
    position, cell = sample_index(rng, len(program)), sample_index(rng, decoder.no_cell + 1)
    site = decoder.create_site(program, position, cell)
    allowed, is_complete, rows = decoder.decode_symbols(program, site, symbols)
    while not is_complete:
        assert allowed.any()
        symbols.append(sample_categorical(rng, allowed.astype(float)))
        allowed, is_complete, rows = decoder.decode_symbols(program, site, symbols)
    assert language.count_primitives(rows) <= sigma
    edited = apply_edit(language.tables.arity, program, position, rows)
    assert (edited[:, RULE] >= FIRST_RULE).all()
    for result in (edited, language.normalize_program(edited)):
        if result[0, RULE] != HOLE:
            text = language.format_program(result)
            assert language.format_program(parse_program(language.grammar, text)) == text
