"""A whole search: attempts by the network and by refinement, with restarts, under a budget."""

import math
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import dataclass, field, replace

from treediff.jit.compile_timer import read_clock
from treediff.jit.random import sample_index, sample_uniform
from treediff.jit.types import Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.problem import Evaluation, Problem
from treediff.search.beam import Beam, BeamSearch
from treediff.search.config import SearchConfig
from treediff.search.proposer import Proposer
from treediff.search.scheduler import NETWORK, REFINEMENT, Scheduler
from treediff.search.steps import EDIT, REFINE, SIMPLIFY, START, Step
from treediff.syntax.tables import HOLE, RULE, ProgramArray

_IMPROVEMENT = 0.99  # a cost improves on another if it is below this fraction of it
_CYCLE_IMPROVEMENT = 0.95  # the same for a whole cycle of descent and refinement
_MAX_EMPTY_ATTEMPTS = 200  # consecutive attempts without a candidate that end the search
_FRESH_RESTART_PROBABILITY = 0.4
_RETRY_STALLS = 4
_TEMPERATURE_LEVELS = 4  # failed attempts cycle through this many beam temperatures


@dataclass
class Search:
    """No choice depends on the clock, so a seed and a node budget repeat exactly."""

    language: ArrayLanguage
    problem: Problem
    proposer: Proposer | None
    config: SearchConfig
    rng: Rng
    start: ProgramArray | None = None
    nodes: int = 0  # distinct candidates from the proposer
    renders: int = 0  # every program evaluated, including refinement's
    best: Step | None = None
    _work: float = field(default=0, init=False)  # as `Scheduler` counts it
    _evaluations: dict[bytes, Evaluation] = field(default_factory=dict, init=False)
    _accepted: dict[Hashable, bool] = field(default_factory=dict, init=False)

    def run(
        self,
        stopped: Callable[[], bool] = bool,
        improved: Callable[[Step], object] = bool,
        on_step: Callable[[Step], object] = bool,
    ) -> Step:
        """Return the simplified result.

        `stopped` is polled after each step. `improved` is called with each new best step, and
        `on_step` with every step.
        """
        deadline = read_clock() + self.config.seconds
        for step in self._iter_steps():
            self.nodes += step.kind == EDIT and step.renders > 0
            self.renders += step.renders
            on_step(step)
            if step.program[0, RULE] != HOLE:
                is_done = self._is_sufficient(step)
                if is_done or not self.best or step.evaluation.cost < self.best.evaluation.cost:
                    self.best = step
                    improved(step)
                if is_done:
                    break
            is_exhausted = self.nodes >= self.config.nodes or read_clock() > deadline
            if (is_exhausted or stopped()) and self.best:
                break
        return self._finish_step(self.best or self._sample_start(2))

    def _reaches_goal(self, step: Step) -> bool:
        goal, key = self.config.goal, step.evaluation.state_key
        if goal is None or step.evaluation.score < goal:
            return False
        if key not in self._accepted:
            self._accepted[key] = self.config.accept(step)
        return self._accepted[key]

    def _is_sufficient(self, step: Step) -> bool:
        is_solved = self.config.stop_when_solved and step.evaluation.solved
        return step.is_final or step.evaluation.match or is_solved or self._reaches_goal(step)

    def _create_step(
        self, kind: str, program: ProgramArray, parent: Step | None = None, renders: int = 1
    ) -> Step:
        evaluation = self.problem.objective.evaluate_program(program)
        return Step(kind, program, evaluation, parent, renders=renders)

    def _sample_start(self, max_primitives: int) -> Step:
        max_primitives = min(max_primitives, self.config.max_primitives)
        return self._create_step(START, self.language.sample_program(self.rng, 1, max_primitives))

    def _get_beam(self) -> Beam:
        defaults = self.problem.defaults
        settings = defaults.refining_beam if self.config.refine else defaults.beam
        return self.config.beam or Beam(**settings)

    def _adapt_beam(self, beam: Beam, failure_count: int) -> Beam:
        """After failed attempts, sample at a higher temperature and hand over later."""
        level = failure_count % _TEMPERATURE_LEVELS
        beam = replace(beam, temperature=beam.temperature + beam.temperature_step * level)
        if self.config.beam or not self.config.refine or not failure_count:
            return beam
        max_stalls = max(beam.max_stalls, _RETRY_STALLS)
        return replace(beam, max_stalls=max_stalls, min_gain=min(beam.min_gain, Beam.min_gain))

    def _initializes_first(self) -> bool:
        is_first = self.problem.defaults.initializes_first or not self.proposer
        return bool(self.config.refine and self.problem.initializer and is_first)

    def _list_strategies(self) -> list[str]:
        """The first runs first: refinement if search starts with a direct fit of the picture."""
        strategies = [NETWORK] * bool(self.proposer) + [REFINEMENT] * self.config.refine
        return strategies[::-1] if self._initializes_first() else strategies

    def _get_max_failures(self) -> float:
        """Restarts continue until the budget ends while a goal or a match is still expected."""
        is_solved = self.best and self.best.evaluation.solved
        if self.config.goal is not None or (self.problem.defaults.expects_match and not is_solved):
            return math.inf
        return self.problem.defaults.max_failed_restarts

    def _iter_steps(self) -> Iterator[Step]:
        beam = self._get_beam()
        scheduler = Scheduler(self._list_strategies(), self.problem.defaults.prior_work)
        if self.start is None and beam.random_start:
            first = self._sample_start(beam.random_start)
        else:
            program = self.language.grammar.empty if self.start is None else self.start
            first = self._create_step(START, program)
        yield first
        if self._initializes_first():
            yield from self._initialize_search(first)
        best_cost, empty_attempt_count, started = math.inf, 0, set[str]()
        while empty_attempt_count < _MAX_EMPTY_ATTEMPTS and (
            strategy := scheduler.choose_strategy(self._get_max_failures())
        ):
            renders, work = self.renders, self._work
            step, initial = first, None
            if started and strategy == REFINEMENT and strategy not in started:
                initial = yield from self._initialize_search(first)
            if initial:
                step = initial
            elif strategy in started or (started and strategy == REFINEMENT):
                step = yield from self._choose_restart(first)
            elif strategy == REFINEMENT and self.best and self.start is None:
                step = self.best
            started.add(strategy)
            if strategy == NETWORK:
                failure_count = scheduler.get_failure_count(NETWORK)
                yield from self._run_network(step, self._adapt_beam(beam, failure_count))
            else:
                yield from self._refine_step(step)
            cost = self.best.evaluation.cost if self.best else math.inf
            is_improved = cost < _IMPROVEMENT * best_cost
            best_cost = cost if is_improved else best_cost
            scheduler.record_attempt(strategy, max(self._work - work, 1), is_improved)
            empty_attempt_count = empty_attempt_count + 1 if self.renders == renders else 0

    def _initialize_search(self, first: Step) -> Generator[Step, None, Step | None]:
        initializer, max_primitives = self.problem.initializer, self.config.max_primitives
        if initializer and (
            initial := initializer.create_initial_program(self.rng, max_primitives)
        ):
            step = self._create_step(REFINE, initial.program, first, initial.render_count)
            step.is_final = initial.is_final
            yield step
            return step
        return None

    def _run_network(self, step: Step, beam: Beam) -> Iterator[Step]:
        """Alternate descent and refinement for as long as a cycle lowers the cost."""
        assert self.proposer
        cost, max_primitives = math.inf, self.config.max_primitives
        while True:
            search = BeamSearch(
                self.language,
                self.problem,
                self.proposer,
                beam,
                max_primitives,
                self.rng,
                self._evaluations,
            )
            step = yield from search.descend_from(step)
            self._work += search.expansion_count
            if not self.config.refine:
                return
            step = yield from self._refine_step(step)
            if step.evaluation.cost >= _CYCLE_IMPROVEMENT * cost:
                return
            cost = step.evaluation.cost
            if not self.config.beam and beam.max_stalls < _RETRY_STALLS:
                beam = replace(beam, max_stalls=beam.max_stalls + 1)

    def _refine_step(self, origin: Step) -> Generator[Step, None, Step]:
        """Run refinement rounds until they stop improving."""
        step, idle_round_count, refiner = origin, 0, self.problem.refiner
        while idle_round_count < self.problem.defaults.max_idle_rounds:
            program, renders = refiner.refine_program(
                step.program, self.rng, self.config.max_primitives
            )
            cost, step = (
                step.evaluation.cost,
                self._create_step(REFINE, program, origin, renders + 1),
            )
            self._work += 1
            yield step
            is_improved = step.evaluation.cost < _IMPROVEMENT * cost
            idle_round_count = 0 if is_improved else idle_round_count + 1
        return step

    def _choose_restart(self, first: Step) -> Generator[Step, None, Step]:
        """Return the start, the best program without some leaves, or one of its ancestors."""
        if not self.best or sample_uniform(self.rng) < _FRESH_RESTART_PROBABILITY:
            return first
        if not self.config.refine:
            trace = self.best.get_trace()
            return trace[sample_index(self.rng, len(trace))]
        program = self.problem.refiner.remove_random_leaves(self.best.program, self.rng)
        step = self._create_step(REFINE, program, self.best)
        yield step
        return step

    def _finish_step(self, step: Step) -> Step:
        """Simplify the result, unless that loses the goal, or an expected solution or match."""
        if step.is_final:
            return step
        program = self.problem.refiner.simplify_program(step.program)
        if self.config.refine:
            program = self.problem.refiner.polish_program(program)
        if program.tobytes() == step.program.tobytes():
            return step
        final = self._create_step(SIMPLIFY, program, step)
        loses_goal = self._reaches_goal(step) and not self._reaches_goal(final)
        before, after = step.evaluation, final.evaluation
        loses_solution = before.solved > after.solved or before.match > after.match
        must_stay_solved = self.problem.defaults.expects_match or self.config.stop_when_solved
        return step if loses_goal or (loses_solution and must_stay_solved) else final
