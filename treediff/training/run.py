"""A training run from start to finish: locking, resuming, the loop, saving and stopping."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from treediff.errors import TreediffError, UsageError
from treediff.jit.compile_timer import read_clock
from treediff.models.baseline_policies import create_policy
from treediff.models.checkpoints import MODEL_FILE
from treediff.models.torch_runner import TorchRunner
from treediff.settings import build_record
from treediff.training import run_directory, run_state
from treediff.training.corpus import save_corpus
from treediff.training.corpus_builder import CorpusBuilder
from treediff.training.data_loader import BatchLoader, BatchSource
from treediff.training.distributed import init_distributed
from treediff.training.recipe import Recipe
from treediff.training.report import WANDB_MODES, Report
from treediff.training.trainer import Trainer
from treediff.training.validation import validate_policy

_LOG_INTERVAL = 20  # steps; only then does the host wait for the device
_IMMUTABLE_KEYS = ("language", "seed", "model", "data", "optimiser")

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where and for how long a recipe is trained. The command's options have the same names."""

    out: Path
    minutes: float | None = None  # replaces the recipe's steps
    save_every: int = 500
    device: str = "auto"
    workers: int | None = None
    resume: bool = False
    overwrite: bool = False
    init: str | Path | None = None
    programs: Path | None = None
    pictures: Path | None = None
    wandb: str = "off"

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise UsageError(f"minutes must be greater than 0, got {self.minutes}")
        if self.save_every < 1:
            raise UsageError(f"save-every must be at least 1, got {self.save_every}")
        if self.workers is not None and not 0 <= self.workers <= 256:
            raise UsageError(f"workers must be from 0 to 256, got {self.workers}")
        if self.wandb not in WANDB_MODES:
            raise UsageError(f"wandb must be one of {', '.join(WANDB_MODES)}, got {self.wandb!r}")
        if self.resume and self.overwrite:
            raise UsageError("a run cannot be both resumed and overwritten")


class RunResult(NamedTuple):
    checkpoint: Path
    stop_signal: int  # the signal that interrupted the run, or 0 if it finished


@contextmanager
def _record_signals() -> Iterator[list[int]]:
    """Append SIGINT and SIGTERM to a list, so that the current step finishes and is saved."""
    received: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, lambda number, _: received.append(number))
                stack.callback(signal.signal, number, previous)
        yield received


class _Run:
    def __init__(self, trainer: Trainer, options: RunOptions, signals: list[int]) -> None:
        self.trainer, self.options, self.signals = trainer, options, signals
        self.recipe, self.context = trainer.recipe, trainer.context
        self.is_writer = self.context.rank == 0
        self.corpus_path = options.out / run_directory.CORPUS_FILE

    def resume(self) -> None:
        trainer, directory = self.trainer, self.options.out
        tensors, metadata = run_directory.read_state(directory, is_writer=self.is_writer)
        stored_recipe = build_record(Recipe, metadata["recipe"])
        for key in _IMMUTABLE_KEYS:
            if (stored := getattr(stored_recipe, key)) != getattr(self.recipe, key):
                raise UsageError(f"the run in {directory} has another {key}: {stored}")
        run_state.restore_tensors(tensors, trainer.network, trainer.optimizers)
        state = run_directory.TrainState(**metadata["standing"])
        trainer.state = replace(state, minutes=self.options.minutes or state.minutes)
        if self.is_writer:
            _logger.info("resuming at step %d", state.step)

    def start(self) -> None:
        """Start at step 0. An existing run is cleared only once every input has been read."""
        options = self.options
        if run_directory.contains_run(options.out) and not options.overwrite:
            if options.resume:
                raise UsageError(f"{options.out} holds a model but no state to resume from")
            raise UsageError(f"{options.out} already holds a run: add --resume or --overwrite")
        if options.init:
            language = self.trainer.featurizer.language
            run_state.initialize_weights(self.trainer.network, language, options.init)
        elif self.recipe.optimiser.frozen_decoder:
            raise UsageError("optimiser.frozen_decoder needs a trained decoder: give --init")
        self.trainer.state.minutes = options.minutes
        self.context.all_reduce_max(0)  # every rank has read the directory before it changes
        if not self.is_writer:
            return
        process_count = 1 if options.workers == 0 else options.workers
        builder = CorpusBuilder(
            self.recipe, options.init, process_count, lambda: bool(self.signals)
        )
        corpus = builder.build_corpus(options.programs, options.pictures)
        if not self.signals:
            run_directory.clear_run(options.out)
            if corpus:
                save_corpus(self.corpus_path, corpus)

    def save(self) -> None:
        trainer = self.trainer
        trainer.check_weights()
        if self.is_writer:
            contents = self.recipe, trainer.state, trainer.network, trainer.optimizers
            run_state.save_run(self.options.out, trainer.featurizer.language, *contents)

    def fit(self, report: Report | None) -> None:
        """Train until the end or a signal. `report` is None on every rank but the first."""
        trainer, state, context = self.trainer, self.trainer.state, self.context
        corpus_path = self.corpus_path if self.corpus_path.exists() else None
        source = BatchSource(recipe=self.recipe, rank=context.rank, corpus_path=corpus_path)
        workers, check = self.options.workers, self.recipe.check
        loader = BatchLoader(source, context.choose_worker_count() if workers is None else workers)
        losses: list[dict[str, Tensor]] = []
        with closing(trainer.iter_batches(loader)) as batches:
            is_last_step = trainer.progress >= 1
            while not is_last_step:
                start_time = read_clock()
                losses.append(trainer.run_step(next(batches)))
                if state.step % _LOG_INTERVAL == 0:
                    trainer.check_weights()
                state.seconds, stop_signal = context.all_reduce_max(
                    state.seconds + read_clock() - start_time, max(self.signals, default=0)
                )
                if stop_signal and not self.signals:  # another rank received it
                    self.signals.append(int(stop_signal))
                is_last_step = bool(stop_signal) or trainer.progress >= 1
                should_save = is_last_step or state.step % self.options.save_every == 0
                if should_save:
                    self.save()
                if should_save or state.step % _LOG_INTERVAL == 0:
                    if report:
                        report.log_training(trainer.progress, losses, loader.wait_seconds)
                    losses = []
                is_due = is_last_step or state.step % check.every == 0
                if report and check.pictures and is_due and not self.signals:
                    policy = create_policy(trainer.featurizer, TorchRunner(trainer.network))
                    report.log_validation(*validate_policy(policy, self.recipe))


def train_model(recipe: Recipe, options: RunOptions) -> RunResult:
    """Train to the end, or save and stop at SIGINT or SIGTERM."""
    with ExitStack() as stack:
        signals = stack.enter_context(_record_signals())
        context = stack.enter_context(init_distributed(options.device))
        trainer, report = Trainer(recipe, context), None
        run = _Run(trainer, options, signals)
        if run.is_writer:
            stack.enter_context(run_directory.lock_run(options.out))
        is_resumed = options.resume and bool(run_directory.list_states(options.out))
        if options.resume and not is_resumed and run.is_writer:
            _logger.info("%s has no saved state: starting at step 0", options.out)
        has_started = False
        try:
            run.resume() if is_resumed else run.start()
            signals += filter(None, map(int, context.all_reduce_max(max(signals, default=0))))
            if has_started := not signals:
                if run.is_writer:
                    report = Report(options.out, recipe, trainer.state, options.wandb)
                    stack.enter_context(closing(report))
                run.fit(report)
        except BrokenExecutor:  # a signal to the process group also ends the workers
            if has_started:
                run.save()
            if not signals:
                raise TreediffError("a worker process died: continue with --resume") from None
    stop_signal = signals[0] if signals else 0
    if stop_signal and has_started and run.is_writer:
        _logger.info("stopped and saved at step %d: continue with --resume", trainer.state.step)
    return RunResult(options.out / MODEL_FILE, stop_signal)
