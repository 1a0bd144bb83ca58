"""Pixel values of rasterized scenes."""

import math

import numpy as np
import pytest

from treediff.languages.design.parser import parse_design
from treediff.rendering.scene_raster import rasterize_scene


def test_coverage_is_the_area_in_each_pixel():
    scene = parse_design("(Design 4 2 px (Fill #ff0000 (Rect 0.5 0.25 3.5 2.5)))")
    image = rasterize_scene(scene, 4, 2)
    assert image[..., 3].tolist() == [[255, 255, 64, 0], [128, 128, 32, 0]]
    assert image[1, 2, :3].tolist() == [255, 0, 0]


def test_image_of_several_bands_has_the_exact_area():
    scene = parse_design(
        "(Design 10 10 mm (Place 5 5 30) (Fill #000000 (Stroke 2 (Circle 3 0 0))))"
    )
    alpha = rasterize_scene(scene, 1000, 1500)[..., 3] / 255
    assert alpha.mean() * 100 == pytest.approx(12 * math.pi, rel=1e-4)
    assert np.argwhere(alpha).mean(0) == pytest.approx([749.5, 499.5], abs=0.1)


def test_layers_composite_over_the_background():
    scene = parse_design(
        "(Design 2 1 px (Background #0000ff) (Fill (Linear 0 0 2 0 #000000 #c80000) (Rect 1 0 2 2))"
        " (Fill #00ff0080 (Rect 2 0 2 2)))"
    )
    assert rasterize_scene(scene, 2, 1).tolist() == [[[50, 0, 0, 255], [75, 128, 0, 255]]]
