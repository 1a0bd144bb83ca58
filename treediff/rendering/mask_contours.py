"""Tracing the contours of a mask inside kernels, for the sketch simulator."""

import math

import numpy as np

from treediff.jit.decorators import kernel
from treediff.jit.types import Array

X, Y = 0, 1
SMOOTH, CORNER, BORDER = 0, 1, 2
MIN_LOOP_POINTS = 8
CORNER_WINDOW = 4
CORNER_COSINE = 0.75


@kernel
def has_ink(mask: Array, x: int, y: int) -> bool:
    return 0 <= x < len(mask) and 0 <= y < len(mask) and mask[y, x] != 0


@kernel
def trace_contours(mask: Array) -> tuple[Array, Array, Array]:
    """Return the points, kinds and end indices of closed loops through the boundary pixel sides."""
    side = len(mask)
    points = np.empty((2 * side * (side + 1), 2), np.float32)
    kinds = np.empty(len(points), np.uint8)
    ends = np.empty(len(points) // MIN_LOOP_POINTS + 1, np.int64)
    visited = np.zeros((side, side), np.uint8)
    count = loops = 0
    for row in range(side):
        was_ink = False
        for column in range(side):
            is_ink = mask[row, column] != 0
            if is_ink != was_ink:
                was_ink = is_ink
                if is_ink and not visited[row, column]:
                    end = _trace_contour(mask, column, row, visited, points, kinds, count)
                    if end - count >= MIN_LOOP_POINTS:
                        ends[loops] = count = end
                        loops += 1
    return points[:count], kinds[:count], ends[:loops]


@kernel
def _trace_contour(
    mask: Array, column: int, row: int, visited: Array, points: Array, kinds: Array, count: int
) -> int:
    """Follow one loop from the left side of an ink pixel. (ox, oy) points out of the ink."""
    x, y, ox, oy = column, row, -1, 0
    while True:
        if ox == -1:
            visited[y, x] = 1
        points[count, X], points[count, Y] = x + 0.5 + ox / 2, y + 0.5 + oy / 2
        on_canvas = 0 <= x + ox < len(mask) and 0 <= y + oy < len(mask)
        kinds[count] = SMOOTH if on_canvas else BORDER
        count += 1
        dx, dy = -oy, ox
        if has_ink(mask, x + dx + ox, y + dy + oy):
            x, y, ox, oy = x + dx + ox, y + dy + oy, -dx, -dy
        elif has_ink(mask, x + dx, y + dy):
            x, y = x + dx, y + dy
        else:
            ox, oy = dx, dy
        if x == column and y == row and ox == -1:
            return count


@kernel
def smooth_contour(loop: Array, kinds: Array) -> None:
    """Remove the pixel staircase from `loop`, and mark its corners in `kinds`."""
    point_count = len(loop)
    for axis in range(2):
        before, first = loop[point_count - 1, axis], loop[0, axis]
        for i in range(point_count):
            here, after = loop[i, axis], loop[i + 1, axis] if i + 1 < point_count else first
            loop[i, axis] = (before + here + after) / 3
            before = here
    sharpest, min_cosine = -1, CORNER_COSINE
    for i in range(point_count):
        # Negative indices wrap, which closes the loop without a division.
        back, ahead = i - CORNER_WINDOW, i + CORNER_WINDOW - point_count
        ahead = ahead if ahead < 0 else ahead - point_count
        ux, uy = loop[i, X] - loop[back, X], loop[i, Y] - loop[back, Y]
        vx, vy = loop[ahead, X] - loop[i, X], loop[ahead, Y] - loop[i, Y]
        cosine = (ux * vx + uy * vy) / math.sqrt((ux * ux + uy * uy) * (vx * vx + vy * vy) + 1e-9)
        if cosine < min_cosine:
            sharpest, min_cosine = i, cosine
        if sharpest >= 0 and (cosine >= CORNER_COSINE or i + 1 == point_count):
            kinds[sharpest] = max(kinds[sharpest], CORNER)
            sharpest, min_cosine = -1, CORNER_COSINE
