"""Rendering, network input and training targets for the languages of painted shapes."""

import numpy as np
from PIL import Image

from treediff.jit.types import Array, Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.protocols import Observation
from treediff.rendering.color_raster import (
    Canvas,
    downsample_canvas,
    get_canvas_box,
    paint_shapes,
    repaint_box,
    scale_shapes,
    shift_shapes,
    unpack_canvas,
)
from treediff.rendering.signed_distance import compute_cell_marks
from treediff.syntax.sampling import check_size_range
from treediff.syntax.tables import START, ProgramArray

_STRIP_HEIGHT = 256  # pixels


def render_canvas(language: ArrayLanguage, program: ProgramArray) -> Canvas:
    return paint_shapes(language.compute_shapes(program), language.side)


def render_painted_image(
    language: ArrayLanguage, program: ProgramArray, size: int | None
) -> Image.Image:
    if size in (None, language.side):
        return Image.fromarray(unpack_canvas(render_canvas(language, program)))
    shapes = scale_shapes(language.compute_shapes(program), size / language.side)
    image = Image.new("RGB", (size, size))
    for top in range(0, size, _STRIP_HEIGHT):  # in strips, so that the buffers stay small
        strip = np.empty((min(_STRIP_HEIGHT, size - top), size), np.uint32)
        repaint_box(strip, shift_shapes(shapes, -top), get_canvas_box(strip))
        image.paste(Image.fromarray(unpack_canvas(strip)), (0, top))
    return image


def compute_canvas_view(canvas: Canvas, view_side: int) -> Array:
    """Return uint8[3, view_side, view_side]: the box-filtered canvas."""
    if len(canvas) == 2 * view_side:
        return downsample_canvas(canvas)
    image = Image.fromarray(unpack_canvas(canvas)).resize((view_side,) * 2, Image.Resampling.BOX)
    return np.asarray(image).transpose(2, 0, 1)


class PaintedObserver:
    channel_count, hint_count = 3, 0

    def __init__(self, language: ArrayLanguage, view_side: int) -> None:
        self.language, self.view_side = language, view_side

    def render_view(self, program: ProgramArray) -> Array:
        return compute_canvas_view(render_canvas(self.language, program), self.view_side)

    def observe_program(self, program: ProgramArray) -> Observation:
        language = self.language
        shapes = language.compute_shapes(program)
        marks = compute_cell_marks(shapes, len(program), language.side, language.grid_size)
        hints = np.zeros((len(program), 0), np.float32)
        return Observation(self.render_view(program), marks, hints)

    def find_movable_leaves(self, program: ProgramArray) -> Array:
        return np.full(self.language.grid_size**2 + 1, -1)


class PaintedExampleGenerator:
    def __init__(self, language: ArrayLanguage) -> None:
        self.language = language

    def generate_target(self, rng: Rng, max_primitives: int) -> ProgramArray:
        """Sample a program and simplify it, since an invisible node cannot be predicted."""
        check_size_range(self.language.tables, START, 1, max_primitives)
        program = self.language.sample_program(rng, 1, max_primitives)
        problem = self.language.create_problem(*self.render_target(program))
        return problem.refiner.simplify_program(program)

    def render_target(
        self, program: ProgramArray, sketch_rng: Rng | None = None
    ) -> tuple[Array, str]:
        return unpack_canvas(render_canvas(self.language, program)), "colour"
