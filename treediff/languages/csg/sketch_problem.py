"""Matching a sketch with a CSG program, whose edges should follow the strokes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from treediff.jit.types import Array, Rng
from treediff.languages.csg.config import CsgConfig
from treediff.languages.csg.objective import EDGE_PIXELS_PER_EDIT, CsgObjective, count_leaves
from treediff.languages.csg.primitives import LeafCodec
from treediff.languages.csg.rasterizer import EDGE_CHANNEL, INK_CHANNEL, compute_view
from treediff.languages.csg.refiner import CsgRefiner
from treediff.languages.problem import Initialization, Problem, SearchDefaults
from treediff.rendering.bitmap import (
    Bitmap,
    compute_edges,
    count_common,
    dilate_bitmap,
    pack_bitmap,
    unpack_bitmap,
)
from treediff.rendering.bitmap_loss import create_loss

if TYPE_CHECKING:
    from treediff.languages.csg.enclosed_regions import EnclosedRegions

_UNKNOWN_INK = 126  # the ink channel of the view, since a sketch shows edges only
_SCORE_RADIUS = 4  # pixels within which a stroke and an edge agree
_AREA_COST, _UNCERTAIN_AREA_COST = 0.5, 0.12  # of a pixel on the wrong side of the strokes


def compute_sketch_view(strokes: Bitmap) -> Array:
    """Return uint8[2, SIDE / 2, SIDE / 2], like the view of a solid picture."""
    view = compute_view(strokes)
    view[EDGE_CHANNEL] = np.minimum(view[INK_CHANNEL], 126) * 2  # an edge is two strokes wide
    view[INK_CHANNEL] = _UNKNOWN_INK
    return view


class SketchObjective(CsgObjective):
    """`strokes` holds the centerlines, and `regions` what they enclose."""

    min_acceptable_score = 0.7

    def __init__(
        self, codec: LeafCodec, config: CsgConfig, strokes: Bitmap, regions: "EnclosedRegions"
    ) -> None:
        super().__init__(codec, len(regions.ink))
        lines, costs = pack_bitmap(regions.boundary_strokes), config.sketch_costs
        self.stroke_length = count_common(lines, lines)
        self.near_strokes = dilate_bitmap(strokes, _SCORE_RADIUS)
        certain = regions.certain & ~unpack_bitmap(dilate_bitmap(lines, 1))
        self.loss = create_loss(
            regions.ink,
            certain,
            lines,
            area_cost=_AREA_COST,
            uncertain_area_cost=_UNCERTAIN_AREA_COST * certain.any(),
            sliver_cost=costs.sliver,
            missing_costs=costs.missing,
            extra_costs=costs.extra,
        )
        scale = 2 / EDGE_PIXELS_PER_EDIT / sum(costs.missing)
        self.heuristic_loss = self.loss._replace(
            area_cost=scale * _AREA_COST / 4,
            uncertain_area_cost=0.0,
            sliver_cost=scale,
            missing_costs=self.loss.missing_costs * scale,
            extra_costs=self.loss.extra_costs * scale * 0.6,
        )
        self.primitive_penalty = (
            costs.primitive_penalty + costs.penalty_per_stroke_pixel * self.stroke_length
        )

    def score_bitmap(self, bitmap: Bitmap) -> tuple[float, bool, bool]:
        """The score is the F-score of strokes near an edge and edges near a stroke."""
        edges = compute_edges(bitmap)
        recalled = count_common(self.loss.edges, dilate_bitmap(edges, _SCORE_RADIUS))
        recall = recalled / max(self.stroke_length, 1)
        precision = count_common(edges, self.near_strokes) / max(count_common(edges, edges), 1)
        score = 2 * recall * precision / max(recall + precision, 1e-9)
        return score, score >= 0.95, False


@dataclass(frozen=True)
class SketchInitializer:
    """Reads each closed stroke as one primitive, although more primitives would trace it better."""

    refiner: CsgRefiner
    depth: Array  # int[row, column]: the number of closed strokes around each pixel

    def create_initial_program(self, rng: Rng, max_primitives: int) -> Initialization | None:
        from treediff.languages.csg.contour_fit import RENDERS_PER_CONTOUR, fit_contours

        objective = self.refiner.objective
        program, is_plausible = fit_contours(objective.codec, self.depth, max_primitives)
        if not is_plausible:
            return None
        allowance = objective.primitive_penalty + 0.25 * objective.compute_error(program)
        refiner = replace(self.refiner, snap_allowance=allowance)
        render_count = RENDERS_PER_CONTOUR * count_leaves(program)
        program = refiner.polish_program(refiner.simplify_program(program))
        return Initialization(program, render_count, is_final=True)


def create_sketch_problem(codec: LeafCodec, config: CsgConfig, pixels: Array) -> Problem:
    """`pixels` is uint8[SIDE, SIDE], nonzero on the strokes' centerlines."""
    from treediff.languages.csg.enclosed_regions import find_enclosed_regions

    strokes, regions = pack_bitmap(pixels > 0), find_enclosed_regions(pixels > 0)
    objective = SketchObjective(codec, config, strokes, regions)
    refiner = CsgRefiner(
        objective=objective,
        config=config,
        temperature=objective.primitive_penalty / 6,
        tree_moves=6,
        snap_allowance=objective.primitive_penalty,
    )
    has_contours = regions.is_closed and not config.on_lattice
    return Problem(
        view=compute_sketch_view(strokes),
        objective=objective,
        refiner=refiner,
        initializer=SketchInitializer(refiner, regions.depth) if has_contours else None,
        defaults=SearchDefaults(
            expects_match=False,
            max_failed_restarts=config.max_failed_sketch_restarts,
            refining_beam={"max_stalls": 3},  # no program fits exactly, so restart early
        ),
    )
