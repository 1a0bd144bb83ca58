import numpy as np
import pytest
from outline_support import SCAN_BLUR, trace_points, trace_shape

from treediff.fitting.outlines import (
    concatenate_samples,
    fit_parameters,
    measure_distances,
    prepare_samples,
)
from treediff.geometry import Circle, Grid, Mirror, Rect, Ring, Stroke, expand_patterns


def build_ring(values):
    radius, x, y, distance = values
    return [Ring(6, x, y, Circle(radius, x + distance, y))]


def sample_ring(seed):
    contours = trace_shape(build_ring([7, 100.3, 99.8, 60])[0], SCAN_BLUR, seed)
    return concatenate_samples([prepare_samples(c.points, blur=SCAN_BLUR) for c in contours])


def test_fit_parameters_estimates_shared_values():
    estimate = fit_parameters(build_ring, [8, 101, 99, 61], [sample_ring(0)])
    assert estimate.values == pytest.approx([7, 100.3, 99.8, 60], abs=0.04)
    assert estimate.rms_error < estimate.max_error < 0.3


def test_standard_errors_bound_scatter():
    estimates = [fit_parameters(build_ring, [7, 100, 100, 60], [sample_ring(s)]) for s in range(20)]
    scatter = np.std([estimate.values for estimate in estimates], axis=0)
    assert np.all(
        (scatter < estimates[0].standard_errors) & (estimates[0].standard_errors < 4 * scatter)
    )


def test_fit_parameters_keeps_fixed_and_unobserved_values():
    points = trace_points(Rect(100, 100, 80, 60))
    samples = prepare_samples(points, visible=points[:, 0] < 130)

    def build_rect(values):
        left, right, height = values
        return [Rect((left + right) / 2, 100, right - left, height)]

    estimate = fit_parameters(build_rect, [61, 150, 60.2], [samples], free=[True, True, False])
    assert estimate.values == pytest.approx([60, 150, 60.2], abs=0.05)
    assert estimate.standard_errors[0] < 0.1 < estimate.standard_errors[1]
    assert estimate.standard_errors[2] == 0


def test_measure_distances_matches_exact_distances_to_many_circles():
    grid = Grid(12, 9, 15, 20, Circle(4, 10, 10))
    points = np.random.default_rng(0).normal(0, 3, (3000, 2)).cumsum(axis=0) % 180
    centers = np.array([(circle.x, circle.y) for circle in expand_patterns(grid).shapes])
    expected = abs(np.linalg.norm(points[:, None] - centers, axis=2) - 4).min(axis=1)
    assert measure_distances(grid, points) == pytest.approx(expected, abs=1e-6)


def test_measure_distances_reflects_and_offsets():
    shape = Mirror("x", 100, Stroke(4, Circle(10, 50, 50)))
    assert measure_distances(shape, np.array([[150.0, 50], [165, 50]])) == pytest.approx([8, 3])
