"""Printing a scene as the text of the design language."""

from treediff.geometry import Fill, Scene, Shape
from treediff.languages.design.expressions import DECIMALS, Expression, to_expression

_LINE_WIDTH = 100
_INDENT = "  "


def format_number(value: float) -> str:
    text = f"{value:.{DECIMALS}f}".rstrip("0").removesuffix(".")
    return "0" if text == "-0" else text


def format_design(node: Scene | Fill | Shape, *, multiline: bool = False) -> str:
    """One line, or with `multiline` one line for each shape."""
    expression = to_expression(node)
    return _format_block(expression, "") if multiline else _format_line(expression)


def _format_item(item: Expression | str | float) -> str:
    if isinstance(item, list):
        return _format_line(item)
    return item if isinstance(item, str) else format_number(item)


def _format_line(expression: Expression) -> str:
    return f"({' '.join(map(_format_item, expression))})"


def _format_block(expression: Expression, indent: str) -> str:
    children = [item for item in expression if isinstance(item, list)]
    line = _format_line(expression)
    is_path = expression[0] in ("Path", "Open")
    is_chain = is_path or line.count("(") == len(line) - len(line.rstrip(")"))
    if not children or (is_chain and len(indent + line) <= _LINE_WIDTH):
        return line
    header = _format_line(expression[: len(expression) - len(children)]).removesuffix(")")
    inner = indent + _INDENT
    return header + "".join(f"\n{inner}{_format_block(child, inner)}" for child in children) + ")"
