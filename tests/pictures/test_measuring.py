"""Kinds, contours, cleaning and scale, on generated scans, photos and screenshots."""

import io
import re

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from treediff.errors import PictureError, UsageError
from treediff.geometry import Color
from treediff.pictures import MeasureOptions, create_drawing, measure_ink, measure_picture, read
from treediff.pictures.contours import compute_area

WIDTH, HEIGHT = 560, 420
Y, X = np.indices((HEIGHT, WIDTH)) + 0.5
HOLES = [(190, 170, 40), (340, 240, 12), (390, 150, 5)]


# Shapes are signed distances in pixels, negative inside.
def make_disc(x, y, radius):
    return np.hypot(X - x, Y - y) - radius


def make_box(x, y, width, height, degrees=0):
    local = (X - x + 1j * (Y - y)) * np.exp(-1j * np.radians(degrees))
    return np.maximum(abs(local.real) - width / 2, abs(local.imag) - height / 2)


def cut_holes(shape):
    return np.max([shape, *(-make_disc(*hole) for hole in HOLES)], axis=0)


def make_stroke(shape, width=3):
    return abs(shape + 2 * np.sin(X / 31) + 1.5 * np.sin(Y / 17)) - width / 2


PLATE = cut_holes(make_box(280, 200, 320, 200))
PEN = make_stroke(np.maximum(make_box(280, 200, 320, 200), -make_disc(*HOLES[0])))


def paint(shape, color=20, background=245):
    coverage = (0.5 - shape).clip(0, 1)[..., None]
    return coverage * color + (1 - coverage) * background + np.zeros(3)


def encode(pixels, image_format="PNG", **options):
    stream = io.BytesIO()
    values = pixels.round().clip(0, 255).astype(np.uint8)
    Image.fromarray(values.squeeze()).save(stream, image_format, **options)
    return stream.getvalue()


def simulate_camera(pixels, falloff=0.3, **options):
    blurred = np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), 0.9))
    lit = blurred * (0.96 - falloff * X / WIDTH)[..., None]
    noise = np.random.default_rng(0).normal(0, 3, lit.shape)
    return encode(lit + noise, "JPEG", quality=88, **options)


def cast_shadow(shape, depth=0.45, blur=6, offset=9):
    coverage = np.roll((0.5 - shape).clip(0, 1), (offset, offset), (0, 1))
    return 1 - depth * cv2.GaussianBlur(coverage, (0, 0), blur)[..., None]


def measure_edge_error(measurement, shape):
    points = np.concatenate([contour.points for contour in measurement.contours])
    x, y = (points - 0.5).astype(np.float32).T
    return abs(cv2.remap(shape, x[None], y[None], cv2.INTER_LINEAR)).max()


@pytest.mark.parametrize(
    ("color", "background"), [(20, 250), (205, 40), ((150, 105, 60), 240), ((250, 220, 30), 245)]
)
def test_hole_diameters_are_exact_given_the_reported_blur(color, background):
    measurement = measure_picture(simulate_camera(paint(PLATE, color, background), 0.1))
    outer, *holes = measurement.contours
    assert (measurement.kind, outer.parent, outer.is_hole) == ("solid", -1, False)
    assert [(hole.parent, hole.is_hole) for hole in holes] == [(0, True)] * 3
    assert compute_area(outer.points) == pytest.approx(320 * 200, rel=0.001)
    radii = np.sqrt(sorted(-compute_area(hole.points) / np.pi for hole in holes))
    radii += (measurement.blur**2 + 0.25) / (2 * radii)
    # Yellow differs from white mainly in chroma, which JPEG stores at half resolution.
    is_chroma_edge = np.ptp(color) > 200
    assert 2 * radii == pytest.approx([10, 24, 80], abs=0.15 if is_chroma_edge else 0.1)
    assert measurement.blur == pytest.approx(1.15 if is_chroma_edge else 0.9, abs=0.1)
    assert measurement.tolerance == max(1, measurement.blur)


def test_antialiased_edges_are_located_to_a_tenth_of_a_pixel():
    disc = make_disc(280.3, 200.6, 150.2)
    is_inside = cv2.resize(disc, None, fx=6, fy=6) < 0
    coverage = cv2.resize(
        is_inside.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA
    )
    measurement = measure_picture(encode(paint(0.5 - coverage, (30, 100, 220), (250, 245, 230))))
    assert measure_edge_error(measurement, disc) < 0.1
    assert (measurement.is_digital, measurement.blur) == (True, 0)
    assert measurement.ink_color == Color(30, 100, 220)
    assert measurement.background == Color(250, 245, 230)


def make_checkerboard(side, dark, light):
    return np.where((X // side + Y // side) % 2, dark, light)[..., None]


def fill_outside(is_outside, level):
    return np.where(is_outside, level, 245)[..., None]


GRAIN = np.random.default_rng(1).normal(0, 35, (HEIGHT, WIDTH, 1))
GLARE = np.exp(-(((X - 280) / 25) ** 2))[..., None]
SPECKS = np.min([make_disc(x, y, 1.4) for x, y in [(40, 50), (500, 380), (470, 90)]], axis=0)
INSET_BORDER = abs(make_box(280, 210, 530, 390)) - 1
PLATE_SCENES = {
    "gray lid": lambda: simulate_camera(paint(PLATE, 20, fill_outside((X < 70) | (Y < 40), 150))),
    "askew black lid": lambda: simulate_camera(
        paint(PLATE, 20, fill_outside((X + Y / 20 > 520) | (Y - X / 20 > 350), 12))
    ),
    "scanner edge": lambda: simulate_camera(paint(PLATE, 60, fill_outside(Y > 410, 10))),
    "table": lambda: simulate_camera(
        paint(PLATE, 20, paint(make_box(280, 210, 480, 330, 3), 245, (140, 100, 60)))
    ),
    "soft shadow": lambda: simulate_camera(paint(PLATE, 20, 245 * cast_shadow(PLATE))),
    "hard shadow": lambda: simulate_camera(paint(PLATE, 20, 245 * cast_shadow(PLATE, 0.4, 1))),
    "shadow across": lambda: simulate_camera(paint(PLATE) * np.where(Y > 275, 0.65, 1)[..., None]),
    "smooth glare": lambda: simulate_camera(paint(PLATE, 80 + 110 * GLARE)),
    "grainy glare": lambda: simulate_camera(paint(PLATE, 60 + GLARE * (150 + GRAIN))),
    "two colors": lambda: simulate_camera(
        paint(PLATE, np.where(X[..., None] < 280, (20, 20, 20), (240, 200, 40)))
    ),
    "dust": lambda: simulate_camera(
        paint(np.maximum(np.minimum(PLATE, SPECKS), -make_disc(250, 260, 1))), dpi=(300, 300)
    ),
    "screenshot border": lambda: encode(
        paint(PLATE, 0, fill_outside(make_box(280, 210, 556, 416) > 0, 128))
    ),
    "page border": lambda: encode(paint(np.minimum(PLATE, INSET_BORDER))),
    "drop shadow": lambda: encode(paint(PLATE, (30, 100, 220), 255 * cast_shadow(PLATE))),
    "checkerboard": lambda: encode(paint(PLATE, (200, 30, 30), make_checkerboard(10, 204, 255))),
    "compressed checkerboard": lambda: encode(
        paint(PLATE, 0, make_checkerboard(16, 230, 255)), "JPEG", quality=85
    ),
}


@pytest.mark.parametrize("name", PLATE_SCENES)
def test_plate_is_separated_from_its_surroundings(name):
    measurement = measure_picture(PLATE_SCENES[name]())
    assert measurement.kind == "solid"
    assert [contour.is_hole for contour in measurement.contours] == [False, True, True, True]
    assert measure_edge_error(measurement, PLATE) < (3 if "grainy" in name else 1.5)
    assert not measurement.ignored_contours
    assert all(contour.visible is None for contour in measurement.contours)


SKETCH_SCENES = {
    "pen": lambda: encode(paint(PEN)),
    "black lid": lambda: simulate_camera(paint(PEN, 20, fill_outside((X < 60) | (Y > 380), 12))),
    "shadow across": lambda: simulate_camera(paint(PEN) * np.where(X > 300, 0.55, 1)[..., None]),
    "page border": lambda: simulate_camera(paint(np.minimum(PEN, INSET_BORDER))),
    "steep ruling": lambda: simulate_camera(
        paint(PEN, 20, np.where((Y - 0.4 * X) % 28 < 1.5, 170, 245)[..., None])
    ),
    "digital ruling": lambda: encode(paint(PEN, 0, paint(Y % 30 - 1, (150, 190, 240), 255))),
}


@pytest.mark.parametrize("name", SKETCH_SCENES)
def test_sketch_is_separated_from_its_surroundings(name):
    measurement = measure_picture(SKETCH_SCENES[name]())
    assert measurement.kind == "sketch"
    assert [contour.is_hole for contour in measurement.contours] == [False, True, False, True]
    assert measure_edge_error(measurement, PEN) < 3
    assert create_drawing(measurement).pixels.shape == (128, 128)


def test_small_drawing_on_a_large_page_keeps_its_resolution():
    page = np.full((2400, 1800, 1), 245.0)
    page[1500 : 1500 + HEIGHT, 200 : 200 + WIDTH] = paint(PEN)[..., :1]
    page *= np.linspace(0.7, 1, 1800)[:, None]
    page += np.random.default_rng(0).standard_normal(page.shape, np.float32) * 3
    measurement = measure_picture(encode(page, "JPEG", quality=90))
    points = np.concatenate([contour.points for contour in measurement.contours]) - (200, 1500)
    assert (measurement.kind, len(measurement.contours)) == ("sketch", 4)
    assert abs(PEN[points[:, 1].astype(int), points[:, 0].astype(int)]).max() < 2


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (abs(make_disc(280, 210, 170)) - 5, "solid"),
        (abs(make_box(280, 210, 400, 260, 7)) - 5, "solid"),
        (abs(make_disc(280, 210, 170)) - 1.5, "sketch"),
        (make_stroke(make_disc(280, 210, 170), 10), "sketch"),
    ],
)
def test_exact_lines_are_solid_unless_they_are_hairlines(shape, expected):
    assert measure_picture(encode(paint(shape))).kind == expected
    assert measure_picture(simulate_camera(paint(shape))).kind == expected


@pytest.mark.parametrize("second_color", [(200, 30, 30), (128, 128, 128), (236, 238, 240)])
@pytest.mark.parametrize("image_format", ["PNG", "JPEG"])
def test_second_flat_color_makes_artwork(second_color, image_format):
    pixels = paint(make_disc(380, 200, 90), 0, paint(make_disc(200, 200, 120), second_color, 255))
    measurement = measure_picture(encode(pixels, image_format, dpi=(300, 300)))
    assert (measurement.kind, measurement.mm_per_pixel, measurement.notes) == ("artwork", None, ())
    assert abs(measurement.rgba[200, 150, :3] - np.array(second_color)).max() <= 3


def test_scene_is_a_photograph_with_a_note():
    noise = np.random.default_rng(1).normal(size=(HEIGHT, WIDTH, 3))
    scene = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1, 4, 16))
    measurement = measure_picture(encode(128 + 80 * scene, "JPEG"))
    assert measurement.kind == "photograph"
    assert "photograph" in measurement.notes[0]


@pytest.mark.parametrize("center", [(100, 200), (280, 370), (470, 60)])
def test_cut_off_part_is_kept_and_reported(center):
    part = np.maximum(make_box(*center, 320, 200), -make_disc(center[0], center[1] - 10, 30))
    measurement = measure_picture(simulate_camera(paint(part)))
    outer, hole = measurement.contours
    is_on_frame = ((outer.points < 0.75) | (outer.points > (WIDTH - 0.75, HEIGHT - 0.75))).any(1)
    assert is_on_frame.sum() > 190
    np.testing.assert_array_equal(outer.visible, ~is_on_frame)
    assert hole.visible is None
    assert measurement.notes == ("the part is cut off by the edge of the picture",)


def test_removed_mark_of_nearly_feature_size_is_reported():
    part = np.maximum(PLATE, -make_disc(250, 260, 2.7))
    measurement = measure_picture(simulate_camera(paint(part), dpi=(300, 300)))
    (ignored,) = measurement.ignored_contours
    assert len(measurement.contours) == 4
    assert ignored.points.mean(0) == pytest.approx((250, 260), abs=1)


def photograph_sheet(page, table):
    """`page` is 140 x 105 mm, at 4 pixels per millimeter."""
    corners = np.float32([(0, 0), (WIDTH, 0), (WIDTH, HEIGHT), (0, HEIGHT)])
    targets = np.float32([(85, 50), (490, 35), (535, 385), (30, 370)])
    homography = cv2.getPerspectiveTransform(corners - 0.5, targets - 0.5)
    return simulate_camera(
        cv2.warpPerspective(page, homography, (WIDTH, HEIGHT), borderValue=table)
    )


@pytest.mark.parametrize("table", [(150, 108, 66), (25, 25, 25), (205, 205, 205)])
def test_sheet_gives_perspective_and_scale(table):
    source = photograph_sheet(paint(PLATE), table)
    measurement = measure_picture(source, MeasureOptions(sheet="14x10.5cm"))
    outer, *holes = (contour.points * measurement.mm_per_pixel for contour in measurement.contours)
    assert [*outer.min(0), *outer.max(0)] == pytest.approx([30, 25, 110, 75], abs=0.2)
    assert sorted(np.ptp(hole[:, 0]) for hole in holes) == pytest.approx([2.5, 6, 20], abs=0.2)


def test_empty_or_absent_sheet_is_an_error():
    options = MeasureOptions(sheet="140x105")
    with pytest.raises(PictureError, match="sheet is empty"):
        measure_picture(photograph_sheet(paint(SPECKS), (150, 108, 66)), options)
    with pytest.raises(PictureError, match="no sheet of 210 x 297 mm"):
        measure_picture(simulate_camera(paint(make_disc(280, 200, 90))), MeasureOptions(sheet="a4"))


def test_only_a_scanner_tag_gives_the_scale():
    def get_scale(source):
        return measure_picture(source).mm_per_pixel

    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FNumber] = 1.8
    text.add_text("Software", "an editor")
    pixels = paint(PLATE)
    assert get_scale(simulate_camera(pixels, dpi=(300, 300))) == 25.4 / 300
    assert get_scale(encode(pixels, dpi=(600, 600))) == 25.4 / 600
    assert get_scale(simulate_camera(pixels, dpi=(300, 300), exif=exif)) is None
    assert get_scale(simulate_camera(pixels, dpi=(72, 72))) is None
    assert get_scale(encode(pixels, dpi=(300, 300), pnginfo=text)) is None


def test_unequal_dpi_is_resampled_to_square_pixels():
    measurement = measure_picture(simulate_camera(paint(PLATE), dpi=(300, 150)))
    size = np.ptp(measurement.contours[0].points, axis=0) * measurement.mm_per_pixel
    assert size == pytest.approx((320 * 25.4 / 300, 200 * 25.4 / 150), abs=0.06)
    assert measurement.notes == ("scan at 300 x 150 dpi",)


@pytest.mark.parametrize(
    "options", [{"width": "8cm"}, {"height": 50}, {"width": "3.1496in", "height": "50mm"}]
)
def test_size_is_measured_along_the_axes_of_the_part(options):
    source = simulate_camera(paint(make_box(280, 210, 320, 200, 14)))
    measurement = measure_picture(source, MeasureOptions(**options))
    assert measurement.mm_per_pixel == pytest.approx(0.25, rel=0.002)


def test_width_applies_to_sketches_and_artwork():
    artwork = paint(make_disc(280, 200, 40), (200, 30, 30), paint(PLATE, 0, 255))
    for pixels in (paint(abs(make_box(280, 200, 320, 200)) - 2), artwork):
        measurement = measure_picture(encode(pixels), MeasureOptions(width="80mm"))
        assert measurement.mm_per_pixel == pytest.approx(0.25, rel=0.005)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"width": "90furlong"}, "unknown unit 'furlong'"),
        ({"width": "wide"}, "got 'wide'"),
        ({"height": "0mm"}, "greater than 0, got '0mm'"),
        ({"width": -3}, "greater than 0, got -3"),
        ({"dpi": 0}, "greater than 0, got 0"),
        ({"sheet": "b9"}, "got 'b9'"),
        ({"sheet": "0x20"}, "'0x20' must be finite and greater than 0"),
        ({"width": "80mm", "height": "80mm"}, "width 80mm and height 80mm contradict"),
        ({"width": "80mm", "dpi": 300}, "width 80mm contradicts dpi 300"),
    ],
)
def test_invalid_size_is_named(options, expected):
    with pytest.raises(UsageError, match=re.escape(expected)):
        measure_picture(encode(paint(PLATE)), MeasureOptions(**options))


@pytest.mark.parametrize("kind", ["auto", "solid"])
@pytest.mark.parametrize("hairline_level", [100, 200])
def test_hairline_does_not_make_a_digital_picture_lose_parts_at_its_edge(kind, hairline_level):
    pixels = np.where((PLATE < 0) | (make_disc(WIDTH, HEIGHT, 30) < 0), 0, 255).astype(np.uint8)
    rows = np.s_[280, 130:430] if hairline_level < 128 else np.s_[340, 130:430]
    pixels[rows] = hairline_level
    measurement = measure_ink(read(pixels), kind=kind, ink="dark", crop=False)
    assert measurement.is_digital
    assert sum(not contour.is_hole for contour in measurement.contours) == 2
