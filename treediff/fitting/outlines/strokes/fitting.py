"""From the contours of one region to strokes of constant width."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    HALF_WIDTH,
    POINT,
    Chain,
    ChainTable,
    convert_chain,
    convert_path,
    infer_constraints,
    is_closed,
    update_chain,
)
from treediff.fitting.outlines.estimation import (
    concatenate_tables,
    create_table,
    measure_table_distances,
)
from treediff.fitting.outlines.fitting import fit_outline, validate_tolerance
from treediff.fitting.outlines.least_squares import mark_parameters, refine_table
from treediff.fitting.outlines.normal_equations import FloatArray
from treediff.fitting.outlines.samples import (
    Samples,
    concatenate_samples,
    prepare_samples,
    to_complex,
    to_coordinates,
)
from treediff.fitting.outlines.strokes.boundary import Boundary, estimate_half_width
from treediff.fitting.outlines.strokes.centerlines import list_runs, merge_runs
from treediff.fitting.outlines.strokes.junctions import (
    Centerline,
    extend_into_junction,
    extend_to_butt_cap,
    link_tracks,
)
from treediff.fitting.outlines.strokes.verification import measure_stroke_error
from treediff.geometry import Path, Primitive, Stroke, Union, combine_shapes
from treediff.geometry.outline import ComplexArray
from treediff.pictures.measurement import Contour

_MAX_RUN_COUNT = 160
_MAX_REFINED_NODE_COUNT = 120
_CENTERLINE_TOLERANCE_FRACTIONS = 0.8, 0.4  # the second is for a stroke that narrowly failed

Cap = Literal["round", "butt"]
Join = Literal["round", "miter"]


@dataclass(frozen=True, eq=False)
class _Region:
    boundary: Boundary
    samples: Samples
    half_width: float
    tolerance: float

    def test_interior(self, points: ComplexArray) -> NDArray[np.bool_]:
        return self.boundary.measure_distances(points) >= self.half_width - 1.25 * self.tolerance

    def extend_to_butt_caps(self, chain: Chain, distance: float) -> Chain:
        points = np.concatenate(self.boundary.loops)
        for is_last in () if is_closed(chain) else (False, True):
            chain = extend_to_butt_cap(
                chain, is_last, points, self.half_width, distance, self.tolerance
            )
        return chain


def _fit_centerlines(
    centerlines: list[Centerline], region: _Region, tolerance: float, curves: bool
) -> tuple[list[Primitive], list[Chain]]:
    """The center lines that are primitives, and the others, which end inside their junctions."""
    primitives, chains, half_width = [], [], region.half_width
    polylines = [
        np.append(line.points, line.points[0 if line.closed else -1]) for line in centerlines
    ]
    for index, centerline in enumerate(centerlines):
        shape = fit_outline(
            to_coordinates(centerline.points),
            tolerance,
            visible=centerline.visible,
            closed=centerline.closed,
            curves=curves,
            is_allowed=lambda points: region.test_interior(to_complex(points)),
        )
        if not isinstance(shape, Path):
            primitives.append(shape)
            continue
        chain = infer_constraints(convert_path(shape))
        for is_last in () if shape.closed else (False, True):
            track = centerline.points[:: 1 if is_last else -1]
            others = polylines[:index] + polylines[index + 1 :]
            if len(own_points := track[: -int(4 * half_width) - 4]) > 1:
                others.append(own_points)  # a line may end on itself, as in the digit 6
            chain = extend_into_junction(
                chain, is_last, track, others, half_width, region.test_interior
            )
        chains.append(chain)
    return primitives, chains


def _create_stroke(
    primitives: list[Primitive], chains: list[Chain], region: _Region, cap: Cap, join: Join
) -> Stroke:
    """Fit `chains` and the width to both sides of the region, except at sharp caps and joins."""
    table, samples = _create_table(primitives, chains), region.samples
    table.nodes[:, HALF_WIDTH] = region.half_width
    is_round = cap == join == "round"
    is_inlier = (
        measure_table_distances(table, samples.points) < (4 if is_round else 1.5) * region.tolerance
    )
    if not is_round:
        is_inlier &= _measure_node_distances(table, samples.points) > 1.1 * region.half_width + 1
    samples, is_free = samples.select(is_inlier), mark_parameters(table)
    node_count = sum(map(len, chains))
    is_free[node_count if node_count <= _MAX_REFINED_NODE_COUNT else 0 :] = False
    residuals = refine_table(table, samples, is_free, precision=0.005).residuals
    half_width = region.half_width + residuals @ samples.weights / (samples.weights.sum() + 1e-9)
    stops = np.cumsum([len(chain) for chain in chains], dtype=int)
    chains = list(map(update_chain, chains, np.split(table.nodes, stops)))
    if cap == "butt":  # the sides do not determine where an end lies
        chains = [region.extend_to_butt_caps(chain, 0) for chain in chains]
    paths = map(convert_chain, chains)
    return Stroke(2 * float(half_width), combine_shapes(Union, [*primitives, *paths]), cap, join)


def _create_table(primitives: list[Primitive], chains: list[Chain]) -> ChainTable:
    tables = [ChainTable.from_chains([chain]) for chain in chains]
    return concatenate_tables([*tables, *map(create_table, primitives)])


def _measure_node_distances(table: ChainTable, points: ComplexArray) -> FloatArray:
    return np.asarray(np.abs(points[:, None] - table.nodes[:, POINT]).min(axis=1))


def _iter_candidates(
    primitives: list[Primitive], chains: list[Chain], region: _Region
) -> Iterator[Stroke]:
    """The stroke with each combination of cap and join that the region could have."""
    half_width, tolerance, points = region.half_width, region.tolerance, region.samples.points
    table = _create_table(primitives, chains)
    excess = measure_table_distances(table, points) - half_width
    if excess.max() < 3 * tolerance + 0.1 * half_width:
        yield _create_stroke(primitives, chains, region, "round", "round")
    # Only sharp caps and joins reach farther than half a width from a center line.
    outside_points = points[excess > min(1.5 * tolerance, 0.2 * half_width)]
    if (
        not len(outside_points)
        or _measure_node_distances(table, outside_points).max() > 4 * half_width + 2
    ):
        return
    extended = [region.extend_to_butt_caps(chain, half_width) for chain in chains]
    if extended != chains:
        yield _create_stroke(primitives, extended, region, "butt", "miter")
        yield _create_stroke(primitives, extended, region, "butt", "round")
    yield _create_stroke(primitives, chains, region, "round", "miter")


def fit_strokes(
    contours: Sequence[Contour | NDArray[np.float64]],
    tolerance: float,
    *,
    blur: float = 0,
    curves: bool = True,
) -> Stroke | None:
    """One connected region as a `Stroke`, or None if no stroke is within `tolerance` px of it.

    The first of `contours` is the outer one, and the others are its holes. Lines continue straight
    through crossings, and end on the center line of the stroke that they meet.
    """
    validate_tolerance(tolerance)
    loops = [to_complex(item.points if isinstance(item, Contour) else item) for item in contours]
    if not loops:
        return None
    boundary = Boundary.from_loops(loops)
    half_width = estimate_half_width(boundary, tolerance)
    if half_width is None:
        return None
    runs = list_runs(boundary, half_width, tolerance, blur)
    if not 0 < len(runs) <= _MAX_RUN_COUNT:
        return None
    sample_sets = [
        prepare_samples(to_coordinates(loop), blur=blur, flatness=0.22 * tolerance)
        for loop in loops
    ]
    region = _Region(boundary, concatenate_samples(sample_sets), half_width, tolerance)
    centerlines = link_tracks(
        merge_runs(runs, tolerance), half_width, tolerance, region.test_interior
    )
    for fraction in _CENTERLINE_TOLERANCE_FRACTIONS:
        primitives, chains = _fit_centerlines(centerlines, region, fraction * tolerance, curves)
        min_error = math.inf
        for stroke in _iter_candidates(primitives, chains, region):
            error = measure_stroke_error(stroke, boundary, region.samples)
            if error <= tolerance:
                return stroke
            min_error = min(min_error, error)
        if min_error > 2.5 * tolerance:
            break
    return None
