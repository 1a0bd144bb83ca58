"""The objective for color pictures, and a refiner that works on any grammar by mutation."""

import numpy as np

from treediff.jit.random import accept_move, sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.painted import compute_canvas_view, render_canvas
from treediff.languages.problem import Evaluation, Problem, SearchDefaults
from treediff.rendering.color_raster import (
    Canvas,
    compute_box_error,
    get_canvas_box,
    pack_canvas,
    sum_squared_errors,
    unpack_canvas,
)
from treediff.rendering.shape_rows import WHITE
from treediff.syntax.sampling import sample_mutation
from treediff.syntax.tables import CHILD, HOLE, MAX_EDIT_PRIMITIVES, RULE, ProgramArray
from treediff.syntax.trees import CHILD_INDEX, NONTERMINAL, PARENT, compute_links, find_subtree_end

SOLVED_ERROR = 2.767e-4  # mean squared error with channels from 0 to 1: the paper's threshold
_PATCH_DIFFERENCE = 64  # a channel difference that anti-aliasing cannot cause in a 2 x 2 patch
_MOVES_PER_ROUND = 120


class ColorObjective:
    """`pixels` is uint8[side, side, 3]. Errors approximate counts of wrong pixels."""

    min_acceptable_score = 0.75

    def __init__(
        self, language: ArrayLanguage, pixels: Array, solved_error: float = SOLVED_ERROR
    ) -> None:
        self.language, self.solved_error = language, solved_error
        self.rgb, self.canvas = pixels.astype(np.int16), pack_canvas(pixels)
        self.canvas_box = get_canvas_box(self.canvas)
        self.blank_error = self.compute_canvas_error(np.full_like(self.canvas, WHITE))
        self.error_per_edit = language.side**2 / 60  # what one correct edit typically removes
        self.penalty = self.error_per_edit / 100  # for each node

    def compute_canvas_error(self, canvas: Canvas) -> float:
        return compute_box_error(canvas, self.canvas, self.canvas_box)

    def compute_errors(self, programs: ProgramArray) -> Array:
        errors, start = [], 0
        while start < len(programs):
            end = find_subtree_end(self.language.tables.arity, programs, start)
            canvas = render_canvas(self.language, programs[start:end])
            errors.append(self.compute_canvas_error(canvas))
            start = end
        return np.array(errors)

    def score_canvas(self, canvas: Canvas, error: float) -> tuple[float, bool, bool]:
        """Return the `score`, `solved` and `match` fields of an `Evaluation`."""
        score = max(0.0, 1 - error / max(self.blank_error, 1))
        if sum_squared_errors(canvas, self.canvas) >= self.solved_error * 255**2 * self.rgb.size:
            return score, False, False
        wrong = np.abs(unpack_canvas(canvas) - self.rgb).max(2) > _PATCH_DIFFERENCE
        wrong_patches = wrong[1:, 1:] & wrong[1:, :-1] & wrong[:-1, 1:] & wrong[:-1, :-1]
        return score, True, not wrong_patches.any()

    def compute_cost(self, program: ProgramArray) -> float:
        error = self.compute_canvas_error(render_canvas(self.language, program))
        return error + self.penalty * len(program)

    def evaluate_program(self, program: ProgramArray) -> Evaluation:
        canvas = render_canvas(self.language, program)
        error = self.compute_canvas_error(canvas)
        cost = error + self.penalty * len(program)
        scores = self.score_canvas(canvas, error)
        return Evaluation(cost, cost / self.error_per_edit, *scores, (error, len(program)))


class MutationRefiner:
    """Simulated annealing over field increments and the grammar's mutations."""

    def __init__(self, objective: ColorObjective) -> None:
        self.language, self.objective = objective.language, objective

    def _increment_field(self, program: ProgramArray, rng: Rng) -> ProgramArray:
        """Move one random field by one or two values, cyclically."""
        tables, result = self.language.tables, program.copy()
        node, column = sample_index(rng, len(program)), 1 + sample_index(rng, program.shape[1] - 1)
        if (field := tables.fields[program[node, RULE], column]) >= 0:
            step = (1 + sample_index(rng, 2)) * (1 if sample_uniform(rng) < 0.5 else -1)
            result[node, column] = (int(program[node, column]) + step) % tables.values[field]
        return result

    def refine_program(
        self, program: ProgramArray, rng: Rng, max_primitives: int
    ) -> tuple[ProgramArray, int]:
        language, objective = self.language, self.objective
        if program[0, RULE] == HOLE:
            program = language.sample_program(rng, 1, min(2, max_primitives))
        best = program
        cost = best_cost = objective.compute_cost(program)
        for _ in range(_MOVES_PER_ROUND):
            if sample_uniform(rng) < 0.6:
                trial = self._increment_field(program, rng)
            else:
                mutation = sample_mutation(language.tables, rng, program, True, MAX_EDIT_PRIMITIVES)
                trial = language.apply_edit(program, *mutation)
            if language.count_primitives(trial) <= max_primitives:
                trial_cost = objective.compute_cost(trial)
                if accept_move(rng, trial_cost - cost, objective.penalty):
                    program, cost = trial, trial_cost
                if cost < best_cost:
                    best, best_cost = program, cost
        return best, _MOVES_PER_ROUND

    def _list_lifts(self, program: ProgramArray) -> list[ProgramArray]:
        """Return every program in which one child has replaced its parent."""
        tables, lifts = self.language.tables, []
        links, replacement = compute_links(tables, program), self.language.grammar.empty.copy()
        for node in range(1, len(program)):
            parent, replacement[0, RULE] = links[node, PARENT], CHILD + links[node, CHILD_INDEX]
            if tables.weights[links[parent, NONTERMINAL], program[node, RULE]]:
                lifts.append(self.language.apply_edit(program, parent, replacement))
        return lifts

    def simplify_program(self, program: ProgramArray) -> ProgramArray:
        compute_cost = self.objective.compute_cost
        while (best := min([program, *self._list_lifts(program)], key=compute_cost)) is not program:
            program = best
        return program

    def remove_random_leaves(self, program: ProgramArray, rng: Rng) -> ProgramArray:
        lifts = self._list_lifts(program)
        return lifts[sample_index(rng, len(lifts))] if lifts else self.language.grammar.empty

    def polish_program(self, program: ProgramArray) -> ProgramArray:
        return program


def create_painted_problem(
    language: ArrayLanguage, pixels: Array, solved_error: float = SOLVED_ERROR
) -> Problem:
    objective = ColorObjective(language, pixels, solved_error)
    return Problem(
        view=compute_canvas_view(objective.canvas, language.observer.view_side),
        objective=objective,
        refiner=MutationRefiner(objective),
        defaults=SearchDefaults(expects_match=True, max_idle_rounds=2),
    )
