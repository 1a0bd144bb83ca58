"""`treediff sample`."""

import secrets
from typing import Annotated

from typer import Option

from treediff.cli.common import (
    DslOption,
    SeedOption,
    SizeOption,
    announce_compiling,
    plan_outputs,
)
from treediff.errors import UsageError


def sample(
    dsl: DslOption = "csg2d",
    count: Annotated[int, Option("--count", "-n", min=1, max=100_000, help="How many.")] = 1,
    primitives: Annotated[str, Option(help="A number, or a range such as 1-8.")] = "1-8",
    mutations: Annotated[
        int, Option(min=0, max=1000, help="Also show so many steps of the forward noise.")
    ] = 0,
    output: Annotated[
        list[str] | None,
        Option("--output", "-o", help="As for render; {name} is a number. A .gif shows mutations."),
    ] = None,
    size: SizeOption = None,
    seed: SeedOption = None,
) -> None:
    """Print random programs, and save their pictures."""
    from treediff import export
    from treediff.program import mutate
    from treediff.program import sample as sample_program

    announce_compiling()
    fewest, _, most = primitives.partition("-")
    try:
        sizes = int(fewest), int(most or fewest)
    except ValueError:
        raise UsageError(
            f"primitives must be a number or a range such as 1-8, not {primitives}"
        ) from None
    first = secrets.randbits(32) if seed is None else seed
    names = [f"{index:03}" for index in range(count)]
    for index, paths in enumerate(plan_outputs(output or [], names, [])):
        stream = (first * 100_000 + index) * 1001
        chain = [sample_program(dsl, sizes, seed=stream)]
        for step in range(mutations):
            chain.append(mutate(chain[-1], seed=stream + 1 + step))
        print(*chain, sep="\n")
        for path in paths:
            export.save(chain if mutations else chain[0], path, size=size)
