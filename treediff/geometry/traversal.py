"""Walking and rewriting the shapes of a scene."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, cast

from treediff.geometry.operators import Difference, Operator, Union
from treediff.geometry.patterns import Pattern
from treediff.geometry.scene import Scene
from treediff.geometry.shape import Primitive, Shape
from treediff.geometry.transform import Transform

NodePath = tuple[int, ...]
"""Child indices from a root to a shape. Under a scene, the first is the index of a layer."""


def _list_children(root: Scene | Shape) -> tuple[Shape, ...]:
    return tuple(layer.shape for layer in root.layers) if isinstance(root, Scene) else root.children


def iter_node_paths(root: Scene | Shape, path: NodePath = ()) -> Iterator[tuple[NodePath, Shape]]:
    """Every shape with its path, in prefix order."""
    if isinstance(root, Shape):
        yield path, root
    for index, child in enumerate(_list_children(root)):
        yield from iter_node_paths(child, (*path, index))


def iter_nodes(root: Scene | Shape) -> Iterator[Shape]:
    """Every shape, in prefix order. The child of a pattern appears once."""
    return (shape for _, shape in iter_node_paths(root))


def get_node(root: Scene | Shape, path: NodePath) -> Shape:
    for index in path:
        root = _list_children(root)[index]
    assert isinstance(root, Shape), "the path under a scene must not be empty"
    return root


def count_primitives(root: Scene | Shape) -> int:
    """The primitives as written: the child of a pattern counts once."""
    return sum(isinstance(shape, Primitive) for shape in iter_nodes(root))


def combine_shapes(operator: type[Operator], shapes: list[Shape] | tuple[Shape, ...]) -> Shape:
    """`operator(shapes)`, or the only shape."""
    return shapes[0] if len(shapes) == 1 else operator(tuple(shapes))


def _replace_child(root: Scene | Shape, index: int, child: Shape | None) -> Scene | Shape | None:
    if isinstance(root, Scene):
        layer = () if child is None else (replace(root.layers[index], shape=child),)
        return replace(root, layers=(*root.layers[:index], *layer, *root.layers[index + 1 :]))
    before, after = root.children[:index], root.children[index + 1 :]
    if child is not None:
        return root.replace_children((*before, child, *after))
    if not (before or after) or (index == 0 and isinstance(root, Difference)):
        return None
    return combine_shapes(type(root), (*before, *after))  # type: ignore[arg-type]


def replace_node(scene: Scene, path: NodePath, shape: Shape | None) -> Scene:
    """`scene` with `shape` at `path`. None deletes the node, and any parent left with no body."""
    child: Any = shape
    for depth in reversed(range(1, len(path))):
        child = _replace_child(get_node(scene, path[:depth]), path[depth], child)
    return cast(Scene, _replace_child(scene, path[0], child))


def map_nodes[Root: (Scene, Shape)](root: Root, function: Callable[[Shape], Shape]) -> Root:
    """Apply `function` to every shape, children first."""
    children = tuple(map_nodes(child, function) for child in _list_children(root))
    if isinstance(root, Scene):
        layers = (replace(a, shape=b) for a, b in zip(root.layers, children, strict=True))
        return cast(Any, replace)(root, layers=tuple(layers))
    return function(root.replace_children(children))


def expand_patterns(shape: Shape) -> Shape:
    """The same region with each pattern replaced by a `Union` of its instances."""

    def expand_node(node: Shape) -> Shape:
        if not isinstance(node, Pattern):
            return node
        instances = map(node.children[0].transform, node.list_transforms())
        return Union(tuple(instances), tag=node.tag)

    return map_nodes(shape, expand_node)


def list_instance_transforms(root: Scene | Shape, path: NodePath) -> list[Transform]:
    """The transform of each instance that the patterns above it make of the shape at `path`."""
    transforms = [Transform()]
    for index in path:
        if isinstance(root, Pattern):
            transforms = [outer @ inner for outer in transforms for inner in root.list_transforms()]
        root = _list_children(root)[index]
    return transforms
