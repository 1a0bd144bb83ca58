"""Stored training material: given programs, solved pictures, and states that search visited."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from treediff.atomic_write import write_atomic
from treediff.errors import CheckpointError
from treediff.jit.types import Array
from treediff.models.checkpoints import encode_tensors, read_tensors
from treediff.syntax.tables import ProgramArray


class ProgramList:
    """Many programs in one array."""

    def __init__(self, rows: Array, lengths: Array) -> None:
        self.rows, self.lengths, self._ends = rows, lengths, lengths.cumsum()

    @classmethod
    def from_programs(cls, programs: Sequence[ProgramArray]) -> "ProgramList":
        rows = np.concatenate(programs) if programs else np.zeros((0, 1), np.int16)
        return cls(rows, np.array([len(program) for program in programs], np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> ProgramArray:
        return self.rows[self._ends[index] - self.lengths[index] : self._ends[index]].copy()


_NO_PROGRAMS = ProgramList.from_programs([])
_PROGRAM_LIST_FIELDS = ("targets", "visited_states", "visited_targets")


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    targets: ProgramList = _NO_PROGRAMS
    views: Array | tuple[()] = ()  # uint8[picture, channel, row, column], for the first targets
    visited_states: ProgramList = _NO_PROGRAMS
    visited_targets: ProgramList = _NO_PROGRAMS  # the target of each visited state


def save_corpus(path: Path, corpus: Corpus) -> None:
    tensors = {"views": np.asarray(corpus.views, np.uint8)}
    for name in _PROGRAM_LIST_FIELDS:
        programs = getattr(corpus, name)
        tensors |= {f"{name}/rows": programs.rows, f"{name}/lengths": programs.lengths}
    write_atomic(path, encode_tensors(tensors, {}))


def load_corpus(path: Path | None) -> Corpus:
    """Return an empty corpus if `path` is None."""
    if path is None:
        return Corpus()
    try:
        tensors, _ = read_tensors(path)
    except CheckpointError as error:
        raise CheckpointError(f"cannot use corpus {path}: {error}") from None
    program_lists = {
        name: ProgramList(tensors[f"{name}/rows"], tensors[f"{name}/lengths"])
        for name in _PROGRAM_LIST_FIELDS
    }
    return Corpus(views=tensors["views"], **program_lists)
