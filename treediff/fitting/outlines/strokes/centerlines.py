"""Center lines from the boundary of a stroked region.

Every boundary point of a union of strokes lies half a width from some center line, so the inward
offset of the boundary runs along the center lines, once for each side. It jumps at concave corners,
stands still around round caps and joins, and reverses at caps.
"""

import math

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.projection import project_on_polyline
from treediff.fitting.outlines.strokes.boundary import Boundary, compute_tangents
from treediff.geometry.outline import ComplexArray

_MAX_STATIONARY_SPEED = 0.2  # px of offset for each px of boundary
_MAX_SPEED = 2.6
_MIN_PARALLEL_COSINE = 0.85
_DIRECTION_LENGTH = 5.0  # px over which the direction at an end is measured


def list_true_ranges(mask: NDArray[np.bool_]) -> list[list[int]]:
    """The start and the stop of each run of True in `mask`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def _dilate_mask(mask: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
    dilated = np.zeros(len(mask), bool)
    dilated[(np.flatnonzero(mask)[:, None] + np.arange(-radius, radius + 1)) % len(mask)] = True
    return dilated


def _collapse_stationary_points(
    run: ComplexArray, is_stationary: NDArray[np.bool_]
) -> ComplexArray:
    """Replace each stationary stretch by its median point."""
    run, is_kept = run.copy(), ~is_stationary
    for start, stop in list_true_ranges(is_stationary):
        cluster = run[start:stop]
        run[start], is_kept[start] = complex(np.median(cluster.real), np.median(cluster.imag)), True
    return run[is_kept]


def _list_loop_runs(
    boundary: Boundary, index: int, half_width: float, tolerance: float, blur: float
) -> list[ComplexArray]:
    loop, spacing = boundary.loops[index], boundary.spacings[index]
    sigma = max(min(half_width / 6, 2.5), 0.8, 1.5 * blur)
    tangents = compute_tangents(loop, sigma / spacing)
    offsets = loop + 1j * half_width * tangents
    curvatures = np.angle(np.roll(tangents, -1) * np.roll(tangents, 1).conj()) / (2 * spacing)
    # A concave corner is a tight turn, or a peak of curvature that is as narrow as the smoothing.
    spread = math.hypot(sigma, blur, 0.6)
    radius = math.ceil(3 * spread / spacing)
    neighbor_curvatures = np.minimum(np.roll(curvatures, radius), np.roll(curvatures, -radius))
    is_corner = curvatures < np.minimum(3 * neighbor_curvatures, -0.05 / spread)
    is_corner |= 1 - half_width * curvatures > _MAX_SPEED
    is_valid = ~_dilate_mask(is_corner, math.ceil(1.5 * spread / spacing))
    is_valid &= boundary.measure_distances(offsets) >= half_width - max(
        tolerance, 0.02 * half_width
    )
    # At a cap, the offsets shortly before and after it coincide, with opposite tangents.
    reach = math.ceil((math.pi / 2 * half_width + 2 * sigma + 1) / spacing)
    gaps = abs(np.roll(offsets, reach) - np.roll(offsets, -reach))
    is_opposite = (np.roll(tangents, reach) * np.roll(tangents, -reach).conj()).real < -0.95
    is_minimum = (gaps <= np.roll(gaps, 1)) & (gaps < np.roll(gaps, -1))
    is_valid &= ~(is_opposite & is_minimum & (gaps < 1.5 + tolerance) & (curvatures > 0))
    is_stationary = 1 - half_width * curvatures < _MAX_STATIONARY_SPEED
    order = np.roll(np.arange(len(loop)), -int(is_valid.argmin()))
    return [
        _collapse_stationary_points(offsets[order[start:stop]], is_stationary[order[start:stop]])
        for start, stop in list_true_ranges(is_valid[order])
        if stop - start > 2
    ]


def list_runs(
    boundary: Boundary, half_width: float, tolerance: float, blur: float
) -> list[ComplexArray]:
    """The continuous stretches of the inward offset. Most center lines are covered twice."""
    return [
        run
        for index in range(len(boundary.loops))
        for run in _list_loop_runs(boundary, index, half_width, tolerance, blur)
    ]


def get_end_direction(track: ComplexArray) -> complex:
    """The unit direction in which `track` leaves its last point, or 0 if it is too short."""
    chords = track[-1] - track[-2::-1][:40]
    if not len(chords) or abs(chords).max() < 0.4 * _DIRECTION_LENGTH:
        return 0j
    return complex(np.sign(chords[abs(abs(chords) - _DIRECTION_LENGTH).argmin()]))


class _RunCover:
    """Which points of the runs lie on a track already."""

    def __init__(self, runs: list[ComplexArray], max_distance: float) -> None:
        # A separator after each run, which counts as covered, keeps stretches within one run.
        self.points = np.concatenate([np.append(run, run[-1]) for run in runs])
        self.is_free = np.ones(len(self.points), bool)
        self.is_free[np.cumsum([len(run) + 1 for run in runs]) - 1] = False
        self.max_distance = max_distance

    def cover_points(self, indices: NDArray[np.int64], track: ComplexArray) -> None:
        self.is_free[indices] = False
        free_indices = np.flatnonzero(self.is_free)
        offsets = project_on_polyline(np.append(track, track[-1]), self.points[free_indices])[2]
        self.is_free[free_indices[abs(offsets) <= self.max_distance]] = False

    def list_stretches(self) -> list[NDArray[np.int64]]:
        return [np.arange(*bounds) for bounds in list_true_ranges(self.is_free)]

    def extend_track(self, track: ComplexArray) -> ComplexArray:
        """Append each stretch that starts at the end of `track` and continues in its direction."""
        while direction := get_end_direction(track):
            continuations = [
                indices
                for stretch in self.list_stretches()
                for indices in (stretch, stretch[::-1])
                if abs(step := (self.points[indices[0]] - track[-1]) / direction)
                < 3 + self.max_distance
                and step.real > 0
                and abs(step.imag) < 1.5 * self.max_distance
                and (-get_end_direction(self.points[indices[::-1]]) / direction or 1).real
                > _MIN_PARALLEL_COSINE
            ]
            if not continuations:
                break
            indices = max(continuations, key=len)
            self.cover_points(indices, np.append(track[-1], self.points[indices]))
            track = np.append(track, self.points[indices])
        return track


def merge_runs(runs: list[ComplexArray], tolerance: float) -> list[ComplexArray]:
    """Tracks: polylines that cover the runs once. A track may be a single point."""
    cover, tracks = _RunCover(runs, max(1.5 * tolerance, 0.7)), []
    while stretches := cover.list_stretches():
        indices = max(stretches, key=len)
        cover.cover_points(indices, cover.points[indices])
        tracks.append(cover.extend_track(cover.extend_track(cover.points[indices])[::-1]))
    return tracks
