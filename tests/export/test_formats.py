"""Exports of the paper's languages, read by other tools, and the rules for output paths."""

import errno
import io
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import resvg_py
from PIL import Image, ImageDraw

import treediff
from treediff import export
from treediff.errors import UsageError
from treediff.languages.painted_problem import SOLVED_ERROR

KEY = (
    "(- (+ (+ (Circle 24 34 50) (Rect 80 56 80 14 10 5)) (Triangle 90 60 120 64 100 100))"
    " (- (Ellipse 34 50 30 20 30) (Rect 34 50 8 40 0 0)))"
)
FLAT = "(+ (+ (Circle 30 64 64) (Ellipse 9 9 0 9 0)) (+ (Rect 9 9 0 9 0 3) (Circle 0 9 9)))"
SOLIDS = [
    treediff.parse(KEY, "csg2d-fine"),
    treediff.parse(FLAT, "csg2d-fine"),
    treediff.parse("(Rect 120 20 90 40 -25 99)", "csg2d-fine"),
    treediff.parse("(- (Circle 7 8 8) (- (Quad 8 8 9 9 H) (- (Circle 3 8 8) (Circle 1 8 8))))"),
    treediff.parse("(+ (- (Circle 6 8 8) (+ (Circle 3 6 8) (Circle 3 A 8))) (Circle 2 8 8))"),
]


def rasterize_svg(svg: str, **options) -> Image.Image:
    return Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_string=svg, **options))))


def get_opaque_mask(image: Image.Image) -> np.ndarray:
    return np.asarray(image.getchannel("A")) >= 128


def get_dark_mask(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L")) < 128


def compute_iou(a: np.ndarray, b: np.ndarray) -> float:
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(scope="module")
def ring_case():
    """A ring off the center of a picture that is not square, and its result."""
    picture = Image.new("L", (400, 240), 255)
    ImageDraw.Draw(picture).ellipse((220, 40, 360, 180), outline=0, width=40)
    return picture, treediff.solve(picture, "csg2d-fine", network=False, goal=0.97, time=60)


@pytest.mark.parametrize(
    "program", SOLIDS + [treediff.sample("csg2d", 8, seed=s) for s in range(4)]
)
def test_svg_matches_render_and_is_transparent(program):
    svg = export.encode(program, ".svg", 512).decode()
    assert (
        get_opaque_mask(rasterize_svg(svg)) != get_dark_mask(treediff.render(program, size=512))
    ).mean() < 0.001


def test_svg_has_no_masks_or_clip_paths():
    root = ElementTree.fromstring(export.encode(SOLIDS[4], ".svg"))
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags == {"svg", "desc", "g", "path", "circle"}


@pytest.mark.parametrize("dsl", ["rainbow", "tinysvg"])
def test_svg_paints_colors_on_white(dsl):
    for seed in range(10):
        program = treediff.sample(dsl, seed=seed)
        image = rasterize_svg(export.encode(program, ".svg").decode())
        error = (np.asarray(image.convert("RGB"), float) - treediff.render(program)) / 255
        assert get_opaque_mask(image).all()
        assert np.square(error).mean() < SOLVED_ERROR


def test_color_language_is_rejected_for_openscad(tmp_path):
    with pytest.raises(UsageError, match="rainbow paints in colours"):
        export.check_output(tmp_path / "a.scad", treediff.parse("(Box red)", "rainbow").language)


def test_result_overlays_its_picture(ring_case):
    picture, result = ring_case
    assert (
        compute_iou(
            get_opaque_mask(rasterize_svg(export.encode(result, ".svg").decode())),
            get_dark_mask(picture),
        )
        > 0.95
    )
    assert (
        compute_iou(
            get_dark_mask(Image.open(io.BytesIO(export.encode(result, ".png")))),
            get_dark_mask(picture),
        )
        > 0.95
    )
    assert Image.open(io.BytesIO(export.encode(result, ".png", 100))).size == (100, 60)


def test_result_is_cropped_to_its_canvas(ring_case):
    program = treediff.parse("(Circle 190 64 64)", "csg2d-fine")
    oversized_result = replace(ring_case[1], program=program)
    ink = get_opaque_mask(rasterize_svg(export.encode(oversized_result, ".svg").decode()))
    assert ink.sum() == pytest.approx(oversized_result.frame[2] ** 2, rel=0.01)


def run_openscad(source: Path, output: Path, *options: str) -> str:
    command = ["openscad", "--hardwarnings", *options, "-o", output, source]
    subprocess.run(command, check=True, capture_output=True)
    return output.read_text()


@pytest.mark.parametrize("program", SOLIDS)
def test_openscad_draws_the_program(program, tmp_path):
    treediff.save(program, tmp_path / "part.scad")
    flat = run_openscad(tmp_path / "part.scad", tmp_path / "flat.svg", "-D", "thickness=0")
    (path,) = ElementTree.fromstring(flat).iterfind("{*}path")
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 -128 128 128" width="512" height="512">'
        f'<path fill-rule="evenodd" d="{path.get("d")}"/></svg>'
    )
    assert (
        compute_iou(
            get_opaque_mask(rasterize_svg(svg)), get_dark_mask(treediff.render(program, size=512))
        )
        > 0.99
    )


def test_openscad_solid_follows_its_parameters(tmp_path):
    treediff.save(treediff.parse("(Circle 2 8 8)"), tmp_path / "part.scad")
    solid = run_openscad(tmp_path / "part.scad", tmp_path / "part.stl", "-D", "circle1_radius=30")
    points = [line.split()[1:] for line in solid.splitlines() if "vertex" in line]
    assert np.ptp(np.array(points, float), axis=0) == pytest.approx([60, 60, 10])


def test_json_and_text_round_trip(ring_case, tmp_path):
    result = ring_case[1]
    treediff.save(result, str(tmp_path / "A.JSON"))
    treediff.save(result, tmp_path / "a.Txt")
    record = json.loads((tmp_path / "A.JSON").read_text())
    assert record.items() >= result.summary().items()
    assert treediff.parse((tmp_path / "a.Txt").read_text(), result.dsl) == result.program
    circle_record = json.loads(export.encode(treediff.parse("(Circle 2 8 4)"), ".json"))
    assert circle_record["scene"] == {"shape": "circle", "x": 64, "y": 32, "radius": 16}


def test_list_exports_every_program_or_the_last():
    chain = SOLIDS[:3]
    assert Image.open(io.BytesIO(export.encode(chain, ".png", 50))).size == (3 * 52, 52)
    assert export.encode(chain, ".txt").decode().splitlines() == list(map(str, chain))
    assert len(json.loads(export.encode(chain, ".json"))) == 3
    assert export.encode(chain, ".svg") == export.encode(chain[-1], ".svg")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.bmp", "extension"),
        ("a", "extension"),
        ("file/a.svg", "not a directory"),
        ("directory.svg", "is a directory"),
        ("long" * 99 + ".svg", "too long"),
    ],
)
def test_invalid_output_path_reports_name_and_cause(name, cause, tmp_path):
    (tmp_path / "directory.svg").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match=cause) as raised:
        export.check_output(tmp_path / name)
    assert name in str(raised.value)


@pytest.mark.parametrize(
    ("subject", "size"), [(SOLIDS[0], 0), (SOLIDS[0], 10**6), ([], 9), (KEY, 9)]
)
def test_invalid_size_or_subject_is_rejected(subject, size, tmp_path):
    with pytest.raises(UsageError):
        treediff.save(subject, tmp_path / "a.png", size)
    assert not list(tmp_path.iterdir())


def test_failed_write_preserves_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "no space left")

    (old := tmp_path / "a.svg").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        treediff.save(SOLIDS[0], old)
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_save_preserves_symlink_and_mode(tmp_path):
    (real := tmp_path / "real.txt").touch(0o640)
    (link := tmp_path / "link.txt").symlink_to(real)
    treediff.save(SOLIDS[0], link)
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == (KEY + "\n", 0o640)


def test_importing_the_exporters_loads_no_format():
    code = "import sys, treediff.export; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "jinja2", "treediff.export.gif", "treediff.export.svg"} & set(loaded)
