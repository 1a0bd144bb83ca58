"""Programs as immutable Python trees."""

from collections.abc import Callable
from dataclasses import dataclass, field

from treediff.syntax.grammar import Grammar
from treediff.syntax.tables import RULE, ProgramArray


@dataclass(frozen=True)
class Node:
    """A syntax node. `values` are its fields in text order: numbers or words."""

    head: str
    values: tuple[float | str, ...]
    children: tuple["Node", ...]
    position: int = field(compare=False)  # index in prefix order


def build_tree(grammar: Grammar, program: ProgramArray) -> Node:
    """The values and children of inline nodes, such as lists, become their parent's."""
    stack: list[Node] = []
    for position, row in reversed(list(enumerate(program.tolist()))):
        rule = grammar.rules[row[RULE]]
        values, children = list[float | str](), list[Node]()
        for column in rule.parts:
            if column is not None:
                values.append(grammar.get_field(rule, column).decode_value(row[column]))
            elif (child := stack.pop()).head:
                children.append(child)
            else:
                values += child.values
                children += child.children
        stack.append(Node(rule.head, tuple(values), tuple(children), position))
    return stack[0]


def fold_tree[Value](root: Node, combine: Callable[[Node, list[Value]], Value]) -> Value:
    """Evaluate `combine(node, child_values)` bottom-up, without recursion."""
    nodes, values = [root], dict[int, Value]()
    for node in nodes:  # grows during iteration, with parents before their children
        nodes += node.children
    for node in reversed(nodes):
        children = [values.pop(child.position) for child in node.children]
        values[node.position] = combine(node, children)
    return values[root.position]
