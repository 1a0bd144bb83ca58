"""Joining center lines across the junctions that hide them, and extending them into junctions."""

import cmath
import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    ARC,
    CUBIC,
    END,
    Chain,
    ChainTable,
    Node,
    get_tangents,
    intersect_lines,
)
from treediff.fitting.outlines.projection import (
    evaluate_pieces,
    expand_pieces,
    project_on_polyline,
)
from treediff.fitting.outlines.strokes.centerlines import get_end_direction
from treediff.geometry import Cubic
from treediff.geometry.outline import ComplexArray
from treediff.geometry.outline_measures import slice_cubic

InteriorTest = Callable[[ComplexArray], NDArray[np.bool_]]
"""Whether a stroke that is centered on each point stays inside the region."""

_MAX_GAP = 14  # half widths
_MAX_DEFLECTION = math.radians(60)  # of a smooth link from the direction at either end
_MAX_DOT_DEFLECTION = math.radians(25)
_EXTENSION_STEP, _MIN_EXTENSION = 0.25, 2.0  # px
_CORNER_COST = 3.0  # radians of deflection


class Centerline(NamedTuple):
    points: ComplexArray  # [n]: px
    visible: NDArray[np.bool_]  # [n]: False inside junctions
    closed: bool


class _End(NamedTuple):
    """End 2 * k is the first point of track k, and end 2 * k + 1 its last."""

    point: complex
    direction: complex  # outward; 0 for a track that is a point


def _sample_line(start: complex, stop: complex) -> ComplexArray:
    return np.linspace(start, stop, int(abs(stop - start)) + 2)


def _list_links(
    first: _End, second: _End, touch_distance: float
) -> Iterator[tuple[float, ComplexArray]]:
    """The cost and the points of each plausible way from `first` to `second`."""
    gap = second.point - first.point
    if abs(gap) <= touch_distance:
        yield -1 / (1 + abs(gap)), np.array([first.point, second.point])
        return
    outgoing, incoming = first.direction or gap / abs(gap), -second.direction or gap / abs(gap)
    deflections = abs(cmath.phase(gap / outgoing)), abs(cmath.phase(gap / incoming))
    has_directions = first.direction and second.direction
    if max(deflections) < (_MAX_DEFLECTION if has_directions else _MAX_DOT_DEFLECTION):
        handle = abs(gap) / 3 / math.cos(sum(deflections) / 4) ** 2
        curve = Cubic(
            first.point,
            first.point + handle * outgoing,
            second.point - handle * incoming,
            second.point,
        )
        cost = sum(deflections) + 0.002 * abs(gap) + 0.5 * (not has_directions)
        yield cost, curve.get_points(np.linspace(0, 1, int(abs(gap)) + 2))
        yield cost + 0.1, _sample_line(first.point, second.point)
    corner = intersect_lines(first.point, outgoing, second.point, incoming)
    if has_directions and corner is not None:
        legs = ((corner - first.point) / outgoing).real, ((second.point - corner) / incoming).real
        if min(legs) > -touch_distance and max(legs) < 2 * abs(gap):
            points = np.append(
                _sample_line(first.point, corner), _sample_line(corner, second.point)
            )
            yield _CORNER_COST + 0.002 * abs(gap), points


def _match_ends(
    tracks: list[ComplexArray], half_width: float, touch_distance: float, is_interior: InteriorTest
) -> dict[int, tuple[int, ComplexArray]]:
    """For each linked end, the other end and the points between them. Straight links go first."""
    ends = [
        _End(complex(oriented[-1]), get_end_direction(oriented))
        for track in tracks
        for oriented in (track[::-1], track)
    ]
    candidates = [
        (cost, first, second, points)
        for first, second in combinations(range(len(ends)), 2)
        if abs(ends[first].point - ends[second].point) < _MAX_GAP * half_width + touch_distance
        and (first ^ 1 != second or len(tracks[first // 2]) > 8 * touch_distance)
        for cost, points in _list_links(ends[first], ends[second], touch_distance)
    ]
    links: dict[int, tuple[int, ComplexArray]] = {}
    for _, first, second, points in sorted(candidates, key=lambda candidate: candidate[0]):
        if first not in links and second not in links and is_interior(points).all():
            links[first], links[second] = (second, points[1:-1]), (first, points[-2:0:-1])
    return links


def link_tracks(
    tracks: list[ComplexArray], half_width: float, tolerance: float, is_interior: InteriorTest
) -> list[Centerline]:
    links = _match_ends(tracks, half_width, 2.5 + 2 * tolerance, is_interior)
    centerlines, visited = [], set()
    for start in sorted(range(2 * len(tracks)), key=links.__contains__):  # open lines come first
        chunks, end = [], start
        while end // 2 not in visited:
            visited.add(end // 2)
            chunks.append(tracks[end // 2][:: -1 if end % 2 else 1])
            if end ^ 1 in links:
                end, points = links[end ^ 1]
                chunks.append(points)
        if chunks:
            visible = np.repeat(np.arange(len(chunks)) % 2 == 0, [len(chunk) for chunk in chunks])
            centerlines.append(Centerline(np.concatenate(chunks), visible, start in links))
    return centerlines


def _extrapolate_edge(chain: Chain, is_last: bool, distances: NDArray[np.float64]) -> ComplexArray:
    """The points at about `distances` px beyond one end of an open chain, along its edge there."""
    node, stop = chain[-2:] if is_last else chain[:2]
    if node.kind == CUBIC:  # a cubic curve diverges quickly outside its range
        tangents = get_tangents(node, stop.point)
        return (
            stop.point + tangents[1] * distances
            if is_last
            else node.point - tangents[0] * distances
        )
    length = abs(stop.point - node.point) / np.sinc(node.sweep / (2 * np.pi)) + 1e-9
    piece = expand_pieces(ChainTable.from_chains([[node, Node(stop.point, kind=END)]]))[:1]
    parameters = 1 + distances / length if is_last else -distances / length
    return evaluate_pieces(piece.repeat(len(distances), axis=0), parameters)


def move_end(chain: Chain, is_last: bool, distance: float) -> Chain:
    """Extend one end of an open chain by `distance` px."""
    point = complex(_extrapolate_edge(chain, is_last, np.array([distance]))[0])
    node, stop = chain[-2:] if is_last else chain[:2]
    if node.kind == CUBIC:
        curve = Cubic(node.point, node.control1, node.control2, stop.point)
        speed = 3 * abs(stop.point - node.control2 if is_last else node.control1 - node.point)
        extension = min(distance / (speed + 1e-9), 0.5)
        curve = slice_cubic(curve, 0 if is_last else -extension, 1 + extension * is_last)
        node = node._replace(control1=curve.control1, control2=curve.control2)
        point = curve.end if is_last else curve.start
    elif node.kind == ARC:
        length = abs(stop.point - node.point) / np.sinc(node.sweep / (2 * np.pi)) + 1e-9
        node = node._replace(sweep=float(np.clip(node.sweep * (1 + distance / length), -6.2, 6.2)))
    if is_last:
        return [*chain[:-2], node, stop._replace(point=point)]
    return [node._replace(point=point), *chain[1:]]


def _find_closest_approach(
    points: ComplexArray, others: list[ComplexArray], is_interior: InteriorTest
) -> tuple[int, float]:
    """The first of the leading interior `points` that is nearest to `others`, and its distance."""
    count = int(np.append(is_interior(points), False).argmin())
    if count * _EXTENSION_STEP < _MIN_EXTENSION:
        return 0, math.inf
    gaps = np.min([abs(project_on_polyline(other, points[:count])[2]) for other in others], axis=0)
    return int((gaps <= gaps.min() + 0.1).argmax()), float(gaps.min())


def extend_into_junction(
    chain: Chain,
    is_last: bool,
    track: ComplexArray,
    others: list[ComplexArray],
    half_width: float,
    is_interior: InteriorTest,
) -> Chain:
    """Extend an end of `chain` that lies in a junction toward the polylines `others`.

    A line or an arc is extrapolated, and a curve gets a tangent line. If that falls short, a line
    follows the direction of `track`, the center line that ends there.
    """
    if not others:
        return chain
    distances = np.arange(0, 5 * half_width + 4, _EXTENSION_STEP)
    points = _extrapolate_edge(chain, is_last, distances)
    index, gap = _find_closest_approach(points, others, is_interior)
    has_line = (chain[-2] if is_last else chain[0]).kind == CUBIC and index > 0
    end = points[index]
    if gap > half_width / 2:
        straight = points[0] + get_end_direction(track) * distances
        straight_index, straight_gap = _find_closest_approach(straight, others, is_interior)
        if straight_gap < min(gap, 2 * half_width) - half_width / 4:
            has_line, end = True, straight[straight_index]
    if not has_line:
        return move_end(chain, is_last, float(distances[index]))
    if is_last:
        return [*chain[:-1], Node(chain[-1].point), Node(complex(end), kind=END)]
    return [Node(complex(end)), *chain]


def extend_to_butt_cap(
    chain: Chain,
    is_last: bool,
    boundary_points: ComplexArray,
    half_width: float,
    distance: float,
    tolerance: float,
) -> Chain:
    """Move an end to the flat end of the region that lies about `distance` px ahead, if any."""
    before, after = _extrapolate_edge(chain, is_last, distance + np.array([-0.5, 0.5]))
    local = (boundary_points - (before + after) / 2) * np.sign(after - before).conjugate()
    is_ahead = abs(local.real) < 0.8 * half_width + 2
    face = local.real[is_ahead & (abs(local.imag) < max(0.8 * half_width - 1, 0.6))]
    if not len(face) or np.ptp(face) > 2 * tolerance + 0.1 * half_width:
        return chain
    offset = float(np.median(face))
    # The side of a stroke that this one ends on is flat too, but it continues sideways.
    is_beside = (abs(local.real - offset) < 1 + 0.1 * half_width) & (
        abs(abs(local.imag) - 1.2 * half_width - 2) < 1
    )
    return chain if is_beside.any() else move_end(chain, is_last, distance + offset)
