"""Flat and linear-gradient paints: evaluating them, and fitting them to pixels."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Color, LinearGradient, Paint

Colors = NDArray[np.float32]
"""float32[..., 4]: RGBA with premultiplied alpha, from 0 to 255."""

TRANSPARENT = Color(0, 0, 0, 0)
_MAX_STOP_COUNT = 8
_PROFILE_BIN_COUNT = 48


class Samples(NamedTuple):
    points: NDArray[np.complex128]  # [n]: pixel centers
    colors: Colors  # [n, 4]


def to_color(premultiplied: NDArray[np.floating]) -> Color:
    alpha = float(premultiplied[3])
    if alpha < 1.5:
        return TRANSPARENT
    red, green, blue = np.clip(np.rint(premultiplied[:3] * 255 / alpha), 0, 255).astype(int)
    return Color(int(red), int(green), int(blue), 255 if alpha > 253.5 else round(alpha))


def to_premultiplied(straight: Color | Sequence[Color] | NDArray[np.floating]) -> Colors:
    colors = np.array(straight, np.float32)
    colors[..., :3] *= colors[..., 3:] / 255
    return colors


def is_opaque(paint: Paint) -> bool:
    colors = [paint] if isinstance(paint, Color) else [color for _, color in paint.stops]
    return all(color.alpha == 255 for color in colors)


def evaluate_paint(paint: Paint, points: NDArray[np.complex128]) -> Colors:
    """float32[n, 4]: the color of `paint` at each of `points`."""
    if isinstance(paint, Color):
        return np.broadcast_to(to_premultiplied(paint), (len(points), 4))
    start, end = complex(paint.x1, paint.y1), complex(paint.x2, paint.y2)
    offsets, colors = zip(*paint.stops, strict=True)
    positions = ((points - start) / (end - start)).real
    channels = [np.interp(positions, offsets, channel) for channel in np.array(colors).T]
    return to_premultiplied(np.stack(channels, 1))


def evaluate_palette(
    paints: Sequence[Paint], indices: NDArray[np.integer], points: NDArray[np.complex128]
) -> Colors:
    """float32[n, k, 4]: the color of `paints[indices[i, j]]` at `points[i]`."""
    colors = to_premultiplied([p if isinstance(p, Color) else TRANSPARENT for p in paints])[indices]
    for index, paint in enumerate(paints):
        if isinstance(paint, LinearGradient):
            rows, columns = np.nonzero(indices == index)
            colors[rows, columns] = evaluate_paint(paint, points[rows])
    return colors


def measure_paint_error(paint: Paint, samples: Samples, percentile: float = 98) -> float:
    """A percentile of the largest channel difference between `paint` and `samples`, in levels."""
    errors = abs(evaluate_paint(paint, samples.points) - samples.colors).max(1)
    rank = int((len(errors) - 1) * percentile / 100)
    return float(np.partition(errors, rank)[rank])


def fit_gradient(samples: Samples, tolerance: float) -> LinearGradient | None:
    """The gradient with the fewest stops whose profile is within `tolerance` levels, if any."""
    points, colors = samples
    center = points.mean()
    coordinates = np.stack([(points - center).real, (points - center).imag], 1)
    slopes = np.linalg.lstsq(coordinates, colors - colors.mean(0), rcond=None)[0]
    angle = float(np.angle(complex(*np.linalg.svd(slopes)[0][:, 0])))

    def fit_profile(angle: float) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
        """The mean squared error, and the position and color of each bin along `angle`."""
        positions = ((points - center) * np.exp(-1j * angle)).real
        bin_width = max(np.ptp(positions) / _PROFILE_BIN_COUNT, 1)
        bins = ((positions - positions.min()) / bin_width).astype(int)
        counts = np.bincount(bins)
        sums = np.stack([np.bincount(bins, values) for values in (positions, *colors.T)], 1)
        means = sums[counts > 0] / counts[counts > 0, None]
        fitted = np.stack([np.interp(positions, means[:, 0], c) for c in means.T[1:]], 1)
        return float(((fitted - colors) ** 2).mean()), means[:, 0], means[:, 1:]

    # The regression's direction is exact only for two stops, so a pattern search follows.
    error = fit_profile(angle)[0]
    if error > tolerance**2 / 16:
        for step in (0.8, 0.4, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005):
            trials = [(fit_profile(trial)[0], trial) for trial in (angle - step, angle + step)]
            error, angle = min((error, angle), *trials)
    aligned_angle = round(angle / (np.pi / 4)) * np.pi / 4
    if fit_profile(aligned_angle)[0] <= 1.1 * error + 0.02:
        angle = aligned_angle
    angle = (angle + np.pi / 4) % np.pi - np.pi / 4  # left to right, or top to bottom
    _, positions, profile = fit_profile(angle)
    if len(positions) < 3:
        return None
    direction = np.exp(1j * angle)
    extent = ((points - center) / direction).real
    knots, knot_colors = _select_stops(positions, profile, max(tolerance / 2, 1.5))
    for end, inner, position in ((0, 1, extent.min() - 1.5), (-1, -2, extent.max() + 1.5)):
        ratio = (position - knots[end]) / (knots[end] - knots[inner])
        knot_colors[end] += ratio * (knot_colors[end] - knot_colors[inner])
        knots[end] = position
    stop_colors = [Color(*map(int, color)) for color in np.clip(np.rint(knot_colors), 0, 255)]
    # A gradient is padded with its end colors, so a constant end needs no stop.
    while len(knots) > 2 and np.ptp(stop_colors[:2], axis=0).max() <= 1:
        knots, stop_colors = knots[1:], stop_colors[1:]
    while len(knots) > 2 and np.ptp(stop_colors[-2:], axis=0).max() <= 1:
        knots, stop_colors = knots[:-1], stop_colors[:-1]
    start, end = np.round(center + direction * knots[[0, -1]], 1).tolist()
    offsets = np.round((knots - knots[0]) / np.ptp(knots), 3).tolist()
    stops = tuple(zip(offsets, stop_colors, strict=True))
    gradient = LinearGradient(start.real, start.imag, end.real, end.imag, stops)
    return gradient if measure_paint_error(gradient, samples) <= tolerance else None


def _select_stops(
    positions: NDArray[np.float64], profile: NDArray[np.float64], tolerance: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The positions and straight colors of a piecewise-linear fit to a premultiplied `profile`."""
    opacity = np.maximum(profile[:, 3:], 1) / 255
    straight = np.hstack([profile[:, :3] / opacity, profile[:, 3:]])

    def fit_knots(knots: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        basis = np.stack([np.interp(positions, knots, row) for row in np.eye(len(knots))], 1)
        colors = np.linalg.lstsq(basis * opacity, straight * opacity, rcond=None)[0]
        return colors, abs(to_premultiplied(basis @ colors) - profile).max(1)

    knots = positions[[0, -1]]
    colors, errors = fit_knots(knots)
    # A bin that contains a stop has the average of both slopes, so one bin for each is excused.
    while np.sort(errors)[1 - len(knots)] > tolerance and len(knots) < min(
        _MAX_STOP_COUNT, len(positions)
    ):
        chords = np.stack([np.interp(knots, positions, channel) for channel in straight.T])
        deviations = straight - np.stack([np.interp(positions, knots, c) for c in chords], 1)
        split = positions[(abs(deviations) * opacity).max(1).argmax()]
        if split in knots:
            break
        knots = np.sort(np.append(knots, split))
        # A stop generally lies between two bins.
        for scale, index in product((1, 0.3, 0.1), range(1, len(knots) - 1)):
            span = scale * min(
                2 * np.diff(positions).mean(), np.diff(knots)[index - 1 : index + 1].min() / 2
            )
            trials = [knots + (knots == knots[index]) * s for s in np.linspace(-span, span, 5)]
            knots = min(trials, key=lambda trial: (fit_knots(trial)[1] ** 2).sum())
        colors, errors = fit_knots(knots)
    return knots, colors


def quantize_colors(colors: Colors, tolerance: float, max_count: int) -> Colors:
    """float32[k, 4]: the centers of clusters that span at most 2 * `tolerance` levels each.

    The widest cluster is halved along its widest channel, up to `max_count` clusters.
    """

    def describe_cluster(cluster: Colors) -> tuple[float, Colors, NDArray[np.bool_]]:
        lower, upper = np.percentile(cluster, [1, 99], axis=0)
        channel = (upper - lower).argmax()
        is_upper = cluster[:, channel] > (lower[channel] + upper[channel]) / 2
        return (upper - lower)[channel], cluster, is_upper

    clusters = [describe_cluster(colors)]
    while len(clusters) < max_count and clusters[-1][0] > 2 * tolerance:
        _, cluster, is_upper = clusters.pop()
        clusters += [describe_cluster(cluster[is_upper]), describe_cluster(cluster[~is_upper])]
        clusters.sort(key=lambda description: description[0])
    return np.array([np.median(cluster, 0) for _, cluster, _ in clusters], np.float32)


def find_nearest_colors(colors: NDArray[np.generic], centers: Colors) -> NDArray[np.intp]:
    """The index into `centers` of the nearest to each of `colors`, which is [..., 4]."""
    return ((centers**2).sum(1) - 2 * colors.astype(np.float32) @ centers.T).argmin(-1)
