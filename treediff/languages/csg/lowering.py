"""From a CSG syntax tree to a `Scene` with the same structure."""

from collections.abc import Callable

from treediff.geometry import Circle, Difference, Ellipse, Fill, Rect, Scene, Shape, Triangle, Union
from treediff.geometry.scene import BLACK
from treediff.languages.csg.config import SIDE
from treediff.syntax.nodes import Node, fold_tree

_OPERATORS = {"+": Union, "-": Difference}
_PRIMITIVES: dict[str, Callable[..., Shape]] = {
    "Circle": Circle,
    "Ellipse": Ellipse,
    "Quad": Rect,
    "Rect": Rect,
    "Triangle": Triangle,
}


def _lower_node(node: Node, children: list[Shape]) -> Shape:
    if children:
        return _OPERATORS[node.head](tuple(children), tag=node.position)
    return _PRIMITIVES[node.head](*node.values, tag=node.position)


def lower_csg_tree(root: Node) -> Scene:
    is_empty = not root.children and root.head not in _PRIMITIVES
    return Scene(SIDE, SIDE, "px", () if is_empty else (Fill(BLACK, fold_tree(root, _lower_node)),))
