"""The stages of fitting a hand sketch."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from treediff.fitting.outlines import fit_outline, project_on_polyline
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.sketch.loops import (
    MAX_TOLERANCE,
    MIN_TOLERANCE,
    estimate_tolerance,
    fit_loops,
)
from treediff.fitting.sketch.reading import OpenLine, SketchReading, read_sketch
from treediff.fitting.stage import Decomposer, Stage
from treediff.fitting.structure.model import Precision, Term, create_boundaries
from treediff.fitting.structure.parameters import map_numbers
from treediff.fitting.structure.region import RegionFitter, create_shape
from treediff.fitting.structure.start import adopt_start
from treediff.geometry import (
    Difference,
    Fill,
    Placement,
    Primitive,
    Scene,
    Shape,
    Stroke,
    Transform,
    Union,
    combine_shapes,
)
from treediff.geometry.booleans import flatten_shape, list_rings
from treediff.geometry.outline import ComplexArray
from treediff.geometry.scene import BLACK, Unit
from treediff.pictures.contours import resample_loop
from treediff.pictures.measurement import Contour, Measurement

# Fractions of the drawing's extent.
_PATTERN_TOLERANCE = 0.022
_LINE_TOLERANCES = MIN_TOLERANCE, 0.011, MAX_TOLERANCE  # from a steady hand to a quick one
_COMPOUND_TOLERANCES = 0.019, 0.035, 0.055  # for each of those
_RESOLUTION = 0.005  # of the answer's numbers
_HEADING_POINT_COUNT = 12  # at the end of an open line, which give its direction


def fit_sketch(
    measurement: Measurement,
    *,
    decompose: Decomposer | None = None,
    start: Scene | None = None,
    stopped: Callable[[], bool] = bool,
) -> Iterator[Stage]:
    """Each closed line is recognized or fitted first. The later stages are those of a part."""
    reading = read_sketch(measurement)
    # Shapes are in working pixels, about the page's origin, so that they scale to round numbers.
    to_model = Transform(scale=1 / reading.to_page.scale) @ reading.to_page
    unit_per_pixel = reading.to_page.scale * (measurement.mm_per_pixel or 1)
    drawn_outlines = fit_loops(reading)
    outlines = [cast(Primitive, outline.transform(to_model)) for outline in drawn_outlines]
    contours = [
        replace(
            loop, points=resample_loop(to_coordinates(outline.get_outline().flatten(0.05)[:-1]))
        )
        for loop, outline in zip(reading.loops, outlines, strict=True)
    ]
    roots = create_boundaries(contours, 0)
    tolerance = estimate_tolerance(list(reading.loops), drawn_outlines, reading.extent)
    precision = Precision(tolerance, _RESOLUTION * reading.extent / 2, prefers_arcs=True)
    kept_terms: list[Term] = []
    pose = Transform()  # of the model on the page
    if start is not None and start.layers and roots:
        width, height = (round(side / reading.to_page.scale) for side in measurement.size)
        mm_per_pixel = measurement.mm_per_pixel and unit_per_pixel
        page = replace(measurement, size=(width, height), mm_per_pixel=mm_per_pixel)
        roots, pose, kept_terms = adopt_start(start, page, roots, precision)
    fitter = RegionFitter(precision, decompose, stopped, is_hand_drawn=True)
    pending = list(zip(roots, _list_children(contours, -1), strict=True))
    for boundary, index in pending:
        fitter.outlines[boundary] = cast(Primitive, outlines[index].transform(pose.invert()))
        pending += zip(boundary.children, _list_children(contours, index), strict=True)
    kept = {boundary for term in kept_terms for boundary in term.boundaries}

    def create_stage(name: str, terms: list[Term]) -> Stage:
        bodies = [create_shape(terms, unit_per_pixel)] if terms else []
        to_units = Transform(scale=unit_per_pixel) @ pose.invert() @ to_model
        layer = Fill(BLACK, _add_open_lines(bodies, reading, to_units))
        width, height = (side * (measurement.mm_per_pixel or 1) for side in measurement.size)
        unit: Unit = "mm" if measurement.mm_per_pixel else "px"
        placement = Placement(pose.x * unit_per_pixel, pose.y * unit_per_pixel, pose.angle)
        return Stage(name, Scene(width, height, unit, (layer,), placement=placement))

    terms = fitter.fit_outlines(boundary for boundary, _ in pending if boundary not in kept)
    yield create_stage("fit", kept_terms + terms)
    if terms:
        # A hand skews a compound shape by more than it wobbles along a line.
        fraction = np.interp(tolerance / reading.extent, _LINE_TOLERANCES, _COMPOUND_TOLERANCES)
        fitter.precision = replace(precision, tolerance=float(fraction * reading.extent))
        yield create_stage("decompose", kept_terms + (terms := fitter.decompose_terms(terms)))
        # A hand places the copies of a shape less exactly than it draws each of them.
        fitter.precision = replace(precision, tolerance=_PATTERN_TOLERANCE * reading.extent)
        yield create_stage("rewrite", kept_terms + (terms := fitter.rewrite_terms(terms)))
    step = _choose_step(_RESOLUTION * reading.extent * unit_per_pixel)
    yield create_stage("snap", fitter.snap_terms(kept_terms + terms, unit_per_pixel / step))


def _list_children(contours: list[Contour], parent: int) -> list[int]:
    return [index for index, contour in enumerate(contours) if contour.parent == parent]


def _choose_step(resolution: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that does not exceed `resolution`."""
    power = 10.0 ** math.floor(math.log10(resolution))
    return power * max(factor for factor in (1, 2, 5) if factor <= resolution / power + 1e-9)


def _add_open_lines(bodies: list[Shape], reading: SketchReading, to_units: Transform) -> Shape:
    """`bodies` are in scene units, to which `to_units` maps the reading's pixels."""
    rings = list_rings(flatten_shape(bodies[0])) if bodies and reading.open_lines else []
    rings = [to_units.invert().map_points(np.append(ring, ring[0])) for ring in rings]
    decimals = max(0, -math.floor(math.log10(_RESOLUTION * reading.extent * to_units.scale)))

    def list_strokes(role: str) -> list[Shape]:
        lines = [_fit_open_line(x, rings, reading) for x in reading.open_lines if x.role == role]
        if not lines:
            return []
        stroke = Stroke(reading.pen_width, combine_shapes(Union, lines)).transform(to_units)
        return [map_numbers(stroke, lambda _kind, value, _node: round(value, decimals + 1))]

    material = combine_shapes(Union, [*bodies, *list_strokes("stroke")])
    return combine_shapes(Difference, [material, *list_strokes("cut")])


def _fit_open_line(line: OpenLine, rings: list[ComplexArray], reading: SketchReading) -> Shape:
    """An end that was drawn on a closed line is extended to the shape fitted to that line."""
    points = line.points
    for is_attached in line.attachments:
        if is_attached and rings:
            gap = min(abs(project_on_polyline(ring, points[:1])[2][0]) for ring in rings)
            heading = points[0] - points[min(_HEADING_POINT_COUNT, len(points) - 1)]
            # It overlaps the shape, since fitting may move its end.
            steps = np.arange(int(gap + MAX_TOLERANCE * reading.extent), 0, -1)
            points = np.concatenate([points[0] + steps * heading / abs(heading), points])
        points = points[::-1]
    return fit_outline(
        to_coordinates(points), MAX_TOLERANCE * reading.extent, closed=False, curves=False
    )
