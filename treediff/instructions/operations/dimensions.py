"""Reading and setting the dimensions of one shape."""

import math
from dataclasses import replace

import shapely

from treediff.geometry import (
    Arc,
    Circle,
    Cubic,
    Ellipse,
    Line,
    LineTo,
    Ngon,
    Outline,
    Path,
    Polygon,
    Primitive,
    Rect,
    Shape,
    Star,
    Stroke,
    Transform,
    Triangle,
)
from treediff.geometry.shape import wrap_angle
from treediff.geometry.transform import to_direction
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.listing import ListedShape, compute_bounds

DIMENSIONS = ("size", "diameter", "radius", "width", "height", "length", "thickness")
_MAX_SKEW = 3  # degrees by which a shape may be rotated and still count as axis-parallel


def _describe(shape: ListedShape) -> str:
    return f"the {(*shape.kinds, 'shape')[0]}"


def _get_direction(shape: ListedShape, dimension: str) -> float:
    """The angle along which `dimension` is measured. The width of a slot is across it."""
    angle = shape.box.angle
    is_narrow = "line" in shape.kinds or (shape.is_cutter and "slot" in shape.kinds)
    if dimension == "length":
        return angle
    if dimension == "thickness" or (dimension == "width" and is_narrow):
        return angle + 90
    skew = wrap_angle(angle, 90)
    is_own_axis = abs(skew) < _MAX_SKEW or {"rectangle", "ellipse"} & set(shape.kinds)
    return (skew if is_own_axis and "circle" not in shape.kinds else 0) + 90 * (
        dimension == "height"
    )


def get_dimension(shape: ListedShape, dimension: str) -> float:
    """`dimension` is one of DIMENSIONS. The size is the diameter, or else the longer side."""
    node = shape.shape
    if dimension == "thickness" and isinstance(node, Stroke) and not shape.is_implicit:
        return node.width
    if dimension in ("diameter", "radius"):
        if isinstance(node, Circle | Ngon | Star):
            diameter = 2 * node.radius
        elif "circle" in shape.kinds:
            diameter = shape.box.length
        else:
            raise InstructionError(f"{_describe(shape)} has no {dimension}")
        return diameter / 2 if dimension == "radius" else diameter
    if dimension == "size" or "circle" in shape.kinds:
        return shape.box.length
    offset = wrap_angle(_get_direction(shape, dimension) - shape.box.angle, 180)
    if abs(wrap_angle(offset, 90)) < 1e-6:
        return shape.box.length if abs(offset) < 45 else shape.box.breadth
    _, size = compute_bounds([shape])
    return size.real if dimension == "width" else size.imag


def _simplify_shape(shape: ListedShape) -> Shape:
    """A rectangle or slot that is written in another way becomes a `Rect`."""
    is_box = "rectangle" in shape.kinds and not isinstance(shape.shape, Rect)
    if not is_box or (isinstance(shape.shape, Stroke) and not shape.is_cutter):
        return shape.shape
    length, breadth, angle = shape.box
    corner = math.sqrt(max(length * breadth - shape.region.area, 0) / (4 - math.pi))
    corner = breadth / 2 if "slot" in shape.kinds else corner
    rect = Rect(shape.center.real, shape.center.imag, length, breadth, angle, corner)
    outline = rect.get_outline().flatten(breadth / 1000)
    boundary = shape.region.boundary
    distances = shapely.distance(boundary, shapely.points(outline.real, outline.imag))
    return rect.transform(Transform()) if distances.max() < breadth / 50 else shape.shape


def _stretch_shape(shape: ListedShape, angle: float, factor: float) -> Shape:
    node, axis, center = _simplify_shape(shape), to_direction(angle), shape.center

    def map_point(point: complex) -> complex:
        return point + axis * (factor - 1) * ((point - center) / axis).real

    if isinstance(node, Rect | Ellipse):
        if abs(wrap_angle(angle - node.angle, 180)) < 45:
            stretched = replace(node, width=node.width * factor)
        else:
            stretched = replace(node, height=node.height * factor)
        if isinstance(stretched, Rect) and "slot" in shape.kinds:
            return replace(stretched, corner=min(stretched.width, stretched.height) / 2)
        return stretched
    if isinstance(node, Triangle | Polygon):
        mapped = [map_point(complex(*point)) for point in node.points]
        points = tuple((point.real, point.imag) for point in mapped)
        if isinstance(node, Polygon):
            return replace(node, points=points)
        return Triangle(*points[0], *points[1], *points[2])
    if isinstance(node, Primitive):
        outline = node.get_outline()
        if not any(isinstance(edge, Arc) for edge in outline.edges):
            points_by_edge = (map(map_point, vars(edge).values()) for edge in outline.edges)
            edges = (Line(*p) if len(p) == 2 else Cubic(*p) for p in map(list, points_by_edge))
            return Path.from_outline(Outline(tuple(edges), outline.closed))
    raise InstructionError(f"{_describe(shape)} can only be scaled evenly: give its size")


def set_dimension(shape: ListedShape, dimension: str, value: float) -> Shape:
    """The shape with `dimension` equal to `value`, about the same center."""
    if value <= 0:
        raise InstructionError(f"{dimension} must be greater than 0, got {value:g}")
    if dimension == "thickness" and isinstance(shape.shape, Stroke):
        return replace(shape.shape, width=value)
    factor = value / get_dimension(shape, dimension)
    is_regular = "circle" in shape.kinds or isinstance(shape.shape, Ngon | Star)
    if is_regular or dimension in ("size", "diameter", "radius"):
        center = shape.center
        return shape.shape.transform(Transform.from_scaling(factor, center.real, center.imag))
    return _stretch_shape(shape, _get_direction(shape, dimension), factor)


def get_corner_radius(shape: ListedShape) -> float:
    node = _simplify_shape(shape)
    edges = node.get_outline().edges if isinstance(node, Primitive) else ()
    if not any(isinstance(edge, Line) for edge in edges):
        raise InstructionError(f"{_describe(shape)} has no corners")
    return min((edge.radius for edge in edges if isinstance(edge, Arc)), default=0)


def set_corner_radius(shape: ListedShape, radius: float) -> Shape:
    max_radius = shape.box.breadth / 2
    if not 0 <= radius <= max_radius + 1e-6:
        raise InstructionError(f"the corner radius must be 0 to {max_radius:g}, got {radius:g}")

    def round_node(node: Shape) -> Shape:
        match node:
            case Rect() | Ngon() | Polygon():
                return replace(node, corner=radius)
            case Triangle() | Star():
                starts = (edge.start for edge in node.get_outline().edges)
                return Polygon(tuple((point.real, point.imag) for point in starts), radius)
            case Path() if all(isinstance(segment, LineTo) for segment in node.segments):
                segments = tuple(LineTo(s.x, s.y, radius) for s in node.segments)
                return replace(node, segments=segments, fillet=radius)
            case Stroke():
                return replace(node, shape=round_node(node.shape))
        raise InstructionError(f"{_describe(shape)} has no corners between straight sides")

    return round_node(_simplify_shape(shape))
