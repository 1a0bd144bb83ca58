"""Decoding pictures, and refusing what is not one."""

import io
import struct
import sys
import warnings
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from treediff.errors import PictureError
from treediff.pictures import read

SHAPE = np.zeros((48, 80), bool)
SHAPE[8:40, 8:24] = SHAPE[8:16, 8:56] = True
PLAIN = Image.fromarray(np.where(SHAPE, 0, 255).astype(np.uint8))


def encode_image(image, image_format, **options):
    stream = io.BytesIO()
    image.save(stream, image_format, **options)
    return stream.getvalue()


def find_dark_pixels(picture):
    return picture.rgba[..., :3].mean(2) < 128


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [
        *[("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        *[("TIFF", mode) for mode in ("1", "F", "CMYK")],
        ("WEBP", "RGB"),
        ("BMP", "RGB"),
        ("GIF", "P"),
    ],
)
def test_every_format_gives_the_same_shape(image_format, mode, tmp_path):
    path = tmp_path / "Рисунок 図.dat"
    path.write_bytes(encode_image(PLAIN.convert(mode), image_format))
    picture = read(path)
    assert picture.size == (80, 48)
    np.testing.assert_array_equal(find_dark_pixels(picture), SHAPE)


def test_sixteen_bits_are_scaled_not_clipped_and_keep_their_transparency():
    image = Image.fromarray(np.where(SHAPE, 257 * 16, 257 * 200).astype(np.uint16))
    assert np.unique(read(encode_image(image, "PNG")).rgba[..., 0]).tolist() == [16, 200]
    transparent = read(encode_image(image, "PNG", transparency=257 * 200))
    np.testing.assert_array_equal(transparent.rgba[..., 3], SHAPE * 255)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(image_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    expected = ImageOps.exif_transpose(
        Image.open(io.BytesIO(encode_image(PLAIN, "PNG", exif=exif)))
    )
    picture = read(encode_image(PLAIN, image_format, exif=exif))
    assert picture.size == expected.size
    np.testing.assert_array_equal(find_dark_pixels(picture), np.asarray(expected) < 128)


@pytest.mark.parametrize(
    "source",
    [
        PLAIN,
        SHAPE,
        1.0 - SHAPE,
        np.asarray(PLAIN).astype(np.int64)[..., None],
        np.asarray(PLAIN).astype(np.uint16) * 257,
        np.asarray(PLAIN.convert("RGBA")) / 255,
    ],
)
def test_images_and_arrays_are_read_like_files(source):
    np.testing.assert_array_equal(read(source).rgba, np.asarray(PLAIN.convert("RGBA")))


def test_large_photo_has_a_reduced_preview():
    picture = read(encode_image(PLAIN.resize((4000, 2400), Image.Resampling.NEAREST), "JPEG"))
    assert (picture.size, picture.rgba.shape) == ((4000, 2400), (614, 1024, 4))
    assert find_dark_pixels(picture).mean() == pytest.approx(SHAPE.mean(), abs=0.002)


def test_heic_is_read_with_the_extra():
    heif = pytest.importorskip("pillow_heif")
    stream = io.BytesIO()
    heif.from_pillow(PLAIN.convert("RGB")).save(stream, quality=90)
    np.testing.assert_array_equal(find_dark_pixels(read(stream.getvalue())), SHAPE)


def test_heic_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(PictureError, match="heic extra"):
        read(b"\0\0\0\x18ftypheic" + bytes(40))


def forge_png_size(side):
    png = encode_image(PLAIN, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"some words", "not a picture"),
        (encode_image(PLAIN, "PNG")[:20], "cut off"),
        (encode_image(PLAIN, "PNG")[:70], "cut off"),
        (encode_image(PLAIN, "JPEG")[:-30], "cut off"),
        (forge_png_size(12_000), "120 megapixels"),
        (forge_png_size(50_000), "120 megapixels"),
        (np.zeros((0, 4)), "empty"),
        (np.zeros((3, 8, 8)), "1 to 4 channels"),
        (np.full((4, 4), np.nan), "not finite"),
        (7, "not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(source, cause):
    with pytest.raises(PictureError, match=cause):
        read(source)


def test_bad_paths_are_refused_without_repeating_the_name(tmp_path):
    with pytest.raises(PictureError, match=r"^no such file$"):
        read(tmp_path / "missing.png")
    with pytest.raises(PictureError, match="a directory"):
        read(tmp_path)


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"])
def test_damaged_files_are_read_or_raise_picture_error(image_format):
    rng, original = np.random.default_rng(0), encode_image(PLAIN, image_format)
    error_count = 0
    for _ in range(30):
        data = bytearray(original[: rng.integers(30, 2 * len(original))])
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            assert read(bytes(data)).rgba.shape[2] == 4
        except PictureError:
            error_count += 1
    assert error_count >= 5


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "block", [b"garbage!" * 4, b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff"]
)
def test_corrupt_exif_block_is_ignored(image_format, block):
    picture = read(encode_image(PLAIN, image_format, exif=b"Exif\0\0" + block))
    np.testing.assert_array_equal(find_dark_pixels(picture), SHAPE)


def test_large_xmp_and_icc_chunks_are_accepted():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    picture = read(encode_image(PLAIN, "PNG", pnginfo=text, icc_profile=bytes(3_000_000)))
    np.testing.assert_array_equal(find_dark_pixels(picture), SHAPE)


def set_tiff_tag(content, tag, old_value, new_value):
    old, new = (struct.pack("<HHIH", tag, 3, 1, value) for value in (old_value, new_value))
    assert old in content
    return content.replace(old, new)


def test_16_bit_white_is_zero_tiff_is_not_inverted():
    content = encode_image(Image.fromarray(SHAPE * np.uint16(65535)), "TIFF")
    picture = read(set_tiff_tag(content, ExifTags.Base.PhotometricInterpretation, 1, 0))
    np.testing.assert_array_equal(find_dark_pixels(picture), SHAPE)


@pytest.mark.parametrize(
    ("values", "image_format"),
    [
        (np.where(SHAPE, 40, 1000).astype(np.uint16), "PNG"),
        (np.where(SHAPE, 100, 4000).astype(np.uint16), "TIFF"),
        (SHAPE.astype(np.uint8), "PNG"),
        (SHAPE.astype(np.uint16), "PNG"),
        (np.where(SHAPE, -7.5, 3.25).astype(np.float32), "TIFF"),
        (np.where(SHAPE, 0.001, 0.02).astype(np.float32), "TIFF"),
    ],
)
def test_narrow_value_range_is_stretched(values, image_format):
    picture = read(encode_image(Image.fromarray(values), image_format))
    np.testing.assert_array_equal(find_dark_pixels(picture), SHAPE)


def test_every_tiff_page_is_reported_and_readable():
    content = encode_image(PLAIN, "TIFF", save_all=True, append_images=[ImageOps.invert(PLAIN)])
    assert read(content).notes == ("only page 1 of 2 was read",)
    np.testing.assert_array_equal(find_dark_pixels(read(content, page=2)), ~SHAPE)
    with pytest.raises(PictureError, match="from 1 to 2, got 3"):
        read(content, page=3)


def test_unsupported_format_is_named_with_a_remedy():
    float_tiff = encode_image(PLAIN.convert("F"), "TIFF")
    for content, expected in [
        (encode_image(PLAIN, "PDF"), "PDF .* pdftoppm"),
        (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG .* as PNG"),
        (set_tiff_tag(float_tiff, ExifTags.Base.BitsPerSample, 32, 64), "float TIFF .* integers"),
    ]:
        with pytest.raises(PictureError, match=expected):
            read(content)


def test_reading_does_not_swap_the_global_warning_filters(monkeypatch):
    content = encode_image(PLAIN, "PNG")
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")
        assert read(content).size == (80, 48)
