"""The on-disk cache of compiled kernels: one checksummed entry for each kernel and signature."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

from treediff.jit.fingerprint import compute_fingerprint

_ENTRY_SUFFIXES = ".nbi", ".1.nbc"  # numba's index file and its only data file


def get_cache_directory() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("treediff")) / "kernels"


def _describe_type(numba_type: Any) -> object:
    """The name of a named tuple's type omits its fields, although the code depends on them."""
    members = [_describe_type(member) for member in getattr(numba_type, "types", ())]
    tuple_class = getattr(numba_type, "instance_class", None)
    return str(numba_type), repr(tuple_class), getattr(tuple_class, "_fields", None), members


class KernelCache(NullCache):
    """Takes the place of a dispatcher's cache. A missing or damaged entry is compiled again."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self.function, self.options = function, options

    @cached_property
    def _fingerprint(self) -> str:
        return compute_fingerprint(self.function)

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version_info[:2], numba.__version__, np.__version__
        settings = self.options, os.environ.get("NUMBA_BOUNDSCHECK"), codegen.magic_tuple()
        key = self._fingerprint, list(map(_describe_type, signature)), versions, settings
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return get_cache_directory() / f"{self.function.__name__}-{digest}"

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        path = self._get_entry_path(sig, target_context.codegen())
        with suppress(OSError):
            if path.with_suffix(".sha256").read_bytes() == _compute_checksum(path):
                # A cached kernel needs only the runtime, and not the compiler's slow registries.
                rtsys.initialize(target_context)
                if payload := _open_entry(path).load(None):
                    return CompileResult._rebuild(target_context, *payload)
        # The compiler imports scipy.linalg.cython_blas, which locks that module before its package.
        # That deadlocks with a thread that imports the package, unless the package is loaded first.
        import_module("scipy.linalg")
        target_context.refresh()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        path = self._get_entry_path(sig, cres.codegen)
        with suppress(OSError):  # with a read-only or full disk, kernels are compiled in each run
            path.parent.mkdir(parents=True, exist_ok=True)
            entry = _open_entry(path)
            entry.flush()
            entry.save(None, cres._reduce())
            path.with_suffix(".sha256").write_bytes(_compute_checksum(path))


def _open_entry(path: Path) -> IndexDataCacheFile:
    return IndexDataCacheFile(str(path.parent), path.name, source_stamp=None)


def _compute_checksum(path: Path) -> bytes:
    content = b"".join(path.with_suffix(suffix).read_bytes() for suffix in _ENTRY_SUFFIXES)
    return hashlib.sha256(content).hexdigest().encode()
