"""The CSG languages, csg2d and csg2d-fine."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from treediff.errors import UsageError
from treediff.geometry import Scene
from treediff.jit.types import Array, Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.csg.config import CONFIGS, HEADS, SIDE
from treediff.languages.csg.lowering import lower_csg_tree
from treediff.languages.problem import Problem
from treediff.resources import GRAMMARS
from treediff.syntax.nodes import build_tree
from treediff.syntax.tables import RULE, ProgramArray

if TYPE_CHECKING:
    from PIL import Image

    from treediff.languages.csg.examples import CsgExampleGenerator
    from treediff.languages.csg.observer import CsgObserver
    from treediff.languages.csg.primitives import LeafCodec

_MAX_SUPERSAMPLED_SIDE = 4096  # pixels, after supersampling


class CsgLanguage(ArrayLanguage):
    head_order = HEADS
    side, grid_size, colored, max_primitives = SIDE, 16, False, 20

    def __init__(self, name: str) -> None:
        super().__init__(name, GRAMMARS / f"{name}.lark")
        self.config = CONFIGS[name]
        self.crops = not self.config.on_lattice

    @cached_property
    def codec(self) -> "LeafCodec":
        from treediff.languages.csg.primitives import build_codec

        return build_codec(self.grammar)

    @cached_property
    def observer(self) -> "CsgObserver":
        from treediff.languages.csg.observer import CsgObserver

        return CsgObserver(self)

    @cached_property
    def example_generator(self) -> "CsgExampleGenerator":
        from treediff.languages.csg.examples import CsgExampleGenerator

        return CsgExampleGenerator(self)

    def create_problem(self, pixels: Array, kind: str) -> Problem:
        if kind == "colour":
            raise UsageError(f"{self.name} has one ink, so it takes solid pictures and sketches")
        if kind == "sketch":
            from treediff.languages.csg.sketch_problem import create_sketch_problem

            return create_sketch_problem(self.codec, self.config, pixels)
        from treediff.languages.csg.solid_problem import create_solid_problem

        return create_solid_problem(self.codec, self.config, pixels)

    def lower_program(self, program: ProgramArray) -> Scene:
        return lower_csg_tree(build_tree(self.grammar, program))

    def compute_shapes(self, program: ProgramArray) -> Array:
        from treediff.languages.csg.rasterizer import decode_shapes

        return decode_shapes(self.codec, program)

    def render_mask(self, program: ProgramArray, size: int = SIDE) -> Array:
        """Return bool[size, size]: the pixels whose centers are inside the shape."""
        from treediff.languages.csg.rasterizer import render_bitmap
        from treediff.rendering.bitmap import unpack_bitmap

        return unpack_bitmap(render_bitmap(self.codec, program, size))

    def render_image(self, program: ProgramArray, size: int | None = None) -> "Image.Image":
        from PIL import Image

        from treediff.languages.csg.rasterizer import render_large_bitmap

        size = size or SIDE
        factor = max(1, min(4, _MAX_SUPERSAMPLED_SIDE // size)) if size > SIDE else 1
        rows = render_large_bitmap(self.codec, program, size * factor).T.tobytes()
        side, row_bytes = size * factor, len(rows) // (size * factor)
        image = Image.frombytes("1", (side, side), rows, "raw", "1;IR", row_bytes)
        return image.convert("L").reduce(factor)

    def normalize_program(self, program: ProgramArray) -> ProgramArray:
        from treediff.languages.csg.rasterizer import remove_hidden_leaves

        return remove_hidden_leaves(self.codec, program, 1)

    def sample_program(self, rng: Rng, min_primitives: int, max_primitives: int) -> ProgramArray:
        """The fine grammar's ranges extend far past the canvas, so its leaves are resampled."""
        from treediff.languages.csg.generation import resample_leaves

        program = super().sample_program(rng, min_primitives, max_primitives)
        return program if self.config.on_lattice else resample_leaves(self.codec, rng, program)

    def flatten_program(self, program: ProgramArray) -> ProgramArray:
        """Make the tree left-deep: the paper's released code applies operators in text order."""
        is_leaf = self.tables.arity[program[:, RULE]] == 0
        operators, stack = [], []
        for row, row_is_leaf in zip(program, is_leaf, strict=True):
            if not row_is_leaf:
                stack.append(row)
            elif stack:  # a leaf ends the left operand of the innermost open operator
                operators.append(stack.pop())
        return np.array([*reversed(operators), *program[is_leaf]], np.int16)
