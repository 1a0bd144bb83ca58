"""The routes that take a program: drawing, editing, loading and exporting it."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from treediff import export
from treediff.errors import ProgramError
from treediff.export.loading import load_subject
from treediff.export.subjects import create_page_scene, get_final_program, get_framing
from treediff.instructions import api
from treediff.program import MAX_SIZE, Program
from treediff.web import views
from treediff.web.context import Context, ProgramRequest, ServerContext
from treediff.web.memory import estimate_scene_bytes
from treediff.web.shape_edits import ConvertToDesign, DeleteShape, MoveShape, Rescale, SetParameter
from treediff.web.strokes import AddStrokes

_DEFAULT_PNG_SIZE = 1024  # px
_PNG_BYTES_PER_PIXEL = 6
_MAX_SAVED_BYTES = 4_000_000
_MEDIA_TYPE_BY_EXTENSION = {
    "svg": "image/svg+xml",
    "png": "image/png",
    "dxf": "image/vnd.dxf",
    "stl": "model/stl",
    "scad": "text/plain",
    "json": "application/json",
}

router = APIRouter(prefix="/api")
Edit = SetParameter | MoveShape | DeleteShape | Rescale | AddStrokes | ConvertToDesign


class EditRequest(ProgramRequest):
    edit: Annotated[Edit, Field(discriminator="operation")]


class InstructionRequest(ProgramRequest):
    instruction: str


@router.post("/draw")
async def draw_program(request: ProgramRequest, context: ServerContext) -> Response:
    def describe_program() -> views.Record:
        return context.describe_drawing(context.parse_request(request), request.program)

    return JSONResponse(await context.run_geometry(describe_program))


@router.post("/edit")
async def edit_program(request: EditRequest, context: ServerContext) -> Response:
    """The drawing of the edited program, which is a design whatever the request's language."""

    def apply_edit() -> views.Record:
        context.get_language("design")
        scene = request.edit.apply_to(create_page_scene(context.parse_request(request)))
        return context.describe_drawing(Program.from_scene(scene))

    return JSONResponse(await context.run_geometry(apply_edit))


@router.post("/load")
async def load_program(request: Request, context: ServerContext) -> Response:
    """The drawing of a saved result: program text, JSON or SVG."""
    content = await request.body()
    return JSONResponse(await context.run_geometry(lambda: _load_drawing(context, content)))


def _load_drawing(context: Context, content: bytes) -> views.Record:
    if len(content) > _MAX_SAVED_BYTES:
        raise ProgramError(f"it is over the limit of {_MAX_SAVED_BYTES:,} bytes for a saved result")
    text = content.decode("utf-8-sig", errors="replace").strip()
    if not text.startswith(("(", "{", "[", "<")):
        raise ProgramError("not a picture or a saved result")
    # The leading newline keeps the text from being the name of any file that a user has.
    subject = load_subject(f"\n{text}\n", context.solver.language)
    context.get_language(get_final_program(subject).dsl)
    framing = get_framing(subject)
    return context.describe_drawing(subject) | ({"size": framing[:2]} if framing else {})


@router.post("/export/{extension}")
async def export_program(
    extension: Literal["svg", "png", "dxf", "stl", "scad", "json"],
    request: ProgramRequest,
    context: ServerContext,
    thickness: float | None = None,
    size: Annotated[int | None, Query(ge=1, le=MAX_SIZE)] = None,
) -> Response:
    """Without `size`, an image has the picture's size, or else 1024 px unless it is physical."""

    def encode_file() -> bytes:
        subject = context.parse_request(request)
        scene = get_final_program(subject).scene
        has_size = request.size or scene.unit == "mm"
        side = size or (None if has_size else _DEFAULT_PNG_SIZE)
        byte_count = (side or MAX_SIZE // 2) ** 2 * _PNG_BYTES_PER_PIXEL * (extension == "png")
        with context.memory.reserve_bytes(byte_count + estimate_scene_bytes(scene)):
            return export.encode(subject, f".{extension}", side, thickness=thickness)

    content = await asyncio.wrap_future(context.export_executor.submit(encode_file))
    return Response(content, media_type=_MEDIA_TYPE_BY_EXTENSION[extension])


@router.post("/instruct/{mode}")
async def instruct_program(
    mode: Literal["edit", "ask"],
    request: InstructionRequest,
    connection: Request,
    context: ServerContext,
) -> Response:
    """The steps that the instruction became, and the edited drawing or the answer."""

    def run_instruction() -> views.Record:
        scene = create_page_scene(context.parse_request(request))
        if mode == "ask":
            answer = api.ask(scene, request.instruction, model=context.model_name)
            return {"steps": views.describe_steps(answer), "answer": answer.answer}
        context.get_language("design")
        edit = api.edit(scene, request.instruction, model=context.model_name)
        return {
            "steps": views.describe_steps(edit),
            "drawing": context.describe_drawing(edit.program),
        }

    return JSONResponse(await context.run_model(run_instruction, connection))
