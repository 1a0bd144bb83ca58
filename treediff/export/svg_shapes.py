"""The SVG elements of a layer's shape. Whatever SVG cannot say without a mask becomes a path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from treediff.export.svg_paths import PathFormatter, format_decimal
from treediff.geometry import (
    Circle,
    Ellipse,
    Line,
    Mirror,
    Outline,
    Pattern,
    Primitive,
    Rect,
    Rotate,
    Shape,
    Stroke,
    Transform,
    Union,
    combine_shapes,
)
from treediff.geometry.booleans import flatten_shape, resolve_shape
from treediff.geometry.outline_measures import match_circle

_ANGLE_DECIMALS = 3


@dataclass(frozen=True, kw_only=True)
class ShapeWriter:
    """Elements inherit their fill. Only strokes carry `paint`, a color or a gradient's URL."""

    formatter: PathFormatter
    create_id: Callable[[], str]
    paint: str = "#000000"
    max_gap: float = 0  # shapes this close touch
    min_overlap: float = np.inf  # touching shapes merge, unless they overlap this deeply
    is_stroke: bool = False  # whether the shapes are center lines, which never merge

    def create_element(self, tag: str, **attributes: float | str) -> Element:
        format_numbers = self.formatter.format_numbers
        texts = {k: v if isinstance(v, str) else format_numbers(v) for k, v in attributes.items()}
        return Element(tag, {name.replace("_", "-"): text for name, text in texts.items()})

    def write_shape(self, shape: Shape) -> list[Element]:
        match shape:
            case Primitive():
                return self._write_primitive(shape)
            case Stroke() if not self.is_stroke:
                return self._write_stroke(shape)
            case Union():
                return self._write_union(shape)
            case Pattern():
                return self._write_pattern(shape)
        return self.write_outlines(resolve_shape(shape))

    def write_outlines(self, outlines: Sequence[Outline]) -> list[Element]:
        """One element, or none if there are no edges."""
        if not any(outline.edges for outline in outlines):
            return []
        outline = outlines[0]
        if len(outlines) == 1 and (circle := match_circle(outline)):
            return self._write_primitive(circle)
        is_polygon = outline.closed and all(isinstance(edge, Line) for edge in outline.edges)
        if len(outlines) == 1 and is_polygon and len(outline.edges) > 2:
            pairs = (self.formatter.format_points(edge.start) for edge in outline.edges)
            return [Element("polygon", points=" ".join(pair.replace(" ", ",") for pair in pairs))]
        return [Element("path", d=self.formatter.format_outlines(outlines))]

    def _write_primitive(self, shape: Primitive) -> list[Element]:
        if isinstance(shape, Circle):
            return [self.create_element("circle", cx=shape.x, cy=shape.y, r=shape.radius)]
        if not (isinstance(shape, Ellipse | Rect) and shape.width and shape.height):
            outline = shape.get_outline()
            return self.write_outlines([outline]) if outline.closed or self.is_stroke else []
        if shape.angle and not shape.angle % 90:
            shape = shape.transform(Transform())  # normalizes the angle to 0
        rx, ry = shape.width / 2, shape.height / 2
        if isinstance(shape, Rect):
            corner = {"rx": min(shape.corner, rx, ry)} if shape.corner else {}
            size = {"width": shape.width, "height": shape.height}
            element = self.create_element("rect", x=shape.x - rx, y=shape.y - ry, **size, **corner)
        elif rx == ry:
            return self._write_primitive(Circle(rx, shape.x, shape.y))
        else:
            element = self.create_element("ellipse", cx=shape.x, cy=shape.y, rx=rx, ry=ry)
        if shape.angle:
            element.set("transform", self._format_rotation(shape.angle, shape.x, shape.y))
        return [element]

    def _write_stroke(self, stroke: Stroke) -> list[Element]:
        style: dict[str, float | str] = {"stroke": self.paint, "stroke_width": stroke.width}
        if stroke.cap != "butt":
            style["stroke_linecap"] = stroke.cap
        if stroke.join != "miter":
            style["stroke_linejoin"] = stroke.join
        elements = group_elements(replace(self, is_stroke=True).write_shape(stroke.shape))
        for element in elements:
            element.attrib |= self.create_element("g", fill="none", **style).attrib
        return elements

    def _write_union(self, union: Union) -> list[Element]:
        members = _list_members(union)
        clusters: dict[int, list[Shape]] = {}
        for label, member in zip(self._label_clusters(members), members, strict=True):
            clusters.setdefault(label, []).append(member)
        elements = []
        for cluster in clusters.values():
            shape = combine_shapes(Union, cluster)
            is_single = len(cluster) == 1
            elements += (
                self.write_shape(shape) if is_single else self.write_outlines(resolve_shape(shape))
            )
        return elements

    def _write_pattern(self, pattern: Pattern) -> list[Element]:
        child, transforms = pattern.children[0], pattern.list_transforms()
        if isinstance(pattern, Rotate):
            group = Element("g", transform=self._format_transform(pattern, transforms[0]))
            group.extend(self.write_shape(child))
            return [group]
        if len(set(self._label_clusters(list(map(child.transform, transforms))))) < len(transforms):
            return self.write_outlines(resolve_shape(pattern))
        elements = group_elements(self.write_shape(child))
        if elements and len(transforms) > 1:
            elements[0].set("id", element_id := self.create_id())
            for transform in transforms[1:]:
                text = self._format_transform(pattern, transform)
                elements.append(Element("use", href=f"#{element_id}", transform=text))
        return elements

    def _label_clusters(self, shapes: list[Shape]) -> list[int]:
        """For each shape, a label that it shares with the shapes that it must merge with."""
        labels = np.arange(len(shapes))
        if self.is_stroke or len(shapes) < 2:
            return labels.tolist()
        regions = np.array([None if _is_stroked(s) else flatten_shape(s) for s in shapes])
        tree = shapely.STRtree(regions)
        for index, region in enumerate(regions):
            neighbors = tree.query(
                shapely.buffer(shapely.envelope(region), self.max_gap, quad_segs=1)
            )
            for other in neighbors[labels[neighbors] != labels[index]]:
                if labels[other] != labels[index] and self._must_merge(region, regions[other]):
                    labels[labels == labels[other]] = labels[index]
        return labels.tolist()

    def _must_merge(self, first: shapely.Geometry, second: shapely.Geometry) -> bool:
        if not first.dwithin(second, self.max_gap):
            return False
        return self.min_overlap == np.inf or (first & second).buffer(-self.min_overlap).is_empty

    def _format_rotation(self, angle: float, x: float, y: float) -> str:
        center = self.formatter.format_numbers(x, y)
        return f"rotate({format_decimal(angle, _ANGLE_DECIMALS)} {center})"

    def _format_transform(self, pattern: Pattern, transform: Transform) -> str:
        offset = self.formatter.format_numbers(transform.x, transform.y)
        if isinstance(pattern, Mirror):
            return f"matrix({'-1 0 0 1' if pattern.axis == 'x' else '1 0 0 -1'} {offset})"
        if transform.angle:
            return self._format_rotation(transform.angle, vars(pattern)["x"], vars(pattern)["y"])
        return f"translate({offset})"


def group_elements(elements: list[Element]) -> list[Element]:
    """At most one element: several are wrapped in a group."""
    if len(elements) < 2:
        return elements
    group = Element("g")
    group.extend(elements)
    return [group]


def _list_members(shape: Shape) -> list[Shape]:
    if not isinstance(shape, Union):
        return [shape]
    return [member for child in shape.shapes for member in _list_members(child)]


def _is_stroked(shape: Shape) -> bool:
    """Whether `shape` is written as strokes alone."""
    if isinstance(shape, Union | Pattern):
        return all(map(_is_stroked, shape.children))
    return isinstance(shape, Stroke)
