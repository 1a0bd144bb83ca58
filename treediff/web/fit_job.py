"""One request to fit a picture, pen strokes, or a picture with strokes on it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from treediff import pictures
from treediff.errors import UsageError
from treediff.export.subjects import get_final_program
from treediff.languages.array_language import ArrayLanguage
from treediff.program import Program
from treediff.result import Result
from treediff.solver import Solver
from treediff.solving.options import Options
from treediff.web import strokes, views
from treediff.web.context import Context, ProgramRequest
from treediff.web.memory import FITTING_BYTES_PER_PIXEL
from treediff.web.searches import Record
from treediff.web.strokes import Stroke

PadSide = Annotated[int, Field(ge=1, le=strokes.MAX_PAD_SIDE)]


class SearchSettings(BaseModel, extra="forbid"):
    page: str  # identifies the open page
    seconds: float | None = None
    input: str = "auto"
    crop: bool = True
    start: str | None = None
    dsl: str = ""  # of `start`, and of the result
    dpi: float | None = None
    sheet: str | None = None
    width: str | None = None
    height: str | None = None


class FitSettings(SearchSettings):
    header: str | None = None  # as in `ProgramRequest`, for `start`
    strokes: list[Stroke] = []
    pad: tuple[PadSide, PadSide] = (1024, 1024)  # the size of the page if there is no picture
    preview: bool = False  # whether to send the measured page with the first record


def _select_solver(context: Context, dsl: str) -> Solver:
    """The server's solver, or a copy for `dsl` that shares its loaded models."""
    solver = copy(context.solver)
    solver.language = context.get_language(dsl) if dsl else solver.language
    return solver


def _create_options(context: Context, settings: SearchSettings, start: Program | None) -> Options:
    limit, seconds = context.limits.seconds, settings.seconds
    if seconds is not None and seconds > limit:
        raise UsageError(f"a search may take at most {limit:g} seconds, got {seconds:g}")
    values = settings.model_dump(include={"input", "crop", "dpi", "sheet", "width", "height"})
    time = min(context.options.seconds, limit) if seconds is None else seconds
    return replace(context.options, time=time, start=start, **values)


class FitJob:
    """The constructor validates the request. The other methods run on worker threads."""

    def __init__(self, context: Context, settings: FitSettings, content: bytes) -> None:
        self.memory, self.settings, self.content = context.memory, settings, content
        self.solver, start = _select_solver(context, settings.dsl), None
        if settings.start:
            text = ProgramRequest(program=settings.start, dsl=settings.dsl, header=settings.header)
            start = get_final_program(context.parse_request(text))
        self.options = _create_options(context, settings, start)
        self.has_canvas = isinstance(self.solver.language, ArrayLanguage)
        self.reduction = 1  # the factor by which the picture was reduced to fit in memory
        self.attachment: Record = {}  # sent once, with the first record

    def solve_picture(
        self, stopped: Callable[[], bool], improved: Callable[[Result], None]
    ) -> Result:
        solve = partial(self.solver.solve, stopped=stopped, improved=improved)
        pen_strokes, options = self.settings.strokes, self.options
        if pen_strokes and not self.content:
            width, height = self.settings.pad
            with self.memory.reserve_bytes(width * height * FITTING_BYTES_PER_PIXEL):
                page = strokes.rasterize_strokes(pen_strokes, (width, height))
                # The page is not cropped, so that a program stays in place as strokes are added.
                return solve(page, replace(options, input="sketch", ink="dark", crop=False))
        with self.memory.open_picture(self.content) as (image, self.reduction):
            options = replace(options, dpi=options.dpi and options.dpi / self.reduction)
            if not (pen_strokes and self.has_canvas):
                return solve(image, options)
            measurement = pictures.measure_picture(image, options.to_measure_options())
            kind = measurement.kind if measurement.coverage is not None else "auto"
            page = strokes.paint_strokes(measurement, pen_strokes)
            return solve(page, replace(options, input=kind))

    def describe_on_canvas(self, result: Result, is_final: bool) -> Record:
        """The record of `result`, with the drawing of its bare program."""
        return self._describe_result(result, is_final, result.program)

    def describe_on_page(self, result: Result, is_final: bool) -> Record:
        """The record of `result`, with a drawing that overlays the picture and has its strokes."""
        pen_strokes = self.settings.strokes
        if self.settings.preview and not self.attachment:
            self.attachment["preview"] = views.encode_preview(result.measurement)
        if pen_strokes and not self.content and not getattr(self.solver.language, "colored", False):
            result = strokes.mark_dropped_strokes(result, pen_strokes)
        if not (pen_strokes and self.content) or self.has_canvas:
            return self._describe_result(result, is_final, None)
        program = Program.from_scene(strokes.add_strokes(result.scene, pen_strokes))
        record = self._describe_result(result, is_final, program)
        return record | {"solved": False, "verdict": "edited"}

    def _describe_result(self, result: Result, is_final: bool, program: Program | None) -> Record:
        if self.reduction > 1:
            note = f"reduced to 1/{self.reduction} of its size to fit --max-memory"
            result = replace(result, notes=(note, *result.notes))
        record = views.describe_answer(result, is_final, program)
        dpi = record["dpi"] and record["dpi"] * self.reduction
        return record | {"dpi": dpi, "reduction": self.reduction}
