"""Finds a sheet of paper in a photo, and removes its perspective."""

import cv2
import numpy as np

from treediff.errors import PictureError
from treediff.pictures import raster
from treediff.pictures.background import find_smooth_pixels
from treediff.pictures.decoding import Array

SEARCH_SIDE = 400
MIN_AREA_FRACTION = 0.05
MIN_EDGE_SUPPORT = 0.55
MIN_EDGE_CONTRAST = 3.0
SIDE_SAMPLE_COUNT = 120
MAX_ASPECT_MISMATCH = 0.02
"""For a scan of exactly the sheet."""
MAX_PERSPECTIVE_ASPECT_ERROR = 1.5
MARGIN_MM = 1.5
"""The rim of the rectified sheet, which shows its edge and its shadow, is painted over."""


def rectify_sheet(pixels: Array, size_mm: tuple[float, float]) -> tuple[Array, float]:
    """The sheet in opaque uint8 `pixels` as seen from above, and its millimeters per pixel.

    `size_mm` is the shorter and the longer side. The sheet keeps its orientation in the picture.
    """
    corners = _find_corners(pixels)
    aspect = size_mm[1] / size_mm[0]
    if corners is None:
        if abs(max(pixels.shape[:2]) / min(pixels.shape[:2]) / aspect - 1) < MAX_ASPECT_MISMATCH:
            return pixels, size_mm[1] / max(pixels.shape[:2])
        raise PictureError(
            f"no sheet of {size_mm[0]:g} x {size_mm[1]:g} mm was found: "
            "all four of its edges must be visible against a darker surface"
        )
    top, right, bottom, left = np.hypot(*(np.roll(corners, -1, axis=0) - corners).T)
    seen_aspect = (top + bottom) / (left + right)
    width_mm, height_mm = size_mm[::-1] if seen_aspect > 1 else size_mm
    if abs(np.log(seen_aspect * height_mm / width_mm)) > np.log(MAX_PERSPECTIVE_ASPECT_ERROR):
        ratio = max(seen_aspect, 1 / seen_aspect)
        raise PictureError(
            f"the sheet in the picture has sides in the ratio {ratio:.2f}, "
            f"which contradicts {size_mm[0]:g} x {size_mm[1]:g} mm"
        )
    pixels_per_mm = (top + right + bottom + left) / (2 * (width_mm + height_mm))
    width, height = width_mm * pixels_per_mm, height_mm * pixels_per_mm
    targets = np.array([(0, 0), (width, 0), (width, height), (0, height)])
    # OpenCV puts the center of the first pixel at 0.
    homography = cv2.getPerspectiveTransform(
        (corners - 0.5).astype(np.float32), (targets - 0.5).astype(np.float32)
    )
    size = max(1, round(width)), max(1, round(height))
    rectified = cv2.warpPerspective(pixels, homography, size, borderMode=cv2.BORDER_REPLICATE)
    margin = min(round(MARGIN_MM * pixels_per_mm) + 2, min(size) // 8)
    inner = raster.crop(rectified, (margin, margin, size[0] - margin, size[1] - margin))
    page = cv2.copyMakeBorder(inner, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return np.atleast_3d(page), float(1 / pixels_per_mm)


def _find_corners(pixels: Array) -> Array | None:
    """float64[4, 2]: the corners of the largest light quadrilateral, clockwise from top left."""
    stride = max(1, max(pixels.shape[:2]) // (3 * SEARCH_SIDE))
    coarse = raster.shrink_to_side(pixels[::stride, ::stride], SEARCH_SIDE)
    scales = np.divide(pixels.shape[:2], coarse.shape[:2])[::-1]
    # Paper is light in every channel, and wood or cloth rarely is.
    whiteness = 255 - raster.compute_channel_maximum(255 - coarse)
    masks = [
        raster.apply_opening(whiteness > raster.compute_otsu_threshold(whiteness)),
        find_smooth_pixels(coarse.astype(np.float32)),
        raster.compute_local_range(cv2.GaussianBlur(whiteness, (0, 0), 0.8)) <= 4,
    ]
    gray = raster.convert_to_gray(pixels)
    candidates = []
    for mask in masks:
        regions = raster.find_components(mask, 4)
        for index in np.argsort(-regions.areas)[:3]:
            vertices = raster.find_convex_hull(regions.labels == index + 1)
            if len(vertices) >= 4 and cv2.contourArea(vertices) > MIN_AREA_FRACTION * mask.size:
                quadrilateral = cv2.approxPolyN(vertices[:, None].astype(np.float32), 4)
                corners = _order_corners((quadrilateral.reshape(4, 2) + 0.5) * scales)
                candidates.append(corners)
    for corners in sorted(candidates, key=lambda c: -cv2.contourArea(c.astype(np.float32))):
        refined = _refine_corners(gray, corners, 5 * scales[0] + 2)
        if refined is not None:
            return refined
    return None


def _order_corners(corners: Array) -> Array:
    offsets = (corners - corners.mean(0)) @ np.array([1, 1j])
    clockwise = corners[np.argsort(np.angle(offsets))]
    sides = np.roll(clockwise, -1, axis=0) - clockwise
    return np.roll(clockwise, -int(np.argmax(sides[:, 0] / np.hypot(*sides.T))), axis=0)


def _refine_corners(gray: Array, corners: Array, radius: float) -> Array | None:
    """Intersect lines fitted to the four edges, each within `radius` pixels of its estimate."""
    lines = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        line = _fit_edge(gray, start, end, radius)
        if line is None:
            return None
        lines.append(line)
    intersections = np.cross(np.roll(lines, 1, axis=0), lines)
    if np.abs(intersections[:, 2]).min() < 0.3:  # the sine of a corner's angle
        return None
    return np.asarray(intersections[:, :2] / intersections[:, 2:])


def _fit_edge(gray: Array, start: Array, end: Array, radius: float) -> Array | None:
    """The line (a, b, c), with ax + by + c = 0, along which brightness rises into the sheet."""
    length = float(np.hypot(*(end - start)))
    tangent = (end - start) / length
    inward = np.array([-tangent[1], tangent[0]])
    anchors = start + np.linspace(0.04, 0.96, SIDE_SAMPLE_COUNT)[:, None] * (end - start)
    offsets = np.arange(-round(radius) - 4, round(radius) + 5)
    profiles = np.mean(
        [
            raster.sample_bilinear(
                gray, (anchors + shift * tangent)[:, None] + np.outer(offsets, inward)
            )
            for shift in (-3, -1, 1, 3)
        ],
        axis=0,
    )
    slopes = np.gradient(profiles, axis=1)
    peaks = slopes[:, 4:-4].argmax(1) + 4
    window = peaks[:, None] + np.arange(-3, 4)
    weights = np.take_along_axis(slopes, window, axis=1).clip(0)
    rises = weights.sum(1)
    positions = (weights**2 * offsets[window]).sum(1) / np.maximum((weights**2).sum(1), 1e-9)
    points = (anchors + positions[:, None] * inward)[rises > MIN_EDGE_CONTRAST]
    if len(points) < MIN_EDGE_SUPPORT * SIDE_SAMPLE_COUNT / 2:
        return None
    # Paper curls and lenses distort, so the tolerance grows with the side.
    tolerance = max(1.5, 0.002 * length)
    inliers = points
    for method in (cv2.DIST_L1, cv2.DIST_HUBER):
        dx, dy, x, y = cv2.fitLine(inliers.astype(np.float32), method, 0, 1e-3, 1e-5).ravel()
        line = np.array([-dy, dx, dy * x - dx * y], float)
        inliers = points[np.abs(points @ line[:2] + line[2]) < tolerance]
        is_inside = ((anchors >= 0) & (anchors <= gray.shape[::-1])).all(1)
        if len(inliers) < MIN_EDGE_SUPPORT * max(is_inside.sum(), SIDE_SAMPLE_COUNT / 2):
            return None
    return line
