"""Frozen settings records, built from TOML or JSON values and validated on the way in."""

import difflib
from dataclasses import field, fields, is_dataclass
from typing import Any, get_origin

from treediff.errors import UsageError

_TYPE_NAMES = {int: "an integer", float: "a number", bool: "true or false", str: "text"}


def bounded_field(default: Any, minimum: float, maximum: float) -> Any:
    """Return a dataclass field whose number, or each of whose numbers, has inclusive bounds."""
    return field(default=default, metadata={"bounds": (minimum, maximum)})


def build_record[Record](record_type: type[Record], values: Any, prefix: str = "") -> Record:
    """Raise UsageError for an unknown key, a wrong type or a number out of bounds."""
    if not isinstance(values, dict):
        raise UsageError(f"{prefix.rstrip('.') or 'the settings'} must be a table, got {values!r}")
    fields_by_key = {item.name: item for item in fields(record_type)}  # type: ignore[arg-type]
    arguments: dict[str, Any] = {}
    for given_key, value in values.items():
        if (key := given_key.lower()) not in fields_by_key:
            known_names = _list_names(record_type, prefix)
            closest = difflib.get_close_matches(prefix + key, known_names, 1, 0)[0]
            raise UsageError(f"there is no setting {prefix}{given_key}: did you mean {closest}?")
        item, name = fields_by_key[key], prefix + key
        if isinstance(item.type, type) and is_dataclass(item.type):
            arguments[key] = build_record(item.type, value, f"{name}.")
        elif get_origin(item.type) is tuple:
            length = len(item.default)  # type: ignore[arg-type]
            if not isinstance(value, list | tuple) or len(value) != length:
                raise UsageError(f"{name} must be a list of {length} numbers, got {value!r}")
            arguments[key] = tuple(_check_value(name, int, item.metadata, part) for part in value)
        else:
            arguments[key] = _check_value(name, item.type, item.metadata, value)
    return record_type(**arguments)


def _list_names(record_type: Any, prefix: str) -> list[str]:
    names = [prefix + item.name for item in fields(record_type)]
    for item in fields(record_type):
        if is_dataclass(item.type):
            names += _list_names(item.type, f"{item.name}.")
    return names


def _check_value(name: str, value_type: Any, metadata: Any, value: Any) -> Any:
    if value_type is float and type(value) is int:
        value = float(value)
    if type(value) is not value_type:
        raise UsageError(f"{name} must be {_TYPE_NAMES[value_type]}, got {value!r}")
    if "bounds" in metadata:
        minimum, maximum = metadata["bounds"]
        if not minimum <= value <= maximum:
            raise UsageError(f"{name} must be from {minimum:g} to {maximum:g}, got {value}")
    return value
