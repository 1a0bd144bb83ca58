"""A hash of everything that a kernel's machine code depends on.

numba validates a cached kernel against its own file only, although it inlines the kernels and
constants of other modules. This hash follows every global that the code refers to, so a change
anywhere recompiles exactly the kernels that it affects.
"""

import hashlib
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from treediff.jit.decorators import LazyKernel


def compute_fingerprint(function: FunctionType) -> str:
    """The hash of `function` and of all functions and constants reachable from it."""
    digest, pending, visited = hashlib.sha256(), [function], {function}
    while pending:
        description, callees = _describe_function(pending.pop())
        digest.update(description)
        pending += [callee for callee in callees if callee not in visited]
        visited.update(callees)
    return digest.hexdigest()


@cache
def _describe_function(function: FunctionType) -> tuple[bytes, tuple[FunctionType, ...]]:
    """The function's own code and constants, and the functions that it refers to."""
    parts: list[object] = [function.__module__, function.__qualname__, function.__defaults__]
    names: dict[str, None] = {}
    for code in _iter_code_objects(function.__code__):
        constants = [
            sorted(value) if isinstance(value, frozenset) else value
            for value in code.co_consts
            if not isinstance(value, CodeType | str) or value in _list_strings(function, code)
        ]
        parts += [code.co_code, code.co_names, code.co_varnames[: code.co_argcount], constants]
        names |= dict.fromkeys(code.co_names)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    callees: dict[FunctionType, None] = {}
    for value in values:  # grows by the attributes that are read from the package's own modules
        if isinstance(value, ModuleType) and _get_package(value) == _get_package(function):
            attributes = (vars(value)[name] for name in names if name in vars(value))
            values += [item for item in attributes if not isinstance(item, ModuleType)]
        elif callee := _unwrap_function(value):
            callees[callee] = None
            parts.append((callee.__qualname__, getattr(value, "allocates", None)))
        else:
            parts.append(_describe_constant(value))
    return repr(parts).encode(), tuple(callees)


def _list_strings(function: FunctionType, code: CodeType) -> list[str]:
    """The string constants of `code`, without the docstring."""
    is_docstring = code is function.__code__ and function.__doc__ is not None
    return [value for value in code.co_consts[is_docstring:] if isinstance(value, str)]


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _get_package(value: ModuleType | FunctionType) -> str:
    module_name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return module_name.partition(".")[0]


def _unwrap_function(value: Any) -> FunctionType | None:
    """The Python source function of a kernel or of a numba intrinsic."""
    function = value.function if isinstance(value, LazyKernel) else getattr(value, "_defn", value)
    return function if isinstance(function, FunctionType) else None


def _describe_constant(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.descr, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return _describe_constant(type(value)), [_describe_constant(item) for item in value]
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type):
        members = getattr(value, "_field_defaults", None), getattr(value, "__members__", None)
        return value.__module__, value.__qualname__, getattr(value, "_fields", None), members
    return value
