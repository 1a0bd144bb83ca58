"""Polygonal approximations of shapes, and the dimensions and kinds that follow from them."""

import cmath
import math
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry

_KIND_BY_VERTEX_COUNT = {3: "triangle", 5: "pentagon", 6: "hexagon", 8: "octagon"}
KINDS = (
    "circle", "ellipse", "square", "rectangle", "slot", "star", "line", "polygon",
    *_KIND_BY_VERTEX_COUNT.values(),
)  # fmt: skip


class Box(NamedTuple):
    """An oriented bounding box. `angle` is the direction of `length`, in degrees."""

    length: float
    breadth: float
    angle: float


def compute_box(region: Geometry) -> Box:
    corners = shapely.get_coordinates(shapely.oriented_envelope(region)) @ [1, 1j]
    short_side, long_side = sorted(np.diff(corners[:3]), key=abs)
    return Box(abs(long_side), abs(short_side), math.degrees(cmath.phase(long_side)) % 180)


def _find_vertices(polygon: Geometry, tolerance: float) -> np.ndarray:
    """complex128[n], counterclockwise with y up."""
    ring = shapely.orient_polygons(polygon.simplify(tolerance)).exterior
    return shapely.get_coordinates(ring)[:-1] @ [1, 1j]


def list_kinds(region: Geometry) -> tuple[str, ...]:
    """The names that fit `region`, most specific first. They ignore how it is written."""
    length, breadth, _ = compute_box(region)
    if shapely.get_num_geometries(region) != 1:
        return ()
    region = shapely.Polygon(shapely.get_geometry(region, 0).exterior)
    is_equilateral = breadth > 0.95 * length
    corner_loss = (length * breadth - region.area) / ((1 - math.pi / 4) * breadth**2)
    is_convex = region.area > 0.97 * region.convex_hull.area
    vertices = _find_vertices(region, 0.025 * breadth)
    is_polygon = shapely.Polygon(np.c_[vertices.real, vertices.imag]).length > 0.996 * region.length
    fill = region.area / (length * breadth)
    if is_convex and not is_polygon and abs(fill - math.pi / 4) < 0.012:
        return ("circle",) if is_equilateral else ("ellipse",)
    if is_convex and length > 1.2 * breadth and abs(corner_loss - 1) < 0.2:
        return ("slot", "rectangle")
    if is_convex and corner_loss < 0.7:
        return ("square", "rectangle") if is_equilateral else ("rectangle",)
    if is_convex and len(_find_vertices(region, 0.12 * breadth)) == 3:
        return ("triangle", "polygon")
    if is_convex and is_polygon and len(vertices) in _KIND_BY_VERTEX_COUNT:
        return (_KIND_BY_VERTEX_COUNT[len(vertices)], "polygon")
    edges = np.roll(vertices, -1) - vertices
    is_tip = (edges / np.roll(edges, 1)).imag > 0
    if len(vertices) >= 8 and (is_tip != np.roll(is_tip, 1)).all() and length < 1.5 * breadth:
        return ("star", "polygon")
    return ("polygon",) if is_polygon else ()
