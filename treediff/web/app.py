"""The application: its routes, its static files, and the one format of its errors."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from treediff.errors import TreediffError
from treediff.extras import require_extra
from treediff.pictures.scale import SHEET_SIZES
from treediff.web import program_routes, solve_routes
from treediff.web.context import Context, ServerContext
from treediff.web.guard import LOOPBACK, Guard, create_error_response
from treediff.web.searches import BusyError

_MEDIA_TYPE_BY_EXTENSION = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}

router = APIRouter(prefix="/api")


@router.get("/setup")
def get_setup(context: ServerContext) -> dict[str, Any]:
    return {
        "dsl": context.language_names[0],
        "languages": context.language_names,
        "limits": asdict(context.limits),
        "sheets": list(SHEET_SIZES),
        "examples": [
            {"name": name, "input": example.input, "languages": example.languages}
            for name, example in context.examples.items()
        ],
        "instruction_error": _get_instruction_error(context.model_name),
    }


def _get_instruction_error(model_name: str) -> str | None:
    try:
        if "://" not in model_name:
            require_extra("language", "an instruction")
    except TreediffError as error:
        return str(error)
    return None


@router.get("/examples/{name}")
def get_example(name: str, context: ServerContext) -> Response:
    if name not in context.examples:
        return create_error_response(404, f"there is no example {name[:40]!r}")
    return Response(context.examples[name].png, media_type="image/png")


def create_app(context: Context, host: str = LOOPBACK) -> FastAPI:
    @asynccontextmanager
    async def manage_lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        context.close()

    # On Windows the defaults come from the registry, where other programs overwrite them.
    for extension, media_type in _MEDIA_TYPE_BY_EXTENSION.items():
        mimetypes.add_type(media_type, extension)
    app = FastAPI(lifespan=manage_lifespan, openapi_url=None)
    app.state.context = context
    app.add_middleware(Guard, host=host, limits=context.limits)
    error_types = TreediffError, RequestValidationError, ClientDisconnect, HTTPException, Exception
    for error_type in error_types:
        app.add_exception_handler(error_type, _report_error)
    for included_router in (router, solve_routes.router, program_routes.router):
        app.include_router(included_router)
    app.mount("/", StaticFiles(packages=[(__package__, "static")], html=True))
    return app


async def _report_error(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            messages = (f"{(e['loc'] or ['body'])[-1]}: {e['msg']}" for e in error.errors()[:5])
            return create_error_response(400, "; ".join(messages))
        case HTTPException():
            message = f"{request.method} {request.url.path}: {error.detail}"
            return create_error_response(error.status_code, message)
        case BusyError():
            return create_error_response(429, str(error))
        case TreediffError() | ClientDisconnect():
            return create_error_response(400, str(error))
    return create_error_response(500, f"internal error: {error!r}")
