"""`treediff bench`."""

import json
from typing import Annotated

from typer import Option

from treediff.cli.common import announce_compiling


def bench(
    dsl: Annotated[list[str] | None, Option(help="The languages to time.  [default: all]")] = None,
    seconds: Annotated[float, Option(min=0.01, help="For each stage.")] = 0.5,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Time each stage on one core, on fresh programs of 8 primitives."""
    from rich.console import Console
    from rich.table import Table

    from treediff.evaluation.bench import measure_rates
    from treediff.languages.registry import ARRAY_LANGUAGES

    announce_compiling()
    rates_by_dsl = {name: measure_rates(name, seconds) for name in dsl or ARRAY_LANGUAGES}
    if as_json:
        print(json.dumps(rates_by_dsl))
        return
    table = Table("a second", *rates_by_dsl)
    for stage in dict.fromkeys(stage for rates in rates_by_dsl.values() for stage in rates):
        cells = (
            f"{rates[stage]:,.1f}" if stage in rates else "" for rates in rates_by_dsl.values()
        )
        table.add_row(stage.removesuffix("_per_s").replace("_", " "), *cells)
    Console().print(table)
