"""Decorators that compile a function with numba on first use. Importing them loads no numba."""

import functools
import os
from collections.abc import Callable
from typing import Any, cast


class LazyKernel:
    """Creates its numba dispatcher when Python first calls it or another kernel is compiled."""

    def __init__(self, function: Callable[..., Any], *, allocates: bool) -> None:
        functools.update_wrapper(self, function)
        self.function, self.allocates = function, allocates

    @functools.cached_property
    def dispatcher(self) -> Any:
        from treediff.jit.dispatch import create_dispatcher

        return create_dispatcher(self.function, allocates=self.allocates)

    @property
    def _numba_type_(self) -> Any:
        """The hook by which numba types a global that a kernel refers to."""
        return self.dispatcher._numba_type_

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.dispatcher(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.function.__qualname__


def _wrap_function[Function: Callable[..., Any]](
    function: Function, *, allocates: bool
) -> Function:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        return function
    return cast(Function, LazyKernel(function, allocates=allocates))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use. Kernels are serial and release the GIL, so threads and forks work."""
    return _wrap_function(function, allocates=True)


def nonallocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, compiled without reference counting."""
    return _wrap_function(function, allocates=False)
