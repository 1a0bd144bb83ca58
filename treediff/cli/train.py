"""`treediff train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from treediff.cli.common import announce_compiling
from treediff.errors import UsageError
from treediff.extras import require_extra


def train(
    recipe: Annotated[str, Argument(help="A bundled name, such as csg2d, or a TOML file.")],
    out: Annotated[Path, Option(help="The run's directory. Weights go to model.safetensors.")],
    steps: Annotated[int | None, Option(help="Train for this many steps.")] = None,
    minutes: Annotated[float | None, Option(help="Or train for this long.")] = None,
    save_every: Annotated[int, Option(help="Steps between saves.")] = 500,
    seed: Annotated[int | None, Option(help="Of the initial weights and the examples.")] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    workers: Annotated[int | None, Option(help="Processes that prepare the data.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    init: Annotated[
        str | None, Option(help="Start from a checkpoint, a run or a bundled model's name.")
    ] = None,
    programs: Annotated[
        Path | None, Option(help="Also train on this file's programs, one on each line.")
    ] = None,
    pictures: Annotated[
        Path | None, Option(help="Solve this directory's pictures, and train on the results too.")
    ] = None,
    wandb: Annotated[str, Option(help="off, offline or online.")] = "off",
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a recipe's setting.")
    ] = None,
) -> None:
    """Train a model on generated examples, and optionally on your programs or pictures."""
    require_extra("train", "training")
    from treediff.training.recipe import load_recipe
    from treediff.training.run_directory import read_stored_recipe

    if steps is not None and minutes is not None:
        raise UsageError("give --steps or --minutes, not both")
    flags = {"steps": steps, "seed": seed}
    overrides = [
        *(set_ or ()),
        *(f"{k}={value}" for k, value in flags.items() if value is not None),
    ]
    loaded_recipe = load_recipe(recipe, overrides, read_stored_recipe(out) if resume else None)

    from treediff.training.run import RunOptions, train_model

    announce_compiling()
    options = RunOptions(
        out=out, minutes=minutes, save_every=save_every, device=device, workers=workers,
        resume=resume, overwrite=overwrite, init=init, programs=programs, pictures=pictures,
        wandb=wandb,
    )  # fmt: skip
    result = train_model(loaded_recipe, options)
    if result.checkpoint.exists():
        print(result.checkpoint)
    raise Exit(128 + result.stop_signal if result.stop_signal else 0)
