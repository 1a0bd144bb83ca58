"""Reading back what `solve` and the exporters wrote: program text, JSON and SVG."""

import json
import math
import os
import re
import sys
from typing import Any
from xml.etree import ElementTree

from treediff.errors import ProgramError, UsageError
from treediff.export.json_record import FORMAT_VERSION
from treediff.export.subjects import FramedProgram, Framing, get_final_program, has_canvas
from treediff.languages.registry import ARRAY_LANGUAGES, Dsl, load_named_language
from treediff.program import Program, parse

MAX_FILE_CHARACTERS = 32_000_000
_MAX_PICTURE_SIDE = 1_000_000  # px
_ERROR_POSITION = re.compile(r"line (\d+), column (\d+)")

Source = str | os.PathLike[str]


def load(source: Source, dsl: Dsl | None = None) -> Program:
    """The program in `source`: text, JSON or SVG, a file of one of them, or "-" for standard input.

    Without `dsl`, the language is the one that `source` names, or else the first that accepts it.
    """
    return get_final_program(load_subject(source, dsl))


def load_subject(source: Source, dsl: Dsl | None = None) -> Program | FramedProgram:
    """Like `load`, but a saved result keeps its picture's size and its position in that."""
    content = read_source(source)
    if content.lstrip().startswith(("{", "[")):
        return _load_json(content, dsl)
    if content.lstrip().startswith("<"):
        return _load_svg(content, dsl)
    return parse(content, dsl) if dsl else parse_any_language(content)


def parse_any_language(text: str) -> Program:
    """Parse with the first bundled language that accepts `text`, beginning with csg2d."""
    if re.match(r"\s*\(\s*Design\b", text):
        return parse(text, "design")
    errors = {}
    for name in (*ARRAY_LANGUAGES, "design"):
        try:
            return parse(text, name)
        except ProgramError as error:
            errors[name] = error
    name = max(errors, key=lambda name: _get_error_position(errors[name]))
    raise ProgramError(f"no language accepts the program. As {name}: {errors[name]}")


def _get_error_position(error: ProgramError) -> tuple[float, ...]:
    """An error without a position reports a limit, and so follows every syntax error."""
    match = _ERROR_POSITION.match(str(error))
    return tuple(map(int, match.groups())) if match else (math.inf,)


def read_source(source: Source) -> str:
    """The content of the file `source`, of standard input for "-", or else `source` itself."""
    name = os.fspath(source)
    if name != "-" and not os.path.isfile(name):
        if isinstance(source, str) and name.lstrip().startswith(("(", "{", "[", "<")):
            return name
        raise ProgramError(f"{name[:80]!r} is neither a file nor a program, which starts with '('")
    try:
        path = sys.stdin.fileno() if name == "-" else name
        with open(path, encoding="utf-8-sig", closefd=name != "-") as file:
            content = file.read(MAX_FILE_CHARACTERS + 1)
    except UnicodeError:
        raise ProgramError(
            f"{name} is not UTF-8 text: give a program, or a .json or .svg that treediff wrote"
        ) from None
    if len(content) > MAX_FILE_CHARACTERS:
        raise ProgramError(f"{name} is longer than the limit of {MAX_FILE_CHARACTERS:,} characters")
    return content


def _parse_stored(text: str, stored_name: object, dsl: Dsl | None) -> Program:
    """A stored language name is only looked up, so a file cannot make a module run."""
    if dsl:
        return parse(text, dsl)
    if not isinstance(stored_name, str):
        return parse_any_language(text)
    try:
        language = load_named_language(stored_name.lower())
    except UsageError:
        raise ProgramError(
            f"the program's language {stored_name[:80]!r} is not installed: "
            "give the path of its .py file with --dsl"
        ) from None
    return parse(text, language)


def _attach_framing(program: Program, numbers: list[Any]) -> Program | FramedProgram:
    """`numbers` are the fields of `Framing`, as they were read."""
    is_valid = len(numbers) == len(Framing._fields) and all(
        isinstance(number, int | float) and abs(number) <= _MAX_PICTURE_SIDE for number in numbers
    )
    framing = Framing(*map(round, numbers)) if is_valid else None
    if not framing or min(framing[:2]) < 1 or (has_canvas(program) and framing.side < 1):
        raise ProgramError(f"the saved size and frame are invalid: {str(numbers)[:80]}")
    return FramedProgram(program, framing)


def _load_json(content: str, dsl: Dsl | None) -> Program | FramedProgram:
    content = content.strip()
    try:
        record, end = json.JSONDecoder().raw_decode(content)
    except (ValueError, RecursionError) as error:
        raise ProgramError(f"the JSON is invalid: {error}") from None
    if end < len(content):
        line_count = len(content.splitlines())
        raise ProgramError(f"expected one JSON record, got {line_count} lines: give one at a time")
    if isinstance(record, list) and record:
        record = record[-1]
    if not isinstance(record, dict) or not isinstance(record.get("program"), str):
        reason = record.get("error") if isinstance(record, dict) else None
        raise ProgramError('the JSON has no "program"' + (f": {reason}" if reason else ""))
    if (version := record.get("format", 1)) not in range(1, FORMAT_VERSION + 1):
        raise ProgramError(
            f"the JSON has format {version!r}, and this version reads up to {FORMAT_VERSION}"
        )
    program = _parse_stored(record["program"], record.get("dsl"), dsl)
    size, frame = record.get("size"), record.get("frame") if has_canvas(program) else [0, 0, 0]
    if not isinstance(size, list) or not isinstance(frame, list):
        return program
    return _attach_framing(program, size + frame)


def _load_svg(content: str, dsl: Dsl | None) -> Program | FramedProgram:
    try:
        root = ElementTree.fromstring(content.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise ProgramError(f"the SVG is invalid: {error}") from None
    if not (match := re.match(r"\s*(.+?): (\(.*)", root.findtext("{*}desc") or "", re.DOTALL)):
        raise ProgramError("the SVG holds no program in its <desc>: treediff did not write it")
    program = _parse_stored(match[2], match[1], dsl)
    if not has_canvas(program):
        return program
    # The canvas is offset by a group's translation, or by the view box in format 1.
    group = root.find("{*}g[@transform]")
    offset = re.match(
        r"translate\((\S+) (\S+)\)", "" if group is None else group.attrib["transform"]
    )
    try:
        width, height = float(root.attrib["width"]), float(root.attrib["height"])
        view_x, view_y, view_width, view_height = map(float, root.attrib["viewBox"].split())
        x, y = map(float, offset.groups()) if offset else (0, 0)
        scale = max(width, height) / max(view_width, view_height)
    except (KeyError, ValueError, ZeroDivisionError):
        raise ProgramError("the SVG needs a numeric width, height and viewBox") from None
    frame = [length * scale for length in (x - view_x, y - view_y, program.scene.width)]
    return _attach_framing(program, [width, height, *frame])
