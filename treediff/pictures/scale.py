"""Lengths with units, resolution tags, and the size of a pixel in millimeters."""

import math
import re

import cv2
import numpy as np

from treediff.errors import UsageError
from treediff.pictures.decoding import Array, Metadata
from treediff.pictures.measurement import Contour

MM_PER_INCH = 25.4
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": MM_PER_INCH, '"': MM_PER_INCH}
SHEET_SIZES = {
    "a3": (297.0, 420.0),
    "a4": (210.0, 297.0),
    "a5": (148.0, 210.0),
    "letter": (215.9, 279.4),
    "legal": (215.9, 355.6),
}
LENGTH_PATTERN = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([^\d\s.,]*)\s*")
MIN_SCANNER_DPI = 100
# Defaults of screenshots on dense displays, and of cameras whose EXIF block was removed.
NOMINAL_DPIS = (120, 144, 168, 180, 192, 216, 288, 350)
MAX_SIZE_MISMATCH = 0.03
"""The relative difference at which `width` and `height` contradict the picture."""
CHORD_COUNT = 40
MIN_ALIGNED_FRACTION = 0.2


def parse_length(name: str, value: str | float, default_unit: str = "mm") -> float:
    """Millimeters from a length such as 90, "90mm" or "3.5in". `name` is for error messages."""
    match = LENGTH_PATTERN.fullmatch(str(value).lower())
    if not match:
        raise UsageError(f"{name} must be a length such as 90mm or 3.5in, got {value!r}")
    unit = match[2] or default_unit
    if unit not in MM_PER_UNIT:
        raise UsageError(f"{name} has the unknown unit {unit!r} in {value!r}; use mm, cm, m or in")
    length = float(match[1]) * MM_PER_UNIT[unit]
    if not 0 < length < math.inf:
        raise UsageError(f"{name} must be finite and greater than 0, got {value!r}")
    return length


def parse_sheet_size(value: str) -> tuple[float, float]:
    """The shorter and longer side in millimeters, from a name, "200x300" or "8.5x11in"."""
    text = str(value).strip().lower()
    if text in SHEET_SIZES:
        return SHEET_SIZES[text]
    sides = re.split("[x×]", text)
    matches = [LENGTH_PATTERN.fullmatch(side) for side in sides]
    if len(sides) != 2 or not matches[0] or not matches[1]:
        names = ", ".join(SHEET_SIZES)
        raise UsageError(f"sheet must be one of {names}, or WxH such as 200x300mm, got {value!r}")
    lengths = [parse_length(f"sheet {value!r}", side, matches[1][2] or "mm") for side in sides]
    return min(lengths), max(lengths)


def get_scanner_dpi(metadata: Metadata) -> tuple[float, float] | None:
    """The resolution tag along x and y, unless it is a camera's or a screen's default."""
    if metadata.dpi is None or metadata.is_from_camera or not np.isfinite(metadata.dpi).all():
        return None
    # PNG and BMP store whole pixels per meter, which turns 300 into 299.9994.
    x, y = (round(dpi) if abs(dpi - round(dpi)) < 0.03 else dpi for dpi in metadata.dpi)
    if min(x, y) < MIN_SCANNER_DPI or max(x, y) > 4 * min(x, y) or x in NOMINAL_DPIS:
        return None
    return x, y


def measure_part_size(contours: tuple[Contour, ...]) -> tuple[float, float]:
    """Width and height in pixels, along the part's own axes."""
    points = np.concatenate([contour.points for contour in contours])
    rotated = (points @ np.array([1, 1j])) * np.exp(-1j * _estimate_skew(contours, points))
    return float(np.ptp(rotated.real)), float(np.ptp(rotated.imag))


def _estimate_skew(contours: tuple[Contour, ...], points: Array) -> float:
    """The angle of the part's axes in radians, within a quarter turn centered on 0."""
    span = max(4, round(np.ptp(points, axis=0).max() / CHORD_COUNT))
    loops = [contour.points @ np.array([1, 1j]) for contour in contours]
    chords = np.concatenate([np.roll(loop, -span) - loop for loop in loops])
    angles = np.angle(chords**4) / 4
    candidates = np.radians(np.arange(-45, 45, 0.5))
    inliers = np.cos(4 * (angles[:: 1 + len(angles) // 4000, None] - candidates)) > np.cos(0.07)
    support = inliers.mean(0)
    if support.max() >= MIN_ALIGNED_FRACTION:
        # A hexagon has several equally supported directions; the nearest to upright is meant.
        best = candidates[np.argmax(support * (1 - 0.5 * np.abs(candidates)))]
        offsets = np.angle(np.exp(4j * (angles - best))) / 4
        return float(best + np.median(offsets[np.abs(offsets) < np.radians(1.5)]))
    _, (width, height), degrees = cv2.minAreaRect(points.astype(np.float32))
    is_askew = width * height < 0.95 * np.ptp(points, axis=0).prod()
    return math.radians((degrees + 45) % 90 - 45) if is_askew else 0.0


def compute_mm_per_pixel(
    size: tuple[float, float], width: str | float | None, height: str | float | None
) -> float:
    """The scale at which a part of `size` pixels has the given `width`, `height` or both."""
    given = [
        (parse_length(name, value), pixel_count)
        for name, value, pixel_count in (("width", width, size[0]), ("height", height, size[1]))
        if value is not None
    ]
    lengths, pixel_counts = np.array(given).T
    scales = lengths / pixel_counts
    if np.ptp(scales) > (MAX_SIZE_MISMATCH + 1 / pixel_counts.min()) * scales.max():
        raise UsageError(
            f"width {width} and height {height} contradict the picture: at that width, "
            f"the part is {scales[0] * size[1]:.4g} mm high"
        )
    return float(lengths.sum() / pixel_counts.sum())
