"""Evaluating operators, patterns and strokes: from a shape to the boundary of its region.

Shapely combines flattened outlines, and `EdgeRecovery` restores their exact edges. A primitive
that crosses itself is filled by the nonzero rule.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
import shapely
from numpy.typing import NDArray

from treediff.geometry.edge_recovery import EdgeRecovery, FlatOutline
from treediff.geometry.operators import Difference, Intersection, Stroke, Union
from treediff.geometry.outline import ComplexArray, Outline
from treediff.geometry.outline_measures import compute_signed_area
from treediff.geometry.shape import Primitive, Shape
from treediff.geometry.stroking import iter_stroke_pieces
from treediff.geometry.traversal import expand_patterns

RELATIVE_TOLERANCE = 2e-5  # of a shape's extent; narrower gaps and slivers are rounding errors
_MIN_TOLERANCE = 1e-9
_BATCH_SIZE = 16
_MIN_DIRECT_HOLE_COUNT = 64

type Region = shapely.Polygon | shapely.MultiPolygon


def resolve_shape(shape: Shape) -> list[Outline]:
    """The closed boundary loops of `shape`, which do not cross each other.

    An outer loop runs clockwise on screen and is followed by its holes, which run the other way.
    """
    shape = expand_patterns(shape)
    builder = _RegionBuilder(tolerance := _choose_tolerance(shape))
    region = builder.build_region(shape)
    recovery = EdgeRecovery(builder.sources, tolerance)
    outlines = [recovery.find_whole_source(ring) for ring in list_rings(region)]
    if all(outlines) and not builder.has_contacts:
        return list(filter(None, outlines))
    rings = list_rings(_remove_slivers(region, tolerance / 4))
    recovered = map(recovery.recover_outline, rings)
    return [outline for outline in recovered if abs(compute_signed_area(outline)) > tolerance**2]


def flatten_shape(shape: Shape, tolerance: float | None = None) -> Region:
    """The region of `shape` as Shapely polygons, within `tolerance`. It skips edge recovery."""
    shape = expand_patterns(shape)
    return _RegionBuilder(tolerance or _choose_tolerance(shape)).build_region(shape)


def list_rings(region: Region) -> list[ComplexArray]:
    """The rings of `region` in the order and direction of `resolve_shape`; no point repeats."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(region)))
    return [shapely.get_coordinates(ring).view(complex)[:-1, 0] for ring in rings]


def iter_stroked_outlines(shape: Shape) -> Iterator[Outline]:
    """The center lines of a stroke of `shape`, which has no patterns."""
    if isinstance(shape, Primitive):
        yield shape.get_outline()
    elif isinstance(shape, Union):
        for member in shape.shapes:
            yield from iter_stroked_outlines(member)
    else:
        yield from resolve_shape(shape)


def _choose_tolerance(shape: Shape) -> float:
    def iter_vertices(node: Shape) -> Iterator[complex]:
        if isinstance(node, Primitive):
            for edge in node.get_outline().edges:
                yield from (edge.start, edge.end, complex(edge.get_points(np.array(0.5))))
        is_bounded_by_first = isinstance(node, Difference | Intersection)
        for child in node.children[:1] if is_bounded_by_first else node.children:
            yield from iter_vertices(child)

    points = np.array(list(iter_vertices(shape)) or [0], complex)
    extent = max(np.ptp(points.real), np.ptp(points.imag))
    return max(RELATIVE_TOLERANCE * float(extent), _MIN_TOLERANCE)


def _remove_slivers(region: Region, distance: float) -> Region:
    """Close gaps and remove spikes that are narrower than twice `distance`."""
    for offset in (distance, -2 * distance, distance):
        region = shapely.buffer(region, offset, join_style="mitre", mitre_limit=100)
    return region


def _keep_polygons(geometry: shapely.Geometry) -> Region:
    if isinstance(geometry, shapely.Polygon | shapely.MultiPolygon):
        return geometry
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon)])


def _find_touching(polygons: NDArray[np.object_], distance: float) -> NDArray[np.bool_]:
    """Which polygons are within `distance` of another. Batches bound the number of pairs."""
    tree, is_touching = shapely.STRtree(polygons), np.zeros(len(polygons), bool)
    for start in range(0, len(polygons), _BATCH_SIZE):
        batch = start + np.flatnonzero(~is_touching[start : start + _BATCH_SIZE])
        queries, hits = tree.query(polygons[batch], "dwithin", distance)
        is_other = batch[queries] != hits
        is_touching[batch[queries[is_other]]] = is_touching[hits[is_other]] = True
    return is_touching


class _RegionBuilder:
    """Builds the regions of shapes without patterns, and records every outline in `sources`."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.sources: list[FlatOutline] = []
        self.has_contacts = False  # whether members of a union touch, and so may leave a gap
        # Without snap rounding, GEOS can lose operands whose edges nearly coincide.
        self.grid_size = 2.0 ** math.floor(math.log2(tolerance / 1000))

    def _unite(self, regions: list[Region]) -> Region:
        if len(regions) == 1:
            return regions[0]
        parts = shapely.get_parts(np.array(regions, object))
        is_touching = _find_touching(parts, self.tolerance / 2)
        self.has_contacts |= bool(is_touching.any())
        merged = _keep_polygons(shapely.union_all(parts[is_touching], grid_size=self.grid_size))
        return shapely.MultiPolygon([*shapely.get_parts(merged), *parts[~is_touching]])

    def _subtract(self, region: Region, removed: Region) -> Region:
        """An overlay of many holes is slow, and needless if all lie well inside one polygon."""
        holes = shapely.get_parts(removed)
        if len(holes) >= _MIN_DIRECT_HOLE_COUNT and isinstance(region, shapely.Polygon):
            shapely.prepare(inner := region.buffer(-self.tolerance))
            if inner.contains(holes).all() and not shapely.get_num_interior_rings(holes).any():
                rings = [*region.interiors, *shapely.get_exterior_ring(holes)]
                if (polygon := shapely.Polygon(region.exterior, rings)).is_valid:
                    return polygon
        return _keep_polygons(region.difference(removed, grid_size=self.grid_size))

    def build_region(self, shape: Shape) -> Region:
        match shape:
            case Primitive():
                return self._fill_outline(shape.get_outline())
            case Stroke():
                pieces = [
                    self._fill_outline(piece)
                    for outline in iter_stroked_outlines(shape.shape)
                    for piece in iter_stroke_pieces(outline, shape, self.tolerance)
                ]
                return self._unite(pieces)
        regions = [self.build_region(child) for child in shape.children]
        if isinstance(shape, Difference):
            return self._subtract(regions[0], self._unite(regions[1:]))
        if isinstance(shape, Intersection):
            return reduce(
                lambda a, b: _keep_polygons(a.intersection(b, grid_size=self.grid_size)), regions
            )
        return self._unite(regions)

    def _fill_outline(self, outline: Outline) -> Region:
        if not outline.closed or not outline.edges:
            return shapely.Polygon()
        source = FlatOutline.from_outline(outline, self.tolerance)
        if len(source.points) < 3:
            return shapely.Polygon()
        self.sources.append(source)
        polygon = shapely.polygons(source.points.view(float).reshape(-1, 2))
        if polygon.is_valid:
            return polygon
        faces = shapely.polygonize(
            shapely.get_parts(shapely.union_all(polygon.exterior, grid_size=self.grid_size))
        ).geoms
        filled = [face for face in faces if _compute_winding(source.points, face)]
        return self._unite(filled)


def _compute_winding(ring: ComplexArray, face: shapely.Polygon) -> int:
    offsets = ring - complex(*face.representative_point().coords[0])
    return round(np.angle(np.roll(offsets, -1) * offsets.conj()).sum() / (2 * np.pi))
