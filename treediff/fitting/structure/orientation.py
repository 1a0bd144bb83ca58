"""The angle at which a part lies, and the datum that its coordinates are measured from."""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.model import Boundary, Precision
from treediff.fitting.structure.polylines import (
    PolylineIndex,
    measure_bounds,
    thin_points,
)
from treediff.fitting.structure.symmetry import find_rotation_order, measure_harmonics
from treediff.geometry import Line, Primitive, Transform
from treediff.geometry.outline import ComplexArray
from treediff.geometry.shape import wrap_angle

_MIN_EDGE_LENGTH = 14  # in tolerances
_DOMINANT_EDGE_SHARE, _MIN_EDGE_SHARE = (
    0.45,
    0.08,
)  # of the length of the outline and of holes that are not round
_UPRIGHT_RANGE, _UPRIGHT_BONUS = 12, 1.5  # parts are mostly laid down almost straight
_MAX_BOUNDARY_COUNT = 200
_MAX_AXIS_COUNT = 12
_PROBE_COUNT = 800


def _list_straight_edges(points: ComplexArray, tolerance: float) -> list[tuple[float, float]]:
    """The direction in degrees, and the length, of each long straight run of a closed contour."""
    columns = to_coordinates(points).astype(np.float32)
    vertices = cv2.approxPolyDP(columns, tolerance, closed=True)[:, 0]
    indices = np.flatnonzero(
        np.isin(columns.view(np.complex64), vertices.copy().view(np.complex64))
    )
    edges = []
    for first, last in zip(indices, [*indices[1:], indices[0] + len(points)], strict=True):
        margin = round(3 + tolerance + 0.1 * (last - first))
        if last - first < max(_MIN_EDGE_LENGTH * tolerance, 2 * margin + 6):
            continue
        run = points.take(np.arange(first + margin, last - margin), mode="wrap")
        run -= run.mean()
        direction = cmath.rect(1, cmath.phase((run**2).sum()) / 2)
        along, across = (run / direction).real, (run / direction).imag
        bend = along**2 - (along**2).mean()
        sagitta = abs(bend @ across) / (bend @ bend) * (along**2).max()
        if sagitta < tolerance * (0.12 + min(len(run) / 2000, 0.2)):
            edges.append((math.degrees(cmath.phase(direction)), float(last - first)))
    return edges


def _estimate_edge_angle(loops: Sequence[ComplexArray], tolerance: float) -> tuple[float, float]:
    """The most common direction of straight edges modulo 90 degrees, and its share of length."""
    edges = [edge for loop in loops for edge in _list_straight_edges(loop, tolerance)]
    if not edges:
        return 0, 0
    angles, lengths = np.array(sorted(edges, key=lambda edge: -edge[1])[:500]).T
    angles = (angles + 45) % 90 - 45
    differences = (angles - angles[:, None] + 45) % 90 - 45
    is_parallel = abs(differences) <= np.degrees(
        tolerance / 2 * (1 / lengths + 1 / lengths[:, None])
    )
    totals = is_parallel @ lengths
    scores = (
        totals * np.where(abs(angles) < _UPRIGHT_RANGE, _UPRIGHT_BONUS, 1) * (1 - abs(angles) / 450)
    )
    best = int(scores.argmax())
    # The variance of a line's direction falls with the cube of its length.
    offset = np.average(differences[best], weights=is_parallel[best] * lengths**3)
    return float(angles[best] + offset), float(totals[best] / sum(map(len, loops)))


def _find_mirror_angle(
    loops: Sequence[ComplexArray], center: complex, tolerance: float
) -> float | None:
    """The direction of an axis of symmetry through `center`, by preference through a feature."""
    harmonics = measure_harmonics(loops, center)
    points = np.concatenate(loops)
    order = int(abs(harmonics[1:]).argmax()) + 1
    if abs(harmonics[order]) < 0.1 * tolerance * len(points):
        return None
    phase = math.degrees(cmath.phase(harmonics[order]))
    steps = sorted(
        range(2 * order),
        key=lambda step: (step % 2, abs(wrap_angle((phase + 180 * step) / order, 180))),
    )
    index, probes = PolylineIndex(loops), thin_points(points, _PROBE_COUNT)
    for step in steps[:_MAX_AXIS_COUNT]:
        angle = (phase + 180 * step) / order
        images = center + (probes - center).conj() * cmath.rect(1, math.radians(2 * angle))
        if np.percentile(index.measure_distances(images), 97) <= 1.5 * tolerance:
            return angle
    return None


def estimate_angle(part: Boundary, precision: Precision) -> float:
    """The rotation in degrees, clockwise on screen, by which `part` lies askew."""
    boundaries = sorted(part.list_subtree(), key=lambda boundary: -boundary.area)
    loops = [boundary.points for boundary in boundaries]
    angular_holes = [
        boundary.points
        for boundary in boundaries[1:]
        if np.ptp(abs(boundary.points - boundary.center)) > 2 * precision.tolerance
    ]
    edge_angle, edge_share = _estimate_edge_angle(
        [part.points, *angular_holes[:_MAX_BOUNDARY_COUNT]], precision.tolerance
    )
    if edge_share >= _DOMINANT_EDGE_SHARE:
        return wrap_angle(edge_angle, 90)
    # Concentric circles have no direction, and their noise would hide that of small features.
    features = [loop for loop in loops if np.ptp(abs(loop - part.center)) > 3 * precision.tolerance]
    for selected in (features, features[:1]):
        if (
            selected
            and (angle := _find_mirror_angle(selected, part.center, precision.tolerance))
            is not None
        ):
            is_along_edges = (
                edge_share >= _MIN_EDGE_SHARE and abs(wrap_angle(angle - edge_angle, 90)) < 0.3
            )
            return wrap_angle(edge_angle if is_along_edges else angle, 90)
    harmonics = measure_harmonics(loops[:1], part.center)
    order = find_rotation_order(part, PolylineIndex(loops[:1]), harmonics, precision)
    if order > 2 and features and features[0] is loops[0]:
        return math.degrees(cmath.phase(harmonics[order])) / order
    if edge_share >= _MIN_EDGE_SHARE:
        return wrap_angle(edge_angle, 90)
    return _estimate_hole_angle(part, precision)


def _estimate_hole_angle(part: Boundary, precision: Precision) -> float:
    """The direction of the row or ring that the most common size of hole forms, or else 0."""
    radii = np.array([(hole.area / math.pi) ** 0.5 for hole in part.children])
    if len(radii) < 2:
        return 0
    is_equal = abs(radii[:_MAX_BOUNDARY_COUNT, None] - radii) <= precision.position_tolerance
    centers = np.array([hole.center for hole in part.children])
    if (is_common := is_equal[is_equal.sum(axis=1).argmax()]).sum() > 1:
        centers = centers[is_common]
    distances = abs(centers - part.center)
    if len(centers) > 2 and np.ptp(distances) <= precision.tolerance:
        steps = centers - part.center
        return min((wrap_angle(math.degrees(cmath.phase(step)), 90) for step in steps), key=abs)
    steps = np.delete(centers - centers[distances.argmin()], distances.argmin())
    nearest = steps[abs(steps).argmin()]
    row = steps[abs((steps / nearest).imag) * abs(nearest) <= precision.tolerance]
    return wrap_angle(math.degrees(cmath.phase((row**2).sum())) / 2, 90)


def choose_datum(outline: Primitive, part: Boundary, precision: Precision) -> complex:
    """On each axis, the center of a symmetric `outline`, or else its long left or top edge."""
    edges = outline.get_outline().edges
    index, probes = PolylineIndex([part.points]), thin_points(part.points, _PROBE_COUNT)
    harmonics = measure_harmonics([part.points], part.center)
    if find_rotation_order(part, index, harmonics, precision) > 1:
        return part.center
    low, high = measure_bounds(outline.get_outline().flatten(0.01))
    coordinates = []
    for axis, unit in (("x", 1), ("y", 1j)):
        center = (part.center / unit).real
        images = Transform.from_reflection(axis, center).map_points(probes)
        if np.percentile(index.measure_distances(images), 97) <= 1.5 * precision.tolerance:
            coordinates.append(center)
            continue
        limits = (low / unit).real, (high / unit).real
        lengths = [
            sum(
                abs(edge.end - edge.start)
                for edge in edges
                if isinstance(edge, Line)
                and max(abs((point / unit).real - limit) for point in (edge.start, edge.end)) < 0.05
            )
            for limit in limits
        ]
        coordinates.append(limits[lengths[1] > 3 * lengths[0]])
    return complex(*coordinates)
