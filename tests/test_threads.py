"""Large inputs give the same results in slices, on threads, as in one piece."""

import numpy as np
import pytest

import treediff
from treediff.fitting.outlines import projection
from treediff.geometry import booleans
from treediff.rendering import scene_raster
from treediff.threads import map_slices

PANEL = "(Design 90 90 mm (Fill #000 (- (Rect 45 45 {} 80 0 4) (Grid 9 9 8 8 (Circle 2 13 13)))))"


@pytest.mark.parametrize(
    ("length", "expected"), [(0, [[]]), (3, [[0, 1, 2]]), (7, [[0, 1, 2], [3, 4, 5], [6]])]
)
def test_slices_cover_the_range_in_order(length, expected):
    assert map_slices(list(range(10)).__getitem__, length, 3) == expected


def test_projection_does_not_depend_on_slice_length(monkeypatch):
    vertices, points = np.random.default_rng(0).normal(size=(2, 600)).view(complex)
    expected = projection.project_on_polyline(vertices, points)[2]
    monkeypatch.setattr(projection, "_POINTS_PER_SLICE", 7)
    np.testing.assert_allclose(projection.project_on_polyline(vertices, points)[2], expected)


def test_image_does_not_depend_on_band_size(monkeypatch):
    expected = treediff.render(PANEL.format(80), size=200)
    monkeypatch.setattr(scene_raster, "_BAND_PIXELS", 1500)
    np.testing.assert_array_equal(treediff.render(PANEL.format(80), size=200), expected)


@pytest.mark.parametrize("width", [80, 68, 64])  # the outer holes are inside, tangent, or cut
def test_many_holes_give_the_region_of_an_overlay(monkeypatch, width):
    shape = treediff.parse(PANEL.format(width)).scene.layers[0].shape
    actual = booleans.flatten_shape(shape)
    monkeypatch.setattr(booleans, "_MIN_DIRECT_HOLE_COUNT", 10**6)
    assert actual.is_valid
    assert actual.symmetric_difference(booleans.flatten_shape(shape)).area < 1e-3
