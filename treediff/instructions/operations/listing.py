"""The shapes of a scene as a viewer sees them: one entry for each instance of a pattern."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import shapely
from shapely import Geometry

from treediff.geometry import (
    Circle,
    Color,
    Difference,
    Mirror,
    Ngon,
    NodePath,
    Paint,
    Path,
    Pattern,
    Primitive,
    Ring,
    Scene,
    Shape,
    Star,
    Stroke,
    Transform,
    Union,
    get_node,
)
from treediff.geometry.booleans import flatten_shape
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.colors import list_color_names
from treediff.instructions.operations.regions import Box, compute_box, list_kinds

MAX_SHAPES = 5000
_MAX_GROUPS = 8  # in a summary
ROLES = ("body", "hole", "bolt hole", "bore", "notch", "tooth")
Address = tuple[NodePath, tuple[int, ...]]
"""The path of a node, and the index of its instance in each pattern above it."""


@dataclass(frozen=True, eq=False)
class ListedShape:
    address: Address
    shape: Shape  # in model coordinates, with the patterns above it applied
    region: Geometry
    paint: Paint
    is_cutter: bool
    roles: tuple[str, ...] = ()  # from ROLES, most specific first
    component: int = 0  # shared by overlapping shapes of one layer and polarity
    is_implicit: bool = False  # the inside of a closed stroke, which has no node of its own

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        shape = self.shape
        path = shape.shape if isinstance(shape, Stroke) else None
        is_line = isinstance(path, Path) and not path.closed and not self.is_cutter
        if isinstance(shape, Circle | Star):
            return (type(shape).__name__.lower(),)
        return ("line",) * is_line + list_kinds(self.region)

    @cached_property
    def box(self) -> Box:
        if isinstance(self.shape, Circle):
            return Box(2 * self.shape.radius, 2 * self.shape.radius, 0)
        return compute_box(self.region)

    @cached_property
    def center(self) -> complex:
        if isinstance(self.shape, Circle | Ngon | Star):
            return complex(self.shape.x, self.shape.y)
        centroid = self.region.centroid
        return complex(round(centroid.x, 6), round(centroid.y, 6))

    @property
    def layer_index(self) -> int:
        return self.address[0][0]

    @property
    def color(self) -> Color:
        paint = self.paint
        return paint if isinstance(paint, Color) else paint.stops[len(paint.stops) // 2][1]

    def is_same_size(self, other: "ListedShape") -> bool:
        return math.isclose(self.region.area, other.region.area, rel_tol=0.1)


def _is_one_shape(pattern: Pattern) -> bool:
    """Whether `pattern` spells a symmetric shape by its half, or a star by one tip."""
    if not isinstance(pattern, Mirror | Ring) or not isinstance(pattern.shape, Primitive):
        return False
    region = flatten_shape(pattern)
    is_connected = shapely.get_num_geometries(region) == 1 and not region.is_empty
    return is_connected and (isinstance(pattern, Mirror) or "star" in list_kinds(region))


def _iter_leaves(
    shape: Shape, address: Address, transform: Transform, is_cutter: bool
) -> Iterator[tuple[Address, Shape, bool]]:
    path, instance = address
    if isinstance(shape, Pattern) and not _is_one_shape(shape):
        for index, inner in enumerate(shape.list_transforms()):
            child_address = (*path, 0), (*instance, index)
            yield from _iter_leaves(shape.children[0], child_address, transform @ inner, is_cutter)
    elif isinstance(shape, Union | Difference):
        for index, child in enumerate(shape.children):
            is_inverted = isinstance(shape, Difference) and index > 0
            child_address = (*path, index), instance
            yield from _iter_leaves(child, child_address, transform, is_cutter != is_inverted)
    else:
        yield address, shape.transform(transform), is_cutter


def _list_layer(scene: Scene, layer_index: int) -> list[ListedShape]:
    layer, shapes = scene.layers[layer_index], []
    for address, shape, is_cutter in _iter_leaves(
        layer.shape, ((layer_index,), ()), Transform(), False
    ):
        if not (region := flatten_shape(shape)).area:
            continue
        shapes.append(ListedShape(address, shape, region, layer.paint, is_cutter))
        if isinstance(shape, Stroke) and not is_cutter:
            for ring in (ring for part in shapely.get_parts(region) for ring in part.interiors):
                inside = shapely.Polygon(ring)
                shapes.append(replace(shapes[-1], region=inside, is_cutter=True, is_implicit=True))
        if len(shapes) > MAX_SHAPES:
            raise InstructionError(f"a layer must have at most {MAX_SHAPES} shapes to be edited")
    return shapes


def _assign_components(shapes: list[ListedShape], first_id: int) -> list[ListedShape]:
    parts = shapely.STRtree(shapely.get_parts(merge_regions(shapes)))
    points = [shape.region.representative_point() for shape in shapes]
    return [
        replace(shape, component=first_id + int(parts.nearest(point)))
        for shape, point in zip(shapes, points, strict=True)
    ]


def _assign_cutter_roles(cutters: list[ListedShape], body: Geometry) -> list[ListedShape]:
    filled = shapely.union_all([shapely.Polygon(p.exterior) for p in shapely.get_parts(body)])
    shapely.prepare(filled)
    open_components = {c.component for c in cutters if not filled.contains_properly(c.region)}
    member_counts = Counter(cutter.component for cutter in cutters)
    round_holes = [
        cutter
        for cutter in cutters
        if cutter.component not in open_components
        and member_counts[cutter.component] == 1
        and "circle" in cutter.kinds
    ]
    roles: dict[ListedShape, tuple[str, ...]] = {
        c: ("notch",) if c.component in open_components else ("hole",) for c in cutters
    }
    round_holes.sort(key=lambda hole: hole.region.area)
    for index, hole in enumerate(round_holes):
        neighbors = round_holes[max(index - 1, 0) : index] + round_holes[index + 1 : index + 2]
        if any(map(hole.is_same_size, neighbors)):
            roles[hole] = "bolt hole", "hole"
        elif hole is round_holes[-1]:
            roles[hole] = "bore", "hole"
    return [replace(cutter, roles=roles[cutter]) for cutter in cutters]


def _assign_body_roles(scene: Scene, solids: list[ListedShape]) -> list[ListedShape]:
    """A body lies inside no other solid. A tooth is an instance of a ring, joined to a body."""
    tree = shapely.STRtree([solid.region for solid in solids])
    component_paths = {(solid.component, solid.address[0]) for solid in solids}
    path_counts = Counter(component for component, _ in component_paths)
    result = []
    for solid in solids:
        path = solid.address[0]
        ancestors = (get_node(scene, path[:depth]) for depth in range(1, len(path)))
        is_tooth = path_counts[solid.component] > 1 and any(isinstance(a, Ring) for a in ancestors)
        covers = (solids[index] for index in tree.query(solid.region, "within"))
        is_body = all(cover.region.area <= solid.region.area for cover in covers)
        result.append(replace(solid, roles=("tooth",) * is_tooth + ("body",) * is_body))
    return result


def list_shapes(scene: Scene) -> list[ListedShape]:
    """Solids from the bottom up, then cutters. A `Stroke` or an `Intersection` is one shape."""
    solids: list[ListedShape] = []
    cutters: list[ListedShape] = []
    for layer_index, layer in enumerate(scene.layers):
        shapes = _list_layer(scene, layer_index)
        solids += _assign_components([s for s in shapes if not s.is_cutter], len(solids + cutters))
        if layer_cutters := [shape for shape in shapes if shape.is_cutter]:
            layer_cutters = _assign_components(layer_cutters, len(solids + cutters))
            cutters += _assign_cutter_roles(layer_cutters, flatten_shape(layer.shape))
    return _assign_body_roles(scene, solids) + cutters


def merge_regions(shapes: Iterable[ListedShape]) -> Geometry:
    return shapely.union_all([shape.region for shape in shapes])


def compute_bounds(shapes: Sequence[ListedShape]) -> tuple[complex, complex]:
    """The center and the size of the axis-parallel box around `shapes`."""
    left, top, right, bottom = shapely.total_bounds([shape.region for shape in shapes])
    return complex(left + right, top + bottom) / 2, complex(right - left, bottom - top)


def count_shapes(selection: Sequence[ListedShape], shapes: Sequence[ListedShape]) -> int:
    """Overlapping cutters are one hole, and solids selected with all that they overlap are one."""
    member_counts = Counter(shape.component for shape in shapes)
    are_distinct = len({shape.kinds for shape in selection}) == 1 and not selection[0].is_cutter
    return sum(
        count if are_distinct or count < member_counts[component] else 1
        for component, count in Counter(shape.component for shape in selection).items()
    )


def summarize_shapes(shapes: Sequence[ListedShape], drawing: Sequence[ListedShape]) -> str:
    """For example "rectangle body, 6 bolt holes, 2 slots", with colors if `drawing` has several."""
    has_colors = len({shape.paint for shape in drawing}) > 1
    has_details = any("body" not in shape.roles for shape in drawing)
    names: Counter[str] = Counter()
    for shape in shapes:
        kind, role = (*shape.kinds, "shape")[0], (*shape.roles, "")[0]
        if role in ("bolt hole", "bore", "notch", "tooth"):
            names[role] += 1
        elif role == "hole":
            names[kind if kind == "slot" else f"{kind} hole"] += 1
        else:
            color = list_color_names(shape.color)[0] * has_colors
            names[f"{color} {kind} {role * has_details}".strip()] += 1
    plurals = {"tooth": "teeth", "notch": "notches"}
    groups = [
        name if count == 1 else f"{count} {plurals.get(name, name.removesuffix(' body') + 's')}"
        for name, count in names.items()
    ]
    return ", ".join(groups[:_MAX_GROUPS] + ["and more"] * (len(groups) > _MAX_GROUPS))
