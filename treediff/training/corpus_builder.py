"""Builds a run's corpus: reads programs, solves pictures, and records what search visits."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from treediff.errors import PictureError, ProgramError, UsageError
from treediff.jit.random import create_rng, sample_index, sample_uniform
from treediff.jit.types import Array
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.registry import load_array_language
from treediff.models.checkpoints import find_checkpoint, load_checkpoint
from treediff.models.features import Featurizer
from treediff.models.loading import load_policy
from treediff.models.policy import Policy
from treediff.search.config import SearchConfig
from treediff.search.driver import Search
from treediff.search.steps import Step
from treediff.solver import Solver
from treediff.solving.batch import map_batch
from treediff.syntax.tables import ProgramArray
from treediff.training.corpus import Corpus, ProgramList
from treediff.training.examples import SEARCH_STREAM, ExampleSampler
from treediff.training.picture_files import list_pictures
from treediff.training.recipe import Recipe

_MIN_SCORE = 0.8  # a picture that is solved less well than this would give misleading labels
_SEARCH_NODES, _SEARCH_STEPS = 160, 12  # budgets: with a network, and for refinement alone
_REFINING_INTERVAL = 4  # one search in this many also refines
_STATES_PER_SEARCH = 32
_SEARCHES_PER_TASK = 16

_logger = logging.getLogger(__name__)


def read_programs(path: Path, language: ArrayLanguage) -> list[ProgramArray]:
    """Parse a UTF-8 file with one program on each line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise ProgramError(f"{path} is not UTF-8 text") from None
    programs = []
    for line_number, line in enumerate(lines, 1):
        try:
            programs += [language.parse_program(line)] if line.strip() else []
        except ProgramError as error:
            raise ProgramError(f"{path}, line {line_number}: {error}") from None
    if not programs:
        raise UsageError(f"there are no programs in {path}")
    return programs


@dataclass(frozen=True)
class _StateCollector:
    """Searches for training targets, and samples the programs that each search visits."""

    recipe: Recipe
    checkpoint: Path | None
    targets: ProgramList

    @cached_property
    def sampler(self) -> ExampleSampler:
        featurizer = Featurizer(load_array_language(self.recipe.language), self.recipe.model)
        return ExampleSampler(featurizer, self.recipe.data, Corpus(targets=self.targets))

    @cached_property
    def policy(self) -> Policy | None:
        return load_policy(self.checkpoint, self.sampler.language) if self.checkpoint else None

    def __call__(self, indices: range, _stopped: object) -> list[tuple[ProgramArray, ProgramArray]]:
        return [pair for index in indices for pair in self._collect_states(index)]

    def _collect_states(self, index: int) -> list[tuple[ProgramArray, ProgramArray]]:
        """Return (state, target) pairs."""
        language, rng = self.sampler.language, create_rng(SEARCH_STREAM, self.recipe.seed, index)
        target = self.sampler.sample_target_program(rng)
        is_sketch = sample_uniform(rng) < self.recipe.data.sketches
        picture = language.example_generator.render_target(target, rng if is_sketch else None)
        config = SearchConfig(
            seconds=math.inf,
            nodes=_SEARCH_NODES,
            refine=not self.policy or index % _REFINING_INTERVAL == 0,
            max_primitives=language.max_primitives,
        )
        steps: list[Step] = []
        max_steps = 2 * _SEARCH_NODES if self.policy else _SEARCH_STEPS
        search = Search(language, language.create_problem(*picture), self.policy, config, rng)
        search.run(stopped=lambda: len(steps) >= max_steps, on_step=steps.append)
        # The policy is asked about expanded programs, and the value network about all of them.
        expanded = list(dict.fromkeys(step.parent for step in steps if step.parent))
        states = []
        for candidates in (expanded, steps):
            for _ in range(min(_STATES_PER_SEARCH // 2, len(candidates))):
                states.append(candidates.pop(sample_index(rng, len(candidates))).program)
        return [(state, target) for state in states]


@dataclass(frozen=True)
class CorpusBuilder:
    recipe: Recipe
    init: str | Path | None  # its network guides search, if it is a model of the recipe's language
    process_count: int | None  # None takes one for each core
    stopped: Callable[[], bool]

    def build_corpus(self, programs: Path | None, pictures: Path | None) -> Corpus | None:
        """Return None if the run needs no corpus."""
        language, data = load_array_language(self.recipe.language), self.recipe.data
        if not (programs or pictures or data.visited):
            return None
        checkpoint = None
        if self.init and load_checkpoint(self.init).grammar == language.grammar.fingerprint:
            checkpoint = find_checkpoint(self.init)
        targets = read_programs(programs, language) if programs else []
        if oversized := sum(len(target) > data.tokens * 3 // 4 for target in targets):
            _logger.warning("%d programs exceed data.tokens, so only parts are learned", oversized)
        solved = list(self._solve_pictures(pictures, language, checkpoint)) if pictures else []
        if pictures and not solved and not self.stopped():
            raise PictureError(f"no picture in {pictures} was solved to a score of {_MIN_SCORE}")
        corpus = Corpus(
            targets=ProgramList.from_programs([program for program, _ in solved] + targets),
            views=np.array([view for _, view in solved], np.uint8),
        )
        pairs = list(self._run_searches(checkpoint, corpus.targets)) if data.visited else []
        message = "corpus: %d programs, %d solved pictures, %d visited states"
        _logger.info(message, len(targets), len(solved), len(pairs))
        return replace(
            corpus,
            visited_states=ProgramList.from_programs([state for state, _ in pairs]),
            visited_targets=ProgramList.from_programs([target for _, target in pairs]),
        )

    def _solve_pictures(
        self, directory: Path, language: ArrayLanguage, checkpoint: Path | None
    ) -> Iterator[tuple[ProgramArray, Array]]:
        """Yield the program and the view of each picture that is solved well enough."""
        paths = list_pictures(directory)
        _logger.info("solving %d pictures in %s", len(paths), directory)
        results = Solver(language, checkpoint).solve_many(
            paths,
            stopped=self.stopped,
            workers=self.process_count,
            input=self.recipe.data.picture_input,
            time=self.recipe.data.picture_seconds,
            network=checkpoint is not None,
            max_primitives=self.recipe.data.primitives,
        )
        for path, result in zip(paths, results, strict=False):
            if isinstance(result, PictureError):
                _logger.warning("skipping %s: %s", path, result)
            elif result.score >= _MIN_SCORE:
                problem = language.create_problem(result.drawing.pixels, result.drawing.kind)
                yield result.program.rows, problem.view

    def _run_searches(
        self, checkpoint: Path | None, targets: ProgramList
    ) -> Iterator[tuple[ProgramArray, ProgramArray]]:
        indices = range(self.recipe.data.searches)
        _logger.info("collecting the states that %d searches visit", len(indices))
        tasks = [indices[start:][:_SEARCHES_PER_TASK] for start in indices[::_SEARCHES_PER_TASK]]
        collector = _StateCollector(self.recipe, checkpoint, targets)
        for pairs in map_batch(collector, tasks, stopped=self.stopped, workers=self.process_count):
            yield from pairs
