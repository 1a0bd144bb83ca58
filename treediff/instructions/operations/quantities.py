"""Lengths, counts and changes of size, as step programs write them."""

import re

from treediff.instructions.errors import InstructionError, StepError

NUMBER_PATTERN = r"\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}"
MILLIMETERS_BY_UNIT = {"mm": 1, "cm": 10, "in": 25.4}
_QUANTITY = re.compile(rf"([+-]?)({NUMBER_PATTERN}) ?(mm|cm|in|px|deg|%|x|)")


def _split_quantity(text: str, units: tuple[str, ...], expected: str) -> tuple[str, float, str]:
    if not (match := _QUANTITY.fullmatch(text)) or match[3] not in ("", *units):
        raise StepError(f"expected {expected}, got {text!r}")
    return match[1], float(match[1] + match[2]), match[3]


def parse_length(text: str, unit: str) -> float:
    """A signed length in `unit`, which a bare number is taken to have."""
    _, value, text_unit = _split_quantity(text, (*MILLIMETERS_BY_UNIT, "px"), "a length like 6mm")
    if text_unit and value and (text_unit == "px") != (unit == "px"):
        raise InstructionError(f"{text} cannot be converted to {unit}, the unit of the drawing")
    return value * MILLIMETERS_BY_UNIT.get(text_unit, 1)


def parse_angle(text: str) -> float:
    return _split_quantity(text, ("deg",), "an angle like 45deg")[1]


def is_factor(text: str) -> bool:
    return text.endswith(("%", "x"))


def apply_amount(text: str, current: float, unit: str) -> float:
    """The length that "6mm", "+1mm", "-20%", "150%" or "2x" makes of `current`."""
    if is_factor(text):
        _, value, factor_unit = _split_quantity(text, ("%", "x"), "a factor like 2x or +50%")
        length = current * value / (100 if factor_unit == "%" else 1)
    else:
        length = parse_length(text, unit)
    return length + current * text.startswith(("+", "-"))


def apply_count(text: str, current: int) -> int:
    """The count that "8", "+2" or "2x" makes of `current`."""
    _split_quantity(text, ("%", "x"), "a count like 8 or +2")
    count = apply_amount(text, current, "")
    if count < 1 or count != round(count):
        raise InstructionError(f"a count must be a positive integer, got {count:g}")
    return round(count)


def format_quantity(value: float, unit: str) -> str:
    return f"{round(value, 2) + 0.0:.10g} {unit}"
