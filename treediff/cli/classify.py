"""`treediff classify`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from treediff.cli.common import print_message
from treediff.cli.edit import ModelOption
from treediff.cli.solve import list_pictures
from treediff.errors import PictureError, UsageError


def classify(
    pictures: Annotated[list[str], Argument(help="Pictures, or directories of them.")],
    classes: Annotated[Path, Option(help="A TOML file with a list of sentences for each class.")],
    examples: Annotated[
        Path | None, Option(help="A directory with a subdirectory of pictures for each class.")
    ] = None,
    save_adapter: Annotated[
        Path | None, Option(help="Save what --examples trained to this .safetensors file.")
    ] = None,
    adapter: Annotated[Path | None, Option(help="A saved adapter, in place of --examples.")] = None,
    model: ModelOption = None,
    encoder: Annotated[
        str | None,
        Option(help="The image-text model.  [default: google/siglip-base-patch16-224]"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object for each picture.")] = False,
) -> None:
    """Name what each picture shows, from descriptions of the classes."""
    from treediff.classification.api import Classifier

    if save_adapter and not (examples and save_adapter.suffix == ".safetensors"):
        raise UsageError(
            f"--save-adapter needs --examples and a .safetensors path, got {save_adapter}"
        )
    paths = [path for argument in pictures for path in list_pictures(argument)]
    classifier = Classifier(classes, examples, adapter=adapter, model=model, encoder=encoder)
    if save_adapter:
        classifier.save_adapter(save_adapter)
    outcomes = classifier.classify_many(paths)
    for path, outcome in zip(paths, outcomes, strict=True):
        record: dict[str, object]
        if isinstance(outcome, PictureError):
            print_message(str(outcome))
            record = {"error": str(outcome)}
        else:
            record = {"label": outcome.label, "probability": round(outcome.probability, 4)}
            if not as_json:
                print(f"{path}: {outcome.label} ({outcome.probability:.0%})")
        if as_json:
            print(json.dumps({"input": path, **record}))
    raise Exit(int(any(isinstance(outcome, PictureError) for outcome in outcomes)))
