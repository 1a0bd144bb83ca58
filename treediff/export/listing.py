"""Program text for reading: indented, and with the nodes that changed since another program."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from treediff.export.subjects import has_canvas
from treediff.languages.design.printer import format_design
from treediff.program import Program

_SHORT_HEAD = len("(+ ")  # after a head this short, the first child stays on its line


class TextRun(NamedTuple):
    text: str
    changed: bool


@dataclass(eq=False)
class TextNode:
    """A parenthesized expression, from offset `start` to `end` of a program's text."""

    index: int  # in prefix order
    start: int
    end: int = 0
    text: str = ""
    words: list[str] = field(default_factory=list)  # the head and the values
    children: list["TextNode"] = field(default_factory=list)


def list_text_nodes(text: str) -> list[TextNode]:
    """The expressions of well-formed `text` in prefix order. Bare text is one expression."""
    nodes, stack = list[TextNode](), [TextNode(0, 0, len(text), text)]
    for token in re.finditer(r"[()]|[^\s()]+", text):
        if token[0] == "(":
            nodes.append(TextNode(len(nodes), token.start()))
            stack[-1].children.append(nodes[-1])
            stack.append(nodes[-1])
        elif token[0] == ")":
            node = stack.pop()
            node.end, node.text = token.end(), text[node.start : token.end()]
        else:
            stack[-1].words.append(token[0])
    return nodes or stack


def format_indented(program: Program) -> str:
    """The program's text, with a shape to a line."""
    if not has_canvas(program):
        return format_design(program.scene, multiline=True)
    text = str(program)
    characters, pending = list(text), [(list_text_nodes(text)[0], 0)]
    while pending:
        node, column = pending.pop()
        is_hanging = bool(node.children) and node.children[0].start - node.start <= _SHORT_HEAD
        column += _SHORT_HEAD if is_hanging else 2
        for child in node.children[is_hanging:]:
            characters[child.start - 1] = "\n" + " " * column
        pending += [(child, column) for child in node.children]
    return "".join(characters)


def list_text_runs(program: Program, previous: Program | None = None) -> list[TextRun]:
    """The indented text, split into runs that are new since `previous` and runs that are not."""
    text, changed = format_indented(program), find_changed_nodes(previous, program)
    marks = [False] * len(text)
    for node in list_text_nodes(text):  # parents come first, so a child's mark overrides theirs
        marks[node.start : node.end] = [node.index in changed] * (node.end - node.start)
    for indentation in re.finditer(r"\n *", text):
        marks[indentation.start() : indentation.end()] = [False] * len(indentation[0])
    runs = groupby(zip(text, marks, strict=True), key=lambda pair: pair[1])
    return [TextRun("".join(character for character, _ in run), mark) for mark, run in runs]


def find_changed_nodes(previous: Program | None, program: Program) -> set[int]:
    """The prefix indices of the nodes of `program` that were not in that part of `previous`.

    An edit's own position would not do, since pruning moves and removes nodes after it.
    """
    changed = set[int]()
    if previous is None:
        return changed
    pending: list[tuple[TextNode | None, TextNode]] = [
        (list_text_nodes(str(previous))[0], list_text_nodes(str(program))[0])
    ]
    while pending:
        old, new = pending.pop()
        if old and new.text in old.text:  # unchanged, or its ancestors were removed
            continue
        wrapper = next((child for child in new.children if old and old.text in child.text), None)
        is_aligned = old and (old.words[0], len(old.children)) == (new.words[0], len(new.children))
        if old and is_aligned and not wrapper:
            pending += zip(old.children, new.children, strict=True)
            if old.words == new.words:
                continue
        else:  # if a child contains the old subtree, its siblings are new
            pending += [(old if wrapper in (None, c) else None, c) for c in new.children]
        changed.add(new.index)
    return changed


def list_removed_leaves(previous: Program, program: Program) -> list[str]:
    old, new = (
        Counter(node.text for node in list_text_nodes(text) if not node.children and "(" in text)
        for text in (str(previous), str(program))
    )
    return list((old - new).elements())
