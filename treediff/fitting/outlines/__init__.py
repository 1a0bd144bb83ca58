"""From a sub-pixel contour to the shortest shape within tolerance. Lengths are pixels."""

from treediff.fitting.outlines.estimation import Estimate, fit_parameters, measure_distances
from treediff.fitting.outlines.fitting import (
    fit_outline,
    refine_shape,
)
from treediff.fitting.outlines.projection import project_on_polyline
from treediff.fitting.outlines.samples import Samples, concatenate_samples, prepare_samples
from treediff.fitting.outlines.strokes.fitting import fit_strokes

__all__ = [
    "Estimate", "Samples", "concatenate_samples", "fit_outline", "fit_parameters",
    "fit_strokes",
    "measure_distances", "prepare_samples", "project_on_polyline",
    "refine_shape",
]  # fmt: skip
