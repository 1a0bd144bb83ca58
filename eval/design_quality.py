"""The README's figures for parts, artwork and sketches, as a Markdown table.

    npm pack @iconify-json/twemoji@1.2.5 @iconify-json/flag@1.2.12 @iconify-json/logos@1.2.21
    python eval/design_quality.py iconify-json-*.tgz

Parts and sketches are simulated from a seed. Artwork is sampled from the Iconify packages: Twemoji
(CC BY 4.0), flag-icons (MIT) and SVG Logos (CC0). It is compared with vtracer, which must be
installed. Nothing was tuned to these samples.
"""

import argparse
import io
import runpy
from pathlib import Path

import numpy as np
import resvg_py
import shapely
from iconify import list_icons
from PIL import Image

import treediff
from treediff.evaluation.provenance import collect_provenance
from treediff.export import encode
from treediff.geometry import Primitive, iter_nodes
from treediff.geometry.booleans import flatten_shape
from treediff.geometry.queries import merge_layers
from treediff.languages.design.expressions import count_numbers

SEED = 7
GENERATOR = runpy.run_path(str(Path(__file__).parent.parent / "examples/generate.py"))
MAX_ERROR_MM = 2 * 25.4 / GENERATOR["DPI"]
ARTWORK_SIDE = 512
PRIMITIVE_NAMES = {"Ellipse": "Circle"}  # a hand-drawn circle may be either


def sample_part(random: np.random.Generator) -> str:
    """A plate with a bore, a bolt circle, two slots and a row of holes."""
    width, height = 2 * random.integers(45, 70), 2 * random.integers(32, 45)
    bore, bolt_count, row_count = random.integers(4, 11), *random.integers(3, 9, 2)
    features = f"""(Circle {bore} 0 0)
        (Ring {bolt_count} 0 0 (Circle {random.choice([1.5, 2, 2.5])} {bore + 8} 0))
        (Mirror x 0 (Rect {width / 2 - 9} 0 6 {random.integers(12, 36)} 0 3))
        (Grid {row_count} 1 7 0 (Circle 1.25 {-3.5 * (row_count - 1)} {height / 2 - 5}))"""
    place = f"(Place {width / 2 + 12} {height / 2 + 12} {random.uniform(-5, 5):.2f})"
    plate = f"(- (Rect 0 0 {width} {height} 0 {random.integers(0, 9)}) {features})"
    return f"(Design {width + 24} {height + 24} mm {place} (Fill #000 {plate}))"


def measure_parts(solver: treediff.Solver, count: int) -> str:
    random, successes, length_ratios = np.random.default_rng(SEED), [], []
    for index in range(count):
        text, stream = sample_part(random), io.BytesIO()
        GENERATOR["simulate_scan"](text, index).save(stream, "JPEG", quality=85)
        scenes = (
            treediff.parse(text).scene,
            solver.solve(stream.getvalue(), dpi=GENERATOR["DPI"]).scene,
        )
        expected, actual = (flatten_shape(merge_layers(s.apply_placement())) for s in scenes)
        has_every_hole = len(shapely.get_rings(expected)) == len(shapely.get_rings(actual))
        error = shapely.hausdorff_distance(expected.boundary, actual.boundary)
        successes.append(has_every_hole and error <= MAX_ERROR_MM)
        length_ratios.append(count_numbers(scenes[1]) / count_numbers(scenes[0]))
    return (
        f"{np.mean(successes):.0%} have every hole and edge within 2 px, in a median of "
        f"{np.median(length_ratios):.2f} times the true program's numbers"
    )


def measure_sketches(solver: treediff.Solver, count: int) -> str:
    random, successes = np.random.default_rng(SEED), []
    for index in range(count):
        width, height = random.integers(50, 100, 2)
        text, expected = [
            (f"(Circle {width / 2} 64 64)", ["Circle"]),
            (f"(Rect 64 64 {width} {height} 0 0)", ["Rect"]),
            (f"(Triangle {width - 10} 15 15 {height + 15} 110 {height + 15})", ["Triangle"]),
            (f"(- (Circle 50 64 64) (Circle {width / 3} 64 64))", ["Circle", "Circle"]),
        ][index % 4]
        picture = treediff.render(text, "csg2d-fine", size=512, sketch=True, seed=SEED + index)
        nodes = iter_nodes(merge_layers(solver.solve(picture).scene))
        names = [type(node).__name__ for node in nodes if isinstance(node, Primitive)]
        successes.append([PRIMITIVE_NAMES.get(name, name) for name in names] == expected)
    return f"{np.mean(successes):.0%} come back as exactly those primitives"


def render_svg(document: str, side: int) -> bytes:
    return bytes(resvg_py.svg_to_bytes(svg_string=document, width=side, height=side))


def compute_error(document: str, expected_document: str) -> float:
    """The RMS difference of premultiplied colors, at twice the input's resolution."""
    actual, expected = (
        np.asarray(Image.open(io.BytesIO(render_svg(text, 2 * ARTWORK_SIDE))).convert("RGBa"))
        for text in (document, expected_document)
    )
    return float(np.sqrt(np.mean((actual / 255 - expected / 255) ** 2)))


def measure_artwork(solver: treediff.Solver, count: int, archives: list[Path]) -> str:
    import vtracer

    random, icon_sets = np.random.default_rng(SEED), [list_icons(path) for path in archives]
    error_ratios, solved = [], []
    for index in range(count):
        icons = list(icon_sets[index % len(icon_sets)].values())
        document = icons[random.integers(len(icons))]
        png = render_svg(document, ARTWORK_SIDE)
        result = solver.solve(png)
        documents = encode(result, ".svg").decode(), vtracer.convert_bytes(png)
        error, peer_error = (compute_error(text, document) for text in documents)
        error_ratios.append(error / max(peer_error, 1e-6))
        solved.append(result.solved)
    return (
        f"A median of {np.median(error_ratios):.2f} times vtracer's error, lower on "
        f"{np.mean(np.less(error_ratios, 1)):.0%}; {np.mean(solved):.0%} are reported solved"
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path, nargs="*", help="Iconify packages from npm")
    parser.add_argument("--count", type=int, default=48, help="pictures of each kind")
    options, solver = parser.parse_args(arguments), treediff.Solver()
    print("| Pictures | Result |\n|---|---|")
    print(f"| Simulated scans | {measure_parts(solver, options.count)} |", flush=True)
    print(f"| Simulated sketches | {measure_sketches(solver, options.count)} |", flush=True)
    if options.archives:
        print(f"| Artwork | {measure_artwork(solver, options.count, sorted(options.archives))} |")
    print(f"\n{collect_provenance({'count': options.count})}")


if __name__ == "__main__":
    main()
