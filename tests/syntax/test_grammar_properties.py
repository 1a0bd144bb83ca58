"""Properties of the grammar engine that hold for every grammar, including design's."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REPEAT

from treediff.jit.random import create_rng
from treediff.languages.registry import BUNDLED_LANGUAGES, load_language
from treediff.syntax.edit_paths import find_edit_path, find_first_edits
from treediff.syntax.parser import parse_program
from treediff.syntax.printer import compute_spans, format_program
from treediff.syntax.sampling import sample_mutation, sample_subtree
from treediff.syntax.small_edit_paths import find_small_edits
from treediff.syntax.tables import CHILD, FIRST_RULE, KEEP, MAX_EDIT_PRIMITIVES, RULE, START
from treediff.syntax.trees import SIZE, apply_edit, compute_links, find_subtree_end

seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module", params=[*BUNDLED_LANGUAGES, REPEAT], ids=lambda n: Path(n).stem)
def grammar(request):
    return load_language(request.param).grammar


def sample_program(grammar, rng, max_primitives):
    return sample_subtree(grammar.tables, rng, START, 1, max_primitives)


def assert_round_trip(grammar, program):
    text = format_program(grammar, program)
    parsed = parse_program(grammar, text)
    assert format_program(grammar, parsed) == text
    assert np.array_equal(parsed[:, RULE], program[:, RULE])


def assert_small_edit(grammar, program, position, rows, sigma):
    """The edit changes one node and keeps its children, or swaps two subtrees of size `sigma`."""
    rules = rows[: find_subtree_end(grammar.tables.arity, rows, 0), RULE].tolist()
    assert rules[0] >= FIRST_RULE and KEEP not in rules
    if min(rules) < FIRST_RULE:
        assert rules[1:] == list(range(CHILD, CHILD + len(rules) - 1))
    else:
        assert compute_links(grammar.tables, program)[position, SIZE] <= sigma
        assert grammar.count_primitives(rows) <= sigma


@given(seeds, st.integers(1, 40), st.integers(0, 5))
def test_sample_has_requested_size_and_round_trips(grammar, seed, min_size, spread):
    program = sample_subtree(grammar.tables, create_rng(seed), START, min_size, min_size + spread)
    assert min_size <= grammar.count_primitives(program) <= min_size + spread
    assert find_subtree_end(grammar.tables.arity, program, 0) == len(program)
    assert_round_trip(grammar, program)


@given(seeds, st.booleans())
def test_mutation_is_small_and_valid(grammar, seed, keep):
    rng = create_rng(seed)
    program = sample_program(grammar, rng, 8)
    for _ in range(5):
        position, rows = sample_mutation(grammar.tables, rng, program, keep)
        mutated = apply_edit(grammar.tables.arity, program, position, rows)
        growth = grammar.count_primitives(mutated) - grammar.count_primitives(program)
        assert max(grammar.count_primitives(rows), abs(growth)) <= MAX_EDIT_PRIMITIVES
        assert format_program(grammar, mutated) != format_program(grammar, program)
        assert_round_trip(grammar, program := mutated)


@pytest.mark.parametrize("sigma", [1, 2, 4])
def test_paper_mutation_uses_sigma_and_never_wraps_or_lifts(grammar, sigma):
    rng, sizes = create_rng(sigma), set()
    for _ in range(100):
        program = sample_program(grammar, rng, 8)
        position, rows = sample_mutation(grammar.tables, rng, program, False, sigma)
        assert_small_edit(grammar, program, position, rows, sigma)
        sizes.add(grammar.count_primitives(rows))
    assert max(sizes) == sigma


@given(seeds, st.booleans(), st.booleans())
def test_edit_path_reaches_target_by_small_valid_edits(grammar, seed, keep, from_empty):
    rng, tables = create_rng(seed), grammar.tables
    program = grammar.empty if from_empty else sample_program(grammar, rng, 8)
    target = sample_program(grammar, rng, 8)
    path = find_edit_path(tables, program, target, keep)
    assert len(path) <= find_first_edits(tables, program, target, keep)[0]
    for edit in path:
        assert grammar.count_primitives(edit.replacement) <= MAX_EDIT_PRIMITIVES
        assert_round_trip(grammar, program := apply_edit(tables.arity, program, *edit))
    assert format_program(grammar, program) == format_program(grammar, target)


@given(seeds)
def test_every_first_edit_shortens_the_path(grammar, seed):
    rng, tables = create_rng(seed), grammar.tables
    program, target = sample_program(grammar, rng, 6), sample_program(grammar, rng, 6)
    length, pairs, replacements = find_first_edits(tables, program, target, True)
    for (position, _), rows in zip(pairs, replacements, strict=True):
        edited = apply_edit(tables.arity, program, position, rows)
        assert find_first_edits(tables, edited, target, True)[0] < length


@given(seeds, st.sampled_from([2, 3]))
def test_paper_path_has_only_small_edits_and_its_stated_length(grammar, seed, sigma):
    rng, tables = create_rng(seed), grammar.tables
    program, target = sample_program(grammar, rng, 8), sample_program(grammar, rng, 8)
    for remaining in range(find_small_edits(tables, program, target, sigma)[0], 0, -1):
        length, pairs, replacements = find_small_edits(tables, program, target, sigma)
        assert length == remaining
        assert_small_edit(grammar, program, pairs[0, 0], replacements[0], sigma)
        program = apply_edit(tables.arity, program, pairs[0, 0], replacements[0])
    assert format_program(grammar, program) == format_program(grammar, target)


@given(seeds)
def test_span_is_the_text_of_its_subtree(grammar, seed):
    program = sample_program(grammar, create_rng(seed), 6)
    text = format_program(grammar, program)
    for node, (start, end) in enumerate(compute_spans(grammar, program)):
        subtree = program[node : find_subtree_end(grammar.tables.arity, program, node)]
        assert text[start:end] == format_program(grammar, subtree)
