"""What treediff adds to the paper's model, with one idea removed at a time."""

from methods import SearchMethod
from study import ProblemSet, Study

PICTURE_COUNT, NODES, STEPS = 48, 1000, 1500

# The language's own labels wrap subtrees, so a model without <KEEP> must be labeled by tree
# alignment. The last two arms differ only in <KEEP>.
ARMS = {
    "control": (),
    "no <AT>": ("model.pointing=false",),
    "pooled vector": ("model.pooled=true",),
    "aligned labels": ("data.aligned=true",),
    "aligned labels, no <KEEP>": ("data.aligned=true", "model.keep=false"),
}


def main(arguments: list[str] | None = None) -> None:
    study = Study("ablations", __doc__, arguments)
    dsl, arms = study.options.dsl or "csg2d", {}
    for name, settings in ARMS.items():
        model = study.train_model(name, dsl, "csg2d", STEPS, "data.primitives=8", *settings)
        arms[name] = SearchMethod(model=model, nodes=NODES)
    for primitives in (8, 3):
        study.compare_arms(ProblemSet(dsl=dsl, primitives=primitives, count=PICTURE_COUNT), arms)
    study.write_results()


if __name__ == "__main__":
    main()
