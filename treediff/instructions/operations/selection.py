"""Filters over listed shapes."""

import math
from collections.abc import Callable

from treediff.instructions.errors import StepError
from treediff.instructions.operations.colors import list_color_names, parse_color
from treediff.instructions.operations.listing import ROLES, ListedShape, compute_bounds
from treediff.instructions.operations.quantities import parse_length
from treediff.instructions.operations.regions import KINDS

Shapes = list[ListedShape]
DIRECTIONS = {
    "left": -1 + 0j, "right": 1 + 0j, "top": -1j, "bottom": 1j,
    "top left": -1 - 1j, "top right": 1 - 1j, "bottom left": -1 + 1j, "bottom right": 1 + 1j,
}  # fmt: skip
POSITIONS = (*DIRECTIONS, "center", "corners", "outer", "inner")
SIZES = ("smallest", "largest", "medium")
_POSITION_TOLERANCE = 0.02  # of the diagonal of the drawing
_CENTER_RADIUS = 0.2  # of the diagonal of the drawing


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise StepError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def _keep_best(shapes: Shapes, score: Callable[[ListedShape], float], tolerance: float) -> Shapes:
    best_score = max(map(score, shapes), default=0)
    return [shape for shape in shapes if score(shape) >= best_score - tolerance]


def filter_by_kind(shapes: Shapes, kind: str) -> Shapes:
    """Shapes that are best called `kind` exclude those that only may be: squares, for rectangle."""
    check_choice("kind", kind, KINDS)
    matches = [shape for shape in shapes if kind in shape.kinds]
    best_matches = [shape for shape in matches if shape.kinds[0] == kind]
    if kind == "slot" and not matches:
        return [shape for shape in shapes if shape.is_cutter and shape.kinds[:1] == ("rectangle",)]
    return best_matches or matches


def filter_by_role(shapes: Shapes, role: str) -> Shapes:
    check_choice("role", role, ROLES)
    return [shape for shape in shapes if role in shape.roles]


def filter_by_color(shapes: Shapes, name: str) -> Shapes:
    """Shapes of the basic color of `name`. A name like navy keeps only the nearest shade."""
    color = parse_color(name)
    basic_name = "brown" if name == "brown" else list_color_names(color)[0]
    matches = [s for s in shapes if not s.is_cutter and basic_name in list_color_names(s.color)]
    matches = [s for s in matches if list_color_names(s.color)[0] == basic_name] or matches
    if name.replace("grey", "gray") == basic_name:
        return matches
    return _keep_best(matches, lambda shape: -math.dist(shape.color, color), 20)


def filter_by_size(shapes: Shapes, size: str, unit: str) -> Shapes:
    """`size` is one of SIZES, or a length that a shape's diameter or side has."""
    if size not in SIZES:
        length = parse_length(size, unit)
        return [s for s in shapes if any(math.isclose(length, v, rel_tol=0.04) for v in s.box[:2])]
    smallest = _keep_best(shapes, lambda shape: -math.log(shape.region.area), 0.1)
    largest = _keep_best(shapes, lambda shape: math.log(shape.region.area), 0.1)
    medium = [shape for shape in shapes if shape not in smallest and shape not in largest]
    return {"smallest": smallest, "largest": largest, "medium": medium}[size]


def filter_by_position(shapes: Shapes, position: str, drawing: Shapes) -> Shapes:
    """The shapes that lie furthest towards `position`, and on that side of `drawing`."""
    check_choice("position", position, POSITIONS)
    center, size = compute_bounds(drawing)
    tolerance = _POSITION_TOLERANCE * abs(size)

    def keep_furthest(direction: complex) -> Shapes:
        def project(shape: ListedShape) -> float:
            return ((shape.center - center) * direction.conjugate()).real

        furthest = _keep_best(shapes, project, tolerance)
        is_relative = len(furthest) < len(shapes)  # "the left hole" of two that are on the right
        return [shape for shape in furthest if is_relative or project(shape) > -tolerance]

    if position in DIRECTIONS:
        return keep_furthest(DIRECTIONS[position])
    if position == "corners":
        sides = keep_furthest(-1) + keep_furthest(1), keep_furthest(-1j) + keep_furthest(1j)
        offsets = ((s, s.center - center) for s in shapes if s in sides[0] and s in sides[1])
        return [s for s, offset in offsets if min(abs(offset.real), abs(offset.imag)) > tolerance]
    sign = 1 if position == "outer" else -1
    matches = _keep_best(shapes, lambda shape: sign * abs(shape.center - center), tolerance)
    if position != "center" or not matches:
        return matches
    # Of concentric shapes, the center one is the innermost solid, or else the hole.
    nearest = min(matches, key=lambda shape: shape.region.area)
    is_unique = all(abs(shape.center - nearest.center) < 2 * tolerance for shape in matches)
    is_central = abs(nearest.center - center) < _CENTER_RADIUS * abs(size) or len(shapes) == 3
    return [nearest] if is_unique and is_central else []


def select_shapes(
    shapes: Shapes,
    unit: str,
    *,
    kind: str | None = None,
    role: str | None = None,
    color: str | None = None,
    size: str | None = None,
    position: str | None = None,
    within: Shapes | None = None,
) -> Shapes:
    """The shapes that pass each filter. `size` and `position` compare those that are left."""
    selection = shapes if within is None else within
    if role is not None:
        selection = filter_by_role(selection, role)
    if color is not None:
        selection = filter_by_color(selection, color)
    if kind is not None:
        selection = filter_by_kind(selection, kind)
    if size is not None:
        selection = filter_by_size(selection, size, unit)
    if position is not None and selection:
        selection = filter_by_position(selection, position, shapes)
    return selection
