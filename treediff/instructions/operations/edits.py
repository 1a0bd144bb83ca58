"""Edits of listed shapes. Each returns a new scene, where `is_edited` finds what changed."""

from collections.abc import Sequence
from dataclasses import replace

from treediff.geometry import Color, Difference, Fill, Scene, Shape, Transform
from treediff.geometry.booleans import flatten_shape
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.dimensions import (
    get_corner_radius,
    get_dimension,
    set_corner_radius,
    set_dimension,
)
from treediff.instructions.operations.listing import (
    ListedShape,
    compute_bounds,
    list_shapes,
    merge_regions,
)
from treediff.instructions.operations.quantities import apply_amount, is_factor, parse_length
from treediff.instructions.operations.rewriting import EDITED_TAG, rewrite_shapes

Shapes = Sequence[ListedShape]
_PAGE_MARGIN = 0.05  # of the page's size, added where a part outgrows its page


def _include_cutters(scene: Scene, shapes: Shapes) -> list[ListedShape]:
    """`shapes`, and the holes and notches of the solids among them."""
    solids = [shape for shape in shapes if not shape.is_cutter]
    region, layer_indices = merge_regions(solids), {solid.layer_index for solid in solids}
    addresses = {shape.address for shape in shapes if not shape.is_implicit}
    return [shape for shape in shapes if not (shape.is_implicit and solids)] + [
        shape
        for shape in (list_shapes(scene) if solids else ())
        if shape.is_cutter and not shape.is_implicit and shape.address not in addresses
        if shape.layer_index in layer_indices and shape.region.intersects(region)
    ]


def transform_shapes(scene: Scene, shapes: Shapes, transform: Transform) -> Scene:
    """Move `shapes` as one group. A solid takes its holes along."""
    group = _include_cutters(scene, shapes)
    return rewrite_shapes(scene, group, lambda shape: shape.shape.transform(transform), transform)


def move_shapes(scene: Scene, shapes: Shapes, dx: float, dy: float) -> Scene:
    return transform_shapes(scene, shapes, Transform(dx, dy))


def _is_one_object(scene: Scene, shapes: Shapes) -> bool:
    """Whether `shapes` are the whole drawing, or solids that overlap."""
    components = {shape.component for shape in shapes}
    return len(components) == 1 or len(shapes) == len(list_shapes(scene))


def _get_pivot(shapes: Shapes) -> tuple[float, float]:
    center = shapes[0].center if len(shapes) == 1 else compute_bounds(shapes)[0]
    return center.real, center.imag


def rotate_shapes(scene: Scene, shapes: Shapes, angle: float) -> Scene:
    """Rotate each shape clockwise about its center. One object, or circles, rotate as a group."""
    if _is_one_object(scene, shapes):
        return transform_shapes(scene, shapes, Transform.from_rotation(angle, *_get_pivot(shapes)))
    if all("circle" in shape.kinds for shape in shapes):
        center = sum(shape.center for shape in shapes) / len(shapes)
        rotation = Transform.from_rotation(angle, center.real, center.imag)
        return transform_shapes(scene, shapes, rotation)
    return rewrite_shapes(
        scene, shapes, lambda s: s.shape.transform(Transform.from_rotation(angle, *_get_pivot([s])))
    )


def resize_shapes(scene: Scene, shapes: Shapes, dimension: str, amount: str) -> Scene:
    """Set `dimension` of each shape by `amount`, such as "6mm", "+1mm", "-20%" or "2x".

    One object is scaled as a group, with its holes. A single shape keeps its holes as they are,
    unless its size is multiplied.
    """
    if is_factor(amount) and dimension in ("diameter", "radius"):
        dimension = "size"
    is_scaled = len(shapes) > 1 or (dimension == "size" and is_factor(amount))
    if is_scaled and _is_one_object(scene, shapes):
        size = compute_bounds([shape for shape in shapes if not shape.is_cutter] or shapes)[1]
        current = {"width": size.real, "height": size.imag}.get(
            dimension, max(size.real, size.imag) / (2 if dimension == "radius" else 1)
        )
        if (value := apply_amount(amount, current, scene.unit)) <= 0:
            raise InstructionError(f"{dimension} must be greater than 0, got {value:g}")
        scaling = Transform.from_scaling(value / current, *_get_pivot(shapes))
        return transform_shapes(scene, shapes, scaling)

    def resize_shape(shape: ListedShape) -> Shape:
        value = apply_amount(amount, get_dimension(shape, dimension), scene.unit)
        return set_dimension(shape, dimension, value)

    return rewrite_shapes(scene, shapes, resize_shape)


def round_shapes(scene: Scene, shapes: Shapes, amount: str) -> Scene:
    """Set the corner radius of each shape by `amount`."""

    def round_shape(shape: ListedShape) -> Shape:
        if is_factor(amount) or amount.startswith(("+", "-")):
            radius = apply_amount(amount, get_corner_radius(shape), scene.unit)
        else:
            radius = parse_length(amount, scene.unit)
        return set_corner_radius(shape, radius)

    return rewrite_shapes(scene, shapes, round_shape)


def delete_shapes(scene: Scene, shapes: Shapes) -> Scene:
    result = rewrite_shapes(scene, _include_cutters(scene, shapes), lambda shape: None)
    if not result.layers:
        raise InstructionError("that would delete the whole drawing")
    return result


def recolor_shapes(scene: Scene, shapes: Shapes, color: Color) -> Scene:
    """A layer is split if only some of its solids change."""
    selected = {shape.address for shape in shapes if not shape.is_cutter}
    if not selected:
        raise InstructionError("a hole has no color")
    solids, layers = [shape for shape in list_shapes(scene) if not shape.is_cutter], []
    for index in range(len(scene.layers)):
        members = [shape for shape in solids if shape.layer_index == index]
        for is_selected in (False, True):
            kept = {s.address for s in members if (s.address in selected) == is_selected}
            if kept:
                layer = _extract_layer(scene, members, kept, is_selected)
                layers.append(replace(layer, paint=color) if is_selected else layer)
    return replace(scene, layers=tuple(layers))


def _extract_layer(scene: Scene, members: Shapes, kept: set, is_selected: bool) -> Fill:
    """The layer of `members` with only the solids whose address is in `kept`."""
    changed = [shape for shape in members if is_selected or shape.address not in kept]
    result = rewrite_shapes(scene, changed, lambda s: s.shape if s.address in kept else None)
    return result.layers[members[0].layer_index]


def add_solid(scene: Scene, shape: Shape, color: Color) -> Scene:
    layers = rewrite_shapes(scene, [], lambda shape: None).layers
    return replace(scene, layers=(*layers, Fill(color, replace(shape, tag=EDITED_TAG))))


def add_hole(scene: Scene, shape: Shape) -> Scene:
    """Cut `shape` out of the top layer that has material all around it."""
    region, layers = flatten_shape(shape), list(rewrite_shapes(scene, [], lambda _: None).layers)
    for index, layer in reversed(list(enumerate(layers))):
        if flatten_shape(layer.shape).contains_properly(region):
            operands = layer.shape.shapes if isinstance(layer.shape, Difference) else (layer.shape,)
            cut = Difference((*operands, replace(shape, tag=EDITED_TAG)))
            layers[index] = replace(layer, shape=cut)
            return replace(scene, layers=tuple(layers))
    raise InstructionError("the new hole would overlap an edge or another hole")


def count_open_cutters(shapes: Shapes) -> int:
    """The number of cutters that merge with another one or cross an edge."""
    cutters = [shape for shape in shapes if shape.is_cutter]
    return len(cutters) - len({shape.component for shape in cutters if "hole" in shape.roles})


def fit_page(scene: Scene) -> Scene:
    """Enlarge the page of a part in millimeters that has outgrown it. Artwork keeps its page."""
    if scene.unit != "mm":
        return scene
    center, size = compute_bounds(list_shapes(scene.apply_placement()))
    placement, lengths, offsets = scene.placement, [], []
    for page, middle, extent in (
        (scene.width, center.real, size.real),
        (scene.height, center.imag, size.imag),
    ):
        before, after = (
            overflow + _PAGE_MARGIN * page if overflow > 0.01 * page else 0
            for overflow in (extent / 2 - middle, middle + extent / 2 - page)
        )
        lengths.append(round(page + before + after, 4))
        offsets.append(round(before, 4))
    placement = replace(placement, x=placement.x + offsets[0], y=placement.y + offsets[1])
    return replace(scene, width=lengths[0], height=lengths[1], placement=placement)
