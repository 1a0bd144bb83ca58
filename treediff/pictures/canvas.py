"""The square canvas on which the paper's languages are searched."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from treediff.errors import PictureError
from treediff.pictures import raster
from treediff.pictures.color_diagrams import measure_flatness
from treediff.pictures.decoding import Array, Picture
from treediff.pictures.flat_ink import flatten_coverage
from treediff.pictures.framing import Frame, compute_ink_frame, compute_page_frame, resample_frame
from treediff.pictures.measurement import Measurement
from treediff.pictures.measuring import measure_ink

MAX_SOLID_SIDE = 256
SKETCH_SIDE = 128


@dataclass(frozen=True, eq=False)
class Drawing:
    """A cleaned picture, ready to be matched."""

    kind: str  # "solid", "sketch" or "colour"
    pixels: Array  # uint8[n, n] with 255 for ink, or uint8[n, n, 3] for "colour"
    frame: Frame  # may reach outside the picture
    size: tuple[int, int]  # the picture's width and height
    ink: str  # which part was taken as ink: "dark", "light" or "opaque"
    clarity: float  # from 0 (a photograph of something else) to 1 (plainly a drawing)

    def image(self) -> Image.Image:
        """The cleaned picture, on white."""
        return Image.fromarray(self.pixels if self.kind == "colour" else 255 - self.pixels)


def ink_canvas(
    picture: Picture, *, kind: str = "auto", ink: str = "auto", crop: bool = True
) -> Drawing:
    """A picture as one ink: coverage ("solid") or center lines ("sketch")."""
    return create_drawing(measure_ink(picture, kind=kind, ink=ink, crop=crop), crop=crop)


def create_color_canvas(picture: Picture, side: int) -> Drawing:
    """The whole picture on white, padded to a square and resampled to uint8[side, side, 3]."""
    rgb = raster.composite_on_gray(raster.convert_to_rgba(picture.pixels), 255)
    frame = compute_page_frame(picture.size)
    pixels = resample_frame(rgb, frame, side, fill=255)
    return Drawing("colour", pixels, frame, picture.size, "dark", measure_flatness(picture))


def create_drawing(measurement: Measurement, *, crop: bool = True) -> Drawing:
    """The canvas of a measurement of any kind. Without `crop` it covers the whole page."""
    coverage, size = measurement.coverage, measurement.size
    if coverage is None:
        assert measurement.rgba is not None
        return create_color_canvas(Picture(measurement.rgba), MAX_SOLID_SIDE)
    x, y = measurement.origin
    left, top, right, bottom = raster.find_bounds(coverage >= 128)
    bounds = left + x, top + y, right + x, bottom + y
    frame = compute_ink_frame(bounds) if crop else compute_page_frame(size)
    local_frame = frame[0] - x, frame[1] - y, frame[2]
    if measurement.kind == "sketch":
        # scikit-image takes longer to import than a solid takes to solve.
        from treediff.pictures.skeleton import OVERSAMPLING, compute_center_lines

        strokes = resample_frame(coverage, local_frame, SKETCH_SIDE * OVERSAMPLING)
        threshold = 255 if frame[2] < SKETCH_SIDE * OVERSAMPLING else 0
        pixels = compute_center_lines(strokes * (strokes > threshold // 2))
    else:
        side = min(frame[2], MAX_SOLID_SIDE)
        pixels = resample_frame(flatten_coverage(coverage, 1), local_frame, side)
    if not pixels.any():
        raise PictureError("the ink is too fine to show on the canvas")
    if pixels.max() < 128:
        # Shrinking has thinned every mark to a pale gray, which would count as background.
        pixels = (pixels * (255 / pixels.max())).astype(np.uint8)
    return Drawing(measurement.kind, pixels, frame, size, measurement.ink, measurement.clarity)
