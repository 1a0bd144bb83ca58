"""Replacing instances of shapes in a scene, with as many of its patterns kept as possible."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from treediff.geometry import (
    Difference,
    NodePath,
    Pattern,
    Scene,
    Shape,
    Transform,
    Union,
    combine_shapes,
    iter_nodes,
    map_nodes,
)
from treediff.geometry.shape import UNTAGGED
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.listing import Address, ListedShape
from treediff.languages.design.printer import format_design

EDITED_TAG = -2


def _set_tags(shape: Shape, tag: int) -> Shape:
    return map_nodes(shape, lambda node: replace(node, tag=tag))


def is_edited(shape: ListedShape) -> bool:
    """Whether the rewrite that produced the shape's scene replaced this shape."""
    return any(node.tag == EDITED_TAG for node in iter_nodes(shape.shape))


def _unite_shapes(shapes: Sequence[Shape | None]) -> Shape | None:
    members = [shape for shape in shapes if shape is not None]
    members = [part for m in members for part in (m.shapes if isinstance(m, Union) else (m,))]
    return combine_shapes(Union, members) if members else None


def _format_instances(shape: Shape, transforms: Sequence[Transform]) -> list[str]:
    return [format_design(shape.transform(transform)) for transform in transforms]


class _Rewriter:
    def __init__(self, replacements: Mapping[Address, Shape | None], motion: Transform | None):
        self.replacements, self.motion = replacements, motion
        paths = {path for path, _ in replacements}
        self.edited_paths = {path[:depth] for path in paths for depth in range(len(path) + 1)}

    def rewrite(
        self, shape: Shape, path: NodePath, instance: tuple[int, ...], frame: Transform
    ) -> Shape | None:
        """`frame` maps the coordinates of `shape` to model coordinates."""
        if (path, instance) in self.replacements:
            replacement = self.replacements[path, instance]
            return replacement and _set_tags(replacement.transform(frame.invert()), EDITED_TAG)
        if path not in self.edited_paths or not isinstance(shape, Pattern | Union | Difference):
            return shape
        if isinstance(shape, Pattern):
            return self._rewrite_pattern(shape, path, instance, frame)
        children = [
            self.rewrite(child, (*path, index), instance, frame)
            for index, child in enumerate(shape.children)
        ]
        if isinstance(shape, Union):
            return _unite_shapes(children)
        if children[0] is None:
            return None
        return combine_shapes(Difference, [child for child in children if child is not None])

    def _rewrite_pattern(
        self, pattern: Pattern, path: NodePath, instance: tuple[int, ...], frame: Transform
    ) -> Shape | None:
        child, transforms = pattern.children[0], pattern.list_transforms()
        children = [
            self.rewrite(child, (*path, 0), (*instance, index), frame @ transform)
            for index, transform in enumerate(transforms)
        ]
        texts = {shape and format_design(shape) for shape in children}
        if len(texts) == 1 and children[0] is not None:
            return pattern.replace_children((children[0],))
        instances = [s and s.transform(t) for s, t in zip(children, transforms, strict=True)]
        if self.motion is not None:
            motion = frame.invert() @ self.motion @ frame
            moved_texts = _format_instances(child, [motion @ t for t in transforms])
            if moved_texts == [shape and format_design(shape) for shape in instances]:
                return _set_tags(pattern.transform(motion), EDITED_TAG)
        return _unite_shapes(instances)


def rewrite_shapes(
    scene: Scene,
    shapes: Sequence[ListedShape],
    edit: Callable[[ListedShape], Shape | None],
    motion: Transform | None = None,
) -> Scene:
    """Replace each of `shapes` by `edit(shape)`, in model coordinates. None deletes it.

    A pattern remains if its instances change alike, or if all that it holds moves by `motion`.
    Otherwise its instances are written out.
    """
    if any(shape.is_implicit for shape in shapes):
        raise InstructionError("the hole is the inside of a stroke, so edit the stroke instead")
    rewriter = _Rewriter({shape.address: edit(shape) for shape in shapes}, motion)
    layers = []
    for index, layer in enumerate(scene.layers):
        untagged = _set_tags(layer.shape, UNTAGGED)
        if (shape := rewriter.rewrite(untagged, (index,), (), Transform())) is not None:
            layers.append(replace(layer, shape=shape))
    return replace(scene, layers=tuple(layers))
