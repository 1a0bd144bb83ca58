"""The record that the segmentation stages produce."""

from dataclasses import dataclass

from treediff.geometry import Color
from treediff.geometry.scene import BLACK
from treediff.pictures.decoding import Array

BLANK_MESSAGE = "the picture is blank"
MIN_CLARITY = 0.5
"""A picture of less clarity is a photograph of a scene."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Ink:
    """The subject of a picture as one ink. Its arrays have the picture's height and width."""

    coverage: Array  # uint8: 255 is ink
    polarity: str  # "dark", "light" or "opaque"
    is_sketch: bool = False
    is_digital: bool = False
    is_textured: bool = False  # shading or glare makes the position of edges less certain
    clarity: float = 1.0  # from 0 (a scene) to 1 (plainly a drawing or a part)
    color: Color = BLACK
    background: Color | None = None
    page: Array | None = None  # bool: False on a lid or table, which may hide some of the subject
    ignored: Array | None = None  # bool: removed marks that may be features
    notes: tuple[str, ...] = ()
