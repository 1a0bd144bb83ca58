"""Snapping a fitted program to circles, right angles, shared values and round numbers."""

from collections.abc import Callable, Iterator

import numpy as np

from treediff.jit.types import Array
from treediff.languages.csg.primitives import CIRCLE, LeafCodec, encode_leaf
from treediff.languages.csg.rasterizer import decode_shapes
from treediff.rendering.shape_rows import (
    ANGLE,
    CORNER,
    ELLIPSE,
    GEOMETRY,
    HEIGHT,
    KIND,
    NODE,
    RECT,
    TRIANGLE,
    WIDTH,
    X,
    Y,
)
from treediff.syntax.tables import RULE, ProgramArray

_SNAP_DISTANCE = 4  # pixels within which two numbers may be merged
_SNAP_ANGLE = 15  # the same in degrees

Change = tuple[int, dict[int, float], float]
"""A leaf's new rule, new values by column, and the fraction of the allowance that it may use."""


def _propose_simpler_forms(rule: int, shape: Array, _others: Array) -> Iterator[Change]:
    if shape[KIND] == TRIANGLE or rule == CIRCLE:
        return
    diameter = (shape[WIDTH] + shape[HEIGHT]) / 2
    if shape[KIND] == ELLIPSE or shape[CORNER] > diameter / 4:
        straight = 0 if shape[KIND] == ELLIPSE else max(diameter - 2 * shape[CORNER], 0)
        is_indistinguishable = abs(shape[WIDTH] - shape[HEIGHT]) + straight / 4 < 1
        yield CIRCLE, {WIDTH: diameter, HEIGHT: diameter}, np.inf if is_indistinguishable else 1
    for angle_step in (90, 45, 15):
        yield rule, {ANGLE: angle_step * round(shape[ANGLE] / angle_step)}, min(angle_step / 45, 1)


def _propose_square_corners(rule: int, shape: Array, _others: Array) -> Iterator[Change]:
    if shape[KIND] == RECT:
        yield rule, {CORNER: 0}, 1


def _propose_parallel_angles(rule: int, shape: Array, others: Array) -> Iterator[Change]:
    """Align the parts of a rotated object with each other."""
    if shape[KIND] == TRIANGLE or rule == CIRCLE:
        return
    for other_angle in others[others[:, KIND] == RECT, ANGLE]:
        delta = (other_angle - shape[ANGLE] + 45) % 90 - 45
        if other_angle % 90 and abs(delta) < _SNAP_ANGLE:
            yield rule, {ANGLE: shape[ANGLE] + delta}, 0.5 if shape[ANGLE] % 90 else 0.2


def _propose_shared_values(column: int) -> Callable[[int, Array, Array], Iterator[Change]]:
    def propose_changes(rule: int, shape: Array, others: Array) -> Iterator[Change]:
        if shape[KIND] == TRIANGLE:  # horizontal and vertical edges
            for a, b in ((0, 2), (0, 4), (2, 4)) if column <= Y else ():
                if abs(shape[column + a] - shape[column + b]) < 2 * _SNAP_DISTANCE:
                    mean = (shape[column + a] + shape[column + b]) / 2
                    yield rule, {column + a: mean, column + b: mean}, 0.5
            return
        for value in others[others[:, KIND] != TRIANGLE, column]:
            if abs(value - shape[column]) < _SNAP_DISTANCE:
                yield rule, {column: value}, 0.5

    return propose_changes


def _propose_round_values(column: int) -> Callable[[int, Array, Array], Iterator[Change]]:
    def propose_changes(rule: int, shape: Array, _others: Array) -> Iterator[Change]:
        # An even length about an integer center puts both edges on pixel boundaries.
        is_length = shape[KIND] != TRIANGLE and column in (WIDTH, HEIGHT)
        for step in (2, 1, 0.5) if is_length else (1, 0.5):
            yield rule, {column: step * round(shape[column] / step)}, 0.2

    return propose_changes


_PASSES = (
    _propose_simpler_forms,
    _propose_square_corners,
    *(_propose_round_values(column) for column in range(X, X + GEOMETRY)),
    _propose_parallel_angles,
    *(_propose_shared_values(column) for column in (X, Y, WIDTH, HEIGHT)),
)


def snap_program(
    codec: LeafCodec,
    program: ProgramArray,
    compute_error: Callable[[ProgramArray], float],
    allowance: float,
) -> ProgramArray:
    """In each pass, apply to each leaf its first change that adds an acceptable error."""
    error = compute_error(program)
    for propose_changes in _PASSES:
        for index in range((len(program) + 1) // 2):
            shapes = decode_shapes(codec, program)
            node = int(shapes[index, NODE])
            for rule, values, fraction in propose_changes(
                int(program[node, RULE]), shapes[index], np.delete(shapes, index, 0)
            ):
                shape, trial = shapes[index].copy(), program.copy()
                shape[list(values)] = np.array(list(values.values()))
                encode_leaf(codec, rule, shape, trial[node])
                if (trial_error := compute_error(trial)) <= error + fraction * allowance:
                    program, error = trial, trial_error
                    break
    return program
