"""Shapes as JSON and OpenSCAD name them: flat groups, and each kind's fields."""

from dataclasses import fields, replace
from typing import Any

from treediff.geometry import Circle, Difference, Ellipse, Rect, Shape, Union, map_nodes


def normalize_shape(shape: Shape) -> Shape:
    """The same region, with chains of one operator flattened and round ellipses as circles.

    For example, (a - b) - (c + d) becomes one difference of a, b, c and d.
    """
    return map_nodes(shape, _normalize_node)


def _normalize_node(node: Shape) -> Shape:
    if isinstance(node, Ellipse) and node.width == node.height:
        return Circle(node.width / 2, node.x, node.y)
    if isinstance(node, Rect):
        return replace(node, corner=min(node.corner, node.width / 2, node.height / 2))
    if not isinstance(node, Union | Difference):
        return node
    operands: list[Shape] = []
    for index, child in enumerate(node.shapes):
        is_associative = type(child) is (Union if index else type(node))
        operands += child.children if is_associative else [child]
    return node.replace_children(tuple(operands))


def get_kind(node: object) -> str:
    return type(node).__name__.lower()


def get_parameters(node: Any) -> dict[str, Any]:
    """The fields of a geometry dataclass other than its children, with the position first."""
    names = [field.name for field in fields(node) if field.name not in ("tag", "shape", "shapes")]
    return {name: getattr(node, name) for name in sorted(names, key=lambda n: n not in ("x", "y"))}
