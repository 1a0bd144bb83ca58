"""A run's directory: its files, its lock, and the newest intact state in it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treediff.errors import CheckpointError, TreediffError
from treediff.jit.types import Array
from treediff.models.checkpoints import MODEL_FILE, read_tensors
from treediff.settings import build_record
from treediff.training.recipe import Recipe

METRICS_FILE, CORPUS_FILE = "metrics.jsonl", "corpus.safetensors"
STATE_FILES = "state.safetensors", "state-before.safetensors"  # the newest first

_logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class TrainState:
    """The progress of a run. State files store it under these field names."""

    step: int = 0
    seconds: float = 0  # spent in training steps, over all resumptions
    minutes: float | None = None  # the budget of a timed run
    wandb_id: str | None = None


@contextmanager
def lock_run(directory: Path) -> Iterator[None]:
    """The operating system releases the lock when this process ends, even by SIGKILL."""
    from filelock import FileLock, Timeout

    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(blocking=False)
    except Timeout:
        raise TreediffError(f"another process is training in {directory}") from None
    with lock:
        yield


def list_states(directory: Path) -> list[Path]:
    return [directory / name for name in STATE_FILES if (directory / name).exists()]


def contains_run(directory: Path) -> bool:
    return (directory / MODEL_FILE).exists() or bool(list_states(directory))


def clear_run(directory: Path) -> None:
    for name in (MODEL_FILE, METRICS_FILE, CORPUS_FILE, *STATE_FILES):
        (directory / name).unlink(missing_ok=True)


def read_stored_recipe(directory: Path) -> Recipe | None:
    """Return the recipe of the newest intact state, without changing any file."""
    for path in list_states(directory):
        with suppress(CheckpointError, KeyError):
            return build_record(Recipe, read_tensors(path)[1]["recipe"])
    return None


def read_state(directory: Path, *, is_writer: bool) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the tensors and metadata of the newest intact state."""
    paths = list_states(directory)
    for path in paths:
        try:
            tensors, metadata = read_tensors(path)
            if "standing" not in metadata:
                raise CheckpointError("it is not a training state")
        except CheckpointError as error:
            _logger.warning("skipping %s: %s", path, error)
            continue
        if is_writer and path != paths[0]:  # the next save would rotate it over the intact state
            paths[0].replace(paths[0].with_suffix(".damaged"))
        return tensors, metadata
    raise CheckpointError(f"every saved state in {directory} is damaged")
