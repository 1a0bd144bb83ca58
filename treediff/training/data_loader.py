"""The stream of batches, made in this process or by workers that fill a shared ring buffer."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from treediff.jit.compile_timer import read_clock
from treediff.jit.types import Array
from treediff.languages.registry import load_array_language
from treediff.models.features import Featurizer
from treediff.training import workers
from treediff.training.batches import Batch, allocate_batch, fill_batch
from treediff.training.corpus import load_corpus
from treediff.training.examples import ExampleSampler
from treediff.training.recipe import Recipe

HELD_SLOT_COUNT = 3  # the latest slots, which stay valid while a device copies from them
_ALIGNMENT_BYTES = 256


@dataclass(frozen=True, kw_only=True)
class BatchSource:
    """All that determines the batch of each step. It is small, so that workers start quickly."""

    recipe: Recipe
    rank: int = 0
    corpus_path: Path | None = None

    def create_sampler(self) -> ExampleSampler:
        featurizer = Featurizer(load_array_language(self.recipe.language), self.recipe.model)
        return ExampleSampler(featurizer, self.recipe.data, load_corpus(self.corpus_path))


class BatchLoader:
    """Each batch lies in one slot, a row of the uint8[slot, byte] array `slots`."""

    def __init__(self, source: BatchSource, worker_count: int, memory: Any = None) -> None:
        self.source, self.worker_count, self.sampler = source, worker_count, source.create_sampler()
        self.wait_seconds = 0.0  # spent making batches, or waiting for the workers
        self.layout: list[tuple[slice, np.dtype[Any], tuple[int, ...]]] = []
        slot_bytes = 0
        for array in allocate_batch(self.sampler, source.recipe.optimiser.batch):
            byte_range = slice(slot_bytes, slot_bytes + array.nbytes)
            self.layout.append((byte_range, array.dtype, array.shape))
            slot_bytes += math.ceil(array.nbytes / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
        slot_count = 2 * worker_count + HELD_SLOT_COUNT
        if memory is None:
            allocate: Any = partial(workers.CONTEXT.RawArray, "B") if worker_count else bytearray
            memory = allocate(slot_count * slot_bytes)
        self.memory = memory
        self.slots: Array = np.frombuffer(memory, np.uint8).reshape(slot_count, slot_bytes)

    def get_batch(self, slot: int) -> Batch:
        """Return views of the arrays in `slot`."""
        buffer = self.slots[slot]
        return Batch._make(
            buffer[byte_range].view(dtype).reshape(shape)
            for byte_range, dtype, shape in self.layout
        )

    def fill_slot(self, step: int) -> int:
        slot = step % len(self.slots)
        seeds = self.source.recipe.seed, self.source.rank, step
        fill_batch(self.sampler, self.get_batch(slot), *seeds)
        return slot

    def _time_call(self, function: Callable[[], int]) -> int:
        start_time = read_clock()
        slot = function()
        self.wait_seconds += read_clock() - start_time
        return slot

    def iter_slots(self, first_step: int) -> Generator[int, None, None]:
        """Yield the slot of each step. It stays valid until `HELD_SLOT_COUNT` more are taken."""
        steps = itertools.count(first_step)
        slot = self._time_call(partial(self.fill_slot, next(steps)))  # compiles the kernels once
        while not self.worker_count:
            yield slot
            slot = self._time_call(partial(self.fill_slot, next(steps)))
        create_task = partial(_create_fill_task, self.source, self.worker_count, self.memory)
        with workers.open_pool(self.worker_count, create_task) as pool:
            futures = (pool.submit(workers.run_task, step) for step in steps)
            pending = deque(itertools.islice(futures, len(self.slots) - HELD_SLOT_COUNT))
            while True:
                yield slot
                pending.append(next(futures))
                slot = self._time_call(pending.popleft().result)


def _create_fill_task(source: BatchSource, worker_count: int, memory: Any) -> Callable[[int], int]:
    return BatchLoader(source, worker_count, memory).fill_slot
