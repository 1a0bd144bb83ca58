import pytest
from outline_support import (
    RENDER_TOLERANCE,
    SCAN_BLUR,
    SCAN_TOLERANCE,
    measure_hausdorff_distance,
    trace_shape,
)

from treediff.fitting.outlines import fit_strokes
from treediff.geometry import (
    ArcTo,
    Circle,
    CurveTo,
    Difference,
    LineTo,
    Path,
    Rect,
    Star,
    Stroke,
    Triangle,
    Union,
)  # fmt: skip
from treediff.languages.design.expressions import count_numbers


def create_polyline(*points):
    return Path(*points[0], tuple(LineTo(*point) for point in points[1:]), closed=False)


CHEVRON = create_polyline((100, 40), (160, 100), (100, 160))
CENTERLINES = {
    "circle": Circle(70, 100, 100),
    "cross": Union((create_polyline((30, 40), (170, 160)), create_polyline((30, 150), (160, 30)))),
    "arrow": Union((CHEVRON, create_polyline((30, 100), (160, 100)))),
    "window": Union((Rect(100, 100, 150, 150, 0, 20), create_polyline((25, 80), (175, 80)))),
    "rings": Union((Circle(50, 75, 100), Circle(50, 125, 100))),
    "hook": Path(150, 30, (LineTo(150, 120), ArcTo(50, 120, 180)), closed=False),
    "curve": Path(30, 160, (CurveTo(30, 20, 170, 180, 170, 40),), closed=False),
    "star": Star(5, 100, 100, 85, 45, -18),
}


@pytest.mark.parametrize("width", [4, 16])
@pytest.mark.parametrize("name", CENTERLINES)
def test_fit_strokes_recovers_centerlines(name, width):
    expected = Stroke(width, CENTERLINES[name])
    actual = fit_strokes(trace_shape(expected), RENDER_TOLERANCE)
    assert (actual.cap, actual.join) == ("round", "round")
    assert actual.width == pytest.approx(width, abs=0.1)
    assert count_numbers(actual) <= count_numbers(expected)
    assert measure_hausdorff_distance(actual, expected) < 0.6


@pytest.mark.parametrize(
    "expected",
    [
        Stroke(14, CHEVRON, "butt", "miter"),
        Stroke(14, CHEVRON, "butt", "round"),
        Stroke(14, CHEVRON, "round", "miter"),
        Stroke(14, CENTERLINES["hook"], "butt", "miter"),
        Stroke(14, CENTERLINES["curve"], "butt", "miter"),
        Stroke(12, Rect(100, 100, 150, 100), "round", "miter"),
    ],
)
def test_fit_strokes_recovers_cap_and_join(expected):
    actual = fit_strokes(trace_shape(expected), RENDER_TOLERANCE)
    assert (actual.cap, actual.join) == (expected.cap, expected.join)
    assert count_numbers(actual) <= count_numbers(expected)
    assert measure_hausdorff_distance(actual, expected) < 0.6


def test_fit_strokes_fits_scanned_frame():
    expected = Stroke(20, Rect(100, 100, 150, 110, 0, 30))
    actual = fit_strokes(trace_shape(expected, SCAN_BLUR), SCAN_TOLERANCE, blur=SCAN_BLUR)
    assert count_numbers(actual) == count_numbers(expected)
    assert measure_hausdorff_distance(actual, expected) < 0.2


@pytest.mark.parametrize(
    "shape",
    [
        Circle(60, 100, 100),
        Triangle(10, 90, 190, 100, 10, 110),
        Difference((Circle(80, 100, 100), Circle(60, 103, 100))),
        Union((Stroke(10, CHEVRON), Circle(12, 160, 100))),
    ],
)
def test_fit_strokes_rejects_varying_width(shape):
    assert fit_strokes(trace_shape(shape), RENDER_TOLERANCE) is None
