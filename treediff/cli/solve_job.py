"""The work of `treediff solve` on one picture, which a batch runs in worker processes."""

import atexit
import io
import os
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any, NamedTuple

from treediff import export
from treediff.atomic_write import write_atomic
from treediff.cli.common import describe_error
from treediff.errors import PictureError, TreediffError
from treediff.jit.compile_timer import on_first_compile, set_fast_compile_options
from treediff.languages.registry import ARRAY_LANGUAGES
from treediff.program import Program
from treediff.result import Result
from treediff.solver import Solver
from treediff.solving.options import Options
from treediff.solving.report import describe_result
from treediff.threads import count_cores


class Report(NamedTuple):
    summary: dict[str, Any]  # the JSON record
    verdict: str
    messages: list[str]
    has_failed: bool


def load_start(start: str | None, solver: Solver) -> str | Program | None:
    """Text is left for the solver to parse, since its language depends on the solver's."""
    if start is None:
        return None
    from treediff.export.loading import load, read_source

    content = read_source(start)
    return load(content, solver.language) if content.lstrip()[:1] in "{[<" else content


@dataclass(frozen=True)
class SolveJob:
    solver: Solver
    options: Options
    _: KW_ONLY
    size: int | None
    thickness: float | None
    saves_cleaned: bool  # the last output path is that of the cleaned picture

    def __call__(self, item: tuple[str, list[Path]], stopped: Callable[[], bool]) -> Report:
        """`item` is a picture's path and its output paths."""
        on_first_compile(set_fast_compile_options)
        picture, paths = item
        try:
            result = self.solver.solve(picture, self.options, stopped=stopped)
        except PictureError as error:
            return Report({"input": picture, "error": str(error)}, "failed", [str(error)], True)
        errors = []
        for path in paths:
            try:
                if self.saves_cleaned and path is paths[-1]:
                    _save_cleaned_picture(result, path)
                else:
                    export.save(result, path, self.size, thickness=self.thickness)
            except (TreediffError, OSError) as error:
                errors.append(describe_error(error))
        notices = filter(
            None, [describe_result(result), export.describe_assumed_scale(result, paths)]
        )
        return Report(result.summary(), result.verdict, [*notices, *errors], bool(errors))

    def share_compiling(self, picture: str) -> None:
        """numba compiles on one core, so on a first run a second process caches refinement.

        This one compiles the network's kernels meanwhile, and any others that are not yet ready.
        """
        language, options = self.solver.language, self.options
        uses_both = (
            language and language.name in ARRAY_LANGUAGES and options.network and options.refine
        )
        if not (language and uses_both and count_cores() > 1 and os.path.isfile(picture)):
            return
        # -P keeps the working directory, with any stray module in it, off sys.path.
        command = [sys.executable, "-P", "-m", "treediff", "solve", "--no-network", "--time=0.1"]
        command += [f"--dsl={language.name}", f"--input={options.input}", "--", picture]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), DEVNULL)
        on_first_compile(lambda: atexit.register(Popen(command, **streams).kill))  # type: ignore[call-overload]


def _save_cleaned_picture(result: Result, path: Path) -> None:
    stream = io.BytesIO()
    result.drawing.image().save(stream, "PNG")
    write_atomic(path, stream.getvalue())
