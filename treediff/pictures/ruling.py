"""Finds and removes the printed lines of ruled and squared paper."""

import cv2
import numpy as np

from treediff.pictures.decoding import Array

MAX_SLOPE = 0.5
SAMPLE_COUNT = 40
"""The number of columns at which each candidate line is tested."""
MIN_SUPPORT = 0.85
MAX_RULE_WIDTH = 0.025
MAX_RULE_DARKNESS = 0.7
"""As a fraction of the pen's darkness."""
MIN_DARK_RULE_COUNT = 5
"""This many lines from edge to edge are ruling even if they are as dark as the pen."""

Rule = tuple[Array, Array]
"""The rows and columns of a line's pixels."""


def remove_ruling(darkness: Array, noise_floor: float, sheet: Array, min_count: int) -> Array:
    """Remove thin straight lines that cross the whole `sheet` from float32[h, w] `darkness`.

    With fewer than `min_count` parallel lines, the result is `darkness` itself.
    """
    width = 2 * round(MAX_RULE_WIDTH * max(darkness.shape) / 2) + 1
    horizontal = _find_rules(darkness, noise_floor, sheet, width)
    vertical = _find_rules(darkness.T, noise_floor, sheet.T, width)
    count = max(len(horizontal), len(vertical))
    if count < min_count:
        return darkness
    cleaned = _erase_rules(_erase_rules(darkness, horizontal, width).T, vertical, width).T
    levels = [np.median(darkness[rule]) for rule in horizontal]
    levels += [np.median(darkness.T[rule]) for rule in vertical]
    is_ruling = (
        count >= MIN_DARK_RULE_COUNT or np.median(levels) < MAX_RULE_DARKNESS * cleaned.max()
    )
    return np.ascontiguousarray(cleaned) if is_ruling else darkness


def _filter_columns(values: Array, operation: int, length: int) -> Array:
    """A morphological `operation` along each column."""
    return cv2.morphologyEx(values, operation, np.ones((length, 1), np.uint8))


def _find_rules(darkness: Array, noise_floor: float, sheet: Array, width: int) -> list[Rule]:
    """The nearly horizontal rules. Perspective gives each its own slope."""
    height, length = darkness.shape
    if min(height, length) < SAMPLE_COUNT:
        return []
    columns = np.linspace(1, length - 2, SAMPLE_COUNT).astype(int)
    strips = cv2.blur(darkness, (width, 1))[:, columns]
    ridges = _filter_columns(strips, cv2.MORPH_TOPHAT, width)
    slack = 1 + length // 400
    is_ridge = _filter_columns(ridges, cv2.MORPH_DILATE, 2 * slack + 1) > noise_floor
    # A rule reaches the edge of the sheet, which a long pen stroke does not.
    on_sheet = sheet[:, columns]
    is_outer = on_sheet & (on_sheet.cumsum(1) <= 2)
    if not (is_ridge & is_outer).any():
        return []

    padding = int(MAX_SLOPE * length / 2) + 1
    slopes = np.arange(-MAX_SLOPE, MAX_SLOPE, 2 * slack / length)
    rises = np.rint(slopes[:, None] * (columns - length / 2)).astype(int) + padding

    def sample_lines(values: Array) -> Array:
        """[slope, sample, padding + row at the middle]: the values along each line."""
        padded = np.pad(values.T, ((0, 0), (2 * padding, 2 * padding)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, height + 2 * padding, axis=1)
        return windows[np.arange(SAMPLE_COUNT), rises]

    is_visible = sample_lines(on_sheet)
    hits = sample_lines(is_ridge & on_sheet)
    is_rule = hits.sum(1, dtype=np.uint8) >= SAMPLE_COUNT / 4
    # A broad stroke hides the rule beneath it.
    hits |= sample_lines((strips > darkness.max() / 3) & on_sheet)
    is_rule &= hits.sum(1, dtype=np.uint8) >= MIN_SUPPORT * is_visible.sum(1, dtype=np.uint8)
    slope_indices, rows = np.nonzero(is_rule)
    hits, is_visible = hits[slope_indices, :, rows], is_visible[slope_indices, :, rows]
    for order in (slice(None), slice(None, None, -1)):
        is_end = is_visible[:, order].cumsum(1) <= 2
        is_rule[slope_indices, rows] &= (hits[:, order] & is_end).any(1)
    if not is_rule.any():
        return []
    strengths = sample_lines(ridges).sum(1) * is_rule
    best = strengths.max(0)[:, None]
    peaks = np.flatnonzero((best > 0) & (best == _filter_columns(best, cv2.MORPH_DILATE, width)))
    rules = []
    for row in peaks[np.diff(peaks, prepend=-width) > width // 2]:
        line_rows = row - 2 * padding + rises[strengths[:, row].argmax()]
        curve = _fit_ridge(ridges, line_rows, columns, 2 * slack)
        rows = np.rint(curve(np.arange(length))).astype(int)
        inside = np.flatnonzero((rows >= 0) & (rows < height))
        if len(inside):
            rules.append((rows[inside], inside))
    return rules


def _fit_ridge(ridges: Array, rows: Array, columns: Array, radius: int) -> np.poly1d:
    """A parabola through the ridge within `radius` of a line, since paper and lenses bend it."""
    nearby = rows + np.arange(-radius, radius + 1)[:, None]
    values = ridges[nearby.clip(0, len(ridges) - 1), np.arange(SAMPLE_COUNT)]
    values = values * ((nearby >= 0) & (nearby < len(ridges)))
    peak_rows = rows - radius + values.argmax(0)
    # Each column counts once however dark it is, and reweighting rejects the pen's crossings.
    prior_weights = (values.max(0) > 0) + 1e-3
    weights = prior_weights
    for _ in range(3):
        curve = np.poly1d(np.polyfit(columns, peak_rows, 2, w=weights))
        weights = prior_weights / (1 + (curve(columns) - peak_rows) ** 2)
    return curve


def _erase_rules(darkness: Array, rules: list[Rule], width: int) -> Array:
    """Near each rule, keep what is darker than the rule or crosses it."""
    if not rules:
        return darkness
    # Each rule's profile is widened by a pixel, since it is never quite straight.
    widened = _filter_columns(darkness, cv2.MORPH_DILATE, 3)
    offsets = np.arange(-(width // 2), width // 2 + 1)[:, None]
    printed = np.zeros_like(darkness)
    for rows, columns in rules:
        band = (rows + offsets).clip(0, len(darkness) - 1), columns
        printed[band] = np.maximum(printed[band], np.median(widened[band], 1, keepdims=True))
    crossings = _filter_columns(darkness, cv2.MORPH_OPEN, width)
    # Pen and print each absorb a fraction of the light, so the print is divided out.
    return np.maximum(crossings, (darkness - printed) / np.maximum(1 - printed, 0.5))
