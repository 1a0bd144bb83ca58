"""The module that selects shapes."""

from typing import ClassVar

from treediff.instructions.mentions import Mentions
from treediff.instructions.operations.listing import ROLES
from treediff.instructions.operations.regions import KINDS
from treediff.instructions.operations.selection import POSITIONS, SIZES, select_shapes
from treediff.instructions.registry import Module, register_module
from treediff.instructions.values import Design, Selection

_CHOICES_BY_FILTER = {"role": ROLES, "kind": KINDS, "size": SIZES, "position": POSITIONS}


@register_module
class Select(Module):
    name = "SELECT"
    output_type = Selection
    selections = ()
    parameters: ClassVar = {
        **_CHOICES_BY_FILTER,
        "color": lambda mentions: mentions.colors,
        "size": lambda mentions: [
            *SIZES,
            *(v for v in mentions.list_lengths() if v.endswith(("m", "in", "px"))),
        ],
        "description": Mentions.list_phrases,
        "excluding": lambda mentions: [*ROLES, *KINDS, *SIZES, *POSITIONS, *mentions.colors],
    }

    def execute(self, program: Design, **criteria: str) -> Selection:
        summary = " and ".join(f"{name} {value!r}" for name, value in criteria.items())
        description, excluding = criteria.pop("description", None), criteria.pop("excluding", None)
        unit, shapes = program.scene.unit, program.shapes
        if description is not None:
            from treediff.instructions.descriptions import filter_by_description

            shapes = filter_by_description(program, description)
        shapes = select_shapes(program.shapes, unit, within=shapes, **criteria)
        if excluding is not None:
            names = (name for name, choices in _CHOICES_BY_FILTER.items() if excluding in choices)
            criterion = {next(names, "color"): excluding}
            excluded = select_shapes(program.shapes, unit, within=shapes, **criterion)
            shapes = [shape for shape in shapes if shape not in excluded] if excluded else []
        return Selection(program, shapes, summary)
