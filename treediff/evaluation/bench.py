"""The throughput of each stage, on one core."""

import itertools
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import numpy as np

from treediff.errors import TreediffError, UsageError
from treediff.extras import require_extra
from treediff.jit.random import create_rng
from treediff.languages.protocols import SketchGenerator
from treediff.languages.registry import ARRAY_LANGUAGES, load_array_language
from treediff.models.features import Featurizer
from treediff.solver import Options, Solver
from treediff.syntax.edit_paths import find_first_edits
from treediff.syntax.sampling import sample_mutation
from treediff.training.batches import make_batch
from treediff.training.data_loader import BatchLoader, BatchSource
from treediff.training.examples import ExampleSampler
from treediff.training.recipe import DataConfig, Recipe, load_recipe

_PRIMITIVE_COUNT, _PROGRAM_COUNT, _BATCH_SIZE, _EDIT_COUNT = 8, 2000, 32, 32
_SOLVE_TIME_FACTOR = 6  # solving is timed for longer, since it finishes so few pictures

_logger = logging.getLogger(__name__)


def _measure_rate(function: Callable[[], object], seconds: float, items_per_call: int) -> float:
    function()  # compiles or loads its kernels
    start_time, call_count = time.perf_counter(), 0
    while not call_count or time.perf_counter() - start_time < seconds:
        function()
        call_count += 1
    return round(call_count * items_per_call / (time.perf_counter() - start_time), 1)


def _measure_training_rate(recipe: Recipe, seconds: float) -> float:
    """Return examples a second through whole training steps, on one thread."""
    require_extra("train", "timing a training step")
    import torch

    from treediff.training.distributed import init_distributed
    from treediff.training.trainer import Trainer

    with init_distributed("cpu") as context, ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        trainer = Trainer(recipe, context)
        loader = BatchLoader(BatchSource(recipe=recipe), worker_count=0)
        batches = stack.enter_context(closing(trainer.iter_batches(loader)))
        return _measure_rate(
            lambda: trainer.run_step(next(batches)), seconds, recipe.optimiser.batch
        )


def measure_rates(dsl: str, seconds: float) -> dict[str, float]:
    language, rng = load_array_language(dsl), create_rng(0)
    size, tables, generator = _PRIMITIVE_COUNT, language.tables, language.example_generator
    programs = [language.sample_program(rng, size, size) for _ in range(_PROGRAM_COUNT)]
    next_program, all_rows = itertools.cycle(programs).__next__, np.concatenate(programs)
    problem = language.create_problem(
        *generator.render_target(generator.generate_target(rng, size))
    )
    recipe = (
        load_recipe(language.name) if language.name in ARRAY_LANGUAGES else Recipe(language=dsl)
    )
    sampler = ExampleSampler(Featurizer(language, recipe.model), DataConfig(primitives=size))
    steps = itertools.count()
    stages: dict[str, tuple[Callable[[], object], int]] = {
        "samples": (lambda: language.sample_program(rng, size, size), 1),
        "mutations": (lambda: sample_mutation(tables, rng, next_program(), True), 1),
        "edit_paths": (lambda: find_first_edits(tables, next_program(), next_program(), True), 1),
        "renders": (lambda: problem.objective.compute_errors(all_rows), _PROGRAM_COUNT),
        "examples": (lambda: make_batch(sampler, _BATCH_SIZE, next(steps)), _BATCH_SIZE),
    }
    if isinstance(generator, SketchGenerator):
        stages["sketches"] = lambda: generator.render_sketch_view(next_program(), rng), 1
    with suppress(UsageError):  # a user's language has no bundled model
        solver = Solver(language)
        policy = solver.load_policy(language, "solid")

        def sample_edits() -> None:
            state = policy.encode_state(problem.view, next_program())
            policy.propose_edits(state, _EDIT_COUNT, 1.0, rng)

        images = map(language.render_image, itertools.cycle(programs))
        pictures = (image for image in images if np.ptp(np.asarray(image)))
        options = Options(input="solid", ink="dark", crop=False)
        stages["edits"] = sample_edits, _EDIT_COUNT
        stages["solves"] = lambda: solver.solve(next(pictures), options), 1
    rates = {
        name: _measure_rate(
            function, seconds * (_SOLVE_TIME_FACTOR if name == "solves" else 1), items
        )
        for name, (function, items) in stages.items()
    }
    try:
        rates["examples_trained"] = _measure_training_rate(recipe, seconds)
    except TreediffError as error:
        _logger.warning("%s", error)
    return {f"{name}_per_s": rate for name, rate in rates.items()}
