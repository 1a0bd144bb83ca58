"""From the contours of one ink to a short program: decomposition, patterns and snapping."""

from treediff.fitting.structure.part import fit_part
from treediff.fitting.structure.region import fit_region

__all__ = ["fit_part", "fit_region"]
