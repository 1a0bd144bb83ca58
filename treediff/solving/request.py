"""The arguments that both ways of solving a picture take."""

from collections.abc import Callable
from dataclasses import dataclass, field

from treediff.jit.compile_timer import read_clock
from treediff.pictures import Picture
from treediff.program import Program
from treediff.result import Result
from treediff.solving.options import Options


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str  # the picture's path, or ""
    picture: Picture
    options: Options
    start: Program | None
    stopped: Callable[[], bool]
    improved: Callable[[Result], object] | None
    start_time: float = field(default_factory=read_clock)

    def get_elapsed_seconds(self) -> float:
        """Time spent compiling or loading kernels is not counted."""
        return read_clock() - self.start_time
