"""Direct edits of a design: setting a parameter, moving or deleting a shape, and rescaling."""

import math
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, Field

from treediff.errors import UsageError
from treediff.geometry import (
    Circle,
    Color,
    NodePath,
    Paint,
    Scene,
    Shape,
    Transform,
    iter_node_paths,
    list_instance_transforms,
    replace_node,
)

_DRAG_RESOLUTION = 1000  # a dragged shape moves in steps of about the page size divided by this

Index = Annotated[int, Field(ge=0)]
Number = Annotated[float, Field(ge=-1e6, le=1e6)]


def list_parameters(shape: Shape, paint: Paint | None = None) -> list[dict[str, Any]]:
    """The values of `shape`, and its layer's `paint`. Each `key` is a dotted path of fields."""
    parameters = list(_iter_parameters(shape, ""))
    if isinstance(shape, Circle):
        parameters.insert(0, {"key": "diameter", "kind": "length", "value": 2 * shape.radius})
    if isinstance(paint, Color):
        parameters.append({"key": "color", "kind": "color", "value": str(paint)[:7]})
    return parameters


def _iter_parameters(record: Any, prefix: str) -> Iterator[dict[str, Any]]:
    for field in fields(record):
        key, value = prefix + field.name, getattr(record, field.name)
        if get_origin(field.type) is Annotated:
            yield {"key": key, "kind": get_args(field.type)[1], "value": value}
        elif get_origin(field.type) is Literal:
            yield {"key": key, "kind": "choice", "value": value, "choices": get_args(field.type)}
        elif isinstance(value, tuple):
            for index, item in enumerate(value):
                if isinstance(item, tuple):
                    for axis, coordinate in zip("xy", item, strict=True):
                        yield {
                            "key": f"{key}.{index}.{axis}",
                            "kind": "coordinate",
                            "value": coordinate,
                        }
                elif not isinstance(item, Shape):
                    yield from _iter_parameters(item, f"{key}.{index}.")


def _replace_value(record: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if is_dataclass(record) and not isinstance(record, type):
        return replace(record, **{key: _replace_value(getattr(record, key), rest, value)})
    index = int(key) if key.isdigit() else "xy".index(key)
    return (*record[:index], _replace_value(record[index], rest, value), *record[index + 1 :])


class _ShapeEdit(BaseModel, extra="forbid"):
    shape: Index  # in prefix order

    def find_shape(self, scene: Scene) -> tuple[NodePath, Shape]:
        nodes = list(iter_node_paths(scene))
        if self.shape >= len(nodes):
            raise UsageError(f"shape must be less than {len(nodes)}, got {self.shape}")
        return nodes[self.shape]


class SetParameter(_ShapeEdit):
    operation: Literal["set"]
    key: str
    value: Number | str

    def apply_to(self, scene: Scene) -> Scene:
        path, shape = self.find_shape(scene)
        layer, key, value = scene.layers[path[0]], self.key, self.value
        parameters = {p["key"]: p for p in list_parameters(shape, layer.paint)}
        if key not in parameters:
            raise UsageError(f"{type(shape).__name__} has no parameter {key[:40]!r}")
        _check_value(parameters[key], value)
        if isinstance(layer.paint, Color) and key == "color":
            paint = Color.from_hex(str(value))._replace(alpha=layer.paint.alpha)
            layers = _replace_value(scene.layers, [str(path[0]), "paint"], paint)
            return replace(scene, layers=layers)
        if key == "diameter":
            key, value = "radius", float(value) / 2
        return replace_node(scene, path, _replace_value(shape, key.split("."), value))


def _check_value(parameter: dict[str, Any], value: float | str) -> None:
    """The parser checks the remaining ranges when the edited program is read back."""
    kind, is_number = parameter["kind"], not isinstance(value, str)
    minimum = {"length": 0, "count": 1, "vertex count": 3}.get(kind, -math.inf)
    if kind == "choice":
        expected, is_valid = " or ".join(parameter["choices"]), value in parameter["choices"]
    elif kind == "color":
        expected, is_valid = "#rrggbb", bool(re.fullmatch("#[0-9a-fA-F]{6}", str(value)))
    elif kind.endswith("count"):
        expected = f"an integer of at least {minimum}"
        is_valid = is_number and float(value).is_integer() and float(value) >= minimum
    else:
        expected = "a number" + " of at least 0" * (minimum == 0)
        is_valid = is_number and float(value) >= minimum
    if not is_valid:
        shown = f"{value:g}" if is_number else repr(str(value)[:40])
        raise UsageError(f"{parameter['key']} must be {expected}, got {shown}")


class MoveShape(_ShapeEdit):
    """Moves one instance by (dx, dy) on the page. The other instances follow their pattern."""

    operation: Literal["move"]
    instance: Index = 0
    dx: Number
    dy: Number

    def apply_to(self, scene: Scene) -> Scene:
        path, shape = self.find_shape(scene)
        transforms = list_instance_transforms(scene, path)
        to_page = scene.placement.to_transform() @ transforms[self.instance % len(transforms)]
        offset = to_page.invert().map_vectors(complex(self.dx, self.dy))
        decimals = math.ceil(math.log10(_DRAG_RESOLUTION / 2 / max(scene.width, scene.height)))
        motion = Transform(round(offset.real, decimals), round(offset.imag, decimals))
        return replace_node(scene, path, shape.transform(motion))


class DeleteShape(_ShapeEdit):
    operation: Literal["delete"]

    def apply_to(self, scene: Scene) -> Scene:
        return replace_node(scene, self.find_shape(scene)[0], None)


class Rescale(BaseModel, extra="forbid"):
    operation: Literal["rescale"]
    page_width: Annotated[float, Field(gt=0, le=1e6)]  # mm

    def apply_to(self, scene: Scene) -> Scene:
        return scene.rescale(self.page_width / scene.width, "mm")


class ConvertToDesign(BaseModel, extra="forbid"):
    """Every edit yields a design, so this one has nothing else to do."""

    operation: Literal["convert"]

    def apply_to(self, scene: Scene) -> Scene:
        return scene
