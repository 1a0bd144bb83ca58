"""Serving the application on a port."""

import ipaddress
import socket
from collections.abc import Callable
from dataclasses import replace

import uvicorn

from treediff.errors import UsageError
from treediff.language_models.loading import DEFAULT_LANGUAGE_MODEL
from treediff.solver import Solver
from treediff.solving.options import Options
from treediff.web import views
from treediff.web.app import create_app
from treediff.web.context import Context
from treediff.web.guard import LOOPBACK, Limits, format_url_host

_WARM_UP_SECONDS = 0.5


class Server(uvicorn.Server):
    """Binds its port on construction. Port 0 is any free one."""

    def __init__(
        self,
        solver: Solver,
        options: Options | None = None,
        limits: Limits | None = None,
        host: str = LOOPBACK,
        port: int = 0,
        model_name: str = DEFAULT_LANGUAGE_MODEL,
    ) -> None:
        self.context = Context(solver, options or Options(), limits or Limits(), model_name)
        app = create_app(self.context, host)
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none"))
        self.listener = _open_listener(host, port)
        self.url = f"http://{format_url_host(host)}:{self.listener.getsockname()[1]}"

    def warm_up(self, stopped: Callable[[], bool] = bool) -> None:
        """Solve the first examples, so that no request waits for imports, models or kernels."""
        context = self.context
        for example in list(context.examples.values())[:3]:
            if not stopped():
                options = replace(context.options, input=example.input, time=_WARM_UP_SECONDS)
                result = context.solver.solve(example.png, options, stopped=stopped)
                views.describe_answer(result, is_final=True)

    def serve_forever(self) -> None:
        """Serve until SIGINT or SIGTERM, or until `should_exit` is set."""
        self.run([self.listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Closing the connections ends their requests. Cancelling those would log tracebacks.
        self.context.searches.stop_searches()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        family, _, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if ipaddress.ip_address(address[0]).is_unspecified:
            raise UsageError(f"host must be one address, since requests must name it; got {host}")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {error}") from None
    # asyncio sets TCP_NODELAY only on a socket whose protocol is TCP.
    return socket.socket(family, socket.SOCK_STREAM, protocol, listener.detach())
