"""PNG files: a subject's page, or a strip of programs."""

import io
import math
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageOps

from treediff.errors import UsageError
from treediff.export.subjects import (
    Subject,
    create_page_scene,
    get_final_program,
    get_framing,
    has_canvas,
)
from treediff.geometry import Scene
from treediff.geometry.booleans import flatten_shape
from treediff.geometry.queries import merge_layers
from treediff.program import MAX_SIZE, Program
from treediff.rendering.scene_raster import MM_PER_INCH, choose_image_size, render_scene_bands

_STRIP_COLUMNS = 10
_STRIP_BORDER = 1  # px
_SAMPLING_TOLERANCE = 1e-4  # px


def encode_png(subject: Subject, size: int | None = None) -> bytes:
    if isinstance(subject, list):
        return encode_image(_render_strip(subject, size))
    image, scene = render_page(subject, size), get_final_program(subject).scene
    if scene.unit == "px":
        return encode_image(image)
    return encode_image(image, dpi=(image.width / scene.width * MM_PER_INCH,) * 2)


def encode_image(image: Image.Image, **options: Any) -> bytes:
    image.save(stream := io.BytesIO(), "PNG", **options)
    return stream.getvalue()


def render_page(subject: Subject, size: int | None = None) -> Image.Image:
    """RGBA for a design. The other languages are on white, in gray or RGB."""
    program, scene = get_final_program(subject), create_page_scene(subject)
    framing = get_framing(subject)
    width, height = choose_image_size(scene, size, max(framing[:2]) if framing else None)
    if not has_canvas(program):
        return render_scene_image(scene, width, height, "RGBA")
    if scene.background is None and max(width, height) <= round(max(scene.width, scene.height)):
        return _sample_pixel_centers(scene, width, height)
    return render_scene_image(scene, width, height, "RGB" if scene.background else "L")


def render_scene_image(scene: Scene, width: int, height: int, mode: str) -> Image.Image:
    """`mode` is Pillow's. A mode without alpha is composited on white."""
    image = Image.new(mode, (width, height), "white")

    def paste_band(rows: slice, pixels: NDArray[np.uint8]) -> None:
        band = Image.fromarray(pixels)
        image.paste(band, (0, rows.start), None if mode == "RGBA" else band)

    render_scene_bands(scene, width, height, paste_band)
    return image


def _sample_pixel_centers(scene: Scene, width: int, height: int) -> Image.Image:
    """Black and white without anti-aliasing, which is how the CSG languages define a picture."""
    region = flatten_shape(merge_layers(scene.apply_placement()), _SAMPLING_TOLERANCE)
    xs = (np.arange(width) + 0.5) * scene.width / width
    ys = (np.arange(height) + 0.5) * scene.height / height
    return Image.fromarray(~shapely.intersects_xy(region, xs, ys[:, None])).convert("L")


def _render_strip(programs: list[Program], size: int | None) -> Image.Image:
    size = size or max(render_page(programs[0]).size)
    step, count = size + 2 * _STRIP_BORDER, len(programs)
    width, height = step * min(count, _STRIP_COLUMNS), step * math.ceil(count / _STRIP_COLUMNS)
    if width * height > MAX_SIZE**2:
        raise UsageError(f"a strip of {width} × {height} pixels is too large: give a smaller size")
    strip = Image.new("RGB", (width, height), "white")
    for index, program in enumerate(programs):
        row, column = divmod(index, _STRIP_COLUMNS)
        cell = ImageOps.expand(render_page(program, size), _STRIP_BORDER, "lightgrey")
        strip.paste(cell, (column * step, row * step), cell if cell.mode == "RGBA" else None)
    return strip
