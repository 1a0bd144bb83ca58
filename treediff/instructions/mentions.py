"""The numbers, colors and words of an instruction: the literals that a model may write."""

import re
from dataclasses import dataclass

from treediff.instructions.operations.colors import is_color_name
from treediff.instructions.operations.quantities import NUMBER_PATTERN

UNSPECIFIED = "?"  # lets a model say that the instruction lacks a value, so it need not invent one

_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_BY_WORD = (
    {word: index for index, word in enumerate(_CARDINALS.split())}
    | {word: 20 + 10 * index for index, word in enumerate(_TENS.split())}
    | {"dozen": 12, "another": 1}
)
_FRACTION_BY_STEM = {
    "twice": 2, "doubl": 2, "tripl": 3, "quadrupl": 4, "half": 0.5, "halv": 0.5, "third": 0.3333,
    "quarter": 0.25,
}  # fmt: skip
_UNIT_PATTERNS = {
    "mm": r"mm|millimet\w+", "cm": r"cm|centimet\w+", "in": r'inch\w*|"|in\b(?! \w)|(?<=\d)in\b',
    "px": r"px|pixel\w*", "%": r"%|per ?cent", "deg": r"°|deg\w*", "x": r"(?:x|×)(?! ?\d)|times",
}  # fmt: skip
_QUANTITY = re.compile(
    rf"(?<![#\d.])({NUMBER_PATTERN})(?:/([1-9]\d?))?[ -]?"
    rf"(?:{'|'.join(f'({pattern})' for pattern in _UNIT_PATTERNS.values())})?"
)
_HEX_COLOR = re.compile(r"#(?:[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b")
_MAX_PHRASE_WORDS = 3


@dataclass(frozen=True)
class Mentions:
    quantities: tuple[tuple[str, str], ...]  # (number, unit), where the unit may be empty
    fractions: tuple[float, ...]  # from words such as "half"
    colors: tuple[str, ...]
    words: tuple[str, ...]

    def _list_quantities(self, *units: str) -> list[str]:
        return [number + unit for number, unit in self.quantities if unit in units]

    def list_lengths(self) -> list[str]:
        lengths = self._list_quantities("mm", "cm", "in", "px", "")
        units = {unit for _, unit in self.quantities} & {"mm", "cm", "in", "px"}
        if len(units) == 1:  # "20 by 30 mm"
            lengths += [number + unit for number in self._list_quantities("") for unit in units]
        if 0.5 in self.fractions:  # "half an inch"
            lengths += [f"0.5{u}" for u, p in _UNIT_PATTERNS.items() if self._has_word(p)]
        return lengths or [UNSPECIFIED]

    def _has_word(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in self.words)

    def list_amounts(self) -> list[str]:
        """Lengths and percentages, as new values and as changes, and factors."""
        amounts = [*self.list_lengths(), *self._list_quantities("%")]
        amounts = [amount for amount in amounts if amount != UNSPECIFIED]
        factors = [f"{fraction:g}x" for fraction in self.fractions]
        factors += [f"{number}x" for number, unit in self.quantities if unit in ("x", "")]
        changes = [f"{sign}{100 * f:g}%" for f in self.fractions if f < 1 for sign in "+-"]
        signed = [sign + amount for amount in amounts for sign in ("", "+", "-")]
        return [*signed, *factors, *changes] or [UNSPECIFIED]

    def list_counts(self) -> list[str]:
        counts = [number for number, unit in self.quantities if unit in ("", "x")]
        signed = [sign + count for count in counts for sign in ("", "+", "-")]
        factors = [f"{fraction:g}x" for fraction in self.fractions]
        return signed + factors or ["+1", UNSPECIFIED]

    def list_angles(self) -> list[str]:
        angles = [number for number, unit in self.quantities if unit in ("", "deg")]
        return [*(angles or ["90", "180"]), UNSPECIFIED]

    def list_colors(self) -> list[str]:
        return [*self.colors, UNSPECIFIED]

    def list_phrases(self) -> list[str]:
        return [
            " ".join(self.words[start : start + length])
            for start in range(len(self.words))
            for length in range(1, _MAX_PHRASE_WORDS + 1)
        ]


def _find_colors(words: list[str]) -> list[str]:
    """The longest CSS name at each word: "dark blue" is darkblue."""
    colors, index = [], 0
    while index < len(words):
        lengths = (n for n in (3, 2, 1) if is_color_name("".join(words[index : index + n])))
        if length := next(lengths, 0):
            colors.append("".join(words[index : index + length]))
        index += length or 1
    return colors


def replace_number_words(text: str) -> str:
    """`text` is in lowercase."""
    text = re.sub("[a-z]+", lambda match: str(_NUMBER_BY_WORD.get(match[0], match[0])), text)
    return re.sub(r"\b([2-9])0-([1-9])\b", r"\1\2", text)  # "forty-five"


def find_mentions(instruction: str) -> Mentions:
    text = instruction.lower()
    hex_colors, text = _HEX_COLOR.findall(text), _HEX_COLOR.sub(" ", text)
    words = re.findall("[a-z]+", text)
    text = re.sub(r"(?<=\d),(?=\d\d? ?[mc]m)", ".", text)  # a decimal comma
    text = replace_number_words(text)
    quantities = []
    for number, denominator, *unit_texts in _QUANTITY.findall(text):
        unit = next((u for u, found in zip(_UNIT_PATTERNS, unit_texts, strict=True) if found), "")
        quantities.append((f"{float(number) / int(denominator or 1):.9g}", unit))
    fractions = [
        value for stem, value in _FRACTION_BY_STEM.items() if re.search(rf"\b{stem}", text)
    ]
    colors = *hex_colors, *_find_colors(words)
    return Mentions(tuple(quantities), tuple(fractions), colors, tuple(words))
