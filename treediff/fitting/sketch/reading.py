"""Reading pen marks as closed lines, which bound material, and open lines."""

from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from scipy import ndimage

from treediff.fitting.sketch.centerlines import Mask, PixelGraph
from treediff.fitting.sketch.enclosure import compute_depths
from treediff.geometry import Transform
from treediff.geometry.outline import ComplexArray
from treediff.pictures import raster, skeleton
from treediff.pictures.contours import trace_contours
from treediff.pictures.measurement import Contour, Measurement

# The working image has an extent in this range, with a pen as near to this width as that allows.
_EXTENT_RANGE, _PEN_WIDTH, _MARGIN = (360, 900), 4.0, 8
_MAX_SLIP_AREA = 0.04  # of the largest closed line: a smaller loop on another line is a slip
# Lengths of open lines, as fractions of the drawing's extent.
_MIN_BRANCH_LENGTH, _MIN_MARK_LENGTH, _MIN_STROKE_LENGTH, _MIN_CUT_LENGTH = 0.08, 0.12, 0.25, 0.4
_MIN_STROKE_CLEARANCE = 0.15  # a line that stays nearer to a closed line is an overshoot
_READINGS: "WeakKeyDictionary[Measurement, SketchReading]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class OpenLine:
    """A "stroke" adds material, a "cut" removes it, and a "mark" is too slight to be either."""

    role: Literal["stroke", "cut", "mark"]
    points: ComplexArray
    attachments: tuple[bool, bool]  # whether each end lies on a closed line


@dataclass(frozen=True, eq=False)
class SketchReading:
    """Lengths are pixels of the working image, which `to_page` maps to the picture."""

    loops: tuple[Contour, ...]  # even-odd boundaries of material, along the center of the pen
    open_lines: tuple[OpenLine, ...]
    pen_lifts: ComplexArray  # the ends of all lines
    extent: float  # the longer side of the drawing
    pen_width: float
    to_page: Transform


def read_sketch(measurement: Measurement) -> SketchReading:
    """Fitting and verification share one reading of each measurement."""
    if measurement not in _READINGS:
        _READINGS[measurement] = _create_reading(measurement)
    return _READINGS[measurement]


def to_complex(contour: Contour) -> ComplexArray:
    return contour.points[:, 0] + 1j * contour.points[:, 1]


def _create_reading(measurement: Measurement) -> SketchReading:
    marks, to_page = _resample_marks(measurement)
    graph = PixelGraph(thin_strokes(marks))
    extent, pen_width = (
        max(marks.shape) - 2 * _MARGIN,
        marks.sum() / max(len(graph.points), 1) / 1.1,
    )
    is_material = compute_depths(graph, extent, pen_width) % 2 == 1
    is_material = _remove_slips(is_material, pen_width)
    coverage = cv2.GaussianBlur(is_material.view(np.uint8) * np.uint8(255), (0, 0), 1.0)
    loops = trace_contours(cv2.medianBlur(coverage, 3))
    open_lines = _find_open_lines(graph.mask, is_material, extent, pen_width)
    return SketchReading(
        loops, open_lines, graph.points[graph.find_endpoints()], extent, float(pen_width), to_page
    )


def _resample_marks(measurement: Measurement) -> tuple[Mask, Transform]:
    coverage = measurement.coverage
    assert coverage is not None, "a sketch's measurement has its pen marks in coverage"
    left, top, width, height = cv2.boundingRect(
        (coverage >= min(64, int(coverage.max()))).view(np.uint8)
    )
    coverage = coverage[top : top + height, left : left + width]
    perimeter = sum(len(contour.points) for contour in measurement.contours)
    pen_width = 2 * coverage.sum() / 255 / max(perimeter, 1)
    extent = max(width, height)
    scale = float(np.clip(extent * _PEN_WIDTH / pen_width, *_EXTENT_RANGE)) / extent
    resampled = raster.resize(
        coverage, (max(round(height * scale), 1), max(round(width * scale), 1))
    )
    threshold = min(100, 120 * pen_width * scale / 2, resampled.max() / 2)  # keeps hairlines whole
    x, y = measurement.origin[0] + left, measurement.origin[1] + top
    to_page = Transform(x - _MARGIN / scale, y - _MARGIN / scale, scale=1 / scale)
    return np.pad(resampled > threshold, _MARGIN), to_page


def _remove_slips(is_material: Mask, pen_width: float) -> Mask:
    """Remove the small loops that a pen makes where it crosses or retraces a line."""
    radius = max(round(pen_width), 2)
    for polarity in (False, True):
        labels, count = ndimage.label(is_material == polarity)
        areas = np.bincount(labels.ravel(), minlength=count + 1)
        is_small = areas < _MAX_SLIP_AREA * is_material.sum()
        is_small[[0, labels[0, 0]]] = False
        is_large_part = (labels > 0) & ~is_small[labels]
        is_near = raster.dilate(is_large_part.view(np.uint8), radius) > 0
        is_slip = is_small & (np.bincount(labels[is_near], minlength=count + 1) > 0)
        is_material = is_material ^ is_slip[labels]
    return is_material


def _find_open_lines(
    lines: Mask, is_material: Mask, extent: float, pen_width: float
) -> tuple[OpenLine, ...]:
    is_interior = raster.erode(is_material.view(np.uint8), 1) > 0
    clearances = cv2.distanceTransform((is_material == is_interior).view(np.uint8), cv2.DIST_L2, 3)
    parts = ndimage.label(raster.dilate(is_material.view(np.uint8), 4))[0]
    open_lines = []
    for path in PixelGraph(lines & (clearances > 2.5)).split_paths(_MIN_BRANCH_LENGTH * extent):
        pixels = path.imag.astype(int), path.real.astype(int)
        length, clearance = abs(np.diff(path)).sum() / extent, clearances[pixels].max() / extent
        attachments = bool(clearances[pixels][0] < 5), bool(clearances[pixels][-1] < 5)
        joins_parts = 0 < parts[pixels][0] != parts[pixels][-1] > 0
        is_clear = clearance > _MIN_STROKE_CLEARANCE
        role: Literal["stroke", "cut", "mark"] = "mark"
        if is_material[pixels].mean() > 0.5:
            if all(attachments):  # the line along which two parts of one shape meet
                continue
            role = "cut" if is_clear and length > _MIN_CUT_LENGTH else "mark"
        elif joins_parts or not is_material.any() or (is_clear and length > _MIN_STROKE_LENGTH):
            role = "stroke"
        is_slip = any(attachments) and not is_clear
        if role != "mark" or (length > _MIN_MARK_LENGTH and clearance > 0.05 and not is_slip):
            open_lines.append(OpenLine(role, path + (0.5 + 0.5j), attachments))
    return tuple(open_lines)


def thin_strokes(marks: Mask) -> Mask:
    marks = skeleton._fill_slivers(marks)
    lines = skeleton._remove_spurs(skeleton.skeletonize(marks), raster.compute_distances(marks))
    return skeleton.thin(lines)
