"""Low-level operations for use inside kernels."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from treediff.jit.decorators import nonallocating_kernel
from treediff.jit.types import Array


class _LazyIntrinsic:
    """A numba intrinsic that imports numba only when a kernel that calls it is compiled."""

    def __init__(self, definition: Callable[..., Any]) -> None:
        self._defn = definition  # numba's name for it, which the cache key follows

    @cached_property
    def _intrinsic(self) -> Any:
        from numba.extending import intrinsic

        return intrinsic(self._defn)

    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        function = self._intrinsic
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(function)

    def __call__(self, word: Any) -> int:
        """The interpreted form, for NUMBA_DISABLE_JIT."""
        return int(word).bit_count()


def _emit_popcount(_context: Any, word: Any) -> Any:
    import numba

    return numba.int64(word), lambda _c, builder, _s, args: builder.ctpop(args[0])


count_set_bits = _LazyIntrinsic(_emit_popcount)
"""Return the population count of a 64-bit word."""


@nonallocating_kernel
def copy_vector(source: Array, out: Array) -> None:
    """Assign `source` to the start of `out`. Slice assignment takes numba seconds to compile."""
    for index in range(len(source)):
        out[index] = source[index]


@nonallocating_kernel
def select_min(a: Any, b: Any) -> Any:
    """Return `min(a, b)` without NaN handling, so that it compiles to one vector instruction."""
    return a if a < b else b


@nonallocating_kernel
def select_max(a: Any, b: Any) -> Any:
    """Return `max(a, b)` without NaN handling."""
    return a if a > b else b
