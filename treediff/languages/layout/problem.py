"""Matching a picture in a layout language: first the shapes, then a tree that positions them."""

import numpy as np

from treediff.jit.random import create_rng, sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.layout.annealing import add_leaf, anneal_leaves, compute_paint_gains
from treediff.languages.layout.boxes import (
    ARRANGE,
    BLANK,
    DIRECTION,
    FILL_PAINT,
    STROKE_PAINT,
    THICKNESS,
    decode_observed_shapes,
)
from treediff.languages.layout.constraints import solve_gaps, solve_offsets
from treediff.languages.layout.language import LayoutLanguage
from treediff.languages.layout.tree_solver import MAX_SOLVED_LEAVES, find_overlaps, solve_tree
from treediff.languages.painted import compute_canvas_view, render_canvas
from treediff.languages.painted_problem import ColorObjective
from treediff.languages.problem import Evaluation, Problem, SearchDefaults
from treediff.rendering.color_raster import paint_shapes
from treediff.syntax.tables import RULE, ProgramArray

_TREE_MOVES = 4  # leaves added or replaced in one refinement round
_MAX_SPACERS = 4
_PALETTE_LEVELS = 0, 128, 165, 255  # the channel values of the palette's colors
_ALL_LEAVES = -1


class LayoutObjective(ColorObjective):
    """Cost and heuristic mostly use the hidden positions. The score uses the real layout."""

    def __init__(self, language: LayoutLanguage, pixels: Array) -> None:
        super().__init__(language, pixels)
        self.layout, self.config = language.layout, language.config
        self.error_per_edit = self.config.error_per_edit
        self.penalty = self.config.primitive_penalty

    def compute_observed_error(self, rows: ProgramArray) -> float:
        """Return the error with each leaf at its hidden position."""
        shapes = decode_observed_shapes(self.layout, rows)
        return self.compute_canvas_error(paint_shapes(shapes, self.layout.side))

    def evaluate_program(self, program: ProgramArray) -> Evaluation:
        canvas = render_canvas(self.language, program)
        size, error = self.language.count_primitives(program), self.compute_canvas_error(canvas)
        observed_error = self.compute_observed_error(program)
        cost = observed_error + 0.02 * error + self.penalty * size
        edits = observed_error / self.error_per_edit
        # A square root, since the last few pixels take as many edits as the first thousand.
        heuristic = (3 * edits**0.5 if self.config.sized else edits) + 0.03 * size
        heuristic += 0.08 * solve_gaps(self.layout, program)[1] / (1 + observed_error / 30)
        scores = self.score_canvas(canvas, error)
        return Evaluation(cost, heuristic, *scores, (observed_error, error, size))


class LayoutRefiner:
    """Anneals the list of leaves at free positions, then solves for a tree."""

    def __init__(self, objective: LayoutObjective) -> None:
        self.objective, self.language = objective, objective.language
        self.layout, self.canvas = objective.layout, objective.canvas

    def _get_leaves(self, program: ProgramArray) -> ProgramArray:
        return program[program[:, RULE] >= self.layout.rectangle]

    def _remove_weak_leaves(self, leaves: ProgramArray) -> ProgramArray:
        """Remove each leaf that gains less than its penalty, and each paint that gains nothing."""
        while len(leaves):
            fill_gains, stroke_gains, gains = compute_paint_gains(
                self.layout, self.canvas, leaves
            ).T
            if gains.min() > self.objective.penalty:
                break
            leaves = np.delete(leaves, gains.argmin(), 0)
        if self.objective.config.sized and len(leaves):
            leaves, columns = leaves.copy(), self.layout.columns[self.layout.rectangle]
            no_fill = fill_gains <= 0
            no_stroke = ~no_fill & (stroke_gains <= 0)
            leaves[no_fill, columns[FILL_PAINT]] = BLANK
            leaves[np.ix_(no_stroke, columns[[STROKE_PAINT, THICKNESS]])] = BLANK, 0
        return leaves

    def refine_program(
        self, program: ProgramArray, rng: Rng, max_primitives: int
    ) -> tuple[ProgramArray, int]:
        layout, canvas, penalty = self.layout, self.canvas, self.objective.penalty
        leaves, moves = self._get_leaves(program), self.objective.config.moves_per_leaf
        render_count = moves * len(leaves) // 2
        leaves, error = anneal_leaves(
            layout, canvas, rng, leaves, _ALL_LEAVES, render_count, penalty / 4
        )
        for _ in range(_TREE_MOVES):
            if error < penalty:
                break
            trial = leaves
            if len(leaves) and (len(leaves) >= max_primitives or sample_uniform(rng) < 0.4):
                trial = np.delete(leaves, self._choose_weak_leaf(leaves, rng), 0)
            trial = add_leaf(layout, canvas, rng, trial)
            trial, _ = anneal_leaves(layout, canvas, rng, trial, len(trial) - 1, moves, penalty)
            trial, trial_error = anneal_leaves(
                layout, canvas, rng, trial, _ALL_LEAVES, moves, penalty / 4
            )
            render_count += 2 * moves
            if trial_error + penalty * len(trial) < error + penalty * len(leaves):
                leaves, error = trial, trial_error
        kept = self._remove_weak_leaves(leaves)
        return self._build_tree(
            kept if len(kept) else leaves[:1], rng, max_primitives
        ), render_count

    def _choose_weak_leaf(self, leaves: ProgramArray, rng: Rng) -> int:
        """Return the one with the lower gain of two random leaves."""
        *_, gains = compute_paint_gains(self.layout, self.canvas, leaves).T
        pair = sample_index(rng, len(leaves)), sample_index(rng, len(leaves))
        return min(pair, key=gains.__getitem__)

    def _build_tree(self, leaves: ProgramArray, rng: Rng, max_primitives: int) -> ProgramArray:
        """Return a tree that positions the leaves exactly if one is found, or else within 3 px."""
        if not len(leaves):
            return self.language.grammar.empty
        if len(leaves) <= MAX_SOLVED_LEAVES:
            error = self.objective.compute_observed_error(leaves)
            is_close = error < 0.03 * self.objective.blank_error + 20
            blocks_per_subset = 48 if is_close and len(leaves) <= 8 else 8
            spacers = min(max(max_primitives - len(leaves), 0), _MAX_SPACERS)
            order = self._find_paint_order(leaves)
            program = solve_tree(self.layout, rng, leaves, order, spacers, blocks_per_subset)
            if len(program):
                return solve_offsets(self.layout, program)
        operators = np.zeros((len(leaves) - 1, leaves.shape[1]), np.int16)
        operators[:, RULE] = ARRANGE
        directions = [sample_index(rng, 2) for _ in operators]
        operators[:, self.layout.columns[ARRANGE, DIRECTION]] = directions
        return self.language.normalize_program(np.concatenate([operators, leaves]))

    def _find_paint_order(self, leaves: ProgramArray) -> Array:
        """Return `find_overlaps`, without the pairs whose order changes no pixel."""
        below = find_overlaps(self.layout, leaves)
        shapes = decode_observed_shapes(self.layout, leaves)
        for later, earlier in np.argwhere(below[:, None] >> np.arange(len(leaves)) & 1):
            forward, backward = (
                paint_shapes(shapes[pair], self.layout.side)
                for pair in ([earlier, later], [later, earlier])
            )
            below[later] ^= int((forward == backward).all()) << earlier
        return below

    def simplify_program(self, program: ProgramArray) -> ProgramArray:
        """Keep the visible shapes, in a tree with as few spacers as can be found."""
        leaves = self._remove_weak_leaves(self._get_leaves(program))
        size, evaluate = self.language.count_primitives(program), self.objective.evaluate_program
        if not evaluate(program).solved or not 0 < len(leaves) < size:
            return program
        shorter = self._build_tree(leaves, create_rng(0), size - 1)
        return shorter if evaluate(shorter).solved else program

    def remove_random_leaves(self, program: ProgramArray, rng: Rng) -> ProgramArray:
        leaves = self._get_leaves(program)
        removed = [sample_index(rng, len(leaves)) for _ in range(2)]
        return self._build_tree(np.delete(leaves, removed, 0), rng, 0)

    def polish_program(self, program: ProgramArray) -> ProgramArray:
        return program


def create_layout_problem(language: LayoutLanguage, pixels: Array) -> Problem:
    """`pixels` is uint8[side, side, 3]."""
    objective, config = LayoutObjective(language, pixels), language.config
    return Problem(
        view=compute_canvas_view(objective.canvas, language.observer.view_side),
        objective=objective,
        refiner=LayoutRefiner(objective),
        defaults=SearchDefaults(
            # A picture with colors off the palette has no exact match.
            expects_match=bool(np.isin(pixels, _PALETTE_LEVELS).mean() > 0.9),
            max_idle_rounds=2,
            beam=config.beam,
            refining_beam=config.refining_beam,
        ),
    )
