"""The boundary of one region, and the half width of the strokes that could draw it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treediff.fitting.outlines.normal_equations import FloatArray
from treediff.fitting.outlines.projection import create_polyline_pieces, project_points
from treediff.fitting.outlines.samples import resample_contour, smooth_contour, to_coordinates
from treediff.geometry.outline import ComplexArray
from treediff.pictures.contours import compute_area

_PROBE_COUNT = 64
_MAX_POINT_COUNT = 3000  # for the width test
_MIN_ELONGATION = 7.5  # the perimeter in widths; that of a disk is 6.3
_MIN_CONSTANT_FRACTION = 0.4  # of the boundary
_MAX_JUNCTION_RADIUS = 2.6  # half widths


def compute_signed_area(loop: ComplexArray) -> float:
    return compute_area(to_coordinates(loop))


def compute_tangents(loop: ComplexArray, sigma: float) -> ComplexArray:
    """Unit tangents of `loop` after smoothing by `sigma` points."""
    smoothed = smooth_contour(loop, sigma, closed=True)
    return np.sign(np.roll(smoothed, -1) - np.roll(smoothed, 1))


def create_loop_pieces(loops: Sequence[ComplexArray]) -> ComplexArray:
    return np.concatenate(
        [create_polyline_pieces(loop, np.ones(len(loop), bool)) for loop in loops]
    )


@dataclass(frozen=True, eq=False)
class Boundary:
    """Loops of equidistant points. The region lies on the side of `1j * tangent`."""

    loops: tuple[ComplexArray, ...]
    spacings: tuple[float, ...]  # px

    @classmethod
    def from_loops(cls, loops: Sequence[ComplexArray]) -> "Boundary":
        """The first of `loops` is the outer one. They may run in either direction."""
        oriented = (
            loop if (compute_signed_area(loop) > 0) == (index == 0) else loop[::-1]
            for index, loop in enumerate(loops)
        )
        points, _, spacings = zip(
            *(resample_contour(loop, None, True) for loop in oriented), strict=True
        )
        return cls(points, spacings)

    @cached_property
    def pieces(self) -> ComplexArray:
        return create_loop_pieces(self.loops)

    def measure_distances(self, points: ComplexArray) -> FloatArray:
        return np.asarray(np.abs(project_points(self.pieces, points)[2]))


def estimate_half_width(boundary: Boundary, tolerance: float) -> float | None:
    """The radius that most inscribed disks have, or None if the width is not constant."""
    lengths = [
        len(loop) * step for loop, step in zip(boundary.loops, boundary.spacings, strict=True)
    ]
    mean_width = 2 * sum(map(compute_signed_area, boundary.loops)) / sum(lengths)
    if mean_width <= 0 or sum(lengths) < _MIN_ELONGATION * mean_width * (len(lengths) == 1):
        return None
    points = np.concatenate(boundary.loops)
    indices = (np.arange(_PROBE_COUNT) * (len(points) / _PROBE_COUNT)).astype(int)
    tangents = np.concatenate([compute_tangents(loop, 2) for loop in boundary.loops])[indices]
    stride = max(min(len(points) // _MAX_POINT_COUNT, int(mean_width / 4)), 1)
    # The disk that is tangent at a probe and passes through a point at depth d has the radius
    # distance^2 / (2 d). Shallow points are ignored, since noise dominates their radii.
    local = (points[::stride] - points[indices, None]) * tangents[:, None].conj()
    depths = np.where(local.imag > 0.5 * mean_width, local.imag, 1e-9)
    radii = (local.real**2 + local.imag**2 + 1e-3) / (2 * depths)
    radii = radii.min(axis=1)
    is_close = abs(radii - radii[:, None]) <= np.minimum(0.4 * tolerance, 0.15 * radii)
    inliers = radii[is_close[is_close.sum(axis=1).argmax()]]
    half_width = float(np.median(inliers))
    is_constant = len(inliers) >= _MIN_CONSTANT_FRACTION * _PROBE_COUNT
    is_thin = np.quantile(radii, 0.95) <= _MAX_JUNCTION_RADIUS * half_width
    return half_width if is_constant and is_thin else None
