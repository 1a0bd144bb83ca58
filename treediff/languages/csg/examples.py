"""Training targets, noise, labels and simulated sketches for the CSG languages."""

import numpy as np

from treediff.jit.random import sample_index, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg import generation, labels
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.language import CsgLanguage
from treediff.languages.csg.sketch_problem import compute_sketch_view
from treediff.languages.protocols import EditLabels
from treediff.rendering import sketch_simulator
from treediff.rendering.bitmap import pack_bitmap
from treediff.syntax.tables import HOLE, RULE, ProgramArray


class CsgExampleGenerator:
    def __init__(self, language: CsgLanguage) -> None:
        self.language, self.codec, self.config = language, language.codec, language.config

    def generate_target(self, rng: Rng, max_primitives: int) -> ProgramArray:
        if not self.config.on_lattice:  # real drawings mostly have few parts
            count = 1 + int(max_primitives * sample_uniform(rng) ** 1.4)
        elif sample_uniform(rng) < 0.7:
            count = min(max_primitives, 4 + sample_index(rng, 6))
        else:
            count = 1 + int(max_primitives * sample_uniform(rng) ** 0.6)
        centered = not self.config.on_lattice and sample_uniform(rng) < 0.93
        columns = self.language.grammar.columns
        program = generation.generate_program(self.codec, rng, columns, count, centered)
        return program if program[0, RULE] != HOLE else self.generate_target(rng, max_primitives)

    def render_target(
        self, program: ProgramArray, sketch_rng: Rng | None = None
    ) -> tuple[Array, str]:
        if sketch_rng is None:
            return self.language.render_mask(program) * np.uint8(255), "solid"
        path = self.simulate_strokes(program, sketch_rng, inner_edges=True)
        return sketch_simulator.rasterize_centerlines(path, SIDE), "sketch"

    def simulate_strokes(self, program: ProgramArray, rng: Rng, inner_edges: bool = False) -> Array:
        """With `inner_edges`, the boundary between two parts is sometimes drawn as well."""
        is_freehand = sample_uniform(rng) < self.config.freehand_probability
        style = sketch_simulator.FREEHAND_STYLE if is_freehand else sketch_simulator.PAPER_STYLE
        masks = [self.language.render_mask(program)]
        if inner_edges and not self.config.on_lattice and sample_uniform(rng) < 0.3:
            leaf = generation.sample_leaf(rng, program)
            part = self.language.render_mask(program[leaf : leaf + 1])
            masks = [masks[0] & part, masks[0] & ~part]
        return np.concatenate(
            [sketch_simulator.simulate_strokes(mask.view(np.uint8), rng, style) for mask in masks]
        )

    def render_sketch_view(self, program: ProgramArray, rng: Rng) -> Array:
        return compute_sketch_view(pack_bitmap(self.render_target(program, rng)[0]))

    def corrupt_program(self, target_program: ProgramArray, rng: Rng) -> ProgramArray:
        jitter = 0.0 if self.config.on_lattice else 0.8 * sample_uniform(rng)
        offset = self.config.corruption_offset
        return generation.corrupt_program(self.codec, rng, target_program, offset, jitter)

    def compute_labels(
        self, program: ProgramArray, target_program: ProgramArray, rng: Rng
    ) -> EditLabels:
        tolerance = self.config.label_tolerance
        return EditLabels(
            *labels.compute_labels(self.codec, rng, program, target_program, tolerance)
        )
