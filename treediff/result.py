"""The result of solving a picture."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from treediff.geometry import Scene
from treediff.pictures import Drawing, create_drawing
from treediff.pictures.measurement import Measurement
from treediff.program import Program
from treediff.verification.record import MissingFeature

if TYPE_CHECKING:
    from treediff.fitting.stage import Stage
    from treediff.search.steps import Step


@dataclass(frozen=True, kw_only=True)
class Result:
    """`solved` promises that every feature is in the program, with its edges within tolerance."""

    input: str  # the path as it was given, or "" for a picture in memory
    program: Program
    kind: str  # what the picture was taken for: "solid", "sketch", "artwork" or "photograph"
    score: float  # from 0 to 1: IoU for a solid, agreement of lines for a sketch, or of colors
    solved: bool
    poor: bool
    max_error: float | None  # in `unit`; None for an intermediate result that was not verified
    missing: tuple[MissingFeature, ...] = ()
    hole_count: int = 0  # in the picture
    found_hole_count: int = 0
    notes: tuple[str, ...] = ()  # what was assumed about the picture
    nodes: int = 0  # candidates that the network proposed, and that were rendered
    renders: int = 0  # every candidate rendered, refinement's included
    seconds: float = 0
    measurement: Measurement = field(repr=False)
    canvas: Drawing | None = field(default=None, repr=False)  # the target of a search
    trace: "list[Step]" = field(default_factory=list, repr=False)  # of a search
    stages: "tuple[Stage, ...]" = field(default=(), repr=False)  # of a design

    @property
    def dsl(self) -> str:
        return self.program.dsl

    @property
    def primitives(self) -> int:
        return self.program.primitives

    @property
    def scene(self) -> Scene:
        return self.program.scene

    @property
    def unit(self) -> str:
        return self.scene.unit

    @cached_property
    def drawing(self) -> Drawing:
        """The cleaned picture."""
        return self.canvas or create_drawing(self.measurement)

    @property
    def frame(self) -> tuple[int, int, int]:
        """Left, top and side of the square that the canvas covers, in the picture's pixels."""
        return self.canvas.frame if self.canvas else (0, 0, max(self.measurement.size))

    @property
    def verdict(self) -> str:
        return "poor match" if self.poor else "solved" if self.solved else "close match"

    def summary(self) -> dict[str, Any]:
        """The record that `solve --json` prints."""
        return {
            "input": self.input,
            "dsl": self.dsl,
            "program": str(self.program),
            "primitives": self.primitives,
            "score": round(self.score, 5),
            "solved": self.solved,
            "kind": self.kind,
            "unit": self.unit,
            "max_error": None if self.max_error is None else round(self.max_error, 4),
            "missing": [asdict(feature) for feature in self.missing],
            "notes": list(self.notes),
            "nodes": self.nodes,
            "renders": self.renders,
            "seconds": round(self.seconds, 3),
            "frame": list(self.frame),
            "size": list(self.canvas.size if self.canvas else self.measurement.size),
        }

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        from treediff.export.trace_page import format_card

        return format_card(self)
