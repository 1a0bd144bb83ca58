"""Layout kernels: from a tree to its shapes.

Besides its written fields, each leaf has a hidden position: where its shape was observed. Search
moves these freely, then solves for the gaps and offsets that put every shape at its position.
"""

from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import copy_vector
from treediff.jit.types import Array
from treediff.languages.layout.config import (
    HEADS,
    RAINBOW_BOX,
    RAINBOW_GAP,
    RAINBOW_SHAPE,
    UNIT,
    LayoutConfig,
)
from treediff.rendering.shape_rows import (
    COLUMNS,
    ELLIPSE,
    FILL,
    HEIGHT,
    KIND,
    LINE,
    NO_PAINT,
    NODE,
    PALETTE,
    RECT,
    STROKE,
    WIDTH,
    X,
    Y,
)
from treediff.rendering.signed_distance import COVERS, TOUCHES
from treediff.syntax.grammar import Grammar
from treediff.syntax.tables import FIRST_RULE, RULE, ProgramArray
from treediff.syntax.trees import compute_subtree_ends

ARRANGE = FIRST_RULE + HEADS.index("Arrange")
MAX_DIGIT = 9  # size, offset, gap or thickness
PAINTS = tuple(PALETTE.values())
BLANK = PAINTS.index(NO_PAINT)

# The roles of fields, by name. Each pair is x, then y.
_ROLES = (
    "direction",
    "gap",
    "fill",
    "stroke",
    "thickness",
    "width",
    "height",
    "dx",
    "dy",
    "place_x",
    "place_y",
)
DIRECTION, GAP, FILL_PAINT, STROKE_PAINT, THICKNESS, SIZE, _, OFFSET, _, POSITION, _ = range(
    len(_ROLES)
)


class Layout(NamedTuple):
    """A layout language, for kernels."""

    columns: Array  # int64[rule, role]: the row's column, or 0 if the rule has no such field
    arity: Array  # int64[rule]
    rectangle: int  # a rule, as are the next two. Every rule from this one on is a leaf
    ellipse: int
    move: int  # -1 in a language without Move
    sized: bool  # as in `LayoutConfig`
    side: int
    origin: float  # the hidden position of value 0, in pixels
    step: float
    position_count: int


def build_layout(grammar: Grammar, config: LayoutConfig) -> Layout:
    columns = np.zeros((len(grammar.rules), len(_ROLES)), np.int64)
    for index, rule in enumerate(grammar.rules):
        for column, field in enumerate(rule.fields, 1):
            columns[index, _ROLES.index(grammar.fields[field].name)] = column
    position = next(field for field in grammar.fields if field.hidden)
    return Layout(
        columns=columns,
        arity=grammar.tables.arity,
        rectangle=grammar.get_rule_index(config.rectangle_head),
        ellipse=grammar.get_rule_index(config.ellipse_head),
        move=grammar.get_rule_index("Move") if config.sized else -1,
        sized=config.sized,
        side=config.side,
        origin=float(position.scale[0]),
        step=float(position.scale[1]),
        position_count=position.count,
    )


@nonallocating_kernel
def get_field(layout: Layout, row: ProgramArray, role: int, default: int) -> int:
    column = layout.columns[row[RULE], role]
    return row[column] if column else default


@nonallocating_kernel
def set_field(layout: Layout, row: ProgramArray, role: int, value: int) -> None:
    """Do nothing if the row's rule has no field with this `role`."""
    if layout.columns[row[RULE], role]:
        row[layout.columns[row[RULE], role]] = value


@nonallocating_kernel
def get_position(layout: Layout, row: ProgramArray, axis: int) -> float:
    return layout.origin + layout.step * row[layout.columns[row[RULE], POSITION + axis]]


@nonallocating_kernel
def set_position(layout: Layout, row: ProgramArray, axis: int, pixels: float) -> None:
    value = np.floor((pixels - layout.origin) / layout.step + 0.5)
    set_field(layout, row, POSITION + axis, int(min(max(value, 0), layout.position_count - 1)))


@nonallocating_kernel
def get_box_length(layout: Layout, row: ProgramArray, axis: int) -> int:
    column = layout.columns[row[RULE], SIZE + axis]
    return UNIT * row[column] if column else RAINBOW_BOX


@nonallocating_kernel
def decode_leaf(layout: Layout, row: ProgramArray, shape: Array) -> None:
    """Write the leaf at its hidden position to float64[COLUMNS] `shape`."""
    columns, sized = layout.columns[row[RULE]], layout.sized
    shape[KIND] = RECT if row[RULE] == layout.rectangle else ELLIPSE
    for axis in range(2):
        shape[X + axis] = get_position(layout, row, axis)
        shape[WIDTH + axis] = get_box_length(layout, row, axis) if sized else RAINBOW_SHAPE
    shape[FILL] = PAINTS[row[columns[FILL_PAINT]]]
    shape[STROKE] = PAINTS[row[columns[STROKE_PAINT]]] if sized else NO_PAINT
    shape[LINE] = row[columns[THICKNESS]] / 2 if sized else 0


@kernel
def decode_observed_shapes(layout: Layout, program: ProgramArray) -> Array:
    """Return float64[leaf, COLUMNS] at the hidden positions. The rows need not form a tree."""
    shapes, count = np.zeros((len(program), COLUMNS)), 0
    for node in range(len(program)):
        if program[node, RULE] >= layout.rectangle:
            decode_leaf(layout, program[node], shapes[count])
            shapes[count, NODE], count = node, count + 1
    return shapes[:count]


@kernel
def compute_centers(layout: Layout, program: ProgramArray) -> Array:
    """Return float64[node, axis]: each node's center in pixels, including offsets."""
    size, end = np.zeros((len(program), 2)), compute_subtree_ends(layout.arity, program)
    for node in range(len(program) - 1, -1, -1):
        row = program[node]
        if row[RULE] == ARRANGE:
            second, along = end[node + 1], row[layout.columns[ARRANGE, DIRECTION]]
            gap = get_field(layout, row, GAP, RAINBOW_GAP)
            size[node, along] = size[node + 1, along] + gap + size[second, along]
            size[node, 1 - along] = max(size[node + 1, 1 - along], size[second, 1 - along])
        elif row[RULE] == layout.move:
            copy_vector(size[node + 1], size[node])
        elif row[RULE] >= layout.rectangle:
            for axis in range(2):
                size[node, axis] = get_box_length(layout, row, axis)
    centers = np.full((len(program), 2), layout.side / 2)
    for node in range(len(program)):
        row = program[node]
        for axis in range(2):
            centers[node, axis] += UNIT * (
                get_field(layout, row, OFFSET + axis, MAX_DIGIT) - MAX_DIGIT
            )
            if row[RULE] == layout.move:
                centers[node + 1, axis] = centers[node, axis]
            elif row[RULE] == ARRANGE:
                along = axis == row[layout.columns[ARRANGE, DIRECTION]]
                for child, sign in ((node + 1, -1), (end[node + 1], 1)):
                    margin = size[node, axis] - size[child, axis]
                    centers[child, axis] = centers[node, axis] + sign * along * margin / 2
    return centers


@kernel
def compute_layout_shapes(layout: Layout, program: ProgramArray) -> Array:
    """Return float64[leaf, COLUMNS] at the positions that the tree gives them."""
    shapes, centers = decode_observed_shapes(layout, program), compute_centers(layout, program)
    for shape in shapes:
        shape[X], shape[Y] = centers[int(shape[NODE]), 0], centers[int(shape[NODE]), 1]
    return shapes


@kernel
def derive_positions(layout: Layout, program: ProgramArray) -> ProgramArray:
    """Set each leaf's hidden position to the one that the tree gives it."""
    program, centers = program.copy(), compute_centers(layout, program)
    for node in range(len(program)):
        for axis in range(2):
            set_position(layout, program[node], axis, centers[node, axis])
    return program


@nonallocating_kernel
def compute_cell_weight(layout: Layout, grid_size: int, x: float, y: float, cell: int) -> float:
    """Return the bilinear weight of `cell` for the point (x, y), clamped to the canvas."""
    dx = min(max(x * grid_size / layout.side - 0.5, 0), grid_size - 1) - cell % grid_size
    dy = min(max(y * grid_size / layout.side - 0.5, 0), grid_size - 1) - cell // grid_size
    return max(1 - abs(dx), 0) * max(1 - abs(dy), 0)


@kernel
def compute_center_marks(
    layout: Layout, shapes: Array, node_count: int, grid_size: int
) -> tuple[Array, Array]:
    """Return uint8[node, cell] marks, and int64[cell + 1]: each cell's nearest leaf, or -1.

    A leaf TOUCHES the cells around its center, and COVERS those inside its box.
    """
    marks, nearest = (
        np.zeros((node_count, grid_size * grid_size), np.uint8),
        np.full(grid_size * grid_size + 1, -1),
    )
    best_weights, cell_size = np.zeros(grid_size * grid_size), layout.side / grid_size
    for shape in shapes:
        for row in range(grid_size if max(shape[FILL], shape[STROKE]) >= 0 else 0):
            dy = abs(min(max(shape[Y], 0), layout.side) - (row + 0.5) * cell_size)
            for column in range(grid_size if dy < max(cell_size, shape[HEIGHT] / 2) else 0):
                cell = row * grid_size + column
                weight = compute_cell_weight(layout, grid_size, shape[X], shape[Y], cell)
                inside = (
                    dy < shape[HEIGHT] / 2
                    and abs(shape[X] - (column + 0.5) * cell_size) < shape[WIDTH] / 2
                )
                marks[int(shape[NODE]), cell] = TOUCHES * (weight > 0.1) + COVERS * inside
                if weight > best_weights[cell]:
                    best_weights[cell], nearest[cell] = weight, shape[NODE]
    return marks, nearest
