"""A scene as an SVG document: real shapes and paths, with no masks or clip paths."""

import itertools
import math
import zlib
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from treediff.export.svg_paths import PathFormatter, format_decimal
from treediff.export.svg_shapes import ShapeWriter, group_elements
from treediff.geometry import (
    Color,
    Fill,
    LinearGradient,
    Placement,
    Primitive,
    Scene,
    expand_patterns,
    iter_nodes,
)
from treediff.geometry.booleans import RELATIVE_TOLERANCE, resolve_shape
from treediff.geometry.scene import BLACK

NAMESPACE = "http://www.w3.org/2000/svg"
_MIN_OVERLAP = 0.002  # of the page's longer side


def format_svg(scene: Scene, size: int | None = None) -> str:
    """The text of `create_svg(scene, size)`."""
    return serialize_svg(create_svg(scene, size))


def serialize_svg(root: Element) -> str:
    indent(root)
    return tostring(root, "unicode") + "\n"


def create_svg(scene: Scene, size: int | None = None) -> Element:
    """The page of `scene`: at its physical size, or with `size` pixels on its longer side.

    A scene in millimeters is a cutting file, so each of its layers is one path of closed loops.
    """
    extent = max(scene.width, scene.height)
    is_physical = scene.unit == "mm"
    decimals = max(3 if is_physical else 2, 4 - math.floor(math.log10(extent)))
    prefix, counter = f"t{zlib.crc32(repr(scene).encode()):08x}", itertools.count(1)
    formatter = PathFormatter(decimals)
    if is_physical:  # OpenSCAD's import() gives an arc few segments, however large it is
        formatter = PathFormatter(decimals, max_sweep=45, keeps_semicircles=False)
    writer = ShapeWriter(
        formatter=formatter,
        create_id=lambda: f"{prefix}-{next(counter)}",
        max_gap=RELATIVE_TOLERANCE * extent,
        # A drawing of one layer may be cut or plotted, where overlapping outlines would show.
        min_overlap=_MIN_OVERLAP * extent if len(scene.layers) > 1 else math.inf,
    )
    format_numbers = writer.formatter.format_numbers
    scale, unit = size / extent if size else 1, "mm" if is_physical and not size else ""
    root = Element("svg", xmlns=NAMESPACE)
    for name, length in (("width", scene.width), ("height", scene.height)):
        root.set(name, format_numbers(max(round(length * scale), 1) if size else length) + unit)
    root.set("viewBox", format_numbers(0, 0, scene.width, scene.height))
    if scene.background is not None:
        page = writer.create_element("rect", width=scene.width, height=scene.height)
        root.append(page)
        _set_color(page, scene.background, "fill", "opacity")
    parent = root
    if scene.placement != Placement():
        x, y, angle = vars(scene.placement).values()
        rotation = f" rotate({format_decimal(angle, 4)})" if angle else ""
        parent = SubElement(root, "g", transform=f"translate({format_numbers(x, y)}){rotation}")
    for layer in scene.layers:
        parent.extend(_write_layer(layer, writer, root, is_physical))
    return root


def create_outline_svg(scene: Scene) -> Element:
    """An unpainted element for each instance of each primitive. `data-node` holds its tag."""
    root = create_svg(replace(scene, layers=(), background=None, placement=Placement()))
    writer = ShapeWriter(formatter=PathFormatter(3), create_id=str, is_stroke=True)
    for layer in scene.apply_placement().layers:
        for shape in iter_nodes(expand_patterns(layer.shape)):
            for element in writer.write_shape(shape) if isinstance(shape, Primitive) else ():
                element.set("data-node", str(shape.tag))
                root.append(element)
    return root


def _set_color(element: Element, color: Color, name: str, opacity_name: str) -> None:
    if element.get(name) != "none" and color[:3] != BLACK[:3]:  # black is the default
        element.set(name, str(color._replace(alpha=255)))
    if color.alpha < 255:
        element.set(opacity_name, format_decimal(color.alpha / 255, 3))


def _write_layer(
    layer: Fill, writer: ShapeWriter, root: Element, is_physical: bool
) -> list[Element]:
    paint, shape = layer.paint, layer.shape
    if isinstance(paint, Color):
        writer = replace(writer, paint=str(paint._replace(alpha=255)))
        elements = [] if is_physical else writer.write_shape(shape)
    else:
        writer = replace(writer, paint=f"url(#{_define_gradient(paint, writer, root)})")
        elements = [] if is_physical else writer.write_shape(expand_patterns(shape))
        # A transform would move the gradient too, and overlaps would paint it twice.
        if len(elements) > 1 or any(len(e) or "transform" in e.attrib for e in elements):
            elements = []
    elements = group_elements(elements or writer.write_outlines(resolve_shape(shape)))
    for element in elements:
        if isinstance(paint, Color):
            _set_color(element, paint, "fill", "opacity")
        else:
            element.attrib.setdefault("fill", writer.paint)
    return elements


def _define_gradient(gradient: LinearGradient, writer: ShapeWriter, root: Element) -> str:
    """Add `gradient` to the document's definitions, and return its id."""
    if (definitions := root.find("defs")) is None:
        root.insert(0, definitions := Element("defs"))
    gradient_id = writer.create_id()
    axis = {name: getattr(gradient, name) for name in ("x1", "y1", "x2", "y2")}
    element = writer.create_element(
        "linearGradient", id=gradient_id, **axis, gradientUnits="userSpaceOnUse"
    )
    for offset, color in gradient.stops:
        stop = SubElement(element, "stop", offset=format_decimal(offset, 4))
        _set_color(stop, color, "stop-color", "stop-opacity")
    definitions.append(element)
    return gradient_id
