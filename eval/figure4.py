"""The paper's figure 4: search against rollouts, the baselines and refinement."""

from methods import Method, RolloutMethod, SearchMethod
from study import ProblemSet, Study

from treediff.languages.registry import load_array_language
from treediff.search.beam import Beam

PICTURE_COUNT, NODES, SECONDS, STEPS = 32, 1000, 1.0, 1500
REJECTION_SAMPLING = Beam(
    samples=16, value_weight=0, temperature=0.6, temperature_step=0, max_stalls=200
)


def main(arguments: list[str] | None = None) -> None:
    study = Study("figure4", __doc__, arguments)
    for dsl in [study.options.dsl] if study.options.dsl else ["csg2d", "tinysvg"]:
        language = load_array_language(dsl)
        name, recipe = language.name, "tinysvg" if language.colored else "csg2d"
        model = study.train_model(name, dsl, recipe, STEPS, "data.primitives=8")
        csgnet = study.train_model(f"{name}, CSGNet", dsl, f"{recipe}-csgnet", STEPS)
        arms: dict[str, Method] = {
            "beam search": SearchMethod(model=model, nodes=NODES),
            "beam search from CSGNet's program": SearchMethod(
                model=model, nodes=NODES, initializer=csgnet
            ),
            "policy rollouts": RolloutMethod(model=model, nodes=NODES // 2, temperature=0.3),
            "CSGNet": SearchMethod(model=csgnet, nodes=NODES, beam=REJECTION_SAMPLING),
        }
        if not language.colored:
            for arm, settings in {"REPL": ["model.pointing=false"], "REPL with <AT>": []}.items():
                repl = study.train_model(f"{name}, {arm}", dsl, "csg2d-repl", STEPS, *settings)
                arms[arm] = SearchMethod(model=repl, nodes=NODES, beam=Beam())
        arms["refinement alone"] = SearchMethod(model=None, seconds=SECONDS, refine=True)
        arms["default"] = SearchMethod(model=model, seconds=SECONDS, refine=True)
        # The baselines solve almost no picture of the paper's size, so small ones separate them.
        for primitives in (8, 2):
            study.compare_arms(
                ProblemSet(dsl=dsl, primitives=primitives, count=PICTURE_COUNT), arms
            )
    study.write_results()


if __name__ == "__main__":
    main()
