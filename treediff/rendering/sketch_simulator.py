"""Simulates a hand drawing the outline of a mask.

A path is float32[point, 2]: x and y in pixels, where pixel (0, 0) covers [0, 1) × [0, 1), with a
row of NaN after each stroke. Lengths are in pixels and suit a canvas of about 128.
"""

import math
from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import kernel
from treediff.jit.random import sample_index, sample_normal, sample_range, sample_uniform
from treediff.jit.types import Array, Rng
from treediff.rendering.mask_contours import (
    BORDER,
    CORNER,
    CORNER_WINDOW,
    SMOOTH,
    X,
    Y,
    has_ink,
    smooth_contour,
    trace_contours,
)

PAPER_STYLE = 0
"""The paper's CSG2D-Sketch: clean edges, each slightly displaced."""
FREEHAND_STYLE = 1
"""Freehand drawing, from careful to sloppy."""

KNOT_BEND = 0.9
"""A stroke gets a new displacement each time that it deviates this many pixels from a line."""
STRIDE = 2
SLIVER_PROBABILITY = 0.35
MAX_MARKS = 4
MARK_POINTS = 10
PEN_WIDTHS = (0.9, 2.0)


class StrokeParameters(NamedTuple):
    """The noise parameters of one sketch."""

    displacement: float  # standard deviation of a corner's displacement
    correlation: float  # correlation of that displacement along a curve
    tremor: float  # standard deviation of the tremor
    rounding: float  # 0 follows corners exactly; towards 1 the pen cuts them
    lift_probability: float  # of lifting the pen at a corner
    overshoot: float  # standard deviation of how far a stroke runs past its end
    gap_probability: float  # for each pixel of a stroke
    retrace_probability: float  # of drawing part of a stroke twice
    warp: float  # size of the skew and bulge of the whole drawing
    shift: float  # size of its shift and stretch


@kernel
def simulate_strokes(mask: Array, rng: Rng, style: int) -> Array:
    """Return a path along the boundary of uint8[side, side] `mask`, except the canvas border."""
    parameters = _sample_stroke_parameters(rng, style)
    points, kinds, ends = trace_contours(mask)
    # At worst every point is a stroke of its own, retraced.
    path = np.empty((10 * len(points) + MAX_MARKS * (MARK_POINTS + 2), 2), np.float32)
    count = start = 0
    for end in ends:
        smooth_contour(points[start:end], kinds[start:end])
        count = _draw_loop(points[start:end], kinds[start:end], parameters, rng, path, count)
        start = end
    if count and style == PAPER_STYLE:
        count = _add_sliver(len(mask), rng, path, count)
    elif count:
        count = _add_marks(mask, points, kinds, rng, path, count)
    _warp_path(path[:count], len(mask), parameters, rng)
    return path[:count]


@kernel
def rasterize_centerlines(path: Array, side: int) -> Array:
    """Return uint8[side, side]: the path as 8-connected lines one pixel wide, 255 on 0."""
    image = np.zeros((side, side), np.uint8)
    # A pixel stays pending until the next one shows that a diagonal step cannot skip it.
    drawn_x = drawn_y = pending_x = pending_y = 0
    for i in range(len(path)):
        if math.isnan(path[i, X]):
            continue
        x, y = path[i, X], path[i, Y]
        if i == 0 or math.isnan(path[i - 1, X]):
            drawn_x, drawn_y = pending_x, pending_y = math.floor(x), math.floor(y)
            _set_pixel(image, pending_x, pending_y)
        if i + 1 == len(path) or math.isnan(path[i + 1, X]):
            _set_pixel(image, pending_x, pending_y)
            continue
        dx, dy = path[i + 1, X] - x, path[i + 1, Y] - y
        steps = int(max(abs(dx), abs(dy))) + 1
        for step in range(1, steps + 1):
            column, row = math.floor(x + dx * step / steps), math.floor(y + dy * step / steps)
            if abs(column - drawn_x) > 1 or abs(row - drawn_y) > 1:
                drawn_x, drawn_y = pending_x, pending_y
                _set_pixel(image, drawn_x, drawn_y)
            pending_x, pending_y = column, row
    return image


@kernel
def rasterize_pen_strokes(path: Array, canvas_side: int, scale: float, rng: Rng) -> Array:
    """Return uint8 ink coverage of side `canvas_side * scale`, from a pen of varying pressure."""
    side = int(canvas_side * scale + 0.5)
    image = np.zeros((side, side), np.uint8)
    width = max(1.0, sample_range(rng, *PEN_WIDTHS) * scale)
    pressure = 0.9
    for i in range(len(path) - 1):
        x, y = path[i, X] * scale, path[i, Y] * scale
        dx, dy = path[i + 1, X] * scale - x, path[i + 1, Y] * scale - y
        if math.isnan(dx):
            continue
        pressure = min(1.0, max(0.75, pressure + sample_range(rng, -0.04, 0.04)))
        radius = pressure * width / 2 + 0.5
        left, right = int(min(x, x + dx) - radius), int(max(x, x + dx) + radius) + 1
        top, bottom = int(min(y, y + dy) - radius), int(max(y, y + dy) + radius) + 1
        for row in range(max(0, top), min(side, bottom)):
            for column in range(max(0, left), min(side, right)):
                u, v = column + 0.5 - x, row + 0.5 - y
                along = min(1.0, max(0.0, (u * dx + v * dy) / (dx * dx + dy * dy + 1e-9)))
                coverage = min(1.0, radius - math.hypot(u - along * dx, v - along * dy))
                if 255 * coverage * pressure > image[row, column]:
                    image[row, column] = int(255 * coverage * pressure)
    return image


@kernel
def _sample_stroke_parameters(rng: Rng, style: int) -> StrokeParameters:
    if style == PAPER_STYLE:
        return StrokeParameters(
            displacement=0.9, correlation=0.85, tremor=0.12, rounding=0.0,
            lift_probability=0.06, overshoot=1.0, gap_probability=0.0, retrace_probability=0.0,
            warp=1.3, shift=1.35,
        )  # fmt: skip
    sloppiness = math.sqrt(sample_range(rng, 0.01, 1.0))
    return StrokeParameters(
        displacement=sloppiness * sample_range(rng, 0.6, 2.2),
        correlation=0.85,
        tremor=sloppiness * sample_range(rng, 0.1, 0.8),
        rounding=0.65 * sample_uniform(rng) ** 2,
        lift_probability=0.7 * sample_uniform(rng) ** 2,
        overshoot=sloppiness * sample_range(rng, 1.5, 7.0),
        gap_probability=sloppiness * 0.012 * sample_uniform(rng) ** 3,
        retrace_probability=sloppiness * 0.6 * sample_uniform(rng) ** 2,
        warp=sloppiness * sample_range(rng, 0.8, 2.8),
        shift=0.0,
    )


@kernel
def _draw_loop(
    loop: Array, kinds: Array, parameters: StrokeParameters, rng: Rng, path: Array, count: int
) -> int:
    """Split a loop into strokes at the border, at some corners and at random gaps."""
    point_count = len(loop)
    start = random_start = sample_index(rng, point_count)
    for i in range(random_start - point_count, random_start):
        if kinds[i] > kinds[start]:
            start = i % point_count
    first, gap_start = start, start + _sample_gap_distance(parameters, rng)
    for i in range(start + 1, start + point_count + 1):
        kind = kinds[i % point_count]
        lifts = (
            kind == CORNER
            and i - first > 2 * CORNER_WINDOW
            and sample_uniform(rng) < parameters.lift_probability
        )
        if not (kind == BORDER or lifts or i >= gap_start or i == start + point_count):
            continue
        if i - first > STRIDE:
            # A smooth loop closes by overlapping its start, or by stopping short of it.
            seam = (
                int(2 * parameters.overshoot * sample_normal(rng))
                if kind == SMOOTH and i < gap_start
                else 0
            )
            last = i + max(-(point_count // 12), min(point_count // 4, seam))
            count = _draw_stroke(loop, kinds, first, last, parameters, rng, path, count)
            if sample_uniform(rng) < parameters.retrace_probability:
                retrace_start = first + sample_index(rng, (i - first) // 2)
                last = retrace_start + STRIDE + sample_index(rng, i - retrace_start - STRIDE)
                count = _draw_stroke(loop, kinds, retrace_start, last, parameters, rng, path, count)
        first = i
        if i >= gap_start:
            first += 2 + sample_index(rng, 7)
            gap_start = first + _sample_gap_distance(parameters, rng)
    return count


@kernel
def _sample_gap_distance(parameters: StrokeParameters, rng: Rng) -> int:
    return 2 * CORNER_WINDOW + int(
        -math.log(1 - sample_uniform(rng)) / (parameters.gap_probability + 1e-9)
    )


@kernel
def _find_next_knot(loop: Array, kinds: Array, knot: int, last: int) -> int:
    """Return the next corner, or the first point at which the loop deviates from its chord."""
    point_count = len(loop)
    x, y = loop[knot % point_count, X], loop[knot % point_count, Y]
    for i in range(knot + 1, last):
        here, midpoint = i % point_count, (knot + i) // 2 % point_count
        dx, dy = loop[here, X] - x, loop[here, Y] - y
        cross = dx * (loop[midpoint, Y] - y) - dy * (loop[midpoint, X] - x)
        if kinds[here] == CORNER or cross * cross > KNOT_BEND**2 * (dx * dx + dy * dy):
            return i
    return last


@kernel
def _draw_stroke(
    loop: Array,
    kinds: Array,
    first: int,
    last: int,
    parameters: StrokeParameters,
    rng: Rng,
    path: Array,
    count: int,
) -> int:
    """Append one stroke. Its displacement is linear between knots, so edges stay straight."""
    point_count = len(loop)
    if last <= first:
        return count
    begin = count
    count += 1
    # Vectors are complex numbers. A small shape gets less displacement.
    displacement = parameters.displacement * min(1.0, 0.4 + point_count / 120)
    offset = displacement * complex(sample_normal(rng), sample_normal(rng))
    position = complex(loop[first % point_count, X], loop[first % point_count, Y]) + offset
    tremor = velocity = 0j
    count = _append_point(path, count, position)
    knot = first
    while knot < last:
        next_knot = _find_next_knot(loop, kinds, knot, last)
        correlation = parameters.correlation ** max(0.5, (next_knot - knot) / 12)
        innovation = (
            displacement
            * math.sqrt(1 - correlation * correlation)
            * complex(sample_normal(rng), sample_normal(rng))
        )
        slope = (correlation * offset + innovation - offset) * (1 / (next_knot - knot))
        while knot < next_knot:
            step = min(STRIDE, next_knot - knot)
            knot += step
            offset += slope * step
            # A damped spring under random forces, scaled to a deviation of about one.
            velocity = (
                0.75 * velocity
                - 0.06 * tremor
                + 0.56 * complex(sample_uniform(rng), sample_uniform(rng))
            )
            velocity -= 0.28 + 0.28j
            tremor += velocity
            goal = (
                complex(loop[knot % point_count, X], loop[knot % point_count, Y])
                + offset
                + parameters.tremor * tremor
            )
            position = goal if knot == last else goal + parameters.rounding * (position - goal)
            count = _append_point(path, count, position)
    inner = min(2, count - begin - 2)
    _extend_stroke(
        path, begin, begin + 1, begin + 1 + inner, kinds[first % point_count], parameters, rng
    )
    _extend_stroke(
        path, count, count - 1, count - 1 - inner, kinds[last % point_count], parameters, rng
    )
    return _append_point(path, count + 1, complex(math.nan, math.nan))


@kernel
def _extend_stroke(
    path: Array, tip: int, end: int, inner: int, kind: int, parameters: StrokeParameters, rng: Rng
) -> None:
    """Set a stroke's tip: past a corner by the overshoot, or beyond the canvas border."""
    length = 0.0
    if kind == BORDER:
        length = 2 * (parameters.displacement + parameters.warp + parameters.shift)
    elif kind == CORNER:
        length = max(0.0, parameters.overshoot * sample_normal(rng))
    dx, dy = path[end, X] - path[inner, X], path[end, Y] - path[inner, Y]
    length /= math.hypot(dx, dy) + 1e-9
    path[tip, X], path[tip, Y] = path[end, X] + length * dx, path[end, Y] + length * dy


@kernel
def _add_sliver(side: int, rng: Rng, path: Array, count: int) -> int:
    """Add a line at a multiple of 45 degrees, as the paper draws a shape of zero width."""
    if sample_uniform(rng) > SLIVER_PROBABILITY:
        return count
    angle, length = (
        sample_index(rng, 8) * math.pi / 4 + 0.03 * sample_normal(rng),
        side * sample_range(rng, 0.02, 0.45),
    )
    start = side * complex(sample_uniform(rng), sample_uniform(rng))
    end = start + length * complex(math.cos(angle), math.sin(angle))
    return _draw_arc(start, end, 0.01 * sample_normal(rng), path, count)


@kernel
def _add_marks(mask: Array, points: Array, kinds: Array, rng: Rng, path: Array, count: int) -> int:
    """Add lines that are not on the outline: between corners, across the interior, and stray."""
    side, point_count = len(mask), len(points)
    for _ in range(int((MAX_MARKS + 1) * sample_uniform(rng) ** 3)):
        a, b, choice = (
            sample_index(rng, point_count),
            sample_index(rng, point_count),
            sample_uniform(rng),
        )
        if choice < 0.5:
            for _ in range(point_count):
                a, b = (
                    (a + (kinds[a] != CORNER)) % point_count,
                    (b + (kinds[b] != CORNER)) % point_count,
                )
        start, end = complex(points[a, X], points[a, Y]), complex(points[b, X], points[b, Y])
        if choice < 0.7:
            midpoint = (start + end) * 0.5
            if BORDER in (kinds[a], kinds[b]):
                continue
            if not has_ink(mask, int(midpoint.real), int(midpoint.imag)):
                continue
        else:
            start += 0.08 * side * complex(sample_normal(rng), sample_normal(rng))
            end = start + 0.05 * side * complex(sample_normal(rng), sample_normal(rng))
        count = _draw_arc(start, end, 0.05 * sample_normal(rng), path, count)
    return count


@kernel
def _draw_arc(start: complex, end: complex, curvature: float, path: Array, count: int) -> int:
    for step in range(MARK_POINTS + 1):
        t = step / MARK_POINTS
        count = _append_point(
            path, count, start + (end - start) * complex(t, 4 * curvature * t * (1 - t))
        )
    return _append_point(path, count, complex(math.nan, math.nan))


@kernel
def _warp_path(path: Array, side: int, parameters: StrokeParameters, rng: Rng) -> None:
    """Skew, taper, bulge, shift and stretch the path about the center of the canvas."""
    for axis in range(2):
        skew, taper, bulge, wave = (
            sample_normal(rng),
            sample_normal(rng),
            sample_normal(rng),
            sample_normal(rng),
        )
        shift, stretch = sample_normal(rng), 1.2 * sample_normal(rng)
        for i in range(len(path)):
            u = 2 * path[i, axis] / side - 1
            v = min(1.0, max(-1.0, 2 * path[i, 1 - axis] / side - 1))
            bend = skew * v + 1.5 * taper * u * v + bulge * (1.5 * v * v - 0.5)
            bend += wave * v * (2 * v * v - 1.2)
            path[i, axis] += parameters.warp * bend + parameters.shift * (shift + stretch * u)


@kernel
def _append_point(path: Array, count: int, point: complex) -> int:
    path[count, X], path[count, Y] = point.real, point.imag
    return count + 1


@kernel
def _set_pixel(image: Array, x: int, y: int) -> None:
    if 0 <= x < len(image) and 0 <= y < len(image):
        image[y, x] = 255
