"""The hand-drawing simulator."""

import numpy as np
import pytest
from scipy import ndimage

from treediff.jit.random import create_rng
from treediff.rendering.sketch_simulator import (
    FREEHAND_STYLE,
    PAPER_STYLE,
    rasterize_centerlines,
    rasterize_pen_strokes,
    simulate_strokes,
)

N = 128
ROWS, COLUMNS = np.indices((N, N)) + 0.5
RADII = np.hypot(ROWS - 64, COLUMNS - 64)
RING = ((RADII > 20) & (RADII < 48)).astype(np.uint8)
STYLES = pytest.mark.parametrize("style", [PAPER_STYLE, FREEHAND_STYLE])


def create_path(*points):
    return np.array(points, np.float32)


@STYLES
def test_strokes_follow_the_boundary(style):
    rng = create_rng(1)
    boundary = (abs(RADII - 20) < 0.5) | (abs(RADII - 48) < 0.5)
    off_boundary = ndimage.distance_transform_edt(~boundary)
    stroke_errors, boundary_errors = [], []
    for _ in range(60):
        lines = rasterize_centerlines(simulate_strokes(RING, rng, style), N) > 0
        stroke_errors.extend(off_boundary[lines])
        boundary_errors.extend(ndimage.distance_transform_edt(~lines)[boundary])
    assert 0.7 < np.mean(boundary_errors) < 2.5
    assert np.percentile(stroke_errors, 75) < 3.5
    assert np.percentile(boundary_errors, 99) < 8


@STYLES
def test_seed_repeats_and_successive_sketches_differ(style):
    rng = create_rng(2)
    first, second = simulate_strokes(RING, rng, style), simulate_strokes(RING, rng, style)
    np.testing.assert_array_equal(first, simulate_strokes(RING, create_rng(2), style))
    assert (rasterize_centerlines(first, N) != rasterize_centerlines(second, N)).sum() > 100


@STYLES
@pytest.mark.parametrize("value", [0, 255])
def test_uniform_mask_has_no_strokes(style, value):
    assert simulate_strokes(np.full((N, N), value, np.uint8), create_rng(3), style).shape == (0, 2)


def test_canvas_border_is_not_stroked():
    rng, half = create_rng(4), (ROWS > 64).astype(np.uint8)
    frequency = np.mean(
        [
            rasterize_centerlines(simulate_strokes(half, rng, PAPER_STYLE), N) > 0
            for _ in range(100)
        ],
        axis=0,
    )
    assert frequency[80:].max() < 0.05
    assert min(frequency[55:73, 0].sum(), frequency[55:73, -1].sum()) > 0.9


@STYLES
def test_noise_masks_give_well_formed_paths(style):
    rng, noise = create_rng(5), np.random.default_rng(5)
    for n in [*range(1, 40), N]:
        path = simulate_strokes(
            (noise.random((n, n)) < noise.random()).astype(np.uint8), rng, style
        )
        breaks = np.isnan(path[:, 0])
        assert np.array_equal(breaks, np.isnan(path[:, 1]))
        assert not len(path) or (breaks[-1] and abs(path[~breaks] - n / 2).max() < n + 100)


def test_centerlines_are_thin_connected_clipped_and_split_at_nan():
    gap = (np.nan, np.nan)
    lines = rasterize_centerlines(
        create_path((-5, 1.5), (30, 1.5), gap, (2.5, 4.5), (12.5, 14.5)), 16
    )
    expected = np.zeros((16, 16), np.uint8)
    expected[1] = expected[range(4, 15), range(2, 13)] = 255
    np.testing.assert_array_equal(lines, expected)


def test_pen_strokes_scale_with_image_size():
    image = rasterize_pen_strokes(create_path((10, 40), (118, 40)), N, 300 / N, create_rng(6))
    assert image.shape == (300, 300)
    profile = image[:, 150] / image.max()
    assert 1.5 < profile.sum() < 5
    assert np.average(np.arange(300) + 0.5, weights=profile) == pytest.approx(93.75, abs=0.1)
