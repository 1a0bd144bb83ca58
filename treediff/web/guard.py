"""The checks that every request passes before it reaches a route, and the server's limits."""

from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_MAX_JSON_MEGABYTES = 2  # a parsed JSON body takes up to 30 times its size
_MAX_CONCURRENT_UPLOADS = 3  # of the largest allowed size
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Limits:
    megabytes: float = 25  # of one request
    seconds: float = 30  # of one search
    searches: int = 2  # concurrent
    memory: float = 500  # megabytes for the pictures of all requests in progress


def create_error_response(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status)


def format_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


class Guard:
    """ASGI middleware that rejects cross-origin requests and bounds the bodies held in memory.

    Any site can send requests to a local port. Their Origin header differs from the page's,
    or their Host header does if the site's name resolves to this machine.
    """

    def __init__(self, app: ASGIApp, host: str, limits: Limits) -> None:
        self.app, self.limits = app, limits
        self.allowed_hosts = {LOOPBACK, "localhost", format_url_host(host).lower()}
        self.pending_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        if rejection := self._check_origin(headers) or self._check_length(headers):
            return await rejection(scope, receive, send_with_headers)
        length = int(headers.get("content-length", 0))
        self.pending_bytes += length
        try:
            await self.app(scope, receive, send_with_headers)
        finally:
            self.pending_bytes -= length

    def _check_origin(self, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in self.allowed_hosts:
            names = " or ".join(sorted(self.allowed_hosts))
            return create_error_response(403, f"the Host header must be {names}")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return create_error_response(403, f"the Origin header must be http://{host}")
        return None

    def _check_length(self, headers: Headers) -> JSONResponse | None:
        # The HTTP server reads no more than Content-Length, so the body itself needs no check.
        if "transfer-encoding" in headers:
            return create_error_response(411, "a request must state its length in Content-Length")
        length, limit = int(headers.get("content-length", 0)), self.limits.megabytes
        if "json" in headers.get("content-type", "").lower():
            limit = min(limit, _MAX_JSON_MEGABYTES)
        if length > limit * 1e6:
            return create_error_response(413, f"the upload is over the limit of {limit:g} MB")
        if self.pending_bytes + length > _MAX_CONCURRENT_UPLOADS * self.limits.megabytes * 1e6:
            return create_error_response(429, "too many uploads are in progress: retry shortly")
        return None
