"""DXF in millimeters, y up: a CIRCLE or a closed LWPOLYLINE for each loop, with arcs as bulges."""

import io
import math

import ezdxf

from treediff.export.solids import resolve_solid
from treediff.geometry import Arc, Edge, Scene
from treediff.geometry.biarcs import replace_cubics_with_arcs
from treediff.geometry.outline_measures import compute_outline_bounds, get_tangents, match_circle

_CURVE_TOLERANCE = 0.002  # mm between a cubic curve and the arcs that replace it
_DECIMALS = 9


def format_dxf(scene: Scene) -> str:
    document = ezdxf.new("R2010", units=ezdxf.units.MM)
    modelspace = document.modelspace()
    outlines = resolve_solid(scene)
    for outline in outlines:
        if circle := match_circle(outline):
            modelspace.add_circle(_round(circle.x, circle.y), *_round(circle.radius))
            continue
        vertices = []
        for edge in _rotate_edges(replace_cubics_with_arcs(outline, _CURVE_TOLERANCE).edges):
            bulge = math.tan(math.radians(edge.sweep) / 4) if isinstance(edge, Arc) else 0
            vertices.append((*_round(edge.start.real, edge.start.imag), bulge))
        modelspace.add_lwpolyline(vertices, format="xyb", close=True)
    if bounds := compute_outline_bounds(outlines):
        modelspace.reset_extents((*bounds[:2], 0), (*bounds[2:], 0))
        center = (bounds.left + bounds.right) / 2, (bounds.top + bounds.bottom) / 2
        document.set_modelspace_vport(1.1 * max(bounds.width, bounds.height), center)
    document.write(stream := io.StringIO())
    return stream.getvalue()


def _rotate_edges(edges: tuple[Edge, ...]) -> tuple[Edge, ...]:
    """Start after a line, or else at the smoothest vertex.

    A reader computes the end of a closing arc with a rounding error, by which the loop crosses
    itself at a sharp vertex.
    """

    def rank_start(index: int) -> tuple[bool, float]:
        turn = abs(get_tangents(edges[index - 1])[1] - get_tangents(edges[index])[0])
        return isinstance(edges[index - 1], Arc), turn

    first = min(range(len(edges)), key=rank_start)
    return edges[first:] + edges[:first]


def _round(*values: float) -> tuple[float, ...]:
    return tuple(round(value, _DECIMALS) + 0.0 for value in values)
