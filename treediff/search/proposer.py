"""The interface between search and whatever proposes its edits."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from treediff.jit.types import Array, Rng
from treediff.syntax.tables import ProgramArray


class Proposal(NamedTuple):
    position: int  # the node to replace
    replacement: ProgramArray
    cell: int | None = None  # the grid cell that the edit points at, in row-major order
    log_probability: float | None = None  # of the edit at temperature 1, if the proposer has one


class Proposer(Protocol):
    """A trained `Policy`, or a user's substitute."""

    def encode_state(self, target_view: Array, program: ProgramArray) -> Any:
        """Return the state that `propose_edits` takes. Its `value` is the edits remaining."""

    def propose_edits(
        self, state: Any, count: int, temperature: float, rng: Rng
    ) -> Iterable[Proposal]: ...

    def normalize_program(self, program: ProgramArray) -> ProgramArray:
        """Complete a program that one of the proposed edits has changed."""
