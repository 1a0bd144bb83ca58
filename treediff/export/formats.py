"""The table of file formats. Encoders import their modules when called, for a short start-up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from treediff.errors import UsageError
from treediff.export.subjects import Subject, create_model_scene, get_final_program, list_programs
from treediff.languages.protocols import Language
from treediff.program import check_size

DEFAULT_THICKNESS, MAX_THICKNESS = 10, 1_000_000  # mm


def check_thickness(thickness: float | None) -> None:
    if thickness is not None and not 0 < thickness <= MAX_THICKNESS:
        raise UsageError(
            f"thickness must be greater than 0 and at most {MAX_THICKNESS:,} mm, got {thickness:g}"
        )


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    size: int | None = None  # px
    thickness: float | None = None  # mm

    def __post_init__(self) -> None:
        check_size(self.size)
        check_thickness(self.thickness)


class Format(NamedTuple):
    encode: Callable[[Subject, ExportOptions], str | bytes]
    is_solid: bool = False  # whether it holds material in millimeters, and no colors


def _encode_svg(subject: Subject, options: ExportOptions) -> str:
    from treediff.export.svg import encode_svg

    return encode_svg(subject, options.size)


def _encode_png(subject: Subject, options: ExportOptions) -> bytes:
    from treediff.export.png import encode_png

    return encode_png(subject, options.size)


def _encode_dxf(subject: Subject, _options: ExportOptions) -> str:
    from treediff.export.dxf import format_dxf

    return format_dxf(create_model_scene(get_final_program(subject)))


def _encode_stl(subject: Subject, options: ExportOptions) -> bytes:
    from treediff.export.stl import encode_stl

    scene = create_model_scene(get_final_program(subject))
    return encode_stl(scene, options.thickness or DEFAULT_THICKNESS)


def _encode_scad(subject: Subject, options: ExportOptions) -> str:
    from treediff.export.scad import format_scad

    program, thickness = get_final_program(subject), options.thickness or DEFAULT_THICKNESS
    return format_scad(create_model_scene(program), thickness, f"{program.dsl}: {program}")


def _encode_json(subject: Subject, _options: ExportOptions) -> str:
    from treediff.export.json_record import encode_json

    return encode_json(subject)


def _encode_text(subject: Subject, _options: ExportOptions) -> str:
    return "".join(f"{program}\n" for program in list_programs(subject))


def _encode_gif(subject: Subject, options: ExportOptions) -> bytes:
    from treediff.export.gif import encode_gif

    return encode_gif(subject, options.size)


def _encode_html(subject: Subject, _options: ExportOptions) -> str:
    from treediff.export.trace_page import format_trace_page

    return format_trace_page(subject)


FORMATS = {
    ".svg": Format(_encode_svg),
    ".png": Format(_encode_png),
    ".dxf": Format(_encode_dxf, is_solid=True),
    ".stl": Format(_encode_stl, is_solid=True),
    ".scad": Format(_encode_scad, is_solid=True),
    ".json": Format(_encode_json),
    ".txt": Format(_encode_text),
    ".gif": Format(_encode_gif),
    ".html": Format(_encode_html),
}


def get_format(extension: str, language: Language[Any] | None = None) -> Format:
    """Raise UsageError if `extension` is unknown, or cannot hold a program of `language`."""
    if (file_format := FORMATS.get(extension.lower())) is None:
        raise UsageError(f"the extension must be one of {' '.join(FORMATS)}, got {extension!r}")
    if file_format.is_solid and language and getattr(language, "colored", False):
        raise UsageError(
            f"{extension.lower()} holds solids, and {language.name} paints in colours: use .svg"
        )
    return file_format
