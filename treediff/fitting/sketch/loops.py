"""Fitting the closed lines of a sketch, each as a recognized primitive or as a path."""

import numpy as np
import shapely

from treediff.fitting.outlines import fit_outline, measure_distances
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.sketch.primitives import create_primitive
from treediff.fitting.sketch.reading import SketchReading, to_complex
from treediff.fitting.sketch.templates import match_template
from treediff.geometry import Primitive, Rect
from treediff.languages.design.expressions import count_numbers
from treediff.pictures.contours import compute_area
from treediff.pictures.measurement import Contour

# Fractions of the drawing's extent.
MIN_TOLERANCE, MAX_TOLERANCE = 0.006, 0.02  # the wobble of a steady hand, and of a quick one
_MIN_RELATIVE_SIZE = 0.5  # a hand is no steadier on a shape smaller than this
_MIN_CHAMFER_DEPTH = 0.05
_MAX_LOOP_TOLERANCE = 0.05  # of a small closed line's own size
_TOLERANCE_PER_MEDIAN_ERROR = 5
_MAX_EXTRA_NUMBER_COUNT = 4


def estimate_tolerance(loops: list[Contour], outlines: list[Primitive], extent: float) -> float:
    """How far this hand strays from what it meant, from its distance from `outlines`."""
    errors = [measure_distances(shape, x.points) for x, shape in zip(loops, outlines, strict=True)]
    tolerance = _TOLERANCE_PER_MEDIAN_ERROR * np.median(np.concatenate(errors)) if errors else 0
    return float(np.clip(tolerance, MIN_TOLERANCE * extent, MAX_TOLERANCE * extent))


def fit_loops(reading: SketchReading) -> list[Primitive]:
    """Lines that were drawn apart stay apart: shapes that cross are fitted more faithfully."""
    outlines = [_fit_loop(loop, reading, 0) for loop in reading.loops]
    for fidelity in (1, 2) if len(outlines) > 1 else ():
        rings = [shapely.LineString(to_coordinates(x.get_outline().flatten(0.2))) for x in outlines]
        first, second = shapely.STRtree(rings).query(rings, "dwithin", reading.pen_width / 2)
        for index in np.unique(first[first != second]):
            outlines[index] = _fit_loop(reading.loops[index], reading, fidelity)
    return outlines


def _fit_loop(contour: Contour, reading: SketchReading, fidelity: int) -> Primitive:
    """`fidelity` 0 gives the intended primitive, 1 keeps its distortion, and 2 traces the line."""
    loop = to_complex(contour)[:: -1 if contour.is_hole else 1]
    size = (np.sqrt(abs(compute_area(contour.points))) + len(loop) / 4) / 2
    match = match_template(
        loop, max(size, (size + _MIN_RELATIVE_SIZE * reading.extent) / 2), reading.pen_lifts
    )
    if fidelity < 2 and match.is_plausible():
        primitive = create_primitive(match, loop, regularize=not fidelity)
        return _restore_chamfers(primitive, contour, reading.extent)
    max_tolerance = min(MAX_TOLERANCE * reading.extent, _MAX_LOOP_TOLERANCE * size) / (1 + fidelity)
    path = fit_outline(contour.points, max_tolerance, curves=False)
    tolerance = min(estimate_tolerance([contour], [path], reading.extent), max_tolerance)
    # A steady hand's line needs few more numbers at its own tolerance. Any other would be traced.
    exact_path = fit_outline(contour.points, tolerance, curves=False)
    is_steady = count_numbers(exact_path) <= count_numbers(path) + _MAX_EXTRA_NUMBER_COUNT
    return exact_path if is_steady else path


def _restore_chamfers(primitive: Primitive, contour: Contour, extent: float) -> Primitive:
    """A corner that a steady hand cut off was meant to be, unlike one that a quick hand missed."""
    if not isinstance(primitive, Rect):
        return primitive
    errors = measure_distances(primitive, contour.points)
    if errors.max() < _MIN_CHAMFER_DEPTH * extent or np.median(errors) > MIN_TOLERANCE * extent:
        return primitive
    return fit_outline(contour.points, 1.5 * MIN_TOLERANCE * extent, curves=False)
