"""From regions to the contours of each layer, in the order that gives the shortest program."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import trace_boundaries
from treediff.fitting.artwork.completion import complete_layer
from treediff.fitting.artwork.elements import Element, find_elements, mark_outlines
from treediff.fitting.artwork.loops import Loop
from treediff.fitting.artwork.occlusion import (
    Occlusion,
    count_windings,
    subdivide_polyline,
    to_xy,
)
from treediff.fitting.artwork.ordering import Stacking, infer_stacking, rank_ground_paints
from treediff.fitting.artwork.paints import TRANSPARENT, is_opaque
from treediff.fitting.artwork.regions import OFF_PAGE, RegionMap
from treediff.fitting.outlines import fit_outline
from treediff.geometry import Color, LinearGradient, Paint
from treediff.languages.design.expressions import count_numbers
from treediff.pictures.measurement import Contour

_SEARCH_BUDGET = 12  # outlines that the search for an order may complete and fit
_MAX_GROUND_COUNT = 3
_MIN_SAVING = 3  # numbers, for which the occlusion cues are overruled


class Layer(NamedTuple):
    paint: Paint
    contours: tuple[Contour, ...]


class _LayerPlan(NamedTuple):
    elements: tuple[int, ...]
    upper_neighbors: tuple[int, ...]  # the adjacent elements that hide it


def trace_layers(
    region_map: RegionMap, tolerance: float, stopped: Callable[[], bool] = bool
) -> tuple[Color | None, list[Layer]]:
    """The background, and the layers above it. `tolerance` is the edge error in px."""
    tracer = _LayerTracer(region_map, tolerance, stopped)
    stacking = tracer.search_stacking()
    layers = [Layer(paint, _list_contours(loops)) for paint, loops in tracer.draw_layers(stacking)]
    ground = stacking.ground_paint
    if isinstance(ground, LinearGradient):
        height, width = region_map.labels.shape
        page = subdivide_polyline(np.array([0, width, width + 1j * height, 1j * height, 0]))[:-1]
        return None, [Layer(ground, (Contour(to_xy(page)),)), *layers]
    return None if ground == TRANSPARENT else ground, layers


class _LayerTracer:
    def __init__(
        self, region_map: RegionMap, tolerance: float, stopped: Callable[[], bool]
    ) -> None:
        self.region_map, self.tolerance, self.stopped = region_map, tolerance, stopped
        elements, self.bases = find_elements(region_map)
        self.elements = mark_outlines(elements, self.bases, max(region_map.labels.shape), tolerance)
        self.contact_lengths = np.array([self._measure_contacts(e) for e in self.elements])
        self._lengths: dict[_LayerPlan, int] = {}
        # Loops stay valid while the regions that they were allowed to extend under stay covered.
        self._loops: dict[_LayerPlan, tuple[NDArray[np.bool_], list[Loop]]] = {}

    def search_stacking(self) -> Stacking:
        """Start from the occlusion cues, and keep each doubtful change that saves numbers."""
        corner_elements = self.bases[self.region_map.labels[[0, 0, -1, -1], [0, -1, 0, -1]]]
        first, *others = rank_ground_paints(self.elements, corner_elements)[:_MAX_GROUND_COUNT]
        best, budget = infer_stacking(self.elements, self.bases, first), _SEARCH_BUDGET

        def try_stacking(trial: Stacking) -> None:
            nonlocal best, budget
            current, proposed = self._plan_layers(best), self._plan_layers(trial)
            removed = {plan: covered for plan, covered in current.items() if plan not in proposed}
            added = {plan: covered for plan, covered in proposed.items() if plan not in current}
            cost = sum(
                len(plan.elements) for plan in (*removed, *added) if plan not in self._lengths
            )
            if cost <= budget:
                budget -= cost
                old_length, new_length = (
                    sum(self._count_numbers(*item) for item in plans.items())
                    for plans in (removed, added)
                )
                best = trial if new_length <= old_length - _MIN_SAVING else best

        if len(self.elements) > 3 * _SEARCH_BUDGET:
            return best
        for paint in others:
            if isinstance(paint, Color) and not self.stopped():
                try_stacking(infer_stacking(self.elements, self.bases, paint))
        for pair in best.list_uncertain_pairs():
            if not self.stopped():
                try_stacking(best.swap_paints(*pair))
        return best

    def draw_layers(self, stacking: Stacking) -> list[tuple[Paint, list[Loop]]]:
        drawn: list[tuple[Paint, list[Loop]]] = []
        for plan, is_upper in self._plan_layers(stacking).items():
            indices = tuple(
                index
                for index in plan.elements
                if not self._is_already_drawn(index, is_upper, drawn, stacking.ground_paint)
            )
            if indices:
                loops = self._complete_layer(plan._replace(elements=indices), is_upper)
                drawn.append((self.elements[indices[0]].paint, loops))
        return drawn

    def _measure_contacts(self, element: Element) -> NDArray[np.intp]:
        """The number of boundary points shared with each element, and last with the page's edge."""
        neighbors = np.concatenate([b.neighbors for b in element.list_loops()])
        return np.bincount(
            self.bases[neighbors] % (len(self.elements) + 1), minlength=len(self.elements) + 1
        )

    def _plan_layers(self, stacking: Stacking) -> dict[_LayerPlan, NDArray[np.bool_]]:
        """Each layer from the bottom up, with a mask of the elements that hide it."""
        plans, is_upper = [], np.zeros(len(self.elements) + 1, bool)
        for indices in reversed(stacking.list_layers()):
            is_adjacent = self.contact_lengths[list(indices)].any(0)
            plan = _LayerPlan(indices, tuple(np.flatnonzero(is_adjacent & is_upper).tolist()))
            plans.append((plan, is_upper.copy()))
            is_upper[list(indices)] = is_opaque(self.elements[indices[0]].paint)
        return dict(reversed(plans))

    def _count_numbers(self, plan: _LayerPlan, is_upper: NDArray[np.bool_]) -> int:
        if plan not in self._lengths:
            self._lengths[plan] = sum(
                count_numbers(fit_outline(to_xy(part.points), self.tolerance))
                for loop in self._complete_layer(plan, is_upper)
                for part in (loop, *loop.holes)
            )
        return self._lengths[plan]

    def _complete_layer(self, plan: _LayerPlan, is_upper: NDArray[np.bool_]) -> list[Loop]:
        if plan in self._loops and not (self._loops[plan][0] & ~is_upper).any():
            return self._loops[plan][1]
        absorbed = self._list_absorbed(plan, is_upper)
        own = np.any([self.elements[index].members for index in (*plan.elements, *absorbed)], 0)
        if absorbed:
            boundaries = trace_boundaries(self.region_map, own)
        else:
            boundaries = [b for index in plan.elements for b in self.elements[index].boundaries]
        occlusion = Occlusion(self.region_map, own, is_upper[self.bases] & ~own, self.tolerance)
        self._loops[plan] = is_upper, complete_layer(boundaries, occlusion, self.stopped)
        return self._loops[plan][1]

    def _list_absorbed(self, plan: _LayerPlan, is_upper: NDArray[np.bool_]) -> list[int]:
        """The upper elements that lie between pieces of the layer, and wholly upon it."""
        absorbed = []
        for index in plan.upper_neighbors:
            contacts = self.contact_lengths[index]
            own_contacts = contacts[list(plan.elements)]
            exposed = contacts[:OFF_PAGE][~is_upper[:OFF_PAGE]].sum() - own_contacts.sum()
            outer = np.concatenate([b.neighbors for b in self.elements[index].boundaries])
            piece_count = np.isin(plan.elements, self.bases[outer]).sum()
            if (
                piece_count >= 2
                and not exposed
                and own_contacts.sum() > 0.6 * contacts[:OFF_PAGE].sum()
            ):
                absorbed.append(index)
        return absorbed

    def _is_already_drawn(
        self,
        index: int,
        is_upper: NDArray[np.bool_],
        drawn: list[tuple[Paint, list[Loop]]],
        ground_paint: Paint,
    ) -> bool:
        """Whether the element is an opening in upper layers, through which its paint is seen."""
        element = self.elements[index]
        if not is_opaque(element.paint) or self.contact_lengths[index][~is_upper].any():
            return False
        outlines = [b.points[:: len(b.points) // 60 + 1] for b in element.list_loops()]
        points = np.concatenate([*outlines, self.region_map.probes[element.members[:-1]]])
        for paint, loops in reversed(drawn):
            is_painted = np.zeros(len(points), bool)
            for loop in loops:
                is_painted |= sum(count_windings(p.points, points) for p in (loop, *loop.holes)) > 0
            if is_painted.any() and paint != element.paint:
                return False
            if not len(points := points[~is_painted]):
                return True
        return element.paint == ground_paint


def _list_contours(loops: list[Loop]) -> tuple[Contour, ...]:
    """Each outer contour is followed by its holes. One inside a hole has that hole as parent."""
    contours: list[Contour] = []
    holes: list[tuple[int, Loop]] = []
    for loop in sorted(
        loops, key=lambda loop: -np.ptp(loop.points.real) * np.ptp(loop.points.imag)
    ):
        parents = [
            index for index, hole in holes if count_windings(hole.points, loop.points[:1]).any()
        ]
        index = len(contours)
        contours.append(Contour(to_xy(loop.points), max(parents, default=-1)))
        for hole in loop.holes:
            holes.append((len(contours), hole))
            contours.append(Contour(to_xy(hole.points), index, is_hole=True))
    return tuple(contours)
