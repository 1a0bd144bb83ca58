"""The interfaces of a language: its semantics, its network input and its training data."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from treediff.geometry import Scene
    from treediff.jit.types import Array, Rng
    from treediff.syntax.grammar import Grammar
    from treediff.syntax.tables import ProgramArray

# Values of `EditLabels.positions`.
ALSO_VALID, CHOSEN = 1, 2


class Language[ProgramData](ABC):
    """A grammar, its text, and the `Scene` that each of its programs draws."""

    head_order: tuple[str, ...] = ()  # fixes the numbering of rules, for kernels that rely on it

    def __init__(self, name: str, grammar_path: Path) -> None:
        self.name, self.grammar_path = name, grammar_path
        self.identifier = name  # what `load_language` takes to load it again

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name or path, so that another process loads the language itself."""
        from treediff.languages.registry import load_language

        return load_language, (self.identifier,)

    @cached_property
    def grammar(self) -> "Grammar":
        from treediff.syntax.grammar_loader import load_grammar

        return load_grammar(self.grammar_path, self.head_order)

    @abstractmethod
    def parse_program(self, text: str) -> ProgramData:
        """Raise ProgramError if `text` is not in the language or exceeds its limits."""

    @abstractmethod
    def format_program(self, program: ProgramData) -> str: ...

    @abstractmethod
    def count_primitives(self, program: ProgramData) -> int: ...

    @abstractmethod
    def lower_program(self, program: ProgramData) -> "Scene":
        """Return the drawing. Each scene node's `tag` is its syntax node's prefix index."""


class Observation(NamedTuple):
    """A program as the network sees it."""

    view: "Array"  # uint8[channel, row, column]
    cell_marks: "Array"  # uint8[node, cell]: TOUCHES and COVERS flags of the node's own shapes
    hints: "Array"  # float32[node, hint]: language-specific features


class Observer(Protocol):
    """The language-specific half of the network's input. `Featurizer` holds the other half."""

    view_side: int  # pixels
    channel_count: int
    hint_count: int

    def render_view(self, program: "ProgramArray") -> "Array":
        """Return uint8[channel_count, view_side, view_side]."""

    def observe_program(self, program: "ProgramArray") -> Observation: ...

    def find_movable_leaves(self, program: "ProgramArray") -> "Array":
        """Return int64[cell + 1]: the leaf that TAKE moves for an edit at each cell, or -1."""


class EditLabels(NamedTuple):
    """The correct first edits from a program towards a target program."""

    distance: int  # length of the edit path
    replacements: "Array"  # int16[edit, row, column]
    positions: "Array"  # uint8[edit, node]: CHOSEN for the replaced node, or ALSO_VALID
    cells: "Array"  # float32[edit, cell]: evidence in each cell; all 0 if the edit has no location


class ExampleGenerator(Protocol):
    """Generates target programs and their pictures, for training and evaluation."""

    def generate_target(self, rng: "Rng", max_primitives: int) -> "ProgramArray": ...

    def render_target(
        self, program: "ProgramArray", sketch_rng: "Rng | None" = None
    ) -> "tuple[Array, str]":
        """Return the `pixels` and `kind` that `create_problem` takes.

        With `sketch_rng`, a `SketchGenerator` returns a simulated sketch.
        """


@runtime_checkable
class LabelGenerator(Protocol):
    """An example generator with its own noise and labels, in place of mutation and alignment."""

    def corrupt_program(self, target_program: "ProgramArray", rng: "Rng") -> "ProgramArray":
        """Return a program like those that search visits on its way to `target_program`."""

    def compute_labels(
        self, program: "ProgramArray", target_program: "ProgramArray", rng: "Rng"
    ) -> EditLabels: ...


@runtime_checkable
class SketchGenerator(Protocol):
    """An example generator that simulates hand sketches."""

    def simulate_strokes(self, program: "ProgramArray", rng: "Rng") -> "Array":
        """Return float32[point, 2]: a pen path in canvas pixels, with NaN between strokes."""

    def render_sketch_view(self, program: "ProgramArray", rng: "Rng") -> "Array":
        """Return the network's view of a simulated sketch of `program`."""
