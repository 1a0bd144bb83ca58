"""A user's own language: a .lark grammar, and a Python module that says what each node draws."""

import hashlib
import importlib.util
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from treediff.errors import GrammarError, ProgramError
from treediff.geometry import Scene
from treediff.jit.types import Array
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.lowering import lower_painted_shapes
from treediff.languages.problem import Problem
from treediff.languages.protocols import ExampleGenerator, Observer
from treediff.rendering.path_shapes import PathShape
from treediff.rendering.shape_rows import COLUMNS, UNTAGGED, Shape
from treediff.syntax.nodes import Node, build_tree, fold_tree
from treediff.syntax.tables import HOLE, MAX_NARROW_VALUES, RULE, ProgramArray

if TYPE_CHECKING:
    from PIL import Image

MAX_SHAPES = 2000  # nested loops multiply the shape count
_SIDES = range(16, 513)
_VIEW_SIDE = 64
_AnyShape = Shape | PathShape


class _ShapeLimitError(ProgramError):
    pass


class CustomLanguage(ArrayLanguage):
    colored, grid_size = True, 16

    def __init__(self, name: str, module: ModuleType, identifier: str) -> None:
        self.source = source = Path(module.__file__ or name)
        super().__init__(name, source.with_suffix(".lark"))
        self.identifier, self.tables = identifier, self.grammar.tables
        for field in self.grammar.fields:
            if field.count > MAX_NARROW_VALUES:
                raise GrammarError(
                    f"{self.grammar_path}: field {field.name} has {field.count:,} values, and the "
                    f"network predicts at most {MAX_NARROW_VALUES:,}: give it a coarser range"
                )
        self.side = getattr(module, "SIDE", 128)
        if not callable(getattr(module, "draw", None)):
            raise GrammarError(f"{source} must define draw(node, children), which returns shapes")
        if type(self.side) is not int or self.side not in _SIDES:
            raise GrammarError(
                f"{source}: SIDE must be from {_SIDES[0]} to {_SIDES[-1]} pixels, got {self.side!r}"
            )
        self.draw, self.match_threshold = module.draw, getattr(module, "MATCH_THRESHOLD", None)
        threshold = self.match_threshold
        if threshold is not None and not (isinstance(threshold, int | float) and 0 < threshold < 1):
            raise GrammarError(
                f"{source}: MATCH_THRESHOLD must be a mean squared error between 0 and 1, "
                f"got {threshold!r}"
            )

    @cached_property
    def observer(self) -> Observer:
        from treediff.languages.painted import PaintedObserver

        return PaintedObserver(self, _VIEW_SIDE)

    @cached_property
    def example_generator(self) -> ExampleGenerator:
        from treediff.languages.painted import PaintedExampleGenerator

        return PaintedExampleGenerator(self)

    def create_problem(self, pixels: Array, kind: str) -> Problem:
        from treediff.languages.painted_problem import SOLVED_ERROR, create_painted_problem

        return create_painted_problem(self, pixels, self.match_threshold or SOLVED_ERROR)

    def render_image(self, program: ProgramArray, size: int | None = None) -> "Image.Image":
        from treediff.languages.painted import render_painted_image

        return render_painted_image(self, program, size)

    def _draw_node(self, node: Node, children: list[list[_AnyShape]]) -> list[_AnyShape]:
        try:
            shapes = [
                replace(shape, node=node.position) if shape.node == UNTAGGED else shape
                for shape in self.draw(node, children)
            ]
        except Exception as error:  # the user's code may raise anything
            raise GrammarError(
                f"{self.source}: draw must return a list of shapes for ({node.head} ...), "
                f"but it raised {error!r}"
            ) from error
        # A path counts as one shape for each of its points.
        if sum(len(s.points) if isinstance(s, PathShape) else 1 for s in shapes) > MAX_SHAPES:
            raise _ShapeLimitError(
                f"the program draws more than the limit of {MAX_SHAPES:,} shapes"
            )
        return shapes

    def _draw_program(self, program: ProgramArray) -> list[_AnyShape]:
        if program[0, RULE] == HOLE:
            return []
        return fold_tree(build_tree(self.grammar, program), self._draw_node)

    def compute_shapes(self, program: ProgramArray) -> Array:
        """A program over the shape limit draws nothing, so search discards it."""
        try:
            shapes = self._draw_program(program)
        except _ShapeLimitError:
            shapes = []
        rows = [
            part.to_row()
            for shape in shapes
            for part in (shape.list_convex_shapes() if isinstance(shape, PathShape) else [shape])
        ]
        return np.array(rows, float).reshape(-1, COLUMNS)

    def lower_program(self, program: ProgramArray) -> Scene:
        return lower_painted_shapes(self._draw_program(program), self.side)

    def is_within_limits(self, program: ProgramArray) -> bool:
        try:
            self._draw_program(program)
        except _ShapeLimitError:
            return False
        return super().is_within_limits(program)

    def parse_program(self, text: str) -> ProgramArray:
        program = super().parse_program(text)
        self._draw_program(program)  # checks the shape limit
        return program


def load_custom_language(path: Path) -> CustomLanguage:
    """Import the module at the absolute `path`, which runs it."""
    # Two directories may hold modules of one name.
    module_name = f"treediff_language_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    if not path.is_file() or not spec or not spec.loader:
        raise GrammarError(
            f"there is no {path}: a language is a .lark file and a .py file with the same stem"
        )
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # the user's code may raise anything
        del sys.modules[module_name]
        raise GrammarError(f"{path} cannot be imported: {error!r}") from error
    return CustomLanguage(path.stem, module, identifier=str(path))
