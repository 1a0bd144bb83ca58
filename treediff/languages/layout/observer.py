"""Layout programs as the network sees them."""

from treediff.jit.types import Array
from treediff.languages.layout.boxes import compute_center_marks, decode_observed_shapes
from treediff.languages.layout.constraints import HINT_COUNT, solve_gaps
from treediff.languages.layout.language import LayoutLanguage
from treediff.languages.painted import PaintedObserver, compute_canvas_view
from treediff.languages.protocols import Observation
from treediff.rendering.color_raster import paint_shapes
from treediff.syntax.tables import ProgramArray


class LayoutObserver(PaintedObserver):
    """Shows each shape at its hidden position. The hints are the violated layout constraints."""

    hint_count = HINT_COUNT

    def __init__(self, language: LayoutLanguage) -> None:
        super().__init__(language, language.side // 2)
        self.layout, self.sized = language.layout, language.config.sized

    def render_view(self, program: ProgramArray) -> Array:
        canvas = paint_shapes(decode_observed_shapes(self.layout, program), self.layout.side)
        return compute_canvas_view(canvas, self.view_side)

    def _compute_marks(self, program: ProgramArray) -> tuple[Array, Array]:
        shapes = decode_observed_shapes(self.layout, program)
        return compute_center_marks(self.layout, shapes, len(program), self.language.grid_size)

    def observe_program(self, program: ProgramArray) -> Observation:
        hints = solve_gaps(self.layout, program)[2]
        return Observation(self.render_view(program), self._compute_marks(program)[0], hints)

    def find_movable_leaves(self, program: ProgramArray) -> Array:
        if self.sized:
            return self._compute_marks(program)[1]
        return super().find_movable_leaves(program)
