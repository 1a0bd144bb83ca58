"""Reading a .lark file into a `Grammar`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import lark
from lark.load_grammar import load_grammar as load_lark_grammar

from treediff.errors import GrammarError
from treediff.syntax.annotations import create_field, read_annotations
from treediff.syntax.fields import Field
from treediff.syntax.grammar import Grammar, Rule
from treediff.syntax.tables import MAX_CHILDREN

_Form = tuple[str, ...]
"""The symbols of one alternative of a lark rule."""


def load_grammar(path: Path, head_order: Sequence[str] = ()) -> Grammar:
    """Rules are numbered in `head_order` if it is given, and otherwise in file order."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        annotations = read_annotations(text)
        terminals, rules, _ = load_lark_grammar(text, str(path), [], True)[0].compile(["start"], ())
        return _Loader(terminals, rules, annotations).build_grammar(head_order)
    except (GrammarError, lark.LarkError, OSError, UnicodeError) as error:
        raise GrammarError(f"{path}: {error}") from None


def _is_inline(name: str) -> bool:
    """Lark inlines rules with such names, and gives one to each `+` and `*`."""
    return name.startswith("_")


def _make_lists_right_recursive(forms_by_name: dict[str, list[_Form]]) -> None:
    """Rewrite lark's `list: item | list item` as `list: item tail` and `tail: | item tail`."""
    for name, forms in list(forms_by_name.items()):
        if name.startswith("__"):
            items = [(*form, f"{name}_tail") for form in forms if form[:1] != (name,)]
            forms_by_name[name], forms_by_name[f"{name}_tail"] = items, [(), *items]


class _Loader:
    """Sorts lark's rules into nonterminals, whose alternatives are nodes, and fields."""

    def __init__(self, terminals: Any, rules: Any, annotations: dict[str, Any]) -> None:
        self.annotations = annotations
        self.patterns = {terminal.name: terminal.pattern for terminal in terminals}
        self.expansions: dict[str, list[_Form]] = {}
        for rule in rules:
            form = tuple(str(symbol.name) for symbol in rule.expansion)
            self.expansions.setdefault(str(rule.origin.name), []).append(form)
        if "start" not in self.expansions:
            raise GrammarError("there is no rule start")
        _make_lists_right_recursive(self.expansions)
        self.nonterminals = ["start"]
        self.fields: dict[tuple[str, int], Field] = {}
        self.rules: dict[_Form, Rule] = {}

    def build_grammar(self, head_order: Sequence[str]) -> Grammar:
        forms_by_name = {}
        for name in self.nonterminals:  # grows as rules refer to their children
            forms = forms_by_name[name] = self._list_forms(name)
            self.rules |= {form: self._build_rule(name, form) for form in forms}
            self._check_distinguishable(name, forms)
        heads = [rule.head for rule in self.rules.values()]
        names = [name for name, _ in self.fields]
        for key, known in (("primitives", heads), ("weights", heads), ("fields", names)):
            for unknown in (name for name in self.annotations.get(key, ()) if name not in known):
                raise GrammarError(f"//! {key} names {unknown}, which no node has")
        forms = list(self.rules)
        choices = {name: list(map(forms.index, own)) for name, own in forms_by_name.items()}
        if head_order:
            forms.sort(key=lambda form: head_order.index(self.rules[form].head))
            choices = {name: sorted(map(forms.index, own)) for name, own in forms_by_name.items()}
        settings = {key: value for key, value in self.annotations.items() if type(value) is int}
        rules = [self.rules[form] for form in forms]
        return Grammar(rules, list(self.fields.values()), choices, **settings)

    def _check_distinguishable(self, name: str, forms: list[_Form]) -> None:
        """The parser chooses among the forms of one head by their symbols before any child."""
        prefixes = Counter(
            (head, tuple(takewhile(self._is_field, form)))
            for form in forms
            if (head := self.rules[form].head)
        )
        for (head, _), count in prefixes.items():
            if count > 1:
                raise GrammarError(
                    f"rule {name} has several forms of ({head} ...) that differ only after a "
                    "child: move the choice into a rule whose name starts with _"
                )

    def _list_forms(self, name: str, ancestors: tuple[str, ...] = ()) -> list[_Form]:
        """Return a symbol's alternatives, expanding those that only name another rule."""
        if name in self.patterns:
            return [(name,)]
        expanded = {
            form: self._list_forms(form[0], (*ancestors, name)) if len(form) == 1 else [form]
            for form in (() if name in ancestors else self.expansions[name])
        }
        fields = [form for form, inner in expanded.items() if all(map(self._is_token, inner))]
        if _is_inline(name) and len(fields) < len(expanded):  # such a field is an inline node
            expanded |= {form: [form] for form in fields}
        return list(dict.fromkeys(form for inner in expanded.values() for form in inner))

    def _check_left_recursion(self, name: str, form: _Form) -> None:
        first_symbols = list(form[:1])
        for symbol in first_symbols:  # grows by the symbols that can start each one
            starts = {start for inner in self._list_forms(symbol) for start in inner[:1]}
            first_symbols += starts - set(first_symbols)
        if name in first_symbols:
            raise GrammarError(f"rule {name} starts with itself: write the list with + or *")

    def _is_token(self, form: _Form) -> bool:
        return len(form) == 1 and form[0] in self.patterns

    def _is_field(self, symbol: str) -> bool:
        forms = self._list_forms(symbol)
        return bool(forms) and all(map(self._is_token, forms))

    def _get_word(self, symbol: str) -> str | None:
        pattern = self.patterns.get(symbol)
        return pattern.value if pattern is not None and pattern.type == "str" else None

    def _build_rule(self, name: str, form: _Form) -> Rule:
        words = [self._get_word(symbol) for symbol in form]
        if len(form) >= 3 and (words[0], words[-1]) == ("(", ")") and words[1]:
            head, symbols = words[1], form[2:-1]
        elif _is_inline(name):
            self._check_left_recursion(name, form)
            head, symbols = "", form
        else:
            raise GrammarError(
                f'rule {name}: write every alternative as a node, "(" "Head" ... ")"'
            )
        parts: list[int | None] = []
        children, fields = [], []
        occurrences: Counter[str] = Counter()
        for symbol in symbols:
            if self._is_field(symbol):
                fields.append(self._add_field(symbol, occurrences[symbol]))
                occurrences[symbol] += 1
                parts.append(len(fields))
            else:
                self.nonterminals += [symbol] * (symbol not in self.nonterminals)
                children.append(self.nonterminals.index(symbol))
                parts.append(None)
        if len(children) > MAX_CHILDREN:
            raise GrammarError(
                f"rule {name}: ({head} ...) has {len(children)} children and the limit is "
                f"{MAX_CHILDREN}: write them as a list, with +"
            )
        primitive = head in self.annotations.get("primitives", ())
        if primitive and "places" in self.annotations:
            fields += [self._add_position_field("x"), self._add_position_field("y")]
        weight = self.annotations.get("weights", {}).get(head, 1)
        if not isinstance(weight, int | float) or not weight > 0:
            raise GrammarError(f"//! weights: {head} must be greater than 0, got {weight!r}")
        return Rule(head, tuple(parts), tuple(fields), tuple(children), primitive, weight)

    def _add_field(self, name: str, occurrence: int) -> int:
        terminals = [form[0] for form in self._list_forms(name)]
        words = [word for word in map(self._get_word, terminals) if word is not None]
        if any(re.search(r"[\s()]", word) for word in words) or 0 < len(words) < len(terminals):
            raise GrammarError(
                f"rule {name}: a field is either one number or a choice of words "
                "with no space or bracket in them"
            )
        pattern = "" if words else "|".join(self.patterns[t].to_regexp() for t in terminals)
        table = self.annotations.get("fields", {}).get(name, {})
        self.fields[name, occurrence] = create_field(name, table, words, pattern)
        return list(self.fields).index((name, occurrence))

    def _add_position_field(self, axis: str) -> int:
        field = create_field(f"place_{axis}", self.annotations["places"], [], "")
        self.fields[field.name, 0] = replace(field, axis=axis, hidden=True)
        return list(self.fields).index((field.name, 0))
