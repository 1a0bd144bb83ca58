"""Generated color artwork, for the tests of fitting and of verification."""

import io

import numpy as np
import resvg_py
from PIL import Image

from treediff.fitting.artwork.fitting import fit_artwork
from treediff.geometry import Scene
from treediff.pictures.measurement import Measurement

WIDTH, HEIGHT = 200, 150
WHITE_PAGE = f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>'


def render_body(body: str, scale: float = 1, jpeg_quality: int | None = None) -> np.ndarray:
    """Straight RGBA pixels of SVG elements on a page of `WIDTH` x `HEIGHT` units."""
    text = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}">{body}</svg>'
    png = resvg_py.svg_to_bytes(svg_string=text, width=round(WIDTH * scale))
    image = Image.open(io.BytesIO(bytes(png)))
    if jpeg_quality is not None:
        stream = io.BytesIO()
        image.convert("RGB").save(stream, "JPEG", quality=jpeg_quality)
        image = Image.open(stream)
    return np.asarray(image.convert("RGBA"))


def create_measurement(rgba: np.ndarray, kind: str = "artwork", **fields) -> Measurement:
    return Measurement(kind=kind, size=(rgba.shape[1], rgba.shape[0]), rgba=rgba, **fields)


def fit_body(body: str, **options) -> Scene:
    *_, stage = fit_artwork(create_measurement(render_body(body, **options)))
    assert not stage.reason
    return stage.scene
