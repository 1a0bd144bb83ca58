"""The base class of the languages that tree diffusion searches, whose programs are arrays.

Parsing, printing and lowering load no kernel. The other methods import theirs when first called.
"""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

from treediff.jit.types import Array, Rng
from treediff.languages.problem import Problem
from treediff.languages.protocols import ExampleGenerator, Language, Observer
from treediff.syntax.parser import parse_program
from treediff.syntax.printer import format_program
from treediff.syntax.tables import START, ProgramArray, Tables

if TYPE_CHECKING:
    from PIL import Image


class ArrayLanguage(Language[ProgramArray]):
    side: int  # of the square canvas, in pixels
    grid_size: int  # the network points at one of grid_size x grid_size cells
    colored: bool
    crops = False  # whether a picture may be moved and scaled to fill the canvas
    max_primitives = 12  # the default limit of a result

    @cached_property
    def tables(self) -> Tables:
        return self.grammar.tables

    @property
    @abstractmethod
    def observer(self) -> Observer: ...

    @property
    @abstractmethod
    def example_generator(self) -> ExampleGenerator: ...

    @abstractmethod
    def create_problem(self, pixels: Array, kind: str) -> Problem:
        """`pixels` is a cleaned uint8 picture, and `kind` is "solid", "sketch" or "colour"."""

    @abstractmethod
    def compute_shapes(self, program: ProgramArray) -> Array:
        """Return float64[shape, column], with the columns of `rendering.shape_rows`."""

    @abstractmethod
    def render_image(self, program: ProgramArray, size: int | None = None) -> "Image.Image":
        """Render as search does, at `size` pixels a side or else at `side`."""

    def parse_program(self, text: str) -> ProgramArray:
        return self.derive_hidden_fields(parse_program(self.grammar, text))

    def format_program(self, program: ProgramArray) -> str:
        return format_program(self.grammar, program)

    def count_primitives(self, program: ProgramArray) -> int:
        return self.grammar.count_primitives(program)

    def is_within_limits(self, program: ProgramArray) -> bool:
        """Return whether `parse_program` would accept the program's text."""
        grammar = self.grammar
        size = grammar.count_primitives(program)
        return size <= grammar.max_primitives and len(program) <= grammar.max_nodes

    def derive_hidden_fields(self, program: ProgramArray) -> ProgramArray:
        """Compute the hidden fields from the written ones."""
        return program

    def normalize_program(self, program: ProgramArray) -> ProgramArray:
        """After a network edit, compute the derived fields and remove invisible primitives."""
        return program

    def flatten_program(self, program: ProgramArray) -> ProgramArray:
        """Return the program as the paper's released code interprets it."""
        return program

    def apply_edit(
        self, program: ProgramArray, position: int, replacement: ProgramArray
    ) -> ProgramArray:
        """Apply an edit to written fields, and update the hidden ones."""
        from treediff.syntax.trees import apply_edit

        edited = apply_edit(self.tables.arity, program, position, replacement)
        return self.derive_hidden_fields(edited)

    def sample_program(self, rng: Rng, min_primitives: int, max_primitives: int) -> ProgramArray:
        from treediff.syntax.sampling import sample_subtree

        program = sample_subtree(self.tables, rng, START, min_primitives, max_primitives)
        return self.derive_hidden_fields(program)
