"""What the studies in eval/ share: cached models and cached measurements.

The cache key is a hash of their settings and of all the code that they depend on. So an
interrupted script continues, scripts share their common models, and a code change reruns both.
"""

import argparse
import hashlib
import json
import logging
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import figures
import methods
from methods import Method, Model

from treediff.atomic_write import write_atomic
from treediff.errors import TreediffError
from treediff.evaluation.datasets import sample_test_programs
from treediff.evaluation.provenance import collect_provenance, hash_files, hash_source
from treediff.evaluation.solve_rate import Attempt
from treediff.evaluation.statistics import Arm
from treediff.extras import require_extra
from treediff.jit.random import create_rng
from treediff.languages.registry import load_array_language
from treediff.models.checkpoints import MODEL_FILE, find_checkpoint, load_checkpoint
from treediff.models.devices import resolve_device
from treediff.models.features import Featurizer
from treediff.models.graphs import export_graphs
from treediff.models.loading import load_policy
from treediff.models.onnx_runner import GRAPHS, has_graphs
from treediff.syntax.tables import ProgramArray
from treediff.training.examples import HELD_OUT_STREAM
from treediff.training.recipe import Recipe, load_recipe

_QUICK_SETTINGS = (
    "steps=2", "optimiser.batch=2", "model.encoder=small", "model.width=16", "model.layers=1",
    "model.channels=[8,8,8]",
)  # fmt: skip
_QUICK_PICTURES, _QUICK_NODES, _QUICK_SECONDS = 2, 4, 0.01

_logger = logging.getLogger("treediff.study")


def compute_cache_key(dsl: str, description: str) -> str:
    grammar_path = load_array_language(dsl).grammar_path
    language_files = filter(Path.exists, (grammar_path, grammar_path.with_suffix(".py")))
    local_code = hash_files([Path(__file__), Path(methods.__file__), *language_files])
    return hashlib.sha256(f"{hash_source()} {local_code} {description}".encode()).hexdigest()[:12]


@dataclass(frozen=True, kw_only=True)
class ProblemSet:
    """The paper's recipe for a test set: flat programs, of which the least compressible stay."""

    dsl: str
    primitives: int
    count: int
    hardest: float = 0.05
    seed: int = 0

    @cached_property
    def programs(self) -> list[ProgramArray]:
        settings = {key: value for key, value in asdict(self).items() if key != "dsl"}
        return sample_test_programs(load_array_language(self.dsl), **settings, flat=True)


class Study:
    def __init__(self, name: str, description: str | None, arguments: list[str] | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        add = parser.add_argument
        add("--work", type=Path, default=Path("runs/figures"), help="for models and measurements")
        add(
            "--out",
            type=Path,
            help="for the results [eval/results, or WORK if not the default study]",
        )
        add("--dsl", help="study this language, or your language's module, instead")
        add("--checkpoint", help="for studies that train nothing: replaces the bundled model")
        add("--scale", type=float, default=1, help="train every model this many times as long")
        add("--device", default="cpu", help="to train on; solving is timed on the CPU")
        add("--workers", type=int, help="processes that make training batches")
        add("--quick", action="store_true", help="a few steps and pictures, to try the script")
        self.options = options = parser.parse_args(arguments)
        if not 0 < options.scale < 1e6:
            parser.error(f"--scale must be greater than 0, got {options.scale}")
        if options.checkpoint and not options.dsl:
            parser.error("--checkpoint needs --dsl")
        try:
            require_extra("train", "a study")
        except TreediffError as error:
            sys.exit(str(error))
        logging.basicConfig(format="%(message)s")
        logging.getLogger("treediff").setLevel(logging.INFO)
        is_default = not (options.quick or options.dsl)
        self.stem = (options.out or (Path("eval/results") if is_default else options.work)) / name
        self.models: dict[str, dict[str, Any]] = {}
        self.panels: figures.Panels = {}

    def train_model(
        self, label: str, dsl: str, recipe_name: str, steps: int, *settings: str
    ) -> Model:
        """Train a recipe on the language `dsl`, changed by settings such as `model.keep=false`."""
        steps = max(round(steps * self.options.scale), 1)
        overrides = [*settings, f"steps={steps}", "check.pictures=0"]
        recipe = load_recipe(recipe_name, [*overrides, *_QUICK_SETTINGS * self.options.quick])
        recipe = replace(recipe, language=dsl)
        key = compute_cache_key(dsl, f"{asdict(recipe)} {self.options.device}")
        directory = self.options.work / f"{Path(recipe_name).stem}-{key}"
        self._fit_recipe(label, recipe, directory)
        model = self.load_model(label, directory, dsl)
        self.models[label] |= {"recipe": recipe_name, "settings": settings}
        return model

    def _fit_recipe(self, label: str, recipe: Recipe, directory: Path) -> None:
        path = directory / MODEL_FILE
        if path.exists() and load_checkpoint(path).training["steps"] >= recipe.steps:
            return
        from treediff.training import run

        _logger.info("training %s", label)
        options = run.RunOptions(
            out=directory, device=self.options.device, workers=self.options.workers, resume=True
        )
        if stop_signal := run.train_model(recipe, options).stop_signal:
            _logger.warning("stopped: run the same command to continue")
            sys.exit(128 + stop_signal)

    def load_model(self, label: str, source: str | Path, dsl: str) -> Model:
        """Every model runs on ONNX Runtime, as the bundled ones do, so that seconds compare."""
        language = load_array_language(dsl)
        checkpoint = load_checkpoint(source, language)
        featurizer = Featurizer(language, checkpoint.config)
        graphs = GRAPHS
        if not has_graphs(featurizer):
            graphs = self.options.work / f"graphs-{compute_cache_key(dsl, '')}"
        if not self.options.quick and not has_graphs(featurizer, graphs):
            export_graphs(featurizer, graphs)
        digest = hash_files([find_checkpoint(source)])
        cost = {key: checkpoint.training[key] for key in ("steps", "seconds")}
        self.models[label] = cost | {"sha256": digest}
        return Model(digest=digest, policy=load_policy(source, language, graphs=graphs))

    def compare_arms(self, problems: ProblemSet, arms: Mapping[str, Method | list[Method]]) -> None:
        """Add a panel. An arm with several seeds is a list, and the first arm is the reference."""
        if self.options.quick:
            problems = replace(problems, count=_QUICK_PICTURES, hardest=0.5)
        language_name = load_array_language(problems.dsl).name
        title = f"{language_name}, {problems.count} pictures of {problems.primitives} primitives"
        panel = self.panels.setdefault(title, {})
        for name, arm in arms.items():
            _logger.info("solving %s: %s", title, name)
            seeds = list(map(self._limit_budget, arm if isinstance(arm, list) else [arm]))
            attempts = [self._measure_method(problems, *pair) for pair in enumerate(seeds)]
            panel[name] = Arm(attempts=attempts, nodes=seeds[0].nodes, seconds=seeds[0].seconds)

    def _limit_budget(self, method: Method) -> Method:
        if not self.options.quick:
            return method
        if method.seconds < method.nodes:
            return replace(method, seconds=_QUICK_SECONDS)
        return replace(method, nodes=_QUICK_NODES)

    def _measure_method(self, problems: ProblemSet, seed: int, method: Method) -> list[Attempt]:
        key = compute_cache_key(problems.dsl, repr((problems, method, seed)))
        path = self.options.work / "attempts" / f"{key}.json"
        if not path.exists():
            language = load_array_language(problems.dsl)

            def attempt_problem(index: int) -> Attempt:
                picture = language.example_generator.render_target(problems.programs[index])
                rng = create_rng(HELD_OUT_STREAM, problems.seed, seed, index)
                return method(language, language.create_problem(*picture), rng)

            attempt_problem(0)  # loads the kernels, outside any picture's time
            attempts = [vars(attempt_problem(index)) for index in range(len(problems.programs))]
            write_atomic(path, json.dumps(attempts).encode())
        return [Attempt(**fields) for fields in json.loads(path.read_text())]

    def write_results(self) -> None:
        options = {key: getattr(self.options, key) for key in ("dsl", "scale", "device", "quick")}
        provenance = collect_provenance(options, resolve_device(self.options.device))
        print(figures.write_results(self.stem, self.panels, self.models, provenance))
