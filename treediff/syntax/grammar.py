"""A grammar: its rules and fields, and the tables that kernels read."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treediff.errors import GrammarError
from treediff.jit.types import Array
from treediff.syntax.fields import Field
from treediff.syntax.tables import (
    FIRST_RULE,
    MAX_CHILDREN,
    MAX_NARROW_VALUES,
    MAX_NODES,
    MAX_PRIMITIVES,
    RULE,
    START,
    UNREACHABLE,
    ProgramArray,
    Tables,
    compute_min_rows,
)


@dataclass(frozen=True)
class Rule:
    """One form of node: `(head part ...)`.

    A rule with no head is inline: its parts are written as its parent's. Lists and optional
    parts are inline rules.
    """

    head: str
    parts: tuple[int | None, ...] = ()  # in text order: a field's column, or None for a child
    fields: tuple[int, ...] = ()  # the field in each column from 1 on
    children: tuple[int, ...] = ()  # nonterminals
    primitive: bool = False
    weight: float = 1


_BUILT_IN_HEADS = ("<EMPTY>", "<KEEP>", "<TAKE>", *(f"<CHILD{i}>" for i in range(MAX_CHILDREN)))


class Grammar:
    """`choices` gives each nonterminal's rules, as indices into `rules`. The first is the start."""

    def __init__(
        self,
        rules: list[Rule],
        fields: list[Field],
        choices: dict[str, list[int]],
        *,
        max_primitives: int = MAX_PRIMITIVES,
        max_nodes: int = MAX_NODES,
        spare_rows: int = 1,
    ) -> None:
        self.rules = (*map(Rule, _BUILT_IN_HEADS), *rules)
        self.fields = tuple(fields)
        self.nonterminals = tuple(choices)
        self.choices = tuple(tuple(FIRST_RULE + i for i in row) for row in choices.values())
        self.columns = 1 + max(1, *(len(rule.fields) for rule in rules))
        self.max_primitives, self.max_nodes = max_primitives, max_nodes
        self.is_wide = any(field.count > MAX_NARROW_VALUES for field in fields)
        # The program that draws nothing, from which search starts.
        self.empty: ProgramArray = np.zeros((1, self.columns), "i8" if self.is_wide else "i2")
        self.tables = self._build_tables(spare_rows)
        for name, rows in zip(self.nonterminals, self.tables.min_rows, strict=True):
            if rows.min() == UNREACHABLE:
                raise GrammarError(
                    f"rule {name} never ends: give it an alternative that does not refer to it"
                )
        if self.tables.min_rows[START, 1:].min() == UNREACHABLE:
            raise GrammarError(
                'rule start reaches no primitive: name them, as in //! primitives = ["Dot"]'
            )

    def _build_tables(self, spare_rows: int) -> Tables:
        children = np.zeros((len(self.rules), MAX_CHILDREN), np.int64)
        fields = np.full((len(self.rules), self.columns), -1)
        for index, rule in enumerate(self.rules):
            children[index, : len(rule.children)] = rule.children
            fields[index, 1 : 1 + len(rule.fields)] = rule.fields
        weights = np.zeros((len(self.choices), len(self.rules)))
        for row, indices in zip(weights, self.choices, strict=True):
            row[list(indices)] = [self.rules[index].weight for index in indices]
        arity = np.array([len(rule.children) for rule in self.rules])
        primitive = np.array([int(rule.primitive) for rule in self.rules])
        min_rows, min_tail_rows = compute_min_rows(arity, primitive, children, weights)
        sample_ranges = [field.get_sample_range() for field in self.fields]
        return Tables(
            arity=arity,
            primitive=primitive,
            children=children,
            fields=fields,
            values=np.array([field.count for field in self.fields], np.int64),
            written=np.array([not field.hidden for field in self.fields], bool),
            weights=weights,
            min_rows=min_rows,
            min_tail_rows=min_tail_rows,
            sample_ranges=np.array(sample_ranges, np.int64).reshape(-1, 3),
            spare_rows=spare_rows,
            empty=self.empty,
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that a trained model depends on. Checkpoints store it."""
        rules = [(rule.head, rule.fields, rule.children, rule.primitive) for rule in self.rules]
        fields = [
            [f.name, f.count, f.words, f.low, f.step, f.pattern, f.signed, f.unit, f.axis,
             f.lattice, f.reach, f.derived, f.hidden]
            for f in self.fields
        ]  # fmt: skip
        return hashlib.sha256(repr((rules, fields, self.choices)).encode()).hexdigest()[:16]

    @cached_property
    def scales(self) -> Array:
        """float64[rule, column, 3]: the number of value 0, the step, and the count of values."""
        scales = [*((*field.scale, field.count) for field in self.fields), (0, 1, 1)]
        return np.array(scales, float)[self.tables.fields]

    def get_rule_index(self, head: str) -> int:
        return [rule.head for rule in self.rules].index(head)

    def get_field(self, rule: Rule, column: int) -> Field:
        return self.fields[rule.fields[column - 1]]

    def count_primitives(self, program: ProgramArray) -> int:
        """Return σ, the size of a program."""
        return int(self.tables.primitive[program[:, RULE]].sum())
