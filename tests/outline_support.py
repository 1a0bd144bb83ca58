"""Contours of rendered shapes, for the tests of outline fitting."""

import cv2
import numpy as np
import shapely

from treediff.geometry import Fill, Scene
from treediff.geometry.booleans import flatten_shape, list_rings
from treediff.geometry.scene import BLACK
from treediff.pictures.contours import trace_contours
from treediff.rendering.scene_raster import rasterize_scene

SIDE = 200
SCAN_BLUR, SCAN_TOLERANCE = 0.9, 1.0
RENDER_TOLERANCE = 0.4


def trace_shape(shape, blur=0.0, seed=0):
    """The contours of `shape`. With `blur`, the image also gets a scanner's noise."""
    scene = Scene(SIDE, SIDE, "px", (Fill(BLACK, shape),))
    coverage = rasterize_scene(scene, SIDE, SIDE)[..., 3].astype(np.float32)
    if blur:
        noise = np.random.default_rng(seed).normal(0, 4, coverage.shape)
        coverage = cv2.GaussianBlur(coverage, (0, 0), blur) + noise
    return trace_contours(coverage.clip(0, 255).round().astype(np.uint8))


def trace_points(shape, blur=0.0, seed=0):
    (contour,) = trace_shape(shape, blur, seed)
    return contour.points


def measure_hausdorff_distance(actual, expected):
    """The distance in px between the boundaries of two shapes."""
    boundaries = []
    for shape in (actual, expected):
        rings = (np.c_[ring.real, ring.imag] for ring in list_rings(flatten_shape(shape, 0.01)))
        loops = [loop.exterior for loop in map(shapely.Polygon, rings) if loop.area > 0.01]
        boundaries.append(shapely.MultiLineString(loops).segmentize(1))
    return shapely.hausdorff_distance(*boundaries)
