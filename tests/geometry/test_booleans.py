"""Boundary loops, compared with closed-form areas and edge counts."""

import math

import numpy as np
import pytest
import shapely

from treediff.geometry import Arc, Cubic, Ellipse
from treediff.geometry.biarcs import replace_cubics_with_arcs
from treediff.geometry.booleans import flatten_shape, resolve_shape
from treediff.geometry.outline_measures import compute_signed_area, match_circle
from treediff.geometry.queries import compute_area, compute_bounds, find_holes
from treediff.languages.design.parser import parse_design

PI = math.pi
GASKET = "(- (Rect 55 40 90 60 0 8) (Circle 15 55 40) (Ring 6 55 40 (Circle 2.5 79 40)))"


def parse_shape(text):
    return parse_design(text).layers[0].shape


@pytest.mark.parametrize(
    ("text", "edge_counts", "area"),
    [
        ("(Rotate 17 0 0 (+ (Rect 0 0 10 4) (Circle 2 5 0) (Circle 2 -5 0)))", [4], 40 + 4 * PI),
        ("(Rotate 17 0 0 (Mirror x 0 (Rect 2 0 4 4)))", [4], 32),
        ("(+ (Rect 0 0 20 10) (Rect 20.0001 0 20 10))", [4], 400.001),
        ("(Mirror x 0 (Path 0 -3 (A 0 3 180)))", [2], 9 * PI),
        ("(Ring 4 0 0 (Path 0 0 (H 3) (A 0 3 90)))", [2], 9 * PI),
        ("(& (Circle 2 0 0) (Circle 2 2 0))", [2], 8 * PI / 3 - 2 * math.sqrt(3)),
        ("(- (Rect 0 0 10 10 0 2) (Circle 2 3 3))", [8], 84),
        ("(- (Circle 2 0 0) (Circle 2 0 0))", [], 0),
        ("(+ (- (Circle 5 0 0) (Circle 3 0 0)) (Circle 1 0 0))", [2, 2, 2], 17 * PI),
        ("(Polygon 0 0 4 4 4 0 0 4)", None, 8),
        ("(Open 0 0 (H 4) (V 4))", [], 0),
        ("(Stroke 1 (Circle 3 0 0))", [2, 2], 6 * PI),
        ("(Stroke 2 (Open 0 0 (H 10)))", [4], 20 + PI),
        ("(Stroke 2 square miter (Open 0 0 (H 10) (V 10)))", [6], 44),
        ("(Stroke 2 butt bevel (Open 0 0 (H 10) (V 10)))", [7], 39.5),
    ],
)
def test_resolve_shape_returns_exact_edges(text, edge_counts, area):
    outlines = resolve_shape(parse_shape(text))
    assert edge_counts in (None, [len(outline.edges) for outline in outlines])
    assert sum(map(compute_signed_area, outlines)) == pytest.approx(area, abs=1e-5)
    for outline in outlines:
        for previous, edge in zip(np.roll(outline.edges, 1), outline.edges, strict=True):
            assert previous.end == pytest.approx(edge.start, abs=1e-9)


def test_gear_keeps_its_root_circle_and_bore():
    text = "(- (+ (Circle 20 0 0) (Ring 20 0 0 (Rect 20 0 4 2))) (Circle 3 0 0))"
    outer, bore = resolve_shape(parse_shape(text))
    radii = [edge.radius for edge in outer.edges if isinstance(edge, Arc)]
    assert (len(outer.edges), radii) == (80, pytest.approx([20] * 20))
    assert match_circle(bore).radius == pytest.approx(3)


def test_cut_curve_stays_a_curve():
    (outline,) = resolve_shape(parse_shape("(- (Ellipse 0 0 20 10) (Rect 10 0 14 20))"))
    assert sum(not isinstance(edge, Cubic) for edge in outline.edges) == 1
    segment_area = 50 * (math.acos(0.3) - 0.3 * math.sqrt(0.91))
    assert compute_signed_area(outline) == pytest.approx(50 * PI - segment_area, rel=1e-4)


def test_stroke_loses_no_piece_where_pieces_nearly_coincide():
    shape = parse_shape("(Stroke 3.5 round miter (Ellipse 191.5 20.5 48 54))")
    assert flatten_shape(shape, 0.01).area == pytest.approx(3.5 * 160.36, rel=1e-3)


def test_biarcs_stay_within_tolerance():
    outline = Ellipse(0, 0, 60, 20, 25).get_outline()
    arcs = replace_cubics_with_arcs(outline, 0.002)
    lines = [
        shapely.linestrings(o.flatten(1e-4).view(float).reshape(-1, 2)) for o in (outline, arcs)
    ]
    assert shapely.hausdorff_distance(*lines) < 0.0022
    assert len(arcs.edges) < len(outline.flatten(0.002)) / 2


def test_queries_count_every_instance_of_a_pattern():
    scene = parse_design(GASKET)
    assert [hole.diameter for hole in find_holes(scene)] == [5, 5, 5, 30, 5, 5, 5]
    assert compute_bounds(scene) == pytest.approx((10, 10, 100, 70))
    assert compute_area(scene) == pytest.approx(5400 - (4 - PI) * 64 - (225 + 37.5) * PI)


def test_layer_in_the_background_color_removes_material():
    scene = parse_design(
        "(Design 20 20 px (Background #ffffff) (Fill #ff0000 (Circle 9 10 10))"
        " (Fill #ffffff (Rect 9 8 4 2)))"
    )
    (hole,) = find_holes(scene)
    assert (hole.x, hole.y, hole.diameter, hole.area) == (9, 8, None, pytest.approx(8))
