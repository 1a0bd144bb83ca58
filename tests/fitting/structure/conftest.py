import cv2
import numpy as np
import pytest

from treediff.geometry import Color, Fill, Placement, Scene
from treediff.languages.design.parser import parse_design
from treediff.pictures.contours import measure_edges
from treediff.pictures.measurement import Measurement
from treediff.rendering.scene_raster import rasterize_scene

PIXELS_PER_MM = 300 / 25.4


def _measure_coverage(coverage, **fields):
    edges = measure_edges(coverage)
    return Measurement(
        kind="solid",
        size=coverage.shape[::-1],
        contours=edges.contours,
        edge_noise=edges.noise,
        blur=edges.blur,
        **fields,
    )


@pytest.fixture
def parse_shape():
    return lambda text: parse_design(f"(Design 1 1 px (Fill #000000 {text}))").layers[0].shape


@pytest.fixture
def scan_shape(parse_shape):
    """Measures a blurred, noisy 300 dpi scan of a shape in mm, centered on an 80 mm page."""

    def scan(text, angle=2.3, **fields):
        side = round(80 * PIXELS_PER_MM)
        side_mm = side / PIXELS_PER_MM
        layers = (Fill(Color(0, 0, 0), parse_shape(text)),)
        scene = Scene(side_mm, side_mm, "mm", layers, None, Placement(40.2, 39.7, angle))
        coverage = rasterize_scene(scene, side, side)[..., 3].astype(np.float32)
        coverage = cv2.GaussianBlur(coverage, (0, 0), 0.9)
        coverage += np.random.default_rng(0).normal(0, 3, coverage.shape)
        pixels = coverage.round().clip(0, 255).astype(np.uint8)
        return _measure_coverage(pixels, mm_per_pixel=1 / PIXELS_PER_MM, **fields)

    return scan


@pytest.fixture
def draw_shape(parse_shape):
    """Measures a clean 256 px rendering of a shape."""

    def draw(text):
        scene = Scene(256, 256, "px", (Fill(Color(0, 0, 0), parse_shape(text)),))
        coverage = rasterize_scene(scene, 256, 256)[..., 3].copy()
        return _measure_coverage(coverage, is_digital=True, tolerance=0.5)

    return draw
