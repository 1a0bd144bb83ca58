"""Loading saved programs and results, in the library and through `treediff render`."""

import json
import subprocess
import sys

import pytest

import treediff
from treediff import export
from treediff.errors import ProgramError
from treediff.export.loading import load, load_subject
from treediff.export.subjects import FramedProgram, Framing

TEXT_BY_LANGUAGE = {
    "csg2d": "(Circle 4 8 8)",
    "csg2d-fine": "(Rect 80 56 80 14 10 5)",
    "rainbow": "(Arrange h (Box red) (Ball blue))",
    "tinysvg": "(Ellipse 4 5 red blue 2 -2 -7)",
    "design": "(Design 30 20 mm (Place 15 10 3) (Fill #333333 (Circle 8 0 0)))",
}
FRAMED = FramedProgram(treediff.parse("(Circle 4 8 8)"), Framing(400, 240, 203, -13, 174))
FORMAT_1_SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="400" height="240"
viewBox="-149.33333 9.56322 294.25287 176.55172"><desc>csg2d: (Circle 4 8 8)</desc></svg>"""


@pytest.mark.parametrize("extension", [".txt", ".json", ".svg"])
@pytest.mark.parametrize(("dsl", "text"), TEXT_BY_LANGUAGE.items())
def test_saved_program_loads_in_its_language(dsl, text, extension, tmp_path):
    program = treediff.parse(text, dsl)
    treediff.save(program, path := tmp_path / f"program{extension}")
    assert load(path) == program


@pytest.mark.parametrize("extension", [".json", ".svg"])
def test_saved_result_keeps_its_framing(extension):
    assert load_subject(export.encode(FRAMED, extension).decode()) == FRAMED


def test_format_1_files_keep_their_framing():
    record = {"dsl": "csg2d", "program": "(Circle 4 8 8)", "size": [400, 240]}
    assert load_subject(json.dumps(record | {"frame": [203, -13, 174]})) == FRAMED
    assert load_subject(FORMAT_1_SVG) == FRAMED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("(Arrange h (Box red) (Ball 7))", "As rainbow: line 1, column 28"),
        ("absent.json", "neither a file nor a program"),
        ("{", "JSON is invalid"),
        ("[" * 100_000, "JSON is invalid"),
        ('{"input": "a.png", "error": "blank picture"}', "blank picture"),
        ('{"program": "(Circle 4 8 8)"}\n' * 2, "got 2 lines"),
        ('{"program": "(Circle 4 8 8)", "format": 9}', "format 9"),
        ('{"program": "(Circle 4 8 8)", "dsl": "language.py"}', "not installed"),
        ('{"program": "(Circle 4 8 8)", "size": [9, 9], "frame": [0, 0, 0]}', "frame are invalid"),
        ("<svg", "SVG is invalid"),
        ("<svg/>", "holds no program"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_content_reports_its_cause(content, message):
    with pytest.raises(ProgramError, match=message):
        load(content)


def test_render_creates_directories_and_reports_the_assumed_scale(cli, tmp_path):
    treediff.save(FRAMED, tmp_path / "result.json")
    status, _, errors = cli(
        "render", "result.json", "-o", "a/b/c.svg", "-o", "c.scad", "--thickness", 2
    )
    assert (status, "1 px is 1 mm" in errors) == (0, True)
    assert load_subject(tmp_path / "a/b/c.svg") == FRAMED
    assert "thickness = 2;" in (tmp_path / "c.scad").read_text()


def test_exports_do_not_import_numba():
    code = (
        "import sys; from treediff import export; from treediff.export.loading import load\n"
        f"for text in {list(TEXT_BY_LANGUAGE.values())}:\n"
        "    for suffix in '.svg .png .json .html'.split(): export.encode(load(text), suffix)\n"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
