"""Writing an outline as the circles, ellipses and rectangles that its own edges suggest."""

from collections.abc import Iterator
from itertools import combinations, groupby

import cv2
import numpy as np

from treediff.fitting.outlines import measure_distances
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.congruence import Item
from treediff.fitting.structure.edges import (
    create_bounding_rect,
    get_probe_points,
    list_clockwise_edges,
    measure_signed_distances,
)
from treediff.fitting.structure.grouping import flatten_union, group_items, subtract_shapes
from treediff.fitting.structure.model import Precision
from treediff.fitting.structure.polylines import (
    PolylineIndex,
    measure_bounds,
    measure_centroid,
    measure_length,
    sample_edges,
)
from treediff.geometry import (
    Arc,
    Circle,
    Edge,
    Ellipse,
    Line,
    Primitive,
    Rect,
    Shape,
    Transform,
    Union,
    combine_shapes,
)
from treediff.geometry.outline import ComplexArray
from treediff.geometry.outline_measures import get_tangents
from treediff.languages.design.expressions import count_numbers

_MAX_EDGE_COUNT = 26
_MAX_PRIMITIVE_COUNT = 6
_BEAM_WIDTH = 6
_GRID_SIDE = 28
_EDGE_SAMPLE_COUNT = 7
_MIN_CIRCLE_SWEEP = 30  # degrees
_MAX_PARALLEL_SINE = 0.01
_MAX_SMOOTH_KINK = 0.15  # radians
_MAX_CONIC_EXTENT = 4  # relative to its visible part

_Step = tuple[int, bool]  # a candidate's index, and whether it is added or else subtracted


def _iter_rects(edges: list[Edge], precision: Precision) -> Iterator[Rect]:
    """Rectangles with two sides on opposite lines, or with one side on a line."""
    lines = {i: get_tangents(edge)[0] for i, edge in enumerate(edges) if isinstance(edge, Line)}
    all_points = get_probe_points(edges)
    for (first, direction), (second, opposite) in combinations(lines.items(), 2):
        if abs(direction + opposite) > _MAX_PARALLEL_SINE:
            continue
        sides = [edges[first], edges[second]]
        points = get_probe_points(sides)
        across = (points / direction).imag
        if (gap := np.ptp(across)) < 2 * precision.tolerance:
            continue
        # The ends are at the ends of the sides, or beyond them, where other operands hide them.
        margin = direction * precision.overlap
        for shifts in ([0], [0, margin], [0, -margin], [margin, -margin]):
            yield create_bounding_rect(np.add.outer(points, shifts).ravel(), direction)
        neighbors = [
            edges[(index + step) % len(edges)] for index in (first, second) for step in (-1, 1)
        ]
        for arc in (edge for edge in neighbors if isinstance(edge, Arc)):
            if arc.radius <= gap / 2 + precision.tolerance and abs(arc.sweep) > 80:
                for shifts in ([0], [0, 1], [0, -1], [1, -1]):
                    extended = np.add.outer(points, np.multiply(shifts, direction * arc.radius))
                    extended = np.append(
                        extended,
                        (arc.center / direction).real * direction
                        + 1j * direction * across.mean()
                        + direction * arc.radius * np.array([1, -1]),
                    )
                    yield create_bounding_rect(extended, direction, arc.radius)
    for index, direction in lines.items():
        line, margin = edges[index], direction * precision.overlap
        yield create_bounding_rect(all_points, direction)
        neighbors = [edges[index - 1], edges[(index + 1) % len(edges)]]
        for arc in (edge for edge in neighbors if isinstance(edge, Arc)):
            if 80 < arc.sweep < 100:
                yield create_bounding_rect(all_points, direction, arc.radius)
            # A flat on a circle.
            depth = arc.radius + ((line.start - arc.center) / direction).imag + precision.overlap
            ends = np.array([line.start - margin, line.end + margin])
            yield create_bounding_rect(np.append(ends, ends - 1j * direction * depth), direction)


def _iter_corner_rects(edges: list[Edge], precision: Precision) -> Iterator[Rect]:
    """Rectangles of which only one corner shows."""
    for first, second in zip(edges, edges[1:] + edges[:1], strict=True):
        direction, following = get_tangents(first)[0], get_tangents(second)[0]
        is_square = abs((following * direction.conjugate()).real) <= _MAX_PARALLEL_SINE
        if isinstance(first, Line) and isinstance(second, Line) and is_square:
            ends = (
                first.start - direction * precision.overlap,
                second.end + following * precision.overlap,
            )
            yield create_bounding_rect(np.array([first.end, *ends]), direction)


def _iter_conics(edges: list[Edge], precision: Precision) -> Iterator[Primitive]:
    """The circle or ellipse along each smooth run of curved edges that is not a single arc."""
    runs: list[list[Edge]] = []
    for previous, edge in zip(edges[-1:] + edges, edges, strict=False):
        is_smooth = abs(get_tangents(previous)[1] - get_tangents(edge)[0]) < _MAX_SMOOTH_KINK
        if isinstance(edge, Line):
            continue
        if runs and runs[-1][-1] is previous and is_smooth:
            runs[-1].append(edge)
        else:
            runs.append([edge])
    for run in (run for run in runs if len(run) > 1 or not isinstance(run[0], Arc)):
        points = get_probe_points(run)
        (x, y), (width, height), angle = cv2.fitEllipse(to_coordinates(points).astype(np.float32))
        if not 0 < width <= height < _MAX_CONIC_EXTENT * abs(points - points[0]).max():
            continue
        ellipse = Ellipse(x, y, width, height, angle).transform(Transform())
        for conic in (Circle((width + height) / 4, x, y), ellipse):
            if measure_distances(conic, to_coordinates(points)).max() <= precision.tolerance:
                yield conic
                break


def _list_candidates(edges: list[Edge], precision: Precision) -> list[Primitive]:
    arcs = sorted((e for e in edges if isinstance(e, Arc)), key=measure_length, reverse=True)
    arcs = [arc for arc in arcs if abs(arc.sweep) > _MIN_CIRCLE_SWEEP]
    circles = [Circle(arc.radius, arc.center.real, arc.center.imag) for arc in arcs]
    rects = [*_iter_rects(edges, precision), *_iter_corner_rects(edges, precision)]
    rects = [rect for rect in rects if min(rect.width, rect.height) > precision.tolerance]
    return list(dict.fromkeys([*circles, *rects, *_iter_conics(edges, precision)]))


def _contains_points(shape: Primitive, points: ComplexArray) -> np.ndarray:
    if isinstance(shape, Circle | Rect):
        return measure_signed_distances(shape, points) < 0
    assert isinstance(shape, Ellipse)
    offsets = Transform(shape.x, shape.y, shape.angle).invert().map_points(points)
    return np.hypot(offsets.real / shape.width, offsets.imag / shape.height) < 0.5


def _create_test_points(edges: list[Edge], offset: float) -> tuple[ComplexArray, np.ndarray]:
    """Points on both sides of each edge and on a grid, and whether each is inside the outline."""
    loop = sample_edges(edges, offset)
    low, high = measure_bounds(loop)
    steps = np.linspace(-0.3, 1.3, _GRID_SIDE)
    chunks = [(low + steps * (high - low).real + 1j * steps[:, None] * (high - low).imag).ravel()]
    parameters = np.linspace(0.04, 0.96, _EDGE_SAMPLE_COUNT)
    for edge in edges:
        points = edge.get_points(parameters)
        normals = 1j * np.exp(1j * np.angle(edge.get_points(parameters + 1e-3) - points))
        chunks += [points + offset * normals, points - offset * normals]
    points = np.concatenate(chunks)
    points = points[PolylineIndex([loop]).measure_distances(points) > 0.9 * offset]
    polygon = cv2.approxPolyDP(to_coordinates(loop).astype(np.float32), offset / 5, closed=True)
    is_inside = [
        cv2.pointPolygonTest(polygon, (p.real, p.imag), False) > 0 for p in points.tolist()
    ]
    return points, np.array(is_inside)


def _search_steps(
    coverage: np.ndarray, is_inside: np.ndarray, costs: np.ndarray
) -> list[list[_Step]]:
    """A beam search for sequences of additions and subtractions that classify every point.

    `coverage` is bool[candidate, point].
    """
    matrix = coverage.astype(np.float32)
    beam: list[tuple[list[_Step], np.ndarray]] = [([], np.zeros_like(is_inside))]
    solutions: list[list[_Step]] = []
    for _ in range(_MAX_PRIMITIVE_COUNT):
        children = []
        for steps, state in beam:
            error_count = np.count_nonzero(state != is_inside)
            for is_added in (True, False)[: 1 + bool(steps)]:
                gains = matrix @ np.float32(
                    (state != is_added) * np.where(is_inside == is_added, 1, -1)
                )
                scores = error_count - gains + 0.1 * costs
                for index in np.argsort(scores, kind="stable")[: 2 * _BEAM_WIDTH].tolist():
                    if gains[index] > 0:
                        child = np.where(coverage[index], is_added, state)
                        children.append((scores[index], [*steps, (index, is_added)], child))
        distinct: dict[bytes, tuple[list[_Step], np.ndarray]] = {}
        for _, steps, state in sorted(children, key=lambda child: child[0]):
            if np.array_equal(state, is_inside):
                solutions.append(steps)
            else:
                distinct.setdefault(state.tobytes(), (steps, state))
        if solutions:
            break
        beam = list(distinct.values())[:_BEAM_WIDTH]
    return solutions


def iter_covered_forms(primitive: Primitive, precision: Precision) -> Iterator[Shape]:
    """`primitive` as unions and differences of a few simple primitives."""
    edges = list_clockwise_edges(primitive)
    if len(edges) > _MAX_EDGE_COUNT or not (candidates := _list_candidates(edges, precision)):
        return
    points, is_inside = _create_test_points(edges, 1.5 * precision.tolerance)
    coverage = np.array([_contains_points(shape, points) for shape in candidates])
    costs = np.array([count_numbers(shape) for shape in candidates])
    center = measure_centroid(sample_edges(edges, 4))
    for steps in _search_steps(coverage, is_inside, costs)[:2]:
        operands: list[Shape] = []
        for is_added, run in groupby(steps, key=lambda step: step[1]):
            items = [Item.from_primitive(candidates[index]) for index, _ in run]
            shapes = [g.shape for g in group_items(items, precision.position_tolerance, center)]
            if is_added:
                operands = [combine_shapes(Union, flatten_union([*operands, *shapes]))]
            else:
                operands = [subtract_shapes(operands[0], shapes)]
        yield operands[0]
