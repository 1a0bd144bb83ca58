"""The syntax of step programs. They are parsed into data, and never evaluated as Python."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, UnexpectedInput

from treediff.instructions.errors import StepError

MAX_STEP_COUNT = 100
MAX_PROGRAM_LENGTH = 20_000  # characters


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Step:
    """`target = module(arguments)`. A literal argument is a string."""

    target: str | None
    module: str
    arguments: dict[str, str | Variable]

    def __str__(self) -> str:
        arguments = ", ".join(
            f"{name}={value.name}" if isinstance(value, Variable) else f"{name}='{value}'"
            for name, value in self.arguments.items()
        )
        return f"{self.target + '=' if self.target else ''}{self.module}({arguments})"


@cache
def _load_parser() -> Lark:
    return Lark.open("steps.lark", rel_to=__file__, parser="lalr")


def _build_step(tree: Any) -> Step:
    target, module, *argument_trees = tree.children
    arguments: dict[str, str | Variable] = {}
    for name, token in (argument.children for argument in argument_trees):
        if name in arguments:
            raise StepError(f"line {name.line}: {name} is given twice")
        text = token[1:-1] if token.type == "STRING" else str(token)
        arguments[str(name)] = Variable(text) if token.type == "NAME" else text
    return Step(target and str(target), module.upper(), arguments)


def parse_steps(text: str) -> list[Step]:
    if len(text) > MAX_PROGRAM_LENGTH:
        raise StepError(f"a step program must have at most {MAX_PROGRAM_LENGTH} characters")
    try:
        trees = _load_parser().parse(text + "\n").children
    except UnexpectedInput as error:
        line = text.split("\n")[error.line - 1]
        raise StepError(
            f"line {error.line}, column {error.column}: cannot parse {line!r}"
        ) from None
    if not 1 <= len(trees) <= MAX_STEP_COUNT:
        raise StepError(f"a step program must have 1 to {MAX_STEP_COUNT} steps, got {len(trees)}")
    return list(map(_build_step, trees))
