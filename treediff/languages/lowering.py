"""From painted shapes to a `Scene` that covers the same pixels as `rendering.color_raster`."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import replace

from treediff import geometry
from treediff.geometry import Color, Difference, Fill, Rect, Scene, Stroke
from treediff.geometry.scene import WHITE
from treediff.rendering.color_raster import compute_hard_edges
from treediff.rendering.path_shapes import PathShape
from treediff.rendering.shape_rows import NO_PAINT, RECT, TRIANGLE, Shape

_compute_hard_edges = inspect.unwrap(compute_hard_edges)  # interpreted, so numba is not loaded


def _create_rect(xs: tuple[int, ...], ys: tuple[int, ...], tag: int) -> Rect:
    (left, right), (top, bottom) = xs, ys
    return Rect((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, tag=tag)


def _lower_hard_rectangle(shape: Shape) -> Iterator[tuple[int, geometry.Shape]]:
    """An axis-aligned rectangle has its edges on pixel boundaries."""
    xs = _compute_hard_edges(shape.x, shape.width, shape.line)
    ys = _compute_hard_edges(shape.y, shape.height, shape.line)
    fill, outer, hole = (_create_rect(xs[i : i + 2], ys[i : i + 2], shape.node) for i in (0, 2, 4))
    yield shape.fill, fill
    borders = {xs[4] - xs[2], xs[3] - xs[5], ys[4] - ys[2], ys[3] - ys[5]}
    if hole.width <= 0 or hole.height <= 0:
        yield shape.stroke, outer
    elif len(borders) > 1:
        yield shape.stroke, Difference((outer, hole), tag=shape.node)
    elif width := borders.pop():
        centerline = replace(hole, width=hole.width + width, height=hole.height + width)
        yield shape.stroke, Stroke(width, centerline, join="miter", tag=shape.node)


def _lower_path(path: PathShape) -> Iterator[tuple[int, geometry.Shape]]:
    if len(path.points) > 2:
        yield path.fill, geometry.Polygon(path.points, tag=path.node)
    segments = tuple(geometry.LineTo(*point) for point in path.points[1:])
    centerline = geometry.Path(*path.points[0], segments, closed=path.closed, tag=path.node)
    yield path.stroke, Stroke(path.line, centerline, tag=path.node)


def _lower_shape(shape: Shape) -> Iterator[tuple[int, geometry.Shape]]:
    """Yield the paint and the region of the shape's fill, and then of its stroke."""
    x, y, width, height, tag = shape.x, shape.y, shape.width, shape.height, shape.node
    line = shape.line or 1
    region: geometry.Shape
    if shape.kind == TRIANGLE:
        region = geometry.Triangle(x, y, width, height, shape.angle, shape.corner, tag=tag)
    elif shape.kind == RECT and not shape.angle and not shape.corner:
        yield from _lower_hard_rectangle(shape)
        return
    elif shape.kind == RECT:
        region = Rect(x, y, width, height, shape.angle, shape.corner, tag=tag)
    elif not (width and height):  # a degenerate ellipse is its stroke: a bar
        if width or height:
            yield shape.stroke, Rect(x, y, width or line, height or line, tag=tag)
        return
    elif width == height:
        region = geometry.Circle(width / 2, x, y, tag=tag)
    else:
        region = geometry.Ellipse(x, y, width, height, shape.angle, tag=tag)
    yield shape.fill, region
    yield shape.stroke, Stroke(line, region, join="miter", tag=tag)


def lower_painted_shapes(shapes: Iterable[Shape | PathShape], side: int) -> Scene:
    """`shapes` are in painting order, on a white canvas of `side` pixels."""
    layers = tuple(
        Fill(Color(*paint.to_bytes(3)), region)
        for shape in shapes
        for paint, region in (
            _lower_path(shape) if isinstance(shape, PathShape) else _lower_shape(shape)
        )
        if paint != NO_PAINT and not (isinstance(region, Rect) and not region.width * region.height)
    )
    return Scene(side, side, "px", layers, WHITE)
