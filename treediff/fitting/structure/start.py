"""Keeping the structure of a user's program, refitted to the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from treediff.fitting.outlines import measure_distances
from treediff.fitting.outlines.samples import to_coordinates
from treediff.fitting.structure.grouping import flatten_union, subtract_shapes
from treediff.fitting.structure.model import Boundary, Precision, Term
from treediff.fitting.structure.notches import iter_notched_forms
from treediff.fitting.structure.orientation import estimate_angle
from treediff.fitting.structure.parameters import Kind, map_numbers
from treediff.fitting.structure.plain_fit import fit_boundary
from treediff.fitting.structure.polylines import (
    PointIndex,
    measure_bounds,
    sample_edges,
    thin_points,
)
from treediff.fitting.structure.refitting import refit_candidate, refit_term
from treediff.geometry import (
    Difference,
    Mirror,
    Path,
    Pattern,
    Primitive,
    Scene,
    Shape,
    Stroke,
    Transform,
    Union,
    combine_shapes,
    expand_patterns,
    iter_nodes,
)
from treediff.geometry.outline import ComplexArray
from treediff.pictures.measurement import Measurement

_PROBE_COUNT = 1500
_MAX_SAMPLE_COUNT = 4000  # of one primitive's outline
_MAX_RELATIVE_DISTANCE = 0.4  # of the square root of a contour's area
_MIN_POINT_COUNT = 3  # of a contour, for an operand to take part in it
_REFIT_STEP_COUNT = 20
_TURN_PENALTY = 3  # a start is turned only if that divides its distance from the contours by this
_UNTYING_STEP = 1e-4  # px

_Operand = tuple[Shape, bool]  # a shape, and whether it is added or else subtracted


def _sample_outlines(shape: Shape, spacing: float) -> ComplexArray:
    """Points on the outline of every instance of every primitive."""
    chunks = [np.zeros(0, complex)]
    for node in iter_nodes(expand_patterns(shape)):
        if isinstance(node, Primitive) and (outline := node.get_outline()).edges:
            extent = abs(np.subtract(*measure_bounds(outline.flatten(spacing))))
            chunks.append(sample_edges(outline.edges, max(spacing, extent / _MAX_SAMPLE_COUNT)))
    return np.concatenate(chunks)


def _list_registrations(
    shape: Shape,
    start: Scene,
    measurement: Measurement,
    roots: Sequence[Boundary],
    precision: Precision,
) -> list[Transform]:
    """Transforms that lay `shape`, the layers of `start`, over the contours; the best is first.

    They are its own placement, and its upright poses centered on the part.
    """
    points = np.concatenate([b.points for root in roots for b in root.list_subtree()])
    outline = _sample_outlines(shape, max(start.width, start.height) / 1000)
    if not len(outline):
        return [Transform()]
    low, high = measure_bounds(outline)
    angle = estimate_angle(max(roots, key=lambda root: root.area), precision)
    rotation = Transform(angle=angle)
    part_low, part_high = measure_bounds(rotation.invert().map_points(points))
    part_center = rotation.map_points((part_low + part_high) / 2)
    if start.unit == "mm" and measurement.mm_per_pixel:
        scales = [1 / measurement.mm_per_pixel]
    else:
        extent_ratio = abs(part_high - part_low) / (abs(high - low) or 1)
        scales = [measurement.size[0] / (start.width or 1), 1, extent_ratio]
    placement = start.placement
    candidates = [Transform(placement.x * s, placement.y * s, placement.angle, s) for s in scales]
    for turn in (0, 90, -90, 180):
        for scale in scales:
            linear = Transform(angle=angle + turn, scale=scale)
            offset = part_center - linear.map_points((low + high) / 2)
            candidates.append(replace(linear, x=offset.real, y=offset.imag))
    probes = thin_points(points, _PROBE_COUNT)
    errors = np.array(
        [
            measure_distances(shape, to_coordinates(c.invert().map_points(probes))).mean() * c.scale
            for c in candidates
        ]
    )
    own_count = len(scales)
    errors[2 * own_count :] = _TURN_PENALTY * errors[2 * own_count :] + precision.tolerance
    own, centered = int(errors[:own_count].argmin()), own_count + int(errors[own_count:].argmin())
    # A start in pixels keeps its own placement unless that is clearly wrong: its numbers move.
    slack = 0.02 if measurement.mm_per_pixel else errors[centered] + precision.tolerance
    order = (own, centered) if errors[own] <= errors[centered] + slack else (centered, own)
    return [candidates[index] for index in order]


def _iter_operands(shape: Shape, is_added: bool = True) -> Iterator[_Operand]:
    """`shape` as additions and subtractions in order. A pattern of a union is distributed."""
    if isinstance(shape, Union | Difference):
        for index, child in enumerate(shape.shapes):
            yield from _iter_operands(child, is_added == (isinstance(shape, Union) or index == 0))
        return
    operands = list(_iter_operands(shape.children[0])) if isinstance(shape, Pattern) else []
    if operands and all(is_child_added for _, is_child_added in operands):
        yield from ((shape.replace_children((child,)), is_added) for child, _ in operands)
    else:
        yield shape, is_added


def _combine_operands(operands: Sequence[_Operand]) -> Shape:
    shape, first_sign = operands[0]
    for operand, sign in operands[1:]:
        if sign == first_sign:
            shape = Union(tuple(flatten_union([shape, operand])))
        else:
            shape = subtract_shapes(shape, [operand])
    return shape


def _untie_numbers(shape: Shape) -> Shape:
    """Numbers that merely are equal may differ in the picture. Paths stay on their mirrors."""
    steps = count(1)

    def perturb_number(kind: Kind, value: float, node: object) -> float:
        is_free = isinstance(node, Shape) and not isinstance(node, Path | Mirror)
        is_written = value != 0 or kind in ("x", "y")
        return value + _UNTYING_STEP * next(steps) if is_free and is_written else value

    return map_numbers(shape, perturb_number)


def _cluster_operands(
    operands: Sequence[_Operand], boundaries: Sequence[Boundary], precision: Precision
) -> list[tuple[set[int], list[Boundary]]]:
    """The connected sets of operands and of the boundaries that run along them."""
    samples = [_sample_outlines(shape, 2 * precision.tolerance) for shape, _ in operands]
    labels = np.repeat(np.arange(len(samples)), [len(chunk) for chunk in samples])
    if not len(labels):
        return []
    index = PointIndex(np.concatenate(samples))
    widths = np.array(
        [
            max((node.width for node in iter_nodes(shape) if isinstance(node, Stroke)), default=0)
            for shape, _ in operands
        ]
    )
    clusters: list[tuple[set[int], list[Boundary]]] = []
    for boundary in boundaries:
        nearest = index.find_neighbors(boundary.points, 1)[:, 0]
        distances = abs(index.points[nearest] - boundary.points) - widths[labels[nearest]] / 2
        if np.median(distances) > _MAX_RELATIVE_DISTANCE * boundary.area**0.5:
            continue
        members = set(np.flatnonzero(np.bincount(labels[nearest]) >= _MIN_POINT_COUNT).tolist())
        touching = [cluster for cluster in clusters if cluster[0] & members]
        clusters = [cluster for cluster in clusters if not cluster[0] & members]
        merged = [other for _, others in touching for other in others]
        clusters.append((members.union(*(cluster[0] for cluster in touching)), [*merged, boundary]))
    return clusters


def _iter_completions(shape: Shape, reference: Term, precision: Precision) -> Iterator[Shape]:
    """`shape`, then `shape` with the notches or tabs of the plain outline that it lacks."""
    yield shape
    if not isinstance(reference.shape, Primitive):
        return
    for form in iter_notched_forms(reference.shape, precision):
        yield _combine_operands(
            [(shape, True), *((part, isinstance(form, Union)) for part in form.children[1:])]
        )


def _fit_operands(shape: Shape, roots: Sequence[Boundary], precision: Precision) -> list[Term]:
    """The parts of `shape` that fit their boundaries once refitted. The others are left out."""
    operands = list(_iter_operands(shape))
    boundaries = [boundary for root in roots for boundary in root.list_subtree()]
    order = {boundary: index for index, boundary in enumerate(boundaries)}
    terms = []
    for members, cluster in _cluster_operands(operands, boundaries, precision):
        cluster.sort(key=order.__getitem__)
        outermost = [boundary for boundary in cluster if boundary.parent not in cluster]
        if not members or len({boundary.parent for boundary in outermost}) > 1:
            continue
        outlines = tuple(fit_boundary(boundary, precision) for boundary in cluster)
        reference = Term(combine_shapes(Union, outlines), tuple(cluster))
        combined = _combine_operands([operands[index] for index in sorted(members)])
        for candidate in _iter_completions(combined, reference, precision):
            rough = refit_term(Term(_untie_numbers(candidate), tuple(cluster)), _REFIT_STEP_COUNT)
            if term := refit_candidate(rough.shape, reference, precision):
                terms.append(term)
                break
    return terms


def adopt_start(
    start: Scene, measurement: Measurement, roots: Sequence[Boundary], precision: Precision
) -> tuple[list[Boundary], Transform, list[Term]]:
    """`roots` in the coordinates of `start`, their pose on the page, and the kept terms."""
    shape = combine_shapes(Union, [layer.shape for layer in start.layers])
    results = []
    for registration in _list_registrations(shape, start, measurement, roots, precision):
        pose = replace(registration, scale=1)
        moved = [root.transform(pose.invert()) for root in roots]
        scaled = shape.transform(Transform(scale=registration.scale))
        results.append((moved, pose, _fit_operands(scaled, moved, precision)))
    return max(results, key=lambda result: sum(len(term.boundaries) for term in result[2]))
