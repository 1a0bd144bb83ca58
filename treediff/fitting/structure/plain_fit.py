"""The plain outline of one boundary: a primitive or a path."""

from functools import partial
from typing import cast

from treediff.fitting.outlines import fit_outline
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.model import (
    Boundary,
    Precision,
    Term,
)
from treediff.fitting.structure.polylines import measure_length
from treediff.fitting.structure.refitting import (
    refit_term,
)
from treediff.geometry import (
    Arc,
    Circle,
    Ellipse,
    Path,
    Primitive,
)
from treediff.languages.design.expressions import count_numbers

_MIN_SPLINE_ARC_LENGTH = 25  # in tolerances
_MAX_OVALITY = 0.07  # of a radius


def _has_free_curve(outline: Primitive, min_length: float) -> bool:
    """Whether three long arcs follow each other, as they do along a spline."""
    if not isinstance(outline, Path):
        return False
    edges = outline.get_outline().edges
    is_long_arc = [isinstance(edge, Arc) and measure_length(edge) > min_length for edge in edges]
    return any(all(is_long_arc[index : index + 3]) for index in range(len(edges) - 2))


def fit_boundary(boundary: Boundary, precision: Precision) -> Primitive:
    """With `precision.prefers_arcs`, curves are used only for an outline that has splines."""
    fit = partial(
        fit_outline,
        to_coordinates(boundary.points),
        precision.tolerance,
        visible=boundary.visible,
        blur=precision.blur,
    )
    outline = fit(curves=not precision.prefers_arcs)
    if precision.prefers_arcs and isinstance(outline, Ellipse | Path) and boundary.visible is None:
        # A bore looks slightly oval where its side wall shows, or the scanner's axes differ.
        is_rough = precision.variation > precision.tolerance
        limit = precision.tolerance if is_rough else precision.position_tolerance
        radii = abs(boundary.points - boundary.center)
        if abs(radii - radii.mean()).max() <= min(limit, _MAX_OVALITY * float(radii.mean())):
            circle = Circle(float(radii.mean()), boundary.center.real, boundary.center.imag)
            return cast(Circle, refit_term(Term(circle, (boundary,))).shape)
    if precision.prefers_arcs and _has_free_curve(
        outline, _MIN_SPLINE_ARC_LENGTH * precision.tolerance
    ):
        return min(outline, fit(curves=True), key=count_numbers)
    return outline
