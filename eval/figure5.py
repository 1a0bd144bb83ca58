"""The paper's figure 5: the paper's method on Rainbow, with one change in each arm."""

from methods import Method, RolloutMethod
from study import ProblemSet, Study

PICTURE_COUNT, NODES, STEPS, SEED_COUNT, PRIMITIVES = 64, 100, 4000, 2, 4

ARMS = {
    "control": (),
    "no reverse path": ("data.reverse_path=false",),
    "no current image": ("model.sees_current=false",),
    "no noising": ("data.fresh=1",),
}


def main(arguments: list[str] | None = None) -> None:
    study = Study("figure5", __doc__, arguments)
    dsl = study.options.dsl or "rainbow"
    arms: dict[str, list[Method]] = {name: [] for name in ARMS}
    for seed in range(SEED_COUNT):
        for name, settings in ARMS.items():
            label = f"{name}, seed {seed}"
            model = study.train_model(label, dsl, "paper-small", STEPS, *settings, f"seed={seed}")
            # The value network would show search the current image, which one arm must not see.
            method = RolloutMethod(model=model, nodes=NODES, length=25, random_start=PRIMITIVES)
            arms[name].append(method)
    study.compare_arms(ProblemSet(dsl=dsl, primitives=PRIMITIVES, count=PICTURE_COUNT), arms)
    study.write_results()


if __name__ == "__main__":
    main()
