"""A field: one number, word or color of a node, with a finite list of values."""

import math
import re
from dataclasses import dataclass

COLOR_COUNT = 1 << 32  # the values of a color field are 0xRRGGBBAA
_OPAQUE = 0xFF


@dataclass(frozen=True)
class Field:
    """Its values are `words` if it has any, and otherwise `count` numbers from `low` by `step`.

    A program stores the index of a value.
    """

    name: str
    count: int
    words: tuple[str, ...] = ()
    low: float = 0
    step: float = 1
    pattern: str = ""  # the regular expression that a number's token must match
    signed: bool = False  # printed with a sign even when positive
    unit: float | None = None  # pixels or degrees for each 1 written; gives words numeric values
    axis: str | None = None  # "x" or "y": the network predicts it relative to the pointed cell
    lattice: float | None = None  # the coarser step on which the network predicts it
    reach: float | None = None  # the largest distance from the pointed cell that is predicted
    derived: bool = False  # computed from the hidden positions
    hidden: bool = False  # the position at which a primitive was observed; not part of the text
    color: bool = False
    sample: tuple[float, ...] = ()  # low, high and step of the sampled numbers, if not all

    @property
    def is_number(self) -> bool:
        return not self.color and (not self.words or self.unit is not None)

    @property
    def scale(self) -> tuple[float, float]:
        """The number of value 0, and the difference between consecutive values."""
        return self.low * (self.unit or 1), self.step * (self.unit or 1)

    def get_sample_range(self, factor: float = 1) -> tuple[int, int, int]:
        """Return the first sampled value, the stride and the count, for `sample` times `factor`."""
        if self.color:
            return _OPAQUE, 1 << 8, 1 << 24
        if not self.sample:
            return 0, 1, self.count
        low, high, step = (number * factor * (self.unit or 1) for number in self.sample)
        first, stride = self.encode_number(low), max(round(step / self.scale[1]), 1)
        return first, stride, (self.encode_number(high) - first) // stride + 1

    def decode_value(self, value: int) -> float | str:
        """Return the word, color or number. An integral number is an int, usable as a count."""
        if not self.is_number:
            return self.format_value(value)
        number = self.scale[0] + value * self.scale[1]
        return int(number) if number == int(number) else number

    def encode_number(self, number: float) -> int:
        """Return the value whose number is nearest to `number`."""
        origin, step = self.scale
        return min(max(math.floor((number - origin) / step + 0.5), 0), self.count - 1)

    def format_value(self, value: int) -> str:
        if self.color:
            return f"#{value >> 8:06x}" if value & _OPAQUE == _OPAQUE else f"#{value:08x}"
        if self.words:
            return self.words[value]
        number = round(self.low + value * self.step, 9) + 0.0  # adding 0.0 turns -0 into 0
        return format(number, "+.10g" if self.signed else ".10g")

    def parse_value(self, token: str) -> int | None:
        """Return None if `token` is invalid. Case is ignored, and numbers round to the step."""
        if self.color:
            is_color = re.fullmatch(r"#[0-9a-f]{6}([0-9a-f]{2})?", token, re.IGNORECASE)
            return int(token[1:].ljust(8, "f"), 16) if is_color else None
        if self.words:
            return find_word(token, self.words)
        if not re.fullmatch(self.pattern, token):
            return None
        try:
            value = round((float(token) - self.low) / self.step)
        except (ValueError, OverflowError):
            return None
        return value if 0 <= value < self.count else None

    def describe_values(self) -> str:
        if self.color:
            return f"{self.name} (#rrggbb or #rrggbbaa)"
        if self.words:
            return f"{self.name} (one of {' '.join(self.words)})"
        low, high = self.format_value(0), self.format_value(self.count - 1)
        return f"{self.name} (a number from {low} to {high})"


def find_word(token: str, words: tuple[str, ...]) -> int | None:
    """Return the index of `token` in `words`, or of the only word that differs in case alone."""
    if token in words:
        return words.index(token)
    matches = [index for index, word in enumerate(words) if word.casefold() == token.casefold()]
    return matches[0] if len(matches) == 1 else None
