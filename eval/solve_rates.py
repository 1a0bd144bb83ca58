"""The bundled models' solve rates on the paper's languages, as a Markdown table.

The pictures follow the paper's recipe, from a seed that neither training nor tuning uses.
`--checkpoint RUN` measures a csg2d model of your own instead, such as one trained for five minutes.
"""

import argparse

from treediff.evaluation.driver import EvaluationOptions, evaluate_checkpoints
from treediff.evaluation.provenance import collect_provenance
from treediff.evaluation.statistics import format_rate

SEED, NODES = 7, 5000
HARDEST_FRACTIONS = {"csg2d": 0.05, "rainbow": 0.05, "tinysvg": 0.1}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=128, help="pictures of each language")
    parser.add_argument("--checkpoint")
    parser.add_argument("--default-only", action="store_true", help="skip the network alone")
    options = parser.parse_args(arguments)
    searches = [("Default", True, 10)] + [("Network alone", False, 60)] * (not options.default_only)
    print("| Language | Search | Solved | In 500 nodes | Mean seconds |\n|---|---|---|---|---|")
    for dsl in ["csg2d"] if options.checkpoint else HARDEST_FRACTIONS:
        for name, refine, seconds in searches:
            evaluation = EvaluationOptions(
                dsl=dsl, checkpoints=(options.checkpoint or dsl,), count=options.count, flat=True,
                hardest=HARDEST_FRACTIONS[dsl], seed=SEED, nodes=NODES, time=seconds, refine=refine,
            )  # fmt: skip
            arm = evaluate_checkpoints(evaluation)[0].arm
            rates = (format_rate(arm.estimate_solve_rate("nodes", n)) for n in (NODES, 500))
            mean_seconds = f"{arm.get_column('seconds').mean():.2f}"
            print("|", " | ".join([dsl, name, *rates, mean_seconds]), "|", flush=True)
    print(f"\n{collect_provenance(vars(options))}")


if __name__ == "__main__":
    main()
