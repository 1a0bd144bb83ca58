"""`treediff solve`."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from treediff.cli.common import (
    SizeOption,
    ThicknessOption,
    announce_compiling,
    plan_outputs,
    print_message,
)
from treediff.cli.interrupts import catch_interrupts
from treediff.errors import UsageError

_IMAGE_SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".ico", ".heic",
    ".heif", ".ppm", ".pgm", ".pbm",
}  # fmt: skip


def solve(
    pictures: Annotated[
        list[str], Argument(help="Scans, photos, artwork or sketches, or directories of them.")
    ],
    output: Annotated[
        list[str] | None,
        Option(
            "--output", "-o",
            help="A .svg, .dxf, .stl, .scad, .png, .json, .txt, .gif or .html file. "
            "{name} is the picture's stem.",
        ),
    ] = None,
    width: Annotated[str | None, Option(help="The part's real width, such as 90mm.")] = None,
    height: Annotated[str | None, Option(help="The part's real height, such as 3.5in.")] = None,
    dpi: Annotated[float | None, Option(help="The scan's resolution.  [default: its tag]")] = None,
    sheet: Annotated[
        str | None, Option(help="The sheet that the part lies on: a4, letter or WxH.")
    ] = None,
    thickness: ThicknessOption = None,
    page: Annotated[int, Option(help="The page of a TIFF file.")] = 1,
    dsl: Annotated[
        str,
        Option(help="auto, design, csg2d, csg2d-fine, rainbow, tinysvg, or a language's module."),
    ] = "auto",
    input_: Annotated[str, Option("--input", help="auto, solid or sketch.")] = "auto",
    ink: Annotated[str, Option(help="auto, dark or light.")] = "auto",
    no_crop: Annotated[bool, Option("--no-crop", help="The whole picture is the canvas.")] = False,
    time: Annotated[float | None, Option(help="Seconds for each picture.  [default: 5]")] = None,
    nodes: Annotated[int | None, Option(help="Candidates from the network for each.")] = None,
    goal: Annotated[float | None, Option(help="Stop at this score, once it is solved.")] = None,
    no_refine: Annotated[bool, Option("--no-refine", help="The network's edits alone.")] = False,
    no_network: Annotated[bool, Option("--no-network", help="Refinement alone.")] = False,
    start: Annotated[str | None, Option(help="Repair this program, or a file of it.")] = None,
    max_primitives: Annotated[int | None, Option(help="The most in an answer.")] = None,
    checkpoint: Annotated[Path | None, Option(help="In place of the bundled model.")] = None,
    seed: Annotated[int, Option(help="With --nodes, a seed repeats exactly.")] = 0,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    size: SizeOption = None,
    cleaned: Annotated[str | None, Option(help="Save the cleaned picture to this PNG.")] = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object for each picture.")] = False,
) -> None:  # fmt: skip
    """Find a program that draws each picture."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are too small to share
    from treediff import export
    from treediff.cli.solve_job import SolveJob, load_start
    from treediff.solver import Solver
    from treediff.solving.batch import map_batch
    from treediff.solving.options import Options

    announce_compiling()
    solver = Solver(dsl, checkpoint, device)
    options = Options(
        input=input_.lower(), ink=ink.lower(), crop=not no_crop, time=time, nodes=nodes, goal=goal,
        refine=not no_refine, network=not no_network, start=load_start(start, solver),
        max_primitives=max_primitives, seed=seed, width=width, height=height, dpi=dpi, sheet=sheet,
        page=page,
    )  # fmt: skip
    if cleaned and not cleaned.lower().endswith(".png"):
        raise UsageError(f"the cleaned picture is saved as .png, got {cleaned}")
    export.check_size(size)
    export.check_thickness(thickness)
    paths = [path for argument in pictures for path in list_pictures(argument)]
    patterns, stems = [*(output or ()), *filter(None, [cleaned])], [Path(p).stem for p in paths]
    output_paths = plan_outputs(patterns, stems, [*paths, start or "", str(checkpoint)])
    job = SolveJob(solver, options, size=size, thickness=thickness, saves_cleaned=bool(cleaned))
    if len(paths) == 1:
        job.share_compiling(paths[0])

    verdict_counts, has_failed = Counter[str](), False
    with catch_interrupts() as interrupt:
        items = list(zip(paths, output_paths, strict=True))
        for report in map_batch(job, items, stopped=interrupt.is_set):
            for message in report.messages:
                print_message(f"{report.summary['input']}: {message}")
            if as_json or "program" in report.summary:
                print(
                    json.dumps(report.summary) if as_json else report.summary["program"], flush=True
                )
            verdict_counts[report.verdict] += 1
            has_failed |= report.has_failed
    if len(paths) > 1:
        verdict_counts["not started"] = len(paths) - verdict_counts.total()
        counts = ", ".join(f"{count} {name}" for name, count in (+verdict_counts).most_common())
        print_message(f"{len(paths)} pictures: {counts}")
    raise Exit(interrupt.exit_status or int(has_failed))


def list_pictures(argument: str) -> list[str]:
    if not os.path.isdir(argument):
        return [argument]
    paths = [
        str(path)
        for path in sorted(Path(argument).iterdir())
        if path.suffix.lower() in _IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    if not paths:
        raise UsageError(f"the directory {argument} contains no image files")
    return paths
