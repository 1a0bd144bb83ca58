"""Time the command and the library on small and large jobs: `python eval/speed.py [TABLE...]`.

The tables are solve, commands and sizes. Every picture is made here, from programs and seeds that
neither training nor tuning uses. potrace and vtracer are timed too where they are installed.
"""

import re
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

import treediff
from treediff.jit.random import create_rng
from treediff.languages.registry import ARRAY_LANGUAGES, load_array_language

SEED, PICTURE_COUNT = 7, 7
EXAMPLES = Path(__file__).parent.parent / "examples"
TREEDIFF = sys.executable, "-m", "treediff"
VTRACER = "import sys, vtracer; vtracer.convert_bytes(open(sys.argv[1], 'rb').read())"
KEY = "(- (+ (Circle 24 40 64) (Rect 84 64 64 18 0 0)) (Circle 10 36 64))"
BADGE = """(Design 100 100 px (Fill #7a1f3d (Ngon 6 50 50 47 30 6)) (Fill #f3e9d2 (Circle 31 50 50))
  (Fill #1c7c54 (Path 30 62 (C 34 30 58 26 72 36) (C 66 62 48 70 30 62)))
  (Fill #e0a030 (Ring 8 50 50 (Circle 2.5 86 50))))"""


def create_panel(columns: int, rows: int) -> str:
    """A plate with a grid of holes at a pitch of 7 mm."""
    width, height = 7 * columns + 14, 7 * rows + 14
    holes = f"(Grid {columns} {rows} 7 7 (Circle 1.75 10.5 10.5))"
    plate = f"(Rect {width / 2} {height / 2} {width} {height} 0 4)"
    return (
        f"(Design {width + 24} {height + 24} mm (Place 13 10 0.8) (Fill #000 (- {plate} {holes})))"
    )


def generate_picture(dsl: str, primitives: int, index: int) -> Image.Image:
    """A CSG picture's primitives all show, which in a random tree of many they would not."""
    language = load_array_language(dsl)
    rng = create_rng(SEED, primitives, index)
    while True:
        if language.colored:
            rows = language.sample_program(rng, primitives, primitives)
        else:
            from treediff.languages.csg.generation import generate_program

            count = primitives + primitives // 6 * (index % 3)
            rows = generate_program(language.codec, rng, language.grammar.columns, count, False)
        picture = language.render_image(rows)
        if language.grammar.count_primitives(rows) == primitives and np.ptp(picture):
            return picture


def time_command(*arguments: object) -> tuple[float, float]:
    """The wall seconds and peak MB of a fresh process, without its workers. Linux only."""
    start_time, devnull, peak = time.perf_counter(), subprocess.DEVNULL, 0
    process = subprocess.Popen(list(map(str, arguments)), stdout=devnull, stderr=devnull)
    while process.poll() is None:  # getrusage would count this script's memory too
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
        time.sleep(0.005)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start_time, peak / 1024


def generate_inputs(directory: Path) -> dict[str, Path]:
    generator = runpy.run_path(str(EXAMPLES / "generate.py"))
    simulate_scan, gasket = generator["simulate_scan"], treediff.parse(generator["GASKET"])
    large_gasket = treediff.Program.from_scene(gasket.scene.rescale(5.4))
    pictures = {
        "Scan, 100 holes": simulate_scan(create_panel(10, 10), SEED),
        "Scan, 1,000 holes": simulate_scan(create_panel(40, 25), SEED),
        "Large scan, 9 holes": simulate_scan(str(large_gasket), SEED),
        "Scan, 4,480 holes": simulate_scan(create_panel(80, 56), SEED),
        "Artwork": treediff.render(BADGE, size=512),
        "Large artwork": treediff.render(BADGE, size=4096),
        "Sketch": treediff.render(KEY, "csg2d-fine", size=512, sketch=True, seed=SEED),
        "Large sketch": treediff.render(KEY, "csg2d-fine", size=3000, sketch=True, seed=SEED),
    }
    paths = {}
    for index, (name, picture) in enumerate(pictures.items()):
        is_scan = name.startswith("Scan")
        path = directory / f"{index}.{'jpg' if is_scan else 'png'}"
        picture.save(path, **({"dpi": (300, 300), "quality": 85} if is_scan else {}))
        paths[f"{name}, {picture.width * picture.height / 1e6:.1f} MP"] = path
    return paths


def time_solving(directory: Path) -> None:
    print("| Picture | Command | Peak MB | Library | Solved | potrace | vtracer |")
    print("|---" * 7 + "|")
    solver = treediff.Solver()
    for name, path in generate_inputs(directory).items():
        solver.solve(path)  # loads, or first compiles, the kernels
        result = solver.solve(path)
        seconds, peak = time_command(*TREEDIFF, "solve", path, "-o", directory / "out.svg")
        potrace = vtracer = ""
        if shutil.which("potrace") and result.kind != "artwork":
            Image.open(path).convert("L").save(gray_path := directory / "in.pgm")
            potrace = f"{time_command('potrace', '-s', gray_path)[0]:.2f}"
        if find_spec("vtracer"):
            vtracer = f"{time_command(sys.executable, '-c', VTRACER, path)[0]:.2f}"
        cells = name, f"{seconds:.2f}", f"{peak:.0f}", f"{result.seconds:.2f}"
        row = *cells, "yes" if result.solved else "no", potrace, vtracer
        print(f"| {' | '.join(row)} |", flush=True)


def time_commands(directory: Path) -> None:
    small, large = create_panel(10, 10), create_panel(40, 25)
    commands: dict[str, list[object]] = {"`--help`": ["--help"]}
    for suffix in (".svg", ".dxf", ".stl", ".scad", ".png"):
        for name, program in (("100", small), ("1,000", large)):
            output = directory / f"out{suffix}"
            commands[f"`render` {name} holes to {suffix}"] = ["render", program, "-o", output]
    commands["`render --size 8192`"] = [
        "render",
        BADGE,
        "--size",
        8192,
        "-o",
        directory / "out.png",
    ]
    paths = [directory / f"csg2d-{index}.png" for index in range(100)]
    for index, path in enumerate(paths):
        generate_picture("csg2d", 6, index).save(path)
    for count in (1, 100):
        flags = "--dsl", "csg2d", "--ink", "dark"
        commands[f"`solve`, csg2d of 6 primitives: {count}"] = ["solve", *paths[:count], *flags]
    for steps in (10, 100):
        flags = "--steps", steps, "--set", "check.pictures=0", "--out", directory / f"run-{steps}"
        commands[f"`train csg2d --steps {steps}`"] = ["train", "csg2d", *flags]
    for count in (4, 40):
        commands[f"`eval -n {count}`"] = ["eval", "-n", count]
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    for name, arguments in commands.items():
        seconds, peak = time_command(*TREEDIFF, *arguments)
        print(f"| {name} | {seconds:.2f} | {peak:.0f} |", flush=True)


def time_sizes(_directory: Path) -> None:
    sizes = 1, 2, 4, 8, 16, 32
    print("| Median seconds (mean score) |", *(f"{size} |" for size in sizes))
    print("|---" * (1 + len(sizes)) + "|")
    for dsl in ARRAY_LANGUAGES:
        solver, cells = treediff.Solver(dsl), []
        for size in sizes:
            options = {"input": "solid", "ink": "dark", "crop": False, "max_primitives": size + 4}
            results = [
                solver.solve(generate_picture(dsl, size, i), **options)
                for i in range(PICTURE_COUNT)
            ]
            seconds = statistics.median(result.seconds for result in results)
            cells.append(
                f"{seconds:.2f} ({statistics.mean(result.score for result in results):.2f}) |"
            )
        print(f"| {dsl} |", *cells, flush=True)


if __name__ == "__main__":
    tables = {"solve": time_solving, "commands": time_commands, "sizes": time_sizes}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for table in sys.argv[1:] or tables:
            tables[table](Path(temporary_directory))
            print()
