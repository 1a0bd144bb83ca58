"""End to end with the bundled weights, through the library."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from support import ROOT

import treediff
from treediff.errors import PictureError, UsageError
from treediff.geometry.queries import compute_bounds, find_holes

CSG = "(- (+ (- (Quad 8 8 A 8 G) (Circle 3 4 5)) (Quad C 4 3 7 H)) (Circle 2 9 A))"
SVG = "(Arrange h (Ellipse 5 7 red blue 4 -2 +1) (Rectangle 6 3 yellow none 0 +3 -4) 5)"
RAINBOW = "(Arrange h (Arrange v (Box red) (Ball blue)) (Arrange h (Ball green) (Box black)))"
PLATE = "(- (Rect 64 64 100 60 0 0) (Circle 16 44 64))"


GASKET_PATH = ROOT / "examples/gasket.jpg"


@pytest.fixture(scope="module")
def solver():
    return treediff.Solver()


@pytest.mark.parametrize(("dsl", "text"), [("csg2d", CSG), ("tinysvg", SVG), ("rainbow", RAINBOW)])
def test_network_alone_solves_and_repeats(dsl, text):
    picture, solver = treediff.render(text, dsl), treediff.Solver(dsl)
    first, second = (solver.solve(picture, refine=False, nodes=5000, seed=1) for _ in range(2))
    assert first.solved
    assert {step.kind for step in first.trace} <= {"start", "edit", "simplify"}
    assert (first.program, first.nodes) == (second.program, second.nodes)


@pytest.mark.parametrize(("dsl", "text"), [("tinysvg", SVG), ("rainbow", RAINBOW)])
def test_screenshot_with_shifted_colors_gets_nearest_program(dsl, text):
    stream = io.BytesIO()
    picture = treediff.render(text, dsl, size=640)
    picture.point(lambda value: 12 + value * 0.94).save(stream, "JPEG", quality=85)
    result = treediff.solve(stream.getvalue(), dsl, nodes=600)
    assert 0.6 < result.score < 1
    assert not result.solved
    actual, expected = treediff.render(result.program), treediff.render(text, dsl)
    assert abs(np.asarray(actual, int) - expected).mean() < 0.5


@pytest.mark.parametrize("sketch", [False, True])
def test_csg2d_fine_finds_plate_with_hole(sketch):
    picture = treediff.render(PLATE, "csg2d-fine", size=400, sketch=sketch, seed=2)
    result = treediff.solve(picture, "csg2d-fine", nodes=2000)
    plate, hole = result.program.tree.children
    assert result.drawing.kind == ("sketch" if sketch else "solid")
    assert (result.program.tree.head, plate.head, plate.values[4]) == ("-", "Rect", 0)
    assert hole.head in (("Circle", "Ellipse") if sketch else ("Circle",))


def test_high_score_with_missing_hole_is_not_solved():
    text = "(- (Rect 64 64 110 90 0 0) (Circle 1.5 44 64))"
    picture = treediff.render(text, "csg2d-fine", size=600)
    result = treediff.solve(picture, "csg2d-fine", nodes=200, max_primitives=1, goal=0.9)
    assert result.score > 0.99
    assert (result.solved, [feature.kind for feature in result.missing]) == (False, ["hole"])
    assert result.nodes >= 200  # the goal did not stop the search


def test_scan_gives_dimensioned_model(solver):
    intermediate_results = []
    result = solver.solve(GASKET_PATH, time=60, improved=intermediate_results.append)
    assert (result.dsl, result.kind, result.unit, result.solved) == ("design", "solid", "mm", True)
    assert tuple(compute_bounds(result.scene)) == pytest.approx((-45, -30, 45, 30))
    diameters = [hole.diameter or 0 for hole in find_holes(result.scene)]
    assert sorted(diameters) == [0, 0, *[5] * 6, 30]
    assert "(Ring 6 0 0 (Circle 2.5 24 0))" in str(result.program)
    assert result.max_error < 0.1
    assert [stage.name for stage in result.stages] == ["fit", "decompose", "rewrite", "snap"]
    assert all(other.found_hole_count == 9 for other in intermediate_results)


def test_stopping_at_once_loses_no_hole(solver):
    result = solver.solve(GASKET_PATH, stopped=lambda: True)
    assert (result.solved, len(find_holes(result.scene))) == (True, 9)


def test_max_primitives_drops_the_smallest_and_says_so(solver):
    result = solver.solve(GASKET_PATH, max_primitives=3, time=60)
    assert (result.primitives, result.solved) == (3, False)
    assert [feature.kind for feature in result.missing] == ["hole"] * 6


def test_start_chooses_the_language(solver):
    picture = treediff.render(PLATE, "csg2d-fine")
    assert solver.solve(picture, start=PLATE, nodes=10).dsl == "csg2d-fine"


def test_scale_needs_the_design_language():
    with pytest.raises(UsageError, match="width 90mm needs the design language"):
        treediff.solve(GASKET_PATH, "csg2d-fine", width="90mm")


def test_example_sketch_is_a_short_program(solver):
    result = solver.solve(ROOT / "examples/sketch.jpg", nodes=60)
    assert (result.kind, result.solved, result.found_hole_count) == ("sketch", True, 1)
    assert result.primitives <= 5


def test_photograph_of_noise_is_a_poor_match(solver):
    noise = np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8)
    result = solver.solve(Image.fromarray(noise).resize((640, 480), Image.Resampling.BICUBIC))
    assert (result.kind, result.poor, result.solved) == ("photograph", True, False)
    assert result.notes


def test_solve_many_keeps_order_and_errors(solver):
    sources = [GASKET_PATH, b"not a picture", ROOT / "examples/logo.png"]
    part, error, logo = solver.solve_many(sources, workers=2, time=60)
    assert isinstance(error, PictureError)
    assert [(part.kind, part.solved), (logo.kind, logo.solved)] == [
        ("solid", True),
        ("artwork", True),
    ]


@pytest.mark.parametrize(
    ("image_format", "options"),
    [("HEIF", {"quality": 80}), ("HEIF", {"quality": 95}), ("WEBP", {"lossless": True})],
)
def test_logo_at_high_quality_gives_about_the_primitives_of_the_original(image_format, options):
    pillow_heif.register_heif_opener()
    logo, stream = Image.open(ROOT / "examples/logo.png"), io.BytesIO()
    page = Image.alpha_composite(Image.new("RGBA", logo.size, "white"), logo).convert("RGB")
    page.save(stream, image_format, **options)
    result = treediff.solve(stream.getvalue(), time=60)
    assert result.solved and result.primitives <= treediff.solve(page, time=60).primitives + 2
