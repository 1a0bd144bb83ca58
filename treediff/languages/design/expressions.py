"""From scene nodes to the nested lists that the text shows, and the length of that text."""

from dataclasses import MISSING, fields
from typing import Any

from treediff.geometry import (
    ArcTo,
    Color,
    CurveTo,
    Difference,
    Fill,
    Intersection,
    LinearGradient,
    LineTo,
    Path,
    Placement,
    Scene,
    Shape,
    Stroke,
    Union,
)

Expression = list[Any]
"""A head, then words (str), numbers and nested expressions."""

DECIMALS = 4
HEAD_BY_OPERATOR: dict[type, str] = {Union: "+", Difference: "-", Intersection: "&"}
_EPSILON = 0.5 * 10**-DECIMALS


def count_numbers(node: Scene | Fill | Shape) -> int:
    """The description length: the numbers in the text of `node`. Colors are not counted."""
    pending, count = [to_expression(node)], 0
    while pending:
        for item in pending.pop():
            if isinstance(item, list):
                pending.append(item)
            else:
                count += not isinstance(item, str)
    return count


def to_expression(node: Any) -> Expression:
    match node:
        case Scene():
            header = ["Design", node.width, node.height, node.unit]
            if node.placement != Placement():
                x, y, angle = vars(node.placement).values()
                header.append(["Place", x, y, *_omit_zero(angle)])
            if node.background is not None:
                header.append(["Background", str(node.background)])
            return [*header, *map(to_expression, node.layers)]
        case LinearGradient():
            return ["Linear", node.x1, node.y1, node.x2, node.y2, *_list_stops(node)]
        case Path():
            head = "Path" if node.closed else "Open"
            fillet = _omit_zero(node.fillet * node.closed)
            return [head, node.x, node.y, *fillet, *_list_segments(node)]
        case Stroke():
            style = [node.cap, node.join] if (node.cap, node.join) != ("round", "round") else []
            return ["Stroke", node.width, *style, to_expression(node.shape)]
    written_fields = [field for field in fields(node) if not field.kw_only]
    while written_fields[-1].default is not MISSING and not _omit_zero(
        getattr(node, written_fields[-1].name) - written_fields[-1].default
    ):
        written_fields.pop()
    expression = [HEAD_BY_OPERATOR.get(type(node), type(node).__name__)]
    for field in written_fields:
        _append_value(expression, getattr(node, field.name))
    return expression


def _append_value(expression: Expression, value: Any) -> None:
    if isinstance(value, Shape | LinearGradient):
        expression.append(to_expression(value))
    elif isinstance(value, Color):
        expression.append(str(value))
    elif isinstance(value, tuple):
        for item in value:
            _append_value(expression, item)
    else:
        expression.append(value)


def _omit_zero(value: float) -> list[float]:
    return [value] if abs(value) > _EPSILON else []


def _list_stops(gradient: LinearGradient) -> list[Any]:
    """Each color, after its offset unless that is the evenly spaced one."""
    items: list[Any] = []
    for index, (offset, color) in enumerate(gradient.stops):
        is_even = not _omit_zero(offset - index / max(len(gradient.stops) - 1, 1))
        items += [str(color)] if is_even else [offset, str(color)]
    return items


def _list_segments(path: Path) -> list[Expression]:
    expressions: list[Expression] = []
    x, y, reflected_control = path.x, path.y, None
    for segment in path.segments:
        end = [segment.x, segment.y]
        match segment:
            case LineTo() if not _omit_zero(segment.y - y):
                expressions.append(["H", segment.x, *_omit_zero(segment.fillet)])
            case LineTo() if not _omit_zero(segment.x - x):
                expressions.append(["V", segment.y, *_omit_zero(segment.fillet)])
            case LineTo():
                expressions.append(["L", *end, *_omit_zero(segment.fillet)])
            case ArcTo():
                expressions.append(["A", *end, segment.sweep])
            case CurveTo() if reflected_control is not None and not _omit_zero(
                abs(complex(segment.x1, segment.y1) - reflected_control)
            ):
                expressions.append(["S", segment.x2, segment.y2, *end])
            case CurveTo():
                expressions.append(["C", segment.x1, segment.y1, segment.x2, segment.y2, *end])
        x, y, reflected_control = segment.x, segment.y, None
        if isinstance(segment, CurveTo):
            reflected_control = complex(2 * x - segment.x2, 2 * y - segment.y2)
    return expressions
