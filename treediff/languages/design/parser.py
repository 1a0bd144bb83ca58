"""Parsing the text of the design language. It is the inverse of `expressions`."""

import re
from collections.abc import Iterable
from dataclasses import MISSING, fields, replace
from functools import cache
from typing import Any, Literal, get_args, get_origin

from treediff.errors import ProgramError
from treediff.geometry import (
    ArcTo,
    Color,
    CurveTo,
    Fill,
    LinearGradient,
    LineTo,
    Paint,
    Path,
    Placement,
    Polygon,
    Scene,
    Segment,
    Shape,
    Stroke,
)
from treediff.geometry.scene import BLACK
from treediff.geometry.shape import Point
from treediff.languages.design.expressions import HEAD_BY_OPERATOR
from treediff.languages.design.limits import MAX_COUNT, MAX_DEPTH, MAX_MAGNITUDE, check_limits
from treediff.syntax.tokens import TokenStream

DEFAULT_PAGE_SIZE = 128  # px, of a program that is only a shape, as those of csg2d-fine are
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_COLOR = re.compile(r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})", re.IGNORECASE)
_RANGE_BY_MEASURE = {
    "coordinate": (-MAX_MAGNITUDE, MAX_MAGNITUDE),
    "length": (0, MAX_MAGNITUDE),
    "page length": (0.001, MAX_MAGNITUDE),
    "angle": (-720, 720),
    "sweep": (-359.99, 359.99),
    "offset": (0, 1),
    "count": (1, MAX_COUNT),
    "vertex count": (3, MAX_COUNT),
}
_SHAPE_ITEM = tuple[Shape, ...]
_POINT_ITEM = tuple[Point, ...]


@cache
def get_shape_classes() -> dict[str, type[Shape]]:
    """Every concrete kind of shape, by its head."""
    classes: list[type] = [Shape]
    for shape_class in classes:
        classes += shape_class.__subclasses__()
    leaves = [shape_class for shape_class in classes if not shape_class.__subclasses__()]
    return {HEAD_BY_OPERATOR.get(leaf, leaf.__name__): leaf for leaf in leaves} | {"Open": Path}


def parse_design(text: str) -> Scene:
    """The `tag` of each shape is its index in prefix order."""
    return parse_with_spans(text)[0]


def parse_with_spans(text: str) -> tuple[Scene, list[tuple[int, int]]]:
    """The scene, and where in `text` each shape starts and ends, in prefix order."""
    parser = _Parser(text)
    scene = parser.read_scene()
    parser.tokens.expect_token("")
    check_limits(scene)
    return scene, parser.spans


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = TokenStream(text)
        self.spans: list[tuple[int, int]] = []
        self.node_start, self.depth = 0, 0

    def read_scene(self) -> Scene:
        if (head := self._read_head(["Design", *get_shape_classes()])) != "Design":
            layer = Fill(BLACK, self._read_shape_body(head))
            return Scene(DEFAULT_PAGE_SIZE, DEFAULT_PAGE_SIZE, "px", (layer,))
        width, height = (self._read_number(name, "page length") for name in ("width", "height"))
        unit: Any = self._read_word(["mm", "px"])
        layers, background, placement = [], None, Placement()
        heads = ["Place", "Background", "Fill"]
        while self.tokens.peek_token() == "(":
            head = self._read_head(heads)
            if head == "Fill":
                layers.append(Fill(self._read_paint(), self._read_shape()))
            elif head == "Background":
                background = self._read_color()
            else:
                placement = Placement(*self._read_point(), self._read_optional("angle", "angle"))
            heads = [other for other in heads if other != head or other == "Fill"]
            self.tokens.expect_token(")")
        self.tokens.expect_token(")")
        return Scene(width, height, unit, tuple(layers), background, placement)

    def _read_shape(self) -> Shape:
        return self._read_shape_body(self._read_head(get_shape_classes()))

    def _read_shape_body(self, head: str) -> Shape:
        if self.depth == MAX_DEPTH:
            raise ProgramError(f"the program is nested deeper than the limit of {MAX_DEPTH} levels")
        tag, start, shape_class = len(self.spans), self.node_start, get_shape_classes()[head]
        self.spans.append((start, start))
        self.depth += 1
        if shape_class is Path:
            shape: Shape = self._read_path(closed=head == "Path")
        elif shape_class is Stroke:
            shape = self._read_stroke()
        elif shape_class is Polygon:
            shape = self._read_polygon()
        else:
            shape = shape_class(*self._read_fields(shape_class))
        self.tokens.expect_token(")")
        self.depth -= 1
        self.spans[tag] = start, self.tokens.offset + 1
        return replace(shape, tag=tag)

    def _read_fields(self, shape_class: type[Shape]) -> list[Any]:
        values: list[Any] = []
        for field in (field for field in fields(shape_class) if not field.kw_only):
            if field.default is not MISSING and self._is_at_parenthesis():
                break
            if field.type is Shape:
                values.append(self._read_shape())
            elif field.type == _SHAPE_ITEM:
                shapes = [self._read_shape(), self._read_shape()]
                while self.tokens.peek_token() == "(":
                    shapes.append(self._read_shape())
                values.append(tuple(shapes))
            elif field.type == _POINT_ITEM:
                points = [self._read_point()]
                while not self._is_at_parenthesis():
                    points.append(self._read_point())
                values.append(tuple(points))
            elif get_origin(field.type) is Literal:
                values.append(self._read_word(get_args(field.type)))
            else:
                values.append(self._read_number(field.name, get_args(field.type)[1]))
        return values

    def _read_polygon(self) -> Polygon:
        """A number left over after the pairs is the corner radius."""
        points = [self._read_point() for _ in range(3)]
        while not self._is_at_parenthesis():
            number = self._read_number("x")
            if self._is_at_parenthesis() and number >= 0:
                return Polygon(tuple(points), number)
            points.append((number, self._read_number("y")))
        return Polygon(tuple(points))

    def _read_stroke(self) -> Stroke:
        width, style = self._read_number("width", "length"), []
        for field in fields(Stroke):
            if get_origin(field.type) is Literal and not self._is_at_parenthesis():
                style.append(self._read_word(get_args(field.type)))
        return Stroke(width, self._read_shape(), *style)  # type: ignore[arg-type]

    def _read_path(self, closed: bool) -> Path:
        start = x, y = self._read_point()
        fillet = self._read_optional("fillet") if closed else 0
        segments: list[Segment] = []
        while not segments or self.tokens.peek_token() == "(":
            segments.append(self._read_segment(x, y, segments[-1] if segments else None))
            x, y = segments[-1].x, segments[-1].y
            self.tokens.expect_token(")")
        return Path(*start, tuple(segments), fillet, closed)

    def _read_segment(self, x: float, y: float, previous: Segment | None) -> Segment:
        match self._read_head("LHVACS"):
            case "L":
                return LineTo(*self._read_point(), self._read_optional("fillet"))
            case "H":
                return LineTo(self._read_number("x"), y, self._read_optional("fillet"))
            case "V":
                return LineTo(x, self._read_number("y"), self._read_optional("fillet"))
            case "A":
                return ArcTo(*self._read_point(), self._read_number("sweep", "sweep"))
            case "C":
                return CurveTo(*self._read_point(), *self._read_point(), *self._read_point())
        if isinstance(previous, CurveTo):
            x, y = 2 * x - previous.x2, 2 * y - previous.y2
        return CurveTo(x, y, *self._read_point(), *self._read_point())

    def _read_paint(self) -> Paint:
        if self.tokens.peek_token() != "(":
            return self._read_color()
        self._read_head(["Linear"])
        start, end = self._read_point(), self._read_point()
        stops: list[tuple[float | None, Color]] = []
        while len(stops) < 2 or not self._is_at_parenthesis():
            has_offset = _NUMBER.fullmatch(self.tokens.peek_token())
            offset = self._read_number("offset", "offset") if has_offset else None
            stops.append((offset, self._read_color()))
        self.tokens.expect_token(")")
        spaced_stops = tuple(
            (index / (len(stops) - 1) if offset is None else offset, color)
            for index, (offset, color) in enumerate(stops)
        )
        return LinearGradient(*start, *end, spaced_stops)

    def _read_color(self) -> Color:
        if not (match := _COLOR.fullmatch(self.tokens.read_token())):
            raise self.tokens.create_error("a color (#rrggbb or #rrggbbaa)")
        digits = match[1]
        return Color.from_hex(digits if len(digits) > 4 else "".join(2 * char for char in digits))

    def _is_at_parenthesis(self) -> bool:
        return self.tokens.peek_token() in ("(", ")", "")

    def _read_head(self, heads: Iterable[str]) -> str:
        self.tokens.expect_token("(")
        self.node_start = self.tokens.offset
        return self._read_word(heads)

    def _read_word(self, words: Iterable[str]) -> str:
        token = self.tokens.read_token().casefold()
        for word in words:
            if word.casefold() == token:
                return word
        raise self.tokens.create_error(f"one of {' '.join(words)}")

    def _read_point(self) -> Point:
        return self._read_number("x"), self._read_number("y")

    def _read_optional(self, name: str, measure: str = "length") -> float:
        return 0 if self._is_at_parenthesis() else self._read_number(name, measure)

    def _read_number(self, name: str, measure: str = "coordinate") -> float:
        (minimum, maximum), is_count = _RANGE_BY_MEASURE[measure], measure.endswith("count")
        token = self.tokens.read_token().replace("\N{MINUS SIGN}", "-")
        if _NUMBER.fullmatch(token) and minimum <= (value := float(token)) <= maximum:
            if not is_count:
                return value
            if value.is_integer():
                return int(value)
        kind = "an integer" if is_count else "a number"
        raise self.tokens.create_error(f"{name} ({kind} from {minimum:,} to {maximum:,})")
