"""Ranking with and without the value network, by the bundled models' edits alone."""

from dataclasses import replace

from methods import SearchMethod
from study import ProblemSet, Study

from treediff.jit.random import create_rng
from treediff.languages.registry import load_array_language
from treediff.search.beam import Beam

PICTURE_COUNTS = {"csg2d": 96, "rainbow": 64, "tinysvg": 32}
NODES = 1000


def create_rankings(dsl: str) -> dict[str, Beam]:
    """Return variants of the language's own beam that differ only in how candidates are ranked."""
    language = load_array_language(dsl)
    generator = language.example_generator
    picture = generator.render_target(generator.generate_target(create_rng(0), 3))
    beam = Beam(**language.create_problem(*picture).defaults.beam)
    return {
        "heuristic alone": replace(beam, value_weight=0),
        "heuristic + 0.5 value": replace(beam, value_weight=0.5),
        "heuristic + 3 value": replace(beam, value_weight=3),
        "value alone": replace(beam, value_weight=3, heuristic_weight=0, shortlist=beam.samples),
    }


def main(arguments: list[str] | None = None) -> None:
    study = Study("value", __doc__, arguments)
    for dsl, count in ({study.options.dsl: 64} if study.options.dsl else PICTURE_COUNTS).items():
        model = study.load_model(dsl, study.options.checkpoint or dsl, dsl)
        arms = {
            name: SearchMethod(model=model, nodes=NODES, beam=beam)
            for name, beam in create_rankings(dsl).items()
        }
        study.compare_arms(ProblemSet(dsl=dsl, primitives=8, count=count), arms)
    study.write_results()


if __name__ == "__main__":
    main()
