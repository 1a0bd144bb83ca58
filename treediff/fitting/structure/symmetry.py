"""Symmetry within one contour: a mirrored half or quarter, and a ring of teeth."""

import cmath
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from treediff.fitting.outlines import fit_outline
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.edges import (
    clip_edges,
    create_path,
    get_probe_points,
    list_clockwise_edges,
)
from treediff.fitting.structure.model import Boundary, Precision
from treediff.fitting.structure.polylines import (
    PolylineIndex,
    measure_centroid,
    measure_length,
    sample_edges,
    thin_points,
)
from treediff.geometry import (
    Circle,
    Edge,
    Line,
    Mirror,
    Primitive,
    Ring,
    Shape,
    Transform,
    Union,
)
from treediff.geometry.outline import ComplexArray

Axis = Literal["x", "y"]

_ANGLE_BIN_COUNT = 8192
_MAX_TOOTH_COUNT = 400
_MIN_TOOTH_SPACING = 6  # px
_PROBE_COUNT = 600
_TOOTH_TOLERANCE = 0.012  # of the height of a tooth
_MAX_AVERAGED_TOOTH_COUNT = 48


def _move_endpoints(edge: Edge, start: complex, end: complex) -> Edge:
    return type(edge)(**{**vars(edge), "start": start, "end": end})


def _cut_half(edges: list[Edge], axis: Axis, position: float, min_length: float) -> list[Edge]:
    """The closed chain on the positive side of the axis; empty unless that is one piece."""
    normal = 1 if axis == "x" else 1j

    def project_on_axis(point: complex) -> complex:
        return complex(position, point.imag) if axis == "x" else complex(point.real, position)

    half = clip_edges(edges, position * normal, normal)
    gaps = [i for i in range(len(half)) if abs(half[i].start - half[i - 1].end) > 1e-6]
    if len(gaps) != 1:
        return []
    half = half[gaps[0] :] + half[: gaps[0]]
    # A vertex on the axis is cut on one side of it, which leaves a stub.
    half = half[int(len(half) > 1 and measure_length(half[0]) < min_length) :]
    half = half[: len(half) - (len(half) > 1 and measure_length(half[-1]) < min_length)]
    half[0] = _move_endpoints(half[0], project_on_axis(half[0].start), half[0].end)
    half[-1] = _move_endpoints(half[-1], half[-1].start, project_on_axis(half[-1].end))
    return [*half, Line(half[-1].end, half[0].start)]


def list_mirrored_forms(primitive: Primitive, precision: Precision) -> list[Shape]:
    """`primitive` as a `Mirror` of its half or quarter, in each upright axis that it has."""
    edges = list_clockwise_edges(primitive)
    points = sample_edges(edges, 2 + precision.tolerance)
    center, index = measure_centroid(points), PolylineIndex([points])
    probes = get_probe_points(edges)
    axes: list[tuple[Axis, float]] = [("x", center.real), ("y", center.imag)]
    axes = [
        (axis, position)
        for axis, position in axes
        if index.measure_distances(
            Transform.from_reflection(axis, position).map_points(probes)
        ).max()
        <= 2.5 * precision.tolerance
    ]
    forms = []
    for selected in [[axis] for axis in axes] + [axes] * (len(axes) == 2):
        part = edges
        for axis, position in selected:
            part = part and _cut_half(part, axis, position, precision.tolerance)
        if part:
            shape: Shape = create_path(part)
            for axis, position in reversed(selected):
                shape = Mirror(axis, position, shape)
            forms.append(shape)
    return forms


def measure_harmonics(loops: Sequence[ComplexArray], center: complex) -> ComplexArray:
    """Element k is the integral of exp(ik * angle about `center`) over the clockwise `loops`."""
    areas = np.zeros(_ANGLE_BIN_COUNT)
    for loop in loops:
        offsets = loop - center
        following = np.roll(offsets, -1)
        positions = np.angle(offsets + following) / math.tau * _ANGLE_BIN_COUNT
        bins, weights = np.floor(positions).astype(int), (offsets.conj() * following).imag / 2
        for shift, share in ((0, 1 + bins - positions), (1, positions - bins)):
            areas += np.bincount((bins + shift) % len(areas), weights * share, len(areas))
    return np.fft.rfft(areas)[: _MAX_TOOTH_COUNT + 1].conj()


def find_rotation_order(
    boundary: Boundary, index: PolylineIndex, harmonics: ComplexArray, precision: Precision
) -> int:
    """The largest order of rotational symmetry that divides the top harmonic."""
    max_count = len(boundary.points) // _MIN_TOOTH_SPACING
    top = int(abs(harmonics[1 : max_count + 2]).argmax()) + 1
    offsets = thin_points(boundary.points, _PROBE_COUNT) - boundary.center
    # A dent or a speck of dust does not decide: the refit checks every point.
    limit = min(1.5 * precision.max_error, 0.3 * float(np.ptp(abs(offsets))))
    for count in (count for count in range(top, 1, -1) if top % count == 0):
        rotated = boundary.center + offsets * cmath.rect(1, math.tau / count)
        if np.percentile(index.measure_distances(rotated), 90) <= limit:
            return count
    return 1


def _average_profile(
    boundary: Boundary,
    index: PolylineIndex,
    instances: list[Transform],
    limits: tuple[float, float],
) -> ComplexArray:
    """The median over `instances` of the contour between two angles, about the origin."""
    profiles = []
    for instance in instances[:: math.ceil(len(instances) / 6)]:
        points = instance.invert().map_points(boundary.points)[
            :: -1 if instance.is_reflection else 1
        ]
        points = np.roll(points, -int(abs(np.angle(points)).argmax()))
        angles = np.angle(points)
        first = int(((angles >= limits[0]) & (angles <= limits[1])).argmax())
        profiles.append(points[first : first + 1 + int((angles[first:] > limits[1]).argmax())])
    # Of several teeth, the one of median length is unlikely to carry a burr.
    profile = sorted(profiles, key=len)[len(profiles) // 2]
    for _ in range(2):
        copies = np.array(
            [
                instance.invert().map_points(index.project_points(instance.map_points(profile)))
                for instance in instances
            ]
        )
        profile = np.median(copies.real, axis=0) + 1j * np.median(copies.imag, axis=0)
    return profile


def _create_gear(
    profile: ComplexArray, count: int, is_half: bool, precision: Precision
) -> Shape | None:
    """The root circle, and a ring of the part of `profile` outside it, closed inside it."""
    radii = abs(profile)
    # The profile is an average, so it is followed more closely than a single contour.
    tolerance = min(precision.tolerance / 2, max(0.5, _TOOTH_TOLERANCE * float(np.ptp(radii))))
    root_radius = float(np.median(radii[radii <= radii.min() + tolerance]))
    above = np.flatnonzero(radii > root_radius + tolerance / 2)
    if len(above) < 3:
        return None
    points = to_coordinates(profile[0 if is_half else max(above[0] - 1, 0) : above[-1] + 2])
    path = fit_outline(
        points, tolerance, closed=False, curves=not precision.prefers_arcs, blur=precision.blur
    )
    edges = list(path.get_outline().edges)
    start, end = edges[0].start, edges[-1].end
    height = max(abs(start.imag), abs(end.imag))
    if height >= 0.95 * root_radius:
        return None
    inner_x = math.sqrt(root_radius**2 - height**2) - precision.overlap
    inner_x = min(inner_x, start.real - precision.overlap, end.real - precision.overlap)
    if is_half:
        start = complex(start.real, 0)
        edges[0] = _move_endpoints(edges[0], start, edges[0].end)
    corners = end, complex(inner_x, end.imag), complex(inner_x, start.imag), start
    tooth = create_path([*edges, *map(Line, corners, corners[1:])])
    ring = Ring(count, 0, 0, Mirror("y", 0, tooth) if is_half else tooth)
    return Union((Circle(root_radius, 0, 0), ring))


def create_ring_form(boundary: Boundary, precision: Precision) -> Shape | None:
    """A disc and a `Ring` of one tooth, which is mirrored if it is symmetric."""
    center, index = boundary.center, PolylineIndex([boundary.points])
    harmonics = measure_harmonics([boundary.points], center)
    if (count := find_rotation_order(boundary, index, harmonics, precision)) < 3:
        return None
    pitch = 360 / count
    tooth_angle = math.degrees(cmath.phase(harmonics[count])) / count
    if (
        abs(math.radians(tooth_angle)) * abs(boundary.points - center).max()
        < precision.tolerance / 3
    ):
        tooth_angle = 0

    def list_instances(angle: float, reflections: list[bool]) -> list[Transform]:
        return [
            Transform(center.real, center.imag, angle + pitch * step, is_reflection=is_reflection)
            for step in range(0, count, math.ceil(count / _MAX_AVERAGED_TOOTH_COUNT))
            for is_reflection in reflections
        ]

    limit = math.radians(pitch / 2)
    profile = _average_profile(
        boundary, index, list_instances(tooth_angle, [False]), (-limit, limit)
    )
    asymmetry = PolylineIndex([np.append(profile, 0)]).measure_distances(profile.conj())
    if is_half := np.percentile(asymmetry, 90) <= 1.5 * precision.tolerance:
        instances = list_instances(tooth_angle, [False, True])
        profile = _average_profile(boundary, index, instances, (0, limit))
    else:  # an asymmetric tooth reaches from one root to the next
        tooth_angle += math.degrees(cmath.phase(profile[abs(profile).argmin()])) + pitch / 2
        instances = list_instances(tooth_angle, [False])
        profile = _average_profile(boundary, index, instances, (-limit, limit))
    gear = _create_gear(profile, count, bool(is_half), precision)
    return gear and gear.transform(Transform(center.real, center.imag, tooth_angle))
