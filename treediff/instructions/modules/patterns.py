"""The module that changes the count and spacing of a pattern."""

import math
from dataclasses import replace
from typing import ClassVar

from treediff.instructions.errors import InstructionError, StepError
from treediff.instructions.mentions import Mentions
from treediff.instructions.modules.editing import create_design
from treediff.instructions.operations.arrangement import (
    GridLayout,
    RingLayout,
    arrange_shapes,
    find_layout,
    set_count,
)
from treediff.instructions.operations.quantities import apply_amount, apply_count
from treediff.instructions.registry import Module, register_module
from treediff.instructions.values import Design, Selection


def _apply_length(amount: str, current: float, unit: str) -> float:
    if (length := apply_amount(amount, current, unit)) <= 0:
        raise InstructionError(f"a spacing or diameter must be greater than 0, got {length:g}")
    return length


def _change_layout(
    layout: RingLayout | GridLayout, name: str, amount: str, unit: str
) -> RingLayout | GridLayout:
    match layout, name:
        case _, "count":
            return set_count(layout, apply_count(amount, layout.count))
        case RingLayout(), "bolt_circle":
            return replace(layout, diameter=_apply_length(amount, layout.diameter, unit))
        case RingLayout(count=count), "spacing" if count > 1:
            pitch = _apply_length(amount, layout.pitch, unit)
            return replace(layout, diameter=pitch / math.sin(math.pi / count))
        case GridLayout(), "spacing":
            dx, dy = (
                _apply_length(amount, p or layout.dx + layout.dy, unit) for p in layout.pitches
            )
            return replace(layout, dx=dx, dy=dy)
        case GridLayout(), "rows":
            return replace(layout, rows=apply_count(amount, layout.rows))
        case GridLayout(), "columns":
            return replace(layout, columns=apply_count(amount, layout.columns))
    kind = "ring" if isinstance(layout, RingLayout) else "grid"
    raise InstructionError(f"the shapes are a {kind}, which has no {name}")


@register_module
class SetPattern(Module):
    name = "SET_PATTERN"
    output_type = Design
    parameters: ClassVar = {
        **dict.fromkeys(["count", "rows", "columns"], Mentions.list_counts),
        **dict.fromkeys(["spacing", "bolt_circle"], Mentions.list_amounts),
    }

    def execute(self, program: Design, shapes: Selection, **amounts: str) -> Design:
        if not amounts:
            raise StepError(f"SET_PATTERN needs one of {', '.join(self.parameters)}")
        prefer_grid = not amounts.keys() <= {"count", "bolt_circle"}
        targets, layout = find_layout(shapes.require_shapes(), prefer_grid=prefer_grid)
        for name, amount in amounts.items():
            layout = _change_layout(layout, name, amount, program.scene.unit)
        return create_design(program, arrange_shapes(program.scene, targets, layout), shapes)
