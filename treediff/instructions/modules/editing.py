"""Modules that change, delete and add shapes."""

from dataclasses import replace
from typing import ClassVar

from treediff.errors import ProgramError
from treediff.geometry import Circle, Ellipse, Ngon, Rect, Scene, Shape, Star
from treediff.instructions.errors import InstructionError, StepError
from treediff.instructions.mentions import Mentions
from treediff.instructions.operations import edits
from treediff.instructions.operations.colors import parse_color
from treediff.instructions.operations.dimensions import DIMENSIONS
from treediff.instructions.operations.listing import compute_bounds
from treediff.instructions.operations.quantities import parse_angle, parse_length
from treediff.instructions.operations.selection import DIRECTIONS, check_choice
from treediff.instructions.registry import Module, register_module
from treediff.instructions.values import Design, Selection
from treediff.languages.design.parser import parse_design
from treediff.languages.design.printer import format_design

_VECTOR_BY_DIRECTION = {"left": -1, "right": 1, "up": -1j, "down": 1j}
_VERTEX_COUNT_BY_KIND = {"triangle": 3, "pentagon": 5, "hexagon": 6, "octagon": 8}
_NEW_KINDS = ("circle", "ellipse", "square", "rectangle", "slot", "star", *_VERTEX_COUNT_BY_KIND)
_PENTAGRAM_RATIO = 0.382  # of the inner radius to the outer
_EDGE_OFFSET = 0.35  # of the drawing's size: from its center to a shape placed at one side


def create_design(program: Design, scene: Scene, edited: Selection | None = None) -> Design:
    """The result of an edit of `program`, which must not have broken a hole open."""
    try:
        parse_design(format_design(scene))
    except ProgramError as error:
        raise InstructionError(f"the result exceeds a limit of the language: {error}") from None
    design = Design(edits.fit_page(scene), program, edited)
    before, after = (edits.count_open_cutters(d.shapes) for d in (program, design))
    # Notches and compound holes count as open, and a pattern may add more of them.
    added_count = max(len(design.shapes) - len(program.shapes), 0) if before else 0
    if after > before + added_count:
        raise InstructionError("a hole would overlap an edge or another hole")
    return design


def _get_frame(program: Design) -> tuple[complex, complex]:
    """The center and size of a part's body, or of the page if there are several bodies."""
    bodies = [shape for shape in program.shapes if "body" in shape.roles]
    scene = program.scene
    if len({body.component for body in bodies}) == 1:
        return compute_bounds(bodies)
    size = complex(scene.width, scene.height)
    return scene.placement.to_transform().invert().map_points(size / 2), size


@register_module
class Resize(Module):
    name = "RESIZE"
    output_type = Design
    parameters: ClassVar = dict.fromkeys(DIMENSIONS, Mentions.list_amounts)

    def execute(self, program: Design, shapes: Selection, **amounts: str) -> Design:
        if not amounts:
            raise StepError(f"RESIZE needs one of {', '.join(DIMENSIONS)}")
        design = program
        for dimension, amount in amounts.items():
            current = shapes.locate(design)
            scene = edits.resize_shapes(design.scene, current.require_shapes(), dimension, amount)
            design = Design(scene, design, current)
        return replace(design, scene=create_design(program, design.scene).scene)


@register_module
class RoundCorners(Module):
    name = "ROUND_CORNERS"
    output_type = Design
    parameters: ClassVar = {"radius": lambda mentions: ["0", *mentions.list_amounts()]}
    required = ("radius",)

    def execute(self, program: Design, shapes: Selection, radius: str) -> Design:
        targets = shapes.require_shapes()
        if len(targets) == len(program.shapes):
            targets = [shape for shape in targets if "body" in shape.roles]
        return create_design(program, edits.round_shapes(program.scene, targets, radius), shapes)


@register_module
class Move(Module):
    name = "MOVE"
    output_type = Design
    parameters: ClassVar = {
        **dict.fromkeys([*_VECTOR_BY_DIRECTION, "x", "y"], Mentions.list_lengths),
        "to": ("center",),
    }

    def execute(self, program: Design, shapes: Selection, to: str = "", **lengths: str) -> Design:
        if not (to or lengths):
            raise StepError(f"MOVE needs one of {', '.join(self.parameters)}")
        targets = shapes.require_shapes()
        start = end = targets[0].center if len(targets) == 1 else compute_bounds(targets)[0]
        if to:
            check_choice("to", to, ("center",))
            end = _get_frame(program)[0]
        values = {name: parse_length(text, program.scene.unit) for name, text in lengths.items()}
        end = complex(values.pop("x", end.real), values.pop("y", end.imag))
        offset = end - start + sum(_VECTOR_BY_DIRECTION[name] * v for name, v in values.items())
        scene = edits.move_shapes(program.scene, targets, offset.real, offset.imag)
        return create_design(program, scene, shapes)


@register_module
class Rotate(Module):
    name = "ROTATE"
    output_type = Design
    parameters: ClassVar = {
        "angle": Mentions.list_angles,
        "direction": ("clockwise", "counterclockwise"),
    }
    required = ("angle",)

    def execute(
        self, program: Design, shapes: Selection, angle: str, direction: str = "clockwise"
    ) -> Design:
        check_choice("direction", direction, ("clockwise", "counterclockwise"))
        degrees = parse_angle(angle) * (1 if direction == "clockwise" else -1) % 360
        scene = edits.rotate_shapes(program.scene, shapes.require_shapes(), degrees)
        return create_design(program, scene, shapes)


@register_module
class Recolor(Module):
    name = "RECOLOR"
    output_type = Design
    parameters: ClassVar = {"color": Mentions.list_colors}
    required = ("color",)

    def execute(self, program: Design, shapes: Selection, color: str) -> Design:
        scene = edits.recolor_shapes(program.scene, shapes.require_shapes(), parse_color(color))
        return Design(scene, program, shapes)


@register_module
class SetBackground(Module):
    name = "SET_BACKGROUND"
    output_type = Design
    selections = ()
    parameters: ClassVar = {"color": Mentions.list_colors}
    required = ("color",)

    def execute(self, program: Design, color: str) -> Design:
        scene, paint = replace(program.scene, background=parse_color(color)), parse_color(color)
        backdrop = program.shapes[0]
        if backdrop.region.area > 0.99 * scene.width * scene.height:
            scene = edits.recolor_shapes(scene, [backdrop], paint)
        return Design(scene, program)


@register_module
class SwapColors(Module):
    name = "SWAP_COLORS"
    output_type = Design
    selections = ("shapes", "others")

    def execute(self, program: Design, shapes: Selection, others: Selection) -> Design:
        design = program
        for selection, source in ((shapes, others), (others, shapes)):
            colors = {shape.color for shape in source.require_shapes()}
            if len(colors) > 1:
                raise InstructionError(f"the selection has several colors: {source}")
            targets = selection.locate(design).require_shapes()
            design = Design(edits.recolor_shapes(design.scene, targets, colors.pop()), design)
        return design


@register_module
class Delete(Module):
    name = "DELETE"
    output_type = Design

    def execute(self, program: Design, shapes: Selection) -> Design:
        return Design(edits.delete_shapes(program.scene, shapes.require_shapes()), program, shapes)


def _create_shape(kind: str, center: complex, width: float, height: float) -> Shape:
    check_choice("kind", kind, _NEW_KINDS)
    if min(width, height) <= 0:
        raise InstructionError("a new shape needs a size greater than 0")
    x, y, radius = center.real, center.imag, width / 2
    if kind in _VERTEX_COUNT_BY_KIND:
        return Ngon(_VERTEX_COUNT_BY_KIND[kind], x, y, radius, -90)
    shapes = {
        "circle": Circle(radius, x, y),
        "ellipse": Ellipse(x, y, width, height),
        "star": Star(5, x, y, radius, _PENTAGRAM_RATIO * radius, -90),
        "slot": Rect(x, y, width, height, 0, min(width, height) / 2),
    }
    return shapes.get(kind, Rect(x, y, width, height))


@register_module
class Add(Module):
    name = "ADD"
    output_type = Design
    selections = ()
    parameters: ClassVar = {
        "kind": _NEW_KINDS,
        "role": ("hole",),
        "color": Mentions.list_colors,
        "position": ("center", *DIRECTIONS),
        **dict.fromkeys(["size", "radius", "width", "height", "x", "y"], Mentions.list_lengths),
    }

    def execute(
        self,
        program: Design,
        kind: str = "circle",
        role: str = "body",
        color: str = "",
        position: str = "center",
        **lengths: str,
    ) -> Design:
        check_choice("role", role, ("body", "hole"))
        check_choice("position", position, ("center", *DIRECTIONS))
        values = {name: parse_length(text, program.scene.unit) for name, text in lengths.items()}
        center, extent = _get_frame(program)
        direction = _EDGE_OFFSET * DIRECTIONS.get(position, 0j)
        center += complex(direction.real * extent.real, direction.imag * extent.imag)
        center = complex(values.get("x", center.real), values.get("y", center.imag))
        width = values.get("width", values.get("size", 2 * values.get("radius", 0)))
        shape = _create_shape(kind, center, width, values.get("height", width))
        if role == "hole" or (kind == "slot" and not color):
            return create_design(program, edits.add_hole(program.scene, shape))
        paint = parse_color(color) if color else program.shapes[0].color
        return create_design(program, edits.add_solid(program.scene, shape, paint))
