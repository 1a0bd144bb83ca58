"""The base class of the modules that steps call, and the registry of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, ClassVar

from treediff.instructions.errors import InstructionError, StepError
from treediff.instructions.mentions import UNSPECIFIED, Mentions
from treediff.instructions.steps import Step, Variable
from treediff.instructions.values import Design, Selection, Value

ENTRY_POINT_GROUP = "treediff.modules"
Candidates = Sequence[str] | Callable[[Mentions], Sequence[str]]
"""The values that a model may write for a parameter: fixed, or found in the instruction."""


class Module(ABC):
    """One operation of step programs. The parameter `program` is the design that it works on."""

    name: ClassVar[str]
    output_type: ClassVar[type]  # Design, Selection or Answer
    selections: ClassVar[tuple[str, ...]] = ("shapes",)  # the parameters that take a Selection
    parameters: ClassVar[Mapping[str, Candidates]] = {}  # those that take a literal
    required: ClassVar[tuple[str, ...]] = ()
    examples: ClassVar[Mapping[str, str]] = {}  # instructions and their steps, for the prompt
    is_generated: ClassVar[bool] = True  # whether a model may call it

    def parse(self, step: Step, variables: Mapping[str, Value]) -> dict[str, Any]:
        """The checked keyword arguments of `execute`. An omitted selection holds every shape."""
        types = {"program": Design, **dict.fromkeys(self.selections, Selection)}
        arguments = self.resolve_arguments(step, variables, types)
        if (design := arguments.get("program")) is None:
            raise StepError(f"{self.name} needs program")
        for name in self.selections:
            arguments[name] = arguments.get(name, Selection(design, design.shapes)).locate(design)
        return arguments

    def resolve_arguments(
        self, step: Step, variables: Mapping[str, Value], types: Mapping[str, type]
    ) -> dict[str, Any]:
        """`types` gives the type of each parameter that takes a variable."""
        arguments: dict[str, Any] = {}
        for name, argument in step.arguments.items():
            if name not in types and name not in self.parameters:
                expected = ", ".join([*types, *self.parameters])
                raise StepError(f"{self.name} has no parameter {name}; it has {expected}")
            if isinstance(argument, Variable) and argument.name not in variables:
                raise StepError(f"{argument.name} is not defined")
            value = variables[argument.name] if isinstance(argument, Variable) else argument
            if not isinstance(value, expected_type := types.get(name, str)):
                raise StepError(f"{name} of {self.name} must be a {expected_type.__name__}")
            if value == UNSPECIFIED:
                raise InstructionError(f"the instruction gives no usable value for {name}")
            arguments[name] = value
        if missing := [name for name in self.required if name not in arguments]:
            raise StepError(f"{self.name} needs {', '.join(missing)}")
        return arguments

    @abstractmethod
    def execute(self, *args: Any, **arguments: Any) -> Value:
        """Raises InstructionError if the step cannot be carried out."""

    def summarize(self, arguments: Mapping[str, Any], output: Value) -> str:
        """HTML that shows the step's selections and its output."""
        from treediff.instructions.report import render_values

        return render_values([*(arguments[name] for name in self.selections), output])


_modules: dict[str, Module] = {}


def register_module[M: Module](module_class: type[M]) -> type[M]:
    """A class decorator that makes the module available to steps and to the model."""
    if not (module_class.name.isidentifier() and module_class.name.isupper()):
        raise ValueError(f"name must be an uppercase identifier, got {module_class.name!r}")
    _import_builtin_modules()
    _modules[module_class.name] = module_class()
    return module_class


def _import_builtin_modules() -> None:
    """They are registered first, so that a user's module of the same name replaces one."""
    import_module("treediff.instructions.modules")


@cache
def _load_plugins() -> None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        register_module(entry_point.load())


def get_modules() -> Mapping[str, Module]:
    _import_builtin_modules()
    _load_plugins()
    return _modules


def get_module(name: str) -> Module:
    if name not in (modules := get_modules()):
        raise StepError(f"there is no module {name}; there are {', '.join(modules)}")
    return modules[name]
