"""Training targets, noise and labels for the layout languages."""

from treediff.jit.random import sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.layout import generation, labels
from treediff.languages.layout.annealing import compute_paint_gains
from treediff.languages.layout.boxes import (
    BLANK,
    FILL_PAINT,
    STROKE_PAINT,
    THICKNESS,
    decode_observed_shapes,
)
from treediff.languages.layout.language import LayoutLanguage
from treediff.languages.painted import PaintedExampleGenerator, render_canvas
from treediff.languages.protocols import EditLabels
from treediff.rendering.color_raster import paint_shapes, unpack_canvas
from treediff.syntax.tables import HOLE, RULE, ProgramArray
from treediff.syntax.trees import remove_holes

_MIN_VISIBLE_PIXELS = 3  # a paint that shows less cannot be predicted


class LayoutExampleGenerator(PaintedExampleGenerator):
    def __init__(self, language: LayoutLanguage) -> None:
        super().__init__(language)
        self.tables, self.layout = language.tables, language.layout

    def corrupt_program(self, target_program: ProgramArray, rng: Rng) -> ProgramArray:
        return generation.corrupt_program(self.tables, self.layout, rng, target_program)

    def compute_labels(
        self, program: ProgramArray, target_program: ProgramArray, rng: Rng
    ) -> EditLabels:
        grid_size = self.language.grid_size
        return EditLabels(
            *labels.compute_labels(
                self.tables, self.layout, rng, program, target_program, grid_size
            )
        )


class RainbowExampleGenerator(LayoutExampleGenerator):
    def generate_target(self, rng: Rng, max_primitives: int) -> ProgramArray:
        for _ in range(3):  # prefer a program that stays on the canvas
            min_primitives = max_primitives if sample_uniform(rng) < 0.6 else 1
            program = self.language.sample_program(rng, min_primitives, max_primitives)
            if generation.canonicalize_program(self.tables, self.layout, program):
                break
        return program


class TinySvgExampleGenerator(LayoutExampleGenerator):
    def generate_target(self, rng: Rng, max_primitives: int) -> ProgramArray:
        """Remove the invisible leaves and paints of a sample. The rest keep their positions."""
        language, layout = self.language, self.layout
        min_primitives = 1 if sample_uniform(rng) < 0.7 else (max_primitives + 1) // 2
        program = language.sample_program(rng, min_primitives, max_primitives)
        (nodes,), columns = (
            (program[:, RULE] >= layout.rectangle).nonzero(),
            layout.columns[layout.rectangle],
        )
        gains = compute_paint_gains(layout, render_canvas(language, program), program[nodes])
        invisible = (gains < _MIN_VISIBLE_PIXELS).tolist()
        for node, (no_fill, no_stroke, no_leaf) in zip(nodes.tolist(), invisible, strict=True):
            if no_leaf:
                program[node, RULE] = HOLE
            elif no_fill and not no_stroke:
                program[node, columns[FILL_PAINT]] = BLANK
            elif no_stroke and not no_fill:
                program[node, columns[STROKE_PAINT]], program[node, columns[THICKNESS]] = BLANK, 0
        program = remove_holes(self.tables.arity, program)
        if program[0, RULE] == HOLE:
            return self.generate_target(rng, max_primitives)
        return language.normalize_program(program)

    def render_target(
        self, program: ProgramArray, sketch_rng: Rng | None = None
    ) -> tuple[Array, str]:
        """Paint at the hidden positions, which the tree of a generated target may not reach."""
        shapes = decode_observed_shapes(self.layout, program)
        return unpack_canvas(paint_shapes(shapes, self.layout.side)), "colour"
