"""Program arrays to text."""

from treediff.syntax.grammar import Grammar
from treediff.syntax.tables import FIRST_RULE, RULE, ProgramArray


def _format_with_spans(
    grammar: Grammar, program: ProgramArray
) -> tuple[str, list[tuple[int, int]]]:
    rows, spans = program.tolist(), list[tuple[int, int]]()
    pieces, length = list[str](), 0
    # What remains to write, last first: text, None for the next node, or a node to close.
    stack: list[str | int | None] = [None]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            pieces.append(item)
            length += len(item)
        elif item is not None:
            spans[item] = min(spans[item][0], length - 1), length - 1
        else:
            row = rows[len(spans)]
            rule, is_bracketed = grammar.rules[row[RULE]], row[RULE] >= FIRST_RULE
            stack += [len(spans), ")"] if rule.head and is_bracketed else [len(spans)]
            for column in reversed(rule.parts):
                field = column and grammar.get_field(rule, column)
                stack.append(f" {field.format_value(row[column])}" if field else None)
            if rule.head:
                stack.append(f" ({rule.head}" if is_bracketed else f" {rule.head}")
            spans.append((length, length))
    return "".join(pieces)[1:], spans  # every token is written after a space


def format_program(grammar: Grammar, program: ProgramArray) -> str:
    return _format_with_spans(grammar, program)[0]


def compute_spans(grammar: Grammar, program: ProgramArray) -> list[tuple[int, int]]:
    """Return the start and end offsets of each node's subtree in `format_program`'s text."""
    return _format_with_spans(grammar, program)[1]
