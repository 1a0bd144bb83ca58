"""Creating the numba dispatcher of a kernel."""

from typing import Any

import numba

from treediff.jit.cache import KernelCache


def _widen_type(numba_type: Any) -> Any:
    """A literal, or an int16 from a program's row, is passed as an ordinary number."""
    return numba.int64 if numba_type == numba.int16 else numba.types.unliteral(numba_type)


def create_dispatcher(function: Any, *, allocates: bool) -> Any:
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)
    # numba would compile a kernel again for each literal that another kernel passes to it.
    get_call_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kwargs: get_call_template(
        tuple(map(_widen_type, args)), kwargs
    )
    return dispatcher
