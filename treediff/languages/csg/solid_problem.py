"""Matching a solid picture with a CSG program."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from treediff.jit.types import Array, Rng
from treediff.languages.csg.config import SIDE, CsgConfig
from treediff.languages.csg.objective import EDGE_PIXELS_PER_EDIT, CsgObjective, count_leaves
from treediff.languages.csg.primitives import LeafCodec
from treediff.languages.csg.rasterizer import compute_view, render_bitmap
from treediff.languages.csg.refiner import CsgRefiner, LatticeRefiner
from treediff.languages.problem import Initialization, Problem, SearchDefaults
from treediff.rendering.bitmap import Bitmap, compute_edges, count_common, pack_bitmap
from treediff.rendering.bitmap_loss import create_loss
from treediff.syntax.tables import ProgramArray

SOLVED_IOU = 0.99
_LATTICE_PRIOR_WORK = 100  # restarts by the network gain more there than those by refinement alone
_UNDECIDED_COVERAGE = 68, 187  # a pixel's center may be on either side of an edge in this range


def _find_certain_pixels(coverage: Array, config: CsgConfig) -> Array:
    return (coverage <= config.certain_margin) | (coverage >= 255 - config.certain_margin)


class SolidObjective(CsgObjective):
    """`pixels` is uint8[side, side] ink coverage. Programs are rendered at that resolution."""

    min_acceptable_score = 0.85

    def __init__(self, codec: LeafCodec, config: CsgConfig, pixels: Array) -> None:
        super().__init__(codec, len(pixels))
        ink, certain = pixels >= 128, _find_certain_pixels(pixels, config)
        edges, scale = compute_edges(pack_bitmap(ink)), self.side / SIDE
        self.loss = create_loss(ink, certain, edges, area_cost=1, uncertain_area_cost=0.5)
        missing = (0.25 / EDGE_PIXELS_PER_EDIT / scale,) * 4
        area = 0.04 / EDGE_PIXELS_PER_EDIT / scale**2
        extra = tuple(cost / 2 for cost in missing)
        self.heuristic_loss = create_loss(
            ink,
            certain,
            edges,
            area_cost=area,
            uncertain_area_cost=area,
            missing_costs=missing,
            extra_costs=extra,
        )
        self.primitive_penalty = 2.0
        if not config.on_lattice:  # no program is exact, so the beam is also ranked by the cost
            ink_area = max(int(ink.sum()), 1)
            self.primitive_penalty = max(0.004 * ink_area, 4.3)
            self.heuristic_per_primitive, self.heuristic_per_cost = 0.1, 10 / ink_area

    def score_bitmap(self, bitmap: Bitmap) -> tuple[float, bool, bool]:
        shared, wrong = count_common(bitmap, self.loss.ink), bitmap ^ self.loss.ink
        iou = shared / max(shared + count_common(wrong, wrong), 1)
        match = iou > 0.9 and not count_common(wrong, self.loss.certain)
        return iou, iou >= SOLVED_IOU or match, match


@dataclass(frozen=True)
class ContourInitializer:
    """Fits one primitive to each contour, a solution that incremental search rarely reaches."""

    refiner: CsgRefiner
    mask: Array  # bool[SIDE, SIDE]

    def create_initial_program(self, rng: Rng, max_primitives: int) -> Initialization:
        from treediff.languages.csg import contour_fit

        depth = contour_fit.compute_nesting_depth(self.mask)
        program, _ = contour_fit.fit_contours(self.refiner.objective.codec, depth, max_primitives)
        fit_renders = contour_fit.RENDERS_PER_CONTOUR * count_leaves(program)
        program, render_count = self.refiner.refine_program(program, rng, max_primitives)
        return Initialization(program, fit_renders + render_count, is_final=False)


def _adapt_view(codec: LeafCodec, ink: Bitmap, undecided: Bitmap, program: ProgramArray) -> Array:
    """Hide anti-aliasing along the program's edges, which the network would take for an error."""
    drawn = render_bitmap(codec, program, SIDE)
    return compute_view(ink ^ (ink ^ drawn) & undecided & compute_edges(drawn))


def create_solid_problem(codec: LeafCodec, config: CsgConfig, pixels: Array) -> Problem:
    objective = SolidObjective(codec, config, pixels)
    coverage = np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    mask, penalty = coverage >= 128, objective.primitive_penalty
    settings: dict[str, Any] = {
        "objective": objective,
        "config": config,
        "tree_moves": 12,
        "snap_allowance": penalty / 16,
    }
    if config.on_lattice:
        weights = 1 + _find_certain_pixels(coverage, config).astype(np.int32)
        gains = np.where(mask, weights, -weights)
        refiner: CsgRefiner = LatticeRefiner(**settings, temperature=8.0, pixel_gains=gains)
    else:
        refiner = CsgRefiner(**settings, temperature=penalty / 6)
    low, high = _UNDECIDED_COVERAGE
    ink, undecided = pack_bitmap(mask), pack_bitmap((coverage >= low) & (coverage <= high))
    return Problem(
        view=compute_view(ink),
        adapt_view=partial(_adapt_view, codec, ink, undecided),
        objective=objective,
        refiner=refiner,
        initializer=None if config.on_lattice else ContourInitializer(refiner, mask),
        defaults=SearchDefaults(
            expects_match=config.on_lattice,
            initializes_first=config.on_lattice,
            prior_work=_LATTICE_PRIOR_WORK if config.on_lattice else 0,
            max_failed_restarts=config.max_failed_restarts,
            beam=config.beam,
            refining_beam=config.refining_beam,
        ),
    )
