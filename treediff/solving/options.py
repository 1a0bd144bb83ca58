"""The options of one solve."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from treediff.errors import UsageError
from treediff.pictures.measuring import MeasureOptions
from treediff.program import Program
from treediff.syntax.tables import MAX_PRIMITIVES

if TYPE_CHECKING:
    from treediff.search.beam import Beam

DEFAULT_SECONDS = 5.0


@dataclass(frozen=True)
class Options:
    """How to solve one picture. The command's options have the same names."""

    input: str = "auto"  # or "solid" or "sketch"
    ink: str = "auto"  # or "dark" or "light"
    crop: bool = True
    time: float | None = None  # seconds; 5 unless there is a budget of nodes
    nodes: int | None = None
    goal: float | None = None
    refine: bool = True
    network: bool = True
    start: str | Program | None = None
    max_primitives: int | None = None
    seed: int = 0
    beam: "Beam | None" = None
    width: str | float | None = None  # of the part: millimeters, or text such as "3.5in"
    height: str | float | None = None
    dpi: float | None = None
    sheet: str | None = None  # "a4", "letter" or "WxH"
    page: int = 1  # of a TIFF file, from 1

    def __post_init__(self) -> None:
        requirements = {
            "input": ("auto, solid or sketch", lambda value: value in ("auto", "solid", "sketch")),
            "ink": ("auto, dark or light", lambda value: value in ("auto", "dark", "light")),
            "time": ("greater than 0 seconds", lambda value: value > 0),
            "nodes": ("at least 1", lambda value: value >= 1),
            "goal": ("from 0 to 1", lambda value: 0 <= value <= 1),
            "seed": ("at least 0", lambda value: value >= 0),
            "page": ("at least 1", lambda value: value >= 1),
            "max_primitives": (f"from 1 to {MAX_PRIMITIVES}", lambda n: 1 <= n <= MAX_PRIMITIVES),
        }
        for name, (requirement, is_valid) in requirements.items():
            if (value := getattr(self, name)) is not None and not is_valid(value):
                raise UsageError(f"{name} must be {requirement}, got {value!r}")
        if not (self.refine or self.network):
            raise UsageError("the network and refinement cannot both be off")
        self.to_measure_options()

    @property
    def seconds(self) -> float:
        """A node budget alone has no timeout, so that a seed repeats exactly."""
        return self.time or (math.inf if self.nodes and self.network else DEFAULT_SECONDS)

    def to_measure_options(self) -> MeasureOptions:
        names = "input", "ink", "dpi", "width", "height", "sheet"
        return MeasureOptions(**{name: getattr(self, name) for name in names})
