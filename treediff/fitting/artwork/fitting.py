"""Fitting a layered scene to color artwork."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from treediff.fitting.artwork.components import NotFlatError
from treediff.fitting.artwork.layers import trace_layers
from treediff.fitting.artwork.quality import Quality, estimate_quality, premultiply_alpha
from treediff.fitting.artwork.rough import fit_rough_scene
from treediff.fitting.artwork.segmentation import segment_image
from treediff.fitting.stage import Decomposer, Stage
from treediff.fitting.structure import fit_region
from treediff.geometry import Fill, Scene
from treediff.pictures.measurement import Measurement

_MAX_BLUR = 1.3  # px; a softer image is reduced until its edges are sharp
_REFERENCE_SIDE = 512  # px
_REFERENCE_TOLERANCE = 0.45  # px, at the reference side


def fit_artwork(
    measurement: Measurement,
    *,
    decompose: Decomposer | None = None,
    stopped: Callable[[], bool] = bool,
) -> Iterator[Stage]:
    """Complete scenes for `measurement.rgba`; the last is the answer.

    An image that is not flat artwork gets one rough scene of bounded size, with a `reason`.
    """
    try:
        stage = Stage("fit", _fit_scene(measurement, decompose, stopped))
    except NotFlatError as error:
        assert measurement.rgba is not None
        reason = f"not flat artwork, because {error}; the program is only a rough approximation"
        stage = Stage("fit", fit_rough_scene(premultiply_alpha(measurement.rgba)), reason)
    scale = measurement.mm_per_pixel
    yield Stage(stage.name, stage.scene.rescale(scale, "mm"), stage.reason) if scale else stage


def _fit_scene(
    measurement: Measurement, decompose: Decomposer | None, stopped: Callable[[], bool]
) -> Scene:
    assert measurement.rgba is not None, "fit_artwork needs measurement.rgba"
    if measurement.kind == "photograph":
        raise NotFlatError("it is a photograph or a texture")
    pixels = premultiply_alpha(measurement.rgba)
    height, width = pixels.shape[:2]
    quality, factor = estimate_quality(pixels, measurement.is_lossy), 1
    while quality.blur > _MAX_BLUR and min(pixels.shape[:2]) >= 64:
        padded = np.pad(
            pixels, ((0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)), "edge"
        )
        pixels = np.asarray(
            cv2.resize(padded, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8
        )
        quality, factor = estimate_quality(pixels), 2 * factor
    tolerance = _choose_tolerance(max(pixels.shape[:2]), quality, measurement.tolerance / factor)
    background, layers = trace_layers(segment_image(pixels, quality), tolerance, stopped)
    fit_shape = partial(fit_region, decompose=decompose, blur=quality.blur / 2, stopped=stopped)
    fills = tuple(Fill(paint, fit_shape(contours, tolerance)) for paint, contours in layers)
    if factor == 1:
        return Scene(width, height, "px", fills, background)
    return Scene(width / factor, height / factor, "px", fills, background).rescale(factor)


def _choose_tolerance(side: int, quality: Quality, max_error: float) -> float:
    """The edge error, in px, that outlines may have. It grows with the image and with its noise."""
    tolerance = min(_REFERENCE_TOLERANCE * (side / _REFERENCE_SIDE) ** 0.3, 0.6 * max_error)
    tolerance += min(0.03 * quality.noise, 0.3)
    return max(tolerance, 0.75 if quality.is_aliased else 0.15)
