"""Boundaries as sampled loops, and the distances between two sets of them, in page pixels."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Scene, Transform
from treediff.geometry.booleans import flatten_shape, list_rings
from treediff.geometry.outline import ComplexArray
from treediff.geometry.queries import merge_layers
from treediff.threads import map_slices
from treediff.verification.record import MissingFeature

MAX_FEATURE_COUNT = 200  # listed in a verification
_FLATTENING_TOLERANCE = 0.02  # px
_NEIGHBOR_COUNT, _MIN_TURN = 16, 80  # points and degrees, in the search for an opposite edge
_POINTS_PER_SLICE = 32_768
_SINGLE_KD_TREE = {"algorithm": 4}  # FLANN's exact index for few dimensions


def flatten_scene(scene: Scene, page_width: int) -> list[ComplexArray]:
    """The boundary of the scene's material as polygons. Holes run counterclockwise."""
    scale = page_width / scene.width
    to_pixels = Transform(scale=scale) @ scene.placement.to_transform()
    region = flatten_shape(merge_layers(scene), _FLATTENING_TOLERANCE / scale)
    return [to_pixels.map_points(ring) for ring in list_rings(region)]


def sample_ring(ring: ComplexArray, spacing: float = 1.0) -> ComplexArray:
    """Evenly spaced points along the polygon with the vertices `ring`."""
    ring = np.append(ring, ring[0])
    lengths = np.concatenate([[0], np.cumsum(abs(np.diff(ring)))])
    count = max(int(lengths[-1] / spacing), 4)
    return np.interp(np.arange(count) * lengths[-1] / count, lengths, ring)


def compute_loop_area(loop: ComplexArray) -> float:
    """Positive for a loop that is clockwise on screen."""
    return float((loop.conj() * np.roll(loop, -1)).imag.sum() / 2)


class LoopIndex:
    """Finds the nearest point of a set of densely sampled loops."""

    def __init__(self, loops: Sequence[ComplexArray]) -> None:
        self.points = np.concatenate(loops)
        self.loop_indices = np.repeat(np.arange(len(loops)), [len(loop) for loop in loops])
        self._neighbors = [np.concatenate([np.roll(x, shift) for x in loops]) for shift in (-1, 1)]
        self._coordinates = _to_coordinates(self.points)  # FLANN does not copy them
        self._tree: Any = cv2.flann.Index(self._coordinates, _SINGLE_KD_TREE)  # type: ignore[arg-type]

    def query_points(self, points: ComplexArray) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distance from each of `points` to the loops, and the index of the nearest loop."""
        parts = map_slices(lambda p: self._query_slice(points[p]), len(points), _POINTS_PER_SLICE)
        distances, loop_indices = map(np.concatenate, zip(*parts, strict=True))
        return distances, loop_indices

    def _query_slice(self, points: ComplexArray) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        nearest = self._tree.knnSearch(_to_coordinates(points), 1, params={})[0][:, 0]
        offsets, distances = points - self.points[nearest], np.full(len(points), np.inf)
        for neighbors in self._neighbors:
            chords = neighbors[nearest] - self.points[nearest]
            fractions = (offsets * chords.conj()).real / np.maximum(abs(chords) ** 2, 1e-12)
            distances = np.minimum(distances, abs(offsets - fractions.clip(0, 1) * chords))
        return distances, self.loop_indices[nearest]

    def find_thin_points(self, indices: NDArray[np.int64], width: float) -> NDArray[np.bool_]:
        """Whether each of `points[indices]` is within `width` of an edge that turns against it."""
        count = min(_NEIGHBOR_COUNT, len(self.points))
        neighbors = self._tree.knnSearch(self._coordinates[indices], count, params={})[0]
        tangents = self._neighbors[0] - self._neighbors[1]
        own_tangents = tangents[indices, None]
        turns = abs(np.angle(tangents[neighbors] * own_tangents.conj(), deg=True))
        distances = abs(self.points[neighbors] - self.points[indices, None])
        return np.asarray(((turns > _MIN_TURN) & (distances < np.hypot(width, 0.5))).any(1))


def _to_coordinates(points: ComplexArray) -> NDArray[np.float32]:
    return points.astype(np.complex64).view(np.float32).reshape(-1, 2)


def create_feature(kind: str, points: ComplexArray) -> MissingFeature:
    """The feature whose box surrounds `points`."""
    box = points.real.min(), points.imag.min(), np.ptp(points.real), np.ptp(points.imag)
    return MissingFeature(kind, *(round(float(value), 1) for value in box))


def split_runs(
    points: ComplexArray, is_selected: NDArray[np.bool_], max_gap: int
) -> list[ComplexArray]:
    """The runs of selected points, joined across gaps of at most `max_gap` points."""
    indices = np.flatnonzero(is_selected)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > max_gap) + 1)
    return [points[run] for run in runs if len(run)]
