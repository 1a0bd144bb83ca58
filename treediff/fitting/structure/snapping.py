"""Snapping numbers to equal, tangent and round values, within their uncertainty."""

import bisect
import cmath
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treediff.fitting.outlines import measure_distances
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.edges import create_path, get_probe_points
from treediff.fitting.structure.model import Precision, Term
from treediff.fitting.structure.parameters import (
    ANGULAR_KINDS,
    Parameter,
    Parameterization,
)
from treediff.fitting.structure.polylines import FloatArray, measure_bounds
from treediff.fitting.structure.refitting import (
    MAX_PARAMETER_COUNT,
    Errors,
    estimate_parameters,
    has_matching_region,
    measure_errors,
)
from treediff.geometry import (
    ArcTo,
    CurveTo,
    Grid,
    Operator,
    Path,
    Polygon,
    Shape,
    Stroke,
    Triangle,
    iter_nodes,
    map_nodes,
)
from treediff.geometry.outline_measures import get_tangents
from treediff.languages.design.expressions import count_numbers

# Each level is the step of a length in scene units, that of an angle in degrees, and the
# distance in standard deviations within which a value is taken to be a multiple of the step.
_LEVELS = (
    (1, 45, 3.0),
    (0.5, 5, 3.0),
    (0.25, 2.5, 1.0),
    (0.1, 1, 2.0),
    (0.05, 0.5, 1.0),
    (0.01, 0.1, 2.0),
    (0.001, 0.01, 2.0),
    (0.0001, 0.001, math.inf),
)
_FIRST_EQUALITY_LEVEL = 2  # a whole or half number is preferred to one that is merely in use
_MAX_EQUALITY_DISTANCE = 2.0  # standard deviations
_MAX_LENGTH_DEVIATION, _MAX_ANGLE_DEVIATION = 0.4, 1.5  # in tolerances, and in degrees
_MAX_SNAPPED_ERROR = 0.7  # of the tolerance, unless the error was larger before
_VARIANCE_INFLATION = 4  # compression artifacts are correlated along an edge
_MAX_TANGENT_KINK = 3.0  # degrees
_POOL_BY_KIND = {"x": "x", "y": "y", "step": "step", "sweep": "sweep", "angle": "angle"}


def _limit_covariance(covariance: FloatArray, max_deviations: FloatArray) -> FloatArray:
    """The posterior under a prior of `max_deviations`, so that a hidden edge stays in position."""
    prior = np.diag(max_deviations**2)
    return prior - prior @ np.linalg.solve(covariance + prior, prior)


def _get_bias_factor(parameter: Parameter) -> float:
    """The change of a length that moves an edge by one pixel."""
    if isinstance(parameter.node, Grid):
        return 2 / max(parameter.node.columns, parameter.node.rows)
    return 2 if parameter.kind == "size" else 1


def _has_curves(shape: Shape) -> bool:
    paths = (node for node in iter_nodes(shape) if isinstance(node, Path))
    return any(isinstance(segment, CurveTo) for path in paths for segment in path.segments)


def _make_arcs_tangent(shape: Shape) -> Shape:
    """Set the sweep of each arc that nearly continues a line, so that it does so exactly."""
    if not isinstance(shape, Path):
        return shape
    points = [complex(node.x, node.y) for node in (shape, *shape.segments)]
    edges = [segment.to_edge(start) for segment, start in zip(shape.segments, points, strict=False)]
    segments = list(shape.segments)
    for index, (segment, edge) in enumerate(zip(shape.segments, edges, strict=True)):
        if not isinstance(segment, ArcTo) or segment.sweep % 45 == 0 or edge.start == edge.end:
            continue
        chord = edge.end - edge.start
        before = [get_tangents(other)[1] for other in edges[max(index - 1, 0) : index]]
        after = [get_tangents(other)[0] for other in edges[index + 1 : index + 2]]
        turns = [chord / tangent for tangent in before if tangent]
        turns += [tangent / chord for tangent in after if tangent]
        sweeps = [2 * math.degrees(cmath.phase(turn)) for turn in turns]
        sweeps = [sweep for sweep in sweeps if abs(sweep - segment.sweep) < _MAX_TANGENT_KINK]
        # The middle of the arc moves by about a tenth of a pixel at most.
        if sweeps and abs(math.radians(np.mean(sweeps) - segment.sweep)) * abs(chord) < 0.8:
            segments[index] = replace(segment, sweep=round(float(np.mean(sweeps)), 1))
    return replace(shape, segments=tuple(segments))


def _shorten_outline(shape: Shape) -> Shape:
    """Snapping can make sides upright, collinear or empty, and a `Path` can omit their numbers."""
    if not isinstance(shape, Polygon | Triangle | Path) or not shape.get_outline().closed:
        return shape
    edges = shape.get_outline().edges
    return min(shape, create_path(edges), key=count_numbers) if len(edges) > 2 else shape


class Snapper:
    """Snaps terms one after another. Later terms may adopt the numbers of earlier ones."""

    def __init__(self, precision: Precision, unit_per_pixel: float) -> None:
        self.precision, self.unit_per_pixel = precision, unit_per_pixel
        self._pools: dict[str, list[float]] = defaultdict(list)

    def snap_term(self, term: Term) -> Term:
        """The result is in pixels, and its numbers are round once scaled by `unit_per_pixel`."""
        parameterization = Parameterization(term.shape)
        is_stroke = any(isinstance(node, Stroke) for node in iter_nodes(term.shape))
        baseline = measure_errors(term)
        for values, covariance in self._iter_distributions(term, parameterization, is_stroke):
            values = self._snap_values(parameterization.parameters, values, covariance)
            rounded = parameterization.build_shape(values)
            shape = map_nodes(map_nodes(rounded, _make_arcs_tangent), _shorten_outline)
            if self._is_acceptable(Term(shape, term.boundaries), term, baseline, is_stroke):
                return Term(shape, term.boundaries)
        # The narrowest distribution only drops digits, which a very acute fillet may still need.
        shortened = Term(rounded, term.boundaries)
        error = measure_errors(shortened).maximum - baseline.maximum
        return shortened if error <= self.precision.edge_bias else term

    def _is_acceptable(self, snapped: Term, term: Term, baseline: Errors, is_stroke: bool) -> bool:
        tolerance = _MAX_SNAPPED_ERROR * self.precision.tolerance
        strict = replace(self.precision, tolerance=tolerance, variation=0)
        if not measure_errors(snapped).is_within(strict, baseline):
            return False
        nodes = list(iter_nodes(snapped.shape))
        if not is_stroke and any(isinstance(node, Operator) for node in nodes):
            return has_matching_region(snapped, term.shape, self.precision)
        if is_stroke or not isinstance(nodes[-1], Path | Polygon | Triangle):
            return True
        # A fillet between nearly parallel lines can move much further than its numbers do.
        edges = nodes[-1].get_outline().edges
        return bool(edges) and bool(
            measure_distances(term.shape, to_coordinates(get_probe_points(edges))).max()
            <= tolerance
        )

    def _iter_distributions(
        self, term: Term, parameterization: Parameterization, is_stroke: bool
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Means and covariances of the parameters, from the full one to ever narrower ones."""
        parameters = parameterization.parameters
        low, high = measure_bounds(term.boundaries[0].points)
        degrees_per_pixel = math.degrees(1 / max(abs(high - low), 1))
        is_angle = np.array([parameter.kind in ANGULAR_KINDS for parameter in parameters])
        scales = np.where(is_angle, 4 * degrees_per_pixel, list(map(_get_bias_factor, parameters)))
        bias_covariance = np.diag((self.precision.edge_bias * scales) ** 2)
        if len(parameters) <= MAX_PARAMETER_COUNT and not (is_stroke or _has_curves(term.shape)):
            estimate = estimate_parameters(parameterization, term.boundaries, max_step_count=0)
            max_length = _MAX_LENGTH_DEVIATION * self.precision.tolerance
            covariance = _limit_covariance(
                _VARIANCE_INFLATION * estimate.covariance,
                np.where(is_angle, _MAX_ANGLE_DEVIATION, max_length),
            )
            yield estimate.values, covariance + bias_covariance
        for factor in (1, 0.1, 0.01):
            yield parameterization.get_values(), factor * bias_covariance

    def _snap_values(
        self, parameters: list[Parameter], values: FloatArray, covariance: FloatArray
    ) -> FloatArray:
        """Fix one value at a time, coarsest step first, and condition the others on it."""
        values, covariance = values.copy(), covariance.copy()
        is_correlated = np.count_nonzero(covariance) > len(values)
        pending = np.argsort(covariance.diagonal(), kind="stable").tolist()
        for level in range(len(_LEVELS)):
            remaining = []
            for index in pending:
                variance = max(covariance[index, index], 1e-12)
                target = self._choose_target(parameters[index], values[index], variance**0.5, level)
                if target is None:
                    remaining.append(index)
                    continue
                if is_correlated:
                    gains = covariance[index] / variance
                    values += gains * (target - values[index])
                    covariance -= np.outer(gains, covariance[index])
                    covariance[index] = covariance[:, index] = 0
                values[index] = target
            pending = remaining
        return values

    def _choose_target(
        self, parameter: Parameter, value: float, deviation: float, level: int
    ) -> float | None:
        """The value in use, or else the multiple of the step of `level`, that `value` snaps to."""
        length_step, angle_step, max_distance = _LEVELS[level]
        pool = self._pools[_POOL_BY_KIND.get(parameter.kind, "length")]
        if level >= _FIRST_EQUALITY_LEVEL:
            position = bisect.bisect(pool, abs(value))
            neighbors = pool[max(position - 1, 0) : position + 1]
            nearest = min(neighbors, key=lambda other: abs(other - abs(value)), default=math.inf)
            if abs(nearest - abs(value)) <= _MAX_EQUALITY_DISTANCE * deviation:
                return math.copysign(nearest, value)
        step = length_step / self.unit_per_pixel / parameter.dimension_factor
        if parameter.kind in ANGULAR_KINDS:
            step = angle_step
        target = round(value / step) * step
        if abs(target - value) > max_distance * deviation:
            return None
        if (
            target == 0
            and parameter.kind in ("size", "radius", "sweep")
            and level < len(_LEVELS) - 1
        ):
            return None
        bisect.insort(pool, abs(target))
        return target
