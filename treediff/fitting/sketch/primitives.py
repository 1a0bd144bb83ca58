"""The primitive that a recognized hand-drawn line was meant as."""

from dataclasses import replace

import numpy as np

from treediff.fitting.outlines import measure_distances, refine_shape
from treediff.fitting.sketch.templates import CIRCLE, TemplateMatch
from treediff.geometry import Circle, Ellipse, Ngon, Polygon, Primitive, Rect, Transform, Triangle
from treediff.geometry.outline import ComplexArray
from treediff.geometry.shape import wrap_angle

_MAX_CIRCLE_ASPECT = 1.36  # of an ellipse that was meant as a circle
_MAX_HAND_ANGLE = 7.0  # degrees off an axis that were meant as on it
_MIN_SLANT = 11.0  # degrees: the mean deviation from right angles of a deliberate quadrilateral
_MIN_SLANT_ERROR = 0.018  # of its best rectangle, as a fraction of the longer side
_MAX_POLYGON_ERROR_RATIO = 0.27  # of a deliberate quadrilateral to the rectangle
_MAX_ROUNDED_ERROR_RATIO = 0.5  # of a rectangle with round corners to one with sharp ones
_MIN_CORNER = 0.035  # of the longer side: thinning a sharp corner rounds it by less
_MAX_REGULAR_ERROR = 0.028  # of a regular polygon, as a fraction of its diameter


def create_primitive(match: TemplateMatch, loop: ComplexArray, *, regularize: bool) -> Primitive:
    """With `regularize`, a near circle, rectangle or regular polygon becomes an exact one."""
    points = np.column_stack([loop.real, loop.imag])
    center = complex(match.affine_points.mean())
    if match.vertex_count == CIRCLE:
        return _fit_round_shape(match.affine_points - center, center, points, regularize)
    vertices = match.vertices
    if match.vertex_count == 3:
        return refine_shape(Triangle(*vertices.copy().view(float)), points)
    polygon = refine_shape(Polygon(tuple((v.real, v.imag) for v in vertices)), points)
    assert isinstance(polygon, Polygon)
    if not regularize:
        return polygon
    if match.vertex_count == 4:
        return _fit_quadrilateral(polygon, vertices, points)
    radius, angle = abs(vertices - center).mean(), np.angle(vertices[0] - center, deg=True)
    ngon = refine_shape(
        Ngon(len(vertices), center.real, center.imag, float(radius), angle or 1e-3), points
    )
    assert isinstance(ngon, Ngon)
    if _measure_error(ngon, points) > _MAX_REGULAR_ERROR * 2 * ngon.radius:
        return polygon
    deviation = wrap_angle(ngon.angle, 90 if ngon.count % 2 else 180 / ngon.count)
    return replace(ngon, angle=ngon.angle - deviation * (abs(deviation) < _MAX_HAND_ANGLE))


def _measure_error(shape: Primitive, points: np.ndarray) -> float:
    return float(np.sqrt(np.mean(measure_distances(shape, points) ** 2)))


def _fit_round_shape(
    offsets: ComplexArray, center: complex, points: np.ndarray, regularize: bool
) -> Primitive:
    major, minor = offsets[abs(offsets).argmax()], float(abs(offsets).min())
    if regularize and abs(major) < _MAX_CIRCLE_ASPECT * minor:
        return refine_shape(Circle(float(abs(offsets).mean()), center.real, center.imag), points)
    angle = float(np.angle(major, deg=True))
    return _level_shape(Ellipse(center.real, center.imag, 2 * abs(major), 2 * minor, angle), points)


def _level_shape(shape: Ellipse | Rect, points: np.ndarray) -> Primitive:
    """`shape` fitted to `points`, upright if it is nearly so."""
    shape = shape.transform(Transform())  # normalizes the angle to [-45, 45)
    max_angle = _MAX_HAND_ANGLE * min(
        2 * min(shape.width, shape.height) / max(shape.width, shape.height), 1
    )
    return refine_shape(replace(shape, angle=0) if abs(shape.angle) < max_angle else shape, points)


def _fit_quadrilateral(polygon: Polygon, vertices: ComplexArray, points: np.ndarray) -> Primitive:
    """`vertices` are those of the best parallelogram."""
    center, first, second = vertices.mean(), vertices[1] - vertices[0], vertices[2] - vertices[1]
    angle = np.angle(first**4 / abs(first) ** 2 + second**4 / abs(second) ** 2) / 4
    sides = np.array([first, second]) * np.exp(-1j * angle)
    size = abs(sides.real).max(), abs(sides.imag).max()
    rect = _level_shape(Rect(center.real, center.imag, *size, np.degrees(angle)), points)
    assert isinstance(rect, Rect)
    corners = np.array([complex(*point) for point in polygon.points])
    edges = np.roll(corners, -1) - corners
    slant = abs(abs(np.angle(edges / np.roll(edges, 1), deg=True)) - 90).mean()
    rect_error, polygon_error = _measure_error(rect, points), _measure_error(polygon, points)
    is_slanted = slant > _MIN_SLANT and rect_error > _MIN_SLANT_ERROR * max(rect.width, rect.height)
    if is_slanted and polygon_error < _MAX_POLYGON_ERROR_RATIO * rect_error:
        return polygon
    rounded = refine_shape(replace(rect, corner=min(rect.width, rect.height) / 6), points)
    is_rounded = _measure_error(rounded, points) < _MAX_ROUNDED_ERROR_RATIO * rect_error
    is_visible = isinstance(rounded, Rect) and rounded.corner > _MIN_CORNER * max(
        rect.width, rect.height
    )
    return rounded if is_rounded and is_visible else rect
