import pytest

from treediff.jit.random import create_rng
from treediff.languages.layout.constraints import solve_offsets
from treediff.languages.layout.tree_solver import find_overlaps, solve_tree
from treediff.languages.registry import load_language
from treediff.syntax.tables import RULE


@pytest.mark.parametrize("dsl", ["rainbow", "tinysvg"])
def test_tree_is_recovered_from_leaf_positions(dsl):
    language, rng = load_language(dsl), create_rng(0)
    layout = language.layout
    for _ in range(15):
        program = language.sample_program(rng, 1, 7)
        leaves = program[program[:, RULE] >= layout.rectangle]
        tree = solve_tree(layout, rng, leaves, find_overlaps(layout, leaves), 3, 48)
        problem = language.create_problem(*language.example_generator.render_target(program))
        assert problem.objective.evaluate_program(solve_offsets(layout, tree)).match
        assert problem.objective.evaluate_program(language.normalize_program(program)).match
