"""Palette recovery from the interiors of regions, where pixels are not mixtures."""

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.components import NotFlatError, Window, iter_components
from treediff.fitting.artwork.paints import (
    Samples,
    find_nearest_colors,
    fit_gradient,
    measure_paint_error,
    quantize_colors,
    to_color,
    to_premultiplied,
)
from treediff.fitting.artwork.quality import (
    Pixels,
    Quality,
    create_square,
    dilate_mask,
    erode_mask,
    measure_curvature,
    measure_range,
    reduce_channels,
)
from treediff.geometry import Color, Paint

UNLABELED = -1
MAX_PAINT_COUNT = 128
_MAX_SAMPLE_COUNT = 3000  # for each interior
_MAX_DILUTED_AREA = 40  # px
_MIN_GRADIENT_AREA = 30  # px
_BAND_TOLERANCE = 7  # levels: the error of flat bands in place of a nonlinear gradient
_MAX_BAND_COUNT = 16
_MAX_UNEVEN_FRACTION = 0.45  # of a noisy image


class Palette:
    """The paints found so far. Similar colors share an entry."""

    def __init__(self) -> None:
        self.paints: list[Paint] = []

    def append_paint(self, paint: Paint) -> int:
        if len(self.paints) == MAX_PAINT_COUNT:
            raise NotFlatError(f"it has more than {MAX_PAINT_COUNT} colors")
        self.paints.append(paint)
        return len(self.paints) - 1

    def add_color(self, color: NDArray[np.floating], tolerance: float) -> int:
        """The index of a flat paint within `tolerance` levels of the premultiplied `color`."""
        distances = [
            abs(to_premultiplied(paint) - color).max() if isinstance(paint, Color) else np.inf
            for paint in self.paints
        ]
        if min(distances, default=np.inf) <= tolerance:
            return int(np.argmin(distances))
        return self.append_paint(to_color(color))


def recover_palette(pixels: Pixels, quality: Quality) -> tuple[Palette, NDArray[np.int16]]:
    """The palette, and int16[height, width]: each interior pixel's paint, or `UNLABELED`."""
    if quality.is_clean:
        is_interior = _find_smooth_blocks(pixels)
    else:
        pixels = np.asarray(cv2.medianBlur(pixels, 5 if quality.noise > 6 else 3), np.uint8)
        is_interior = measure_range(pixels, 3) <= 5 + 0.6 * quality.noise
        is_interior = erode_mask(is_interior, 3)
    palette, labels = Palette(), np.full(pixels.shape[:2], UNLABELED, np.int16)
    gradient_samples: dict[int, Samples] = {}
    uneven_area = is_interior.size - np.count_nonzero(is_interior)
    interiors = [(*component, False) for component in iter_components(is_interior)]
    for window, mask, is_remainder in interiors:
        area = int(np.count_nonzero(mask))
        if quality.is_clean and not is_remainder:
            window, mask = _expand_blocks(window, mask, labels.shape)
            if area < _MAX_DILUTED_AREA and _is_diluted(pixels, window, mask):
                continue
        elif area < 4 + quality.noise:
            continue
        samples = _sample_pixels(pixels, window, mask, area)
        if (label := _assign_paint(samples, area, quality, palette, gradient_samples)) is not None:
            labels[window][mask] = label
            continue
        # A gradient that fades into a flat color has no edge toward it.
        tolerance = 1 + 0.3 * quality.noise
        if not is_remainder and (color := _find_dominant_color(samples, tolerance)) is not None:
            is_flat = mask & (cv2.inRange(pixels[window], color - tolerance, color + tolerance) > 0)
            labels[window][is_flat] = palette.add_color(color, 1 + tolerance)
            remainder = np.zeros_like(is_interior)
            remainder[window] = erode_mask(mask & ~is_flat, 3)
            interiors += [(*component, True) for component in iter_components(remainder)]
            continue
        uneven_area += area
        centers = quantize_colors(samples.colors, _BAND_TOLERANCE + quality.noise, _MAX_BAND_COUNT)
        if len(centers) == 1:
            centers = quantize_colors(samples.colors, 1 + quality.noise, 3)
        band_labels = np.array([palette.add_color(center, 2) for center in centers])
        smoothed = cv2.blur(pixels[window], (3, 3)) if quality.noise else pixels[window]
        labels[window][mask] = band_labels[find_nearest_colors(smoothed[mask], centers)]
    if quality.noise and uneven_area > max(_MAX_UNEVEN_FRACTION * labels.size, 128**2):
        raise NotFlatError(f"{uneven_area / labels.size:.0%} of its pixels are texture or shading")
    return palette, labels


def _expand_blocks(
    window: Window, mask: NDArray[np.bool_], shape: tuple[int, ...]
) -> tuple[Window, NDArray[np.bool_]]:
    """From the first pixel of each 2 x 2 block to all four."""
    height, width = (
        min(span.stop + 1, size) - span.start for span, size in zip(window, shape, strict=True)
    )
    rows, columns = window
    expanded = dilate_mask(np.pad(mask, (0, 1)), 2)[:height, :width]
    return np.s_[rows.start : rows.start + height, columns.start : columns.start + width], expanded


def _sample_pixels(pixels: Pixels, window: Window, mask: NDArray[np.bool_], area: int) -> Samples:
    stride = max(int(np.sqrt(area / _MAX_SAMPLE_COUNT)), 1)
    rows, columns = np.nonzero(mask[::stride, ::stride])
    if len(rows) < _MAX_SAMPLE_COUNT // 8:
        stride, (rows, columns) = 1, np.nonzero(mask)
    rows, columns = window[0].start + stride * rows, window[1].start + stride * columns
    return Samples(columns + 0.5 + 1j * (rows + 0.5), pixels[rows, columns].astype(np.float32))


def _find_dominant_color(samples: Samples, tolerance: float) -> NDArray[np.float64] | None:
    """The most frequent color, if a quarter of the samples are within `tolerance` levels of it."""
    colors, counts = np.unique(samples.colors, axis=0, return_counts=True)
    color = colors[counts.argmax()].astype(float)
    return color if (abs(samples.colors - color).max(1) <= tolerance).mean() >= 0.25 else None


def _find_smooth_blocks(pixels: Pixels) -> NDArray[np.bool_]:
    """Whether the 2 x 2 block that starts at each pixel is constant or on a linear ramp."""
    kernel, anchor = create_square(2), (0, 0)
    ranges = reduce_channels(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, kernel, anchor=anchor))
    curvatures = cv2.dilate(measure_curvature(pixels), kernel, anchor=anchor)
    is_smooth = (ranges <= 1) | ((curvatures <= 2) & (ranges <= 24))
    if min(is_smooth.shape) > 1:
        is_smooth[-1], is_smooth[:, -1] = False, False
    return is_smooth


def _is_diluted(pixels: Pixels, window: Window, mask: NDArray[np.bool_]) -> bool:
    """Whether a two-pixel strip has a color between those of two pixels beside it.

    A line narrower than 2 px leaves such a strip wherever it straddles two rows evenly.
    """
    if min(mask.shape) > 2:
        return False
    rows, columns = (slice(max(span.start - 2, 0), span.stop + 2) for span in window)
    differences = pixels[rows, columns].reshape(-1, 4) - pixels[window][mask].mean(0)
    lengths = np.linalg.norm(differences, axis=1)
    directions = differences[lengths > 12] / lengths[lengths > 12, None]
    return bool((directions @ directions.T < -0.995).any())


def _assign_paint(
    samples: Samples,
    area: int,
    quality: Quality,
    palette: Palette,
    gradient_samples: dict[int, Samples],
) -> int | None:
    """The palette index of the paint of one interior, or None if no single paint fits it."""
    median = np.median(samples.colors, 0)
    tolerance = 2.5 if quality.is_clean else 5 + 0.8 * quality.noise
    # Compression shifts the color of a small region toward its surroundings.
    merge_tolerance = 2 if quality.is_clean else 3 + quality.noise * (0.4 + 14 / np.sqrt(area + 20))
    flat_error = measure_paint_error(to_color(median), samples, 98 if quality.is_clean else 90)
    if flat_error > 1:
        for index in gradient_samples:
            if measure_paint_error(palette.paints[index], samples) <= tolerance:
                return index
    if flat_error <= max(tolerance, merge_tolerance):
        return palette.add_color(median, merge_tolerance)
    for index, previous in list(gradient_samples.items())[-3:]:
        joint = Samples(*map(np.concatenate, zip(previous, samples, strict=True)))  # type: ignore[arg-type]
        gradient = fit_gradient(joint, tolerance + 1)
        if gradient and measure_paint_error(gradient, samples) <= tolerance + 1:
            step = len(joint.points) // (2 * _MAX_SAMPLE_COUNT) + 1
            gradient_samples[index] = Samples(joint.points[::step], joint.colors[::step])
            palette.paints[index] = gradient
            return index
    if area < _MIN_GRADIENT_AREA:
        return palette.add_color(median, flat_error)
    # Flat colors that differ too little to have an edge between them are not a gradient.
    centers = quantize_colors(samples.colors, 1, 3)
    errors = abs(centers[find_nearest_colors(samples.colors, centers)] - samples.colors).max(1)
    gradient = fit_gradient(samples, tolerance + 2)
    if gradient and measure_paint_error(gradient, samples, 75) < np.percentile(errors, 75):
        gradient_samples[len(palette.paints)] = samples
        return palette.append_paint(gradient)
    return None
