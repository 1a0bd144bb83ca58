"""`treediff ask`."""

from typing import Annotated

from typer import Argument, Option

from treediff.cli.common import print_message
from treediff.cli.edit import (
    ModelOption,
    SourceArgument,
    StepsOption,
    check_outputs,
    encode_rationale,
    read_steps,
)
from treediff.errors import UsageError


def ask(
    source: SourceArgument,
    question: Annotated[str | None, Argument(help="What to count or measure, in words.")] = None,
    output: Annotated[
        list[str] | None, Option("--output", "-o", help="The steps, as .html or .steps.")
    ] = None,
    model: ModelOption = None,
    steps: StepsOption = None,
) -> None:
    """Answer a question about a drawing."""
    from treediff.atomic_write import write_atomic
    from treediff.instructions import api

    for path in (output := output or []):
        if not path.lower().endswith((".html", ".steps")):
            raise UsageError(f"cannot save {path}: the extension must be .html or .steps")
    check_outputs(output, source)
    result = api.ask(source, question, steps=read_steps(steps), model=model)
    for path in output:
        write_atomic(path, encode_rationale(result, path) or b"")
    print_message(result.steps)
    print(result)
