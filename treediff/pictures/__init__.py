"""From a picture as people save it to its measurement, or to the square canvas of a search."""

from treediff.pictures.canvas import Drawing, create_color_canvas, create_drawing, ink_canvas
from treediff.pictures.color_diagrams import is_colorful
from treediff.pictures.decoding import Picture, Source, read
from treediff.pictures.measurement import Contour, Measurement
from treediff.pictures.measuring import MeasureOptions, measure_ink, measure_picture

__all__ = [
    "Contour",
    "Drawing",
    "MeasureOptions",
    "Measurement",
    "Picture",
    "Source",
    "create_color_canvas",
    "create_drawing",
    "ink_canvas",
    "is_colorful",
    "measure_ink",
    "measure_picture",
    "read",
]
