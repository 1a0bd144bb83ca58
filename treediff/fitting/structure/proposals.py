"""Asking a `Decomposer`, such as tree diffusion, for compound shapes of one contour."""

import cv2
import numpy as np

from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.stage import Decomposer
from treediff.fitting.structure.model import Boundary
from treediff.fitting.structure.polylines import measure_bounds, measure_length
from treediff.geometry import Cubic, Primitive, Shape, Transform

CROP_SIDE = 128
_CONTENT_SIDE = 104
_SUPERSAMPLING = 4
_SUBPIXEL_BITS = 4
_MIN_NUMBER_COUNT = 16  # three primitives cost 9 to 18
_NUMBERS_PER_PRIMITIVE = 5
_MAX_EDGE_COUNT = 16
_MAX_SHORT_EDGE_COUNT = 1
_MIN_EDGE_LENGTH = 5  # px of the crop


def _get_crop_transform(boundary: Boundary) -> Transform:
    low, high = measure_bounds(boundary.points)
    scale = _CONTENT_SIDE / max((high - low).real, (high - low).imag, 1)
    offset = CROP_SIDE / 2 * (1 + 1j) - scale * (low + high) / 2
    return Transform(offset.real, offset.imag, scale=scale)


def is_promising(
    outline: Primitive,
    boundary: Boundary,
    number_count: int,
    max_curve_count: int = 0,
    is_hand_drawn: bool = False,
) -> bool:
    """Whether a program of `number_count` is long enough, and `outline` coarse enough, to gain."""
    edges = outline.get_outline().edges
    if number_count < _MIN_NUMBER_COUNT or len(edges) > _MAX_EDGE_COUNT * (1 + is_hand_drawn):
        return False
    if is_hand_drawn:  # its short edges are slips, which a compound shape leaves out
        return True
    min_length = _MIN_EDGE_LENGTH / _get_crop_transform(boundary).scale
    short_edge_count = sum(measure_length(edge) < min_length for edge in edges)
    curve_count = sum(isinstance(edge, Cubic) for edge in edges)
    return short_edge_count <= _MAX_SHORT_EDGE_COUNT and curve_count <= max_curve_count


def propose_shapes(boundary: Boundary, decompose: Decomposer, number_count: int) -> list[Shape]:
    """The decomposer's shapes for a crop of `boundary`, in the boundary's coordinates."""
    to_crop = _get_crop_transform(boundary)
    points = to_coordinates(to_crop.map_points(boundary.points)) * _SUPERSAMPLING - 0.5
    mask = np.zeros((CROP_SIDE * _SUPERSAMPLING,) * 2, np.uint8)
    cv2.fillPoly(
        mask, [np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)], 255, shift=_SUBPIXEL_BITS
    )
    crop = cv2.resize(mask, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_AREA)
    max_primitives = number_count // _NUMBERS_PER_PRIMITIVE  # a longer form would gain nothing
    return [
        shape.transform(to_crop.invert())
        for shape in decompose(crop.astype(np.uint8), max_primitives)
    ]
