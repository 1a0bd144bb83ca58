"""Sampling step programs from a local model, constrained to a grammar."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from lark import Lark, Token
from lark.parsers.lalr_interactive_parser import InteractiveParser
from numpy.typing import NDArray

from treediff.instructions.examples import list_step_symbols
from treediff.instructions.mentions import Mentions
from treediff.instructions.registry import Module
from treediff.instructions.values import Answer, Design, Selection
from treediff.language_models.local_model import ROOT, LocalModel

_MAX_TOKENS = 160
_ARGUMENT_COST = 3.0  # nats; an optional argument needs evidence, or a small model invents it
_TEMPERATURE = 0.8
_MIN_BRANCH_FRACTION = 0.08  # of the samples; a rarer branch is abandoned, which bounds the batch


def _format_call_rules(module: Module, mentions: Mentions) -> list[str]:
    """`next_NAME` is a call that another follows, and `last_NAME` one that ends the program.

    Terminals end where tokenizers split, so each can be tokenized on its own.
    """
    rule, rules, names = module.name.lower(), [], []
    for name, candidates in module.parameters.items():
        if values := dict.fromkeys(candidates(mentions) if callable(candidates) else candidates):
            rules.append(f"value_{rule}_{name}: {' | '.join(map(json.dumps, values))}")
            names.append(name)
    first, following = (
        " | ".join(f'"{separator}{name}=\'" value_{rule}_{name}' for name in names)
        for separator in ("(", "', ")
    )
    arguments, closer = (f"({first}) ({following})*", "')") if names else ("", "()")
    return [
        *rules,
        f'call_{rule}: "{rule}" {arguments}',
        f'next_{rule}: call_{rule} "{closer}."',
        f'last_{rule}: call_{rule} "{closer}\\n"',
    ]


def format_grammar(modules: Iterable[Module], mentions: Mentions) -> str:
    """The lark grammar of the step programs that call `modules` with literals from `mentions`.

    It is the subset of steps.lark in which variables are implicit and every selection is used.
    """
    modules = [module for module in modules if module.is_generated]

    def format_alternatives(variant: str, output_type: type) -> str:
        return " | ".join(
            ("selection? " if len(m.selections) == 1 else "selection " * len(m.selections))
            + f"{variant}_{m.name.lower()}"
            for m in modules
            if m.output_type is output_type
        )

    rules = [
        "start: edit* final_edit | question",
        f"edit: {format_alternatives('next', Design)}",
        f"final_edit: {format_alternatives('last', Design)}",
        f"question: {format_alternatives('last', Answer)}",
        f"selection: {format_alternatives('next', Selection)}",
    ]
    return "\n".join(
        rules + [r for module in modules for r in _format_call_rules(module, mentions)]
    )


@dataclass(frozen=True)
class _Cursor:
    """A position inside `terminal`, which `parser` accepts after the texts in `history`."""

    parser: InteractiveParser
    history: tuple[str, ...]
    terminal: str
    bias: float
    tokens: tuple[int, ...]  # the remainder of the terminal


class _TokenAutomaton:
    """Follows a grammar of literal terminals, one token of the model at a time."""

    def __init__(self, grammar: str, model: LocalModel, biases: Mapping[str, float]) -> None:
        self.lark, self.biases = Lark(grammar, parser="lalr", lexer="basic"), biases
        self.texts = {terminal.name: terminal.pattern.value for terminal in self.lark.terminals}
        self.encode = cache(lambda text: tuple(model.encode(text)))

    def _list_cursors(self, parser: InteractiveParser, history: tuple[str, ...]) -> list[_Cursor]:
        """A symbol's bias applies once, and a call has each parameter once."""
        program = "".join(history)
        written = list_step_symbols(program)
        cursors = []
        for name in sorted(parser.accepts() - {"$END"}):
            text = self.texts[name]
            if text.startswith("', ") and text[3:] in program.rpartition("(")[2]:
                continue
            symbols = set(list_step_symbols(program + text)).difference(written)
            bias = sum(self.biases.get(symbol, 0) for symbol in symbols)
            if text.startswith("', "):
                bias = 2 * bias - _ARGUMENT_COST
            cursors.append(_Cursor(parser, history, name, bias, self.encode(text)))
        return cursors

    def start(self) -> list[_Cursor]:
        return self._list_cursors(self.lark.parse_interactive(), ())

    def advance(self, cursors: list[_Cursor], token: int) -> list[_Cursor]:
        """The cursors after `token`. There are none at the end of a program."""
        advanced = []
        for cursor in cursors:
            if cursor.tokens == (token,):
                parser = cursor.parser.copy(deepcopy_values=False)
                parser.feed_token(Token(cursor.terminal, ""))
                history = *cursor.history, self.texts[cursor.terminal]
                advanced += self._list_cursors(parser, history)
            elif cursor.tokens[0] == token:
                advanced.append(replace(cursor, tokens=cursor.tokens[1:]))
        return advanced


@dataclass
class _Branch:
    """`count` samples that have written `tokens`, of which `pending` the model has yet to read."""

    count: int
    cursors: list[_Cursor]
    node: int
    tokens: list[int]
    pending: list[int]

    def list_allowed_tokens(self) -> list[int]:
        return sorted({cursor.tokens[0] for cursor in self.cursors})

    def sample_tokens(self, logits: NDArray, rng: np.random.Generator) -> Counter[int]:
        """The next token of each sample. Systematic sampling keeps their variance low."""
        allowed = self.list_allowed_tokens()
        biases = [max(c.bias for c in self.cursors if c.tokens[0] == token) for token in allowed]
        scores = (logits[allowed] + np.array(biases)) / _TEMPERATURE
        cumulative = np.cumsum(np.exp(scores - scores.max()))
        quantiles = (np.arange(self.count) + rng.random()) / self.count
        return Counter(allowed[i] for i in np.searchsorted(cumulative / cumulative[-1], quantiles))


def sample_programs(
    model: LocalModel,
    prefix: str,
    prompt: str,
    grammar: str,
    biases: Mapping[str, float],
    count: int,
) -> Counter[str]:
    """`count` samples, the same in every run; an abandoned one is "". Forced tokens cost no call.

    `biases` are added to the logits of terminals, by their symbol (see `list_step_symbols`).
    """
    automaton, rng = _TokenAutomaton(grammar, model, biases), np.random.default_rng(0)
    tree, last_token = model.start_tree(prefix, prompt)
    branches = [_Branch(count, automaton.start(), ROOT, [], [last_token])]
    programs: Counter[str] = Counter()
    while branches:
        outputs = tree.extend([(branch.node, branch.pending) for branch in branches])
        children = []
        for branch, (node, logits) in zip(branches, outputs, strict=True):
            for token, sample_count in branch.sample_tokens(logits, rng).items():
                child = _Branch(sample_count, branch.cursors, node, branch.tokens, [])
                choices = [token]
                while len(choices) == 1:
                    child.cursors = automaton.advance(child.cursors, choices[0])
                    child.pending.append(choices[0])
                    choices = child.list_allowed_tokens()
                child.tokens = branch.tokens + child.pending
                if not choices:
                    text = model.tokenizer.decode(child.tokens)
                    programs[text] += sample_count
                elif (
                    sample_count >= _MIN_BRANCH_FRACTION * count and len(child.tokens) < _MAX_TOKENS
                ):
                    children.append(child)
                else:
                    programs[""] += sample_count
        branches = children
    return programs
