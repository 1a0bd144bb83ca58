"""Worker processes. They are spawned, so they inherit no CUDA context and import no torch."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

CONTEXT = multiprocessing.get_context("spawn")

_task: Callable[[Any], Any]  # in a worker: what `create_task` returned


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _initialize_worker(create_task: Callable[[], Callable[[Any], Any]]) -> None:
    global _task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _task = create_task()


def run_task(argument: Any) -> Any:
    """Submit this to a pool to call its worker's task."""
    return _task(argument)


@contextmanager
def open_pool(
    worker_count: int, create_task: Callable[[], Callable[[Any], Any]]
) -> Iterator[ProcessPoolExecutor]:
    """Each worker calls `create_task`, which must pickle, once."""
    pool = ProcessPoolExecutor(worker_count, CONTEXT, _initialize_worker, (create_task,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
