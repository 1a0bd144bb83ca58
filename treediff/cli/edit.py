"""`treediff edit`, and the options that `treediff ask` shares with it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from treediff.cli.common import SizeOption, ThicknessOption, plan_outputs, print_message

if TYPE_CHECKING:
    from treediff.instructions.api import Rationale

SourceArgument = Annotated[str, Argument(help="A saved result, a program or a picture.")]
ModelOption = Annotated[
    str | None,
    Option(
        help="The language model: a Hugging Face name, a directory or an OpenAI-compatible URL.  "
        "[default: HuggingFaceTB/SmolLM2-1.7B-Instruct]"
    ),
]
StepsOption = Annotated[Path | None, Option(help="Run this step program, with no model.")]


def read_steps(path: Path | None) -> str | None:
    from treediff.instructions.steps import MAX_PROGRAM_LENGTH

    if path is None:
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(MAX_PROGRAM_LENGTH + 1)


def check_outputs(outputs: list[str], source: str) -> None:
    """Raise UsageError unless each can be written. A .steps file is checked as a text file."""
    paths = [f"{output}.txt" if output.lower().endswith(".steps") else output for output in outputs]
    plan_outputs(paths, ["{name}"], [source])


def encode_rationale(rationale: "Rationale", output: str) -> bytes | None:
    """The content of `output`, if it is a .html or a .steps file."""
    suffix = Path(output).suffix.lower()
    if suffix not in (".html", ".steps"):
        return None
    text = rationale.to_html() if suffix == ".html" else rationale.steps + "\n"
    return text.encode(errors="replace")


def edit(
    source: SourceArgument,
    instruction: Annotated[str | None, Argument(help="What to change, in words.")] = None,
    output: Annotated[
        list[str] | None,
        Option(
            "--output", "-o",
            help="The result as .svg, .png, .dxf, .stl, .scad, .json or .txt, "
            "or the steps as .html or .steps.",
        ),
    ] = None,
    model: ModelOption = None,
    steps: StepsOption = None,
    size: SizeOption = None,
    thickness: ThicknessOption = None,
) -> None:  # fmt: skip
    """Change a drawing as an instruction says."""
    from treediff import export
    from treediff.atomic_write import write_atomic
    from treediff.instructions import api

    check_outputs(output := output or [], source)
    export.check_size(size)
    export.check_thickness(thickness)
    result = api.edit(source, instruction, steps=read_steps(steps), model=model)
    contents = [
        encode_rationale(result, path)
        or export.encode(result.program, Path(path).suffix, size, thickness=thickness)
        for path in output
    ]
    for path, content in zip(output, contents, strict=True):
        write_atomic(path, content)
    print_message(result.steps)
    exported_paths = [path for path in output if not path.lower().endswith(".steps")]
    if notice := export.describe_assumed_scale(result.program, exported_paths):
        print_message(notice)
    print(result)
