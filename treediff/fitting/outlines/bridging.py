"""Crossing a hidden stretch of a contour with few lines that stay in the allowed region."""

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import Chain, Node
from treediff.fitting.outlines.projection import project_points
from treediff.fitting.outlines.target import PROBE_SPACING, Target
from treediff.geometry.outline import ComplexArray

_OFFSETS = np.array([0, 4, -4, 16, -16])  # px along the normal, at which vertices are tried
_MAX_CANDIDATE_COUNT = 24
_COARSE_PARAMETERS = np.linspace(0, 1, 14)[1:]


def _test_probes(
    target: Target, indices: NDArray[np.int64], probes: ComplexArray
) -> NDArray[np.bool_]:
    """Whether each probe is allowed, on the contour at `indices`, or at one of its ends."""
    is_valid = target.test_hidden_points(probes)
    if not is_valid.all():
        rejected, ends = probes[~is_valid], target.samples.points[indices[[0, -1]]]
        distances = abs(project_points(target.polyline[indices], rejected)[2])
        is_at_end = abs(rejected[:, None] - ends).min(axis=1) <= target.tolerance
        is_valid[~is_valid] = is_at_end | (distances <= 0.4 * target.tolerance)
    return is_valid


def _test_line(
    target: Target, indices: NDArray[np.int64], span: slice, start: complex, end: complex
) -> bool:
    """Whether the line from `start` to `end` can replace the samples at `indices[span]`."""
    probes = np.linspace(start, end, int(2 * abs(end - start) / PROBE_SPACING) + 2)
    return target.test_winding(probes, indices[span]) and bool(
        _test_probes(target, indices, probes).all()
    )


def _find_next_vertex(
    target: Target, indices: NDArray[np.int64], position: int, start: complex
) -> tuple[int, complex]:
    """The farthest position in `indices` with a vertex near it that a line from `start` reaches."""
    points, last = target.samples.points[indices], len(indices) - 1
    if _test_line(target, indices, slice(position, None), start, points[last]):
        return last, points[last]
    steps = np.geomspace(1, max(last - position - 1, 1), _MAX_CANDIDATE_COUNT)
    positions = np.unique(np.minimum(position + steps.round().astype(int), last - 1))[::-1]
    tangents = points[positions + 1] - points[positions - 1]
    vertices = (points[positions, None] + np.outer(1j * np.sign(tangents), _OFFSETS)).ravel()
    probes = start + np.outer(vertices - start, _COARSE_PARAMETERS)
    is_promising = _test_probes(target, indices, probes.ravel()).reshape(probes.shape).all(axis=1)
    for candidate in np.flatnonzero(is_promising):
        vertex, next_position = vertices[candidate], int(positions[candidate // len(_OFFSETS)])
        # The contour must be reachable again from a vertex that is off it.
        if (
            next_position > position
            and _test_line(target, indices, slice(position, next_position + 1), start, vertex)
            and _test_line(
                target,
                indices,
                slice(next_position, next_position + 2),
                vertex,
                points[next_position + 1],
            )
        ):
            return next_position, vertex
    return position + 1, points[position + 1]


def bridge_samples(target: Target, indices: NDArray[np.int64]) -> Chain:
    """Lines from the sample at `indices[0]` to that at `indices[-1]`, without the last node."""
    chain, position, point = [], 0, target.samples.points[indices[0]]
    while position < len(indices) - 1:
        chain.append(Node(complex(point), sample_index=int(indices[position])))
        position, point = _find_next_vertex(target, indices, position, point)
    return chain
