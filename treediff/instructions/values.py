"""The values that steps pass to each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from treediff.geometry import Scene
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.listing import ListedShape, list_shapes, summarize_shapes
from treediff.instructions.operations.rewriting import is_edited


@dataclass(frozen=True)
class Picture:
    """`solve` returns the picture's scene."""

    name: str
    solve: Callable[[], Scene]

    @cached_property
    def design(self) -> "Design":
        return Design(self.solve())

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Design:
    """A scene. If an edit made it, `edited` is what the edit selected in `parent`."""

    scene: Scene
    parent: "Design | None" = None
    edited: "Selection | None" = None

    @cached_property
    def shapes(self) -> list[ListedShape]:
        return list_shapes(self.scene)

    def __str__(self) -> str:
        return summarize_shapes(self.shapes, self.shapes)


@dataclass(frozen=True, eq=False)
class Selection:
    design: Design
    shapes: list[ListedShape]
    criteria: str = ""

    def require_shapes(self) -> list[ListedShape]:
        if not self.design.shapes:
            raise InstructionError("the drawing has no shapes")
        if not self.shapes:
            raise InstructionError(f"no shape has {self.criteria}; there is: {self.design}")
        return self.shapes

    def locate(self, design: Design) -> "Selection":
        """The same shapes in `design`, which edits have made from this selection's design."""
        if design is self.design:
            return self
        if design.parent is None:
            raise InstructionError("the selection was not made in this program or its ancestors")
        previous = self.locate(design.parent).shapes
        if design.edited is not None and previous == design.edited.shapes:
            polarities = {shape.is_cutter for shape in previous}
            shapes = [s for s in design.shapes if is_edited(s) and s.is_cutter in polarities]
        else:
            keys = set(map(_get_identity, previous))
            shapes = [shape for shape in design.shapes if _get_identity(shape) in keys]
            if len(shapes) < len(previous):
                raise InstructionError("an edit changed part of the selection, so select again")
        return replace(self, design=design, shapes=shapes)

    def __str__(self) -> str:
        return summarize_shapes(self.shapes, self.design.shapes) or "no shapes"


def _get_identity(shape: ListedShape) -> tuple[object, ...]:
    return shape.is_cutter, *(round(bound, 3) for bound in shape.region.bounds)


@dataclass(frozen=True)
class Answer:
    """`value` is the answer as a number in the program's unit, if it is one."""

    text: str
    value: float | None = None

    def __str__(self) -> str:
        return self.text


Value = Picture | Design | Selection | Answer
