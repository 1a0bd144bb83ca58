"""From a decoded picture to the canvas: ink, kind, cleaning and framing."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw
from scipy import ndimage

from treediff.errors import PictureError, UsageError
from treediff.pictures import create_color_canvas, ink_canvas, is_colorful, read

EXAMPLE = Path(__file__).parents[2] / "examples" / "sketch.jpg"
SIDE = 400
Y, X = np.indices((SIDE, SIDE)) + 0.5
RADIUS = np.hypot(X - 190, Y - 210)
CIRCLE = abs(RADIUS - 100) < 1.5
KEY = ((RADIUS < 60) | ((abs(Y - 210) < 25) & (X > 190) & (X < 340))) & (RADIUS > 20)
TILTED_X, TILTED_Y = X + 0.07 * Y, Y - 0.07 * X
RULED = TILTED_Y % 30 < 1.5
SQUARED = RULED | (TILTED_X % 30 < 1.5)
SHEET = (abs(TILTED_X - 210) < 160) & (abs(TILTED_Y - 190) < 170)


def paint(mask, paper=255, ink=0):
    return np.where(mask[..., None] if np.ndim(paper) else mask, ink, paper).astype(np.uint8)


def encode_jpeg(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=80)
    return stream.getvalue()


def simulate_photo(scene):
    light = 0.6 + 0.35 * X / SIDE
    lit = scene * (light[..., None] if scene.ndim == 3 else light)
    grain = np.random.default_rng(0).normal(0, 3, lit.shape)
    return encode_jpeg((lit + grain).clip(0, 255).astype(np.uint8))


def locate_ink(drawing):
    """The picture coordinates of the canvas's ink."""
    left, top, side = drawing.frame
    rows, columns = np.nonzero(drawing.pixels >= 128)
    step = side / len(drawing.pixels)
    return left + (columns + 0.5) * step, top + (rows + 0.5) * step


SOLIDS = {
    "black on white": (paint(KEY), "dark"),
    "white on black": (paint(KEY, 0, 255), "light"),
    "compressed": (encode_jpeg(paint(KEY)), "dark"),
    "teal on cream": (paint(KEY, (250, 245, 230), (20, 130, 140)), "dark"),
    "yellow on white": (paint(KEY, (255, 255, 255), (255, 255, 0)), "dark"),
    "white on clear": (paint(KEY, (0, 0, 0, 0), (255, 255, 255, 255)), "opaque"),
    "photo": (simulate_photo(paint(KEY, 250, 40)), "dark"),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_a_solid_shape_is_found_regardless_of_its_colors(name):
    source, ink = SOLIDS[name]
    picture = read(source)
    drawing = ink_canvas(picture)
    assert (drawing.kind, drawing.ink, is_colorful(picture)) == ("solid", ink, False)
    assert drawing.frame == pytest.approx((115, 90, 240), abs=1)
    left, top, side = drawing.frame
    expected = KEY[top : top + side, left : left + side]
    assert np.mean((drawing.pixels >= 128) != expected) < 0.003
    assert set(drawing.pixels[ndimage.binary_erosion(expected, iterations=3)]) == {255}
    assert set(drawing.pixels[~ndimage.binary_dilation(expected, iterations=3)]) == {0}


SKETCHES = {
    "pen": (paint(CIRCLE), "dark"),
    "faint pencil": (simulate_photo(paint(CIRCLE, 250, 220)), "dark"),
    "chalk": (simulate_photo(paint(CIRCLE, 50, 220)), "light"),
    "clear ground": (paint(CIRCLE, (0, 0, 0, 0), (200, 0, 0, 255)), "opaque"),
    "marker": (
        simulate_photo(paint(abs(RADIUS - 100 + np.sin(X / 9 + Y / 13)) < 9, 250, 40)),
        "dark",
    ),
    "shadow": (simulate_photo(paint(CIRCLE, 250, 60) * np.where(X + Y > 420, 0.5, 1)), "dark"),
    "squared": (simulate_photo(paint(CIRCLE, 250, 90) * np.where(SQUARED, 0.55, 1)), "dark"),
    "blue on ruled": (
        simulate_photo(
            np.minimum(paint(CIRCLE, (255,) * 3, (20, 30, 190)), paint(RULED, (255,) * 3, 150))
        ),
        "dark",
    ),
    "table": (simulate_photo(np.where(SHEET, paint(CIRCLE, 250, 60), 60 + 20 * np.sin(Y))), "dark"),
    "specks": (paint(CIRCLE | ((X % 97 < 2) & (Y % 83 < 2))), "dark"),
}


@pytest.mark.parametrize("name", SKETCHES)
def test_a_drawn_circle_is_one_closed_center_line(name):
    source, ink = SKETCHES[name]
    picture = read(source)
    drawing = ink_canvas(picture)
    assert (drawing.kind, drawing.ink, is_colorful(picture)) == ("sketch", ink, False)
    assert drawing.pixels.shape == (128, 128)
    assert drawing.clarity > 0.8
    x, y = locate_ink(drawing)
    assert abs(np.hypot(x - 190, y - 210) - 100).max() < 3
    lines = (drawing.pixels == 255).astype(int)
    neighbor_counts = ndimage.convolve(lines, np.ones((3, 3), int))[lines > 0] - 1
    assert len(neighbor_counts) > 250
    assert set(neighbor_counts) == {2}


def test_a_broad_outline_is_solid_when_regular_and_a_sketch_when_not():
    def classify_outline(*corners):
        image = Image.new("L", (280, 280), 255)
        ImageDraw.Draw(image).line([*corners, *corners[:2]], 0, 14, "curve")
        return ink_canvas(read(image.reduce(4))).kind

    assert classify_outline((30, 40), (250, 40), (250, 220), (30, 220)) == "solid"
    assert (
        classify_outline(
            (36, 52), (140, 38), (250, 34), (246, 130), (232, 220), (120, 230), (26, 228)
        )
        == "sketch"
    )
    assert ink_canvas(read(abs(RADIUS - 100) < 7)).kind == "solid"


def test_a_small_picture_keeps_its_own_pixels():
    gray = np.asarray(Image.fromarray(paint(KEY[100:300])).reduce(4))
    drawing = ink_canvas(read(gray), crop=False)
    assert (drawing.frame, drawing.size) == ((0, -25, 100), (100, 50))
    np.testing.assert_array_equal(drawing.pixels[25:75], 255 - gray)
    np.testing.assert_array_equal(drawing.image(), 255 - drawing.pixels)


def test_the_frame_of_a_shrunk_picture_is_in_the_original_pixels():
    mask = np.zeros((1500, 3000), bool)
    mask[0:880, 2000:2400] = True
    drawing = ink_canvas(read(mask))
    assert drawing.pixels.shape == (256, 256)
    assert drawing.frame == pytest.approx((1700, -60, 1000), abs=4)
    x, y = locate_ink(drawing)
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((2000, 2400, 0, 880), abs=5)


def test_options_override_detection():
    picture = read(KEY)
    light = ink_canvas(picture, ink="light", crop=False)
    assert np.mean(light.pixels >= 128) == pytest.approx(1 - KEY.mean(), abs=0.002)
    assert ink_canvas(read(CIRCLE), kind="solid").kind == "solid"
    x, y = locate_ink(ink_canvas(read(RADIUS < 100), kind="sketch"))
    assert abs(np.hypot(x - 190, y - 210) - 100).max() < 3
    with pytest.raises(UsageError, match="auto, solid, sketch"):
        ink_canvas(picture, kind="pencil")


@pytest.mark.parametrize("color", [(255, 255, 255, 255), (0, 0, 0, 255), (9, 9, 9, 0)])
def test_a_blank_picture_is_refused(color):
    with pytest.raises(PictureError, match="blank"):
        ink_canvas(read(Image.new("RGBA", (64, 48), color)))


def test_a_photograph_of_no_drawing_is_unclear():
    noise = np.random.default_rng(1).normal(size=(SIDE, SIDE))
    scene = sum(size * ndimage.gaussian_filter(noise, size) for size in (1, 4, 16))
    assert ink_canvas(read((128 + 50 * scene).clip(0, 255))).clarity < 0.3
    assert ink_canvas(read(skimage.data.camera())).clarity < 0.3


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (1, 3000), (700, 3), (9, 9), (40, 30)])
@pytest.mark.parametrize("kind", ["auto", "solid", "sketch"])
def test_degenerate_pictures_give_a_canvas_or_picture_error(shape, kind):
    noise = np.random.default_rng(2).random(shape)
    for source in (noise, noise < 0.5):
        try:
            pixels = ink_canvas(read(source), kind=kind).pixels
        except PictureError as error:
            assert "blank" in str(error) or "too fine" in str(error)
        else:
            assert pixels.shape[0] == pixels.shape[1] <= 256
            assert pixels.max() >= 128


def test_the_example_is_a_clear_sketch_of_two_pieces():
    drawing = ink_canvas(read(EXAMPLE))
    assert (drawing.kind, drawing.clarity) == ("sketch", 1)
    assert ndimage.label(drawing.pixels, np.ones((3, 3)))[1] == 2


def test_a_clean_solid_picture_needs_neither_scipy_nor_scikit_image():
    script = """
import sys, numpy
from treediff import pictures
picture = pictures.read(numpy.pad(numpy.ones((20, 20), bool), 9))
pictures.is_colorful(picture), pictures.ink_canvas(picture)
pictures.ink_canvas(picture, kind="solid")
print(sorted({"scipy.ndimage", "skimage"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def create_diagram(first, second):
    pixels = np.full((64, 64, 3), 255, np.uint8)
    pixels[20:32, 10:22], pixels[20:32, 30:42] = first, second
    return pixels


@pytest.mark.parametrize(
    "inks", [((255, 0, 0), (255, 165, 0)), ((0, 0, 255), (0, 0, 0)), ((128, 0, 128), (0, 0, 0))]
)
def test_two_inks_are_colorful_even_in_a_screenshot(inks):
    screenshot = np.asarray(Image.fromarray(create_diagram(*inks)).resize((300, 300)))
    assert is_colorful(read(create_diagram(*inks)))
    assert is_colorful(read(encode_jpeg(screenshot)))
    assert not is_colorful(read(encode_jpeg(create_diagram(inks[0], inks[0]))))


def test_the_create_color_canvas_is_untouched_or_padded_with_white():
    pixels = create_diagram((255, 0, 0), (0, 0, 255))
    np.testing.assert_array_equal(create_color_canvas(read(pixels), 64).pixels, pixels)
    wide = create_color_canvas(read(pixels[16:48].repeat(3, 0).repeat(3, 1)), 64)
    assert (wide.kind, wide.frame, wide.clarity) == ("colour", (0, -48, 192), 1)
    assert abs(wide.pixels.astype(int) - pixels).mean() < 0.5
