"""Fitting the parts in a scan, or a clean picture in one ink."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import cast

from treediff.fitting.stage import Decomposer, Stage
from treediff.fitting.structure.model import Boundary, Precision, Term, create_boundaries
from treediff.fitting.structure.orientation import choose_datum, estimate_angle
from treediff.fitting.structure.parameters import round_numbers
from treediff.fitting.structure.plain_fit import fit_boundary
from treediff.fitting.structure.polylines import measure_bounds
from treediff.fitting.structure.region import RegionFitter, create_shape
from treediff.fitting.structure.start import adopt_start
from treediff.geometry import Fill, Placement, Primitive, Scene, Transform
from treediff.languages.design.expressions import DECIMALS
from treediff.pictures.measurement import Measurement

_DIGITAL_TOLERANCE, _SCAN_TOLERANCE = 0.5, 1.0  # px
_MAX_CURVE_COUNT = 3  # so few cubic curves in a drawing may be arcs of ellipses
_MIN_EDGE_BIAS = 0.05  # px, or of the tolerance if that is larger


@dataclass
class _Part:
    """Boundaries in their own coordinates, and the transform that puts them on the page."""

    roots: list[Boundary]
    pose: Transform
    terms: list[Term] = field(default_factory=list)
    kept_terms: list[Term] = field(default_factory=list)  # of the start: they are only snapped


def choose_precision(measurement: Measurement) -> Precision:
    """Fitting stays well inside the tolerance of `solved`, which leaves room for snapping."""
    base = _DIGITAL_TOLERANCE if measurement.is_digital else _SCAN_TOLERANCE
    tolerance = min(max(base, 0.4 * measurement.tolerance), measurement.tolerance)
    edge_bias = max(_MIN_EDGE_BIAS * max(measurement.tolerance, 1), measurement.edge_noise)
    variation = 0 if measurement.is_digital else 1.5 * measurement.tolerance - _SCAN_TOLERANCE
    return Precision(tolerance, edge_bias, measurement.blur, not measurement.is_digital, variation)


def _round_to_resolution(value: float, resolution: float) -> float:
    return round(value, min(math.ceil(-math.log10(resolution)), DECIMALS)) + 0.0


def _straighten_part(root: Boundary, fitter: RegionFitter) -> _Part:
    """The part upright, with its datum at the origin."""
    rotation = Transform(angle=estimate_angle(root, fitter.precision))
    upright = root.transform(rotation.invert())
    outline = fit_boundary(upright, fitter.precision)
    datum = choose_datum(outline, upright, fitter.precision)
    shift = Transform(datum.real, datum.imag)
    centered = upright.transform(shift.invert())
    fitter.outlines[centered] = cast(Primitive, outline.transform(shift.invert()))
    return _Part([centered], rotation @ shift)


def _round_pose(part: _Part, pose: Transform, scale: float) -> Transform:
    """`pose` in scene units, with digits that move no point of `part` by over about 0.1 px."""
    radius = max(abs(corner) for root in part.roots for corner in measure_bounds(root.points))
    x, y = (_round_to_resolution(value * scale, 0.15 * scale) for value in (pose.x, pose.y))
    return Transform(x, y, _round_to_resolution(pose.angle, math.degrees(0.2 / max(radius, 1))))


def _create_scene(measurement: Measurement, parts: list[_Part]) -> Scene:
    """One layer for each part. The first part gives the scene its placement."""
    scale = measurement.mm_per_pixel or 1
    placement = _round_pose(parts[0], parts[0].pose, scale)
    to_model = Transform(placement.x / scale, placement.y / scale, placement.angle).invert()
    layers = []
    for part in parts:
        shape = create_shape([*part.kept_terms, *part.terms], scale)
        if part is not parts[0]:
            shape = round_numbers(shape.transform(_round_pose(part, to_model @ part.pose, scale)))
        layers.append(Fill(measurement.ink_color, shape))
    width, height = (_round_to_resolution(side * scale, 0.15 * scale) for side in measurement.size)
    return Scene(
        width,
        height,
        "mm" if measurement.mm_per_pixel else "px",
        tuple(layers),
        measurement.background,
        Placement(placement.x, placement.y, placement.angle),
    )


def fit_part(
    measurement: Measurement,
    *,
    decompose: Decomposer | None = None,
    start: Scene | None = None,
    stopped: Callable[[], bool] = bool,
) -> Iterator[Stage]:
    """The stages "fit", "decompose", "rewrite" and "snap". Each is a complete answer.

    A physical part is modeled upright about a datum. A digital picture with no scale keeps its
    page coordinates, and may hold strokes. The structure of `start` is kept wherever the picture
    shows it. Once `stopped()` is true, the work that only shortens the answer is skipped.
    """
    precision = choose_precision(measurement)
    roots = create_boundaries(measurement.contours, measurement.blur)
    is_physical = measurement.mm_per_pixel is not None or not measurement.is_digital
    fitter = RegionFitter(precision, decompose, stopped, 0 if is_physical else _MAX_CURVE_COUNT)
    if start is not None and start.layers:
        roots, pose, kept_terms = adopt_start(start, measurement, roots, precision)
        parts = [_Part(roots, pose, kept_terms=kept_terms)]
    elif is_physical:
        parts = [_straighten_part(root, fitter) for root in sorted(roots, key=lambda r: -r.area)]
    else:
        parts = [_Part(roots, Transform())]
    for part in parts:
        kept = {boundary for term in part.kept_terms for boundary in term.boundaries}
        boundaries = (boundary for root in part.roots for boundary in root.list_subtree())
        part.terms = fitter.fit_outlines(b for b in boundaries if b not in kept)
    yield Stage("fit", _create_scene(measurement, parts))
    for name in ("decompose", "rewrite", "snap"):
        if stopped():
            return
        for part in parts:
            if name == "decompose":
                part.terms = fitter.decompose_terms(part.terms)
            elif name == "rewrite":
                part.terms = fitter.rewrite_terms(part.terms, strokes=not is_physical)
            else:
                terms, part.kept_terms = [*part.kept_terms, *part.terms], []
                part.terms = fitter.snap_terms(terms, measurement.mm_per_pixel or 1)
        yield Stage(name, _create_scene(measurement, parts))
