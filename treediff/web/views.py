"""The JSON records in which the page receives programs and results."""

import base64
import math
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import tostring

import cv2

from treediff.export.listing import format_indented, list_text_nodes
from treediff.export.subjects import (
    Subject,
    create_page_scene,
    get_final_program,
    get_framing,
    has_canvas,
)
from treediff.export.svg import encode_svg
from treediff.export.svg_document import create_outline_svg
from treediff.geometry import Circle, Fill, Primitive, Scene, iter_node_paths
from treediff.geometry.booleans import flatten_shape
from treediff.geometry.queries import merge_layers
from treediff.instructions.api import Rationale
from treediff.languages.design.parser import parse_with_spans
from treediff.languages.design.printer import format_design
from treediff.pictures.measurement import Measurement
from treediff.result import Result
from treediff.solving.report import describe_result
from treediff.web.shape_edits import list_parameters

_PREVIEW_SIDE = 2048  # px

Record = dict[str, Any]


def describe_drawing(subject: Subject, text: str | None = None) -> Record:
    """Everything that the page shows of a program, so that hovering and selecting need no request.

    Spans refer to `text`, which defaults to the indented program.
    """
    program, scene = get_final_program(subject), create_page_scene(subject)
    text = format_indented(program) if text is None else text
    paints = {layer.paint for layer in scene.layers}
    is_colored = getattr(program.language, "colored", False)
    record = {
        "program": text,
        "dsl": program.dsl,
        "coloured": is_colored,
        "primitives": program.primitives,
        "svg": encode_svg(subject),
        "outlines": tostring(create_outline_svg(scene), "unicode"),
        "monochrome": len(paints) <= 1 and not is_colored,
        "background": scene.background is not None,
        "page": [scene.width, scene.height],
        "unit": scene.unit,
    }
    if not has_canvas(program):
        shapes = _list_design_shapes(scene, text)
        return record | {"shapes": shapes, "box": _measure_box(scene), "header": _get_header(scene)}
    framing = get_framing(subject)
    frame = {"frame": framing[2:], "size": framing[:2]} if framing else {}
    return record | frame | {"shapes": _list_text_shapes(text), "box": None}


def describe_answer(result: Result, is_final: bool, subject: Subject | None = None) -> Record:
    """`result`, with the drawing of `subject`, which defaults to the result on its picture."""
    mm_per_pixel = result.measurement.mm_per_pixel
    return {
        **result.summary(),
        **describe_drawing(subject or result),
        "verdict": result.verdict,
        "report": describe_result(result),
        "dpi": mm_per_pixel and 25.4 / mm_per_pixel,
        "final": is_final,
    }


def describe_steps(rationale: Rationale) -> list[Record]:
    return [
        {"step": str(entry.step), "output": str(entry.output), "summary": entry.summarize()}
        for entry in rationale.trace
    ]


def encode_preview(measurement: Measurement) -> str:
    """The measured page as a data URL. With a sheet, that is the rectified sheet."""
    assert measurement.rgba is not None
    factor = math.ceil(max(measurement.size) / _PREVIEW_SIDE)  # OpenCV is fastest at whole factors
    size = [math.ceil(side / factor) for side in measurement.size]
    pixels = cv2.resize(measurement.rgba, size, interpolation=cv2.INTER_AREA)
    subtype = "png" if measurement.is_digital or pixels[..., 3].min() < 255 else "jpeg"
    conversion = cv2.COLOR_RGBA2BGRA if subtype == "png" else cv2.COLOR_RGBA2BGR
    content = cv2.imencode(f".{subtype}", cv2.cvtColor(pixels, conversion))[1].tobytes()
    return f"data:image/{subtype};base64,{base64.b64encode(content).decode()}"


def _get_header(scene: Scene) -> str:
    """The text of `scene` with one placeholder shape, which carries the first layer's paint."""
    layers = tuple(Fill(layer.paint, Circle(0, 0, 0)) for layer in scene.layers[:1])
    return format_design(replace(scene, layers=layers))


def _measure_box(scene: Scene) -> Record | None:
    """The material's bounding box along the part's own axes. Its corner is in page coordinates."""
    tolerance = 2e-5 * max(scene.width, scene.height)
    if (region := flatten_shape(merge_layers(scene), tolerance)).is_empty:
        return None
    left, top, right, bottom = region.bounds
    x, y = scene.placement.to_transform().map_xy(left, top)
    angle = scene.placement.angle
    return {"x": x, "y": y, "width": right - left, "height": bottom - top, "angle": angle}


def _list_design_shapes(scene: Scene, text: str) -> list[Record]:
    """One record for each shape in prefix order, which is the order of tags."""
    records: list[Record] = []
    index_by_path: dict[tuple[int, ...], int] = {}
    for (path, shape), span in zip(iter_node_paths(scene), parse_with_spans(text)[1], strict=True):
        index_by_path[path] = len(records)
        paint = scene.layers[path[0]].paint
        records.append(
            {
                "name": type(shape).__name__,
                "span": span,
                "parent": index_by_path.get(path[:-1]),
                "primitive": isinstance(shape, Primitive),
                "parameters": list_parameters(shape, paint if len(path) == 1 else None),
            }
        )
    return records


def _list_text_shapes(text: str) -> list[Record]:
    nodes = list_text_nodes(text)
    parent_by_index = {child.index: node.index for node in nodes for child in node.children}
    return [
        {
            "name": "".join(node.words[:1]),
            "span": (node.start, node.end),
            "parent": parent_by_index.get(node.index),
            "primitive": not node.children,
            "parameters": [],
        }
        for node in nodes
    ]
