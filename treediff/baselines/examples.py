"""Training examples for the baselines. As in the paper, their CSG targets are left-deep trees."""

import numpy as np

from treediff.errors import UsageError
from treediff.jit.random import sample_index, sample_uniform
from treediff.jit.types import Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.protocols import CHOSEN, EditLabels, LabelGenerator
from treediff.syntax.tables import FIRST_RULE, HOLE, KEEP, RULE, ProgramArray

_PERTURBED_FRACTION = 0.3  # of partial programs have one wrong shape, to train the value head
_PERTURBATION_DISTANCE = 3  # the value label's penalty for it, since it can only be covered up

Term = tuple[ProgramArray, ProgramArray]
"""The row of an operator, and the row of the shape that it joins to all earlier terms."""


def generate_flat_target(language: ArrayLanguage, rng: Rng, max_primitives: int) -> ProgramArray:
    while True:
        target = language.example_generator.generate_target(rng, max_primitives)
        target = language.normalize_program(language.flatten_program(target))
        if target[0, RULE] != HOLE:
            return language.derive_hidden_fields(target)


def create_csgnet_example(
    language: ArrayLanguage, target: ProgramArray
) -> tuple[ProgramArray, EditLabels]:
    """Return the empty program, and the one edit that replaces it by `target`."""
    positions = np.full((1, 1), CHOSEN, np.uint8)
    cells = np.zeros((1, language.grid_size**2), np.float32)
    return language.grammar.empty, EditLabels(1, target[None], positions, cells)


def create_repl_example(
    language: ArrayLanguage, target: ProgramArray, rng: Rng
) -> tuple[ProgramArray, EditLabels]:
    """Return a prefix of the shapes of `target`, and every shape that can follow it."""
    if language.colored or not isinstance(generator := language.example_generator, LabelGenerator):
        raise UsageError(f'model.writes = "shapes" needs a CSG language, got {language.name}')
    operator_count = len(target) // 2
    union = language.grammar.empty[0].copy()
    union[RULE] = FIRST_RULE
    operators = [union, *target[:operator_count][::-1]]
    terms = list(zip(operators, target[operator_count:], strict=True))
    prefix_length = sample_index(rng, len(terms) + 1)
    for index in range(prefix_length):
        movable = _find_movable_terms(language, terms, index)
        terms.insert(index, terms.pop(movable[sample_index(rng, len(movable))]))
    program = _join_terms(terms[:prefix_length]) if prefix_length else language.grammar.empty
    next_terms = [terms[index] for index in _find_movable_terms(language, terms, prefix_length)]
    distance = len(terms) - prefix_length
    if prefix_length and sample_uniform(rng) < _PERTURBED_FRACTION:
        view = language.observer.render_view(program)
        program = _perturb_field(language, program, rng)
        distance += _PERTURBATION_DISTANCE * (language.observer.render_view(program) != view).any()

    replacements = np.zeros((len(next_terms), 3, target.shape[1]), np.int16)
    positions = np.zeros((len(next_terms), len(program)), np.uint8)
    cells = np.zeros((len(next_terms), language.grid_size**2), np.float32)
    replacements[:, 1, RULE], positions[:, 0], shape_row = KEEP, CHOSEN, 2 if prefix_length else 0
    labels = generator.compute_labels(program, target, rng)  # only for the cells to point at
    for edit, (operator, shape) in enumerate(next_terms):
        replacements[edit, 0] = operator
        replacements[edit, shape_row] = shape
        cells[edit] = labels.cells[(labels.replacements[:, shape_row] == shape).all(1)].sum(0)
    return program, EditLabels(int(distance), replacements, positions, cells)


def _join_terms(terms: list[Term]) -> ProgramArray:
    return np.array([*(operator for operator, _ in terms[:0:-1]), *(shape for _, shape in terms)])


def _find_movable_terms(language: ArrayLanguage, terms: list[Term], position: int) -> list[int]:
    """Return the indices of the terms that can move up to `position` and draw the same image."""
    render_view = language.observer.render_view
    expected, indices = render_view(_join_terms(terms)), []
    for index in range(position, len(terms)):
        reordered = [*terms[:position], terms[index], *terms[position:index], *terms[index + 1 :]]
        if index == position or np.array_equal(render_view(_join_terms(reordered)), expected):
            indices.append(index)
    return indices


def _perturb_field(language: ArrayLanguage, program: ProgramArray, rng: Rng) -> ProgramArray:
    """Change one field of one shape by one step."""
    program, tables = program.copy(), language.tables
    row = program[len(program) // 2 + sample_index(rng, (len(program) + 1) // 2)]
    column = 1 + sample_index(rng, (tables.fields[row[RULE]] >= 0).sum())
    max_value = tables.values[tables.fields[row[RULE], column]] - 1
    row[column] = min(max(row[column] + (1 if sample_uniform(rng) < 0.5 else -1), 0), max_value)
    return program
