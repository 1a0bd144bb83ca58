"""OpenSCAD source: patterns stay loops, and numbers are named parameters for its Customizer."""

import cmath
import math
import re
import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from treediff.export.normalization import get_kind, get_parameters, normalize_shape
from treediff.export.solids import get_solid_transform
from treediff.export.svg_paths import format_decimal
from treediff.geometry import (
    Arc,
    Copies,
    Cubic,
    Mirror,
    Operator,
    Outline,
    Pattern,
    Primitive,
    Ring,
    Rotate,
    Scene,
    Shape,
    Stroke,
    Union,
    iter_nodes,
)
from treediff.geometry.booleans import resolve_shape
from treediff.geometry.outline_measures import compute_signed_area
from treediff.geometry.queries import merge_layers

_LIBRARY_PATH = Path(__file__).parent / "templates" / "modules.scad"
_INDENT = "    "
_LINE_WIDTH = 96
_STEPS = 0.1, 0.01, 0.001
_COUNT_NAMES = "count", "columns", "rows"
_EDGE_LEGEND = """\
// An outline is its start, and then for each edge the end [x, y] of a line, [x, y, sweep] of an
// arc, or [x, y, x1, y1, x2, y2] of a cubic curve with those control points."""
_SIZE_PARAMETER = """\
// Millimetres across the whole canvas. The shapes' numbers are in canvas units.
size = {width}; // 1
"""
_FILE = """{title}

/* [Part] */
{size}// Millimetres. 0 gives the flat outline, for DXF or SVG.
thickness = {thickness}; // 0.1

{parameters}/* [Hidden] */
{constants}$fn = 128;

if (thickness > 0) linear_extrude(thickness) outline(); else outline();

module outline() {{
{body}
}}

{definitions}
"""


def format_scad(scene: Scene, thickness: float, title: str) -> str:
    """`thickness` is in millimeters, and `title` becomes the first comment."""
    writer, shape = _ScadWriter(scene), normalize_shape(merge_layers(scene))
    body, width = writer.write_shape(shape), format_decimal(scene.width)
    constants = [_EDGE_LEGEND, *writer.outlines] if writer.outlines else []
    if any(isinstance(node, Union | Pattern) for node in iter_nodes(shape)):
        note = "// The offsets fuse shapes that only touch, so that the solid is manifold."
        body = f"{note}\noffset(delta = -0.0009) offset(delta = 0.001) {body}"
    if scene.unit == "px":
        body = _format_block("scale(size / canvas)", [body])
        constants.insert(0, f"canvas = {width};")
    return _FILE.format(
        title="\n".join(f"// {line}" for line in textwrap.wrap(title, _LINE_WIDTH)),
        size=_SIZE_PARAMETER.format(width=width) if scene.unit == "px" else "",
        thickness=format_decimal(thickness),
        parameters="".join("\n".join(lines) + "\n\n" for lines in writer.sections),
        constants="".join(f"{line}\n" for line in constants),
        body=textwrap.indent(body, _INDENT),
        definitions="\n\n".join(_select_definitions(body)),
    )


def _read_library() -> dict[str, str]:
    """The source of each module and function by name. Each calls only those after it."""
    definitions = _LIBRARY_PATH.read_text().strip().split("\n\n")
    return {re.split(r"[ (]", definition)[1]: definition for definition in definitions}


def _select_definitions(body: str) -> list[str]:
    selected: list[str] = []
    for name, definition in _read_library().items():
        if any(f"{name}(" in source for source in (body, *selected)):
            selected.append(definition)
    return selected


def _format_block(header: str, statements: list[str]) -> str:
    return f"{header} {{\n" + textwrap.indent("\n".join(statements), _INDENT) + "\n}"


def _format_vector(*values: float) -> str:
    return f"[{', '.join(map(format_decimal, values))}]"


def _choose_step(name: str, value: float) -> float:
    """The Customizer's increment: the coarsest that can represent `value`."""
    steps = (1, *_STEPS) if name in (*_COUNT_NAMES, "angle") else _STEPS
    return next((s for s in steps if abs(value / s - round(value / s)) < 1e-6), steps[-1])


class _ScadWriter:
    """Writes statements, and collects the parameters and outlines that they refer to."""

    def __init__(self, scene: Scene) -> None:
        self.transform, self.unit = get_solid_transform(scene), scene.unit
        self.counts = Counter[str]()
        self.sections: list[list[str]] = []
        self.outlines: list[str] = []
        self.library = _read_library()

    def write_shape(self, shape: Shape) -> str:
        kind = get_kind(shape)
        if isinstance(shape, Operator):
            return _format_block(f"{kind}()", list(map(self.write_shape, shape.shapes)))
        if isinstance(shape, Pattern):
            return self._write_pattern(shape)
        if isinstance(shape, Stroke):
            return self._write_stroke(shape)
        if self._is_parametric(shape):
            return self._write_primitive(shape, {})
        return self._write_region(shape)

    def _is_parametric(self, shape: Shape) -> bool:
        kind = get_kind(shape)
        return isinstance(shape, Primitive) and kind != "path" and f"draw_{kind}" in self.library

    def _create_label(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"{kind}{self.counts[kind]}"

    def _declare_parameters(self, kind: str, values: dict[str, Any]) -> dict[str, str]:
        """Add a Customizer section, and return each parameter's variable."""
        label = self._create_label(kind)
        lines = [f"/* [{kind.title()} {self.counts[kind]}] */"]
        for name, value in values.items():
            if isinstance(value, tuple):
                lines.append(f"{label}_{name} = {_format_vector(*value)};")
            else:
                step = _choose_step(name, value)
                lines.append(f"{label}_{name} = {format_decimal(value)}; // {step}")
        self.sections.append(lines)
        return {name: f"{label}_{name}" for name in values}

    def _get_y_up_parameters(self, shape: Shape) -> dict[str, Any]:
        """In OpenSCAD y runs up, and so angles turn counterclockwise."""
        values = get_parameters(shape)
        for name, value in values.items():
            if name.startswith("y") or (name == "position" and values["axis"] == "y"):
                values[name] = self.transform.map_xy(0, value)[1]
            elif name in ("angle", "dy"):
                values[name] = -value
        return values

    def _write_primitive(self, shape: Shape, position: dict[str, str]) -> str:
        """`position` holds expressions that replace the parameters x and y, or is empty."""
        kind, values = get_kind(shape), self._get_y_up_parameters(shape)
        has_diameter = kind == "circle" and self.unit == "mm"
        if has_diameter:
            values["diameter"] = 2 * values.pop("radius")
        free_values = {name: value for name, value in values.items() if name not in position}
        arguments = ", ".join((position | self._declare_parameters(kind, free_values)).values())
        return f"draw_{kind}({arguments}{' / 2' * has_diameter});"

    def _write_pattern(self, pattern: Pattern) -> str:
        kind, child = get_kind(pattern), pattern.children[0]
        values = self._get_y_up_parameters(pattern)
        if isinstance(pattern, Ring) and self._is_parametric(child) and hasattr(child, "x"):
            return self._write_pitch_circle(values, child)
        if isinstance(pattern, Copies):
            values = {f"offset{i}": (x, -y) for i, (x, y) in enumerate(pattern.offsets, 1)}
        axis = values.pop("axis", None)
        arguments = ", ".join(self._declare_parameters(kind, values).values())
        if isinstance(pattern, Mirror):
            arguments += ", [1, 0]" if axis == "x" else ", [0, 1]"
        elif isinstance(pattern, Copies):
            arguments = f"[{arguments}]"
        module = "rotate_about" if isinstance(pattern, Rotate) else f"repeat_{kind}"
        return _format_block(f"{module}({arguments})", [self.write_shape(child)])

    def _write_pitch_circle(self, values: dict[str, Any], child: Shape) -> str:
        """A ring of one primitive, which is positioned by the ring's diameter and angle."""
        center = self._get_y_up_parameters(child)
        radius, angle = cmath.polar(complex(center["x"] - values["x"], center["y"] - values["y"]))
        polar = {"diameter": round(2 * radius, 3), "angle": round(math.degrees(angle), 3)}
        names = self._declare_parameters("ring", values | polar)
        position = {
            axis: f"{names[axis]} + {names['diameter']} / 2 * {function}({names['angle']})"
            for axis, function in (("x", "cos"), ("y", "sin"))
        }
        header = f"repeat_ring({names['x']}, {names['y']}, {names['count']})"
        return _format_block(header, [self._write_primitive(child, position)])

    def _write_stroke(self, stroke: Stroke) -> str:
        child = stroke.shape
        if isinstance(child, Union | Pattern):
            members = tuple(replace(stroke, shape=member) for member in child.children)
            return self.write_shape(child.replace_children(members))
        is_path = isinstance(child, Primitive) and not self._is_parametric(child)
        outline = child.get_outline() if isinstance(child, Primitive) and is_path else None
        has_caps = outline is not None and not outline.closed
        is_round = stroke.join == "round" and (stroke.cap == "round" or not has_caps)
        if not is_round or (outline and not outline.edges):
            return self._write_region(stroke)
        width = self._declare_parameters("stroke", {"width": stroke.width})["width"]
        if outline:
            return f"draw_line({self._declare_outline(outline)}, {width});"
        return _format_block(f"draw_border({width})", [self.write_shape(child)])

    def _write_region(self, shape: Shape) -> str:
        """Any shape, as its boundary loops."""
        parts: list[list[str]] = []
        for outline in resolve_shape(shape):
            if compute_signed_area(outline) > 0:
                parts.append([])
            parts[-1].append(f"draw_path({self._declare_outline(outline)});")
        statements = [p[0] if len(p) == 1 else _format_block("difference()", p) for p in parts]
        if not statements:
            return "square(0);"
        return statements[0] if len(statements) == 1 else _format_block("union()", statements)

    def _declare_outline(self, outline: Outline) -> str:
        edges = outline.transform(self.transform).edges
        rows = [_format_vector(edges[0].start.real, edges[0].start.imag)]
        for edge in edges:
            values = [edge.end.real, edge.end.imag]
            if isinstance(edge, Arc):
                values.append(edge.sweep)
            elif isinstance(edge, Cubic):
                values += [v for p in (edge.control1, edge.control2) for v in (p.real, p.imag)]
            rows.append(_format_vector(*values))
        name = f"{self._create_label('path')}_edges"
        self.outlines.append(f"{name} = [\n" + "".join(f"{_INDENT}{r},\n" for r in rows) + "];")
        return name
