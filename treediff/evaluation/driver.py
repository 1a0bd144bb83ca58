"""Measures the solve rates of one or more checkpoints on the same pictures."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from treediff import decomposition
from treediff.atomic_write import write_atomic
from treediff.errors import UsageError
from treediff.evaluation import statistics
from treediff.evaluation.datasets import sample_test_programs
from treediff.evaluation.plots import Curve, plot_curves
from treediff.evaluation.provenance import collect_provenance, hash_files
from treediff.evaluation.solve_rate import attempt_picture, list_completed_budgets
from treediff.evaluation.statistics import Arm, Estimate, estimate_rate
from treediff.extras import require_extra
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.protocols import Language
from treediff.languages.registry import load_array_language, load_language
from treediff.models.checkpoints import find_checkpoint, load_checkpoint_language
from treediff.models.devices import resolve_device
from treediff.program import Program, render
from treediff.resources import CHECKPOINTS
from treediff.solver import Options, Solver
from treediff.training.picture_files import list_pictures

_LENIENT_KEY = "solved by the paper's lenient rule"


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """The command's options have the same names."""

    dsl: str | None = None  # by default the first checkpoint's language, or csg2d
    checkpoints: tuple[str, ...] = ()  # by default the bundled model
    folder: Path | None = None
    input: str = "auto"
    count: int = 128
    primitives: int = 8
    hardest: float = 0.05
    flat: bool = False
    seed: int = 0
    nodes: int = 5000
    time: float = 10
    refine: bool = True
    network: bool = True
    device: str = "cpu"


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    name: str
    arm: Arm
    curves: dict[str, Curve]  # by axis
    totals: dict[str, Estimate]  # by rule
    comparison: dict[str, Estimate]  # paired with the first arm; empty for that one
    checkpoint_hashes: dict[str, str]

    def to_record(self) -> dict[str, Any]:
        attempts = {"attempts": list(map(vars, self.arm.attempts[0]))}
        hashes = {"checkpoint_sha256": self.checkpoint_hashes}
        return {"name": self.name} | hashes | self.totals | self.comparison | self.curves | attempts


def _load_language(options: EvaluationOptions) -> Language[Any]:
    if options.dsl is None and options.checkpoints:
        return load_checkpoint_language(options.checkpoints[0])
    return load_language(options.dsl or "csg2d")


def _hash_checkpoints(solver: Solver, language: Language[Any]) -> dict[str, str]:
    """Return the SHA-256 of the solver's checkpoint, or of each bundled one that it may use."""
    name = language.name if isinstance(language, ArrayLanguage) else decomposition.LANGUAGE
    bundled = (CHECKPOINTS / f"{stem}.safetensors" for stem in (name, f"{name}-sketch"))
    paths = [solver.checkpoint] if solver.checkpoint else filter(Path.exists, bundled)
    return {path.name: hash_files([path]) for path in paths}


def _create_pictures(
    language: Language[Any], options: EvaluationOptions, solve_options: Options
) -> tuple[list[Any], Options]:
    if options.folder:
        return list(list_pictures(options.folder)[: options.count]), solve_options
    programs = sample_test_programs(
        load_array_language(language),
        count=options.count,
        primitives=options.primitives,
        hardest=options.hardest,
        seed=options.seed,
        flat=options.flat,
    )
    is_sketch = options.input == "sketch"
    pictures = [
        render(Program(language, program), sketch=is_sketch, seed=index)
        for index, program in enumerate(programs)
    ]
    kind = "sketch" if is_sketch else "solid"
    return pictures, replace(solve_options, input=kind, ink="dark", crop=False)


def evaluate_checkpoints(
    options: EvaluationOptions,
    track: Callable[[list[Any], str], Iterable[Any]] = lambda items, _: items,
) -> list[ArmResult]:
    """Pictures are solved one at a time, so that they do not slow each other's clocks.

    `track` takes the pictures and an arm's name, and may report progress as it yields them.
    """
    require_extra("train", "evaluation")
    if options.checkpoints and not options.network:
        raise UsageError("a checkpoint has no effect with --no-network")
    language = _load_language(options)
    paths = [find_checkpoint(name) if name else None for name in options.checkpoints or [""]]
    solvers = [Solver(language, path, options.device) for path in paths]
    solve_options = Options(
        input=options.input, time=options.time, nodes=options.nodes, refine=options.refine,
        network=options.network, seed=options.seed,
    )  # fmt: skip
    pictures, solve_options = _create_pictures(language, options, solve_options)
    results: list[ArmResult] = []
    for index, solver in enumerate(solvers):
        name = options.checkpoints[index] if options.checkpoints else language.name
        if name in options.checkpoints[:index]:
            name += f" ({index + 1})"
        attempts = [attempt_picture(solver, item, solve_options) for item in track(pictures, name)]
        arm = Arm(attempts=[attempts], nodes=options.nodes, seconds=options.time)
        budgets = list_completed_budgets(
            attempts, {"nodes": options.nodes, "seconds": options.time}
        )
        if not options.network:
            budgets["nodes"] = []  # only the network's candidates are nodes
        curves = {
            axis: {budget: arm.estimate_solve_rate(axis, budget) for budget in axis_budgets}
            for axis, axis_budgets in budgets.items()
        }
        totals = {"solved": arm.estimate_solve_rate()}
        if all(attempt.lenient is not None for attempt in attempts):
            totals[_LENIENT_KEY] = estimate_rate(attempt.lenient for attempt in attempts)
        comparison = {}
        if results:
            comparison = {
                "solved_difference": statistics.estimate_rate_difference(arm, results[0].arm),
                "nodes_ratio": statistics.estimate_node_ratio(arm, results[0].arm),
            }
        hashes = _hash_checkpoints(solver, language) if options.network else {}
        results.append(
            ArmResult(
                name=name, arm=arm, curves=curves, totals=totals, comparison=comparison,
                checkpoint_hashes=hashes,
            )
        )  # fmt: skip
    return results


def save_evaluation(directory: Path, options: EvaluationOptions, results: list[ArmResult]) -> None:
    """Write eval.json and eval.png. The top level of the JSON describes the first arm."""
    first, *others = results
    dsl = _load_language(options).name
    record = {
        "dsl": dsl,
        **first.to_record(),
        "others": [result.to_record() for result in others],
        "provenance": collect_provenance(asdict(options), resolve_device(options.device)),
    }
    write_atomic(directory / "eval.json", json.dumps(record, indent=1, default=str).encode())
    curves_by_arm = {result.name: result.curves for result in results}
    write_atomic(directory / "eval.png", plot_curves(curves_by_arm, dsl))
