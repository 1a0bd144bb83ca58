"""JSON files: the program's text and its shapes, for tools that do not know the language."""

import json
from dataclasses import is_dataclass
from typing import Any

from treediff.export.normalization import get_kind, get_parameters, normalize_shape
from treediff.export.subjects import Subject, get_framing, has_canvas, is_result, list_programs
from treediff.geometry import Color, Operator, Primitive, Scene, Shape, Stroke
from treediff.languages.design.expressions import HEAD_BY_OPERATOR
from treediff.program import Program

FORMAT_VERSION = 2  # a record without the key "format" has version 1

Record = dict[str, Any]


def encode_json(subject: Subject) -> str:
    records = [_describe_program(program) for program in list_programs(subject)]
    if is_result(subject):
        records[0] = {"format": FORMAT_VERSION} | subject.summary() | records[0]
    if framing := get_framing(subject):
        records[0]["size"] = framing[:2]
        records[0] |= {"frame": framing[2:]} if framing.side else {}
    return json.dumps(records if isinstance(subject, list) else records[0], indent=2) + "\n"


def _describe_program(program: Program) -> Record:
    scene = program.scene
    record = {
        "format": FORMAT_VERSION,
        "dsl": program.dsl,
        "program": str(program),
        "primitives": program.primitives,
        "canvas": max(scene.width, scene.height),
    }
    if not has_canvas(program):
        page = {name: value for name, value in get_parameters(scene).items() if name != "layers"}
        parts = [
            {**_describe_shape(normalize_shape(layer.shape)), "fill": _describe_value(layer.paint)}
            for layer in scene.layers
        ]
        record["page"] = _describe_value(page)
    elif scene.background is None and scene.layers:
        return record | {"scene": _describe_shape(normalize_shape(scene.layers[0].shape))}
    else:
        parts = _describe_painted_shapes(scene)
    return record | {"scene": {"operator": "+", "parts": parts}}


def _describe_painted_shapes(scene: Scene) -> list[Record]:
    """A shape and the stroke that follows it are one record, with "fill", "stroke" and "line"."""
    records: list[Record] = []
    previous_shape = None
    for layer in scene.layers:
        shape, paints = layer.shape, {"fill": str(layer.paint), "stroke": "none", "line": 0}
        if isinstance(shape, Stroke):
            fill = records.pop()["fill"] if shape.shape == previous_shape else "none"
            paints = {"fill": fill, "stroke": str(layer.paint), "line": shape.width}
            shape = shape.shape
        records.append(_describe_shape(normalize_shape(shape)) | paints)
        previous_shape = layer.shape
    return records


def _describe_shape(shape: Shape) -> Record:
    parameters = _describe_value(get_parameters(shape))
    if isinstance(shape, Primitive):
        return {"shape": get_kind(shape), **parameters}
    operator = HEAD_BY_OPERATOR[type(shape)] if isinstance(shape, Operator) else get_kind(shape)
    return {"operator": operator, **parameters, "parts": list(map(_describe_shape, shape.children))}


def _describe_value(value: Any) -> Any:
    if isinstance(value, Color):
        return str(value)
    if isinstance(value, dict):
        return {name: _describe_value(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return list(map(_describe_value, value))
    if is_dataclass(value):
        return {"type": get_kind(value), **_describe_value(get_parameters(value))}
    return value
