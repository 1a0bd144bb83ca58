"""The settings in which the two CSG languages differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

SIDE = 128  # of the canvas, in pixels
# The order in which rules are numbered, whatever their order in the grammar file. Each grammar has
# the first three, which kernels refer to.
HEADS = ("+", "-", "Circle", "Quad", "Ellipse", "Rect", "Triangle")
# With refinement, the first descent ends at a stall: refinement is faster at small corrections.
_REFINING_BEAM = {
    "shortlist": 2,
    "temperature": 0.45,
    "min_gain": 0.1,
    "max_stalls": 1,
    "merge_edits": True,
}


class SketchCosts(NamedTuple):
    missing: tuple[float, ...]  # these three are the costs of `BitmapLoss`
    extra: tuple[float, ...]
    sliver: float
    primitive_penalty: float
    penalty_per_stroke_pixel: float  # so that a long, noisy stroke justifies no more primitives


@dataclass(frozen=True, kw_only=True)
class CsgConfig:
    # Numbers are on a lattice of several pixels. Then an exact match is expected, and pictures
    # are not cropped, which would move them off the lattice.
    on_lattice: bool
    certain_margin: int  # a coverage this near to 0 or 255 determines the pixel's center
    moves_per_leaf: int  # annealing moves in a refinement round
    beam: Mapping[str, Any]  # `Beam` fields for a solid picture, without refinement
    refining_beam: Mapping[str, Any]  # the same with refinement
    max_failed_restarts: int  # for a solid picture
    max_failed_sketch_restarts: int
    sketch_costs: SketchCosts
    freehand_probability: float  # of a simulated sketch in the freehand style
    corruption_offset: float  # pixels by which a corrupted leaf is displaced
    label_tolerance: float  # mean edge error in pixels below which a leaf gets no edit label


CONFIGS = {
    "csg2d": CsgConfig(
        on_lattice=True,
        certain_margin=40,
        moves_per_leaf=48,
        beam={"shortlist": 4, "temperature": 0.45, "max_stalls": 3, "merge_edits": True},
        refining_beam=_REFINING_BEAM,
        max_failed_restarts=3,
        max_failed_sketch_restarts=8,  # a lattice has no small moves, so restarts do the work
        # The true shape lies up to 2 px from its strokes, so that distance is almost free.
        sketch_costs=SketchCosts(
            (0, 0.1, 0.5, 0.8, 1, 1, 1.5), (0, 0.05, 0.3, 0.5, 0.6, 0.6, 1.2), 1, 40, 0
        ),
        freehand_probability=0.25,
        corruption_offset=9.0,
        label_tolerance=0.0,
    ),
    "csg2d-fine": CsgConfig(
        on_lattice=False,
        certain_margin=67,
        moves_per_leaf=120,
        beam={
            "samples": 16,
            "value_weight": 0,
            "temperature": 0.6,
            "temperature_step": 0.25,
            "min_gain": 0.005,
            "merge_edits": True,
        },
        refining_beam=_REFINING_BEAM | {"samples": 6, "value_weight": 0, "min_gain": 0.5},
        max_failed_restarts=3,
        max_failed_sketch_restarts=3,
        sketch_costs=SketchCosts((0.5, 1, 1, 1, 0, 1.5), (0, 0.3, 0.5, 0.5, 0, 0.8), 4, 50, 0.15),
        freehand_probability=0.9,
        corruption_offset=7.0,
        label_tolerance=1.2,
    ),
}
