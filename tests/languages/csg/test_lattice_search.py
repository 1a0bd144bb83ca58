"""The exhaustive search for a csg2d primitive, and the solid problem that uses it."""

import itertools

import numpy as np
import pytest

from treediff.jit.random import create_rng
from treediff.languages.csg.lattice_search import optimize_leaf
from treediff.languages.registry import load_language

LANGUAGE = load_language("csg2d")
DIGITS = "0123456789ABCDEF"


@pytest.fixture(scope="module")
def packed_primitives():
    """Every circle, and a sample of the quads."""
    circles = [f"(Circle {r} {x} {y})" for r, x, y in itertools.product(DIGITS[1:], DIGITS, DIGITS)]
    fields = np.random.default_rng(0).choice(list(DIGITS), (1500, 4))
    quads = [f"(Quad {' '.join(row)} {angle})" for row in fields for angle in "GH"]
    programs = map(LANGUAGE.parse_program, circles + quads)
    return np.array([np.packbits(LANGUAGE.render_mask(program)) for program in programs])


@pytest.mark.parametrize("seed", range(4))
def test_no_primitive_fits_better_than_the_optimized_leaf(packed_primitives, seed):
    rng = create_rng(seed)
    mask = LANGUAGE.render_mask(LANGUAGE.example_generator.generate_target(rng, 6))
    start = LANGUAGE.parse_program("(Circle 1 1 1)")
    leaf = optimize_leaf(LANGUAGE.codec, np.int32(np.where(mask, 1, -1)), rng, start, 0)
    errors = np.bitwise_count(packed_primitives ^ np.packbits(mask)).sum(1)
    assert (LANGUAGE.render_mask(leaf) != mask).sum() <= errors.min()


@pytest.mark.parametrize("seed", range(30))
def test_optimized_leaf_restores_a_replaced_leaf_anywhere_in_the_tree(seed):
    rng = create_rng(seed)
    target = LANGUAGE.example_generator.generate_target(rng, 8)
    leaves = np.flatnonzero(LANGUAGE.tables.arity[target[:, 0]] == 0)
    leaf, program, mask = leaves[seed % len(leaves)], target.copy(), LANGUAGE.render_mask(target)
    program[leaf] = LANGUAGE.parse_program("(Circle 1 1 1)")[0]
    restored = optimize_leaf(LANGUAGE.codec, np.int32(np.where(mask, 1, -1)), rng, program, leaf)
    np.testing.assert_array_equal(LANGUAGE.render_mask(restored), mask)


def test_network_sees_no_difference_in_undecided_pixels_along_the_program():
    program, other = map(LANGUAGE.parse_program, ("(Quad 8 8 4 4 G)", "(Quad 2 2 1 1 G)"))
    pixels = LANGUAGE.render_mask(program) * np.uint8(255)
    pixels[47, 48:80] = 140  # just outside the top edge, and just over half inked
    problem, expected = LANGUAGE.create_problem(pixels, "solid"), LANGUAGE.observer.render_view
    assert (problem.view != expected(program)).any()
    np.testing.assert_array_equal(problem.get_view(program), expected(program))
    np.testing.assert_array_equal(problem.get_view(other), problem.view)
