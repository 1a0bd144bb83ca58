"""Checking a painted scene against the pixels of a color image, at full resolution."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.quality import (
    SEAM_ERROR,
    Pixels,
    Quality,
    create_square,
    estimate_local_noise,
    estimate_quality,
    is_border_sliver,
    measure_range,
    premultiply_alpha,
    reduce_channels,
)
from treediff.geometry import Scene
from treediff.pictures.measurement import Measurement
from treediff.rendering.scene_raster import rasterize_scene
from treediff.verification.record import MissingFeature, Verification

_COLOR_TOLERANCE = 6  # levels of 255, in a lossless image
_MAX_COLOR_TOLERANCE = 28  # levels, however noisy the image is
_MIN_EDGE_CONTRAST = 48  # levels: a fainter edge has no reliable sub-pixel position
_MIN_FEATURE_ERROR = 48  # levels beyond the tolerance, summed over a feature's pixels
_MAX_FEATURE_COUNT = 50
_MAX_SAMPLED_SIDE = 256  # px


def verify_colors(scene: Scene, measurement: Measurement) -> Verification:
    """Whether `scene` has every color region of `measurement.rgba`, with edges within tolerance.

    A pixel is wrong if its color in one image is outside the range of colors that the other has
    within `measurement.tolerance` of it. The test runs both ways, so extra shapes count too.
    """
    assert measurement.rgba is not None, "verify_colors needs measurement.rgba"
    if measurement.kind == "photograph":
        return _verify_photograph(scene, measurement.rgba)
    expected = premultiply_alpha(_close_alpha_seams(measurement.rgba))
    actual = premultiply_alpha(rasterize_scene(scene, expected.shape[1], expected.shape[0]))
    quality = estimate_quality(expected, measurement.is_lossy)
    noise = estimate_local_noise(expected, quality)
    if quality.blur:
        actual = _blur_pixels(actual, quality.blur)
    if quality.noise:
        expected, actual = _blur_pixels(expected, 0.8), _blur_pixels(actual, 0.8)
    base_tolerance = _COLOR_TOLERANCE + (0 if quality.is_clean else 3 + 2 * quality.blur)
    color_tolerance = np.minimum(
        cv2.convertScaleAbs(noise, alpha=1.5, beta=base_tolerance), _MAX_COLOR_TOLERANCE
    )
    radius = max(int(measurement.tolerance), 1)
    absent = _measure_excess(expected, actual, radius, color_tolerance, quality)
    extra = _measure_excess(actual, expected, radius, color_tolerance, quality)
    excess = np.maximum(absent, extra)
    rows, columns, displacements = _measure_displacements(expected, actual, quality)
    is_displaced = displacements > measurement.tolerance
    is_outside_range = excess > 0
    excess[rows[is_displaced], columns[is_displaced]] = 255
    features = _list_features(excess, expected, actual, quality)
    # A wide error is as deep as its wrong pixels, beyond the radius that was searched.
    max_width = _measure_width(is_outside_range) + radius / 2 if features else 0.0
    is_different = reduce_channels(cv2.absdiff(expected, actual)) > np.maximum(color_tolerance, 16)
    return Verification(
        solved=not features,
        score=1 - float(is_different.mean()),
        max_error=max(float(displacements.max(initial=0)), max_width),
        missing=features,
    )


def _verify_photograph(scene: Scene, rgba: NDArray[np.uint8]) -> Verification:
    """A photograph is never solved, so a subsample of its pixels is enough for the score."""
    height, width = rgba.shape[:2]
    stride = max(height, width) // _MAX_SAMPLED_SIDE + 1
    sampled = np.ascontiguousarray(rgba[::stride, ::stride])
    verification = verify_colors(
        scene, Measurement(kind="artwork", size=(sampled.shape[1], sampled.shape[0]), rgba=sampled)
    )
    return Verification(
        solved=False,
        score=verification.score,
        max_error=stride * verification.max_error,
        missing=(MissingFeature("region", 0, 0, width, height),),
    )


def _blur_pixels(pixels: Pixels, sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.uint8)


def _close_alpha_seams(rgba: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Make opaque the hairlines that a renderer leaves between abutting shapes."""
    alpha = np.ascontiguousarray(rgba[..., 3])
    is_seam = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, create_square(3)) == 255
    is_seam &= (alpha < 255) & (alpha > 255 - SEAM_ERROR)
    if is_seam.any():
        rgba = rgba.copy()
        rgba[is_seam, 3] = 255
    return rgba


def _measure_excess(
    pixels: Pixels,
    reference: Pixels,
    radius: int,
    color_tolerance: NDArray[np.uint8],
    quality: Quality,
) -> NDArray[np.uint8]:
    """The levels by which each pixel lies outside the colors of `reference` within `radius` px."""
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    excess = reduce_channels(cv2.subtract(pixels, cv2.dilate(reference, kernel)))
    excess = np.maximum(excess, reduce_channels(cv2.subtract(cv2.erode(reference, kernel), pixels)))
    # An edge pixel may hold a seam. Near an edge there is ringing, and the faint tip of a wedge.
    contrast = measure_range(reference, 3)
    nearby_contrast = cv2.dilate(contrast, create_square(5 if quality.is_clean else 9))
    allowance = np.clip(nearby_contrast // 3, color_tolerance, int(SEAM_ERROR))
    allowance[contrast > 2 * color_tolerance] = int(SEAM_ERROR)
    allowance[[0, -1]] = allowance[:, [0, -1]] = int(SEAM_ERROR)  # the page's edge is an edge too
    return np.asarray(cv2.subtract(excess, allowance), np.uint8)


def _measure_displacements(
    expected: Pixels, actual: Pixels, quality: Quality
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The rows and columns of the pixels on edges, and the edge's displacement at each in px.

    Displacing a blurred step changes the pixel midway by a known fraction of the contrast.
    """
    contrast = np.minimum(measure_range(expected, 7), measure_range(actual, 7))
    contrast[[0, -1]] = contrast[:, [0, -1]] = 0
    rows, columns = np.nonzero(contrast >= _MIN_EDGE_CONTRAST)
    first, second = (
        cv2.GaussianBlur(pixels, (7, 7), 1, borderType=cv2.BORDER_CONSTANT)[rows, columns].astype(
            np.int16
        )
        for pixels in (expected, actual)
    )
    difference = abs(first - second)
    error = np.maximum(difference.max(1, initial=0) - 2.0 * quality.noise, 0)
    sigma = math.sqrt(1.08 + quality.blur**2 + 0.64 * bool(quality.noise))
    distances = np.linspace(0, 4, 17)
    fractions = [math.erf(distance / sigma / math.sqrt(8)) for distance in distances]
    return rows, columns, np.interp(error / contrast[rows, columns], fractions, distances)


def _measure_width(mask: NDArray[np.bool_]) -> float:
    """The side in px of the largest square in `mask`."""
    depths = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_C, 3)
    return max(2 * float(depths.max()) - 1, 0)


def _list_features(
    excess: NDArray[np.uint8],
    expected: Pixels,
    actual: Pixels,
    quality: Quality,
) -> tuple[MissingFeature, ...]:
    """The largest groups of pixels that have an `excess`."""
    if not (is_wrong := excess > 0).any():
        return ()
    count, components, stats, _ = cv2.connectedComponentsWithStats(is_wrong.view(np.uint8))
    errors = np.bincount(components[is_wrong].astype(np.intp), excess[is_wrong], count)
    is_significant = errors >= _MIN_FEATURE_ERROR + 10 * quality.noise
    is_significant |= stats[:, cv2.CC_STAT_AREA] >= (16 if quality.is_clean else 128)
    is_significant[0] = False
    features = []
    largest = np.argsort(-errors * is_significant, kind="stable")[: is_significant.sum()]
    for index in largest[:_MAX_FEATURE_COUNT]:
        x, y, width, height, _ = stats[index].tolist()
        window = np.s_[y : y + height, x : x + width]
        member = components[window] == index
        rows, columns = np.nonzero(member)
        if is_border_sliver(rows + y, columns + x, components.shape):
            continue

        stride = min(width, height) // _MAX_SAMPLED_SIDE + 1
        surroundings = np.s_[
            max(y - 3, 0) : y + height + 3 : stride, max(x - 3, 0) : x + width + 3 : stride
        ]
        expected_span, actual_span = (
            int(np.ptp(pixels[surroundings], axis=(0, 1)).max()) for pixels in (expected, actual)
        )
        if actual_span > 2 * expected_span:
            kind = "extra"
        else:
            kind = (
                "edge"
                if _measure_width(member) < 5 and expected_span <= 2 * actual_span
                else "region"
            )
        features.append(MissingFeature(kind, x, y, width, height))
    return tuple(features)
