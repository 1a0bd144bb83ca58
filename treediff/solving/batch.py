"""Mapping a function over a batch with one process for each core.

Fitting holds the GIL for most of its time, so threads would share one core.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from treediff.errors import TreediffError
from treediff.threads import count_cores

_POLL_SECONDS = 0.05
_worker_state: dict[str, Any] = {}


def map_batch[Item, Output](
    function: Callable[[Item, Callable[[], bool]], Output],
    items: Sequence[Item],
    *,
    stopped: Callable[[], bool] = bool,
    workers: int | None = None,
) -> Iterator[Output]:
    """Yield `function(item, stopped)` in order. Once `stopped()`, no further item is started.

    With several `workers`, `function` is pickled once for each, and keeps its state between items.
    """
    worker_count = min(workers or count_cores(), len(items))
    if worker_count <= 1:
        yield from (function(item, stopped) for item in items if not stopped())
        return
    # A fork server would die of a SIGTERM to the process group, and take the results with it.
    context = multiprocessing.get_context("spawn")
    stop_flag = context.RawValue("b", False)
    pool = ProcessPoolExecutor(worker_count, context, _initialize_worker, (function, stop_flag))
    with pool:
        try:
            futures = [pool.submit(_process_item, item) for item in items][::-1]
            while futures:
                stop_flag.value = stop_flag.value or stopped()
                if wait(futures[-1:], _POLL_SECONDS).done:
                    yield from futures.pop().result()
        except BrokenProcessPool:
            if stopped():  # the signal reached a worker that was still starting
                return
            raise TreediffError(
                "a worker process was killed, possibly for lack of memory"
            ) from None
        finally:
            stop_flag.value = True


def _initialize_worker(function: Callable[..., Any], stop_flag: Any) -> None:
    _worker_state.update(function=function, stop_flag=stop_flag)
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole process group
        signal.signal(signal_number, lambda *_: setattr(stop_flag, "value", True))
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _process_item(item: Any) -> list[Any]:
    """The output of `item`, or nothing if the batch has been stopped."""
    function, stop_flag = _worker_state["function"], _worker_state["stop_flag"]
    return [] if stop_flag.value else [function(item, lambda: bool(stop_flag.value))]
