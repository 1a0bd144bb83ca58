"""The layout languages, Rainbow and TinySVG."""

from functools import cached_property
from typing import TYPE_CHECKING

from treediff.geometry import Scene
from treediff.jit.types import Array
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.layout.config import CONFIGS, HEADS
from treediff.languages.layout.lowering import lay_out_tree
from treediff.languages.lowering import lower_painted_shapes
from treediff.languages.problem import Problem
from treediff.rendering.shape_rows import Shape
from treediff.resources import GRAMMARS
from treediff.syntax.nodes import build_tree
from treediff.syntax.parser import parse_program
from treediff.syntax.tables import RULE, ProgramArray

if TYPE_CHECKING:
    from PIL import Image

    from treediff.languages.layout.boxes import Layout
    from treediff.languages.layout.examples import LayoutExampleGenerator
    from treediff.languages.layout.observer import LayoutObserver


class LayoutLanguage(ArrayLanguage):
    colored, max_primitives, head_order = True, 11, HEADS

    def __init__(self, name: str) -> None:
        super().__init__(name, GRAMMARS / f"{name}.lark")
        self.config = CONFIGS[name]
        self.side, self.grid_size = self.config.side, self.config.grid_size

    @cached_property
    def layout(self) -> "Layout":
        from treediff.languages.layout.boxes import build_layout

        return build_layout(self.grammar, self.config)

    @cached_property
    def observer(self) -> "LayoutObserver":
        from treediff.languages.layout.observer import LayoutObserver

        return LayoutObserver(self)

    @cached_property
    def example_generator(self) -> "LayoutExampleGenerator":
        from treediff.languages.layout import examples

        if self.config.sized:
            return examples.TinySvgExampleGenerator(self)
        return examples.RainbowExampleGenerator(self)

    def create_problem(self, pixels: Array, kind: str) -> Problem:
        from treediff.languages.layout.problem import create_layout_problem

        return create_layout_problem(self, pixels)

    def _lay_out_program(self, program: ProgramArray) -> list[Shape]:
        return lay_out_tree(build_tree(self.grammar, program), self.config)

    def lower_program(self, program: ProgramArray) -> Scene:
        return lower_painted_shapes(self._lay_out_program(program), self.side)

    def parse_program(self, text: str) -> ProgramArray:
        """The hidden positions come from the Python layout, so that parsing loads no kernel."""
        program = parse_program(self.grammar, text)
        for shape in self._lay_out_program(program):
            fields = self.grammar.rules[program[shape.node, RULE]].fields
            for column, index in enumerate(fields, 1):
                if (field := self.grammar.fields[index]).hidden:
                    position = shape.x if field.axis == "x" else shape.y
                    program[shape.node, column] = field.encode_number(position)
        return program

    def compute_shapes(self, program: ProgramArray) -> Array:
        from treediff.languages.layout.boxes import compute_layout_shapes

        return compute_layout_shapes(self.layout, program)

    def render_image(self, program: ProgramArray, size: int | None = None) -> "Image.Image":
        from treediff.languages.painted import render_painted_image

        return render_painted_image(self, program, size)

    def derive_hidden_fields(self, program: ProgramArray) -> ProgramArray:
        from treediff.languages.layout.boxes import derive_positions

        return derive_positions(self.layout, program)

    def normalize_program(self, program: ProgramArray) -> ProgramArray:
        from treediff.languages.layout.constraints import solve_gaps, solve_offsets

        return solve_offsets(self.layout, solve_gaps(self.layout, program)[0])
