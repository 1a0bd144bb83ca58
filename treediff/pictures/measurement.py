"""What is measured in a picture: the ground truth for fitting and for `solved`."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Color
from treediff.geometry.scene import BLACK

Kind = Literal["solid", "sketch", "artwork", "photograph"]


@dataclass(frozen=True, eq=False)
class Contour:
    """A closed sub-pixel boundary. Outer boundaries run clockwise on screen, and holes opposite."""

    points: NDArray[
        np.float64
    ]  # [n, 2]: x and y in px, about 1 px apart; the first is not repeated
    parent: int = -1  # the index of the contour directly around it, which precedes it, or -1
    is_hole: bool = False
    visible: NDArray[np.bool_] | None = None  # [n]: False where hidden or cut off by the frame


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    """Lengths are pixels of the page: the upright picture, or the rectified sheet."""

    kind: Kind  # "solid" and "sketch" have one ink, "artwork" several; "photograph" is not flat
    size: tuple[int, int]  # the page's width and height
    mm_per_pixel: float | None = None
    tolerance: float = 1.0  # the largest edge error of a solved program
    edge_noise: float = 0.1  # the standard deviation of a contour point
    blur: float = 0.0  # the standard deviation of the optical blur, which rounds corners
    contours: tuple[Contour, ...] = ()  # of the ink: a solid's boundary, or a sketch's pen marks
    ignored_contours: tuple[Contour, ...] = ()  # marks removed in cleaning that may be features
    coverage: NDArray[np.uint8] | None = field(default=None, repr=False)  # [h, w]: 255 is ink
    origin: tuple[int, int] = (0, 0)  # the page's x and y of the corner of `coverage`
    rgba: NDArray[np.uint8] | None = field(default=None, repr=False)  # [height, width, 4], straight
    ink: str = "dark"  # which part was taken as ink: "dark", "light" or "opaque"
    ink_color: Color = BLACK
    background: Color | None = None  # of flat digital art; None for paper, a lid or transparency
    is_digital: bool = False  # rendered by software, and not scanned or photographed
    is_lossy: bool = False  # the file's format may have lossy compression
    clarity: float = 1.0  # from 0 (a photograph of a scene) to 1 (plainly a drawing or a part)
    notes: tuple[str, ...] = ()  # assumptions for the user, such as "scan at 300 dpi"
