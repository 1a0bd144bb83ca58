"""Unmixing: each edge pixel as a weighted sum of the paints of up to three nearby regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.paints import Colors, evaluate_palette
from treediff.fitting.artwork.palette import UNLABELED
from treediff.fitting.artwork.quality import Pixels, Quality
from treediff.geometry import Paint

_CANDIDATE_COUNT = 4
_CHUNK_SIZE = 1 << 16  # pixels
_DISTANCE_PENALTY = 1.0  # levels for each px between a pixel and a candidate's region
_TRIPLE_PENALTY = 4.0  # levels
# Lossy formats keep luma and blur chroma. The rows give luma, two chroma axes and alpha.
_LOSSY_METRIC = np.array(
    [[0.52, 1.02, 0.2, 0], [-0.1, -0.2, 0.3, 0], [0.3, -0.25, -0.05, 0], [0, 0, 0, 1]], np.float32
)


@dataclass(frozen=True, eq=False)
class Mixtures:
    rows: NDArray[np.intp]  # [n]
    columns: NDArray[np.intp]  # [n]
    labels: NDArray[np.int16]  # [n, 4]: nearby labels, nearest first, padded with UNLABELED
    weights: NDArray[np.float32]  # [n, 4]: the fraction of the pixel that each label covers
    residuals: NDArray[np.float32]  # [n]: levels, in the metric of `get_metric`
    predictions: Colors  # [n, 4]

    def create_index_map(self, shape: tuple[int, ...]) -> NDArray[np.int32]:
        """int32[height, width]: the index of each pixel among these, or -1."""
        indices = np.full(shape, -1, np.int32)
        indices[self.rows, self.columns] = np.arange(len(self.rows))
        return indices

    def get_dominant_labels(self) -> NDArray[np.int16]:
        return np.take_along_axis(self.labels, self.weights.argmax(1)[:, None], 1)[:, 0]


def get_metric(quality: Quality) -> NDArray[np.float32]:
    """float32[4, 4]: multiplying colors by it makes Euclidean distance weigh channels by trust."""
    return _LOSSY_METRIC.T if quality.noise else np.eye(4, dtype=np.float32)


def unmix_pixels(
    pixels: Pixels,
    mask: NDArray[np.bool_],
    labels: NDArray[np.int16],
    paints: Sequence[Paint],
    quality: Quality,
    radius: int,
    outside_label: int = UNLABELED,
) -> Mixtures:
    """Explain each pixel in `mask` by the `labels` within `radius` px, which index `paints`.

    The page is taken to be surrounded by `outside_label`.
    """
    rows, columns = np.nonzero(mask)
    padded = np.pad(labels, radius, constant_values=outside_label)
    offsets, metric = _list_offsets(radius), get_metric(quality)
    flat_offsets = (offsets.imag * padded.shape[1] + offsets.real).astype(np.intp)
    chunks = []
    for start in range(0, max(len(rows), 1), _CHUNK_SIZE):
        y, x = rows[start : start + _CHUNK_SIZE], columns[start : start + _CHUNK_SIZE]
        centers = (y + radius) * padded.shape[1] + x + radius
        candidates, nearest = _find_candidates(padded.ravel()[centers[:, None] + flat_offsets])
        colors = evaluate_palette(paints, candidates, x + 0.5 + 1j * (y + 0.5))
        penalties = np.where(candidates >= 0, _DISTANCE_PENALTY * abs(offsets)[nearest], np.inf)
        observed = pixels[y, x].astype(np.float32)
        differences = ((colors - observed[:, None]).reshape(-1, 4) @ metric).reshape(colors.shape)
        weights, residuals = _solve_weights(differences, penalties, _TRIPLE_PENALTY + quality.noise)
        chunks.append((candidates, weights, residuals, np.einsum("nk,nkc->nc", weights, colors)))
    return Mixtures(
        rows, columns, *(np.concatenate(arrays) for arrays in zip(*chunks, strict=True))
    )


def _list_offsets(radius: int) -> NDArray[np.complex128]:
    """The offsets to search, nearest first: all within 2 px, then along eight directions."""
    steps = range(-radius, radius + 1)
    offsets = [
        complex(x, y)
        for x in steps
        for y in steps
        if max(abs(x), abs(y)) <= 2
        or ((x * y == 0 or abs(x) == abs(y)) and abs(x + 1j * y) <= radius + 1)
    ]
    return np.array(sorted(offsets, key=abs))


def _find_candidates(windows: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.intp]]:
    """The first distinct labels in each row of `windows`, and the column where each first is."""
    candidates = np.full((len(windows), _CANDIDATE_COUNT), UNLABELED, np.int16)
    columns, rows = np.zeros(candidates.shape, np.intp), np.arange(len(windows))
    is_remaining = windows >= 0
    for slot in range(_CANDIDATE_COUNT):
        is_active = is_remaining.any(1)
        rows, windows, is_remaining = rows[is_active], windows[is_active], is_remaining[is_active]
        columns[rows, slot] = first = is_remaining.argmax(1)
        candidates[rows, slot] = labels = windows[np.arange(len(rows)), first]
        is_remaining &= windows != labels[:, None]
    return candidates, columns


def _dot(a: Colors, b: Colors) -> NDArray[np.float32]:
    return np.einsum("nc,nc->n", a, b)


def _solve_weights(
    differences: Colors, penalties: NDArray[np.float64], triple_penalty: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The convex weights of at most three candidates, and the residual that they leave.

    `differences` is [n, 4, 4]: each candidate's color minus the pixel's. `penalties` is [n, 4],
    and infinite for an absent candidate.
    """
    weights = np.zeros(penalties.shape, np.float32)
    weights[:, 0] = 1
    residuals = np.sqrt(_dot(differences[:, 0], differences[:, 0]))
    residuals[np.isinf(penalties[:, 0])] = np.inf
    costs = np.full(len(weights), np.inf)
    slots = range(_CANDIDATE_COUNT)
    for subset in (*combinations(slots, 2), *combinations(slots, 3)):
        penalty = penalties[:, subset[-2]] + penalties[:, subset[-1]]
        penalty += triple_penalty * (len(subset) == 3)
        if not (rows := np.flatnonzero(penalty < costs)).size:
            continue
        origin = differences[rows, subset[0]]
        u, v = differences[rows, subset[1]] - origin, differences[rows, subset[-1]] - origin
        uu, uo = _dot(u, u) + 1e-6, -_dot(u, origin)
        if len(subset) == 2:
            s, t = np.clip(uo / uu, 0, 1), np.zeros_like(uu)
        else:
            uv, vv, vo = _dot(u, v), _dot(v, v), -_dot(v, origin)
            determinant = np.maximum(uu * vv - uv**2, 1e-4 * uu * vv + 1e-6)
            s = np.clip((uo * vv - vo * uv) / determinant, 0, 1)
            t = np.clip((vo * uu - uo * uv) / determinant, 0, 1 - s)
        error = origin + s[:, None] * u + t[:, None] * v
        residual = np.sqrt(_dot(error, error))
        is_better = residual + penalty[rows] < costs[rows]
        rows = rows[is_better]
        residuals[rows], costs[rows] = residual[is_better], residual[is_better] + penalty[rows]
        weights[rows] = 0
        for slot, weight in zip(subset, (1 - s - t, s, t), strict=False):
            weights[rows, slot] = weight[is_better]
    return weights, residuals
