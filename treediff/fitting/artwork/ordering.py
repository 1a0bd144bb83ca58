"""The stacking order of elements, from the occlusion cues along their boundaries."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import Boundary, Points
from treediff.fitting.artwork.elements import Element
from treediff.fitting.artwork.paints import TRANSPARENT, is_opaque
from treediff.geometry import Paint

# The weights of the cues that an element is above its neighbor.
_REQUIRED = 1e6
_ENCLOSED = 3.0  # the neighbor surrounds it, and would otherwise need a hole
_CONTINUOUS = 1.0  # its edge runs smoothly through a junction, where the neighbor's edge ends
_DIVIDING = 0.8  # it lies between two neighbors of one paint
_CONVEX = 0.25  # for each radian that the shared edge turns toward it
_SMALLER = 0.15  # for each factor of e in area
_SAME_PAINTS = 0.5  # other elements of the same two paints are stacked that way
_CERTAIN = 3.0  # evidence beyond which the opposite order is not tried
_MIN_RUN_LENGTH = 3  # points


@dataclass(frozen=True, eq=False)
class Stacking:
    """The evidence for an order of elements."""

    ground_paint: Paint  # what lies beneath everything: transparency, a color or a gradient
    is_ground: NDArray[np.bool_]  # [n]: the elements that are only that paint showing through
    paint_indices: NDArray[np.intp]  # [n]: equal for elements of equal paint
    areas: NDArray[np.int_]  # [n], px
    preferences: NDArray[np.float64]  # [n, n], antisymmetric: positive if i is above j

    def list_layers(self) -> list[tuple[int, ...]]:
        """The elements of each layer, from the bottom up. A layer has one paint."""
        is_above = _resolve_preferences(self.preferences)
        layers, is_pending = [], ~self.is_ground
        while is_pending.any():
            is_ready = is_pending & ~is_above[:, is_pending].any(1)
            # A paint waits while some of its elements are blocked, so that they share one layer.
            is_blocked = np.isin(self.paint_indices, self.paint_indices[is_pending & ~is_ready])
            first = np.lexsort((-self.areas, is_blocked, ~is_ready))[0]
            layer = np.flatnonzero(is_ready & (self.paint_indices == self.paint_indices[first]))
            layers.append(tuple(layer[np.argsort(-self.areas[layer], kind="stable")].tolist()))
            is_pending[layer] = False
        return layers

    def list_uncertain_pairs(self) -> list[tuple[int, int]]:
        """The pairs of adjacent paints, upper first, from the one with the weakest evidence."""
        evidence: dict[tuple[int, int], float] = {}
        for upper, lower in np.argwhere(self.preferences > 0):
            pair = int(self.paint_indices[upper]), int(self.paint_indices[lower])
            evidence[pair] = max(evidence.get(pair, 0), self.preferences[upper, lower])
        return sorted((p for p in evidence if evidence[p] < _CERTAIN), key=evidence.__getitem__)

    def swap_paints(self, upper: int, lower: int) -> "Stacking":
        """The stacking in which no element of the paint `upper` is above one of `lower`."""
        is_swapped = np.outer(self.paint_indices == upper, self.paint_indices == lower)
        change = is_swapped * (self.preferences > 0) * (self.preferences + _CERTAIN)
        return replace(self, preferences=self.preferences - change + change.T)


def rank_ground_paints(elements: list[Element], corner_elements: NDArray[np.intp]) -> list[Paint]:
    """The paints that may be the ground, by their share of the page's edge and of its corners."""
    bases = [element for element in elements if not element.is_overlay]
    if not all(is_opaque(element.paint) for element in bases):
        return [TRANSPARENT]
    lengths = np.array([sum((b.neighbors < 0).sum() for b in e.boundaries) for e in bases])
    shares = lengths / lengths.sum() + 0.2 * np.bincount(corner_elements, minlength=len(bases))
    scores: dict[Paint, float] = {}
    for index in np.flatnonzero(shares):
        scores[bases[index].paint] = scores.get(bases[index].paint, 0) + shares[index]
    ranked = sorted(scores, key=lambda paint: -scores[paint])
    corner_count = sum(bases[index].paint == ranked[0] for index in corner_elements)
    return ranked[:1] if corner_count == 4 else ranked


def infer_stacking(
    elements: list[Element], bases: NDArray[np.intp], ground_paint: Paint
) -> Stacking:
    is_ground = np.array(
        [
            element.paint == ground_paint
            and (
                ground_paint == TRANSPARENT
                or any(b.neighbors.min() < 0 for b in element.boundaries)
            )
            for element in elements
        ]
    )
    paints = list(dict.fromkeys(element.paint for element in elements))
    paint_indices = np.array([paints.index(element.paint) for element in elements])
    preferences = _compute_preferences(elements, bases, is_ground, paint_indices)
    areas = np.array([element.area for element in elements])
    return Stacking(ground_paint, is_ground, paint_indices, areas, preferences)


def _compute_preferences(
    elements: list[Element],
    bases: NDArray[np.intp],
    is_ground: NDArray[np.bool_],
    paint_indices: NDArray[np.intp],
) -> NDArray[np.float64]:
    """float64[n, n], antisymmetric: the evidence that element i is above element j."""
    votes = np.zeros((len(elements) + 1,) * 2)  # the last row and column are the off-page area
    is_adjacent = np.zeros(votes.shape, bool)
    surroundings = np.full(len(elements), -1)  # the only neighbor of an element, if it has one
    for index, element in enumerate(elements):
        for outer in element.boundaries:
            neighbors = np.unique(bases[outer.neighbors])
            surroundings[index] = neighbors[0] if len(neighbors) == 1 else -1
            for boundary in (outer, *outer.holes):
                is_adjacent[index, bases[boundary.neighbors]] = True
                _vote_along_boundary(boundary, bases[boundary.neighbors], votes[index])
            # Long contacts with two pieces of one paint suggest one shape that passes beneath.
            lengths = np.bincount(bases[outer.neighbors[outer.neighbors >= 0]])
            pieces = np.flatnonzero(lengths > len(outer.points) / 8)
            piece_counts = np.bincount(paint_indices[pieces])
            votes[index, pieces[piece_counts[paint_indices[pieces]] > 1]] += _DIVIDING
            for hole in outer.holes:
                inner = np.setdiff1d(bases[hole.neighbors], neighbors)
                if element.is_outline:
                    votes[index, inner] += 3 * _ENCLOSED
                else:
                    votes[inner, index] += _ENCLOSED / np.sqrt(max(len(inner), 1))
    votes, is_adjacent = votes[:-1, :-1], is_adjacent[:-1, :-1]
    holes = set()  # an island in a hole is a shape again, so outer elements are decided first
    widths = [np.ptp(element.boundaries[0].points.real) for element in elements]
    for index in sorted(np.flatnonzero(surroundings >= 0).tolist(), key=lambda i: -widths[i]):
        parent = surroundings[index]
        outside = surroundings[parent]
        if (
            parent not in holes
            and _is_hole(elements[index], elements[parent])
            and paint_indices[index]
            in (
                paint_indices[outside] if outside >= 0 else -1,
                *paint_indices[is_ground & is_adjacent[parent]],
            )
        ):
            votes[parent, index] += 3 * _ENCLOSED
            holes.add(index)
    log_areas = np.log([element.area for element in elements])
    is_adjacent = (is_adjacent | is_adjacent.T) & ~is_ground & ~is_ground[:, None]
    preferences = is_adjacent * (votes - votes.T + _SMALLER * (log_areas - log_areas[:, None]))
    one_hot = np.eye(paint_indices.max() + 1)[paint_indices]
    by_paint = np.tanh(one_hot.T @ preferences @ one_hot / 3)[np.ix_(paint_indices, paint_indices)]
    preferences += is_adjacent * _SAME_PAINTS * by_paint
    # A translucent element hides nothing, so it continues beneath its opaque neighbors.
    is_solid = np.array([is_opaque(element.paint) for element in elements])
    is_overlay = np.array([element.is_overlay for element in elements])
    required = 1.0 * (is_adjacent & is_solid[:, None] & ~is_solid & ~is_overlay)
    for index in np.flatnonzero(is_overlay).tolist():
        required[index, :index] = [
            4 * (e.members & elements[index].members).any() for e in elements[:index]
        ]
    return preferences + _REQUIRED * (required - required.T)


def _is_hole(inner: Element, outer: Element) -> bool:
    """Whether `inner` is better seen as an opening in `outer`, which is so if `outer` is thin."""

    return outer.thickness < 1.5 * inner.thickness


def _vote_along_boundary(
    boundary: Boundary, neighbors: NDArray[np.intp], votes: NDArray[np.float64]
) -> None:
    """Add to `votes[j]` the evidence that the owner of `boundary` is above its neighbor j."""
    starts = np.flatnonzero(neighbors != np.roll(neighbors, 1))
    if not len(starts):
        return
    runs = np.split(np.roll(boundary.points, -starts[0]), starts[1:] - starts[0])
    long_runs = [index for index, run in enumerate(runs) if len(run) >= _MIN_RUN_LENGTH]
    directions = {index: _list_directions(runs[index]) for index in long_runs}
    for previous, index in zip(np.roll(long_runs, 1).tolist(), long_runs, strict=True):
        turn = np.angle(directions[index][1:] * directions[index][:-1].conj()).sum()
        votes[neighbors[starts[index]]] += _CONVEX * np.clip(turn, -np.pi, np.pi) / 2
        bend = np.angle(directions[index][0] * directions[previous][-1].conj())
        # The short runs between the two are the ends of thin lines.
        passed = np.roll(neighbors[starts], -previous)[: (index - previous - 1) % len(runs) + 2]
        if len(passed := np.unique(passed)) > 1:
            votes[passed] += _CONTINUOUS * np.exp(-((bend / 0.45) ** 2))


def _list_directions(points: Points) -> Points:
    """Chords of about 5 px along `points`, without the rounded points at its ends."""
    inner = points[1:-1] if len(points) > 5 else points
    return np.diff(inner[np.linspace(0, len(inner) - 1, len(inner) // 5 + 2).astype(int)])


def _resolve_preferences(preferences: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A transitive order that takes the strongest preferences first, and skips any in a cycle."""
    is_above = np.eye(len(preferences), dtype=bool)
    uppers, lowers = np.nonzero(preferences > 0)
    for index in np.argsort(-preferences[uppers, lowers], kind="stable"):
        upper, lower = uppers[index], lowers[index]
        if not (is_above[lower, upper] or is_above[upper, lower]):
            is_above[is_above[:, upper]] |= is_above[lower]
    return is_above & ~np.eye(len(preferences), dtype=bool)
