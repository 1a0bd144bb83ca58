"""The state that all routes share, and the request fields that identify a program."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from treediff.errors import UsageError
from treediff.export.subjects import FramedProgram, Framing, get_final_program, has_canvas
from treediff.geometry import Color, Fill
from treediff.language_models.loading import DEFAULT_LANGUAGE_MODEL
from treediff.languages.design.parser import parse_design
from treediff.languages.protocols import Language
from treediff.languages.registry import BUNDLED_LANGUAGES, load_named_language
from treediff.program import Program, parse
from treediff.solver import Solver
from treediff.solving.options import Options
from treediff.web import views
from treediff.web.examples import load_examples
from treediff.web.guard import Limits
from treediff.web.memory import MemoryBudget, estimate_scene_bytes
from treediff.web.searches import POLL_INTERVAL, Record, SearchPool

_MAX_SIDE = 1_000_000  # px
Side = Annotated[int, Field(ge=1, le=_MAX_SIDE)]
Offset = Annotated[int, Field(ge=-_MAX_SIDE, le=_MAX_SIDE)]
PageProgram = Program | FramedProgram


class ProgramRequest(BaseModel, extra="forbid"):
    program: str
    dsl: str
    size: tuple[Side, Side] | None = None  # of the picture, in pixels
    frame: tuple[Offset, Offset, Side] | None = None  # as in `Result.frame`
    header: str | None = None  # a design whose page, unit and placement a bare shape inherits


class Context:
    """`options` holds the defaults of every search."""

    def __init__(
        self,
        solver: Solver,
        options: Options,
        limits: Limits,
        model_name: str = DEFAULT_LANGUAGE_MODEL,
    ) -> None:
        self.solver, self.options, self.limits = solver, options, limits
        self.model_name = model_name
        self.language_names = [solver.language.name] if solver.language else [*BUNDLED_LANGUAGES]
        self.examples = load_examples(self.language_names)
        self.searches = SearchPool(limits.searches)
        self.memory = MemoryBudget(limits.memory)
        self._model_lock = threading.Lock()
        # One thread each bounds memory, and keeps a large export from delaying a redraw.
        self.export_executor = ThreadPoolExecutor(1, "export")
        self._geometry_executor = ThreadPoolExecutor(1, "geometry")

    async def run_geometry(self, function: Callable[[], Record]) -> Record:
        return await asyncio.wrap_future(self._geometry_executor.submit(function))

    async def run_model(self, function: Callable[[], Record], request: Request) -> Record:
        """A model cannot be interrupted, so it runs on a daemon thread that can be abandoned."""
        future: Future[Record] = Future()

        def run_function() -> None:
            with self._model_lock:
                try:
                    if future.set_running_or_notify_cancel():
                        future.set_result(function())
                except Exception as error:
                    future.set_exception(error)

        threading.Thread(target=run_function, name="model", daemon=True).start()
        while not future.done():
            if await request.is_disconnected():
                future.cancel()
                raise ClientDisconnect
            await asyncio.sleep(POLL_INTERVAL)
        return future.result()

    def describe_drawing(self, subject: PageProgram, text: str | None = None) -> Record:
        with self.memory.reserve_bytes(estimate_scene_bytes(get_final_program(subject).scene)):
            return views.describe_drawing(subject, text)

    def close(self) -> None:
        self.searches.close()
        for executor in (self.export_executor, self._geometry_executor):
            executor.shutdown(cancel_futures=True)

    def get_language(self, name: str) -> Language:
        """Only listed names are accepted, since the library runs a path as a module."""
        if name not in self.language_names:
            raise UsageError(f"the language must be one of {', '.join(self.language_names)}")
        return self.solver.language or load_named_language(name)

    def parse_request(self, request: ProgramRequest) -> PageProgram:
        """The request's program, positioned on its picture."""
        program = parse(request.program, self.get_language(request.dsl))
        if not has_canvas(program):
            is_bare = "design" not in request.program.replace("(", " ").casefold().split()[:1]
            if is_bare and request.header:
                program = _apply_header(program, request.header)
        if request.size is None:
            return program
        width, height = request.size
        side = max(width, height)
        frame = request.frame or ((width - side) // 2, (height - side) // 2, side)
        return FramedProgram(
            program, Framing(width, height, *(frame if has_canvas(program) else (0, 0, 0)))
        )


def _apply_header(program: Program, header: str) -> Program:
    page = parse_design(header)
    paint = page.layers[0].paint if page.layers else Color(0, 0, 0)
    return Program.from_scene(replace(page, layers=(Fill(paint, program.scene.layers[0].shape),)))


async def _get_context(request: Request) -> Context:
    return request.app.state.context


ServerContext = Annotated[Context, Depends(_get_context)]
