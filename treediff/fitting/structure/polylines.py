"""Measurements of polylines, and nearest-point queries. Points are complex numbers."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.samples import to_coordinates
from treediff.geometry import Edge
from treediff.geometry.outline import ComplexArray

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

_MAX_EDGE_SAMPLE_COUNT = 10_000
_FLANN_SINGLE_KD_TREE = 4  # exact and deterministic


def measure_area(loop: ComplexArray) -> float:
    """The signed area: positive if `loop` runs clockwise on screen."""
    offsets = loop - loop[0]
    return float((offsets[:-1].conj() * offsets[1:]).imag.sum() / 2)


def measure_centroid(loop: ComplexArray) -> complex:
    """The centroid of the area inside `loop`."""
    offsets = loop - loop[0]
    weights = (offsets[:-1].conj() * offsets[1:]).imag
    if abs(total := weights.sum()) < 1e-9:
        return complex(loop.mean())
    return complex(loop[0] + weights @ (offsets[:-1] + offsets[1:]) / (3 * total))


def measure_bounds(points: ComplexArray) -> tuple[complex, complex]:
    """The top left and bottom right corners of the bounding box."""
    x, y = points.real, points.imag
    return complex(x.min(), y.min()), complex(x.max(), y.max())


def thin_points(points: ComplexArray, max_count: int) -> ComplexArray:
    return points[:: math.ceil(len(points) / max_count)]


def measure_length(edge: Edge) -> float:
    return float(abs(np.diff(edge.get_points(np.linspace(0, 1, 7)))).sum())


def sample_edges(edges: Sequence[Edge], spacing: float = 1.0) -> ComplexArray:
    """Points about `spacing` apart, from the start of the first edge to the end of the last."""
    lengths = (measure_length(edge) / spacing for edge in edges)
    counts = [min(max(math.ceil(length), 1), _MAX_EDGE_SAMPLE_COUNT) for length in lengths]
    chunks = [edge.get_points(np.arange(n) / n) for edge, n in zip(edges, counts, strict=True)]
    return np.concatenate([*chunks, [edges[-1].end]])


class PointIndex:
    """A k-d tree of points."""

    def __init__(self, points: ComplexArray) -> None:
        self.points = points
        self._columns = to_coordinates(points).astype(np.float32)
        self._tree = cv2.flann.Index(self._columns, {"algorithm": _FLANN_SINGLE_KD_TREE})

    def find_neighbors(self, queries: ComplexArray, count: int) -> IndexArray:
        """intp[n, count]: the indices of the points nearest to each query, nearest first."""
        columns = to_coordinates(queries).astype(np.float32)
        return self._tree.knnSearch(columns, count, params={})[0].astype(np.intp)


class PolylineIndex(PointIndex):
    """A k-d tree of closed, densely sampled polylines."""

    def __init__(self, loops: Sequence[ComplexArray]) -> None:
        super().__init__(np.concatenate(loops))
        self._steps = [
            np.concatenate([np.roll(loop, shift) - loop for loop in loops]) for shift in (-1, 1)
        ]

    def project_points(self, queries: ComplexArray) -> ComplexArray:
        """The point of the polylines that is nearest to each query."""
        indices = self.find_neighbors(queries, 1)[:, 0]
        vertices = self.points[indices]
        offsets = queries - vertices
        forward, backward = (
            step * ((offsets * step.conj()).real / (abs(step) ** 2 + 1e-12)).clip(0, 1)
            for step in (steps[indices] for steps in self._steps)
        )
        is_forward = abs(offsets - forward) < abs(offsets - backward)
        return vertices + np.where(is_forward, forward, backward)

    def measure_distances(self, queries: ComplexArray) -> FloatArray:
        return np.abs(self.project_points(queries) - queries)
