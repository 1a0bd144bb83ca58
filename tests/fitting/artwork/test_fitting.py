import numpy as np
import pytest
from artwork_support import HEIGHT, WHITE_PAGE, WIDTH, create_measurement, fit_body, render_body

from treediff.fitting.artwork.fitting import fit_artwork
from treediff.geometry import Circle, Color, LinearGradient, Rect, Stroke, iter_nodes
from treediff.languages.design.expressions import count_numbers
from treediff.rendering.scene_raster import rasterize_scene
from treediff.verification.color import verify_colors

RED, BLUE, WHITE = map(Color.from_hex, ("dd2222", "2266dd", "ffffff"))
HALF_HIDDEN_DISC = (
    '<circle cx="80" cy="75" r="44" fill="#d22"/>'
    '<rect x="80" y="20" width="90" height="110" fill="#26d"/>'
)


def assert_shape_matches(actual, expected, tolerance=0.3):
    assert type(actual) is type(expected)
    assert vars(actual) == pytest.approx(vars(expected) | {"tag": actual.tag}, abs=tolerance)


def create_gradient(stops, attributes=""):
    elements = "".join(f'<stop offset="{offset}" stop-color="{color}"/>' for offset, color in stops)
    return f'<linearGradient id="g" {attributes}>{elements}</linearGradient>'


@pytest.mark.parametrize(("scale", "jpeg_quality"), [(1, None), (0.16, None), (1, 40)])
def test_half_hidden_disc_is_a_whole_circle(scale, jpeg_quality):
    scene = fit_body(WHITE_PAGE + HALF_HIDDEN_DISC, scale=scale, jpeg_quality=jpeg_quality)
    disc, square = scene.layers
    assert_shape_matches(disc.shape, Circle(44 * scale, 80 * scale, 75 * scale), 0.5)
    assert_shape_matches(square.shape, Rect(*np.multiply((125, 75, 90, 110), scale)), 0.5)


def test_transparency_stays_and_white_inside_a_shape_stays_white():
    body = '<circle cx="100" cy="75" r="60" fill="#d22"/><path d="M88 63h24v24H88z" fill="#fff"/>'
    scene = fit_body(body)
    assert scene.background is None
    assert [layer.paint for layer in scene.layers] == [RED, WHITE]
    assert_shape_matches(scene.layers[0].shape, Circle(60, 100, 75))


def test_opaque_ground_is_the_background():
    scene = fit_body(WHITE_PAGE + HALF_HIDDEN_DISC)
    assert scene.background == WHITE
    assert [layer.paint for layer in scene.layers] == [RED, BLUE]


def test_adjacent_shapes_show_no_seam_at_another_zoom():
    body = (
        '<path d="M20 20H120L80 130H20z" fill="#d22"/><path d="M120 20H150V130H80z" fill="#26d"/>'
        '<path d="M150 20H180V130H150z" fill="#fc0"/>'
    )
    scene = fit_body(body)
    for scale in (0.74, 3.3):
        alpha = rasterize_scene(scene, round(WIDTH * scale), round(HEIGHT * scale))[..., 3]
        top, left, bottom, right = (round(value * scale) for value in (25, 25, 125, 175))
        assert alpha[top:bottom, left:right].min() >= 250


def test_stripes_reach_the_edges_of_the_page():
    body = (
        '<path d="M0 0h200v150H0z" fill="#377e3f"/><path d="M0 30h200v90H0z" fill="#fff"/>'
        '<path d="M0 45.5h200v59H0z" fill="#d22"/>'
    )
    white, red = fit_body(body).layers
    assert_shape_matches(white.shape, Rect(100, 75, 200, 90), 0.05)
    assert_shape_matches(red.shape, Rect(100, 75, 200, 59), 0.05)


def test_disc_continues_off_the_page():
    scene = fit_body(HALF_HIDDEN_DISC + '<circle cx="10" cy="10" r="25" fill="#2a4"/>')
    (shape,) = (layer.shape for layer in scene.layers if layer.paint not in (RED, BLUE))
    assert_shape_matches(shape, Circle(25, 10, 10))


def test_one_color_may_be_below_and_above_another():
    body = HALF_HIDDEN_DISC + '<circle cx="165" cy="75" r="20" fill="#d22"/>'
    scene = fit_body(body)
    assert [layer.paint for layer in scene.layers] == [RED, BLUE, RED]
    assert count_numbers(scene) == 12


def test_ring_cut_by_a_bar_is_one_stroke():
    body = (
        '<circle cx="100" cy="75" r="50" fill="none" stroke="#26d" stroke-width="8"/>'
        '<rect x="10" y="68" width="180" height="12" fill="#d22"/>'
    )
    ring = fit_body(body).layers[0].shape
    assert isinstance(ring, Stroke)
    assert ring.width == pytest.approx(8, abs=0.3)
    assert_shape_matches(ring.shape, Circle(50, 100, 75))


def test_outline_is_a_stroke_above_its_fill():
    body = '<circle cx="100" cy="75" r="50" fill="#d22" stroke="#26d" stroke-width="4"/>'
    fill, outline = fit_body(WHITE_PAGE + body).layers
    assert (fill.paint, outline.paint) == (RED, BLUE)
    assert [type(node) for node in iter_nodes(outline.shape)] == [Stroke, Circle]


@pytest.mark.parametrize("ground", ["", WHITE_PAGE])
def test_translucent_overlap_is_one_layer(ground):
    body = (
        '<circle cx="80" cy="75" r="34" fill="#d22"/>'
        '<circle cx="116" cy="75" r="40" fill="#26d" opacity=".5"/>'
    )
    lower, upper = fit_body(ground + body).layers
    assert lower.paint == RED
    assert upper.paint == pytest.approx(BLUE._replace(alpha=128), abs=3)
    assert_shape_matches(lower.shape, Circle(34, 80, 75))
    assert_shape_matches(upper.shape, Circle(40, 116, 75))


@pytest.mark.parametrize(
    ("stops", "attributes"),
    [
        ([(0, "#ff9600"), (1, "#6e14c8")], ""),
        ([(0, "#f00"), (0.3, "#ff0"), (1, "#03c")], 'x2="1" y2=".6"'),
        ([(0, "#d22"), (1, "#fff")], ""),
    ],
)
def test_linear_gradient_is_one_layer(stops, attributes):
    shape = '<rect x="20" y="20" width="160" height="110" fill="url(#g)"/>'
    body = WHITE_PAGE + create_gradient(stops, attributes) + shape
    scene = fit_body(body)
    (layer,) = scene.layers
    assert isinstance(layer.paint, LinearGradient)
    assert len(layer.paint.stops) == len(stops)
    assert verify_colors(scene, create_measurement(render_body(body))).solved


def test_gradient_ground_is_the_lowest_layer():
    sky = create_gradient([(0, "#136"), (1, "#9cf")], 'x2="0" y2="1"')
    body = sky + WHITE_PAGE.replace("#fff", "url(#g)") + HALF_HIDDEN_DISC
    ground, *others = fit_body(body).layers
    assert_shape_matches(ground.shape, Rect(100, 75, 200, 150))
    assert [layer.paint for layer in others] == [RED, BLUE]


def test_regions_that_touch_at_corners_are_all_kept():
    cells = np.random.default_rng(2).integers(0, 4, (9, 9, 1)) * [60, 20, 50, 0] + [0, 0, 0, 255]
    measurement = create_measurement(cells.repeat(8, 0).repeat(8, 1).astype(np.uint8))
    *_, stage = fit_artwork(measurement)
    assert verify_colors(stage.scene, measurement).solved
    assert all(layer.paint.alpha == 255 for layer in stage.scene.layers)


def test_scale_gives_millimeters():
    *_, stage = fit_artwork(create_measurement(render_body(HALF_HIDDEN_DISC), mm_per_pixel=0.5))
    assert (stage.scene.width, stage.scene.height, stage.scene.unit) == (100, 75, "mm")
    assert_shape_matches(stage.scene.layers[0].shape, Circle(22, 40, 37.5))


def test_stopping_at_once_keeps_every_region():
    body = HALF_HIDDEN_DISC + '<circle cx="165" cy="75" r="20" fill="#fc0"/>'
    measurement = create_measurement(render_body(body))
    *_, stage = fit_artwork(measurement, stopped=lambda: True)
    assert verify_colors(stage.scene, measurement).solved


@pytest.mark.parametrize("kind", ["artwork", "photograph"])
def test_texture_gets_a_bounded_program_and_a_reason(kind):
    rgba = np.random.default_rng(0).integers(0, 256, (200, 200, 4), np.uint8)
    rgba[..., 3] = 255
    measurement = create_measurement(rgba, kind)
    (stage,) = fit_artwork(measurement)
    assert "not flat artwork" in stage.reason
    assert count_numbers(stage.scene) <= 770
    assert not verify_colors(stage.scene, measurement).solved


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1)])
def test_degenerate_image_is_fitted(shape):
    rgba = np.full((*shape, 4), RED, np.uint8)
    rgba.reshape(-1, 4)[25:] = BLUE
    measurement = create_measurement(rgba)
    *_, stage = fit_artwork(measurement)
    assert verify_colors(stage.scene, measurement).solved


def test_island_in_a_ring_shares_its_layer():
    body = WHITE_PAGE + (
        '<circle cx="100" cy="75" r="50" fill="none" stroke="#26d" stroke-width="10"/>'
        '<circle cx="100" cy="75" r="30" fill="#26d"/><rect width="20" height="20" fill="#d22"/>'
    )
    assert sorted(layer.paint for layer in fit_body(body).layers) == [BLUE, RED]
