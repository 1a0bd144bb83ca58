"""The length of `design` programs with and without the network, as a Markdown table.

Without a directory of pictures, it draws generated assemblies from a seed that training never uses.
"""

import argparse
import statistics
import time
from pathlib import Path

import treediff
from treediff.evaluation.provenance import collect_provenance
from treediff.jit.random import create_rng
from treediff.languages.csg.language import CsgLanguage
from treediff.languages.design.expressions import count_numbers
from treediff.training.csg_data import generate_assembly
from treediff.training.examples import HELD_OUT_STREAM
from treediff.training.picture_files import list_pictures

SIDE, MAX_PRIMITIVES = 512, 5


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=48, help="pictures")
    options = parser.parse_args(arguments)
    if options.directory:
        pictures = list_pictures(options.directory)[: options.count]
    else:
        language, rng = CsgLanguage("csg2d-fine"), create_rng(HELD_OUT_STREAM)
        programs = (generate_assembly(language, rng, MAX_PRIMITIVES) for _ in range(options.count))
        pictures = [language.render_image(program, SIDE) for program in programs]
    solver = treediff.Solver("design")
    solver.solve(pictures[0])  # loads the kernels
    print("| Search | Mean numbers | Solved | Mean CPU seconds |\n|---|---|---|---|")
    for name, network in (("Default", True), ("`--no-network`", False)):
        start_time = time.process_time()
        results = [solver.solve(picture, network=network) for picture in pictures]
        seconds = (time.process_time() - start_time) / len(results)
        length = statistics.mean(count_numbers(result.scene) for result in results)
        solved = statistics.mean(result.solved for result in results)
        print(f"| {name} | {length:.1f} | {solved:.0%} | {seconds:.2f} |", flush=True)
    print(f"\n{collect_provenance({'count': len(pictures)})}")


if __name__ == "__main__":
    main()
