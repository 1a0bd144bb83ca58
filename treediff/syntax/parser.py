"""Program text to arrays."""

from collections.abc import Iterator

import numpy as np

from treediff.errors import ProgramError
from treediff.syntax.fields import find_word
from treediff.syntax.grammar import Grammar, Rule
from treediff.syntax.tables import RULE, START, ProgramArray
from treediff.syntax.tokens import TokenStream


class _Parser:
    """Chooses each node's rule by lookahead, so it never backtracks."""

    def __init__(self, grammar: Grammar, text: str) -> None:
        self.grammar, self.tokens = grammar, TokenStream(text)
        self.rows: list[list[int]] = []

    def _list_heads(self, nonterminal: int) -> tuple[str, ...]:
        heads = (self.grammar.rules[index].head for index in self.grammar.choices[nonterminal])
        return tuple(dict.fromkeys(filter(None, heads)))

    def _match_rule(self, rule: Rule, nonterminal: int, offset: int) -> tuple[bool, int]:
        """Compare `rule` with the tokens from `offset` on, up to the start of its first child.

        Return whether they all match, and the offset of the first token that was not matched.
        """
        peek_token = self.tokens.peek_token
        if rule.head:
            if peek_token(offset) != "(":
                return False, offset
            heads = self._list_heads(nonterminal)
            if find_word(peek_token(offset + 1), heads) != heads.index(rule.head):
                return False, offset + 1
            offset += 2
        for column in rule.parts:
            if column is None:
                return self._match_start(rule.children[0], offset), offset
            if self.grammar.get_field(rule, column).parse_value(peek_token(offset)) is None:
                return False, offset
            offset += 1
        return not rule.head or peek_token(offset) == ")", offset

    def _match_start(self, nonterminal: int, offset: int) -> bool:
        """Return whether a subtree of `nonterminal` can start at the token at `offset`."""
        heads, peek_token = self._list_heads(nonterminal), self.tokens.peek_token
        if peek_token(offset) == "(" and find_word(peek_token(offset + 1), heads) is not None:
            return True
        rules = (self.grammar.rules[index] for index in self.grammar.choices[nonterminal])
        return any(
            self._match_rule(rule, nonterminal, offset)[0] for rule in rules if not rule.head
        )

    def _choose_rule(self, nonterminal: int) -> int:
        """Return the longest match, or else the longest partial match, which reports the error."""

        def rank_rule(index: int) -> tuple[bool, int, int]:
            rule = self.grammar.rules[index]
            return *self._match_rule(rule, nonterminal, 0), len(rule.parts)

        return max(self.grammar.choices[nonterminal], key=rank_rule)

    def read_node(self, nonterminal: int) -> Iterator[int]:
        """Read one node. Yield each child's nonterminal for the caller to read, not to recurse."""
        grammar, tokens = self.grammar, self.tokens
        row = [self._choose_rule(nonterminal)] + [0] * (grammar.columns - 1)
        rule = grammar.rules[row[RULE]]
        if rule.head:
            tokens.expect_token("(")
            if find_word(tokens.read_token(), heads := self._list_heads(nonterminal)) is None:
                raise tokens.create_error(f"one of {' '.join(heads)}")
        if len(self.rows) == grammar.max_nodes:
            raise ProgramError(f"the program has more than the limit of {len(self.rows):,} nodes")
        self.rows.append(row)
        children = iter(rule.children)
        for column in rule.parts:
            if column is None:
                yield next(children)
                continue
            field = grammar.get_field(rule, column)
            if (value := field.parse_value(tokens.read_token())) is None:
                raise tokens.create_error(field.describe_values())
            row[column] = value
        if rule.head:
            tokens.expect_token(")")


def parse_program(grammar: Grammar, text: str) -> ProgramArray:
    parser = _Parser(grammar, text)
    stack = [parser.read_node(START)]
    while stack:
        if (child := next(stack[-1], None)) is None:
            stack.pop()
        else:
            stack.append(parser.read_node(child))
    parser.tokens.expect_token("")
    program = np.array(parser.rows, grammar.empty.dtype)
    if grammar.count_primitives(program) > grammar.max_primitives:
        raise ProgramError(
            f"the program has more than the limit of {grammar.max_primitives:,} primitives"
        )
    return program
