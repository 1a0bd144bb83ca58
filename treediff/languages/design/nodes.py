"""A design as the plain syntax tree that `Program.tree` gives in every language."""

from itertools import count

from treediff.geometry import Scene
from treediff.languages.design.expressions import Expression, to_expression
from treediff.syntax.nodes import Node


def build_design_tree(scene: Scene) -> Node:
    positions = count()

    def build_node(expression: Expression) -> Node:
        position, (head, *items) = next(positions), expression
        values = tuple(item for item in items if not isinstance(item, list))
        children = tuple(build_node(item) for item in items if isinstance(item, list))
        return Node(head, values, children, position)

    return build_node(to_expression(scene))
