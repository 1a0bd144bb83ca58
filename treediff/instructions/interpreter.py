"""Running a step program over a shared state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from treediff.instructions.errors import StepError
from treediff.instructions.registry import get_module
from treediff.instructions.steps import Step, Variable
from treediff.instructions.values import Answer, Design, Picture, Selection, Value

_SOLVE_STEP = Step("INPUT", "SOLVE", {"picture": Variable("PICTURE")})
_PREFIX_BY_TYPE: dict[type, str] = {Design: "PROGRAM", Selection: "SHAPES", Answer: "ANSWER"}


@dataclass(frozen=True)
class ExecutedStep:
    step: Step
    arguments: Mapping[str, Any]
    output: Value

    def summarize(self) -> str:
        """HTML that shows the step's selection and its output."""
        return get_module(self.step.module).summarize(self.arguments, self.output)


def complete_steps(steps: Sequence[Step]) -> list[Step]:
    """Name each output, and pass the latest program and selections where a step omits them."""
    completed, program, selections = [], "INPUT", list[str]()
    used_names = {step.target for step in steps}
    for index, step in enumerate(steps, 1):
        module = get_module(step.module)
        defaults = {"program": program} if module.is_generated else {}
        if omitted := [name for name in module.selections if name not in step.arguments]:
            defaults |= dict(zip(omitted, selections[-len(omitted) :], strict=False))
        target = step.target
        if target is None:
            target = (
                "RESULT" if index == len(steps) else f"{_PREFIX_BY_TYPE[module.output_type]}{index}"
            )
            while target in used_names:
                target += "_"
        arguments = {name: Variable(value) for name, value in defaults.items()}
        completed.append(Step(target, step.module, {**arguments, **step.arguments}))
        program = target if module.output_type is Design else program
        selections += [target] * (module.output_type is Selection)
    return completed


def run_steps(source: Design | Picture, steps: Sequence[Step]) -> list[ExecutedStep]:
    """The output of the last step is the result. A picture is solved first."""
    variables: dict[str, Value] = {"PICTURE" if isinstance(source, Picture) else "INPUT": source}
    if isinstance(source, Picture) and steps[0].module != _SOLVE_STEP.module:
        steps = [_SOLVE_STEP, *steps]
    executed = []
    for step in complete_steps(steps):
        module = get_module(step.module)
        try:
            arguments = module.parse(step, variables)
            output = module.execute(**arguments)
        except StepError as error:
            raise StepError(f"{error}, in {step}") from None
        variables[str(step.target)] = output
        executed.append(ExecutedStep(step, arguments, output))
    return executed
