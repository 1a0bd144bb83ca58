"""What several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from treediff.errors import UsageError

DslOption = Annotated[
    str, Option(help="design, csg2d, csg2d-fine, rainbow, tinysvg, or your language's module.")
]
SeedOption = Annotated[int | None, Option(help="The same seed gives the same result.")]
SizeOption = Annotated[int | None, Option(help="Pixels on the longer side of a PNG.")]
ThicknessOption = Annotated[
    float | None, Option(help="Millimetres, for .stl and .scad.  [default: 10]")
]


def describe_error(error: Exception) -> str:
    """The message of `error`. That of a failed file operation names the file and the cause."""
    if isinstance(error, OSError) and error.filename:
        return f"cannot access {error.filename}: {error.strerror}"
    return str(error)


def print_message(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def announce_compiling() -> None:
    from treediff.jit.compile_timer import on_first_compile, set_fast_compile_options

    on_first_compile(set_fast_compile_options)
    on_first_compile(
        lambda: print_message("compiling kernels, which only the first run has to do ...")
    )


def plan_outputs(patterns: list[str], names: list[str], inputs: list[str]) -> list[list[Path]]:
    """Each name's output files, once it is known that all can be written and none is an input."""
    from treediff.export import check_output

    planned = [[Path(pattern.replace("{name}", name)) for pattern in patterns] for name in names]
    input_identities = {_get_file_identity(Path(path)) for path in inputs}
    written = set()
    for path in (path for paths in planned for path in paths):
        check_output(path)
        if _get_file_identity(path) in input_identities:
            raise UsageError(f"{path} is an input, and would be overwritten")
        if _get_file_identity(path) in written:
            raise UsageError(
                f"{path} would be written twice: use {{name}} in it, and different names"
            )
        written.add(_get_file_identity(path))
    return planned


def _get_file_identity(path: Path) -> object:
    """The same for two names of one file, links included."""
    return (
        (path.stat().st_dev, path.stat().st_ino) if os.path.exists(path) else os.path.realpath(path)
    )
