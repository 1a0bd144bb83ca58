"""The distance from a bitmap to a target, by area and by edges."""

from typing import NamedTuple

import numpy as np

from treediff.jit.decorators import nonallocating_kernel
from treediff.jit.intrinsics import count_set_bits
from treediff.jit.types import Array
from treediff.rendering.bitmap import Bitmap, count_common, dilate_once, mark_edges, pack_bitmap


class BitmapLoss(NamedTuple):
    """Costs are per pixel. A radius is a Manhattan distance in pixels."""

    ink: Bitmap
    certain: Bitmap  # the pixels at which `ink` is known: those that are not gray
    edges: Bitmap  # the target's edges, or a sketch's strokes
    far_from_edges: Array  # Bitmap[radius]: the pixels with no target edge within that radius
    missing_costs: Array  # float64[radius]: of a target edge with no drawn edge within it
    extra_costs: Array  # float64[radius]: of a drawn edge with no target edge within it
    area_cost: float  # of a wrong pixel that is certain
    uncertain_area_cost: float
    sliver_cost: float  # of an edge pixel in a region too thin to have an interior
    edge_buffer: Bitmap
    dilation_buffer: Bitmap
    interior_buffer: Bitmap


def create_loss(
    ink: Array,
    certain: Array,
    edges: Bitmap,
    *,
    area_cost: float = 0,
    uncertain_area_cost: float = 0,
    sliver_cost: float = 0,
    missing_costs: tuple[float, ...] = (),
    extra_costs: tuple[float, ...] = (),
) -> BitmapLoss:
    """`ink` and `certain` are bool[side, side]."""
    near_edges = np.repeat(edges[None], len(extra_costs), 0)
    for radius in range(1, len(near_edges)):
        dilate_once(near_edges[radius - 1], near_edges[radius])
    return BitmapLoss(
        ink=pack_bitmap(ink),
        certain=pack_bitmap(certain),
        edges=edges,
        far_from_edges=~near_edges,
        missing_costs=np.array(missing_costs, float),
        extra_costs=np.array(extra_costs, float),
        area_cost=float(area_cost),
        uncertain_area_cost=float(uncertain_area_cost),
        sliver_cost=float(sliver_cost),
        edge_buffer=np.zeros_like(edges),
        dilation_buffer=np.zeros_like(edges),
        interior_buffer=np.zeros_like(edges),
    )


@nonallocating_kernel
def _count_sliver_pixels(edges: Bitmap, interior: Bitmap, near_interior: Bitmap) -> int:
    """Count the edge pixels whose neighbors are all edge pixels. The other bitmaps are buffers."""
    for word in range(len(edges)):
        for row in range(edges.shape[1]):
            interior[word, row] = ~edges[word, row]
    dilate_once(interior, near_interior)
    return count_common(edges, edges) - count_common(edges, near_interior)


@nonallocating_kernel
def compute_loss(loss: BitmapLoss, bitmap: Bitmap) -> float:
    wrong_count = certain_count = 0
    for word in range(len(bitmap) if loss.area_cost else 0):
        drawn, ink, certain = bitmap[word], loss.ink[word], loss.certain[word]
        for row in range(len(drawn)):
            wrong_count += count_set_bits(drawn[row] ^ ink[row])
            certain_count += count_set_bits((drawn[row] ^ ink[row]) & certain[row])
    cost = loss.area_cost * certain_count + loss.uncertain_area_cost * (wrong_count - certain_count)
    if len(loss.extra_costs):
        edges, spare = loss.edge_buffer, loss.dilation_buffer
        mark_edges(bitmap, edges)
        target_length = count_common(loss.edges, loss.edges)
        if loss.sliver_cost:
            cost += loss.sliver_cost * _count_sliver_pixels(edges, loss.interior_buffer, spare)
        for radius in range(len(loss.extra_costs)):
            if loss.extra_costs[radius]:
                cost += loss.extra_costs[radius] * count_common(edges, loss.far_from_edges[radius])
        for radius in range(len(loss.missing_costs)):
            if radius:
                dilate_once(edges, spare)
                edges, spare = spare, edges
            if loss.missing_costs[radius]:
                missing_count = target_length - count_common(edges, loss.edges)
                cost += loss.missing_costs[radius] * missing_count
    return cost
