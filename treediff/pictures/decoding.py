"""Decodes files, bytes, PIL images and arrays to upright 8-bit pixels at full resolution."""

import io
import os
import struct
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from treediff.errors import PictureError

Array = NDArray[Any]
Source = str | os.PathLike[str] | bytes | Image.Image | Array

MAX_PIXELS = 120_000_000
PREVIEW_SIDE = 1024
HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", *TIFF_SIGNATURES)
# Pillow reads more, but EPS runs Ghostscript and the rest are rarely used and less tested.
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "ICO", "AVIF")
UNSUPPORTED_FORMATS = {
    b"%PDF-": "PDF is not supported: convert the page, as in pdftoppm -r 300 -png in.pdf out",
    b"<svg": "SVG is not supported as a picture: export it as PNG, as in resvg in.svg out.png",
    b"%!PS": "PostScript is not supported: export it as PNG",
    b"8BPS": "Photoshop PSD is not supported: export it as PNG",
}
# Pillow's decoders report corrupt data with any of these.
DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, TypeError, RuntimeError, struct.error)
TOO_LARGE_MESSAGE = f"the picture is over the limit of {MAX_PIXELS // 10**6} megapixels"
DAMAGED_MESSAGE = "the picture is cut off or damaged"
WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)
MAX_MASK_VALUE = 3
EXPOSURE_TAGS = (ExifTags.Base.ExposureTime, ExifTags.Base.FNumber, ExifTags.Base.FocalLength)
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)

# Editors embed XMP and ICC chunks above Pillow's default of 1 MB. Its limit on the total remains.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
# Set once, because `warnings.catch_warnings` is not thread-safe. MAX_PIXELS is checked below.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Ico)ImagePlugin")


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What a file states about itself."""

    dpi: tuple[float, float] | None = None  # along x and y of the upright picture
    is_from_camera: bool = False  # it records an exposure
    is_from_editor: bool = False  # it names a program and no device
    is_lossy: bool = False
    page_count: int = 1


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded picture."""

    pixels: Array  # uint8[height, width, channels]: gray, RGB or straight RGBA
    metadata: Metadata = Metadata()
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, after EXIF rotation."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @cached_property
    def rgba(self) -> Array:
        """uint8[height, width, 4]: a preview of at most PREVIEW_SIDE pixels a side."""
        scale = min(1.0, PREVIEW_SIDE / max(self.size))
        width, height = (max(1, round(length * scale)) for length in self.size)
        image = Image.fromarray(self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels)
        return np.asarray(image.resize((width, height), Image.Resampling.BOX).convert("RGBA"))


def read(source: Source, *, page: int = 1) -> Picture:
    """Decode `source`, or raise PictureError with the cause. The caller adds the file's name.

    `page` selects a page of a TIFF file, counting from 1.
    """
    if isinstance(source, np.ndarray):
        return Picture(_convert_to_pixels(_convert_array(source)))
    try:
        if isinstance(source, Image.Image):
            return _decode_image(source, page)
        with _open_stream(source) as stream, open_image(stream) as image:
            return _decode_image(image, page)
    except PictureError:
        raise
    except Image.DecompressionBombError:
        raise PictureError(TOO_LARGE_MESSAGE) from None
    except DECODER_ERRORS as error:
        raise PictureError(DAMAGED_MESSAGE) from error


def _open_stream(source: str | os.PathLike[str] | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        raise PictureError(f"expected a path, bytes, image or array, not {type(source).__name__}")
    if Path(source).is_dir():
        raise PictureError("it is a directory, not a picture")
    try:
        stream = Path(source).open("rb")  # noqa: SIM115 (the caller closes it)
    except FileNotFoundError:
        raise PictureError("no such file") from None
    except OSError as error:
        raise PictureError(f"cannot be opened: {error.strerror}") from None
    if stream.seekable():
        return stream
    with stream:
        return io.BytesIO(stream.read())


def open_image(stream: BinaryIO) -> Image.Image:
    """Identify the format and read the header. Pixels are not decoded until they are used."""
    header = stream.read(2048)
    stream.seek(0)
    if not header:
        raise PictureError("the file is empty")
    formats = list(FORMATS)
    if header[4:8] == b"ftyp" and header[8:12] in HEIC_BRANDS:
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise PictureError(
                "HEIC needs the heic extra: pip install 'treediff-synth[heic]'"
            ) from None
        register_heif_opener()
        formats.insert(0, "HEIF")
    try:
        return Image.open(stream, formats=formats)
    except UnidentifiedImageError:
        raise PictureError(_describe_unidentified_file(stream, header)) from None


def _describe_unidentified_file(stream: BinaryIO, header: bytes) -> str:
    if header.startswith(TIFF_SIGNATURES):
        tags = TiffImagePlugin.ImageFileDirectory_v2(header[:8])
        stream.seek(tags.next or 0)
        tags.load(stream)
        if 3 in tags.get(TiffImagePlugin.SAMPLEFORMAT, ()):
            return "float TIFF is supported only as 32-bit gray: save it with 8 or 16-bit integers"
    if header.startswith(SIGNATURES):
        return DAMAGED_MESSAGE
    messages = (message for marker, message in UNSUPPORTED_FORMATS.items() if marker in header)
    return next(messages, "not a picture")


def _decode_image(image: Image.Image, page: int) -> Picture:
    is_tiff = isinstance(image, TiffImagePlugin.TiffImageFile)
    page_count = getattr(image, "n_frames", 1) if is_tiff else 1
    if not 1 <= page <= page_count:
        raise PictureError(f"page must be from 1 to {page_count}, got {page}")
    if page > 1:
        image.seek(page - 1)
    _check_size(*image.size)
    # Loading a TIFF applies its orientation and deletes the tag.
    tiff_orientation = _read_exif_tags(image).get(ExifTags.Base.Orientation) if is_tiff else None
    image.load()
    tags = _read_exif_tags(image)
    orientation = tags.get(ExifTags.Base.Orientation)
    upright = _convert_to_8_bits(image)
    if orientation in TRANSPOSE_BY_ORIENTATION:
        upright = upright.transpose(TRANSPOSE_BY_ORIENTATION[orientation])
    dpi = image.info.get("dpi")
    if dpi and (tiff_orientation or orientation) in AXIS_SWAPPING_ORIENTATIONS:
        dpi = dpi[::-1]
    has_software = ExifTags.Base.Software in tags or "Software" in image.info
    metadata = Metadata(
        dpi=(float(dpi[0]), float(dpi[1])) if dpi else None,
        is_from_camera=any(tag in tags for tag in EXPOSURE_TAGS),
        is_from_editor=has_software and ExifTags.Base.Make not in tags,
        is_lossy=image.format in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF"),
        page_count=page_count,
    )
    notes = (f"only page {page} of {page_count} was read",) if page_count > 1 else ()
    return Picture(_convert_to_pixels(upright), metadata, notes)


def _read_exif_tags(image: Image.Image) -> dict[int, Any]:
    """The main and the EXIF directory. A corrupt block has no tags; the pixels remain valid."""
    tags: dict[int, Any] = {}
    try:
        exif = image.getexif()
        tags |= exif
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
    except DECODER_ERRORS:
        pass
    return tags


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PictureError(f"{TOO_LARGE_MESSAGE} ({width} × {height})")
    if not width * height:
        raise PictureError("the picture is empty")


def _convert_to_8_bits(image: Image.Image) -> Image.Image:
    """Convert to mode L, RGB or RGBA without clipping."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        levels = _scale_to_uint8(values)
        tags = getattr(image, "tag_v2", {})
        is_white_zero = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
        is_mask = image.mode != "F" and values.max() == 1
        gray = Image.fromarray(255 - levels if is_white_zero or is_mask else levels)
        if "transparency" not in image.info:
            return gray
        gray.putalpha(Image.fromarray(values != image.info["transparency"]))
        return gray.convert("RGBA")
    opaque_mode = "L" if image.mode in ("1", "L") else "RGB"
    mode = "RGBA" if image.has_transparency_data else opaque_mode
    image = image if image.mode == mode else image.convert(mode)
    if mode != "RGBA" and 0 < (maximum := np.max(image.getextrema())) <= MAX_MASK_VALUE:
        # A mask of 0 and 1, whose 1 is ink; or the high byte of 10-bit RGB, all that Pillow keeps.
        levels = np.asarray(image) * np.uint8(255 // maximum)
        return Image.fromarray(255 - levels if maximum == 1 else levels)
    return image


def _convert_to_pixels(image: Image.Image) -> Array:
    """uint8[height, width, 1, 3 or 4], with an alpha channel only if some pixel is not opaque."""
    if image.has_transparency_data:
        is_opaque = image.getchannel("A").getextrema()[0] == 255
        image = image.convert("RGB" if is_opaque else "RGBA")
    return np.atleast_3d(np.asarray(image))


def _convert_array(values: Array) -> Image.Image:
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    has_valid_shape = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (2, 3, 4))
    if not has_valid_shape or values.dtype.kind not in "buif":
        raise PictureError(
            "an array must hold numbers, as [height, width] or [height, width, 1 to 4 channels], "
            f"not {values.dtype}{list(values.shape)}"
        )
    _check_size(values.shape[1], values.shape[0])
    # A mask marks its shape with True, so True is ink.
    return Image.fromarray(_scale_to_uint8(~values if values.dtype == bool else values))


def _scale_to_uint8(values: Array) -> Array:
    """Scale to 0..255. White is the first of WHITE_LEVELS that covers the values."""
    minimum, maximum = float(values.min()), float(values.max())
    if not np.isfinite([minimum, maximum]).all():
        raise PictureError("the picture holds values that are not finite")
    # Resampled floats overshoot black and white a little.
    white = next((white for white in WHITE_LEVELS if maximum <= 1.25 * white), maximum)
    black = 0.0
    if values.dtype.kind == "f" and 0 < maximum < 0.1 * white:
        white = maximum
    if minimum < -0.25 * white and minimum < maximum:
        black, white = minimum, maximum
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    scaled += 0.5
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)
