"""Refinement of CSG programs: anneal the numbers, and change the tree."""

from dataclasses import dataclass

import numpy as np

from treediff.jit.random import accept_move, create_rng, sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg import annealing
from treediff.languages.csg.config import CsgConfig
from treediff.languages.csg.generation import sample_leaf
from treediff.languages.csg.lattice_search import optimize_leaf
from treediff.languages.csg.objective import CsgObjective, count_leaves
from treediff.languages.csg.primitives import CIRCLE
from treediff.languages.csg.rasterizer import remove_leaf
from treediff.languages.csg.snapping import snap_program
from treediff.syntax.tables import HOLE, RULE, ProgramArray

_ALL_LEAVES = -1


@dataclass(frozen=True, kw_only=True)
class CsgRefiner:
    objective: CsgObjective
    config: CsgConfig
    temperature: float  # in the units of the objective's loss
    tree_moves: int  # changes to the tree in one round
    snap_allowance: float  # the added error that one rounder number justifies

    def _anneal_leaves(
        self, program: ProgramArray, rng: Rng, leaf: int, moves: int, temperature: float
    ) -> ProgramArray:
        codec, loss = self.objective.codec, self.objective.loss
        return annealing.anneal_leaves(codec, loss, rng, program, leaf, moves, temperature)

    def _fit_leaf(self, program: ProgramArray, rng: Rng, leaf: int) -> tuple[ProgramArray, int]:
        """Return the program with better numbers for `leaf`, and the render count."""
        moves = 3 * self.config.moves_per_leaf
        return self._anneal_leaves(program, rng, leaf, moves, self.temperature), moves

    def _remove_weak_leaves(self, program: ProgramArray) -> tuple[ProgramArray, float]:
        """Return the remaining program and its cost."""
        objective, penalty = self.objective, self.objective.primitive_penalty
        program, error = annealing.remove_weak_leaves(
            objective.codec, objective.loss, program, penalty
        )
        return program, error + penalty * count_leaves(program)

    def _mutate_tree(
        self, program: ProgramArray, rng: Rng, max_primitives: int
    ) -> tuple[ProgramArray, int]:
        """Return the changed program, and the position of a leaf to fit or else -1."""
        codec, loss = self.objective.codec, self.objective.loss
        choice, leaf = sample_uniform(rng), sample_leaf(rng, program)
        if program[0, RULE] == HOLE or (choice < 0.3 and count_leaves(program) < max_primitives):
            return annealing.add_leaf(codec, loss, rng, program)
        if choice < 0.55:
            return annealing.add_leaf(codec, loss, rng, remove_leaf(program, leaf))
        if choice < 0.8 or len(program) == 1:
            return annealing.convert_leaf(codec, rng, program, leaf), leaf
        if choice < 0.9:
            return annealing.graft_leaf(codec, loss, rng, remove_leaf(program, leaf), program[leaf])
        return remove_leaf(program, leaf), -1

    def refine_program(
        self, program: ProgramArray, rng: Rng, max_primitives: int
    ) -> tuple[ProgramArray, int]:
        leaf_moves, low_temperature = self.config.moves_per_leaf, self.temperature / 4
        best, best_cost = self._remove_weak_leaves(program)
        render_count = leaf_moves * len(program)
        program = self._anneal_leaves(program, rng, _ALL_LEAVES, render_count, low_temperature)
        program, cost = self._remove_weak_leaves(program)
        for _ in range(self.tree_moves):
            if cost < best_cost:
                best, best_cost = program, cost
            trial, leaf = self._mutate_tree(program, rng, max_primitives)
            trial, renders = self._fit_leaf(trial, rng, leaf) if leaf >= 0 else (trial, 0)
            moves = leaf_moves * (len(trial) + 3) // 4
            trial = self._anneal_leaves(trial, rng, _ALL_LEAVES, moves, low_temperature)
            trial, trial_cost = self._remove_weak_leaves(trial)
            render_count += annealing.PROPOSALS + renders + moves
            if trial[0, RULE] != HOLE and accept_move(rng, trial_cost - cost, self.temperature):
                program, cost = trial, trial_cost
        return (program if cost < best_cost else best), render_count

    def remove_random_leaves(self, program: ProgramArray, rng: Rng) -> ProgramArray:
        for _ in range(1 + sample_index(rng, 3)):
            program = remove_leaf(program, sample_leaf(rng, program))
        return program

    def simplify_program(self, program: ProgramArray) -> ProgramArray:
        return self._remove_weak_leaves(program)[0]

    def _shorten_program(self, program: ProgramArray) -> ProgramArray:
        """Remove each leaf in turn, and keep the removal if refitting the rest lowers the cost."""
        rng, (program, cost) = create_rng(0), self._remove_weak_leaves(program)
        for leaf in np.flatnonzero(program[:, RULE] >= CIRCLE) if len(program) > 1 else ():
            trial = remove_leaf(program, int(leaf))
            trial = self._anneal_leaves(trial, rng, _ALL_LEAVES, 200 * len(trial), self.temperature)
            if trial[0, RULE] != HOLE and self._remove_weak_leaves(trial)[1] < cost:
                return self._shorten_program(trial)
        return program

    def polish_program(self, program: ProgramArray) -> ProgramArray:
        objective, program = self.objective, self._shorten_program(program)
        if self.config.on_lattice:
            return program
        return snap_program(objective.codec, program, objective.compute_error, self.snap_allowance)


@dataclass(frozen=True, kw_only=True)
class LatticeRefiner(CsgRefiner):
    """Refines a solid picture in csg2d, whose lattice is small enough to search exhaustively."""

    pixel_gains: Array  # as `optimize_leaf` takes them

    def _fit_leaf(self, program: ProgramArray, rng: Rng, leaf: int) -> tuple[ProgramArray, int]:
        return optimize_leaf(self.objective.codec, self.pixel_gains, rng, program, leaf), 1

    def polish_program(self, program: ProgramArray) -> ProgramArray:
        """A match ignores gray pixels, which another primitive may fit better."""
        rng, compute_error = create_rng(0), self.objective.compute_error
        for leaf in np.flatnonzero(program[:, RULE] >= CIRCLE):
            program = min(program, self._fit_leaf(program, rng, int(leaf))[0], key=compute_error)
        return super().polish_program(program)
