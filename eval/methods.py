"""The solving methods that the studies compare, timed by the CPU time that they use."""

import math
import time
from dataclasses import dataclass, field

from treediff.evaluation.solve_rate import Attempt
from treediff.jit.types import Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.problem import Evaluation, Problem
from treediff.models.policy import Policy
from treediff.search.beam import Beam
from treediff.search.config import SearchConfig
from treediff.search.driver import Search
from treediff.search.steps import Step
from treediff.syntax.tables import ProgramArray
from treediff.syntax.trees import apply_edit


@dataclass(frozen=True, kw_only=True)
class Model:
    digest: str  # of its checkpoint; it is part of the cache key of every measurement
    policy: Policy = field(repr=False)


def _apply_sampled_edit(
    policy: Policy, problem: Problem, program: ProgramArray, temperature: float, rng: Rng
) -> ProgramArray:
    state = policy.encode_state(problem.get_view(program), program)
    for edit in policy.propose_edits(state, 1, temperature, rng):
        arity = policy.featurizer.tables.arity
        return policy.normalize_program(apply_edit(arity, program, edit.position, edit.replacement))
    return program


def _create_attempt(
    primitives: int, evaluation: Evaluation, nodes: int, start_time: float
) -> Attempt:
    return Attempt(
        solved=bool(evaluation.solved),
        nodes=int(nodes),
        seconds=time.process_time() - start_time,
        primitives=int(primitives),
        score=float(evaluation.score),
    )


@dataclass(frozen=True, kw_only=True)
class SearchMethod:
    """The search that `solve` runs, until the picture is first solved.

    With a model of whole programs it is rejection sampling. With no model it is refinement alone.
    """

    model: Model | None
    nodes: float = math.inf
    seconds: float = math.inf
    refine: bool = False
    beam: Beam | None = None
    initializer: Model | None = None  # writes the start program, which counts as one node

    def __call__(self, language: ArrayLanguage, problem: Problem, rng: Rng) -> Attempt:
        start_time, solutions = time.process_time(), []
        config = SearchConfig(
            seconds=math.inf,
            nodes=self.nodes,
            stop_when_solved=True,
            refine=self.refine,
            max_primitives=language.max_primitives,
            beam=self.beam,
        )
        search = Search(language, problem, self.model.policy if self.model else None, config, rng)
        if self.initializer:
            empty = language.grammar.empty
            search.start = _apply_sampled_edit(self.initializer.policy, problem, empty, 0.1, rng)
            search.nodes = 1

        def create_attempt(step: Step) -> Attempt:
            primitives = language.count_primitives(step.program)
            return _create_attempt(primitives, step.evaluation, search.nodes, start_time)

        answer = search.run(
            stopped=lambda: time.process_time() - start_time > self.seconds,
            improved=lambda step: step.evaluation.solved and solutions.append(create_attempt(step)),
        )
        return solutions[0] if solutions else create_attempt(answer)


@dataclass(frozen=True, kw_only=True)
class RolloutMethod:
    """Applies every sampled edit. Images are compared only to detect a solution."""

    model: Model
    nodes: int
    length: int = 30  # edits between restarts
    temperature: float = 0.6
    random_start: int = 0  # start from a random program of at most this size, if not 0
    seconds: float = math.inf

    def __call__(self, language: ArrayLanguage, problem: Problem, rng: Rng) -> Attempt:
        start_time, program = time.process_time(), language.grammar.empty
        visited: list[tuple[int, Evaluation]] = []
        for node in range(self.nodes):
            is_oversized = language.count_primitives(program) > language.max_primitives
            if is_oversized or node % self.length == 0:
                program = language.grammar.empty
                if self.random_start:
                    program = language.sample_program(rng, 1, self.random_start)
            program = _apply_sampled_edit(
                self.model.policy, problem, program, self.temperature, rng
            )
            evaluation = problem.objective.evaluate_program(program)
            visited.append((language.count_primitives(program), evaluation))
            if evaluation.solved or time.process_time() - start_time > self.seconds:
                break
        best = max(visited, key=lambda pair: (pair[1].solved, pair[1].score))
        return _create_attempt(*best, len(visited), start_time)


Method = SearchMethod | RolloutMethod
