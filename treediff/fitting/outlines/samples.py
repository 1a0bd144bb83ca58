"""Preparing a contour for least squares: deblurring, weighting and thinning its points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from treediff.errors import TreediffError
from treediff.fitting.outlines.projection import compute_dot
from treediff.geometry import Transform
from treediff.geometry.outline import ComplexArray
from treediff.jit.decorators import nonallocating_kernel

_SAMPLING_VARIANCE = 0.15  # px^2: the blur that pixel integration and interpolation add
_BLURRED_SAMPLING_VARIANCE = 0.25
_MIN_POINT_COUNT = 48
_MAX_POINT_COUNT = 1 << 20
_MAX_BIN_LENGTH = 12  # points, at a flatness of 0.25 px or less
_MIN_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Samples:
    """Weighted means of runs of contour points, in contour order."""

    points: ComplexArray  # [n]: px
    weights: NDArray[np.float64]  # [n]: px of contour; 0 where hidden, and low at blurred corners
    slack: NDArray[np.float64]  # [n]: px by which blur may have displaced the point
    breakpoints: NDArray[np.int64]  # ascending indices; the contour is straight between them
    blur: float  # px: the standard deviation of all blur, including that of sampling
    closed: bool = True

    def transform(self, transform: Transform) -> "Samples":
        points, scale = transform.map_points(self.points), transform.scale
        return replace(self, points=points, slack=self.slack * scale, blur=self.blur * scale)

    def select(self, indices: NDArray[np.int64] | NDArray[np.bool_] | slice) -> "Samples":
        """The samples at `indices`, without breakpoints."""
        points, weights, slack = self.points[indices], self.weights[indices], self.slack[indices]
        return Samples(points, weights, slack, self.breakpoints[:0], self.blur, closed=False)

    def select_visible(self) -> "Samples":
        return self if self.weights.all() else self.select(self.weights > 0)


def concatenate_samples(sample_sets: Sequence[Samples]) -> Samples:
    """The samples of several contours, for fitting one shape to all of them."""
    return Samples(
        np.concatenate([samples.points for samples in sample_sets]),
        np.concatenate([samples.weights for samples in sample_sets]),
        np.concatenate([samples.slack for samples in sample_sets]),
        np.zeros(0, np.int64),
        sample_sets[0].blur,
        closed=False,
    )


def to_complex(points: NDArray[np.float64]) -> ComplexArray:
    """complex128[n] from float64[n, 2]."""
    points = np.ascontiguousarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 2:
        raise TreediffError(f"points must have the shape [n, 2], got {list(points.shape)}")
    return points.view(np.complex128)[:, 0]


def to_coordinates(points: ComplexArray) -> NDArray[np.float64]:
    """float64[n, 2] from complex128[n]."""
    return np.ascontiguousarray(points).view(np.float64).reshape(-1, 2)


@nonallocating_kernel
def _mark_breakpoints(
    points: ComplexArray, flatness: float, is_breakpoint: NDArray[np.bool_]
) -> None:
    """Douglas-Peucker subdivision between the points that are already marked."""
    first = 0
    while first < len(points) - 1:
        last = first + 1
        while not is_breakpoint[last]:
            last += 1
        chord = points[last] - points[first]
        scale = 1 / (compute_dot(chord, chord) + 1e-12)
        farthest, max_square = first, flatness * flatness
        for index in range(first + 1, last):
            offset = points[index] - points[first]
            offset -= chord * min(max(compute_dot(offset, chord) * scale, 0.0), 1.0)
            if compute_dot(offset, offset) > max_square:
                farthest, max_square = index, compute_dot(offset, offset)
        is_breakpoint[farthest] = True
        if farthest == first:
            first = last


def resample_contour(
    points: ComplexArray, visible: NDArray[np.bool_] | None, closed: bool
) -> tuple[ComplexArray, NDArray[np.bool_], float]:
    """Equidistant points at most 1 px apart, their visibility, and their spacing in px."""
    if closed:
        points = np.concatenate([points, points[:1]])
    lengths = np.zeros(len(points))
    np.cumsum(abs(points[1:] - points[:-1]), out=lengths[1:])
    if not math.isfinite(lengths[-1]):
        raise TreediffError(f"points must be finite, got a contour of length {lengths[-1]}")
    count = min(max(math.ceil(lengths[-1]), _MIN_POINT_COUNT), _MAX_POINT_COUNT)
    spacing = max(lengths[-1] / count, 1e-9)
    positions = np.arange(count + (not closed)) * spacing
    is_visible = np.ones(len(positions), bool)
    if visible is not None:
        is_visible = np.interp(positions, lengths, np.resize(visible, len(points))) > 0.75
    return np.interp(positions, lengths, points), is_visible, spacing


def smooth_contour(points: ComplexArray, sigma: float, closed: bool) -> ComplexArray:
    """A Gaussian filter of `sigma` points. The ends of an open contour keep their positions."""
    radius = min(math.ceil(3 * sigma), len(points) - 1)
    window = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    if closed:
        before, after = points[-radius:], points[:radius]
    else:
        before = 2 * points[0] - points[radius:0:-1]
        after = 2 * points[-1] - points[-2 : -radius - 2 : -1]
    return np.convolve(np.concatenate([before, points, after]), window / window.sum(), "valid")


def _thin_points(
    points: ComplexArray, is_visible: NDArray[np.bool_], flatness: float, closed: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first point of each bin, and the bins that are breakpoints, which hold one point."""
    count = len(points)
    polyline = np.concatenate([points, points[:1]]) if closed else points
    is_breakpoint = np.zeros(len(polyline), bool)
    is_breakpoint[0] = is_breakpoint[-1] = True
    if not is_visible.all():
        is_breakpoint[:count] |= is_visible & ~(np.roll(is_visible, 1) & np.roll(is_visible, -1))
    _mark_breakpoints(polyline, flatness, is_breakpoint)
    breakpoints = is_breakpoint.nonzero()[0]
    lengths = breakpoints[1:] - breakpoints[:-1] - 1
    max_bin_length = _MAX_BIN_LENGTH * max(1, 4 * flatness)
    bin_lengths = np.minimum(np.maximum(lengths / 3, 1), max_bin_length)
    interval = is_breakpoint.cumsum()[:-1] - 1
    bins = np.ceil(
        (np.arange(len(interval)) - breakpoints[interval]) / bin_lengths[interval] - 1e-9
    )
    is_start = is_breakpoint.copy()
    is_start[1:-1] |= bins[1:] != bins[:-1]
    starts = is_start[:count].nonzero()[0]
    return starts, is_breakpoint[starts].nonzero()[0]


def prepare_samples(
    points: NDArray[np.float64],
    visible: NDArray[np.bool_] | None = None,
    blur: float = 0,
    *,
    closed: bool = True,
    flatness: float = 0.2,
) -> Samples:
    """Samples of the contour `points`, float64[n, 2] in px. Points with `visible` False weigh 0.

    `blur` is the standard deviation of the optical blur. `flatness` is the largest distance of the
    contour from the polyline through the breakpoints. A closed contour may start elsewhere.
    """
    contour = to_complex(points)
    if not len(contour):
        raise TreediffError("points must hold at least 1 point, got 0")
    if visible is not None and len(visible) != len(contour):
        raise TreediffError(f"visible must have {len(contour)} entries, got {len(visible)}")
    contour, is_visible, spacing = resample_contour(contour, visible, closed)
    # Blur moves a level set by variance * curvature / 2, as smoothing along the contour does.
    variance = blur**2 + (_BLURRED_SAMPLING_VARIANCE if blur else _SAMPLING_VARIANCE)
    sigma = max(math.sqrt(variance), 0.8)
    displacements = contour - smooth_contour(contour, sigma / spacing, closed)
    displacements = smooth_contour(displacements, 0.6 * sigma / spacing, closed)
    contour = contour + displacements * (variance / sigma**2)
    sharpness = abs(displacements) / sigma
    if closed:  # start at the sharpest corner, which is a vertex of the fit
        order = np.arange(len(contour)) + (int((sharpness * is_visible).argmax()) - len(contour))
        contour, is_visible, sharpness = contour[order], is_visible[order], sharpness[order]
    weights = np.maximum(1 / (1 + (sharpness / 0.12) ** 4), _MIN_WEIGHT) * spacing
    slack = np.minimum(np.maximum(sharpness - 0.05, 0), 0.3) * (2 * math.sqrt(variance))
    starts, breakpoints = _thin_points(contour, is_visible, flatness, closed)
    bin_weights = np.add.reduceat(weights, starts)
    return Samples(
        np.asarray(np.add.reduceat(contour * weights, starts) / bin_weights, np.complex128),
        bin_weights * is_visible[starts],
        np.maximum.reduceat(slack, starts),
        breakpoints,
        math.sqrt(variance),
        closed,
    )
