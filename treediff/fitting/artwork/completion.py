"""Completing the outlines of one layer beneath the layers above it."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import Boundary
from treediff.fitting.artwork.gaps import measure_end, offset_boundary, route_gap
from treediff.fitting.artwork.joining import join_continuations, merge_convex_pieces
from treediff.fitting.artwork.loops import Loop, join_runs, mark_hidden, split_runs, thin_points
from treediff.fitting.artwork.occlusion import (
    Occlusion,
    measure_depths,
    subdivide_polyline,
    to_xy,
)
from treediff.fitting.outlines.fitting import create_target
from treediff.fitting.outlines.primitives import select_primitive
from treediff.geometry import Primitive, Rect, Triangle
from treediff.pictures.contours import compute_area

_MIN_VISIBLE_COUNT = 8  # points that can determine a primitive


def complete_layer(
    boundaries: list[Boundary], occlusion: Occlusion, stopped: Callable[[], bool]
) -> list[Loop]:
    """The outlines to draw for `boundaries`, which continue wherever that is simpler.

    Once `stopped()` is true, they only overlap their covers enough to leave no seam.
    """
    loops = []
    for boundary in boundaries:
        holes = [mark_hidden(hole, occlusion) for hole in boundary.holes]
        holes = [
            h for h in holes if h.visible.any() or not occlusion.can_replace(h.points, h.points[:1])
        ]
        outer = mark_hidden(boundary, occlusion)
        loops.append(Loop(outer.points, outer.visible, holes))
    if not stopped():
        loops = join_continuations(merge_convex_pieces(loops, occlusion), occlusion)
    completed = []
    for loop in loops:
        outer, *holes = (
            _offset_hidden(part, occlusion)
            if stopped()
            else _complete_loop(part, occlusion, part is not loop)
            for part in (loop, *loop.holes)
        )
        completed.append(Loop(outer.points, outer.visible, holes))
    return completed


def _offset_hidden(loop: Loop, occlusion: Occlusion) -> Loop:
    return Loop(
        np.where(loop.visible, loop.points, offset_boundary(loop.points, occlusion)), loop.visible
    )


def _complete_loop(loop: Loop, occlusion: Occlusion, is_hole: bool) -> Loop:
    if loop.visible.all():
        return loop
    box = (
        None if is_hole else _find_enclosing_outline(loop, _iter_boxes(loop, occlusion), occlusion)
    )
    # A box around a shape of another kind is a last resort, if no visible edge suggests it.
    if box and (
        loop.visible.sum() >= _MIN_VISIBLE_COUNT
        or compute_area(to_xy(loop.points)) > 0.85 * compute_area(to_xy(box.points))
    ):
        return box
    if loop.visible.any():
        runs = split_runs(loop)
        for index in range(1, len(runs), 2):
            before, after = runs[index - 1], runs[(index + 1) % len(runs)]
            start, end = (
                measure_end(run, occlusion.tolerance / 2) for run in (before, after[::-1])
            )
            hidden = np.concatenate([before[-1:], runs[index], after[:1]])
            runs[index] = route_gap(start, end, hidden, occlusion)[1:-1]
        routed = join_runs(runs)
    else:
        routed = _offset_hidden(loop, occlusion)
    primitives = _iter_primitives(routed, occlusion)
    return _find_enclosing_outline(loop, primitives, occlusion, is_hole) or box or routed


def _iter_boxes(loop: Loop, occlusion: Occlusion) -> Iterator[Primitive]:
    """Upright rectangles whose sides are visible edges, or else lie beyond the hidden points."""
    visible, hidden = loop.points[loop.visible], loop.points[~loop.visible]
    tangents = (np.roll(loop.points, -1) - np.roll(loop.points, 1))[loop.visible]
    sides, is_open = [], []
    for direction in (-1, -1j, 1, 1j):
        extents, hidden_extent = (visible / direction).real, (hidden / direction).real.max()
        is_extreme = extents > extents.max(initial=hidden_extent) - 2 * occlusion.tolerance
        on_side = extents[is_extreme & (abs((tangents / direction).real) < 0.5 * abs(tangents))]
        is_open.append(len(on_side) < 3)
        sides.append(hidden_extent if is_open[-1] else np.median(on_side))
    for margin in (occlusion.margin, 1):
        left, top, right, bottom = np.where(is_open, np.rint(np.array(sides) + margin), sides)
        first, last = occlusion.clamp_to_page(np.array([-left - top * 1j, right + bottom * 1j]))
        center, size = complex(first + last) / 2, complex(last - first)
        box = Rect(center.real, center.imag, size.real, size.imag)
        excess = np.maximum(
            abs((visible - center).real) - size.real / 2,
            abs((visible - center).imag) - size.imag / 2,
        )
        if min(size.real, size.imag) > 0.2 and (abs(excess) <= occlusion.tolerance).all():
            yield box


def _iter_primitives(loop: Loop, occlusion: Occlusion) -> Iterator[Primitive]:
    """The primitives that fit the visible points of `loop`, and are unseen elsewhere."""

    def is_allowed(points: NDArray[np.float64]) -> NDArray[np.bool_]:
        return occlusion.is_allowed(points @ np.array([1, 1j]))

    is_on_edge = ~occlusion.is_on_page(loop.points)
    # Nothing else fixes a straight side that lies on the page's edge, so it counts as visible.
    for visible in (loop.visible | is_on_edge, loop.visible)[: 1 + is_on_edge.any()]:
        mask = visible if visible.sum() >= _MIN_VISIBLE_COUNT else None
        target = create_target(to_xy(loop.points), occlusion.tolerance, mask, is_allowed=is_allowed)
        if fit := select_primitive(target):
            has_free_side = is_on_edge[~visible].sum() > 2 * np.sqrt(
                occlusion.width + occlusion.height
            )
            if not (has_free_side and isinstance(fit.shape, Rect | Triangle)):
                yield fit.shape


def _find_enclosing_outline(
    loop: Loop, primitives: Iterator[Primitive], occlusion: Occlusion, is_hole: bool = False
) -> Loop | None:
    """The outline of the first of `primitives` that can replace `loop` without a visible change."""
    hidden = thin_points(loop.points[~loop.visible])
    for primitive in primitives:
        vertices = primitive.get_outline().flatten(0.02)
        if len(vertices) < 4 or abs(np.diff(vertices)).sum() > 8 * len(loop.points) + 100:
            continue
        points = subdivide_polyline(vertices)[:-1]
        if ((points.conj() * np.roll(points, -1)).imag.sum() < 0) != is_hole:
            points = points[::-1]
        is_unseen = occlusion.measure_own_coverage(points) < 0.1
        if not occlusion.is_allowed(points[is_unseen]).all():
            continue
        depths = measure_depths(vertices, hidden) * (-1 if is_hole else 1)
        # An outline that only follows the edge of its cover would leave a seam.
        is_abutting = (depths < 0.3) & occlusion.is_on_page(hidden, 0.6)
        hidden_count = (~loop.visible).sum()
        if (
            depths.min() < -occlusion.tolerance
            or is_abutting.mean() * hidden_count > 16 + hidden_count / 4
        ):
            continue
        if occlusion.can_replace(
            np.append(loop.points, loop.points[0]), np.append(points, points[0])
        ):
            return Loop(points, np.ones(len(points), bool))
    return None
