"""Polylines and polygons for user languages, drawn as the rasterizer's convex shapes."""

import cmath
import math
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from treediff.rendering.shape_rows import (
    NO_PAINT,
    RECT,
    TRIANGLE,
    UNTAGGED,
    Point,
    Shape,
    map_points,
)

_SEAM_WIDTH = 2  # pixels. Two anti-aliased triangles do not fully cover their shared edge


@dataclass(frozen=True)
class PathShape:
    """Straight segments with round caps and joins. The other fields are those of `Shape`."""

    points: tuple[Point, ...]
    closed: bool
    fill: int
    stroke: int
    line: float
    node: int = UNTAGGED

    def moved(self, dx: float, dy: float) -> "PathShape":
        return self.rotated(0, 0, 0, complex(dx, dy))

    def rotated(self, angle: float, x: float, y: float, offset: complex = 0) -> "PathShape":
        """Return the path turned clockwise by `angle` degrees about (x, y), then moved."""
        return replace(self, points=tuple(map_points(self.points, angle, x, y, offset)))

    def _create_segment(self, start: Point, end: Point, paint: int, width: float) -> Shape:
        vector, center = complex(*end) - complex(*start), (complex(*start) + complex(*end)) / 2
        size = abs(vector) + width, width
        angle = math.degrees(cmath.phase(vector))
        return Shape(RECT, center.real, center.imag, *size, angle, width / 2, paint, node=self.node)

    def _triangulate_fill(self) -> list[Shape]:
        import shapely

        region = shapely.make_valid(shapely.Polygon(self.points), method="structure")
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(region))
        vertices = [list(triangle.exterior.coords)[:3] for triangle in triangles]
        edges = [tuple(sorted(edge)) for three in vertices for edge in combinations(three, 2)]
        shared_edges = [edge for index, edge in enumerate(edges) if edge in edges[:index]]
        seams = [self._create_segment(a, b, self.fill, _SEAM_WIDTH) for a, b in shared_edges]
        # Each seam is shortened by its caps, so that it ends inside the polygon.
        seams = [replace(seam, width=max(seam.width - 2 * _SEAM_WIDTH, 0)) for seam in seams]
        return seams + [
            Shape(TRIANGLE, x1, y1, x2, y2, x3, y3, self.fill, node=self.node)
            for (x1, y1), (x2, y2), (x3, y3) in vertices
        ]

    def list_convex_shapes(self) -> list[Shape]:
        shapes = self._triangulate_fill() if self.fill != NO_PAINT and len(self.points) > 2 else []
        if self.stroke != NO_PAINT:
            segments = pairwise(self.points + self.points[: self.closed])
            shapes += [self._create_segment(a, b, self.stroke, self.line) for a, b in segments]
        return shapes
