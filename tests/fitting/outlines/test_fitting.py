import numpy as np
import pytest
import shapely
from outline_support import (
    RENDER_TOLERANCE,
    SCAN_BLUR,
    SCAN_TOLERANCE,
    measure_hausdorff_distance,
    trace_points,
)

from treediff.errors import TreediffError
from treediff.fitting.outlines import fit_outline, measure_distances, refine_shape
from treediff.fitting.outlines.chain import convert_path, measure_turn
from treediff.geometry import (
    ArcTo,
    Circle,
    Cubic,
    CurveTo,
    Difference,
    Ellipse,
    LineTo,
    Ngon,
    Path,
    Polygon,
    Rect,
    Star,
    Transform,
    Triangle,
    Union,
)  # fmt: skip
from treediff.geometry.booleans import flatten_shape
from treediff.languages.design.expressions import count_numbers

BRACKET = Path(
    20,
    20,
    (LineTo(70, 20), LineTo(70, 120, 18), LineTo(180, 120), LineTo(180, 170), LineTo(20, 170)),
)
SHAPES = [
    Circle(3, 100.3, 99.6),
    Circle(80, 100.3, 99.6),
    Ellipse(100.2, 100, 150, 80),
    Ellipse(100, 100, 150, 80, 25),
    Rect(100.4, 100.2, 120, 70),
    Rect(100, 100, 120, 70, 3),
    Rect(100, 100, 120, 70, 0, 9),
    Rect(100, 100, 120, 24, -30, 12),
    Triangle(20, 30, 180, 70, 60, 160),
    Ngon(6, 100, 100, 9, 17),
    Ngon(5, 100, 100, 80, 10, 12),
    Star(5, 100, 100, 80, 36, -18),
    Polygon(((30, 40), (150, 20), (175, 130), (90, 100), (45, 170))),
    Polygon(((30, 40), (150, 20), (175, 130), (45, 170)), 15),
    BRACKET,
    Path(60, 50, (LineTo(110, 50), ArcTo(110, 150, 220), LineTo(60, 150))),
]
CONDITIONS = {"scan": (SCAN_BLUR, SCAN_TOLERANCE), "render": (0, RENDER_TOLERANCE)}


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("expected", SHAPES, ids=lambda shape: type(shape).__name__)
def test_fit_outline_recovers_shape(expected, condition):
    blur, tolerance = CONDITIONS[condition]
    actual = fit_outline(trace_points(expected, blur), tolerance, blur=blur)
    assert type(actual) is type(expected)
    assert count_numbers(actual) == count_numbers(expected)
    assert measure_hausdorff_distance(actual, expected) < 0.5


def test_fit_outline_removes_blur_bias_of_small_circle():
    contours = (trace_points(Circle(3, 100.3, 99.6), SCAN_BLUR, seed) for seed in range(5))
    radii = [fit_outline(points, SCAN_TOLERANCE, blur=SCAN_BLUR).radius for points in contours]
    assert np.mean(radii) == pytest.approx(3, abs=0.08)


def test_fit_outline_ignores_direction_and_start():
    points = np.roll(trace_points(BRACKET), 37, axis=0)[::-1]
    assert count_numbers(fit_outline(points, RENDER_TOLERANCE)) == count_numbers(BRACKET)


def test_fit_outline_uses_reflected_handle():
    wave = CurveTo(20, 20, 80, 20, 100, 80), CurveTo(120, 140, 180, 130, 180, 60)
    expected = Path(20, 110, (*wave, LineTo(180, 190), LineTo(20, 190)))
    actual = fit_outline(trace_points(expected), RENDER_TOLERANCE)
    assert count_numbers(actual) <= count_numbers(expected) + 2
    chain = convert_path(
        fit_outline(_sample_open_path(Path(20, 110, wave, closed=False)), 0.4, closed=False)
    )
    assert len(chain) == 3
    assert chain[1].control1 == pytest.approx(2 * chain[1].point - chain[0].control2)


def _sample_open_path(path):
    points = path.get_outline().flatten(0.001)
    return np.c_[points.real, points.imag]


def test_fit_outline_keeps_ends_of_open_contour():
    points = Cubic(10 + 10j, 150 + 0j, 200 + 150j, 40 + 120j).get_points(np.linspace(0, 1, 400))
    path = fit_outline(np.c_[points.real, points.imag], RENDER_TOLERANCE, closed=False)
    assert not path.closed
    assert count_numbers(path) == 8
    ends = path.x, path.y, path.segments[-1].x, path.segments[-1].y
    assert ends == pytest.approx((10, 10, 40, 120), abs=0.2)


@pytest.mark.parametrize("curves", [False, True])
def test_fit_outline_keeps_smooth_contour_smooth(curves):
    angles = np.linspace(0, 2 * np.pi, 800, endpoint=False)
    contour = (70 + 14 * np.sin(3 * angles) + 8 * np.cos(2 * angles)) * np.exp(1j * angles)
    points = np.c_[contour.real, contour.imag]
    path = fit_outline(points, RENDER_TOLERANCE, curves=curves)
    assert measure_distances(path, points).max() <= RENDER_TOLERANCE
    assert any(isinstance(segment, CurveTo) for segment in path.segments) == curves
    chain = convert_path(Path.from_outline(path.get_outline()))
    turns = np.degrees([abs(measure_turn(chain, index)) for index in range(len(chain))])
    assert np.median(turns) < 0.5
    assert turns.max() < (4 if curves else 15)


def test_fit_outline_fits_long_contour_with_few_numbers():
    tooth_count, angles = 100, np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    contour = (2200 + np.clip(60 * np.sin(tooth_count * angles), -20, 20)) * np.exp(1j * angles)
    points = np.c_[contour.real, contour.imag] + np.random.default_rng(0).normal(
        0, 0.08, (20_000, 2)
    )
    shape = fit_outline(points, SCAN_TOLERANCE, curves=False)
    assert count_numbers(shape) <= 8 * tooth_count
    assert measure_distances(shape, points).max() <= SCAN_TOLERANCE


def test_fit_outline_explains_wobbly_circle_with_loose_tolerance():
    angles = np.linspace(0, 2 * np.pi, 900, endpoint=False)
    contour = (150 + 2 * np.sin(5 * angles) + 2 * np.sin(3 * angles + 1)) * np.exp(1j * angles)
    assert isinstance(fit_outline(np.c_[contour.real, contour.imag], 12), Circle)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (Circle(50, 100, 100), Rect(150, 100, 100, 160)),
        (Circle(50, 100, 100), Circle(30, 140, 100)),
        (Ellipse(100, 100, 140, 70, 20), Rect(150, 100, 70, 160)),
        (Rect(90, 90, 100, 80), Circle(35, 140, 130)),
        (Rect(90, 90, 100, 80, 0, 15), Rect(140, 100, 60, 150)),
        (Star(5, 100, 100, 70, 30, 10), Circle(30, 160, 110)),
        (BRACKET, Star(7, 20, 100, 30, 18)),
        (Rect(100, 100, 150, 150), Difference((Rect(100, 100, 190, 190), Ngon(9, 100, 100, 76)))),
    ],
)
def test_fit_outline_continues_beneath_upper_shape(lower, upper):
    points, upper_region = trace_points(Difference((lower, upper))), flatten_shape(upper)
    actual = fit_outline(
        points,
        RENDER_TOLERANCE,
        visible=~shapely.contains_xy(upper_region.buffer(0.6), *points.T),
        is_allowed=lambda probes: shapely.contains_xy(upper_region, *probes.T),
    )
    assert count_numbers(actual) <= count_numbers(lower)
    wrong_region = (flatten_shape(actual) ^ flatten_shape(lower)) - upper_region
    assert wrong_region.buffer(-0.4).is_empty


def test_fit_outline_follows_hidden_points_where_nothing_is_allowed():
    expected = Difference((Rect(100, 100, 120, 120), Rect(160, 160, 80, 80)))
    points = trace_points(expected)
    actual = fit_outline(
        points,
        RENDER_TOLERANCE,
        visible=points.min(axis=1) < 119,
        is_allowed=lambda probes: np.zeros(len(probes), bool),
    )
    assert measure_hausdorff_distance(actual, expected) < 1


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    "points", [[[1, 1]], [[1, 1], [1, 1]], [[0, 0], [50, 0], [100, 0]], [[0, 0], [9, 0], [0, 9]]]
)
def test_fit_outline_accepts_degenerate_contour(points, closed):
    points = np.array(points, float)
    assert measure_distances(fit_outline(points, 0.5, closed=closed), points).max() < 0.5


@pytest.mark.parametrize(
    ("points", "arguments", "message"),
    [
        (np.eye(2), {"tolerance": 0}, "tolerance must be greater than 0 px and finite, got 0"),
        (np.zeros((0, 2)), {"tolerance": 1}, "at least 1 point"),
        (np.eye(3), {"tolerance": 1}, r"shape \[n, 2\], got \[3, 3\]"),
        (np.full((4, 2), np.nan), {"tolerance": 1}, "points must be finite"),
        (np.eye(2), {"tolerance": 1, "visible": np.ones(3, bool)}, "2 entries, got 3"),
    ],
)
def test_fit_outline_rejects_invalid_argument(points, arguments, message):
    with pytest.raises(TreediffError, match=message):
        fit_outline(points, **arguments)


@pytest.mark.parametrize("expected", SHAPES[1:], ids=lambda shape: type(shape).__name__)
def test_refine_shape_corrects_offset_and_keeps_length(expected):
    actual = refine_shape(
        expected.transform(Transform(0.3, -1.7, scale=1.01)), trace_points(expected)
    )
    assert count_numbers(actual) == count_numbers(expected)
    assert measure_hausdorff_distance(actual, expected) < 0.3


def test_fit_outline_does_not_sharpen_thin_bar_into_spike():
    expected = Union(
        (Rect(100, 100, 30, 10), Polygon(((99, 100), (101, 100), (100.7, 113), (99.3, 113))))
    )
    assert measure_hausdorff_distance(fit_outline(trace_points(expected), 0.5), expected) < 2.5


def test_fit_outline_keeps_tiny_dot_simple():
    assert count_numbers(fit_outline(trace_points(Rect(100, 100.25, 2, 4)), 0.2)) <= 6
    assert not isinstance(fit_outline(trace_points(Ellipse(100, 100.25, 2, 4)), 0.2), Star)
