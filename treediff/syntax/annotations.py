"""The TOML annotations of a grammar file, on its comment lines that start with `//!`."""

import re
import tomllib
from typing import Any

from treediff.errors import GrammarError
from treediff.syntax.fields import COLOR_COUNT, Field

_MAX_VALUES = 1 << 40  # a value's number must be exact in a float64
_NUMBER = int, float
_GRAMMAR_KEYS = {
    "primitives": list, "weights": dict, "places": dict, "fields": dict,
    "max_primitives": int, "max_nodes": int, "spare_rows": int,
}  # fmt: skip
_FIELD_KEYS = {
    "range": list, "sample": list, "unit": _NUMBER, "lattice": _NUMBER, "reach": _NUMBER,
    "axis": str, "signed": bool, "derived": bool, "color": bool,
}  # fmt: skip


def read_annotations(text: str) -> dict[str, Any]:
    try:
        annotations = tomllib.loads("\n".join(re.findall(r"^\s*//!(.*)$", text, re.MULTILINE)))
    except tomllib.TOMLDecodeError as error:
        raise GrammarError(f"the //! lines are not TOML: {error}") from None
    _check_table(annotations, _GRAMMAR_KEYS, "//!")
    return annotations


def _check_table(table: Any, type_by_key: dict[str, Any], label: str) -> None:
    if not isinstance(table, dict):
        raise GrammarError(f"{label} must be a table, as in {{ unit = 8 }}, got {table!r}")
    for key, value in table.items():
        if key not in type_by_key:
            raise GrammarError(
                f"{label} has no setting {key!r}: choose from {', '.join(type_by_key)}"
            )
        if not isinstance(value, type_by_key[key]):
            raise GrammarError(f"{label}: {key} cannot be {value!r}")
        if type_by_key[key] in (int, _NUMBER) and not value > 0:
            raise GrammarError(f"{label}: {key} must be greater than 0, got {value}")


def _count_range(numbers: Any) -> int | None:
    """Return the number of values in `[low, high, step]`, or None if it is not such a range."""
    match numbers:
        case [int() | float() as low, int() | float() as high, int() | float() as step] if (
            step > 0 and 0 <= (high - low) / step < _MAX_VALUES
        ):
            return int((high - low) / step * (1 + 1e-14) + 1e-9) + 1
    return None


def create_field(name: str, table: Any, words: list[str], pattern: str) -> Field:
    """Build a field from its annotation `table`, and its `words` or else its token `pattern`."""
    _check_table(table, _FIELD_KEYS, f"field {name}")
    settings = {key: value for key, value in table.items() if key not in ("range", "sample")}
    if (axis := settings.get("axis", "x")) not in ("x", "y"):
        raise GrammarError(f'field {name}: axis must be "x" or "y", got {axis!r}')
    if "sample" in table:
        if _count_range(table["sample"]) is None:
            raise GrammarError(
                f"field {name}: sample must be [low, high, step], got {table['sample']}"
            )
        settings["sample"] = tuple(table["sample"])
    if settings.get("color"):
        return Field(name, COLOR_COUNT, **settings)
    if words:
        return Field(name, len(words), tuple(words), **settings)
    if (count := _count_range(table.get("range"))) is None:
        raise GrammarError(
            f"rule {name} is a regular expression, so it needs a range of numbers: "
            f"add //! fields.{name} = {{ range = [low, high, step] }}, or list its words"
        )
    low, _, step = table["range"]
    return Field(name, count, (), low, step, pattern, **settings)
