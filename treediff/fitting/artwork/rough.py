"""A small program that only suggests an image that is not flat artwork."""

import cv2
import numpy as np

from treediff.fitting.artwork.paints import (
    find_nearest_colors,
    is_opaque,
    quantize_colors,
    to_color,
)
from treediff.fitting.artwork.quality import Pixels, dilate_mask
from treediff.geometry import Fill, Polygon, Scene

_WORKING_SIDE = 96  # px
_COLOR_COUNT = 6
_MAX_POLYGON_COUNT = 24
_MAX_VERTEX_COUNT = 16


def fit_rough_scene(pixels: Pixels) -> Scene:
    """The largest patches of a few colors as polygons, each above the larger ones."""
    height, width = pixels.shape[:2]
    scale = min(_WORKING_SIDE / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    stride = max(int(0.25 / scale), 1)
    sampled = cv2.resize(pixels[::stride, ::stride], size, interpolation=cv2.INTER_AREA)
    reduced = cv2.GaussianBlur(sampled, (0, 0), 1)
    centers = quantize_colors(reduced.reshape(-1, 4).astype(np.float32), 4, _COLOR_COUNT)
    labels = find_nearest_colors(reduced, centers)
    colors, dominant = list(map(to_color, centers)), np.bincount(labels.ravel()).argmax()
    background = colors[dominant] if all(map(is_opaque, colors)) else None
    patches = [
        (cv2.contourArea(chain), color, chain)
        for label, color in enumerate(colors)
        if color.alpha >= 128
        for chain in cv2.findContours(
            dilate_mask(labels == label, 2).view(np.uint8),
            cv2.RETR_EXTERNAL,
            cv2.CHAIN_APPROX_SIMPLE,
        )[0]
    ]
    patches.sort(key=lambda patch: -patch[0])
    # Contours run through pixel centers, and are stretched to reach the page's edges.
    stretch = np.array([width, height]) / np.maximum(np.array(size) - 1, 1)
    layers: list[Fill] = []
    for _, color, chain in patches[:_MAX_POLYGON_COUNT]:
        epsilon = 1.0
        while len(vertices := cv2.approxPolyDP(chain, epsilon, True)[:, 0]) > _MAX_VERTEX_COUNT:
            epsilon *= 1.3
        if len(vertices) >= 3:
            points = tuple((x, y) for x, y in np.rint(vertices * stretch).tolist())
            layers.append(Fill(color, Polygon(points)))
    return Scene(
        width, height, "px", tuple(layers), background or (None if layers else colors[dominant])
    )
