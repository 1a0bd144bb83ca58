"""The visual rationale: HTML for the values of each step, and the page of all steps."""

from collections.abc import Sequence
from html import escape
from xml.etree.ElementTree import SubElement

from treediff.export.svg_document import create_svg, serialize_svg
from treediff.export.svg_paths import PathFormatter
from treediff.geometry.booleans import resolve_shape
from treediff.instructions.interpreter import ExecutedStep
from treediff.instructions.values import Design, Selection, Value

HIGHLIGHT_COLOR = "#ff2d95"
_FIGURE_SIZE = 280  # px


def _render_drawing(design: Design, selection: Selection | None = None) -> str:
    root, placement = create_svg(design.scene, _FIGURE_SIZE), design.scene.placement.to_transform()
    root.set("role", "img")
    style = {
        "class": "highlight", "fill": HIGHLIGHT_COLOR, "fill-opacity": "0.35",
        "stroke": HIGHLIGHT_COLOR, "stroke-width": "2.5", "vector-effect": "non-scaling-stroke",
    }  # fmt: skip
    for shape in selection.shapes if selection else ():
        outlines = resolve_shape(shape.shape.transform(placement))
        SubElement(root, "path", style, d=PathFormatter(3).format_outlines(outlines))
    return serialize_svg(root)


def render_values(values: Sequence[Value]) -> str:
    """A figure for each value: a drawing, a drawing with its selection highlighted, or text."""
    figures = []
    for value in values:
        drawing = ""
        if isinstance(value, Selection):
            drawing = _render_drawing(value.design, value)
        elif isinstance(value, Design):
            drawing = _render_drawing(value)
        figures.append(f"<figure>{drawing}<figcaption>{escape(str(value))}</figcaption></figure>")
    return "".join(figures)


def render_page(instruction: str, trace: Sequence[ExecutedStep], steps: str) -> str:
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("treediff.instructions"), autoescape=True)
    template = environment.get_template("steps.html")
    return template.render(instruction=instruction, trace=trace, steps=steps)
