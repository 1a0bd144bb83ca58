"""Checking an output path before any work is spent on its content."""

import os
from pathlib import Path

from treediff.atomic_write import get_temporary_path
from treediff.errors import UsageError


def check_writable(path: Path) -> None:
    """Raise UsageError unless `path` can be written, once its missing directories are created."""
    try:
        path = Path(os.path.realpath(path))
        existing_parent = next(parent for parent in path.parents if parent.exists())
        if not existing_parent.is_dir():
            raise UsageError(f"{existing_parent} is not a directory")
        if path.is_dir():
            raise UsageError("it is a directory")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError("the file is read-only")
        # Permissions do not reveal a read-only disk or an invalid name, but creating a file does.
        probe_directory = get_temporary_path(existing_parent)
        probe_directory.mkdir()
        try:
            (probe_path := probe_directory / path.name).touch()
            probe_path.unlink()
        finally:
            probe_directory.rmdir()
    except OSError as error:
        raise UsageError(error.strerror or str(error)) from None
