"""Typed, immutable shapes, and the `Scene` that every language lowers to.

x runs right and y down. Angles are degrees, clockwise on screen.
"""

from treediff.geometry.operators import Difference, Intersection, Operator, Stroke, Union
from treediff.geometry.outline import Arc, Cubic, Edge, Line, Outline
from treediff.geometry.patterns import Copies, Grid, Mirror, Pattern, Ring, Rotate
from treediff.geometry.primitives.circle import Circle
from treediff.geometry.primitives.ellipse import Ellipse
from treediff.geometry.primitives.ngon import Ngon
from treediff.geometry.primitives.path import ArcTo, CurveTo, LineTo, Path, Segment
from treediff.geometry.primitives.polygon import Polygon
from treediff.geometry.primitives.rect import Rect
from treediff.geometry.primitives.star import Star
from treediff.geometry.primitives.triangle import Triangle
from treediff.geometry.scene import Color, Fill, LinearGradient, Paint, Placement, Scene
from treediff.geometry.shape import Modifier, Primitive, Shape
from treediff.geometry.transform import Transform
from treediff.geometry.traversal import (
    NodePath,
    combine_shapes,
    count_primitives,
    expand_patterns,
    get_node,
    iter_node_paths,
    iter_nodes,
    list_instance_transforms,
    map_nodes,
    replace_node,
)

__all__ = [
    "Arc", "ArcTo", "Circle", "Color", "Copies", "Cubic", "CurveTo", "Difference", "Edge",
    "Ellipse", "Fill", "Grid", "Intersection", "Line", "LineTo", "LinearGradient", "Mirror",
    "Modifier", "Ngon", "NodePath", "Operator", "Outline", "Paint", "Path", "Pattern", "Placement",
    "Polygon", "Primitive", "Rect", "Ring", "Rotate", "Scene", "Segment", "Shape", "Star", "Stroke",
    "Transform", "Triangle", "Union", "combine_shapes", "count_primitives", "expand_patterns",
    "get_node", "iter_node_paths", "iter_nodes", "list_instance_transforms", "map_nodes",
    "replace_node",
]  # fmt: skip
