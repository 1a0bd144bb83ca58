"""`solved` holds only for a scene that has every feature of the picture."""

import numpy as np
import pytest

import treediff
from treediff.pictures import MeasureOptions, measure_picture
from treediff.verification.scenes import verify_scene

PLATE, HOLE, DOT = "(Rect 200 150 300 200)", "(Circle 4 100 100)", "(Circle 3 380 280)"


def create_program(shape):
    return treediff.parse(f"(Design 400 300 px (Fill #000000 {shape}))")


def verify_shapes(actual, expected):
    picture = np.asarray(treediff.render(create_program(expected)))
    measurement = measure_picture(picture, MeasureOptions(input="solid"))
    return verify_scene(create_program(actual).scene, measurement)


@pytest.mark.parametrize("shape", [f"(- {PLATE} {HOLE})", "(Triangle 20 150 380 130 380 170)"])
def test_exact_scene_is_solved(shape):
    verification = verify_shapes(shape, shape)
    assert verification.solved
    assert verification.max_error < 0.7
    assert verification.found_hole_count == verification.hole_count


@pytest.mark.parametrize(
    ("actual", "expected", "kind", "point"),
    [
        (PLATE, f"(- {PLATE} {HOLE})", "hole", (100, 100)),
        (PLATE, f"(+ {PLATE} {DOT})", "component", (380, 280)),
        (f"(- {PLATE} {HOLE})", PLATE, "extra", (100, 100)),
        (PLATE, f"(- {PLATE} (Rect 200 50 6 10))", "edge", (200, 54)),
        (f"(- {PLATE} (Circle 28 200 150))", f"(- {PLATE} (Ngon 6 200 150 30))", "edge", None),
    ],
    ids=["hole", "component", "extra", "notch", "hexagon"],
)
def test_wrong_scene_reports_the_feature(actual, expected, kind, point):
    verification = verify_shapes(actual, expected)
    assert not verification.solved
    assert {feature.kind for feature in verification.missing} == {kind}
    if point:
        (feature,) = verification.missing
        assert feature.x <= point[0] <= feature.x + feature.width
        assert feature.y <= point[1] <= feature.y + feature.height
