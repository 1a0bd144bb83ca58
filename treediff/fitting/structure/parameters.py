"""The numbers of a shape as a parameter vector, in which equal numbers are one parameter."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from treediff.fitting.structure.polylines import FloatArray
from treediff.geometry import Copies, CurveTo, Mirror, Ngon, Path, Polygon, Rect, Shape
from treediff.languages.design.expressions import DECIMALS

Kind = Literal["x", "y", "step", "size", "radius", "corner", "angle", "sweep"]
ANGULAR_KINDS = ("angle", "sweep")
POSITIVE_KINDS = ("size", "radius", "corner")

_FIELDS_BY_KIND: dict[Kind, str] = {
    "x": "x x1 x2 x3",
    "y": "y y1 y2 y3",
    "step": "dx dy",
    "size": "width height",
    "radius": "radius inner_radius",
    "corner": "corner fillet",
    "angle": "angle",
    "sweep": "sweep",
}
_KIND_BY_FIELD = {name: kind for kind, names in _FIELDS_BY_KIND.items() for name in names.split()}
_OMITTED_WHEN_ZERO = ("step", "corner", "angle")
_TIE_DECIMALS = 5

NumberMapper = Callable[[Kind, float, Any], float]
"""Maps a number, given its kind, its value and the node or path segment that holds it."""


def map_numbers(node: Any, mapper: NumberMapper) -> Any:
    """Apply `mapper` to each independent number, and recompute the dependent ones.

    Dependent numbers are the corner of a slot, and a curve handle that reflects the previous one.
    """
    values = dict(vars(node))
    is_slot = isinstance(node, Rect) and 2 * node.corner >= min(node.width, node.height) - 1e-6
    for name, value in values.items():
        if name in _KIND_BY_FIELD and not (is_slot and name == "corner"):
            values[name] = mapper(_KIND_BY_FIELD[name], value, node)
        elif name == "shape":
            values[name] = map_numbers(value, mapper)
        elif name == "shapes":
            values[name] = tuple(map_numbers(child, mapper) for child in value)
    match node:
        case Rect() if is_slot:
            values["corner"] = min(values["width"], values["height"]) / 2
        case Mirror():
            values["position"] = mapper(node.axis, node.position, node)
        case Polygon():
            values["points"] = tuple(
                (mapper("x", x, node), mapper("y", y, node)) for x, y in node.points
            )
        case Copies():
            values["offsets"] = tuple(
                (mapper("step", x, node), mapper("step", y, node)) for x, y in node.offsets
            )
        case Path():
            values["segments"] = _map_segments(node, mapper)
    return type(node)(**values)


def _reflect_handle(curve: CurveTo) -> complex:
    return complex(2 * curve.x - curve.x2, 2 * curve.y - curve.y2)


def _map_segments(path: Path, mapper: NumberMapper) -> tuple[Any, ...]:
    mapped: list[Any] = []
    for previous, segment in zip((None, *path.segments), path.segments, strict=False):
        if (
            isinstance(previous, CurveTo)
            and isinstance(segment, CurveTo)
            and abs(_reflect_handle(previous) - complex(segment.x1, segment.y1)) < 1e-5
        ):
            handle = _reflect_handle(mapped[-1])
            curve = map_numbers(replace(segment, x1=segment.x, y1=segment.y), mapper)
            mapped.append(replace(curve, x1=handle.real, y1=handle.imag))
        else:
            mapped.append(map_numbers(segment, mapper))
    return tuple(mapped)


@dataclass(frozen=True)
class Parameter:
    kind: Kind
    value: float
    node: Any  # the first node or path segment that holds it

    @property
    def dimension_factor(self) -> float:
        """The ratio of the dimension on a drawing, such as a diameter, to `value`."""
        if self.kind != "radius":
            return 1
        is_measured_across_flats = isinstance(self.node, Ngon) and self.node.count % 2 == 0
        return 2 * math.cos(math.pi / self.node.count) if is_measured_across_flats else 2


class Parameterization:
    """Ties equal numbers of one kind, which keeps lines on their axis and halves on their mirror.

    A number that the text omits because it is 0 is not a parameter.
    """

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.parameters: list[Parameter] = []
        self._index_by_key: dict[tuple[Kind, float], int] = {}
        self._slot_indices: list[int | None] = []
        map_numbers(shape, self._register_number)

    def _register_number(self, kind: Kind, value: float, node: Any) -> float:
        key = kind, round(value, _TIE_DECIMALS)
        if key not in self._index_by_key and (key[1] or kind not in _OMITTED_WHEN_ZERO):
            self._index_by_key[key] = len(self.parameters)
            self.parameters.append(Parameter(kind, value, node))
        self._slot_indices.append(self._index_by_key.get(key))
        return value

    def get_values(self) -> FloatArray:
        return np.array([parameter.value for parameter in self.parameters], float)

    def build_shape(self, values: FloatArray) -> Shape:
        numbers, indices = values.tolist(), iter(self._slot_indices)

        def get_number(kind: Kind, value: float, node: Any) -> float:
            index = next(indices)
            number = 0.0 if index is None else numbers[index]
            return max(number, 0.0) if kind in POSITIVE_KINDS else number

        return map_numbers(self.shape, get_number)


def round_numbers(shape: Shape) -> Shape:
    """`shape` with the numbers that its text shows."""
    return map_numbers(shape, lambda kind, value, node: round(float(value), DECIMALS) + 0.0)
