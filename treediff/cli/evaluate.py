"""`treediff eval`."""

from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from treediff.cli.common import announce_compiling
from treediff.extras import require_extra

if TYPE_CHECKING:
    from treediff.evaluation.driver import ArmResult


def evaluate(
    dsl: Annotated[
        str | None, Option(help="A language or its module.  [default: the checkpoint's, or csg2d]")
    ] = None,
    checkpoint: Annotated[
        list[str] | None,
        Option(help="A file, a run or a bundled name. Repeat it to compare with the first."),
    ] = None,
    folder: Annotated[Path | None, Option(help="Its pictures, instead of a seeded set.")] = None,
    input_: Annotated[
        str, Option("--input", help="auto, solid or sketch. sketch also draws the seeded set.")
    ] = "auto",
    count: Annotated[int, Option("--count", "-n", min=1, max=100_000, help="Pictures.")] = 128,
    primitives: Annotated[int, Option(help="In each seeded program.")] = 8,
    hardest: Annotated[
        float, Option(min=0.001, max=1, help="Keep this least compressible fraction of samples.")
    ] = 0.05,
    flat: Annotated[
        bool, Option("--flat", help="Apply CSG operators in text order, as the paper's code does.")
    ] = False,
    seed: Annotated[int, Option(min=0, help="Of the set and of the search.")] = 0,
    nodes: Annotated[int, Option(help="The node budget for each picture.")] = 5000,
    time: Annotated[float, Option(help="The time budget for each picture, in seconds.")] = 10,
    no_refine: Annotated[bool, Option("--no-refine", help="The network's edits alone.")] = False,
    no_network: Annotated[bool, Option("--no-network", help="Refinement alone.")] = False,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    out: Annotated[Path | None, Option(help="A directory for eval.json and eval.png.")] = None,
) -> None:
    """Measure the fraction of pictures solved, against nodes and against seconds."""
    require_extra("train", "evaluation")
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    from treediff.evaluation.driver import EvaluationOptions, evaluate_checkpoints, save_evaluation

    announce_compiling()
    options = EvaluationOptions(
        dsl=dsl, checkpoints=tuple(checkpoint or ()), folder=folder, input=input_.lower(),
        count=count, primitives=primitives, hardest=hardest, flat=flat, seed=seed, nodes=nodes,
        time=time, refine=not no_refine, network=not no_network, device=device,
    )  # fmt: skip
    if out:
        out.mkdir(parents=True, exist_ok=True)  # fails now, and not after the measurement
    console = Console(stderr=True)
    results = evaluate_checkpoints(
        options, lambda items, name: track(items, escape(name), console=console, transient=True)
    )
    for result in results:
        if len(results) > 1:
            print(result.name)
        _print_result(result, results[0].name)
    if out:
        save_evaluation(out, options, results)


def _print_result(result: "ArmResult", reference_name: str) -> None:
    from rich.console import Console
    from rich.table import Table

    from treediff.evaluation.statistics import format_difference, format_rate, format_ratio

    columns = [
        [(f"{budget:g}", format_rate(rate)) for budget, rate in curve.items()]
        for curve in result.curves.values()
    ]
    table = Table("nodes", "solved", "seconds", "solved")
    for node_cells, time_cells in zip_longest(*columns, fillvalue=("", "")):
        table.add_row(*node_cells, *time_cells)
    Console().print(table)
    for rule, rate in result.totals.items():
        print(f"{rule}: {format_rate(rate)} of {len(result.arm.attempts[0])}")
    print(f"mean score: {result.arm.get_column('score').mean():.3f}")
    if result.comparison:
        difference, ratio = result.comparison.values()
        print(f"solved, minus {reference_name}: {format_difference(difference)}")
        print(f"nodes, relative to {reference_name}: {format_ratio(ratio)}")
