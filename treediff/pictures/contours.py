"""Sub-pixel contours of a coverage image, with the blur and the noise of its edges."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import cv2
import numpy as np

from treediff.pictures.decoding import Array
from treediff.pictures.measurement import Contour
from treediff.pictures.raster import sample_bilinear, view_as_uint8

EDGE_LEVEL = 127.5
MIN_POINT_COUNT = 8
# The x and y steps of the eight chain codes, counterclockwise on screen from +x.
CHAIN_STEPS = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)])
CHAIN_CODES = np.array([[3, 2, 1], [4, 0, 0], [5, 6, 7]])  # indexed by y step + 1, x step + 1
PIXEL_VARIANCE = 1 / 12
BILINEAR_VARIANCE = 1 / 6
MAX_SHARP_BLUR = 0.35
"""Edges with less blur than this, in pixels, are only anti-aliased."""
MAX_AREA_CORRECTION = 0.12
ALIASED_EDGE_NOISE = 0.25
MIN_EDGE_NOISE = 0.02
MAX_SAMPLE_COUNT = 4000


@dataclass(frozen=True, eq=False)
class Edges:
    """Contours in the pixels of their coverage image. `blur` and `noise` are deviations in px."""

    contours: tuple[Contour, ...]
    blur: float
    noise: float


def measure_edges(coverage: Array) -> Edges:
    """Trace uint8[height, width] `coverage`.

    Blur moves an edge of curvature k by k * blur ** 2 / 2 toward its center of curvature. That
    shift remains in the contours: fitting reverses it, together with the rounding of corners.
    """
    contours = trace_contours(coverage)
    if not contours:
        return Edges((), 0.0, MIN_EDGE_NOISE)
    if not cv2.countNonZero(cv2.inRange(coverage, (16,), (239,))):
        return Edges(contours, 0.0, ALIASED_EDGE_NOISE)
    blur = _estimate_blur(coverage, contours)
    if not blur:
        contours = tuple(
            replace(contour, points=_match_pixel_areas(coverage, contour.points))
            for contour in contours
        )
    return Edges(contours, blur, _estimate_noise(contours, blur))


def trace_contours(coverage: Array) -> tuple[Contour, ...]:
    """The half-coverage level set of uint8[height, width] `coverage`. Ink is 8-connected."""
    padded = np.pad(coverage, 1)
    chains, hierarchy = cv2.findContours(
        view_as_uint8(padded > EDGE_LEVEL), cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE
    )
    contours: list[Contour] = []
    # OpenCV lists the tree in pre-order, so a parent precedes its children.
    for index, chain in enumerate(chains):
        parent = int(hierarchy[0, index, 3])
        points = resample_loop(_interpolate_crossings(padded, chain[:, 0])[::-1] - 0.5)
        contours.append(Contour(points, parent, parent >= 0 and not contours[parent].is_hole))
    return tuple(contours)


def _interpolate_crossings(coverage: Array, chain: Array) -> Array:
    """float64[n, 2]: where EDGE_LEVEL lies between each pixel of `chain` and its 4-neighbors."""
    if len(chain) == 1:
        pixel_indices, codes = np.zeros(4, int), np.arange(0, 8, 2)
    else:
        steps = np.roll(chain, -1, axis=0) - chain
        outgoing = CHAIN_CODES[steps[:, 1] + 1, steps[:, 0] + 1]
        # Border following scans counterclockwise from the previous pixel to the next one, and
        # every neighbor in between is background.
        first = (np.roll(outgoing, 1) + 5) % 8
        scanned = first[:, None] + np.arange(7)
        is_crossing = (np.arange(7) < ((outgoing - first) % 8)[:, None]) & (scanned % 2 == 0)
        pixel_indices, codes = np.nonzero(is_crossing)[0], scanned[is_crossing] % 8
    inner, steps = chain[pixel_indices], CHAIN_STEPS[codes]
    inner_values = coverage[inner[:, 1], inner[:, 0]].astype(float)
    outer_values = coverage[inner[:, 1] + steps[:, 1], inner[:, 0] + steps[:, 0]]
    fractions = (inner_values - EDGE_LEVEL) / (inner_values - outer_values)
    return np.asarray(inner + steps * fractions[:, None])


def resample_loop(points: Array, count: int | None = None) -> Array:
    """`count` evenly spaced points along the loop float64[n, 2] `points`; by default 1 px apart."""
    closed = np.append(points, points[:1], axis=0) @ np.array([1, 1j])
    lengths = np.append(0, np.abs(np.diff(closed)).cumsum())
    count = count or max(MIN_POINT_COUNT, round(lengths[-1]))
    resampled = np.interp(np.arange(count) * (lengths[-1] / count), lengths, closed)
    return np.column_stack([resampled.real, resampled.imag])


def smooth_loop(points: Array, sigma: float) -> Array:
    """A periodic Gaussian filter. `sigma` is a number of points."""
    radius = int(3 * sigma) + 1
    padded = points[np.arange(-radius, len(points) + radius) % len(points)]
    return cv2.GaussianBlur(padded, (1, 2 * radius + 1), 0, sigmaY=sigma)[radius:-radius]


def compute_normals(points: Array) -> Array:
    """float64[n, 2]: unit normals that point from ink to background."""
    tangents = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    lengths = np.maximum(np.hypot(*tangents.T), 1e-9)
    return np.asarray(tangents[:, ::-1] * (1, -1) / lengths[:, None])


def compute_area(points: Array) -> float:
    """The area of a loop: positive for an outer boundary, negative for a hole."""
    x, y = points.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def sample_edge_points(contours: tuple[Contour, ...]) -> tuple[Array, Array]:
    """At most MAX_SAMPLE_COUNT points of `contours`, and their normals."""
    points = np.concatenate([contour.points for contour in contours])
    normals = np.concatenate([compute_normals(contour.points) for contour in contours])
    stride = 1 + len(points) // MAX_SAMPLE_COUNT
    return points[::stride], normals[::stride]


def _estimate_blur(coverage: Array, contours: tuple[Contour, ...]) -> float:
    """Fit a Gaussian step to the rise of coverage within 1 px of the edge."""
    points, normals = sample_edge_points(contours)
    inner, outer = (sample_bilinear(coverage, points + side * normals) for side in (-1, 1))
    rise = float(np.clip(np.percentile(inner - outer, 60) / 255, 0.05, 0.999))
    variance = NormalDist().inv_cdf((1 + rise) / 2) ** -2 - PIXEL_VARIANCE - BILINEAR_VARIANCE
    blur = max(variance, 0.0) ** 0.5
    return float(blur) if blur > MAX_SHARP_BLUR else 0.0


def _match_pixel_areas(coverage: Array, points: Array) -> Array:
    """Move each point along its normal until the edge cuts its pixel in the measured ratio."""
    normals = compute_normals(points)
    pixels = points.astype(int).clip(0, np.subtract(coverage.shape[::-1], 1))
    excess = coverage[pixels[:, 1], pixels[:, 0]] / 255 - 0.5
    minor, major = np.sort(np.abs(normals), axis=1).T
    remainder = 0.5 - np.abs(excess)
    corner_distances = (major + minor) / 2 - np.sqrt(2 * major * minor * remainder)
    cuts_corner = 2 * major * remainder < minor
    distances = np.where(cuts_corner, np.sign(excess) * corner_distances, excess * major)
    shifts = distances - ((points - pixels - 0.5) * normals).sum(1)
    shifts = shifts.clip(-MAX_AREA_CORRECTION, MAX_AREA_CORRECTION) * (remainder > 0)
    return np.asarray(points + shifts[:, None] * normals)


def _estimate_noise(contours: tuple[Contour, ...], blur: float) -> float:
    """A robust deviation of points from the smoothed contour. Filtering twice cancels curvature."""
    sigma = max(3.0, 3 * blur)
    deviations = []
    for contour in sorted(contours, key=lambda contour: -len(contour.points))[:20]:
        residuals = contour.points - smooth_loop(contour.points, sigma)
        residuals -= smooth_loop(residuals, sigma)
        deviations.append((residuals * compute_normals(contour.points)).sum(1))
    return max(MIN_EDGE_NOISE, 1.8 * float(np.median(np.abs(np.concatenate(deviations)))))
