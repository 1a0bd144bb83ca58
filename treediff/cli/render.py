"""`treediff render`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from treediff.cli.common import (
    SeedOption,
    SizeOption,
    ThicknessOption,
    announce_compiling,
    plan_outputs,
    print_message,
)
from treediff.errors import UsageError

if TYPE_CHECKING:
    from treediff.program import Program


def render(
    program: Annotated[
        str,
        Argument(help="Program text, a .txt, .json or .svg from solve, or - for standard input."),
    ],
    output: Annotated[
        list[str],
        Option(
            "--output", "-o", help="A .svg, .png, .dxf, .stl, .scad, .json, .txt or .html file."
        ),
    ],
    dsl: Annotated[
        str,
        Option(
            help="auto, design, csg2d, csg2d-fine, rainbow, tinysvg, or your language's module."
        ),
    ] = "auto",
    size: SizeOption = None,
    thickness: ThicknessOption = None,
    sketch: Annotated[bool, Option("--sketch", help="Draw it as by hand, to a PNG.")] = False,
    flat: Annotated[
        bool, Option("--flat", help="Apply CSG operators left to right, as the paper's code does.")
    ] = False,
    seed: SeedOption = None,
) -> None:
    """Draw a program, or convert a saved result to another format."""
    from treediff import export
    from treediff.atomic_write import write_atomic
    from treediff.export.loading import load_subject
    from treediff.export.subjects import FramedProgram, get_final_program

    subject = load_subject(program, None if dsl.lower() == "auto" else dsl)
    parsed = get_final_program(subject)
    if flat:
        parsed = _flatten_program(parsed)
        subject = replace(subject, program=parsed) if isinstance(subject, FramedProgram) else parsed
    (paths,) = plan_outputs(output, ["program"], [program])
    for path in paths:
        export.check_output(path, parsed.language)
    if sketch:
        contents = [_encode_sketch(parsed, path, size, seed) for path in paths]
    else:
        contents = [export.encode(subject, p.suffix, size, thickness=thickness) for p in paths]
    for path, content in zip(paths, contents, strict=True):
        write_atomic(path, content)
    if notice := export.describe_assumed_scale(subject, paths):
        print_message(notice)


def _flatten_program(program: "Program") -> "Program":
    from treediff.languages.array_language import ArrayLanguage
    from treediff.program import Program

    if not isinstance(language := program.language, ArrayLanguage):
        raise UsageError(f"--flat applies to csg2d and csg2d-fine, not to {program.dsl}")
    return Program(language, language.flatten_program(program.rows))


def _encode_sketch(program: "Program", path: Path, size: int | None, seed: int | None) -> bytes:
    from treediff.export.png import encode_image
    from treediff.program import render as render_program

    if path.suffix.lower() != ".png":
        raise UsageError(f"a sketch is saved as .png, not as {path.name}")
    announce_compiling()
    return encode_image(render_program(program, size=size, sketch=True, seed=seed))
