"""The layout of a syntax tree in plain Python. `boxes.compute_centers` is its compiled form."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from treediff.languages.layout.config import RAINBOW_BOX, RAINBOW_GAP, RAINBOW_SHAPE, LayoutConfig
from treediff.rendering.shape_rows import ELLIPSE, PALETTE, RECT, Shape
from treediff.syntax.nodes import Node, fold_tree


class _LayoutBox(NamedTuple):
    width: float
    height: float
    shapes: list[Shape]  # relative to the box's center

    def move_shapes(self, dx: float, dy: float) -> list[Shape]:
        return [shape.moved(dx, dy) for shape in self.shapes]


def _arrange_boxes(direction: str, first: _LayoutBox, second: _LayoutBox, gap: float) -> _LayoutBox:
    if direction == "h":
        left = first.move_shapes(-(second.width + gap) / 2, 0)
        right = second.move_shapes((first.width + gap) / 2, 0)
        height = max(first.height, second.height)
        return _LayoutBox(first.width + gap + second.width, height, left + right)
    top = first.move_shapes(0, -(second.height + gap) / 2)
    bottom = second.move_shapes(0, (first.height + gap) / 2)
    width = max(first.width, second.width)
    return _LayoutBox(width, first.height + gap + second.height, top + bottom)


def _lay_out_node(config: LayoutConfig, node: Node, children: list[_LayoutBox]) -> _LayoutBox:
    values: tuple[Any, ...] = node.values
    if node.head == "Arrange":
        gap = values[1] if config.sized else RAINBOW_GAP
        return _arrange_boxes(values[0], children[0], children[1], gap)
    if node.head == "Move":
        return children[0]._replace(shapes=children[0].move_shapes(*values))
    if node.head not in (config.rectangle_head, config.ellipse_head):  # the empty program
        return _LayoutBox(0, 0, [])
    kind = RECT if node.head == config.rectangle_head else ELLIPSE
    shape = Shape(kind, 0, 0, RAINBOW_SHAPE, RAINBOW_SHAPE, node=node.position)
    if not config.sized:
        return _LayoutBox(RAINBOW_BOX, RAINBOW_BOX, [replace(shape, fill=PALETTE[values[0]])])
    width, height, fill, stroke, line, dx, dy = values
    shape = replace(shape, fill=PALETTE[fill], stroke=PALETTE[stroke], line=line)
    return _LayoutBox(width, height, [replace(shape, x=dx, y=dy, width=width, height=height)])


def lay_out_tree(root: Node, config: LayoutConfig) -> list[Shape]:
    """Return the shapes in painting order, in canvas pixels."""
    box = fold_tree(root, partial(_lay_out_node, config))
    return box.move_shapes(config.side / 2, config.side / 2)
