"""What a measurement depends on: the code, the checkpoints and the hardware."""

import hashlib
import os
import platform
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import treediff
from treediff.resources import GRAMMARS

_PACKAGE = Path(treediff.__file__).parent


def hash_files(paths: Iterable[Path]) -> str:
    """Return the SHA-256 of the files' concatenated contents."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def hash_source() -> str:
    """Return a digest that changes with any of the package's modules and grammars."""
    return hash_files([*sorted(_PACKAGE.rglob("*.py")), *sorted(GRAMMARS.glob("*.lark"))])


def _get_commit() -> str | None:
    """Return None unless the package runs from its own clone."""
    if (_PACKAGE.parent / ".git").exists():
        command = "git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"
        with suppress(OSError, subprocess.CalledProcessError):
            return subprocess.check_output(command, cwd=_PACKAGE, text=True).strip()
    return None


def _get_processor_name() -> str:
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor() or platform.machine()


def collect_provenance(options: dict[str, Any], device: str = "cpu") -> dict[str, Any]:
    hardware = {"cpu": _get_processor_name(), "cores": os.cpu_count(), "system": platform.system()}
    if device.startswith("cuda"):
        import torch

        hardware["gpu"] = torch.cuda.get_device_name(device)
    return {
        "version": treediff.__version__,
        "commit": _get_commit(),
        "source_sha256": hash_source(),
        "python": platform.python_version(),
        "hardware": hardware,
        "options": options,
    }
