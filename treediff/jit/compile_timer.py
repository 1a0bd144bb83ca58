"""Observing numba's compilation: a clock that excludes it, and callbacks for when it starts."""

import gc
import time
from collections.abc import Callable

from llvmlite import binding
from numba.core import event


class _LockTimer(event.Listener):
    """Accumulates the time for which numba's compiler lock is held."""

    def __init__(self) -> None:
        self.elapsed, self.start_time, self.depth = 0.0, 0.0, 0

    def on_start(self, _event: event.Event) -> None:
        if not self.depth:
            self.start_time = time.perf_counter()
        self.depth += 1

    def on_end(self, _event: event.Event) -> None:
        duration = time.perf_counter() - self.start_time if self.depth == 1 else 0
        self.elapsed, self.depth = self.elapsed + duration, self.depth - 1


class _CompileListener(event.Listener):
    def __init__(self) -> None:
        self.callbacks: dict[str, Callable[[], object]] = {}

    def on_start(self, _event: event.Event) -> None:
        while self.callbacks:
            self.callbacks.popitem()[1]()

    def on_end(self, _event: event.Event) -> None:
        pass


_LOCK_TIMER, _COMPILE_LISTENER = _LockTimer(), _CompileListener()
event.register("numba:compile", _COMPILE_LISTENER)
event.register("numba:compiler_lock", _LOCK_TIMER)


def read_clock() -> float:
    """Return seconds on a clock that is paused while kernels are compiled or loaded."""
    now = _LOCK_TIMER.start_time if _LOCK_TIMER.depth else time.perf_counter()
    return now - _LOCK_TIMER.elapsed


def set_fast_compile_options() -> None:
    """Cut compile time by a quarter. It affects the whole process, so only the command calls it.

    LLVM optimizes a kernel's callees again in every caller, and unrolls the remainders of their
    vector loops each time, which gains nothing on rows this short.
    """
    binding.set_option("treediff", "--unroll-runtime=false")
    binding.set_option("treediff", "--enable-epilogue-vectorization=false")
    gc.set_threshold(100_000)


def on_first_compile(callback: Callable[[], object]) -> None:
    """Call `callback` once, before the next compilation. It replaces one of the same name."""
    _COMPILE_LISTENER.callbacks[callback.__qualname__] = callback
