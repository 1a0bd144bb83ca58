"""Closed outlines whose points are each visible or hidden."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import Boundary, Points
from treediff.fitting.artwork.occlusion import (
    Occlusion,
    to_xy,
)
from treediff.fitting.artwork.regions import OFF_PAGE

_MAX_CHECKED_POINTS = 96


@dataclass(frozen=True, eq=False)
class Loop:
    """A closed outline. A hole runs counterclockwise on screen."""

    points: Points  # [n]
    visible: NDArray[np.bool_]  # [n]
    holes: list["Loop"] = field(default_factory=list)


def mark_hidden(boundary: Boundary, occlusion: Occlusion) -> Loop:
    """The points beside a junction are hidden too, because anti-aliasing rounds it."""
    is_cut_off = (boundary.neighbors == OFF_PAGE) & ~occlusion.is_on_page(boundary.points, 0.2)
    is_covered = occlusion.covered[boundary.neighbors]
    # A gap of one or two points needs no route, unless it is the end of a thin line.
    steps = np.roll(boundary.points, -1) - boundary.points
    is_turning = (np.roll(steps, 3) * np.roll(steps, -2).conj()).real < 0
    hidden = is_covered | is_cut_off
    hidden &= _dilate_cyclic(~_dilate_cyclic(~hidden) | is_turning)
    is_rounded = _dilate_cyclic(hidden & is_covered)
    if occlusion.region_map.quality.blur:
        is_rounded = _dilate_cyclic(is_rounded)
    visible = _dilate_cyclic(~_dilate_cyclic(hidden | is_rounded))
    # A short visible run keeps its end points, which are all that locates it.
    run_indices = np.cumsum(hidden) % max(hidden.sum(), 1)
    has_visible_point = np.bincount(run_indices, visible) > 0
    is_short = ~has_visible_point & (np.bincount(run_indices, ~hidden) >= 2)
    return Loop(boundary.points, visible | (~hidden & is_short[run_indices]))


def _dilate_cyclic(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return mask | np.roll(mask, 1) | np.roll(mask, -1)


def split_runs(loop: Loop) -> list[Points]:
    """The visible and the hidden runs of `loop`, alternately. The first is visible."""
    changes = np.flatnonzero(loop.visible != np.roll(loop.visible, 1))
    first = changes[loop.visible[changes].argmax()]
    return np.split(np.roll(loop.points, -first), np.sort((changes - first) % len(loop.points))[1:])


def join_runs(runs: list[Points]) -> Loop:
    visible = [np.full(len(run), index % 2 == 0) for index, run in enumerate(runs)]
    return Loop(np.concatenate(runs), np.concatenate(visible))


def find_convex_hull(points: Points) -> Points:
    """The vertices of the convex hull of `points`, clockwise on screen."""
    indices = cv2.convexHull(to_xy(points).astype(np.float32), returnPoints=False)
    return points[indices.ravel().astype(np.intp)]


def thin_points(points: Points) -> Points:
    """At most about `_MAX_CHECKED_POINTS` of `points`, including their extremes."""
    hull = find_convex_hull(points)
    step = len(points) // _MAX_CHECKED_POINTS + 1
    return np.concatenate([points[::step], hull[:: len(hull) // 32 + 1]])
