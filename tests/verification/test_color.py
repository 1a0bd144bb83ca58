from dataclasses import replace

import pytest
from artwork_support import HEIGHT, WHITE_PAGE, WIDTH, create_measurement, render_body

from treediff.geometry import Circle, Color, Fill, Rect, Scene
from treediff.verification.color import verify_colors

BODY = (
    WHITE_PAGE + '<circle cx="70" cy="75" r="40" fill="#d22"/>'
    '<rect x="130" y="40" width="50" height="70" fill="#e8eef4"/>'
    '<circle cx="20" cy="20" r="2" fill="#26d"/>'
)
DISC = Fill(Color.from_hex("dd2222"), Circle(40, 70, 75))
PALE_BOX = Fill(Color.from_hex("e8eef4"), Rect(155, 75, 50, 70))
DOT = Fill(Color.from_hex("2266dd"), Circle(2, 20, 20))
SCENE = Scene(WIDTH, HEIGHT, "px", (DISC, PALE_BOX, DOT), Color(255, 255, 255))


def verify_layers(*layers, body=BODY, jpeg_quality=None):
    measurement = create_measurement(render_body(body, jpeg_quality=jpeg_quality))
    return verify_colors(replace(SCENE, layers=layers), measurement)


@pytest.mark.parametrize("jpeg_quality", [None, 75])
def test_exact_scene_is_solved(jpeg_quality):
    verification = verify_layers(*SCENE.layers, jpeg_quality=jpeg_quality)
    assert verification.solved
    assert verification.missing == ()
    assert verification.max_error < 0.6
    assert verification.score > 0.98


@pytest.mark.parametrize("jpeg_quality", [None, 75])
@pytest.mark.parametrize("absent", SCENE.layers)
def test_absent_shape_is_located(absent, jpeg_quality):
    layers = (layer for layer in SCENE.layers if layer is not absent)
    verification = verify_layers(*layers, jpeg_quality=jpeg_quality)
    assert not verification.solved
    feature = verification.missing[0]
    assert feature.kind == "region"
    assert feature.x + feature.width / 2 == pytest.approx(absent.shape.x, abs=2)
    assert feature.y + feature.height / 2 == pytest.approx(absent.shape.y, abs=2)


def test_extra_shape_is_reported():
    verification = verify_layers(*SCENE.layers, replace(DOT, shape=Circle(2, 180, 130)))
    assert [feature.kind for feature in verification.missing] == ["extra"]


def test_absent_hairline_is_reported():
    body = BODY + '<path d="M10 135H190" stroke="#ccc"/>'
    assert not verify_layers(*SCENE.layers, body=body).solved


def test_wrong_color_is_not_solved():
    assert not verify_layers(replace(DISC, paint=Color.from_hex("dd2e22")), PALE_BOX, DOT).solved


@pytest.mark.parametrize(("error", "is_solved"), [(0.5, True), (1.4, False), (3, False)])
def test_edge_error_is_compared_with_tolerance(error, is_solved):
    verification = verify_layers(replace(DISC, shape=Circle(40 + error, 70, 75)), PALE_BOX, DOT)
    assert verification.solved == is_solved
    assert verification.max_error == pytest.approx(error, rel=0.5)


def test_white_in_place_of_transparency_is_not_solved():
    assert not verify_layers(*SCENE.layers, body=BODY.removeprefix(WHITE_PAGE)).solved
