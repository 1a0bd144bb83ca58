"""Recognizing a closed hand-drawn line as a distorted circle or regular polygon.

A hand skews, tapers and bows a shape as a quadratic map does, but adds no corner or notch.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treediff.geometry.outline import ComplexArray

CIRCLE = 0  # as a count of vertices
_BASIC_TEMPLATES, _POLYGON_TEMPLATES = (CIRCLE, 3, 4), (5, 6, 8)
_POINT_COUNT = 120  # a multiple of every count of vertices
_ITERATION_COUNT = 5
_AFFINE_WEIGHT = 0.5  # in a match's cost: a quadratic map bends a circle into nearly a triangle
_MAX_POLYGON_COST_RATIO = 0.7  # people round off circles less than they wobble along them
# Errors are fractions of the line's size.
_MAX_WARPED_ERROR, _MAX_AFFINE_ERROR = 0.03, 0.052
_NOTCH_DEPTH, _NOTCH_TREMOR_FACTOR = 0.025, 6.0
_SLIP_RADIUS = 0.18  # this near to a corner or to the end of a line, a pen overshoots or misses


@dataclass(frozen=True, eq=False)
class TemplateMatch:
    vertex_count: int
    affine_points: ComplexArray  # the template under the best affine map, from its first vertex
    affine_error: float  # root mean square
    warped_errors: NDArray[np.float64]  # of each point, under the best quadratic map
    notch_depth: float  # the largest of those errors, with less weight at a corner or pen lift

    @property
    def warped_error(self) -> float:
        return float(np.sqrt(np.mean(self.warped_errors**2)))

    @property
    def cost(self) -> float:
        return self.warped_error + _AFFINE_WEIGHT * self.affine_error

    @property
    def vertices(self) -> ComplexArray:
        return self.affine_points[:: _POINT_COUNT // self.vertex_count]

    def is_plausible(self) -> bool:
        """A notch is an error that is far beyond how much this hand strays elsewhere."""
        max_error = _NOTCH_DEPTH + _NOTCH_TREMOR_FACTOR * np.median(self.warped_errors)
        is_close = self.warped_error < _MAX_WARPED_ERROR and self.affine_error < _MAX_AFFINE_ERROR
        return bool(is_close and self.notch_depth < max_error)


def match_template(loop: ComplexArray, size: float, pen_lifts: ComplexArray) -> TemplateMatch:
    """The template that explains the evenly sampled `loop` best. Errors are relative to `size`."""
    points = np.interp(np.linspace(0, len(loop), 160, endpoint=False), np.arange(len(loop)), loop)
    basic, polygon = (
        min(
            (_fit_template(points, count, size, pen_lifts) for count in counts),
            key=lambda match: match.cost,
        )
        for counts in (_BASIC_TEMPLATES, _POLYGON_TEMPLATES)
    )
    return polygon if polygon.cost < _MAX_POLYGON_COST_RATIO * basic.cost else basic


def _create_template(vertex_count: int) -> ComplexArray:
    count = vertex_count or _POINT_COUNT
    vertices = np.exp(2j * np.pi * np.arange(count + 1) / count)
    positions = np.arange(_POINT_COUNT) * count / _POINT_COUNT
    return np.asarray(np.interp(positions, np.arange(count + 1), vertices), complex)


def _whiten_loop(loop: ComplexArray) -> tuple[ComplexArray, complex, complex]:
    """`loop` mapped so that its region has equal second moments, then the centroid and skew."""
    following = np.roll(loop, -1)
    areas = (loop.conj() * following).imag
    centroid = ((loop + following) * areas).sum() / (3 * areas.sum())
    a, b = loop - centroid, following - centroid
    areas = (a.conj() * b).imag
    anisotropy = ((a * a + a * b + b * b) * areas).sum()
    ratio = anisotropy / ((abs(a) ** 2 + (a * b.conj()).real + abs(b) ** 2) * areas).sum()
    skew = ratio / (1 + np.sqrt(max(1 - abs(ratio) ** 2, 1e-6)))
    return (a - skew * a.conj()) / (1 - abs(skew) ** 2), centroid, skew


def _fit_template(
    points: ComplexArray, vertex_count: int, size: float, pen_lifts: ComplexArray
) -> TemplateMatch:
    whitened, centroid, skew = _whiten_loop(points)
    radii, angles = abs(whitened), np.angle(whitened)
    weights = abs(np.angle(np.roll(whitened, -1) * np.roll(whitened, 1).conj()))
    harmonic = (weights * radii**2 * np.exp(1j * vertex_count * angles)).sum()
    template = _create_template(vertex_count)
    placed = template * np.exp(1j * np.angle(harmonic) / max(vertex_count, 1))
    placed *= radii.mean() / abs(template).mean()
    x, y = template.real, template.imag
    terms = np.stack([x**0, x, y, x * x, x * y, y * y], 1)
    affine, affine_errors = _align_points(
        terms[:, :3], centroid + placed + skew * placed.conj(), points
    )
    warped, warped_errors = _align_points(terms, affine, points)
    affine_error = float(np.sqrt(np.mean(affine_errors**2)))
    corners = warped[:: _POINT_COUNT // vertex_count] if vertex_count else warped[:0]
    slip_distances = abs(points[:, None] - np.r_[corners, pen_lifts]).min(1, initial=np.inf)
    depths = warped_errors[_POINT_COUNT:] / size / (1 + (slip_distances < _SLIP_RADIUS * size))
    errors = affine_error / size, warped_errors / size, depths.max()
    return TemplateMatch(vertex_count, affine, *errors)


def _project_points(
    points: ComplexArray, loop: ComplexArray
) -> tuple[NDArray[np.int64], ComplexArray]:
    """For each of `points`: the nearest vertex of `loop`, and the offset from the loop there."""
    differences = points[:, None] - loop
    nearest = (differences.real**2 + differences.imag**2).argmin(1)
    offsets, chords = points - loop[nearest], (np.roll(loop, -1) - np.roll(loop, 1))[nearest]
    fractions = (offsets * chords.conj()).real / np.maximum(abs(chords) ** 2, 1e-12)
    return nearest, offsets - fractions.clip(-0.25, 0.25) * chords


def _align_points(
    terms: NDArray[np.float64], model: ComplexArray, points: ComplexArray
) -> tuple[ComplexArray, NDArray[np.float64]]:
    """Symmetric ICP over the maps that `terms` span. Returns the model and all distances."""
    for iteration in range(_ITERATION_COUNT + 1):
        model_offsets = _project_points(model, points)[1]
        nearest, point_offsets = _project_points(points, model)
        offsets = np.concatenate([-model_offsets, point_offsets])
        if iteration < _ITERATION_COUNT:
            step = np.linalg.lstsq(np.concatenate([terms, terms[nearest]]), offsets, rcond=1e-6)[0]
            model = model + 1.6 * terms @ step  # over-relaxed, since offsets are only normal
    return model, np.abs(offsets)
