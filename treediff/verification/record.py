"""The outcome of checking a scene against its picture."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MissingFeature:
    """Where the picture and the program differ. The box's corner is (x, y), in page pixels."""

    kind: str  # "component", "hole", "stroke" or "region" is absent; "edge" is off; or "extra"
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True, kw_only=True)
class Verification:
    solved: bool
    score: float  # from 0 to 1: IoU for a solid, agreement of lines or of colors otherwise
    max_error: float  # the largest distance between an edge and its counterpart, in page pixels
    missing: tuple[MissingFeature, ...] = ()
    hole_count: int = 0  # in the picture
    found_hole_count: int = 0  # of those, in the program
