"""Modules that start and stop a step program."""

from collections.abc import Mapping
from typing import Any, NoReturn

from treediff.instructions.errors import InstructionError
from treediff.instructions.registry import Module, register_module
from treediff.instructions.steps import Step
from treediff.instructions.values import Design, Picture, Value


@register_module
class Solve(Module):
    name = "SOLVE"
    output_type = Design
    selections = ()
    required = ("picture",)
    is_generated = False  # the prompt lists the shapes, so solving precedes generation

    def parse(self, step: Step, variables: Mapping[str, Value]) -> dict[str, Any]:
        return self.resolve_arguments(step, variables, {"picture": Picture})

    def execute(self, picture: Picture) -> Design:
        return picture.design


@register_module
class Refuse(Module):
    name = "REFUSE"
    output_type = Design
    selections = ()

    def execute(self, program: Design) -> NoReturn:
        raise InstructionError("no module can carry out this instruction")
