"""A model's edits and values, and search with components of one's own. See docs/research.md."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treediff import pictures
from treediff.errors import UsageError
from treediff.jit.types import Array
from treediff.languages.problem import Evaluation, Objective, Problem
from treediff.languages.registry import Dsl
from treediff.models.loading import load_policy
from treediff.models.policy import EncodedState, Policy
from treediff.program import Program, create_user_rng, parse
from treediff.search.config import SearchConfig
from treediff.search.driver import Search
from treediff.search.proposer import Proposer
from treediff.syntax.tables import ProgramArray
from treediff.syntax.trees import apply_edit

Heuristic = Callable[[Program, Evaluation], float]
"""Ranks a candidate in the beam, lowest first, in approximate units of remaining edits."""


@dataclass(frozen=True, kw_only=True)
class ScoredEdit:
    program: Program  # after the edit
    position: int  # the prefix index of the replaced node
    cell: int | None  # the grid cell that the edit points at, in row-major order
    log_probability: float  # of its cell, position and symbols, at temperature 1


@dataclass(frozen=True, kw_only=True)
class SearchOutcome:
    program: Program
    evaluation: Evaluation
    nodes: int
    renders: int


class _RankedObjective:
    """An objective whose heuristic is replaced."""

    def __init__(
        self, objective: Objective, rank: Callable[[ProgramArray, Evaluation], float]
    ) -> None:
        self.objective, self.rank = objective, rank
        self.min_acceptable_score = objective.min_acceptable_score

    def evaluate_program(self, program: ProgramArray) -> Evaluation:
        evaluation = self.objective.evaluate_program(program)
        return evaluation._replace(heuristic=self.rank(program, evaluation))

    def compute_errors(self, programs: ProgramArray) -> Array:
        return self.objective.compute_errors(programs)


class Model:
    """A trained policy and value network. A `program` of None is the empty program."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.language = policy, policy.featurizer.language

    def create_problem(
        self, picture: pictures.Source, *, kind: str = "auto", ink: str = "auto"
    ) -> Problem:
        """Read a path, a PIL image or an array onto the language's canvas, without cropping."""
        decoded = pictures.read(picture)
        if self.language.colored:
            canvas = pictures.create_color_canvas(decoded, self.language.side)
        else:
            canvas = pictures.ink_canvas(decoded, kind=kind, ink=ink, crop=False)
        return self.language.create_problem(canvas.pixels, canvas.kind)

    def _parse_rows(self, program: str | Program | None) -> ProgramArray:
        if program is None:
            return self.language.grammar.empty
        if (parsed := parse(program, self.language)).dsl != self.language.name:
            raise UsageError(f"program must be in {self.language.name}, got one in {parsed.dsl}")
        return parsed.rows

    def _encode_state(self, problem: Problem, program: str | Program | None) -> EncodedState:
        rows = self._parse_rows(program)
        return self.policy.encode_state(problem.get_view(rows), rows)

    def predict_value(self, problem: Problem, program: str | Program | None = None) -> float:
        """Return the predicted number of edits from `program` to the target."""
        return self._encode_state(problem, program).value

    def sample_edits(
        self,
        problem: Problem,
        program: str | Program | None = None,
        *,
        count: int = 8,
        temperature: float = 1.0,
        seed: int = 0,
    ) -> list[ScoredEdit]:
        """Return `count` independent samples. A `temperature` of 0 decodes greedily."""
        if not 1 <= count <= 1024:
            raise UsageError(f"count must be from 1 to 1024, got {count}")
        if not 0 <= temperature < math.inf:
            raise UsageError(f"temperature must be finite and at least 0, got {temperature}")
        state, log_probabilities = self._encode_state(problem, program), np.zeros(count)
        rng, edits = create_user_rng(seed), []
        proposals = self.policy.sample_edits(state, count, temperature, rng, log_probabilities)
        for proposal, log_probability in zip(proposals, log_probabilities.tolist(), strict=True):
            position, cell = proposal.position, proposal.cell
            rows = apply_edit(
                self.language.tables.arity, state.program, position, proposal.replacement
            )
            edits.append(
                ScoredEdit(
                    program=Program(self.language, self.policy.normalize_program(rows)),
                    position=position,
                    cell=None if cell == self.policy.featurizer.null_cell else cell,
                    log_probability=log_probability,
                )
            )
        return edits

    def search_program(
        self,
        problem: Problem,
        *,
        objective: Objective | None = None,
        heuristic: Heuristic | None = None,
        proposer: Proposer | None = None,
        start: str | Program | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> SearchOutcome:
        """Search with any of these components replaced. `settings` are `SearchConfig` fields."""
        language, objective = self.language, objective or problem.objective
        if heuristic:
            objective = _RankedObjective(
                objective, lambda rows, evaluation: heuristic(Program(language, rows), evaluation)
            )
        defaults: dict[str, Any] = {"max_primitives": language.max_primitives}
        if "nodes" in settings:  # a node budget alone has no timeout, so that a seed repeats
            defaults["seconds"] = math.inf
        search = Search(
            language,
            replace(problem, objective=objective),
            proposer or self.policy,
            SearchConfig(**defaults | settings),
            create_user_rng(seed),
            None if start is None else self._parse_rows(start),
        )
        step = search.run()
        return SearchOutcome(
            program=Program(language, step.program),
            evaluation=step.evaluation,
            nodes=search.nodes,
            renders=search.renders,
        )


def load_model(source: str | os.PathLike[str], dsl: Dsl = "auto", device: str = "cpu") -> Model:
    """`source` is a bundled model's name, a checkpoint file or a run directory."""
    return Model(load_policy(source, dsl, device))
