"""Fitting all numbers of a shape to its boundaries at once, and checking the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treediff.fitting.outlines import (
    Estimate,
    concatenate_samples,
    fit_parameters,
    measure_distances,
)
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.model import Boundary, Precision, Term
from treediff.fitting.structure.parameters import Parameterization
from treediff.fitting.structure.polylines import PolylineIndex, measure_area
from treediff.geometry import Shape

MAX_PARAMETER_COUNT = 70  # the cost of a refit is quadratic in it
_MAX_TIP_LENGTH = 4  # in units of the tolerance plus the blur
_MAX_RMS_FRACTION = 0.3  # of the tolerance


@dataclass(frozen=True)
class Errors:
    """Distances of contour samples from a shape, in pixels, beyond the slack of blurred corners."""

    maximum: float
    rms: float

    def is_within(self, precision: Precision, baseline: "Errors") -> bool:
        """Whether these errors are within tolerance, or else about as small as `baseline`."""
        tolerance = precision.max_error
        return self.maximum <= max(tolerance, baseline.maximum + 0.1 * tolerance) and (
            self.rms <= max(_MAX_RMS_FRACTION * tolerance, 1.2 * baseline.rms)
        )


def measure_errors(term: Term) -> Errors:
    samples = concatenate_samples([b.samples for b in term.boundaries]).select_visible()
    if not len(samples.points):
        return Errors(0, 0)
    distances = measure_distances(term.shape, to_coordinates(samples.points))
    mean_square = np.average(distances**2, weights=samples.weights)
    return Errors(float((distances - samples.slack).max()), float(mean_square**0.5))


def estimate_parameters(
    parameterization: Parameterization, boundaries: Sequence[Boundary], max_step_count: int
) -> Estimate:
    return fit_parameters(
        lambda values: [parameterization.build_shape(values)],
        parameterization.get_values(),
        [concatenate_samples([boundary.samples for boundary in boundaries])],
        max_step_count=max_step_count,
    )


def refit_term(term: Term, max_step_count: int = 4) -> Term:
    """`term` with its numbers fitted by least squares. Equal numbers stay equal."""
    parameterization = Parameterization(term.shape)
    if len(parameterization.parameters) > MAX_PARAMETER_COUNT:
        return term
    estimate = estimate_parameters(parameterization, term.boundaries, max_step_count)
    return Term(parameterization.build_shape(estimate.values), term.boundaries)


def has_matching_region(term: Term, reference: Shape, precision: Precision) -> bool:
    """Whether, after its operators are applied, `term` has just the loops of its boundaries.

    `measure_errors` cannot tell: it takes an edge that an operator removes for a visible one.
    `reference` is an accepted shape for the same boundaries.
    """
    import shapely

    from treediff.geometry.booleans import flatten_shape, list_rings

    region = flatten_shape(term.shape, precision.tolerance / 10)
    if region.length > 2 * sum(abs(np.diff(b.points)).sum() + 8 for b in term.boundaries):
        return False
    rings = list_rings(shapely.segmentize(region, 1.5 * precision.tolerance))
    rings = [ring for ring in rings if abs(measure_area(ring)) > 1e-3]
    if len(rings) != len(term.boundaries):
        return False
    samples = concatenate_samples([boundary.samples for boundary in term.boundaries])
    missing = PolylineIndex(rings).measure_distances(samples.points) - samples.slack
    if missing.max() > 1.15 * max(precision.max_error, measure_errors(term).maximum):
        return False
    contours = PolylineIndex([boundary.points for boundary in term.boundaries])
    points = np.concatenate(rings)
    # A sharp corner lies further from its blurred contour than the tolerance; a tip much further.
    points = points[contours.measure_distances(points) > precision.max_error + 1.5 * samples.blur]
    return not len(points) or bool(
        measure_distances(reference, to_coordinates(points)).max() <= 3 * precision.tolerance
        and contours.measure_distances(points).max()
        <= _MAX_TIP_LENGTH * (precision.tolerance + samples.blur)
    )


def refit_candidate(shape: Shape, reference: Term, precision: Precision) -> Term | None:
    """`shape` fitted to the boundaries of `reference`, or None if it is not within tolerance."""
    term = refit_term(Term(shape, reference.boundaries))
    if not measure_errors(term).is_within(precision, measure_errors(reference)):
        return None
    return term if has_matching_region(term, reference.shape, precision) else None
