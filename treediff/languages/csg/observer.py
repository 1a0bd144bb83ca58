"""CSG programs as the network sees them."""

import numpy as np

from treediff.jit.types import Array
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.language import CsgLanguage
from treediff.languages.csg.rasterizer import compute_signs, compute_view, render_bitmap
from treediff.languages.protocols import Observation
from treediff.rendering.signed_distance import compute_cell_marks
from treediff.syntax.tables import ProgramArray


class CsgObserver:
    """The channels are the ink and its edges. The hint is whether a node adds or subtracts."""

    view_side, channel_count, hint_count = SIDE // 2, 2, 1

    def __init__(self, language: CsgLanguage) -> None:
        self.language = language

    def render_view(self, program: ProgramArray) -> Array:
        return compute_view(render_bitmap(self.language.codec, program, SIDE))

    def observe_program(self, program: ProgramArray) -> Observation:
        shapes = self.language.compute_shapes(program)
        marks = compute_cell_marks(shapes, len(program), SIDE, self.language.grid_size)
        return Observation(self.render_view(program), marks, compute_signs(program))

    def find_movable_leaves(self, program: ProgramArray) -> Array:
        return np.full(self.language.grid_size**2 + 1, -1)
