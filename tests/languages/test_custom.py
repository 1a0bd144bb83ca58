"""User languages."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import numpy as np
import pytest
from support import REPEAT, ROOT

import treediff
from treediff.errors import GrammarError, ProgramError, UsageError
from treediff.languages.registry import load_language
from treediff.rendering.scene_raster import rasterize_scene

DOT = "(Dot 4 4 red)"
IMPORTS = "from treediff.shapes import *\nSIDE = 64\n"


@pytest.fixture
def create_language(tmp_path):
    """Return a function that loads the example grammar with a module of the given code."""

    def load_module(code):
        shutil.copy(ROOT / "examples/repeat/repeat.lark", tmp_path / "custom.lark")
        (tmp_path / "custom.py").write_text(code)
        return load_language(tmp_path / "custom.py")

    return load_module


def test_loop_draws_several_shapes():
    image = treediff.render("(Repeat 3 right (Tile 12 20 blue))", REPEAT)
    assert [image.getpixel((x, 20)) for x in (12, 20, 28)] == [(0, 0, 255)] * 3
    assert [image.getpixel((x, 20)) for x in (4, 16, 36)] == [(255, 255, 255)] * 3


def test_nested_loops_past_the_limit_are_refused():
    with pytest.raises(ProgramError, match="limit of 2,000 shapes"):
        treediff.parse("(Repeat 4 down " * 40 + DOT + ")" * 40, REPEAT)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "must define draw"),
        ("1 +", "cannot be imported"),
        ("draw = lambda *_: 3", "list of shapes"),
        ("draw = print\nMATCH_THRESHOLD = 2", "MATCH_THRESHOLD must be .* got 2"),
        (IMPORTS + "draw = lambda *_: [path([(1, 2)])]", "at least 2 points"),
        (IMPORTS + "draw = lambda *_: [ellipse(1, 2, 3, 4, 'teal')]", "got 'teal'"),
    ],
)
def test_invalid_module_is_reported(create_language, code, message):
    with pytest.raises(GrammarError, match=message):
        create_language(code).parse_program(DOT)


def test_field_that_the_network_cannot_predict_is_refused(tmp_path):
    grammar = (ROOT / "examples/repeat/repeat.lark").read_text().replace("4, 1]", "4, 1e-5]")
    (tmp_path / "wide.lark").write_text(grammar)
    shutil.copy(REPEAT, tmp_path / "wide.py")
    with pytest.raises(GrammarError, match="field times has 200,001 values"):
        load_language(tmp_path / "wide.py")


def test_entry_point_registers_a_language(tmp_path, monkeypatch):
    metadata_directory = tmp_path / "dots-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: dots\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[treediff.languages]\ndots = repeat\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples/repeat")
    assert treediff.sample("dots", 3, seed=0).primitives == 3
    with pytest.raises(UsageError, match="tinysvg, dots"):
        treediff.sample("spots")


def test_module_with_dataclass_works_in_a_spawned_process(create_language):
    language = create_language(
        f"import dataclasses\n{IMPORTS}@dataclasses.dataclass\nclass Style:\n    size: 'int' = 6\n"
        "draw = lambda *_: [ellipse(9, 9, Style().size, 4)]"
    )
    program = language.parse_program(DOT)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        scene = pool.submit(methodcaller("lower_program", program), language).result()
    assert scene == language.lower_program(program)


@pytest.mark.parametrize(
    ("shape", "inside", "outside", "area"),
    [
        ("line((10, 10), (50, 40), width=4)", (30, 25), (30, 30), 200 + 4 * np.pi),
        ("line((32, 32), (62, 32), width=2).rotated(90, 32, 32)", (32, 50), (50, 32), 60 + np.pi),
        ("rectangle(42, 32, 20, 4).rotated(-90, 32, 32)", (32, 14), (42, 32), 80),
        (
            "triangle((0, 0), (20, 0), (0, 10)).rotated(90, 0, 0).moved(30, 9)",
            (28, 22), (32, 12), 100,
        ),
        (
            "path([(8, 8), (56, 8), (56, 56), (32, 20), (8, 56)], 'black', stroke='none')",
            (32, 14), (32, 40), 48 * 48 - 24 * 36,
        ),
        ("path([(8, 8), (40, 8), (40, 40), (8, 40)], line=2, closed=True)", (8, 20), (20, 20), 255),
    ],
    ids=["line", "rotated line", "rotated rectangle", "rotated triangle", "concave", "closed"],
)  # fmt: skip
def test_lines_paths_and_rotation_render_and_export(create_language, shape, inside, outside, area):
    language = create_language(f"{IMPORTS}draw = lambda *_: [{shape}]")
    program = language.parse_program(DOT)
    rendered = np.asarray(language.render_image(program))[..., 0]
    exported = rasterize_scene(language.lower_program(program), 64, 64)[..., 0]
    for image in (rendered, exported):
        assert (image[inside[::-1]], image[outside[::-1]]) == (0, 255)
        assert (1 - image / 255).sum() == pytest.approx(area, rel=0.03)
    assert rendered[exported == 0].max() < 96  # no seam between the triangles of a fill


@pytest.mark.parametrize(("setting", "is_solved"), [("", True), ("MATCH_THRESHOLD = 1e-6", False)])
def test_match_threshold_decides_solved(create_language, setting, is_solved):
    language = create_language(f"{IMPORTS}{setting}\ndraw = lambda *_: [rectangle(9, 9, 6, 6)]")
    program = language.parse_program(DOT)
    pixels = np.array(language.render_image(program))
    pixels[40, 40] = 128
    objective = language.create_problem(pixels, "colour").objective
    assert objective.evaluate_program(program).solved == is_solved
