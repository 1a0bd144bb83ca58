"""Hand sketches come back as what was drawn."""

from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageDraw

import treediff
from treediff.geometry import Circle, Ngon, Primitive, Stroke, iter_nodes
from treediff.geometry.booleans import flatten_shape, list_rings
from treediff.geometry.queries import find_holes
from treediff.languages.design.parser import parse_design
from treediff.verification.boundaries import sample_ring

PLATE = "(Rect 300 250 480 320)"


def create_region(text):
    return flatten_shape(parse_design(text).layers[0].shape, 0.05)


def solve_sketch(text=None, *, gap=0.0, lines=(), start=None):
    """Draws the outline of `text` with a tremor, leaving out the fraction `gap` of each loop."""
    image = Image.new("L", (600, 500), 255)
    loops = [sample_ring(ring, 3) for ring in list_rings(create_region(text))] if text else []
    paths = [np.append(loop, loop[0])[int(gap * len(loop)) :] for loop in loops]
    for path in [*paths, *(np.linspace(*ends, 60) for ends in lines)]:
        path = path + 1.5 * np.sin(path.imag / 50) + 1.5j * np.sin(path.real / 60 + 1)
        ImageDraw.Draw(image).line([(p.real, p.imag) for p in path], 0, 3, joint="curve")
    return treediff.solve(image, input="sketch", network=False, time=60, start=start)


def list_primitive_names(result):
    return [type(node).__name__ for node in iter_nodes(result.scene) if isinstance(node, Primitive)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(Ellipse 300 250 400 360 20)", ["Circle"]),
        ("(Ellipse 300 250 440 220)", ["Ellipse"]),
        (PLATE, ["Rect"]),
        ("(Triangle 80 420 520 420 260 70)", ["Triangle"]),
        ("(- (Circle 200 300 250) (Circle 80 300 250))", ["Circle", "Circle"]),
    ],
)
@pytest.mark.parametrize("gap", [0, 0.04])
def test_named_shapes_are_recognized(text, expected, gap):
    result = solve_sketch(text, gap=gap)
    assert list_primitive_names(result) == expected
    assert result.solved


@pytest.mark.parametrize("count", [5, 6, 8])
def test_polygonal_hole_keeps_its_sides(count):
    result = solve_sketch(f"(- {PLATE} (Ngon {count} 300 250 110))")
    assert [node.count for node in iter_nodes(result.scene) if isinstance(node, Ngon)] == [count]


@pytest.mark.parametrize(
    "text",
    [
        f"(- {PLATE} (Rect 250 90 60 60))",
        f"(- {PLATE} (Rect 300 90 14 300))",
        f"(- {PLATE} (Ngon 4 540 90 70))",
        "(Polygon 60 400 540 400 450 120 150 120)",
    ],
    ids=["notch", "slit", "chamfer", "trapezoid"],
)
def test_drawn_features_are_kept(text):
    result = solve_sketch(text)
    actual = flatten_shape(result.scene.apply_placement().layers[0].shape)
    assert actual.symmetric_difference(create_region(text)).buffer(-3.5).is_empty
    assert result.solved


def test_small_holes_are_equal_circles():
    result = solve_sketch(f"(- {PLATE} (Mirror x 300 (Mirror y 250 (Circle 13 110 140))))")
    assert [hole.diameter for hole in find_holes(result.scene)] == pytest.approx([26] * 4, abs=3)
    assert sum(isinstance(node, Circle) for node in iter_nodes(result.scene)) == 1


def test_open_line_is_a_stroke_that_joins_two_parts():
    result = solve_sketch("(Mirror x 300 (Circle 70 120 250))", lines=[(190 + 250j, 410 + 250j)])
    assert any(isinstance(node, Stroke) for node in iter_nodes(result.scene))
    assert len(list_rings(flatten_shape(result.scene.layers[0].shape))) == 1


def test_ignored_mark_is_reported_missing():
    result = solve_sketch(PLATE, lines=[(250 + 250j, 350 + 250j)])
    assert list_primitive_names(result) == ["Rect"]
    assert (result.solved, [feature.kind for feature in result.missing]) == (False, ["stroke"])


def test_start_keeps_its_structure_and_gains_a_drawn_hole():
    start = "(Design 600 500 px (Fill #000000 (+ (Rect 200 250 280 310) (Rect 400 250 280 310))))"
    result = solve_sketch(f"(- {PLATE} (Circle 50 200 250))", start=start)
    assert list_primitive_names(result) == ["Rect", "Rect", "Circle"]
    assert result.solved


def test_circle_whose_ends_miss_each_other_is_a_circle():
    angles = np.linspace(0, 2 * np.pi, 80)
    radii = 180 + 36 * np.clip(angles - 5.6, 0, None) / 0.68
    points = 300 + 250j + radii * np.exp(1j * angles)
    assert list_primitive_names(solve_sketch(lines=pairwise(points))) == ["Circle"]
