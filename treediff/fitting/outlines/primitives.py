"""Fitting single primitives to a closed contour."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treediff.fitting.outlines.estimation import (
    create_table,
    fit_parameters,
    measure_table_distances,
    summarize_errors,
)
from treediff.fitting.outlines.guesses import (
    Guess,
    compute_steps,
    guess_circle,
    guess_ellipses,
    guess_rects,
    guess_regular_shapes,
    guess_triangles,
)
from treediff.fitting.outlines.samples import Samples
from treediff.fitting.outlines.target import Target
from treediff.geometry import Circle, Ellipse, Ngon, Primitive, Rect, Star, Transform
from treediff.languages.design.expressions import count_numbers

_MIN_NOISE = 0.05  # px: the error of the contour of an anti-aliased edge
_NOISE_FRACTION = 0.085  # of the tolerance: an RMS error below this is not evidence against a shape
_ERROR_WEIGHT = 3.0  # numbers that a reduction of the squared error by the factor e is worth
_ELLIPSE_SURCHARGE = 1.0  # numbers; a slightly distorted circle is more likely than an ellipse
_MAX_REFINEMENT_GAIN = 6  # the factor by which least squares may lower the error of a guess


class PrimitiveFit(NamedTuple):
    shape: Primitive
    max_error: float  # px, of the samples from the shape
    rms_error: float  # px


def compute_error_cost(rms_error: float, tolerance: float) -> float:
    """The numbers that an RMS error is worth in the choice between shapes within tolerance."""
    noise = max(_NOISE_FRACTION * tolerance, min(_MIN_NOISE, 0.2 * tolerance))
    return _ERROR_WEIGHT * math.log1p((rms_error / noise) ** 2)


def compute_length_cost(shape: Primitive) -> float:
    return count_numbers(shape) + _ELLIPSE_SURCHARGE * isinstance(shape, Ellipse)


def compute_cost(fit: PrimitiveFit, tolerance: float) -> float:
    return compute_length_cost(fit.shape) + compute_error_cost(fit.rms_error, tolerance)


def evaluate_primitive(shape: Primitive, visible: Samples) -> PrimitiveFit:
    distances = measure_table_distances(create_table(shape), visible.points)
    return PrimitiveFit(shape, *summarize_errors(distances, visible))


def normalize_primitive(shape: Primitive) -> Primitive:
    """The same outline with nonnegative lengths, its effective corner, and its smallest angle."""
    if isinstance(shape, Rect | Ellipse):
        shape = replace(shape, width=abs(shape.width), height=abs(shape.height))
    if isinstance(shape, Circle | Ngon | Star):
        shape = replace(shape, radius=abs(shape.radius))
    if isinstance(shape, Star):
        shape = replace(shape, inner_radius=abs(shape.inner_radius))
    if corner := getattr(shape, "corner", 0):
        max_corner = min(shape.width, shape.height) / 2 if isinstance(shape, Rect) else corner
        shape = replace(shape, corner=min(max(corner, 0), max_corner))  # type: ignore[call-arg]
    normalized = shape.transform(Transform())
    assert isinstance(normalized, Primitive)
    return normalized


def refine_guess(guess: Guess, visible: Samples) -> PrimitiveFit:
    estimate = fit_parameters(
        lambda values: [guess.create(*values.tolist())], guess.values, [visible]
    )
    shape = normalize_primitive(guess.create(*estimate.values.tolist()))
    return PrimitiveFit(shape, estimate.max_error, estimate.rms_error)


def fit_circle(target: Target) -> PrimitiveFit:
    """The algebraic fit needs no refinement if the whole contour is visible."""
    visible = target.visible_samples
    circle = guess_circle(visible)
    if target.has_hidden_samples:
        return refine_guess(Guess(Circle, (circle.radius, circle.x, circle.y)), visible)
    offsets = visible.points - complex(circle.x, circle.y)
    residuals = np.hypot(offsets.real, offsets.imag) - circle.radius
    return PrimitiveFit(circle, *summarize_errors(residuals, visible))


def iter_guesses(samples: Samples) -> Iterator[Guess]:
    for guess_shapes in (guess_rects, guess_ellipses, guess_regular_shapes, guess_triangles):
        yield from guess_shapes(samples)


def is_within_tolerance(fit: PrimitiveFit, target: Target) -> bool:
    """Whether the samples are near the shape, on its correct side, and the shape is near them."""
    if not fit.max_error <= target.limit:
        return False
    shape, samples = fit.shape, target.samples
    if isinstance(shape, Circle) and not target.has_hidden_samples:
        offsets = samples.points - complex(shape.x, shape.y)
        if abs(np.vdot(offsets, compute_steps(samples)).imag) > 5 * shape.radius**2:
            return True  # the contour winds around the center
    if isinstance(shape, Star):
        notch_depth = shape.radius * math.cos(math.pi / shape.count) - shape.inner_radius
        if notch_depth < target.tolerance:
            return False
    return not len(target.find_stray_rows(create_table(shape), is_regular=isinstance(shape, Star)))


def _has_blurred_corners(shape: Primitive, blur: float) -> bool:
    """Whether the rounding of the corners of `shape` is no more than `blur` causes."""
    if not isinstance(shape, Rect | Ngon) or not shape.corner:
        return False
    half_turn = math.pi / getattr(shape, "count", 4)
    return shape.corner * (1 / math.cos(half_turn) - 1) < 1.3 * blur * math.sin(half_turn)


def select_primitive(target: Target) -> PrimitiveFit | None:
    """The primitive of the lowest `compute_cost` that is within tolerance."""
    visible, tolerance = target.visible_samples, target.tolerance
    best, min_cost = None, math.inf
    if is_within_tolerance(circle := fit_circle(target), target):
        best, min_cost = circle, compute_cost(circle, tolerance)
        if min_cost <= 5:
            return best
    size = float(abs(visible.points - visible.points.mean()).max())
    candidates = []
    for guess in iter_guesses(target.samples):
        initial = evaluate_primitive(guess.create(*guess.values), visible)
        if initial.max_error <= 2.5 * tolerance + 0.06 * size + 3 * target.has_hidden_samples:
            candidates.append((compute_length_cost(initial.shape), initial.rms_error, guess))
    for length_cost, rms_error, guess in sorted(
        candidates, key=lambda item: item[0] + compute_error_cost(item[1], tolerance)
    ):
        if length_cost + compute_error_cost(rms_error / _MAX_REFINEMENT_GAIN, tolerance) < min_cost:
            fit = refine_guess(guess, visible)
            if _has_blurred_corners(fit.shape, visible.blur):
                sharp_fit = refine_guess(Guess(guess.create, guess.values[:-1]), visible)
                fit = sharp_fit if sharp_fit.max_error <= target.limit else fit
            if compute_cost(fit, tolerance) < min_cost and is_within_tolerance(fit, target):
                best, min_cost = fit, compute_cost(fit, tolerance)
    return best
