"""Targets, augmentations and labels that only csg2d-fine has."""

from random import Random

import numpy as np
from PIL import Image

from treediff.jit.decorators import kernel
from treediff.jit.random import sample_index, sample_range
from treediff.jit.types import Array, Rng
from treediff.languages.csg import labels
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.generation import fit_to_canvas
from treediff.languages.csg.language import CsgLanguage
from treediff.languages.csg.primitives import (
    CIRCLE,
    DIFFERENCE,
    ORIGIN,
    UNION,
    LeafCodec,
    decode_leaf,
    encode_leaf,
)
from treediff.languages.csg.rasterizer import compute_view, remove_hidden_leaves
from treediff.languages.protocols import EditLabels
from treediff.rendering.bitmap import pack_bitmap
from treediff.rendering.shape_rows import ANGLE, COLUMNS, GEOMETRY, KIND, TRIANGLE, X, Y
from treediff.syntax.tables import HOLE, RULE, ProgramArray
from treediff.training.assemblies import sample_assembly

_ASSEMBLY_SCALE = 0.6  # keeps overhanging parts on the canvas until the whole is fitted to it
_MIN_VISIBLE_PIXELS = 7  # at that scale
_PIXELATED_SIDES = 30.0, 96.0


def generate_assembly(language: CsgLanguage, rng: Rng, max_primitives: int) -> ProgramArray:
    rules = {rule.head: index for index, rule in enumerate(language.grammar.rules)}
    while True:
        parts = sample_assembly(Random(sample_index(rng, 2**48)), max_primitives)
        program = np.zeros((2 * len(parts) - 1, language.grammar.columns), np.int16)
        operators = [DIFFERENCE if part.is_subtracted else UNION for part in parts[:0:-1]]
        program[:, RULE] = operators + [rules[part.head] for part in parts]
        _encode_parts(language.codec, np.array([part.numbers for part in parts], float), program)
        program = remove_hidden_leaves(language.codec, program, _MIN_VISIBLE_PIXELS)
        if program[0, RULE] != HOLE:
            return fit_to_canvas(language.codec, rng, program)


@kernel
def _encode_parts(codec: LeafCodec, numbers: Array, program: ProgramArray) -> None:
    """Write float64[part, 6] `numbers` into the last rows of `program`, whose rules are set."""
    shape = np.zeros(COLUMNS)
    for part in range(len(numbers)):
        row = program[len(program) - len(numbers) + part]
        shape[KIND] = codec[row[RULE], KIND, ORIGIN]
        for column in range(X, X + GEOMETRY):
            value = numbers[part, column - X]
            if shape[KIND] == TRIANGLE or column <= Y:
                shape[column] = SIDE / 2 + _ASSEMBLY_SCALE * value
            else:
                shape[column] = value if column == ANGLE else _ASSEMBLY_SCALE * value
        encode_leaf(codec, row[RULE], shape, row)


def render_pixelated_view(language: CsgLanguage, program: ProgramArray, rng: Rng) -> Array:
    """Return the view of a low-resolution picture of `program`, enlarged as solving does."""
    mask = language.render_mask(program, int(sample_range(rng, *_PIXELATED_SIDES)))
    image = Image.fromarray(mask * np.uint8(255)).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return compute_view(pack_bitmap(np.asarray(image) >= 128))


def apply_random_symmetry(
    language: CsgLanguage, program: ProgramArray, view: Array | None, rng: Rng
) -> tuple[ProgramArray, Array | None]:
    """Apply one of the square's eight symmetries to a program and to its view."""
    for step in range(sample_index(rng, 8)):  # alternating reflections generate all eight
        is_flip = step % 2 == 0
        program = _reflect_program(language.codec, program, is_flip)
        if view is not None:
            view = view[..., ::-1] if is_flip else view.swapaxes(1, 2)
    return program, view


@kernel
def _reflect_program(codec: LeafCodec, program: ProgramArray, is_flip: bool) -> ProgramArray:
    """Flip x if `is_flip`, and otherwise exchange x and y."""
    reflected, shape = program.copy(), np.zeros(COLUMNS)
    for row in reflected:
        if row[RULE] < CIRCLE:
            continue
        decode_leaf(codec, row, shape)
        for column in range(X, X + (GEOMETRY if shape[KIND] == TRIANGLE else 2), 2):
            x, y = shape[column], shape[column + 1]
            shape[column], shape[column + 1] = (SIDE - x, y) if is_flip else (y, x)
        if shape[KIND] != TRIANGLE:
            shape[ANGLE] = (0 if is_flip else 90) - shape[ANGLE]
        encode_leaf(codec, row[RULE], shape, row)
    return reflected


def compute_labels(
    language: CsgLanguage, program: ProgramArray, target: ProgramArray, scale: float, rng: Rng
) -> EditLabels:
    """Return the language's own labels, with its label tolerance multiplied by `scale`."""
    tolerance = scale * language.config.label_tolerance
    return EditLabels(*labels.compute_labels(language.codec, rng, program, target, tolerance))
