"""Transforms, patterns and traversal of scene nodes."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from treediff.geometry import Circle, Rect, Transform, get_node, replace_node
from treediff.geometry.booleans import flatten_shape
from treediff.languages.design.parser import parse_design

SHAPES = [
    "(Ellipse 3 4 10 5 20)",
    "(Rect 3 4 10 5 20 1)",
    "(Ngon 5 3 4 6 10 1)",
    "(Star 5 3 4 6 2 10)",
    "(Path 0 0 1 (H 9 2) (V 5) (A 4 6 80) (C 3 9 1 9 0 5))",
    "(Mirror x 1 (Triangle 2 0 9 1 4 6))",
    "(Ring 3 1 2 (Mirror y 2 (Circle 1 8 4)))",
    "(Grid 3 2 4 -5 (Rect 0 0 2 1))",
    "(Rotate 30 1 2 (Copies 5 1 (Grid 2 1 9 0 (Rect 0 0 2 1))))",
]
transforms = st.builds(
    Transform,
    st.integers(-9, 9),
    st.integers(-9, 9),
    st.sampled_from([0, 90, -90, 180, 45, 17.5, 133]),
    st.sampled_from([0.5, 1, 3]),
    st.booleans(),
)


@given(st.sampled_from(SHAPES), transforms)
def test_transformed_shape_covers_the_transformed_region(text, transform):
    shape = parse_design(text).layers[0].shape

    def map_coordinates(coordinates):
        points = transform.map_points(coordinates @ [1, 1j])
        return np.column_stack([points.real, points.imag])

    expected = shapely.transform(flatten_shape(shape, 0.002), map_coordinates)
    actual = flatten_shape(shape.transform(transform), 0.002)
    assert actual.symmetric_difference(expected).area < 0.005 * expected.area


@given(transforms, transforms)
def test_transforms_compose_and_invert(first, second):
    point = 2 + 5j
    assert (second @ first).map_points(point) == pytest.approx(
        second.map_points(first.map_points(point))
    )
    assert first.invert().map_points(first.map_points(point)) == pytest.approx(point)


def test_oversized_corner_radius_gives_a_slot():
    area = flatten_shape(Rect(0, 0, 10, 4, 0, 99), 1e-4).area
    assert area == pytest.approx(6 * 4 + np.pi * 4, 1e-3)


def test_replacing_and_deleting_nodes():
    scene = parse_design("(- (Rect 0 0 9 9) (Ring 4 0 0 (Circle 1 3 0)))")
    assert get_node(replace_node(scene, (0, 1, 0), Circle(2, 3, 0)), (0, 1, 0)).radius == 2
    assert replace_node(scene, (0, 1, 0), None).layers[0].shape == Rect(0, 0, 9, 9)
    assert replace_node(scene, (0, 0), None).layers == ()
