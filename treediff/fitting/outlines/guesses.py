"""Closed-form initial estimates of each kind of primitive."""

import cmath
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.samples import Samples, to_coordinates
from treediff.geometry import Circle, Ellipse, Ngon, Primitive, Rect, Star, Triangle
from treediff.geometry.outline import ComplexArray
from treediff.geometry.shape import normalize_box, wrap_angle

_VERTEX_COUNTS = np.arange(3, 33)
_SIDE_NORMALS = np.array([1, 1j, -1, -1j])
_NEXT_SIDES = np.array([1, 2, 3, 0])
_MIN_PERIOD = 4.0  # px of contour for each vertex or tip
_MAX_NGON_COUNT = 12


class Guess(NamedTuple):
    """The primitive `create(*values)`. Fields that `values` omits stay at their default."""

    create: Callable[..., Primitive]
    values: tuple[Any, ...]


def compute_steps(samples: Samples) -> ComplexArray:
    """The vector from each sample to the next, cyclically."""
    points = samples.points
    return np.concatenate([points[1:], points[:1]]) - points


def guess_circle(visible: Samples) -> Circle:
    """The algebraic least-squares center, and the mean distance from it."""
    weights = visible.weights / visible.weights.sum()
    mean = complex(visible.points @ weights)
    offsets = visible.points - mean
    squares = weights * abs(offsets) ** 2
    spread, moment = float(squares.sum()), complex(offsets**2 @ weights)
    cubic_moment = complex(offsets @ squares)
    center = cubic_moment * spread - moment * cubic_moment.conjugate()
    center /= spread**2 - abs(moment) ** 2 + 1e-12
    radius = float(abs(offsets - center) @ weights)
    return Circle(radius, (mean + center).real, (mean + center).imag)


def guess_ellipses(samples: Samples) -> Iterator[Guess]:
    """The least-squares conic |z|^2 = Re(conj(a) z^2) + 2 Re(conj(b) z) + c."""
    visible = samples.select_visible()
    mean = complex(visible.points.mean())
    offsets, scales = visible.points - mean, np.sqrt(visible.weights)
    terms = np.column_stack([to_coordinates(offsets**2), 2 * to_coordinates(offsets), scales])
    terms[:, :4] *= scales[:, None]
    solution = np.linalg.lstsq(terms, abs(offsets) ** 2 * scales, rcond=None)[0].tolist()
    a, b = complex(*solution[:2]), complex(*solution[2:4])
    if abs(a) < 0.999:
        center = (b + a * b.conjugate()) / (1 - abs(a) ** 2)
        level = max(solution[4] + (b.conjugate() * center).real, 0)
        axes = (2 * math.sqrt(level / (1 + sign * abs(a))) for sign in (-1, 1))
        box = normalize_box(next(axes), next(axes), math.degrees(cmath.phase(a)) / 2)
        values = (mean + center).real, (mean + center).imag, *box
        yield Guess(Ellipse, values[:4])
        yield Guess(Ellipse, values)


def _create_upright_rect(
    x: float, y: float, width: float, height: float, corner: float = 0
) -> Rect:
    return Rect(x, y, width, height, 0, corner)


def _list_boxes(samples: Samples, axis: complex) -> Iterator[tuple[complex, float, float, float]]:
    """The center, width, height and corner radius of the bounding box along `axis`; then the same
    with its hidden sides moved outward, so that they and their corners stay hidden."""
    local, is_visible = samples.points / axis, samples.weights > 0
    heights = (local[:, None] * _SIDE_NORMALS.conj()).real
    extents = heights.max(axis=0)
    is_side_visible = np.ones(4, bool)
    if not is_visible.all():
        is_parallel = (
            abs((np.sign(compute_steps(samples) / axis)[:, None] * _SIDE_NORMALS.conj()).real) < 0.2
        )
        is_on_side = is_parallel & is_visible[:, None] & (heights > extents - 3)
        is_side_visible = is_on_side.any(axis=0)
        extents = np.where(
            is_side_visible, np.where(is_on_side, heights, -np.inf).max(axis=0), extents
        )
    depths = extents - heights
    depths += depths[:, _NEXT_SIDES]
    is_corner_visible = (
        is_visible[depths.argmin(axis=0)] & is_side_visible & is_side_visible[_NEXT_SIDES]
    )
    corner_depths = depths.min(axis=0)[is_corner_visible]
    corner = max(float(corner_depths.sum()) / max(len(corner_depths), 1) / (2 - math.sqrt(2)), 0.5)
    for margin in (0,) if is_side_visible.all() else (0, corner + 2):
        right, bottom, left, top = (extents + margin * ~is_side_visible).tolist()
        width, height = left + right, top + bottom
        center = complex(right - left, bottom - top) / 2 * axis
        yield center, width, height, min(corner, 0.499 * min(width, height))


def guess_rects(samples: Samples) -> Iterator[Guess]:
    """The bounding boxes along the axes and along the dominant edge direction."""
    steps = compute_steps(samples)
    direction = complex((np.sign(steps) ** 4 * abs(steps)) @ (samples.weights > 0))
    for center, width, height, corner in _list_boxes(samples, 1):
        yield Guess(Rect, (center.real, center.imag, width, height))
        yield Guess(_create_upright_rect, (center.real, center.imag, width, height, corner))
    angle = cmath.phase(direction) / 4
    for center, width, height, corner in _list_boxes(samples, cmath.rect(1, angle)):
        values = center.real, center.imag, width, height, math.degrees(angle)
        yield Guess(Rect, values)
        yield Guess(Rect, (*values, corner))


def guess_regular_shapes(samples: Samples) -> Iterator[Guess]:
    """Regular polygons and stars about the centroid, and about the center of the visible tips."""
    steps, is_visible = compute_steps(samples), samples.weights > 0
    middles, lengths = samples.points + steps / 2, np.hypot(steps.real, steps.imag)
    centers = [complex(middles @ lengths / (lengths.sum() + 1e-12))]
    if not is_visible.all():
        turns = np.angle(steps * np.roll(steps, 1).conj())
        is_inner = is_visible & np.roll(is_visible, 4) & np.roll(is_visible, -4)
        is_tip = is_inner & (turns * turns.sum() > 0) & (samples.slack > 0.3 * samples.blur)
        if np.count_nonzero(is_tip & ~np.roll(is_tip, 1)) >= 3:
            circle = guess_circle(samples.select(is_tip))
            centers.append(complex(circle.x, circle.y))
    for center in centers:
        yield from _guess_regular_shapes_about(
            center, middles[is_visible], lengths[is_visible], float(lengths.sum())
        )


def _guess_regular_shapes_about(
    center: complex, middles: ComplexArray, lengths: NDArray[np.float64], perimeter: float
) -> Iterator[Guess]:
    """The dominant harmonic of the radius of `middles` gives the vertex count and the angle."""
    vertex_counts = _VERTEX_COUNTS[: max(int(perimeter / _MIN_PERIOD) - 2, 1)]
    radii, angles = abs(middles - center), np.angle(middles - center)
    deviations = (radii - radii @ lengths / (lengths.sum() + 1e-12)) * lengths
    powers = np.cumprod(
        np.broadcast_to(np.exp(1j * angles), (vertex_counts[-1], len(angles))), axis=0
    )
    harmonics = powers[vertex_counts - 1] @ deviations
    count = int(vertex_counts[abs(harmonics).argmax()])
    angle = cmath.phase(harmonics[abs(harmonics).argmax()]) / count
    # Fold the samples onto the half sector that starts at a vertex, and fit one line to them.
    half_sector = math.pi / count
    folded_angles = abs((angles - angle + half_sector) % (2 * half_sector) - half_sector)
    folded = np.column_stack([np.cos(folded_angles), np.sin(folded_angles)])
    folded *= (radii * np.sqrt(lengths))[:, None]
    normal = complex(*np.linalg.lstsq(folded, np.sqrt(lengths), rcond=None)[0])
    inner_slope = (normal * cmath.rect(1, -half_sector)).real
    if min(normal.real, inner_slope) <= 0:
        return
    position, degrees = (center.real, center.imag), wrap_angle(math.degrees(angle), 360 / count)
    if inner_slope * math.cos(half_sector) > 1.02 * normal.real:
        values = *position, 1 / normal.real, 1 / inner_slope, degrees
        yield Guess(partial(Star, count), values[:-1])
        yield Guess(partial(Star, count), values)
    if count <= _MAX_NGON_COUNT:
        radius = float(
            np.quantile(radii * np.cos(half_sector - folded_angles), 0.7, method="nearest")
        )
        radius /= math.cos(half_sector)
        corner = max((radius - float(radii.max())) / (1 / math.cos(half_sector) - 1), 0.5)
        for extra_values in ((), (degrees,), (degrees, corner)):
            yield Guess(partial(Ngon, count), (*position, radius, *extra_values))


def guess_triangles(samples: Samples) -> Iterator[Guess]:
    """The triangle of greatest area that three alternating maximizations find among the samples."""
    points = samples.points
    first = points[abs(points - points.mean()).argmax()]
    second = points[abs(points - first).argmax()]
    for _ in range(3):
        third = points[abs(((points - first) * np.conj(second - first)).imag).argmax()]
        first, second = second, third
    third = points[abs(((points - first) * np.conj(second - first)).imag).argmax()]
    yield Guess(Triangle, tuple(to_coordinates(np.array([first, second, third])).ravel().tolist()))
