"""Modules that count and measure."""

from collections import Counter
from typing import ClassVar

from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.arrangement import GridLayout, RingLayout, find_layout
from treediff.instructions.operations.colors import list_color_names
from treediff.instructions.operations.dimensions import DIMENSIONS, get_corner_radius, get_dimension
from treediff.instructions.operations.listing import (
    ListedShape,
    compute_bounds,
    count_shapes,
    merge_regions,
)
from treediff.instructions.operations.quantities import format_quantity
from treediff.instructions.operations.selection import check_choice
from treediff.instructions.registry import Module, register_module
from treediff.instructions.values import Answer, Design, Selection

_PATTERN_PROPERTIES = ("spacing", "bolt circle", "rows", "columns")
_SHAPE_PROPERTIES = (*DIMENSIONS, "corner radius", "area", "perimeter", "color", "kind", "position")
_PROPERTIES = (*_SHAPE_PROPERTIES, *_PATTERN_PROPERTIES)


def _create_answer(value: float, unit: str = "") -> Answer:
    return Answer(format_quantity(value, unit).strip(), value)


def _measure_pattern(shapes: list[ListedShape], name: str, unit: str) -> Answer:
    _, layout = find_layout(shapes, prefer_grid=name != "bolt circle")
    match layout, name:
        case RingLayout(), "spacing":
            return _create_answer(layout.pitch, unit)
        case RingLayout(), "bolt circle":
            return _create_answer(layout.diameter, unit)
        case GridLayout(), "rows" | "columns":
            return _create_answer(getattr(layout, name))
        case GridLayout(), "spacing":
            if len({round(pitch, 2) for pitch in layout.pitches if pitch}) == 1:
                return _create_answer(max(layout.pitches), unit)
            return Answer(" by ".join(format_quantity(pitch, unit) for pitch in layout.pitches))
    raise InstructionError(f"the pattern has no {name}")


def _measure_shape(program: Design, shape: ListedShape, name: str) -> Answer:
    unit = program.scene.unit
    match name:
        case "color" if shape.is_cutter:
            raise InstructionError("a hole has no color")
        case "color":
            return Answer(f"{list_color_names(shape.color)[0]} ({shape.color})")
        case "kind":
            return Answer((*shape.kinds, "free-form shape")[0])
        case "position":
            x, y = shape.center.real, shape.center.imag
            return Answer(f"x = {format_quantity(x, unit)}, y = {format_quantity(y, unit)}")
        case "corner radius":
            return _create_answer(get_corner_radius(shape), unit)
        case "perimeter":
            return _create_answer(shape.region.length, unit)
        case "size" if "rectangle" in shape.kinds and "square" not in shape.kinds:
            return Answer(" by ".join(format_quantity(side, unit) for side in shape.box[:2]))
    return _create_answer(get_dimension(shape, name), unit)


def _measure_area(program: Design, shapes: list[ListedShape]) -> float:
    """The area of material if there are solids, and otherwise of the holes."""
    if not (solids := [shape for shape in shapes if not shape.is_cutter]):
        return float(merge_regions(shapes).area)
    layer_indices = {solid.layer_index for solid in solids}
    cutters = (s for s in program.shapes if s.is_cutter and s.layer_index in layer_indices)
    return float(merge_regions(solids).difference(merge_regions(cutters)).area)


@register_module
class Count(Module):
    name = "COUNT"
    output_type = Answer

    def execute(self, program: Design, shapes: Selection) -> Answer:
        return _create_answer(count_shapes(shapes.shapes, program.shapes))


@register_module
class Measure(Module):
    name = "MEASURE"
    output_type = Answer
    parameters: ClassVar = {"property": _PROPERTIES}
    required = ("property",)

    def execute(self, program: Design, shapes: Selection, property: str) -> Answer:
        check_choice("property", property, _PROPERTIES)
        targets, unit = shapes.require_shapes(), program.scene.unit
        if property in _PATTERN_PROPERTIES:
            return _measure_pattern(targets, property, unit)
        if property == "area":
            return _create_answer(_measure_area(program, targets), f"{unit}²")
        if len(targets) == len(program.shapes) and property not in ("color", "kind"):
            targets = [shape for shape in targets if "body" in shape.roles]
        is_overall = len(targets) > 1 and all("body" in shape.roles for shape in targets)
        is_overall &= not shapes.criteria or len({shape.component for shape in targets}) == 1
        if is_overall and property in ("width", "height", "length", "size", "diameter"):
            size = compute_bounds(targets)[1]
            lengths = {"width": size.real, "height": size.imag}
            return _create_answer(lengths.get(property, max(size.real, size.imag)), unit)
        answers = [_measure_shape(program, shape, property) for shape in targets]
        counts = Counter(answer.text for answer in answers)
        if len(counts) == 1:
            return answers[0]
        return Answer("; ".join(f"{text} ({count}×)" for text, count in counts.most_common()))


@register_module
class Distance(Module):
    """Between the centers of two shapes."""

    name = "DISTANCE"
    output_type = Answer
    selections = ("shapes", "others")

    def execute(self, program: Design, shapes: Selection, others: Selection) -> Answer:
        distances = [
            abs(first.center - second.center)
            for first in shapes.require_shapes()
            for second in others.require_shapes()
            if first is not second
        ]
        if not distances or max(distances) > 1.01 * min(distances):
            raise InstructionError(f"there is no single distance from {shapes} to {others}")
        return _create_answer(sum(distances) / len(distances), program.scene.unit)
