"""Elements: the painted shapes behind the regions, with translucent overlaps separated."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.boundaries import Boundary, trace_boundaries
from treediff.fitting.artwork.occlusion import to_xy
from treediff.fitting.artwork.paints import Colors, to_color, to_premultiplied
from treediff.fitting.artwork.regions import RegionMap, RegionSet
from treediff.fitting.outlines import fit_strokes
from treediff.geometry import Color, Paint

_MIN_CONTRAST = 24  # levels between the two grounds from which an opacity is computed
_MAX_OVERLAY_COUNT = 32
_MAX_OUTLINE_WIDTH = 0.04  # of the longer side of the page
_MAX_OUTLINE_POINT_COUNT = 30_000  # boundary points that are tested for strokes


@dataclass(frozen=True, eq=False)
class Element:
    paint: Paint
    members: RegionSet  # where it is seen, directly or through an overlay
    area: int  # px
    boundaries: list[Boundary]
    is_overlay: bool = False  # translucent, and above the earlier elements that share its regions
    is_outline: bool = False  # a line of constant width around other paints

    def list_loops(self) -> list[Boundary]:
        return [loop for outer in self.boundaries for loop in (outer, *outer.holes)]

    @cached_property
    def thickness(self) -> float:
        """The width in px of a band with the same area and perimeter."""
        perimeter = sum(abs(b.points - np.roll(b.points, 1)).sum() for b in self.list_loops())
        return 2 * self.area / max(float(perimeter), 1)


def find_elements(region_map: RegionMap) -> tuple[list[Element], NDArray[np.intp]]:
    """The elements, and for each region the index of the lowest element seen in it.

    The index array has a last entry of -1 for the off-page area. Overlays are last, bottom up.
    """
    groups = np.arange(len(region_map.paints))  # each region's representative
    overlays: list[tuple[Paint, RegionSet]] = []
    colors = {
        region: to_premultiplied(paint)
        for region, paint in enumerate(region_map.paints)
        if isinstance(paint, Color)
    }
    nearby = region_map.mixtures.labels
    junctions = np.unique(np.sort(nearby[nearby[:, 3] >= 0]), axis=0)
    contacts = _list_contacts(region_map) if len(junctions) else np.zeros((0, 2), int)
    tolerance = 2.5 + 0.3 * region_map.quality.noise
    while len(overlays) < _MAX_OVERLAY_COUNT:
        neighbors = defaultdict(set)
        for first, second in groups[contacts].tolist():
            if first != second and first in colors and second in colors:
                neighbors[first].add(second)
                neighbors[second].add(first)
        if not (overlay := _find_overlay(groups[junctions], colors, neighbors, tolerance)):
            break
        tint, grounds = overlay
        members = region_map.create_set(np.flatnonzero(np.isin(groups, list(grounds))))
        overlays.insert(0, (to_color(tint), members))
        groups = np.array([grounds.get(group, group) for group in groups.tolist()])

    def create_element(paint: Paint, members: RegionSet, is_overlay: bool) -> Element:
        area = int(region_map.areas[members[:-1]].sum())
        return Element(paint, members, area, trace_boundaries(region_map, members), is_overlay)

    representatives, bases = np.unique(groups, return_inverse=True)
    elements = [
        create_element(region_map.paints[group], np.append(groups == group, False), False)
        for group in representatives
    ]
    return elements + [create_element(*overlay, True) for overlay in overlays], np.append(bases, -1)


def mark_outlines(
    elements: list[Element], bases: NDArray[np.intp], side: int, tolerance: float
) -> list[Element]:
    """Set `is_outline` where a stroke fits a thin element that encloses another paint."""
    marked, budget = list(elements), _MAX_OUTLINE_POINT_COUNT
    for index, element in enumerate(elements):
        outer, *holes = loops = element.list_loops()
        if (
            not holes
            or len(element.boundaries) > 1
            or element.thickness > _MAX_OUTLINE_WIDTH * side
        ):
            continue
        outside_paints = {elements[i].paint for i in np.unique(bases[outer.neighbors]) if i >= 0}
        inside = [
            elements[i] for i in np.unique(bases[np.concatenate([h.neighbors for h in holes])])
        ]
        if any(
            e.paint not in outside_paints and e.thickness > 2 * element.thickness for e in inside
        ):
            budget -= sum(len(loop.points) for loop in loops)
            if budget >= 0 and fit_strokes([to_xy(loop.points) for loop in loops], tolerance):
                marked[index] = replace(element, is_outline=True)
    return marked


def _list_contacts(region_map: RegionMap) -> NDArray[np.intp]:
    """intp[n, 2]: the pairs of regions that share a boundary of more than a few pixels."""
    pairs = np.sort(region_map.mixtures.labels[:, :2]).astype(np.intp)
    is_pair = (pairs[:, 0] >= 0) & (region_map.mixtures.labels[:, 2] < 0)
    keys, counts = np.unique(pairs[is_pair] @ [len(region_map.paints), 1], return_counts=True)
    return np.stack(np.divmod(keys[counts >= 3], len(region_map.paints)), 1)


def _find_overlay(
    junctions: NDArray[np.intp],
    colors: dict[int, Colors],
    neighbors: dict[int, set[int]],
    tolerance: float,
) -> tuple[Colors, dict[int, int]] | None:
    """A translucent color, and for each region that it tints the region that continues beneath.

    Where its edge crosses the edge between grounds a and b, four regions meet. The two tinted
    ones, x and y, then satisfy x - y = (1 - opacity) * (a - b).
    """
    overlays = []
    for junction in junctions.tolist():
        for a, x, y, b in permutations(junction) if len(set(junction)) == 4 else ():
            if a > b or not ({x, b} <= neighbors[a] and {x, b} <= neighbors[y]):
                continue
            contrast = colors[a] - colors[b]
            if abs(contrast).max() < _MIN_CONTRAST:
                continue
            # Any four colors on one line satisfy the equation, so they are no evidence.
            shift = colors[x] - colors[a]
            if (
                abs(shift - contrast * (shift @ contrast) / (contrast @ contrast)).max()
                < 2 * tolerance
            ):
                continue
            transmission = (colors[x] - colors[y]) @ contrast / (contrast @ contrast)
            tint = (colors[x] + colors[y] - transmission * (colors[a] + colors[b])) / 2
            tint[3] = 255 * (1 - transmission)
            tint = np.clip(tint, 0, max(tint[3], 0))
            errors = [_measure_tint_error(tint, colors[i], colors[j]) for i, j in ((x, a), (y, b))]
            if 0.05 < transmission < 0.95 and max(errors) <= tolerance / 2:
                grounds = _extend_overlay(tint, {x: a, y: b}, colors, neighbors, tolerance)
                overlays.append((len(grounds), -max(errors), tint, grounds))
    return max(overlays, key=lambda overlay: overlay[:2])[2:] if overlays else None


def _measure_tint_error(tint: Colors, tinted: Colors, ground: Colors) -> float:
    return float(abs(tint + (1 - tint[3] / 255) * ground - tinted).max())


def _extend_overlay(
    tint: Colors,
    grounds: dict[int, int],
    colors: dict[int, Colors],
    neighbors: dict[int, set[int]],
    tolerance: float,
) -> dict[int, int]:
    """Add each connected region whose color is `tint` over the color of one of its neighbors."""
    pending = list(grounds)
    while pending:
        for region in sorted(neighbors[pending.pop()] - {*grounds, *grounds.values()}):
            for ground in sorted(neighbors[region] - set(grounds)):
                if _measure_tint_error(tint, colors[region], colors[ground]) <= tolerance:
                    grounds[region] = ground
                    pending.append(region)
                    break
    return grounds
