"""The compiled rasterizers, against reference implementations and known pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import treediff
from treediff.jit.random import create_rng
from treediff.languages.csg import rasterizer
from treediff.languages.registry import load_language
from treediff.rendering import bitmap
from treediff.rendering.color_raster import paint_shapes, repaint_box, unpack_canvas
from treediff.rendering.shape_rows import ELLIPSE, Shape
from treediff.rendering.signed_distance import compute_distances

seeds = st.integers(0, 2**32)
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def compute_reference_mask(node, z):
    """`z` holds the pixels' centres as complex numbers."""
    if node.children:
        first, second = (compute_reference_mask(child, z) for child in node.children)
        return first | second if node.head == "+" else first & ~second
    values = node.values
    if node.head == "Circle":
        return abs(z - complex(*values[1:])) < values[0]
    if node.head == "Triangle":
        corners = [complex(*values[i : i + 2]) for i in (0, 2, 4)]
        turns = [((z - corners[i]) * np.conj(corners[i - 1] - corners[i])).imag for i in range(3)]
        return abs(np.sign(turns).sum(0)) == 3
    local = (z - complex(*values[:2])) * np.exp(-1j * np.radians(values[4]))
    u, v, a, b = abs(local.real), abs(local.imag), values[2] / 2, values[3] / 2
    if node.head == "Ellipse":
        return np.hypot(u * b, v * a) < a * b
    r = min(values[5], a, b) if node.head == "Rect" else 0
    in_corner = (u > a - r) & (v > b - r) & (np.hypot(u - a + r, v - b + r) > r)
    return (u < a) & (v < b) & ~in_corner


@pytest.mark.parametrize("dsl", ["csg2d", "csg2d-fine"])
@given(seed=seeds, side=st.sampled_from([128, 128, 70, 200]))
def test_csg_matches_reference_mask(dsl, seed, side):
    """A pixel whose center is within 0.002 px of an edge may fall on either side."""
    program = treediff.sample(dsl, (1, 10), seed=seed)
    centers = (np.arange(side) + 0.5) * 128 / side
    actual, points = (
        program.language.render_mask(program.rows, side),
        centers + 1j * centers[:, None],
    )
    offsets = 0, 0.002, -0.002, 0.002j, -0.002j
    matches = [compute_reference_mask(program.tree, points + d) == actual for d in offsets]
    assert np.any(matches, 0).all()


@pytest.mark.parametrize(
    ("text", "area"),
    [
        ("(Rect 64 64 11 7 0 0)", 10 * 6),  # centres on an edge are outside
        ("(Triangle 0 0 10 0 0 10.25)", 55),
        ("(Triangle 0 0 5 5 9 9)", 0),
        ("(Rect 64 64 0 50 30 0)", 0),
        ("(Circle 192 64 64)", 128 * 128),
    ],
)
def test_exact_areas(text, area):
    assert (np.asarray(treediff.render(text, "csg2d-fine")) == 0).sum() == area


def test_flattening_applies_operators_in_text_order():
    a, b, c = "(Circle 6 8 8)", "(Circle 4 8 8)", "(Circle 2 8 8)"
    program = treediff.parse(f"(- {a} (+ {b} {c}))")
    assert treediff.render(program).getpixel((64, 64)) == 255
    assert (
        program.language.format_program(program.language.flatten_program(program.rows))
        == f"(+ (- {a} {b}) {c})"
    )


@given(seeds, st.sampled_from([5, 64, 100, 128, 130]))
def test_edges_and_dilation_match_scipy(seed, side):
    mask = np.random.default_rng(seed).random((side, side)) < 0.05
    packed, out = bitmap.pack_bitmap(mask), bitmap.pack_bitmap(mask)
    bitmap.dilate_once(packed, out)
    assert np.array_equal(bitmap.unpack_bitmap(out), ndimage.binary_dilation(mask))
    bitmap.mark_edges(packed, out)
    assert np.array_equal(
        bitmap.unpack_bitmap(out), ndimage.binary_dilation(mask) & ndimage.binary_dilation(~mask)
    )
    assert bitmap.count_common(out, out) == bitmap.unpack_bitmap(out).sum()


@given(seeds)
def test_removing_leaf_flips_exactly_its_influence(seed):
    language = load_language("csg2d")
    program = language.sample_program(create_rng(seed), 2, 8)
    buffers = rasterizer.render_nodes(language.codec, program, 128)
    for leaf in language.compute_shapes(program)[:, -1].astype(int):
        expected = buffers.ink[0] ^ buffers.ink[leaf] & buffers.influence[leaf]
        assert np.array_equal(
            language.render_mask(rasterizer.remove_leaf(program, leaf)),
            bitmap.unpack_bitmap(expected),
        )
    assert np.array_equal(
        language.render_mask(language.normalize_program(program)), language.render_mask(program)
    )


@given(st.integers(1, 9), st.integers(1, 9))
def test_ellipse_distances_match_dense_outline(width, height):
    points = np.random.default_rng(0).uniform(-30, 30, (2, 200)).astype(np.float32)
    turns = np.linspace(0, 2 * np.pi, 20000)[:, None]
    expected = np.hypot(
        3 * width * np.cos(turns) - points[0], 3 * height * np.sin(turns) - points[1]
    ).min(0)
    compute_distances(Shape(ELLIPSE, 0, 0, 6 * width, 6 * height).to_row(), *points)
    assert abs(abs(points[0]) - expected)[expected < 3].max(initial=0) < 0.03


def test_ellipses_are_anti_aliased_by_area():
    image = np.asarray(treediff.render("(Ellipse 7 4 black none 0 +0 +0)", "tinysvg"))[..., 0]
    along = (np.arange(224 * 8) + 0.5) / 8 - 112
    outside = np.hypot(along / 21, along[:, None] / 12) > 1
    assert abs(image - 255 * outside.reshape(224, 8, 224, 8).mean((1, 3))).max() < 24


def test_rectangle_has_hard_edges_and_centered_stroke():
    expected = Image.new("RGB", (224, 224), WHITE)
    expected.paste(BLUE, (111, 96, 125, 116))
    expected.paste(RED, (113, 98, 123, 114))
    assert (
        treediff.render("(Rectangle 2 3 red blue 4 +1 -1)", "tinysvg").tobytes()
        == expected.tobytes()
    )


def test_hairline_includes_both_end_pixels():
    rows, columns = np.nonzero(
        np.asarray(treediff.render("(Rectangle 2 0 none blue 0 +0 +0)", "tinysvg"))[..., 0] == 0
    )
    assert (set(rows), set(columns)) == ({112}, set(range(106, 119)))


def test_layout_centers_boxes_and_accumulates_moves():
    blank, dot = "(Rectangle 4 6 none none 0 +0 +0)", "(Ellipse 2 2 red none 0 +1 +0)"
    program = treediff.parse(f"(Move (Arrange h {blank} (Move {dot} +0 -2) 3) +1 +1)", "tinysvg")
    assert program.language.compute_shapes(program.rows)[:, 1:3].tolist() == [
        [110.5, 118],
        [137.5, 106],
    ]
    rainbow = treediff.render(
        "(Arrange v (Box red) (Arrange h (Ball blue) (Box white)))", "rainbow"
    )
    assert [rainbow.getpixel(at) for at in ((27, 21), (26, 21), (26, 38), (38, 38))] == [
        RED,
        WHITE,
        BLUE,
        WHITE,
    ]


@given(seeds)
def test_repainted_box_equals_full_render(seed):
    shapes = load_language("tinysvg").compute_shapes(treediff.sample("tinysvg", 8, seed=seed).rows)
    canvas = np.zeros((224, 224), np.uint32)
    repaint_box(canvas, shapes, (70, 95, 131, 160))
    assert np.array_equal(canvas[95:160, 70:131], paint_shapes(shapes, 224)[95:160, 70:131])
    assert unpack_canvas(canvas)[:95].max() == 0


def test_view_is_box_filtered():
    language = load_language("tinysvg")
    pixels = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
    means = pixels.reshape(112, 2, 112, 2, 3).sum((1, 3)) // 4
    np.testing.assert_array_equal(
        language.create_problem(pixels, "colour").view, means.transpose(2, 0, 1)
    )
