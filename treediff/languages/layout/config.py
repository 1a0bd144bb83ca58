"""The settings in which the two layout languages differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

UNIT = 6  # pixels in one step of a TinySVG size or offset
# The order in which rules are numbered, whatever their order in the grammar file: operators, then
# the rectangle, then the ellipse.
HEADS = ("Arrange", "Move", "Box", "Ball", "Rectangle", "Ellipse")
RAINBOW_BOX, RAINBOW_SHAPE, RAINBOW_GAP = 11, 10, 1  # pixels


@dataclass(frozen=True, kw_only=True)
class LayoutConfig:
    side: int  # of the canvas, in pixels
    grid_size: int
    rectangle_head: str
    ellipse_head: str
    sized: bool  # leaves have sizes, strokes and offsets, and `Arrange` has a gap
    error_per_edit: float  # wrong pixels that one correct edit typically removes
    primitive_penalty: float  # in wrong pixels
    moves_per_leaf: int  # annealing moves in a refinement round
    beam: Mapping[str, Any]  # as in `SearchDefaults`
    refining_beam: Mapping[str, Any]


# TinySVG's shapes converge pixel by pixel, which the heuristic measures and the value does not.
_TINYSVG_BEAM = {"value_weight": 0, "temperature": 0.55, "temperature_step": 0.2, "max_depth": 400}

CONFIGS = {
    "rainbow": LayoutConfig(
        side=64,
        grid_size=8,
        rectangle_head="Box",
        ellipse_head="Ball",
        sized=False,
        error_per_edit=100,
        primitive_penalty=1.0,
        moves_per_leaf=24,
        beam={},
        refining_beam={"samples": 4, "shortlist": 2, "max_stalls": 2, "merge_edits": True},
    ),
    "tinysvg": LayoutConfig(
        side=224,
        grid_size=14,
        rectangle_head="Rectangle",
        ellipse_head="Ellipse",
        sized=True,
        error_per_edit=300,
        primitive_penalty=6.0,
        moves_per_leaf=260,
        beam=_TINYSVG_BEAM | {"samples": 16, "max_stalls": 80},
        refining_beam=_TINYSVG_BEAM | {"min_gain": 0.3, "max_stalls": 1, "merge_edits": True},
    ),
}
