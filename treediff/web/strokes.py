"""Pen strokes from the page: rasterizing them, and adding them to a picture or to a design."""

import math
from dataclasses import replace
from typing import Annotated, Literal

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from treediff.export.subjects import create_page_scene
from treediff.fitting.structure.parameters import map_numbers
from treediff.geometry import (
    Difference,
    Fill,
    Scene,
    Shape,
    Transform,
    Union,
)
from treediff.geometry.booleans import flatten_shape
from treediff.geometry.queries import merge_layers
from treediff.geometry.scene import BLACK
from treediff.pictures import Measurement
from treediff.rendering.scene_raster import rasterize_scene
from treediff.result import Result
from treediff.solver import solve
from treediff.verification.record import MissingFeature

MAX_PAD_SIDE = 2048  # px
_PEN_WIDTH = 3  # px
_SUBPIXEL_BITS = 4
_RESOLUTION = 1000  # added shapes are rounded to at most the page's width divided by this
_DETAIL_SIDE, _DETAIL_MARGIN = 512, 32  # px, of the image in which added strokes are fitted
_MAX_GAP = 0.15  # of a closed stroke's length: the distance between its ends
_MIN_MATCHED_FRACTION = 0.2  # of a closed stroke's points, which lie near the program's boundary

Coordinate = Annotated[float, Field(ge=-10, le=10)]
Stroke = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=2)]
"""Points whose x and y are both in page widths."""
Pixels = NDArray[np.uint8]


def _scale_strokes(strokes: list[Stroke], page_width: float) -> list[NDArray[np.float64]]:
    return [np.array(stroke) * page_width for stroke in strokes]


def _draw_lines(image: Pixels, lines: list[NDArray[np.float64]], pen_width: int) -> Pixels:
    """Draw black `lines`, each float64[n, 2] in pixels, in place."""
    points = [np.rint((line - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for line in lines]
    cv2.polylines(image, points, False, (0, 0, 0, 255), pen_width, cv2.LINE_AA, _SUBPIXEL_BITS)
    return image


def rasterize_strokes(strokes: list[Stroke], size: tuple[int, int]) -> Pixels:
    """uint8[height, width]: black lines on a white page of `size` pixels."""
    page = np.full(size[::-1], 255, np.uint8)
    return _draw_lines(page, _scale_strokes(strokes, size[0]), _PEN_WIDTH)


def _fit_strokes(strokes: list[Stroke], page_width: float) -> list[Shape]:
    """The separate shapes that `strokes` outline, on a page that is `page_width` units wide."""
    lines = _scale_strokes(strokes, page_width)
    points = np.concatenate(lines)
    corner, extent = points.min(0), max(np.ptp(points, axis=0).max(), 1e-4 * page_width)
    scale = (_DETAIL_SIDE - 2 * _DETAIL_MARGIN) / extent
    image = np.full((_DETAIL_SIDE, _DETAIL_SIDE), 255, np.uint8)
    _draw_lines(image, [(line - corner) * scale + _DETAIL_MARGIN for line in lines], _PEN_WIDTH)
    scene = solve(image, "design", input="sketch", ink="dark", network=False).scene
    x, y = (corner - _DETAIL_MARGIN / scale).tolist()
    to_page = Transform(x, y, scale=float(1 / scale))
    shape = merge_layers(scene.apply_placement()).transform(to_page)
    return list(shape.shapes) if isinstance(shape, Union) else [shape]


def _append_operand(operator: type[Union | Difference], shape: Shape, operand: Shape) -> Shape:
    return operator((*(shape.shapes if isinstance(shape, operator) else (shape,)), operand))


def add_strokes(scene: Scene, strokes: list[Stroke]) -> Scene:
    """A shape that lies mostly on material cuts it, and any other adds to it.

    In a scene of several paints, each shape is a new black layer.
    """
    to_model = scene.placement.to_transform().invert()
    layers, decimals = list(scene.layers), math.ceil(math.log10(_RESOLUTION / scene.width))
    is_monochrome = len({layer.paint for layer in layers}) == 1
    for page_shape in _fit_strokes(strokes, scene.width):
        shape = page_shape.transform(to_model)
        shape = map_numbers(shape, lambda _kind, value, _node: round(value, decimals))
        if not is_monochrome:
            layers.append(Fill(BLACK, shape))
            continue
        region = flatten_shape(shape)
        overlaps = [flatten_shape(layer.shape).intersection(region).area for layer in layers]
        index = int(np.argmax(overlaps))
        operator = Difference if sum(overlaps) > region.area / 2 else Union
        layers[index] = replace(
            layers[index], shape=_append_operand(operator, layers[index].shape, shape)
        )
    return replace(scene, layers=tuple(layers))


def paint_strokes(measurement: Measurement, strokes: list[Stroke]) -> Pixels:
    """The measured page with `strokes` on it, for the languages that search on a canvas."""
    width, height = measurement.size
    if measurement.coverage is None:
        assert measurement.rgba is not None
        page = measurement.rgba.copy()
    else:
        page = np.full((height, width), 255, np.uint8)
        (x, y), coverage = measurement.origin, measurement.coverage
        page[y : y + len(coverage), x : x + coverage.shape[1]] -= coverage
    if measurement.kind != "solid":
        pen_width = max(_PEN_WIDTH * max(width, height) // 512, 1)
        return _draw_lines(page, _scale_strokes(strokes, width), pen_width)
    for shape in _fit_strokes(strokes, width):
        scene = Scene(width, height, "px", (Fill(BLACK, shape),))
        mask = rasterize_scene(scene, width, height)[..., 3] >= 128
        if mask.any():
            page[mask] = 255 if page[mask].mean() < 128 else 0
    return page


def mark_dropped_strokes(result: Result, strokes: list[Stroke]) -> Result:
    """`result`, in which each closed stroke that no edge of the program follows is missing."""
    scene, width = create_page_scene(result), result.measurement.size[0]
    shape = merge_layers(scene.apply_placement()).transform(Transform(scale=width / scene.width))
    boundary, missing = flatten_shape(shape).boundary, list(result.missing)
    marks = [shapely.box(m.x, m.y, m.x + m.width, m.y + m.height) for m in missing]
    for points in _scale_strokes(strokes, width):
        line, size = shapely.LineString(points), np.ptp(points, axis=0)
        is_closed = np.hypot(*(points[0] - points[-1])) < _MAX_GAP * line.length
        is_near = shapely.dwithin(boundary, shapely.points(points), _PEN_WIDTH + 0.1 * size.max())
        is_marked = any(mark.buffer(2 * _PEN_WIDTH).contains(line) for mark in marks)
        if is_closed and is_near.mean() < _MIN_MATCHED_FRACTION and not is_marked:
            missing.append(MissingFeature("stroke", *points.min(0).tolist(), *size.tolist()))
    return replace(result, missing=tuple(missing), solved=result.solved and not missing)


class AddStrokes(BaseModel, extra="forbid"):
    operation: Literal["draw"]
    strokes: Annotated[list[Stroke], Field(min_length=1)]

    def apply_to(self, scene: Scene) -> Scene:
        return add_strokes(scene, self.strokes)
