"""The routes that take a picture. A request never names a path."""

import json
import logging
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from PIL import Image
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from treediff import pictures
from treediff.errors import TreediffError, UsageError
from treediff.export.png import encode_image
from treediff.web.context import Context, ServerContext
from treediff.web.fit_job import FitJob, FitSettings, SearchSettings
from treediff.web.searches import Describe

_MAX_SETTINGS_BYTES = 2_000_000

router = APIRouter(prefix="/api")
_logger = logging.getLogger(__name__)


def _stream_records(
    context: Context, job: FitJob, describe: Describe, request: Request
) -> Response:
    search = context.searches.start_search(job.settings.page, job.solve_picture, describe)

    async def iter_lines() -> AsyncIterator[str]:
        is_attached = False
        try:
            async for record in search.iter_records(request.is_disconnected):
                yield json.dumps(record if is_attached else record | job.attachment) + "\n"
                is_attached = True
        except TreediffError as error:
            yield json.dumps({"error": str(error)}) + "\n"
        except Exception as error:  # the status has been sent, so no handler can report it
            _logger.exception("a search failed")
            yield json.dumps({"error": f"internal error: {error!r}"}) + "\n"

    return StreamingResponse(iter_lines(), media_type="application/x-ndjson")


@router.post("/picture")
async def decode_picture(request: Request, context: ServerContext) -> Response:
    """The upload as the solver reads it. Browsers decode fewer formats, and rotate some wrongly."""

    def convert_to_png(content: bytes) -> bytes:
        with context.memory.open_picture(content) as (image, _):
            return encode_image(Image.fromarray(pictures.read(image).rgba))

    png = await run_in_threadpool(convert_to_png, await request.body())
    return Response(png, media_type="image/png")


@router.post("/solve")
async def solve_picture(
    request: Request, settings: Annotated[SearchSettings, Query()], context: ServerContext
) -> Response:
    """A line of JSON for each better result, and then the final one or an error."""
    job = FitJob(context, FitSettings(**settings.model_dump()), await request.body())
    return _stream_records(context, job, job.describe_on_canvas, request)


@router.post("/fit")
async def fit_document(request: Request, context: ServerContext) -> Response:
    """Like `solve_picture`. The body is a line of `FitSettings`, and then any picture."""
    # `request.body()` would keep a second copy of the picture until the response ends.
    line, _, content = b"".join([chunk async for chunk in request.stream()]).partition(b"\n")
    if len(line) > _MAX_SETTINGS_BYTES:
        raise UsageError(f"the settings are over the limit of {_MAX_SETTINGS_BYTES:,} bytes")
    try:
        settings = FitSettings.model_validate_json(line)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    job = FitJob(context, settings, content)
    return _stream_records(context, job, job.describe_on_page, request)
