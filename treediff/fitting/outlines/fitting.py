"""From one contour to the shortest shape within tolerance."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treediff.errors import TreediffError
from treediff.fitting.outlines.chain import (
    LINE,
    Chain,
    convert_chain,
    convert_path,
    infer_constraints,
    is_closed,
    rotate_to_cheapest_start,
)
from treediff.fitting.outlines.guesses import Guess, guess_rects
from treediff.fitting.outlines.paths import fit_chain
from treediff.fitting.outlines.primitives import (
    PrimitiveFit,
    compute_cost,
    compute_error_cost,
    evaluate_primitive,
    is_within_tolerance,
    refine_guess,
    select_primitive,
)
from treediff.fitting.outlines.projection import project_points
from treediff.fitting.outlines.samples import prepare_samples
from treediff.fitting.outlines.target import RegionTest, Target
from treediff.fitting.outlines.windows import refine_chain
from treediff.geometry import Path, Polygon, Primitive, Triangle

_FLATNESS_FRACTION = 0.27  # of the tolerance
_MAX_CONCLUSIVE_ERROR_COST = 3.0  # a primitive with a lower error cost is not compared with a path
_MAX_POLYGON_VERTEX_COUNT = 24  # with a shared corner radius
_MIN_VISIBLE_SAMPLE_COUNT = 3


def validate_tolerance(tolerance: float) -> None:
    if not 0 < tolerance < math.inf:
        raise TreediffError(f"tolerance must be greater than 0 px and finite, got {tolerance}")


def create_target(
    points: NDArray[np.float64],
    tolerance: float,
    visible: NDArray[np.bool_] | None = None,
    *,
    closed: bool = True,
    curves: bool = True,
    blur: float = 0,
    is_allowed: RegionTest | None = None,
) -> Target:
    validate_tolerance(tolerance)
    flatness = _FLATNESS_FRACTION * tolerance
    samples = prepare_samples(points, visible, blur, closed=closed, flatness=flatness)
    return Target(samples, float(tolerance), curves, is_allowed)


def _create_polygon(*values: float) -> Primitive:
    """An odd last value is the corner radius."""
    if len(values) == 6:
        return Triangle(*values)
    corner = values[-1] if len(values) % 2 else 0
    return Polygon(tuple(zip(values[::2], values[1::2], strict=False)), corner)


def _select_chain_shape(chain: Chain, target: Target) -> PrimitiveFit:
    """`chain` as a `Path`, or as a `Triangle` or `Polygon` if that costs no more."""
    visible = target.visible_samples
    fits = [evaluate_primitive(convert_chain(rotate_to_cheapest_start(chain)), visible)]
    if is_closed(chain) and len(chain) > 2 and all(node.kind == LINE for node in chain):
        chain = convert_path(convert_chain(chain))
        values = [value for node in chain for value in (node.point.real, node.point.imag)]
        radii = sorted(node.fillet for node in chain)
        if not radii[-1]:
            fits.insert(0, fits[0]._replace(shape=_create_polygon(*values)))
        elif len(chain) <= _MAX_POLYGON_VERTEX_COUNT and (corner := radii[len(radii) // 2]):
            fit = refine_guess(Guess(_create_polygon, (*values, corner)), visible)
            fits += [fit] * is_within_tolerance(fit, target)
    return min(fits, key=lambda fit: compute_cost(fit, target.tolerance))


def fit_target(target: Target) -> Primitive:
    fits = []
    if len(target.visible_samples.points) < _MIN_VISIBLE_SAMPLE_COUNT:
        box = next(guess_rects(target.samples))
        fit = PrimitiveFit(box.create(*box.values), 0, 0)
        if target.samples.closed and is_within_tolerance(fit, target):
            return fit.shape
    elif target.samples.closed and (primitive := select_primitive(target)):
        if compute_error_cost(primitive.rms_error, target.tolerance) < _MAX_CONCLUSIVE_ERROR_COST:
            return primitive.shape
        fits.append(primitive)
    fits.append(_select_chain_shape(fit_chain(target), target))
    return min(fits, key=lambda fit: compute_cost(fit, target.tolerance)).shape


def fit_outline(
    points: NDArray[np.float64],
    tolerance: float,
    *,
    visible: NDArray[np.bool_] | None = None,
    closed: bool = True,
    curves: bool = True,
    blur: float = 0,
    is_allowed: RegionTest | None = None,
) -> Primitive:
    """The shortest primitive or `Path` within `tolerance` px of the contour `points`.

    `points` is float64[n, 2] in px. A longer shape is preferred only if it fits much better.
    `blur` is the standard deviation of the optical blur in px; corners that it rounded are
    returned sharp. Points where `visible`, bool[n], is False are not fitted: the outline either
    follows them or stays where `is_allowed` is True. Without `curves`, no cubic curve is used.
    """
    return fit_target(
        create_target(
            points,
            tolerance,
            visible,
            closed=closed,
            curves=curves,
            blur=blur,
            is_allowed=is_allowed,
        )
    )


def _attach_path(path: Path, target: Target) -> Chain:
    """The chain of `path` in the direction of the contour, with the sample of each node."""
    chain = infer_constraints(convert_path(path))
    nearest, parameters, _ = project_points(
        target.polyline, np.array([node.point for node in chain])
    )
    count = len(target.samples.points)
    indices = (nearest + (parameters > 0.5)) % count
    if not path.closed:
        indices[[0, -1]] = 0, count - 1
    return [
        node._replace(sample_index=index)
        for node, index in zip(chain, indices.tolist(), strict=True)
    ]


def _is_in_contour_order(chain: Chain) -> bool:
    indices = np.array([node.sample_index for node in chain])
    return int((np.roll(indices, -1) <= indices).sum()) == 1


def refine_shape(
    shape: Primitive,
    points: NDArray[np.float64],
    *,
    visible: NDArray[np.bool_] | None = None,
    blur: float = 0,
) -> Primitive:
    """`shape` with its numbers fitted to the contour `points` by least squares.

    Zero angles and corners, axis-parallel lines, reflected handles and smooth joins are kept.
    """
    closed = not isinstance(shape, Path) or shape.closed
    target = Target(prepare_samples(points, visible, blur, closed=closed), 1.0)
    if isinstance(shape, Path):
        chain = _attach_path(shape, target)
        return convert_chain(refine_chain(chain, target, is_ordered=_is_in_contour_order(chain)))
    if isinstance(shape, Polygon):
        values = [*np.ravel(shape.points).tolist(), *([shape.corner] if shape.corner else [])]
        return refine_guess(Guess(_create_polygon, tuple(values)), target.visible_samples).shape
    names = [field.name for field in fields(shape) if not field.kw_only]
    names = [
        n for n in names if n != "count" and (getattr(shape, n) or n not in ("angle", "corner"))
    ]

    def create_shape(*values: float) -> Primitive:
        changes: dict[str, Any] = dict(zip(names, values, strict=True))
        return replace(shape, **changes)

    guess = Guess(create_shape, tuple(getattr(shape, name) for name in names))
    return refine_guess(guess, target.visible_samples).shape
