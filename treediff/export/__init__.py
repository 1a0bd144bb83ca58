"""Saving scenes, programs and results as files. The extension chooses the format."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from treediff.atomic_write import write_atomic
from treediff.errors import UsageError
from treediff.export.formats import FORMATS, ExportOptions, check_thickness, get_format
from treediff.export.output_paths import check_writable
from treediff.export.subjects import Subject, get_final_program
from treediff.languages.protocols import Language
from treediff.program import check_size

__all__ = [
    "FORMATS", "check_output", "check_size", "check_thickness", "describe_assumed_scale", "encode",
    "save",
]  # fmt: skip


def check_output(path: str | os.PathLike[str], language: Language[Any] | None = None) -> None:
    """Raise UsageError if a program of `language` cannot be saved at `path`. Nothing is created."""
    try:
        get_format(Path(path).suffix, language)
        check_writable(Path(path))
    except UsageError as error:
        raise UsageError(f"cannot save {os.fspath(path)}: {error}") from None


def describe_assumed_scale(subject: Subject, paths: Iterable[str | os.PathLike[str]]) -> str | None:
    """A notice for the user, if any of `paths` is a solid format and `subject` has no scale."""
    names = [Path(path).name for path in paths if get_format(Path(path).suffix).is_solid]
    if not names or get_final_program(subject).scene.unit == "mm":
        return None
    return (
        f"{', '.join(names)}: the size is unknown, so 1 px is 1 mm; "
        "solve with --width, --height, --dpi or --sheet for the real size"
    )


def encode(
    subject: Subject, extension: str, size: int | None = None, *, thickness: float | None = None
) -> bytes:
    """The content that `save` would write to a file with `extension`, such as ".svg"."""
    file_format = get_format(extension, get_final_program(subject).language)
    content = file_format.encode(subject, ExportOptions(size=size, thickness=thickness))
    # The name of a result's input may hold bytes that are not UTF-8.
    return content.encode(errors="replace") if isinstance(content, str) else content


def save(
    subject: Subject,
    path: str | os.PathLike[str],
    size: int | None = None,
    *,
    thickness: float | None = None,
) -> None:
    """Save a scene, a program, a result, or a list of programs that each follow from the last.

    `size` is the pixels on the longer side of a PNG or an SVG, or of each panel of a GIF.
    `thickness` is the millimeters by which STL and OpenSCAD extrude. Directories are created.
    """
    check_output(path, get_final_program(subject).language)
    write_atomic(path, encode(subject, Path(path).suffix, size, thickness=thickness))
