"""The in-context examples: which are nearest to an instruction, and what they have in common."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from treediff.instructions.mentions import replace_number_words
from treediff.instructions.operations.colors import is_color_name
from treediff.instructions.registry import get_modules

_RIDGE_PENALTY = 3.0


@cache
def read_example_tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("treediff.instructions") / "examples.toml").read_text("utf-8"))


def list_examples() -> dict[str, str]:
    """Instructions and their step programs, including those of registered modules."""
    tables = [*read_example_tables().values(), *(m.examples for m in get_modules().values())]
    return {instruction: steps for table in tables for instruction, steps in table.items()}


def split_clauses(instruction: str, examples: Mapping[str, str]) -> list[str]:
    """Split at each "and" or "then" before a verb with its own object.

    A verb is a word that starts an example and is followed by "the" or "it".
    """
    matches = (re.match(r"([a-z]+)( rid of)? (the|it) ", text.lower()) for text in examples)
    verbs = "|".join(sorted({match[1] for match in matches if match}))
    conjunction = rf"(?:,? and then|,? and|,? then|;) (?=(?:{verbs}) (?:rid|the|all|a)\b)"
    return re.split(conjunction, instruction, flags=re.IGNORECASE)


def _list_features(instruction: str) -> list[str]:
    """Words, word pairs and stems. All numbers are one word, and so are all colors."""
    words = re.findall(r"[a-z]+|[\d.]*\d|[%°?]", replace_number_words(instruction.lower()))
    words = ["0" if w[-1].isdigit() else "<color>" if is_color_name(w) else w for w in words]
    pairs = map(" ".join, zip(["", *words], [*words, ""], strict=True))
    return [*words, *pairs, *(word.removesuffix("s")[:4] + "-" for word in words)]


def list_step_symbols(steps: str) -> list[str]:
    """The modules, parameters ("select.role=") and values in `steps`, without colors.

    A number is reduced to its form, such as "+1%".
    """
    steps = re.sub(r"[\d.]*\d(mm|cm|in|px)?", lambda match: "0" if match[0] == "0" else "1", steps)
    symbols, module = [], ""
    for symbol in re.findall(r"[a-z_]+[=(]|[+-]?\d[%x]?|\?|[a-z_]+(?: [a-z]+)?", steps):
        if symbol.endswith("("):
            symbol = module = symbol[:-1]
        if not is_color_name(symbol):
            symbols.append(f"{module}.{symbol}" if symbol.endswith("=") else symbol)
    return symbols


def _create_indicators(rows: Sequence[Sequence[str]]) -> tuple[list[str], NDArray[np.float32]]:
    """The distinct items, and float32[rows, items], which is 1 where a row has an item."""
    index_by_item = {item: i for i, item in enumerate(sorted({x for row in rows for x in row}))}
    indicators = np.zeros((len(rows), len(index_by_item)), np.float32)
    for indicator, row in zip(indicators, rows, strict=True):
        indicator[[index_by_item[item] for item in row]] = 1
    return list(index_by_item), indicators


class Neighborhood:
    """The examples as seen from one instruction.

    Kernel ridge regression weights the examples by the words that they share with the instruction,
    which estimates for each symbol whether the instruction's steps contain it.
    """

    def __init__(self, instruction: str, examples: Mapping[str, str]) -> None:
        self.instructions = list(examples)
        _, features = _create_indicators([_list_features(t) for t in (*examples, instruction)])
        self.symbols, self.targets = _create_indicators(
            [list_step_symbols(steps) for steps in examples.values()]
        )
        features -= features[:-1].mean(axis=0)
        kernel = features @ features[:-1].T
        penalty = _RIDGE_PENALTY * np.eye(len(examples))
        self.similarities = kernel[-1] / np.sqrt(kernel.diagonal() + 1e-6)
        self.evidence = np.linalg.solve(kernel[:-1] + penalty, kernel[-1]) @ self.targets
        self.evidence += self.targets.mean(axis=0)

    def get_symbol_evidence(self) -> dict[str, float]:
        """From 0 for a symbol that the examples argue against, to 1 for one that they imply."""
        return dict(zip(self.symbols, self.evidence.clip(0, 1).tolist(), strict=True))

    def find_nearest(self, count: int) -> list[str]:
        """The instructions that are nearest in wording and in expected symbols, the nearest last.

        A symbol counts for less once a chosen example has it, so that together they cover all.
        """
        expected = self.evidence.clip(0, 1)
        surplus = 0.3 * self.targets @ (1 - expected)
        nearest: list[int] = []
        for _ in range(min(count, len(self.instructions))):
            scores = self.similarities + self.targets @ expected - surplus
            scores[nearest] = -np.inf
            nearest.insert(0, int(scores.argmax()))
            expected = expected * (1 - 0.4 * self.targets[nearest[0]])
        return [self.instructions[index] for index in nearest]
