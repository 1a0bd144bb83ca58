"""Splitting an outline into a body and the notches or tabs along its edges."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treediff.fitting.structure.congruence import Item
from treediff.fitting.structure.edges import (
    create_path,
    create_primitive,
    get_probe_points,
    list_clockwise_edges,
)
from treediff.fitting.structure.grouping import Group, group_items, subtract_shapes
from treediff.fitting.structure.model import Precision
from treediff.fitting.structure.polylines import measure_centroid, sample_edges
from treediff.fitting.structure.symmetry import list_mirrored_forms
from treediff.geometry import Arc, Edge, Line, Primitive, Shape, Transform, Union
from treediff.geometry.outline_measures import get_tangents
from treediff.languages.design.expressions import count_numbers

NOTCH, TAB = 1, -1  # the side of the body's edge: inside, or outside
_MAX_FEATURE_EDGE_COUNT = 16
_MIN_RECT_NUMBER_COUNT = 6


@dataclass(frozen=True)
class _Feature:
    """The edges strictly between `first` and `last`, which lie on one line or circle."""

    first: int
    last: int  # greater than `first`; indices wrap around
    edges: tuple[Edge, ...]


def _measure_depths(carrier: Edge, points: np.ndarray) -> np.ndarray:
    """How far inside the body each point lies from the line or circle of `carrier`."""
    if isinstance(carrier, Arc):
        return (carrier.radius - abs(points - carrier.center)) * math.copysign(1, carrier.sweep)
    return ((points - carrier.start) / get_tangents(carrier)[0]).imag


def _is_continuation(first: Edge, last: Edge, tolerance: float) -> bool:
    """Whether `last` lies ahead of `first` on the same line or circle."""
    if isinstance(first, Line) and isinstance(last, Line):
        chord = last.end - first.start
        start, end = ((point - first.start) / (chord or 1) for point in (first.end, last.start))
        return 0 < start.real < end.real < 1 and (
            max(abs(start.imag), abs(end.imag)) * abs(chord) <= tolerance
        )
    if isinstance(first, Arc) and isinstance(last, Arc) and first.sweep * last.sweep > 0:
        longer, shorter = sorted((first, last), key=lambda arc: -abs(arc.sweep) * arc.radius)
        depths = _measure_depths(longer, get_probe_points([shorter]))
        return bool(abs(depths).max() <= 2 * tolerance)
    return False


def _find_features(edges: list[Edge], side: int, tolerance: float) -> list[_Feature]:
    """Features on `side` that share no edge, by preference those with few edges."""
    count, found = len(edges), []
    for first, carrier in enumerate(edges):
        for last in range(first + 2, first + min(_MAX_FEATURE_EDGE_COUNT + 2, count + 1)):
            if _is_continuation(carrier, edges[last % count], tolerance):
                chain = tuple(edges[index % count] for index in range(first + 1, last))
                depths = side * _measure_depths(carrier, get_probe_points(chain))
                if depths.min() > -2 * tolerance and depths.max() > 2 * tolerance:
                    found.append(_Feature(first, last, chain))
                break
    features, removed, carriers = [], set[int](), set[int]()
    for feature in sorted(found, key=lambda feature: len(feature.edges)):
        inner = {index % count for index in range(feature.first + 1, feature.last)}
        ends = {feature.first, feature.last % count}
        if not (inner & (removed | carriers) or ends & removed):
            features.append(feature)
            removed |= inner
            carriers |= ends
    return features


def _create_feature_shape(feature: _Feature, side: int, precision: Precision) -> Primitive:
    """A primitive with the feature's edges, which reaches across the edge of the body."""
    edges = list(feature.edges)
    start, end = edges[0].start, edges[-1].end
    if len(edges) == 1 and isinstance(edges[0], Arc):
        return create_primitive(edges, precision.tolerance)
    angle = math.degrees(cmath.phase(end - start))
    to_mouth = Transform(start.real, start.imag, angle)
    reflection = to_mouth @ Transform(is_reflection=True) @ to_mouth.invert()
    doubled = [*edges, *(edge.transform(reflection).reverse() for edge in reversed(edges))]
    shape = create_primitive(doubled, precision.tolerance / 2)
    offset = to_mouth.map_vectors(-1j * side * precision.overlap)
    corners = end, end + offset, start + offset, start
    extended = create_path([*edges, *map(Line, corners, corners[1:])])
    return min(shape, extended, key=count_numbers)


def _bridge_edges(edges: list[Edge], features: list[_Feature]) -> list[Edge]:
    """The outline with each feature replaced by the continuation of the edges beside it."""
    count = len(edges)
    successors = {feature.first: feature.last % count for feature in features}
    skipped = {
        i % count for feature in features for i in range(feature.first + 1, feature.last + 1)
    }
    bridged: list[Edge] = []
    starts = [index for index in range(count) if index not in skipped]
    for index in starts or [features[0].first]:
        run = [edges[index]]
        while (index := successors.pop(index, -1)) >= 0:
            run.append(edges[index])
        first, last = run[0], run[-1]
        if len(run) == 1:
            bridged.append(first)
        elif isinstance(first, Line):
            bridged.append(Line(first.start, last.end))
        else:
            arc = max((edge for edge in run if isinstance(edge, Arc)), key=lambda a: abs(a.sweep))
            if not starts:  # the features lie all around one circle
                opposite = 2 * arc.center - arc.start
                return [Arc(arc.start, opposite, 180), Arc(opposite, arc.start, 180)]
            turn = math.degrees(cmath.phase((last.end - arc.center) / (first.start - arc.center)))
            bridged.append(Arc(first.start, last.end, turn % math.copysign(360, arc.sweep)))
    return bridged


def _combine_groups(
    edges: list[Edge], groups: list[Group], side: int, precision: Precision
) -> Shape:
    features = [item.source for group in groups for item in group.items]
    body = create_primitive(_bridge_edges(edges, features), precision.tolerance)
    forms: list[Shape] = [body]
    if count_numbers(body) > _MIN_RECT_NUMBER_COUNT:
        forms += list_mirrored_forms(body, precision)
    shortest, shapes = min(forms, key=count_numbers), [group.shape for group in groups]
    return subtract_shapes(shortest, shapes) if side == NOTCH else Union((shortest, *shapes))


def iter_notched_forms(primitive: Primitive, precision: Precision) -> Iterator[Shape]:
    """`primitive` as a body less its notches, and as a body plus its tabs, in patterns."""
    edges = list_clockwise_edges(primitive)
    center = measure_centroid(sample_edges(edges, 4))
    for side in (NOTCH, TAB):
        items = [
            Item.from_primitive(_create_feature_shape(feature, side, precision), feature)
            for feature in _find_features(edges, side, precision.position_tolerance)
        ]
        groups = group_items(items, precision.position_tolerance, center)
        repeated = [group for group in groups if len(group.items) > 1]
        for selected in [groups] * bool(groups) + [repeated] * (0 < len(repeated) < len(groups)):
            yield _combine_groups(edges, selected, side, precision)
