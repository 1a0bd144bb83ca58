"""Questions about the region of a shape or a scene: its area, bounds and holes."""

from dataclasses import dataclass, field

from treediff.geometry.booleans import resolve_shape
from treediff.geometry.operators import Difference, Union
from treediff.geometry.outline import Outline
from treediff.geometry.outline_measures import (
    Bounds,
    compute_outline_bounds,
    compute_signed_area,
    match_circle,
)
from treediff.geometry.scene import Scene
from treediff.geometry.shape import Shape
from treediff.geometry.traversal import combine_shapes


@dataclass(frozen=True)
class Hole:
    """An opening. (x, y) is the center of `bounds`, and `diameter` is None unless it is round."""

    x: float
    y: float
    diameter: float | None
    area: float
    bounds: Bounds
    outline: Outline = field(repr=False)


def merge_layers(root: Scene | Shape) -> Shape:
    """The material of a scene in model coordinates. Layers in the background color remove it."""
    if isinstance(root, Shape):
        return root
    shapes: list[Shape] = []
    for layer in root.layers:
        if layer.paint != root.background:
            shapes.append(layer.shape)
        elif shapes:
            shapes = [Difference((combine_shapes(Union, shapes), layer.shape))]
    return combine_shapes(Union, shapes)


def compute_area(root: Scene | Shape) -> float:
    """The area of the material, without its holes, in the square of the scene's unit."""
    return sum(map(compute_signed_area, resolve_shape(merge_layers(root))))


def compute_bounds(root: Scene | Shape) -> Bounds | None:
    """The smallest upright box around the material in model coordinates; None if there is none."""
    return compute_outline_bounds(resolve_shape(merge_layers(root)))


def find_holes(root: Scene | Shape) -> list[Hole]:
    """Every hole, with each instance of a pattern, from top to bottom and then left to right."""
    holes = []
    for outline in resolve_shape(merge_layers(root)):
        area = -compute_signed_area(outline)
        if area > 0 and (bounds := compute_outline_bounds([outline])):
            circle = match_circle(outline)
            center = (bounds.left + bounds.right) / 2, (bounds.top + bounds.bottom) / 2
            diameter = round(2 * circle.radius, 9) if circle else None
            x, y = (round(coordinate, 9) + 0.0 for coordinate in center)
            holes.append(Hole(x, y, diameter, area, bounds, outline))
    return sorted(holes, key=lambda hole: (hole.y, hole.x))
