"""Joining the pieces of a shape that upper layers cut apart."""

from itertools import combinations

import numpy as np

from treediff.fitting.artwork.boundaries import Points
from treediff.fitting.artwork.gaps import (
    create_smooth_route,
    is_route_hidden,
    measure_end,
)
from treediff.fitting.artwork.loops import Loop, find_convex_hull, split_runs, thin_points
from treediff.fitting.artwork.occlusion import (
    Occlusion,
    count_windings,
    measure_depths,
    subdivide_polyline,
    to_xy,
)
from treediff.pictures.contours import compute_area

_MAX_MERGE_ATTEMPTS = 40  # for each layer
_MAX_GAP_COUNT = 120  # for each layer
_MAX_SKEW = 0.15  # radians


def merge_convex_pieces(loops: list[Loop], occlusion: Occlusion) -> list[Loop]:
    """Replace the pieces of a convex shape that upper layers cut apart by their convex hull."""
    merged = [loop for loop in loops if loop.visible.all()]
    pending = [loop for loop in loops if not loop.visible.all()]
    attempt_count = 0
    while pending:
        loop = pending.pop(0)
        for other in sorted(
            pending, key=lambda other: abs(other.points.mean() - loop.points.mean())
        ):
            attempt_count += 1
            if attempt_count <= _MAX_MERGE_ATTEMPTS and (
                hull := _create_hull(loop, other, occlusion)
            ):
                loop = hull
                pending.remove(other)
        merged.append(loop)
    return merged


def _create_hull(first: Loop, second: Loop, occlusion: Occlusion) -> Loop | None:
    """The convex hull of two loops, if it follows their visible points and is otherwise unseen."""
    points = np.concatenate([first.points, second.points])
    vertices = find_convex_hull(points)
    if len(vertices) < 3:
        return None
    hull = subdivide_polyline(np.append(vertices, vertices[0]))[:-1]
    is_unseen = occlusion.measure_own_coverage(hull) < 0.1
    if not occlusion.is_allowed(hull[is_unseen]).all():
        return None
    visible = points[np.concatenate([first.visible, second.visible])]
    if (
        len(visible)
        and measure_depths(vertices, thin_points(visible)).max() > 2 * occlusion.tolerance
    ):
        return None
    closed = [np.append(loop, loop[0]) for loop in (first.points, second.points, hull)]
    if not occlusion.can_replace(np.concatenate([closed[0], closed[1], closed[0][:1]]), closed[2]):
        return None
    # The measured points replace the hull where it is visible, because it is biased outward.
    center = vertices.mean()
    visible = visible[np.argsort(np.angle(visible - center))]
    if len(visible):
        nearest = np.searchsorted(np.angle(visible - center), np.angle(hull - center))
        distances = np.minimum(
            abs(hull - visible[nearest - 1]), abs(hull - visible[nearest % len(visible)])
        )
        hull = hull[distances > 1.3]
    points, is_visible = (
        np.append(visible, hull),
        np.arange(len(visible) + len(hull)) < len(visible),
    )
    order = np.argsort(np.angle(points - center))
    return Loop(points[order], is_visible[order], first.holes + second.holes)


def join_continuations(loops: list[Loop], occlusion: Occlusion) -> list[Loop]:
    """Connect each two gaps across which both edges of a band continue smoothly.

    That joins two loops into one, or closes a ring, which then has a hole.
    """
    parts = [part for loop in loops for part in (loop, *loop.holes)]
    whole = [part for part in parts if part.visible.all() or not part.visible.any()]
    runs: list[Points] = []
    gaps: list[Points] = []  # `gaps[i]` leads from `runs[i]` to `runs[successors[i]]`
    successors: list[int] = []
    for part in parts:
        if part not in whole:
            pieces = split_runs(part)
            successors += [*range(len(runs) + 1, len(runs) + len(pieces) // 2), len(runs)]
            runs += pieces[::2]
            gaps += pieces[1::2]
    if not 2 <= len(runs) <= _MAX_GAP_COUNT:
        return loops
    starts = [measure_end(run, occlusion.tolerance / 2) for run in runs]
    ends = [measure_end(runs[index][::-1], occlusion.tolerance / 2) for index in successors]
    bridged: set[int] = set()
    pairs = combinations(range(len(runs)), 2)
    for i, j in sorted(pairs, key=lambda pair: abs(starts[pair[0]].point - ends[pair[1]].point)):
        length = abs(starts[i].point - ends[j].point)
        if {i, j} & bridged or length > 2 * (starts[i].length + ends[j].length):
            continue
        first = create_smooth_route(starts[i], ends[j], _MAX_SKEW)
        second = None if first is None else create_smooth_route(starts[j], ends[i], _MAX_SKEW)
        if first is None or second is None:
            continue
        original = np.concatenate([first[:1], gaps[i], second[::-1], gaps[j], first[-1:]])
        if all(is_route_hidden(r, occlusion) for r in (first, second)) and occlusion.can_replace(
            original, first
        ):
            gaps[i], gaps[j] = first[1:-1], second[1:-1]
            successors[i], successors[j] = successors[j], successors[i]
            bridged |= {i, j}
    if not bridged:
        return loops
    pending = set(range(len(runs)))
    while pending:
        cycle = [min(pending)]
        while successors[cycle[-1]] != cycle[0]:
            cycle.append(successors[cycle[-1]])
        pending -= set(cycle)
        points = [piece for index in cycle for piece in (runs[index], gaps[index])]
        flags = [flag for index in cycle for flag in (True, index in bridged)]
        whole.append(Loop(np.concatenate(points), np.repeat(flags, list(map(len, points)))))
    return _nest_loops(whole) or loops


def _nest_loops(parts: list[Loop]) -> list[Loop] | None:
    """Give each hole to the smallest outer loop around it. None if a hole is in no loop."""
    areas = {part: compute_area(to_xy(part.points)) for part in parts}
    outers = [
        Loop(p.points, p.visible) for p in sorted(parts, key=areas.__getitem__) if areas[p] > 0
    ]
    for hole in (part for part in parts if areas[part] <= 0):
        owner = next((o for o in outers if count_windings(o.points, hole.points[:1])[0] > 0), None)
        if owner is None:
            return None
        owner.holes.append(hole)
    return outers[::-1]
