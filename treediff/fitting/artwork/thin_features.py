"""Lines and dots that are too thin to have an interior."""

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.components import iter_components
from treediff.fitting.artwork.mixtures import Mixtures, get_metric
from treediff.fitting.artwork.paints import evaluate_palette
from treediff.fitting.artwork.palette import (
    Palette,
)
from treediff.fitting.artwork.quality import (
    SEAM_ERROR,
    Pixels,
    Quality,
    dilate_mask,
    estimate_local_noise,
)

_MIN_CONTRAST = 14  # levels, without noise
_MIN_DETAIL_AREA = 6  # px


def compute_thresholds(pixels: Pixels, quality: Quality) -> NDArray[np.uint8]:
    """uint8[height, width]: the residual in levels beyond which a pixel belongs to a feature."""
    gain = 2.5 + 10 / max(quality.noise, 2)
    offset = _MIN_CONTRAST + (10 if quality.blur and not quality.noise else 0)
    return np.asarray(
        cv2.convertScaleAbs(estimate_local_noise(pixels, quality), alpha=gain, beta=offset),
        np.uint8,
    )


def find_thin_details(
    pixels: Pixels, thresholds: NDArray[np.uint8], quality: Quality
) -> NDArray[np.bool_]:
    """The vicinity of the lines and dots of a lossy image that a median filter would erase."""
    luma = cv2.transform(pixels, get_metric(quality).T[:1] / 1.75)
    contrast = cv2.convertScaleAbs(cv2.absdiff(luma, cv2.medianBlur(luma, 7)), alpha=1.75)
    _, components, stats, _ = cv2.connectedComponentsWithStats(
        (contrast > thresholds).view(np.uint8)
    )
    is_detail = stats[:, cv2.CC_STAT_AREA] >= _MIN_DETAIL_AREA
    is_detail[0] = False
    return dilate_mask(is_detail[np.asarray(components, np.int32)], 3)


def label_thin_features(
    pixels: Pixels,
    labels: NDArray[np.int16],
    mixtures: Mixtures,
    palette: Palette,
    thresholds: NDArray[np.uint8],
    quality: Quality,
) -> bool:
    """Label the lines and dots that have no interior. Returns whether any pixel was labeled.

    Their pixels are those that no mixture of the nearby paints explains.
    """
    observed = pixels[mixtures.rows, mixtures.columns].astype(np.float32)
    thresholds = thresholds[mixtures.rows, mixtures.columns]
    # A seam leaks the ground: through alpha anywhere, or as any color between two paints.
    is_between = (mixtures.labels[:, 1] >= 0) & (mixtures.weights.max(1) < 0.97)
    is_opaque = mixtures.predictions[:, 3] > 254
    is_seam = is_opaque & (observed[:, 3] < 254) & (observed[:, 3] > 255 - SEAM_ERROR)
    is_seam |= is_between & (abs(observed - mixtures.predictions).max(1) < SEAM_ERROR)
    is_unexplained = (mixtures.residuals > thresholds) & ~(is_seam & (mixtures.labels[:, 0] >= 0))
    if not is_unexplained.any():
        return False
    mask = np.zeros(labels.shape, bool)
    mask[mixtures.rows[is_unexplained], mixtures.columns[is_unexplained]] = True
    mixture_indices, metric = mixtures.create_index_map(labels.shape), get_metric(quality)
    is_changed = False
    components = [mixture_indices[window][member] for window, member in iter_components(mask)]
    for indices in sorted(components, key=len, reverse=True):
        residuals, threshold = (
            np.minimum(mixtures.residuals[indices], 1000),
            thresholds[indices].mean(),
        )
        if residuals.sum() < (5 if quality.is_clean else 8) * threshold:
            continue
        rows, columns = mixtures.rows[indices], mixtures.columns[indices]

        # The pixel that differs most from its surroundings is the least diluted.
        peak = np.argsort(residuals, kind="stable")[
            -1 - len(indices) // (200 if quality.is_clean else 20)
        ]
        points = np.array([columns[peak] + 0.5 + 1j * (rows[peak] + 0.5)])
        colors = evaluate_palette(palette.paints, np.arange(len(palette.paints))[None], points)[0]
        peak_color, nearby = observed[indices[peak]], mixtures.labels[indices[peak]]
        grounds = np.vstack([mixtures.predictions[indices[peak]], colors[nearby[nearby >= 0]]])
        grounds = grounds[:, None] if nearby[0] >= 0 else colors[:, None]
        fractions, errors = _project_colors(peak_color @ metric, grounds @ metric, colors @ metric)
        costs = (errors + threshold * (1 - fractions)).min(0, where=fractions > 0.3, initial=np.inf)
        costs[nearby[nearby >= 0]] = np.inf
        # Of two paints that explain it about equally, the one that occurs close by is likelier.
        row, column = rows[peak], columns[peak]
        vicinity = labels[max(row - 24, 0) : row + 24, max(column - 24, 0) : column + 24]
        costs -= 0.4 * threshold * np.isin(np.arange(len(costs)), vicinity)
        label = int(costs.argmin())
        if costs[label] > threshold:
            label = palette.add_color(peak_color, 2)
        color = colors[label] if label < len(colors) else peak_color
        fractions, errors = _project_colors(
            observed[indices] @ metric, mixtures.predictions[indices] @ metric, color @ metric
        )
        is_seed = (fractions >= (0.2 if quality.is_clean else 0.35)) & (errors < 0.4 * residuals)
        is_seed[peak] = True

        labels[rows[is_seed], columns[is_seed]] = label
        is_changed = True
    return is_changed


def _project_colors(
    colors: NDArray[np.floating], starts: NDArray[np.floating], ends: NDArray[np.floating]
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The fraction along each segment of the point nearest to `colors`, and its distance."""
    steps = ends - starts
    fractions = np.clip(((colors - starts) * steps).sum(-1) / ((steps**2).sum(-1) + 1e-6), 0, 1)
    return fractions, np.linalg.norm(starts + fractions[..., None] * steps - colors, axis=-1)


def label_ridges(labels: NDArray[np.int16], mixtures: Mixtures, min_weight: float) -> None:
    """Give a line that is too thin to dominate any pixel the pixels along its ridge."""
    indices, slots = np.nonzero((mixtures.weights >= min_weight) & (mixtures.weights <= 0.5))
    rows, columns = mixtures.rows[indices], mixtures.columns[indices]
    label, weight = mixtures.labels[indices, slots], mixtures.weights[indices, slots]
    mixture_indices = mixtures.create_index_map(labels.shape)

    def get_weights(row_step: int, column_step: int) -> NDArray[np.float32]:
        y = np.clip(rows + row_step, 0, labels.shape[0] - 1)
        x = np.clip(columns + column_step, 0, labels.shape[1] - 1)
        index = mixture_indices[y, x]
        mixed = (mixtures.weights[index] * (mixtures.labels[index] == label[:, None])).sum(1)
        is_off_page = (y != rows + row_step) | (x != columns + column_step)
        return np.where(is_off_page, 1, np.where(index >= 0, mixed, labels[y, x] == label))

    is_ridge = np.zeros(len(indices), bool)
    for row_step, column_step in ((0, 1), (1, 0)):
        before, after = get_weights(-row_step, -column_step), get_weights(row_step, column_step)
        is_peak = (weight >= before) & (weight > after) & (np.minimum(before, after) < weight / 3)
        is_ridge |= is_peak & (before + weight + after >= min_weight + 0.15)
    labels[rows[is_ridge], columns[is_ridge]] = label[is_ridge]
