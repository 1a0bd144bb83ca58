"""The distance between the boundary of a stroke and that of the region that it should draw."""

import math

import numpy as np

from treediff.fitting.outlines.normal_equations import FloatArray
from treediff.fitting.outlines.projection import START, STOP, project_points
from treediff.fitting.outlines.samples import Samples, resample_contour
from treediff.fitting.outlines.strokes.boundary import (
    Boundary,
    compute_signed_area,
    create_loop_pieces,
)
from treediff.geometry import Stroke
from treediff.geometry.outline import ComplexArray

_FLATNESS = 0.02  # px
_MIN_RING_AREA = 0.01  # px^2; smaller rings are rounding errors between abutting pieces
_NOTCH_SLACK_FACTOR = 2  # junctions have more acute corners than the slack allows for
_CORNER_REACH = 3.0  # standard deviations of blur by which a sharp corner may pass the contour
_MAX_NOTCH_POINT_COUNT = 400


def _measure_notch_widths(points: ComplexArray, pieces: ComplexArray) -> FloatArray:
    """For each of `points`, which lie on `pieces`: the distance to a piece that runs against it."""
    starts, chords = pieces[:, START], pieces[:, STOP] - pieces[:, START]
    own_chords = chords[project_points(pieces, points)[0]]
    local = (points[:, None] - starts) / (chords + 1e-12)
    distances = abs((local - local.real.clip(0, 1)) * chords)
    is_opposite = (own_chords[:, None] * chords.conj()).real < 0
    return np.where(is_opposite, distances, np.inf).min(axis=1)


def measure_stroke_error(stroke: Stroke, boundary: Boundary, samples: Samples) -> float:
    """The Hausdorff distance in px, apart from the corners and narrow notches that blur erases."""
    from treediff.geometry.booleans import flatten_shape, list_rings

    rings = list_rings(flatten_shape(stroke, _FLATNESS))
    rings = [ring for ring in rings if abs(compute_signed_area(ring)) > _MIN_RING_AREA]
    if not rings:
        return math.inf
    pieces = create_loop_pieces(rings)
    error = float(
        (abs(project_points(pieces, samples.points)[2]) - _NOTCH_SLACK_FACTOR * samples.slack).max()
    )
    points = np.concatenate([resample_contour(ring, None, True)[0] for ring in rings])
    excess = boundary.measure_distances(points) - _CORNER_REACH * samples.blur
    points, excess = points[excess > error], excess[excess > error]
    if len(points) <= _MAX_NOTCH_POINT_COUNT:
        excess = excess[_measure_notch_widths(points, pieces) > _CORNER_REACH * samples.blur]
    return float(excess.max(initial=error))
