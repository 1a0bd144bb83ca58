"""Routing an outline across a gap: the hidden stretch between two visible pieces of boundary."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import Points
from treediff.fitting.artwork.occlusion import Occlusion, subdivide_polyline, to_xy
from treediff.geometry import Cubic

_MAX_WAYPOINT_COUNT = 14
_WAYPOINT_DEPTHS = (1, 2.5, 7, 18)  # multiples of the margin
_EXTENSIONS = (1, 0, 3, 8, 20)  # multiples of the margin, in order of preference
_END_CLEARANCE = 3.0  # px at each end of a gap in which a route cannot yet be concealed


class End(NamedTuple):
    """The end of a visible piece of boundary."""

    point: complex
    direction: complex  # the unit tangent, pointing into the gap
    is_straight: bool
    length: int  # of the piece, in points


def measure_end(run: Points, noise: float) -> End:
    """The end at `run[-1]`, from the longest line or parabola that fits within `noise` px."""
    last = complex(run[-1])
    chord = last - complex(run[max(len(run) - 5, 0)])
    end = End(last, chord / abs(chord) if chord else 1, False, len(run))
    for count in (6, 12, 24, 48, 96, 192):
        offsets = run[-count:] - last
        if len(offsets) < 5 or abs(offsets[0]) < 1:
            break
        local = offsets / -offsets[0]
        scale, powers = abs(offsets[0]), np.vander(local.real, 3, increasing=True)
        for degree in (1, 2):
            basis = powers[:, : degree + 1]
            terms = np.linalg.solve(
                basis.T @ basis + 1e-9 * np.eye(degree + 1), basis.T @ local.imag
            )
            if abs(basis @ terms - local.imag).max() * scale <= noise:
                break
        else:
            break
        tangent = -offsets[0] * complex(1, terms[1])
        is_straight = degree == 1 and (count >= 24 or count >= len(run))
        end = End(last - offsets[0] * 1j * terms[0], tangent / abs(tangent), is_straight, len(run))
        if count >= len(run):
            break
    return end


def create_smooth_route(start: End, end: End, max_skew: float) -> Points | None:
    """A nearly circular curve that joins two ends, if their angles differ by `max_skew` or less."""
    chord = end.point - start.point
    if abs(chord) < 1e-6:
        return None
    departure, arrival = np.angle(chord / start.direction), np.angle(-end.direction / chord)
    if abs(departure - arrival) > max_skew + 1 / abs(chord) or abs(departure + arrival) > 2:
        return None
    if max(abs(departure), abs(arrival)) < 0.02 + 0.3 / abs(chord):
        return subdivide_polyline(np.array([start.point, end.point]))
    if start.is_straight and end.is_straight and abs(chord) > 12:
        return None
    handle = abs(chord) / (3 * np.cos((departure + arrival) / 4) ** 2)
    controls = start.point + handle * start.direction, end.point + handle * end.direction
    parameters = np.linspace(0, 1, round(1.1 * abs(chord)) + 2)
    return Cubic(start.point, *controls, end.point).get_points(parameters)


def is_route_hidden(route: Points, occlusion: Occlusion, may_abut: bool = False) -> bool:
    """Whether `route` is unseen, and far enough beneath its cover to leave no seam."""
    if not occlusion.is_allowed(route).all():
        return False
    coverage = occlusion.measure_own_coverage(route)[3:-3]
    is_abutting = (coverage > 0.3).sum() > 2 + len(route) // 6
    return bool(coverage.max(initial=0) < 0.8 and (may_abut or not is_abutting))


def route_gap(start: End, end: End, hidden: Points, occlusion: Occlusion) -> Points:
    """The simplest unseen route from `start` to `end` that encloses the `hidden` boundary."""
    for route in _iter_routes(start, end, hidden, occlusion):
        if occlusion.can_replace(hidden, route):
            return route
    return offset_boundary(hidden, occlusion)


def _iter_routes(start: End, end: End, hidden: Points, occlusion: Occlusion) -> Iterator[Points]:
    is_short = len(hidden) <= 2 * (start.length + end.length)
    smooth = create_smooth_route(start, end, 0.35) if is_short else None
    routes = [smooth]
    if occlusion.is_along_page_edge(hidden):
        if smooth is not None and is_route_hidden(smooth, occlusion, may_abut=True):
            yield smooth
        yield _follow_page_edge(start, end, hidden, occlusion)
    if determinant := (start.direction.conjugate() * end.direction).imag:
        chord = end.point - start.point
        distances = [(chord.conjugate() * e.direction).imag / determinant for e in (end, start)]
        # A curved edge is extended only a little, since the extension would cost a segment.
        limits = [2 * len(hidden) if e.is_straight else 4 for e in (start, end)]
        if all(0 < distance < limit for distance, limit in zip(distances, limits, strict=True)):
            corner = start.point + distances[0] * start.direction
            routes.append(subdivide_polyline(np.array([start.point, corner, end.point])))
    yield from (
        route for route in routes if route is not None and is_route_hidden(route, occlusion)
    )
    starts, ends = _list_extensions(start, occlusion), _list_extensions(end, occlusion)
    for waypoints in (np.zeros(0, complex), _list_waypoints(hidden, occlusion)):
        if (vertices := _find_polyline(start, end, starts, waypoints, ends, occlusion)) is not None:
            yield subdivide_polyline(vertices)


def _follow_page_edge(start: End, end: End, hidden: Points, occlusion: Occlusion) -> Points:
    """The route that lands on the page's edge and follows it, around the corners in `hidden`."""
    width, height = occlusion.width, occlusion.height

    def find_landing(end: End) -> complex:
        x, y = end.point.real, end.point.imag
        sides = zip((x, y, width - x, height - y), (-1, -1j, 1, 1j), strict=True)
        distance, normal = min(
            sides, key=lambda side: side[0] / max((end.direction / side[1]).real, 0.01)
        )
        slope = end.direction / normal
        # A shallow curve is taken to be tangent to the edge, which it reaches twice as far on.
        reach = (
            (1 if end.is_straight or slope.real > 0.35 else 2) * distance / max(slope.real, 0.01)
        )
        shift = min(reach, len(hidden) / 2.5) * slope.imag
        return complex(
            occlusion.clamp_to_page(np.array(end.point + normal * complex(distance, shift)))
        )

    corners = np.array([0, width, width + 1j * height, 1j * height])
    distances = abs(hidden - corners[:, None])
    passed = [i for i in np.argsort(distances.argmin(1)) if distances[i].min() < 0.8]
    vertices = [start.point, find_landing(start), *corners[passed], find_landing(end), end.point]
    return subdivide_polyline(np.array(vertices))


def offset_boundary(points: Points, occlusion: Occlusion) -> Points:
    """`points` moved up to a pixel to their left, as far as their cover is wide enough."""
    if len(points) < 3:
        return points
    indices = np.arange(len(points))
    tangents = points[np.minimum(indices + 2, len(points) - 1)] - points[np.maximum(indices - 2, 0)]
    normals = -1j * tangents / np.maximum(abs(tangents), 1e-9)
    trials = points + np.array([[0.7], [1.2], [2]]) * normals
    is_allowed = occlusion.is_allowed(trials.ravel()).reshape(trials.shape)
    depths = np.array([0, 0.3, 0.5, 1])[np.cumprod(is_allowed, 0).sum(0)]
    # The depth varies slowly, so that the offset boundary is as smooth as the original.
    depths = cv2.blur(cv2.erode(depths[None], np.ones((1, 9), np.uint8)), (9, 1))[0]
    return occlusion.clamp_to_page(points + depths * normals)


def _list_extensions(end: End, occlusion: Occlusion) -> tuple[Points, NDArray[np.float64]]:
    """The points on the tangent at `end` that can be reached unseen, and the cost of each."""
    distances = np.array([2 + m * occlusion.margin if m else 0 for m in _EXTENSIONS])
    points = end.point + distances * end.direction
    ray = end.point + np.arange(0, distances.max() + 1) * end.direction
    is_blocked = ~occlusion.is_allowed(ray)
    is_blocked[3:] |= occlusion.measure_own_coverage(ray[3:]) > 0.8
    reach = is_blocked.argmax() - 1 if is_blocked.any() else np.inf
    if not (is_on_page := occlusion.is_on_page(ray, 0)).all():  # stop exactly at the page's edge
        outside = ray[is_on_page.argmin()]
        clamped = complex(occlusion.clamp_to_page(np.array(outside)))
        overshoot = clamped - outside
        if (slope := (end.direction * overshoot.conjugate()).real) < -0.1 * abs(overshoot):
            distance = is_on_page.argmin() + abs(overshoot) ** 2 / slope
            points[distances > distance] = end.point + distance * end.direction
            distances = np.minimum(distances, distance)
            distances[1], points[1] = (distance, points[0]) if distance < 4 else (0, end.point)
    costs = 0.05 * np.arange(len(distances)) + 2.0 * (distances > 6) * (not end.is_straight)
    is_reached = distances <= max(reach, 0)
    return points[is_reached], costs[is_reached]


def _list_waypoints(hidden: Points, occlusion: Occlusion) -> Points:
    """Candidate vertices, in order: the corners of `hidden`, moved outward by several depths."""
    epsilon = 1.0
    while True:
        simplified = cv2.approxPolyDP(to_xy(hidden).astype(np.float32), epsilon, False)
        if len(simplified) <= _MAX_WAYPOINT_COUNT + 2:
            break
        epsilon *= 1.6
    corners = simplified[:, 0] @ np.array([1, 1j])
    if len(corners) < 3:
        corners = hidden[[0, len(hidden) // 2, -1]]
    steps = np.diff(corners)
    normals = -1j * steps / np.maximum(abs(steps), 1e-9)
    sums = normals[:-1] + normals[1:]
    miters = 2 * sums / np.maximum(abs(sums) ** 2, 0.5)
    moves = miters[:, None] * occlusion.margin * np.array(_WAYPOINT_DEPTHS)
    waypoints = occlusion.clamp_to_page((corners[1:-1, None] + moves).ravel())
    waypoints = waypoints[np.append(True, abs(np.diff(waypoints)) > 0.5)]
    return waypoints[occlusion.is_concealed(waypoints)]


def _find_polyline(
    start: End,
    end: End,
    starts: tuple[Points, NDArray[np.float64]],
    waypoints: Points,
    ends: tuple[Points, NDArray[np.float64]],
    occlusion: Occlusion,
) -> Points | None:
    """The concealed polyline with the fewest numbers from one of `starts` to one of `ends`."""
    nodes = np.concatenate([starts[0], waypoints, ends[0]])
    start_count, first_end = len(starts[0]), len(nodes) - len(ends[0])
    sources, targets = np.triu_indices(len(nodes), 1)
    is_link = (sources < first_end) & (targets >= start_count)
    sources, targets = sources[is_link], targets[is_link]
    for spacing in (np.inf, 1.5):  # a coarse test discards most links cheaply
        steps = nodes[targets] - nodes[sources]
        counts = np.maximum(abs(steps) / spacing, 6).astype(int)
        links = np.repeat(np.arange(len(steps)), counts)
        ranks = np.arange(len(links)) - (counts.cumsum() - counts)[links]
        samples = nodes[sources][links] + (ranks + 0.5) / counts[links] * steps[links]
        failures = np.flatnonzero(~occlusion.is_concealed(samples))
        samples = samples[failures]
        # Near its two ends, a route only has to stay out of sight.
        is_near_end = np.minimum(abs(samples - start.point), abs(samples - end.point))
        is_near_end = is_near_end <= _END_CLEARANCE + occlusion.margin + 2
        near = samples[is_near_end]
        is_near_end[is_near_end] = occlusion.is_allowed(near) & (
            occlusion.measure_own_coverage(near) < 0.7
        )
        is_valid = np.bincount(links[failures[~is_near_end]], minlength=len(steps)) == 0
        sources, targets, steps = sources[is_valid], targets[is_valid], steps[is_valid]
    link_costs = np.full((len(nodes),) * 2, np.inf)
    is_aligned = np.minimum(abs(steps.real), abs(steps.imag)) < 0.1
    link_costs[sources, targets] = (
        2 - 0.7 * is_aligned + abs(steps) / (occlusion.width + occlusion.height)
    )
    costs, previous = np.full(len(nodes), np.inf), np.full(len(nodes), -1)
    costs[:start_count] = starts[1]
    for node in range(start_count, len(nodes)):
        totals = costs + link_costs[:, node]
        costs[node], previous[node] = totals.min(), totals.argmin()
    totals = costs[first_end:] + ends[1]
    if np.isinf(totals.min(initial=np.inf)):
        return None
    path = [first_end + int(totals.argmin())]
    while path[-1] >= start_count:
        path.append(previous[path[-1]])
    return np.array([start.point, *nodes[path[::-1]], end.point])
