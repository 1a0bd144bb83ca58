"""Which pixels the lines of a sketch enclose, although the pen left gaps."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from treediff.fitting.sketch.centerlines import Mask, PixelGraph, draw_segment

_MAX_ENDPOINT_COUNT = 150
_MAX_GAP = 0.4  # of the drawing's extent
_MIN_DETOUR = 3.0  # along the lines between the ends of a gap, relative to its length
_MAX_BRIDGED_FRACTION = 0.2  # of a region's perimeter
_MAX_RELATIVE_GAP = 0.8  # of the diameter of a region's inscribed circle
_MIN_CONTACT = 0.05  # of the drawing's extent: regions that share less border only touch
_OUTSIDE = 1  # the label of the region at the image's corner


def compute_depths(graph: PixelGraph, extent: float, pen_width: float) -> NDArray[np.int64]:
    """int64[height, width]: the number of closed lines around each pixel. Lengths are pixels."""
    bridges = _propose_bridges(graph, extent, pen_width)
    bridges = _select_bridges(graph.mask, bridges, pen_width)
    regions = _label_regions(graph.mask, bridges)[0]
    nearest = ndimage.distance_transform_edt(regions == 0, None, False, True)
    regions = regions[tuple(nearest)]
    count = regions.max() + 1
    contacts = np.zeros((count, count), int)
    for view in (regions, regions.T):
        is_border = view[1:] != view[:-1]
        np.add.at(contacts, (view[1:][is_border], view[:-1][is_border]), 1)
    contacts += contacts.T
    min_contacts = np.minimum(_MIN_CONTACT * extent, 0.2 * contacts.sum(0))
    is_reached, depths = np.arange(count) == _OUTSIDE, np.zeros(count, np.int64)
    while (is_next := ~is_reached & (contacts[is_reached].sum(0) > min_contacts)).any():
        depths += ~is_reached
        is_reached |= is_next
    return depths[regions]


def _propose_bridges(
    graph: PixelGraph, extent: float, pen_width: float
) -> list[tuple[complex, complex]]:
    """From each end of a line to the nearest other end, and to the nearest other line."""
    endpoints, points = graph.find_endpoints()[:_MAX_ENDPOINT_COUNT], graph.points
    component_lengths = np.bincount(graph.component_labels)[graph.component_labels]
    is_endpoint = np.isin(np.arange(len(points)), endpoints)
    pairs = set()
    for endpoint in endpoints:
        path_lengths, offsets = graph.measure_paths(endpoint), points - points[endpoint]
        gaps = np.maximum(abs(offsets), 1e-9)
        heading = -offsets[path_lengths < 0.05 * extent].sum()
        alignments = (offsets * heading.conjugate()).real / gaps / max(abs(heading), 1e-9)
        max_gap = min(_MAX_GAP * extent, 0.5 * component_lengths[endpoint])
        is_gap = (gaps < max_gap) & (path_lengths > _MIN_DETOUR * gaps + 3 * pen_width)
        costs = np.where(is_gap, gaps * (1.5 - 0.5 * alignments), np.inf)
        for candidates in (costs, np.where(is_endpoint, costs, np.inf)):
            if np.isfinite(candidates[target := int(candidates.argmin())]):
                pairs.add((min(endpoint, target), max(endpoint, target)))
    bridges = [(points[first], points[second]) for first, second in sorted(pairs)]
    return sorted(bridges, key=lambda bridge: -abs(bridge[1] - bridge[0]))


def _label_regions(
    lines: Mask, bridges: list[tuple[complex, complex]]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The regions between lines and bridges, and each pixel's bridge, both counted from 1."""
    bridge_labels = np.zeros(lines.shape, np.int32)
    for label, bridge in enumerate(bridges, 1):
        draw_segment(bridge_labels, *bridge, label)
    bridge_labels[lines] = 0
    is_free = ~lines & (bridge_labels == 0)
    return cv2.connectedComponents(is_free.view(np.uint8), connectivity=4)[1], bridge_labels  # type: ignore[return-value]


def _select_bridges(
    lines: Mask, bridges: list[tuple[complex, complex]], pen_width: float
) -> list[tuple[complex, complex]]:
    """Drop each bridge, longest first, unless the regions that it closes are large beside it."""
    if not bridges:
        return bridges
    regions, bridge_labels = _label_regions(lines, bridges)
    rows, columns = np.nonzero(regions[1:-1, 1:-1] == 0)
    sides = np.stack(
        [regions[rows + 1 + dy, columns + 1 + dx] for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0))]
    )
    owners = np.broadcast_to(bridge_labels[rows + 1, columns + 1], sides.shape)
    contacts = np.zeros((regions.max() + 1, len(bridges) + 1))
    np.add.at(contacts, (sides, owners), 1)
    contacts[0] = 0
    clearances = cv2.distanceTransform((regions > 0).view(np.uint8), cv2.DIST_L2, 3)
    diameters = np.zeros(len(contacts))
    np.maximum.at(diameters, regions.ravel(), 2 * clearances.ravel())
    selected = []
    for label, (start, end) in enumerate(bridges, 1):
        sides = np.flatnonzero(contacts[:, label])
        enclosed = sides[sides != _OUTSIDE]
        bridged_fractions = contacts[enclosed, 1:].sum(1) / contacts[enclosed].sum(1)
        max_gaps = _MAX_RELATIVE_GAP * diameters[enclosed] + 2 * pen_width
        is_closed = (bridged_fractions <= _MAX_BRIDGED_FRACTION) & (abs(end - start) <= max_gaps)
        is_needed = is_closed.any() if _OUTSIDE in sides else is_closed.all()
        if len(sides) > 1 and is_needed:
            selected.append((start, end))
        elif len(sides):  # its sides become one region, under the lowest label
            contacts[sides[0]], diameters[sides[0]] = contacts[sides].sum(0), diameters[sides].max()
            contacts[sides[1:]] = contacts[:, label] = 0
    return selected
