"""The regions that a sketch encloses, and its direct fit with one primitive for each contour."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import treediff
from treediff.languages.csg.enclosed_regions import find_enclosed_regions
from treediff.languages.registry import load_language
from treediff.rendering.bitmap import compute_edges, pack_bitmap, unpack_bitmap

ANGLES = np.linspace(0, 2 * np.pi, 120)


def create_loop(x, y, radius, part=1.0):
    points = np.c_[x + radius * np.cos(ANGLES), y + radius * np.sin(ANGLES)]
    return points[: round(part * len(points))].tolist()


def draw_strokes(*strokes, scale=1):
    picture = Image.new("L", (128 * scale, 128 * scale), 255)
    for stroke in strokes:
        ImageDraw.Draw(picture).line([(scale * x, scale * y) for x, y in stroke], 0, scale)
    return picture


def close_polygon(*corners):
    return [*corners, corners[0]]


def solve_for_heads(*strokes):
    result = treediff.solve(draw_strokes(*strokes, scale=3), "csg2d-fine", network=False, time=60)
    return [word.strip("(") for word in str(result.program).split() if word.startswith("(")]


def test_strokes_with_gaps_enclose_nested_regions():
    regions = find_enclosed_regions(
        np.asarray(draw_strokes(create_loop(64, 64, 52, 0.94), create_loop(64, 64, 20, 0.9))) == 0
    )
    assert [regions.depth[64, x] for x in (4, 28, 64)] == [0, 1, 2]
    assert [regions.ink[64, x] for x in (4, 28, 64)] == [False, True, False]


def test_interior_stroke_is_not_a_boundary():
    regions = find_enclosed_regions(
        np.asarray(draw_strokes(create_loop(64, 64, 52), [(12, 64), (116, 64)])) == 0
    )
    assert regions.ink[40, 64] and regions.ink[90, 64]
    assert not regions.boundary_strokes[64, 20:108].any()


def test_clipped_drawing_has_no_certain_pixels():
    assert not find_enclosed_regions(
        np.asarray(draw_strokes(create_loop(0, 64, 52))) == 0
    ).certain.any()


NOISY_LOOP = create_loop(64, 64, 50 + 2 * np.sin(3 * ANGLES) + np.cos(4 * ANGLES))


@pytest.mark.parametrize(
    ("strokes", "expected"),
    [
        ([NOISY_LOOP], ["Circle"]),
        ([NOISY_LOOP, create_loop(62, 66, 18)], ["-", "Circle", "Circle"]),
        (
            [close_polygon((14, 30), (112, 26), (116, 96), (10, 90)), [(116, 96), (126, 97)]],
            ["Rect"],
        ),
        ([close_polygon((60, 10), (91, 56), (116, 108), (64, 111), (12, 106))], ["Triangle"]),
    ],
    ids=range(4),
)
def test_noisy_stroke_is_one_primitive(strokes, expected):
    assert solve_for_heads(*strokes) == expected


@pytest.mark.parametrize(
    "stroke",
    [
        close_polygon(*np.array(create_loop(64, 64, 52))[::20].tolist()),
        close_polygon(
            (10, 30), (56, 30), (56, 44), (72, 44), (72, 30), (118, 30), (118, 98), (10, 98)
        ),
    ],
    ids=["hexagon", "notch"],
)
def test_corners_and_notches_are_kept(stroke):
    assert len(solve_for_heads(stroke)) > 1


@pytest.mark.parametrize(
    ("expected", "fitted"),
    [
        ("(Circle 30 64 64)", "(Ellipse 64.25 63.75 60.5 59.5 20)"),
        ("(Rect 64 64 80 40 0 0)", "(Rect 64.25 64 80.25 39.75 0.5 1)"),
        (
            "(+ (Rect 64 58 100 16 -10 0) (Rect 96 68 14 32 -10 0))",
            "(+ (Rect 64 58 100 16 -10 0) (Rect 96 68 14 32 -7 0))",
        ),
    ],
    ids=["circle", "upright", "parallel"],
)
def test_snapping_recovers_round_numbers(expected, fitted):
    language = load_language("csg2d-fine")
    outline = compute_edges(pack_bitmap(language.render_mask(language.parse_program(expected))))
    problem = language.create_problem(unpack_bitmap(outline) * np.uint8(255), "sketch")
    assert (
        language.format_program(problem.refiner.polish_program(language.parse_program(fitted)))
        == expected
    )


def test_fully_rounded_square_snaps_to_circle():
    language = load_language("csg2d-fine")
    rounded = language.parse_program("(Rect 62 64 105 105 0 52)")
    problem = language.create_problem(language.render_mask(rounded, 256) * np.uint8(255), "solid")
    assert language.format_program(problem.refiner.polish_program(rounded)).startswith("(Circle")
