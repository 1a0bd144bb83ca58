"""CSG primitives: conversion between program rows and shapes, and random changes to shapes."""

import math

import numpy as np

from treediff.jit.decorators import nonallocating_kernel
from treediff.jit.random import sample_index, sample_normal, sample_range, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg.config import HEADS
from treediff.rendering.shape_rows import (
    ANGLE,
    CORNER,
    ELLIPSE,
    GEOMETRY,
    HEIGHT,
    KIND,
    RECT,
    TRIANGLE,
    WIDTH,
    X,
    Y,
)
from treediff.rendering.signed_distance import compute_bounds
from treediff.syntax.grammar import Grammar
from treediff.syntax.tables import FIRST_RULE, RULE, ProgramArray

# Rules. Every rule from CIRCLE on is a primitive.
UNION, DIFFERENCE, CIRCLE = (FIRST_RULE + HEADS.index(head) for head in ("+", "-", "Circle"))
ARITY = np.array([2 * (rule in (UNION, DIFFERENCE)) for rule in range(FIRST_RULE + len(HEADS))])

LeafCodec = Array
"""float64[rule, shape column, entry]: how a program's row stores each column of a shape.

SOURCE is the row's column, or 0 if there is none. The KIND column has the rule's kind as ORIGIN.
"""
SOURCE, ORIGIN, STEP, COUNT = range(4)

# For each head: its kind, and the field that gives x, y, width, height, angle and corner.
_COLUMNS_BY_HEAD = {
    "Circle": (ELLIPSE, (2, 3, 1, 1)),
    "Quad": (RECT, (1, 2, 3, 4, 5)),
    "Ellipse": (ELLIPSE, (1, 2, 3, 4, 5)),
    "Rect": (RECT, (1, 2, 3, 4, 5, 6)),
    "Triangle": (TRIANGLE, (1, 2, 3, 4, 5, 6)),
}
_MIN_ANGLE = -22.5  # angles are wrapped to a quarter turn whose ends are far from 0 and 45


def build_codec(grammar: Grammar) -> LeafCodec:
    codec = np.zeros((len(grammar.rules), X + GEOMETRY, COUNT + 1))
    for rule in range(CIRCLE, len(grammar.rules)):
        codec[rule, KIND, ORIGIN], sources = _COLUMNS_BY_HEAD[grammar.rules[rule].head]
        for column, source in enumerate(sources, X):
            codec[rule, column] = source, *grammar.scales[rule, source]
    codec[CIRCLE, [WIDTH, HEIGHT], STEP] *= 2  # a radius is half a width
    return codec


@nonallocating_kernel
def decode_leaf(codec: LeafCodec, row: ProgramArray, shape: Array) -> None:
    """Write the kind and geometry of a leaf's `row` to float64[COLUMNS] `shape`."""
    for column in range(X + GEOMETRY):
        entry = codec[row[RULE], column]
        shape[column] = entry[ORIGIN] + entry[STEP] * row[int(entry[SOURCE])]


@nonallocating_kernel
def encode_leaf(codec: LeafCodec, rule: int, shape: Array, row: ProgramArray) -> None:
    """Round `shape` to the lattice and write it to `row`. `shape` is canonicalized in place."""
    if shape[KIND] == TRIANGLE:
        _sort_vertices(shape)
    else:
        quarter_turns = math.floor((shape[ANGLE] - _MIN_ANGLE) / 90)
        shape[ANGLE] -= 90 * quarter_turns
        if quarter_turns % 2:
            shape[WIDTH], shape[HEIGHT] = shape[HEIGHT], shape[WIDTH]
        shape[CORNER] = min(shape[CORNER], shape[WIDTH] / 2, shape[HEIGHT] / 2)
    for column in range(len(row)):
        row[column] = 0
    row[RULE] = rule
    for column in range(X, X + GEOMETRY):
        entry = codec[rule, column]
        if entry[SOURCE]:
            value = math.floor((shape[column] - entry[ORIGIN]) / entry[STEP] + 0.5)
            row[int(entry[SOURCE])] = min(max(value, 0), entry[COUNT] - 1)


@nonallocating_kernel
def _sort_vertices(shape: Array) -> None:
    """Sort from the top. The key is slanted so that noise does not swap a level edge's ends."""
    for i in (X, X + 2, X):
        if shape[i + 1] + shape[i] / 3 > shape[i + 3] + shape[i + 2] / 3:
            shape[i], shape[i + 2] = shape[i + 2], shape[i]
            shape[i + 1], shape[i + 3] = shape[i + 3], shape[i + 1]


@nonallocating_kernel
def perturb_shape(rng: Rng, rule: int, shape: Array, distance: float) -> None:
    """Move a shape, or one side or vertex of it, by about `distance` pixels."""
    choice, step = sample_uniform(rng), distance * sample_normal(rng)
    if choice < 0.2:
        dx, dy = step * (choice < 0.14), distance * sample_normal(rng) * (choice > 0.07)
        for column in range(X, X + (GEOMETRY if shape[KIND] == TRIANGLE else 2), 2):
            shape[column] += dx
            shape[column + 1] += dy
    elif shape[KIND] == TRIANGLE:
        vertex = X + 2 * sample_index(rng, 3)
        shape[vertex] += step * (choice < 0.75)
        shape[vertex + 1] += distance * sample_normal(rng) * (choice > 0.45)
    elif choice < 0.32 and rule != CIRCLE:
        shape[ANGLE] += 150 * step / max(shape[WIDTH], shape[HEIGHT], 8)
    elif choice < 0.42 and shape[KIND] == RECT:
        shape[CORNER] = max(shape[CORNER] + 2 * step, 0)
    else:
        axis = sample_index(rng, 2)
        step = max(1.5 * step, -shape[WIDTH + axis])
        shape[WIDTH + axis] += step
        radians = math.radians(shape[ANGLE] + 90 * axis + 180 * sample_index(rng, 2))
        if rule == CIRCLE:
            shape[HEIGHT - axis], radians = shape[WIDTH + axis], sample_range(rng, 0.0, 2 * math.pi)
        if choice > 0.58:  # the opposite side stays fixed
            shape[X] += step / 2 * math.cos(radians)
            shape[Y] += step / 2 * math.sin(radians)


@nonallocating_kernel
def convert_shape(codec: LeafCodec, rng: Rng, rule: int, shape: Array) -> None:
    """Change `shape` in place to a primitive of `rule` that fills about the same box."""
    if shape[KIND] == TRIANGLE:
        left, top, right, bottom = compute_bounds(shape)
        shape[X], shape[Y], shape[ANGLE] = (left + right) / 2, (top + bottom) / 2, 0
        shape[WIDTH], shape[HEIGHT] = 0.8 * (right - left), 0.8 * (bottom - top)
    was_round = shape[KIND] == ELLIPSE
    shape[KIND] = codec[rule, KIND, ORIGIN]
    shape[CORNER] = min(shape[WIDTH], shape[HEIGHT]) / 2 * sample_uniform(rng) * was_round
    if rule == CIRCLE:
        shape[WIDTH] = shape[HEIGHT] = (shape[WIDTH] + shape[HEIGHT]) / 2
    if shape[KIND] == TRIANGLE:
        quarter_turns = sample_index(rng, 4)
        radians = math.radians(shape[ANGLE] + 90 * quarter_turns)
        cos, sin, x, y = math.cos(radians), math.sin(radians), shape[X], shape[Y]
        a, b = shape[WIDTH + quarter_turns % 2] / 2, shape[HEIGHT - quarter_turns % 2] / 2
        apex = a * (
            0.0 if sample_uniform(rng) < 0.6 else min(max(sample_range(rng, -2.0, 2.0), -1), 1)
        )
        for vertex, (u, v) in enumerate(((apex, -b), (a, b), (-a, b))):
            shape[X + 2 * vertex] = x + u * cos - v * sin
            shape[Y + 2 * vertex] = y + u * sin + v * cos


@nonallocating_kernel
def sample_primitive(
    codec: LeafCodec, rng: Rng, x: float, y: float, size: float, shape: Array
) -> int:
    """Write a random primitive of at most `size` pixels at (x, y) to `shape`. Return its rule."""
    on_lattice = codec[CIRCLE, X, STEP] > 1
    rule = CIRCLE + sample_index(rng, len(codec) - CIRCLE)
    if sample_uniform(rng) < 0.3:  # rectangles are the most common primitive
        rule = CIRCLE
        while codec[rule, KIND, ORIGIN] != RECT:
            rule += 1
    shape[KIND], shape[X], shape[Y] = RECT, x, y
    shape[WIDTH], shape[HEIGHT] = (
        sample_range(rng, 0.06, 1.0) * size,
        sample_range(rng, 0.06, 1.0) * size,
    )
    shape[ANGLE] = 45 * (sample_uniform(rng) < (0.5 if on_lattice else 0.1))
    if not on_lattice and sample_uniform(rng) < 0.25:
        shape[ANGLE] = (
            sample_range(rng, 0.0, 90.0) if sample_uniform(rng) < 0.6 else 5 * sample_normal(rng)
        )
    convert_shape(codec, rng, rule, shape)
    if shape[KIND] == RECT and sample_uniform(rng) < 0.35:
        shape[CORNER] = min(shape[WIDTH], shape[HEIGHT]) * min(sample_range(rng, 0.05, 0.65), 0.5)
    return rule
