"""The `treediff` command: a thin layer over the library. Commands import it only when they run."""

import logging
import os
import sys
from typing import Annotated

import typer

import treediff
from treediff.cli import ask, bench, classify, edit, evaluate, render, sample, serve, solve, train
from treediff.cli.common import describe_error
from treediff.errors import TreediffError, UsageError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    solve.solve, render.render, edit.edit, ask.ask, classify.classify,
    sample.sample, serve.serve, train.train,
):  # fmt: skip
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.command()(bench.bench)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"treediff {treediff.__version__}")
        raise typer.Exit


@app.callback()
def _parse_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Turn a picture, scan or sketch into a short, editable graphics program."""


def main() -> None:
    # Worker processes start with `python -c`, which would import from the working directory.
    os.environ["PYTHONSAFEPATH"] = "1"
    logger = logging.getLogger("treediff")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="treediff")
    except (TreediffError, OSError) as error:
        print(f"treediff: {describe_error(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
