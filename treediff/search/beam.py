"""Beam search: one descent from a start program, by the edits that a proposer samples."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from treediff.errors import UsageError
from treediff.jit.types import Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.problem import Evaluation, Problem
from treediff.search.proposer import Proposal, Proposer
from treediff.search.steps import EDIT, Step
from treediff.syntax.tables import KEEP, MAX_PRIMITIVES, RULE, TAKE
from treediff.syntax.trees import apply_edit

_MAX_TEMPERATURE_STEPS = 3
_GREEDY_TEMPERATURE = 1e-6  # what a proposer gets for 0, so that it can divide by it
_MIN_MERGE_GAIN = 0.1  # of the heuristic, for an edit to be merged with better ones
_NUMBERS = "value_weight", "heuristic_weight", "temperature", "temperature_step", "min_gain"
_INTEGER_RANGES = {
    "width": (1, 4096),
    "samples": (1, 1024),
    "shortlist": (1, 1024),
    "max_stalls": (1, 10**9),
    "max_depth": (1, 10**9),
    "random_start": (0, MAX_PRIMITIVES),
}


@dataclass(frozen=True)
class Beam:
    """Candidates are ranked by `heuristic_weight * heuristic + value_weight * value`."""

    width: int = 1
    samples: int = 8  # edits sampled for each program in the beam
    shortlist: int = 3  # times `width`: the candidates, best heuristic first, that are ranked
    value_weight: float = 3.0
    heuristic_weight: float = 1.0
    temperature: float = 0.3  # 0 takes the most probable symbol
    temperature_step: float = 0.15  # added to the temperature at each stall
    min_gain: float = 0.02  # an iteration that lowers the best rank by less is a stall
    max_stalls: int = 6  # consecutive stalls that end a descent
    max_depth: int = 200  # iterations that end a descent in any case
    keep_parents: bool = True  # the beam's programs compete with their children
    merge_edits: bool = False  # also try several of one program's edits together
    random_start: int = 0  # start from a random program of at most this size, if not 0

    def __post_init__(self) -> None:
        for name, (low, high) in _INTEGER_RANGES.items():
            value: Any = getattr(self, name)
            if not isinstance(value, Integral) or not low <= int(value) <= high:
                raise UsageError(f"{name} must be an integer from {low} to {high}, got {value!r}")
        for name in _NUMBERS:
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise UsageError(f"{name} must be a finite number of at least 0, got {value!r}")
        if not self.value_weight and not self.heuristic_weight:
            raise UsageError("value_weight and heuristic_weight cannot both be 0")


PAPER_BEAM = Beam(
    width=64,
    samples=3,
    shortlist=3,  # as many as are sampled, so the heuristic filters nothing
    value_weight=1,
    heuristic_weight=0,
    temperature=1,
    temperature_step=0,
    max_stalls=5000,
    max_depth=5000,
    keep_parents=False,
    random_start=8,
)
"""The paper's search. Use it without refinement, and with a budget of 5,000 nodes."""


def _is_wrap(edit: Proposal) -> bool:
    return KEEP in edit.replacement[:, RULE]


class BeamSearch:
    """One descent. It never revisits a program or an equivalent picture.

    `evaluations` is a cache that a search's descents share. A hit gives a step with no render.
    """

    def __init__(
        self,
        language: ArrayLanguage,
        problem: Problem,
        proposer: Proposer,
        beam: Beam,
        max_primitives: int,
        rng: Rng,
        evaluations: dict[bytes, Evaluation],
    ) -> None:
        self.language, self.problem, self.proposer = language, problem, proposer
        self.beam, self.max_primitives, self.rng = beam, max_primitives, rng
        self.evaluations = evaluations
        self.states: dict[Step, Any] = {}
        self.visited_programs: set[bytes] = set()
        self.expansion_count = 0

    def _get_state(self, step: Step) -> Any:
        if step not in self.states:
            view = self.problem.get_view(step.program)
            self.states[step] = self.proposer.encode_state(view, step.program)
        return self.states[step]

    def _rank_step(self, step: Step) -> float:
        rank = self.beam.heuristic_weight * step.evaluation.heuristic
        if not self.beam.value_weight:
            return rank
        step.value = self._get_state(step).value
        return rank + self.beam.value_weight * step.value

    def _apply_edits(self, parent: Step, edits: list[Proposal]) -> Step | None:
        """Return None if the program was visited before, or has too many primitives."""
        program = parent.program
        # In descending order of position no edit moves the node of a later one.
        for edit in sorted(edits, key=lambda edit: (-edit.position, _is_wrap(edit))):
            arity = self.language.tables.arity
            program = apply_edit(arity, program, edit.position, edit.replacement)
        program = self.proposer.normalize_program(program)
        key = program.tobytes()
        if (
            key in self.visited_programs
            or self.language.count_primitives(program) > self.max_primitives
        ):
            return None
        self.visited_programs.add(key)
        if is_new := key not in self.evaluations:
            self.evaluations[key] = self.problem.objective.evaluate_program(program)
        position, cell = edits[-1].position, edits[-1].cell
        return Step(
            EDIT, program, self.evaluations[key], parent, position, cell, renders=int(is_new)
        )

    def _expand_step(self, parent: Step, temperature: float) -> Iterator[Step]:
        state, children = self._get_state(parent), list[tuple[Step, Proposal]]()
        self.expansion_count += 1
        for edit in self.proposer.propose_edits(state, self.beam.samples, temperature, self.rng):
            if child := self._apply_edits(parent, [edit]):
                children.append((child, edit))
                yield child
        if self.beam.merge_edits:
            yield from self._merge_edits(parent, children)

    def _merge_edits(self, parent: Step, children: list[tuple[Step, Proposal]]) -> Iterator[Step]:
        """Greedily combine the edits that improve `parent`, so one network pass makes several."""
        improving = [
            (child, edit)
            for child, edit in sorted(children, key=lambda pair: pair[0].evaluation.heuristic)
            if child.evaluation.heuristic < parent.evaluation.heuristic
            and TAKE not in edit.replacement[:, RULE]
        ]
        if not improving:
            return
        (best, first_edit), *others = improving
        edits = [first_edit]
        for _, edit in others:
            replaced = {other.position for other in edits if not _is_wrap(other)}
            if (_is_wrap(edit) or edit.position not in replaced) and (
                merged := self._apply_edits(parent, [*edits, edit])
            ):
                merged.parent = best
                yield merged
                if merged.evaluation.heuristic < best.evaluation.heuristic - _MIN_MERGE_GAIN:
                    best, edits = merged, [*edits, edit]

    def descend_from(self, start: Step) -> Generator[Step, None, Step]:
        """Yield each candidate as it is evaluated, and return the one with the best rank."""
        beam, visited_keys = self.beam, {start.evaluation.state_key}
        self.visited_programs.add(start.program.tobytes())
        parents, best, best_rank, stall_count = [start], start, self._rank_step(start), 0
        for _ in range(beam.max_depth):
            increase = beam.temperature_step * min(stall_count, _MAX_TEMPERATURE_STEPS)
            temperature = max(beam.temperature + increase, _GREEDY_TEMPERATURE)
            candidates = []
            for parent in parents:
                for step in self._expand_step(parent, temperature):
                    yield step
                    if step.evaluation.state_key not in visited_keys:
                        visited_keys.add(step.evaluation.state_key)
                        candidates.append(step)
            if len(candidates) > beam.shortlist * beam.width or beam.heuristic_weight:
                candidates.sort(key=lambda step: step.evaluation.heuristic)
                del candidates[beam.shortlist * beam.width :]
            stall_count += 1
            # Halfway to the limit the beam goes uphill, since a correct shape can raise the error
            # until a later edit cuts it.
            if not candidates or (beam.keep_parents and stall_count != beam.max_stalls // 2):
                candidates += parents
            parents = sorted(candidates, key=self._rank_step)[: beam.width]
            self.states = {step: self.states[step] for step in parents if step in self.states}
            if (rank := self._rank_step(parents[0])) < best_rank - beam.min_gain:
                best, best_rank, stall_count = parents[0], rank, 0
            if stall_count == beam.max_stalls:
                break
        return best
