"""The library calls `edit` and `ask`."""

import logging
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from treediff.errors import PictureError, UsageError
from treediff.geometry import Scene
from treediff.instructions.errors import StepError
from treediff.instructions.generation import follow_instruction
from treediff.instructions.interpreter import ExecutedStep, run_steps
from treediff.instructions.steps import parse_steps
from treediff.instructions.values import Answer, Design, Picture
from treediff.language_models.loading import DEFAULT_LANGUAGE_MODEL
from treediff.program import Program

_PROGRAM_STARTS = b"(", b"{", b"[", b"<"  # program text, JSON and SVG
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rationale:
    """The steps that carried out `instruction`, with the output of each."""

    instruction: str
    trace: tuple[ExecutedStep, ...]

    @property
    def steps(self) -> str:
        """The step program, which `edit` and `ask` accept as `steps`."""
        lines = (f"{entry.step}  # {' '.join(str(entry.output).split())}" for entry in self.trace)
        return "\n".join(lines)

    def to_html(self) -> str:
        """A self-contained page that shows each step with its selection highlighted."""
        from treediff.instructions.report import render_page

        return render_page(self.instruction, self.trace, self.steps)


@dataclass(frozen=True)
class EditResult(Rationale):
    program: Program

    def __str__(self) -> str:
        return str(self.program)


@dataclass(frozen=True)
class AskResult(Rationale):
    answer: str
    value: float | None  # the answer as a number in the program's unit, if it is one

    def __str__(self) -> str:
        return self.answer


def _is_program(source: str | os.PathLike[str]) -> bool:
    if not os.path.isfile(source):
        return True  # the loader reads text, and explains a missing file
    with open(source, "rb") as file:
        return file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(_PROGRAM_STARTS)


def _solve_picture(source: Any, name: str) -> Scene:
    from treediff.solver import solve

    try:
        result = solve(source)
    except PictureError as error:
        raise PictureError(f"{name}: {error}") from None
    if not result.solved:
        _logger.warning("%s: not solved, so the steps see an approximation of it", name)
    return result.program.scene


def _load_source(source: Any) -> Design | Picture:
    if isinstance(scene := getattr(source, "scene", source), Scene):
        return Design(scene)
    is_path = isinstance(source, str | os.PathLike)
    if is_path and _is_program(source):
        from treediff.export.loading import load

        return Design(load(source).scene)
    name = Path(source).name if is_path else "picture"
    return Picture(name, partial(_solve_picture, source, name))


def _run(
    source: Any, instruction: str | None, steps: str | None, model: str | None, output_type: type
) -> tuple[ExecutedStep, ...]:
    if steps is not None:
        parsed_steps = parse_steps(steps)
        return tuple(run_steps(_load_source(source), parsed_steps))
    if instruction is None:
        raise UsageError("give an instruction, or steps to run")
    model = model or DEFAULT_LANGUAGE_MODEL
    return tuple(follow_instruction(_load_source(source), instruction, output_type, model))


def edit(
    source: Any,
    instruction: str | None = None,
    *,
    steps: str | None = None,
    model: str | None = None,
) -> EditResult:
    """Change a drawing as `instruction` says, or by the step program `steps`.

    `source` is a Result, Program or Scene, program text, a saved file or a picture. `model` is a
    Hugging Face name, a directory or an OpenAI-compatible URL. Raises InstructionError if the
    instruction is impossible or names something absent.
    """
    trace = _run(source, instruction, steps, model, Design)
    if not isinstance(design := trace[-1].output, Design):
        raise StepError(f"the last step of an edit must return a program, got {trace[-1].step}")
    return EditResult(instruction or "", trace, Program.from_scene(design.scene))


def ask(
    source: Any, question: str | None = None, *, steps: str | None = None, model: str | None = None
) -> AskResult:
    """Answer `question` about a drawing. The other parameters are those of `edit`."""
    trace = _run(source, question, steps, model, Answer)
    if not isinstance(answer := trace[-1].output, Answer):
        raise StepError(f"the last step of a question must return an answer, got {trace[-1].step}")
    return AskResult(question or "", trace, answer.text, answer.value)
