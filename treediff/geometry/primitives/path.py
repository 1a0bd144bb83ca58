"""The path of lines, arcs and cubic curves."""

from dataclasses import dataclass

from treediff.geometry.outline import Arc, Cubic, Edge, Line, Outline, round_corners
from treediff.geometry.shape import Angle, Coordinate, Length, Primitive
from treediff.geometry.transform import Transform

_MIN_SWEEP = 1e-4  # degrees; a flatter arc is a line


@dataclass(frozen=True)
class LineTo:
    """`fillet` is the radius that rounds the corner at (x, y), if another line follows."""

    x: Coordinate
    y: Coordinate
    fillet: Length = 0

    def to_edge(self, start: complex) -> Edge:
        return Line(start, complex(self.x, self.y))

    def transform(self, transform: Transform) -> "LineTo":
        return LineTo(*transform.map_xy(self.x, self.y), self.fillet * transform.scale)


@dataclass(frozen=True)
class ArcTo:
    """A circular arc that turns by `sweep` degrees, clockwise on screen; abs(sweep) < 360."""

    x: Coordinate
    y: Coordinate
    sweep: Angle

    def to_edge(self, start: complex) -> Edge:
        end = complex(self.x, self.y)
        return Arc(start, end, self.sweep) if abs(self.sweep) > _MIN_SWEEP else Line(start, end)

    def transform(self, transform: Transform) -> "ArcTo":
        sweep = -self.sweep if transform.is_reflection else self.sweep
        return ArcTo(*transform.map_xy(self.x, self.y), sweep)


@dataclass(frozen=True)
class CurveTo:
    """A cubic Bézier curve with the control points (x1, y1) and (x2, y2)."""

    x1: Coordinate
    y1: Coordinate
    x2: Coordinate
    y2: Coordinate
    x: Coordinate
    y: Coordinate

    def to_edge(self, start: complex) -> Edge:
        controls = complex(self.x1, self.y1), complex(self.x2, self.y2)
        return Cubic(start, *controls, complex(self.x, self.y))

    def transform(self, transform: Transform) -> "CurveTo":
        map_xy = transform.map_xy
        return CurveTo(
            *map_xy(self.x1, self.y1), *map_xy(self.x2, self.y2), *map_xy(self.x, self.y)
        )


Segment = LineTo | ArcTo | CurveTo


@dataclass(frozen=True)
class Path(Primitive):
    """It starts at (x, y). If closed, a line joins its end to its start, rounded by `fillet`.

    An open path draws something only inside a `Stroke`.
    """

    x: Coordinate
    y: Coordinate
    segments: tuple[Segment, ...]
    fillet: Length = 0
    closed: bool = True

    @classmethod
    def from_outline(cls, outline: Outline) -> "Path":
        segments: list[Segment] = []
        for edge in outline.edges:
            end = edge.end.real, edge.end.imag
            if isinstance(edge, Cubic):
                first, second = edge.control1, edge.control2
                segments.append(CurveTo(first.real, first.imag, second.real, second.imag, *end))
            else:
                segments.append(ArcTo(*end, edge.sweep) if isinstance(edge, Arc) else LineTo(*end))
        if outline.closed and isinstance(segments[-1], LineTo):
            segments.pop()
        start = outline.edges[0].start
        return cls(start.real, start.imag, tuple(segments), closed=outline.closed)

    def get_outline(self) -> Outline:
        start = end = complex(self.x, self.y)
        edges: list[Edge] = []
        for segment in self.segments:
            edges.append(segment.to_edge(end))
            end = edges[-1].end
        radii = [getattr(segment, "fillet", 0) for segment in self.segments]
        if self.closed and end != start:
            edges.append(Line(end, start))
            radii.append(self.fillet)
        elif self.closed and radii:
            radii[-1] = radii[-1] or self.fillet
        return round_corners(edges, radii, self.closed)

    def transform(self, transform: Transform) -> "Path":
        segments = tuple(segment.transform(transform) for segment in self.segments)
        start, fillet = transform.map_xy(self.x, self.y), self.fillet * transform.scale
        return Path(*start, segments, fillet, self.closed, tag=self.tag)
