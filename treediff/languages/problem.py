"""A picture to match, as the components that search calls. Each can be replaced by a user's own."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from treediff.jit.types import Array, Rng
from treediff.syntax.tables import ProgramArray


class Evaluation(NamedTuple):
    """How well one program matches the picture."""

    cost: float  # what the result minimizes: the error plus a penalty for each primitive
    heuristic: float  # what the beam is ranked by, in approximate units of remaining edits
    score: float  # what is reported, from 0 to 1
    solved: bool
    match: bool  # no improvement is possible, so search stops
    state_key: Hashable  # equal for programs that search treats as duplicates


class Objective(Protocol):
    """Scores programs against one picture. Results depend on the arguments alone."""

    min_acceptable_score: float  # a result with a lower score is a poor match

    def evaluate_program(self, program: ProgramArray) -> Evaluation: ...

    def compute_errors(self, programs: ProgramArray) -> Array:
        """Return float64[program]: the error of each of several concatenated programs."""


class Refiner(Protocol):
    """Local search without the network."""

    def refine_program(
        self, program: ProgramArray, rng: Rng, max_primitives: int
    ) -> tuple[ProgramArray, int]:
        """Run one round of a few milliseconds. Return the best program and the render count."""

    def remove_random_leaves(self, program: ProgramArray, rng: Rng) -> ProgramArray:
        """Return a program with a few primitives removed, for search to restart from."""

    def simplify_program(self, program: ProgramArray) -> ProgramArray:
        """Remove each primitive whose removal lowers the cost."""

    def polish_program(self, program: ProgramArray) -> ProgramArray:
        """Shorten a final program and round its numbers, within the error allowance."""


class Initialization(NamedTuple):
    program: ProgramArray
    render_count: int
    is_final: bool  # the program is the result, so search stops


class Initializer(Protocol):
    """Builds a program directly from the picture. Search calls it once."""

    def create_initial_program(self, rng: Rng, max_primitives: int) -> Initialization | None:
        """Return None if the picture has no direct interpretation."""


@dataclass(frozen=True, kw_only=True)
class SearchDefaults:
    """The search settings that suit one kind of picture."""

    expects_match: bool  # an exact match probably exists, so restarts continue until it is found
    initializes_first: bool = True  # if false, the initializer follows the network's first attempt
    prior_work: float = 0  # delays the second strategy, as `Scheduler` describes
    max_idle_rounds: int = 1  # refinement rounds without improvement that end a refinement
    max_failed_restarts: int = 3  # restarts without improvement that end the search
    beam: Mapping[str, Any] = field(default_factory=dict)  # `Beam` fields, without refinement
    refining_beam: Mapping[str, Any] = field(default_factory=dict)  # the same with refinement


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One picture in one language. It holds scratch buffers, so one thread uses it at a time."""

    view: Array  # uint8[channel, row, column]: the picture as the network sees it
    objective: Objective
    refiner: Refiner
    defaults: SearchDefaults
    initializer: Initializer | None = None
    # Returns `view`, with the picture's undecided pixels drawn as a program draws them.
    adapt_view: Callable[[ProgramArray], Array] | None = None

    def get_view(self, program: ProgramArray) -> Array:
        """Return the picture as the network sees it beside `program`."""
        return self.adapt_view(program) if self.adapt_view else self.view
