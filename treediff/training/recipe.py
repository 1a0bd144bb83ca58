"""Recipes: everything that determines what a training run produces.

Run states store these records under their field names, which are also the keys of a recipe file.
"""

import logging
import tomllib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from treediff.errors import UsageError
from treediff.models.config import ModelConfig
from treediff.resources import RECIPES
from treediff.settings import bounded_field, build_record
from treediff.syntax.tables import MAX_PRIMITIVES

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DataConfig:
    primitives: int = bounded_field(8, 1, MAX_PRIMITIVES)  # in a target, at most
    tokens: int = bounded_field(56, 16, 2048)  # of an example: its program, then the edits that fit
    edits: int = bounded_field(10, 1, 256)  # in an example, at most
    repeats: int = bounded_field(1, 1, 64)  # examples made from each target

    # Targets. Each number is a fraction of the targets.
    corpus: float = bounded_field(0.5, 0, 1)  # from --programs and --pictures, if either is given
    assemblies: float = bounded_field(0.0, 0, 1)  # of the generated ones: frames, plates and icons
    sketches: float = bounded_field(0.0, 0, 1)  # shown as simulated hand sketches
    pixelated: float = bounded_field(0.0, 0, 1)  # of the solid ones: shown at a low resolution
    picture_seconds: float = bounded_field(0.5, 0.001, 3600)  # to solve each of --pictures
    picture_input: str = "auto"  # how those are read: auto, solid or sketch

    # Current programs.
    visited: float = bounded_field(0.0, 0, 1)  # fraction of examples that a search has visited
    searches: int = bounded_field(1000, 1, 1e7)  # that collect those states, with the --init model
    fresh: float = bounded_field(0.02, 0, 1)  # ρ: fraction that is unrelated to the target
    mutated: float = bounded_field(0.05, 0, 1)  # fraction of the rest that is the mutated target
    empty: float = bounded_field(0.08, 0, 1)  # fraction of those that is the empty program instead
    mutations: int = bounded_field(5, 1, 100)  # at most

    # Labels.
    guided: bool = True  # use the language's own targets, noise and labels, where it has them
    aligned: bool = False  # label by tree alignment even so, as is done without <KEEP>
    small_edits: bool = False  # the paper's edit path, which also deletes σ primitives at most
    reverse_path: bool = True  # if false, the label is the last mutation undone


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    batch: int = bounded_field(32, 1, 65536)
    muon: float = bounded_field(0.015, 0, 1)  # learning rate of matrices; with 0, Adam trains them
    adam: float = bounded_field(0.005, 1e-9, 1)  # learning rate of the other parameters
    weight_decay: float = bounded_field(0.02, 0, 1)
    warmup: int = bounded_field(30, 0, 1e9)  # steps
    cooldown: float = bounded_field(0.7, 0, 1)  # final fraction of the run, with linear decay to 0
    frozen_decoder: bool = False  # train only the vision parameters


@dataclass(frozen=True, kw_only=True)
class ValidationConfig:
    """The solve rate on held-out pictures, by the network alone."""

    every: int = bounded_field(2000, 1, 1e12)  # steps; it is also measured at the end
    pictures: int = bounded_field(16, 0, 10_000)
    nodes: int = bounded_field(200, 1, 1e6)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    language: str = ""  # a name, or the path of a language's module relative to the recipe
    steps: int = bounded_field(10_000, 1, 1e12)
    seed: int = bounded_field(0, 0, 2**63)
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    optimiser: OptimizerConfig = field(default_factory=OptimizerConfig)
    check: ValidationConfig = field(default_factory=ValidationConfig)

    def __post_init__(self) -> None:
        if self.data.small_edits and (self.model.keep or self.data.guided):
            raise UsageError("data.small_edits needs model.keep = false and data.guided = false")


def load_recipe(name: str, overrides: Iterable[str] = (), resumed: Recipe | None = None) -> Recipe:
    """Load a bundled recipe or a TOML file, and apply `overrides` such as "model.width=64".

    Bundled recipes change between releases, so the settings of a `resumed` run take precedence.
    """
    bundled = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = bundled.get(name.lower(), Path(name))
    if not path.is_file():
        raise UsageError(
            f"there is no recipe {name}: give a TOML file, or one of {', '.join(bundled)}"
        )
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise UsageError(f"cannot read recipe {name}: {error}") from None
    if (module_path := path.parent / str(values.get("language", ""))).is_file():
        values["language"] = str(module_path.resolve())
    if resumed and name.lower() in bundled and resumed.language == values["language"]:
        _logger.info("using the model, data and optimiser settings that the run has stored")
        values |= {key: asdict(resumed)[key] for key in ("model", "data", "optimiser")}
    for override in overrides:
        _apply_override(values, override)
    recipe = build_record(Recipe, values)
    if not recipe.language:
        raise UsageError(f'recipe {name} must name its language, as in language = "csg2d"')
    return recipe


def _apply_override(values: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    *tables, last = key.lower().split(".")
    for table in tables:
        values = values.setdefault(table, {}) if isinstance(values, dict) else values
    if not equals or not isinstance(values, dict):
        raise UsageError(f"cannot set {override!r}: write key=value, as in model.width=64")
    try:
        values[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # a shell strips the quotes from a string
        values[last] = text
