"""`treediff serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from treediff.cli.common import announce_compiling, print_message
from treediff.cli.interrupts import catch_interrupts


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free one.")] = 8000,
    host: Annotated[
        str, Option(help="The address to listen on. Whoever can reach it can use the page.")
    ] = "127.0.0.1",
    dsl: Annotated[str, Option(help="As for solve.")] = "auto",
    checkpoint: Annotated[Path | None, Option(help="In place of the bundled model.")] = None,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    no_network: Annotated[bool, Option("--no-network", help="Refinement alone.")] = False,
    model: Annotated[str | None, Option(help="The language model, as for edit.")] = None,
    max_upload: Annotated[float, Option(min=1, help="Megabytes in a picture.")] = 25,
    max_time: Annotated[float, Option(min=0.1, help="Seconds in a search.")] = 30,
    max_searches: Annotated[int, Option(min=1, help="Searches at once.")] = 2,
    max_memory: Annotated[
        float, Option(min=50, help="Megabytes for the pictures of all requests.")
    ] = 500,
) -> None:
    """Serve a page on which to open or draw a picture, edit its program, and download it."""
    # uvicorn raises the signal again after it has shut down, which this handler absorbs.
    with catch_interrupts() as interrupt:
        from treediff.language_models.loading import DEFAULT_LANGUAGE_MODEL
        from treediff.solver import Solver
        from treediff.solving.options import Options
        from treediff.web.guard import Limits
        from treediff.web.server import Server

        announce_compiling()
        solver, options = Solver(dsl, checkpoint, device), Options(network=not no_network)
        limits = Limits(max_upload, max_time, max_searches, max_memory)
        server = Server(solver, options, limits, host, port, model or DEFAULT_LANGUAGE_MODEL)
        print_message("Warming up...")
        server.warm_up(interrupt.is_set)
        if not interrupt.is_set():
            print_message(f"The page is at {server.url} (Ctrl-C stops it)")
            server.serve_forever()
