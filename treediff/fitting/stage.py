"""The record that each fitting stage yields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Scene, Shape

Decomposer = Callable[[NDArray[np.uint8], int], Iterable[Shape]]
"""Proposes shapes, in a crop's pixels, from its uint8[128, 128] coverage and a primitive limit."""


@dataclass(frozen=True)
class Stage:
    """A complete answer: `scene` is in the picture's unit, and is placed on its page."""

    name: str  # "fit", "decompose", "rewrite" or "snap"
    scene: Scene
    reason: str = ""  # why the scene is only a rough likeness; such a stage is never solved
