"""Signed distances to a shape's outline, negative inside, and the grid cells that it meets."""

import math

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.intrinsics import select_max, select_min
from treediff.jit.types import Array, float32
from treediff.rendering.shape_rows import (
    ANGLE,
    CORNER,
    ELLIPSE,
    HEIGHT,
    KIND,
    NODE,
    RECT,
    TRIANGLE,
    WIDTH,
    X,
    Y,
)

# Flags for how a node's shapes meet a grid cell.
TOUCHES, COVERS = 1, 2

_EPSILON = float32(1e-6)
_ZERO, _ONE = float32(0), float32(1)


@nonallocating_kernel
def _compute_ellipse_distances(a: float, b: float, u: Array, v: Array) -> None:
    """Iterate towards the nearest point of the outline through its centers of curvature."""
    a, b = float32(max(a, 1e-3)), float32(max(b, 1e-3))
    evolute_x, evolute_y, inverse_a, inverse_b = (
        (a * a - b * b) / a,
        (b * b - a * a) / b,
        _ONE / a,
        _ONE / b,
    )
    for i in range(len(u)):
        x, y = abs(u[i]), abs(v[i])
        cos = sin = float32(0.70710678)
        for _ in range(3):
            center_x, center_y = evolute_x * cos * cos * cos, evolute_y * sin * sin * sin
            radius_x, radius_y, point_x, point_y = (
                a * cos - center_x,
                b * sin - center_y,
                x - center_x,
                y - center_y,
            )
            ratio = math.sqrt(
                (radius_x * radius_x + radius_y * radius_y)
                / (point_x * point_x + point_y * point_y + _EPSILON)
            )
            cos = select_min(select_max((point_x * ratio + center_x) * inverse_a, _EPSILON), _ONE)
            sin = select_min(select_max((point_y * ratio + center_y) * inverse_b, _EPSILON), _ONE)
            scale = _ONE / math.sqrt(cos * cos + sin * sin)
            cos, sin = cos * scale, sin * scale
        offset_x, offset_y = x - a * cos, y - b * sin
        distance = math.sqrt(offset_x * offset_x + offset_y * offset_y)
        normal_x, normal_y = cos * inverse_a, sin * inverse_b
        u[i] = -distance if offset_x * normal_x + offset_y * normal_y < _ZERO else distance
        v[i] = select_max(normal_x, normal_y) / math.sqrt(normal_x * normal_x + normal_y * normal_y)


@nonallocating_kernel
def _compute_rect_distances(a: float, b: float, radius: float, u: Array, v: Array) -> None:
    a, b, radius = float32(a - radius), float32(b - radius), float32(radius)
    for i in range(len(u)):
        x, y = abs(u[i]) - a, abs(v[i]) - b
        out_x, out_y = select_max(x, _ZERO), select_max(y, _ZERO)
        u[i] = (
            math.sqrt(out_x * out_x + out_y * out_y) + select_min(select_max(x, y), _ZERO) - radius
        )
        v[i] = _ONE


@nonallocating_kernel
def compute_triangle_edge(shape: Array, vertex: int) -> tuple[float, float, float]:
    """Return (a, b, c) for the edge from `vertex`, where a x + b y + c is the distance outside."""
    x, y = shape[X + 2 * vertex], shape[Y + 2 * vertex]
    second, third = 2 * ((vertex + 1) % 3), 2 * ((vertex + 2) % 3)
    a, b = shape[Y + second] - y, x - shape[X + second]
    inward = a * (shape[X + third] - x) + b * (shape[Y + third] - y)
    if inward == 0:  # a degenerate triangle contains no point
        return 0.0, 0.0, 1e6
    scale = (-1.0 if inward > 0 else 1.0) / math.sqrt(a * a + b * b)
    return a * scale, b * scale, -(a * x + b * y) * scale


@nonallocating_kernel
def compute_distances(shape: Array, u: Array, v: Array) -> None:
    """Replace the float32[n] points (u, v) by distances and normal components, in place.

    u becomes the signed distance in pixels, and v the larger component of the unit normal.
    """
    if shape[KIND] != ELLIPSE and shape[KIND] != RECT:
        (a, b, c), (d, e, f) = compute_triangle_edge(shape, 0), compute_triangle_edge(shape, 1)
        g, h, k = compute_triangle_edge(shape, 2)
        for i in range(len(u)):
            x, y = u[i], v[i]
            u[i], v[i] = max(a * x + b * y + c, d * x + e * y + f, g * x + h * y + k), _ONE
        return
    radians = math.radians(shape[ANGLE])
    cos, sin = float32(math.cos(radians)), float32(math.sin(radians))
    center_x, center_y = float32(shape[X]), float32(shape[Y])
    for i in range(len(u)):
        x, y = u[i] - center_x, v[i] - center_y
        u[i], v[i] = x * cos + y * sin, y * cos - x * sin
    a, b = shape[WIDTH] / 2, shape[HEIGHT] / 2
    if shape[KIND] == ELLIPSE:
        _compute_ellipse_distances(a, b, u, v)
    else:
        _compute_rect_distances(a, b, min(shape[CORNER], a, b), u, v)


@kernel
def compute_cell_marks(shapes: Array, node_count: int, side: int, grid_size: int) -> Array:
    """Return uint8[node, cell]: TOUCHES on the outlines of the node's shapes, COVERS inside."""
    marks = np.zeros((node_count, grid_size * grid_size), np.uint8)
    u, v = np.zeros(grid_size * grid_size, float32), np.zeros(grid_size * grid_size, float32)
    cell_size = side / grid_size
    touch_distance = float32(0.56 * cell_size)
    for index in range(len(shapes)):
        for row in range(grid_size):
            for column in range(grid_size):
                u[row * grid_size + column] = (column + 0.5) * cell_size
                v[row * grid_size + column] = (row + 0.5) * cell_size
        compute_distances(shapes[index], u, v)
        node_marks = marks[int(shapes[index, NODE])]
        for cell in range(len(u)):
            node_marks[cell] |= (abs(u[cell]) <= touch_distance) * TOUCHES | (u[cell] < 0) * COVERS
    return marks


@nonallocating_kernel
def compute_bounds(shape: Array) -> tuple[float, float, float, float]:
    """Return left, top, right and bottom of a box that contains the shape, without its stroke."""
    if shape[KIND] == TRIANGLE:
        xs, ys = (shape[X], shape[X + 2], shape[X + 4]), (shape[Y], shape[Y + 2], shape[Y + 4])
        return min(xs), min(ys), max(xs), max(ys)
    radians = math.radians(shape[ANGLE])
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    half_width = (shape[WIDTH] * cos + shape[HEIGHT] * sin) / 2
    half_height = (shape[WIDTH] * sin + shape[HEIGHT] * cos) / 2
    return (
        shape[X] - half_width,
        shape[Y] - half_height,
        shape[X] + half_width,
        shape[Y] + half_height,
    )
