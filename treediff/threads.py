"""Spreading the parts of one large picture over the cores."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_MAX_THREADS = 8  # each holds the temporary arrays of its slice


def count_cores() -> int:
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1


def map_slices[Output](
    function: Callable[[slice], Output], length: int, slice_length: int
) -> list[Output]:
    """Call `function`, which should release the GIL, on consecutive slices of `range(length)`.

    The slices do not depend on the core count, so neither do the results. A worker process uses
    one thread, since the other cores have workers of their own.
    """
    starts = range(0, max(length, 1), slice_length)
    slices = [slice(start, min(start + slice_length, length)) for start in starts]
    if len(slices) == 1 or multiprocessing.parent_process():
        return list(map(function, slices))
    with ThreadPoolExecutor(min(count_cores(), _MAX_THREADS)) as pool:
        return list(pool.map(function, slices))
