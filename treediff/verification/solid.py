"""Checking a scene against the contours of a picture with one ink."""

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Scene
from treediff.geometry.outline import ComplexArray
from treediff.pictures.measurement import Contour, Measurement
from treediff.verification.boundaries import (
    MAX_FEATURE_COUNT,
    LoopIndex,
    compute_loop_area,
    create_feature,
    flatten_scene,
    sample_ring,
    split_runs,
)
from treediff.verification.record import MissingFeature, Verification

_MAX_RUN_GAP = 20  # points
_TOLERANCE_MARGIN = 1.5  # fitting bounds its error on smoothed contours, and these are raw


def verify_solid(scene: Scene, measurement: Measurement) -> Verification:
    """Distances are measured both ways, so both missing and extra material are found."""
    contours = measurement.contours
    expected = [_to_complex(contour) for contour in contours]
    actual = [sample_ring(ring) for ring in flatten_scene(scene, measurement.size[0])]
    hole_count = sum(contour.is_hole for contour in contours)
    if not actual:
        missing = tuple(map(_create_contour_feature, contours[:MAX_FEATURE_COUNT]))
        return Verification(
            solved=False, score=0, max_error=max(measurement.size), missing=missing,
            hole_count=hole_count,
        )  # fmt: skip
    tolerance = _TOLERANCE_MARGIN * measurement.tolerance
    # A tip or gap of fewer pixels than this does not show in the picture.
    resolution = max(1 + 2 * measurement.blur, min(tolerance, 2.25))
    actual_index, expected_index = LoopIndex(actual), LoopIndex(expected)
    features: list[MissingFeature] = []
    max_error, error_area, found_hole_count = 0.0, 0.0, 0

    for contour, loop, distances in zip(
        contours, expected, _measure_loops(expected, actual_index), strict=True
    ):
        is_visible = np.ones(len(loop), bool) if contour.visible is None else contour.visible
        distances = distances * is_visible
        max_error = max(max_error, distances.max())
        if np.median(distances) > max(tolerance, 0.25 * np.sqrt(abs(compute_loop_area(loop)))):
            features.append(_create_contour_feature(contour))
            error_area += abs(compute_loop_area(loop))
            continue
        found_hole_count += contour.is_hole
        error_area += distances.sum()
        runs = split_runs(loop, distances > tolerance, _MAX_RUN_GAP)
        features += [create_feature("edge", run) for run in runs]
    for contour in measurement.ignored_contours:
        if np.median(actual_index.query_points(_to_complex(contour))[0]) > tolerance:
            features.append(_create_contour_feature(contour))

    has_missing_features = bool(features)
    actual_distances = expected_index.query_points(actual_index.points)[0]
    if len(suspects := np.flatnonzero(actual_distances > max_error)):
        is_hidden = actual_index.find_thin_points(suspects, resolution)
        is_hidden |= ~_is_on_page(actual_index.points[suspects], measurement.size)
        actual_distances[suspects[is_hidden]] = 0
    for loop, distances in zip(actual, _split_by_loop(actual_distances, actual), strict=True):
        max_error = max(max_error, distances.max())
        if np.median(distances) > tolerance and not has_missing_features:
            features.append(create_feature("extra", loop))
            error_area += abs(compute_loop_area(loop))
        elif not has_missing_features:
            runs = split_runs(loop, distances > tolerance + measurement.blur, _MAX_RUN_GAP)
            features += [create_feature("edge", run) for run in runs]
    if not features and not measurement.is_digital:
        features = _compare_topology(contours, expected, actual, actual_index)

    area = sum(map(compute_loop_area, expected))
    return Verification(
        solved=not features,
        score=float(np.clip(1 - error_area / max(area + error_area / 2, 1), 0, 1)),
        max_error=float(max_error),
        missing=tuple(features[:MAX_FEATURE_COUNT]),
        hole_count=hole_count,
        found_hole_count=found_hole_count,
    )


def _to_complex(contour: Contour) -> ComplexArray:
    return contour.points[:, 0] + 1j * contour.points[:, 1]


def _create_contour_feature(contour: Contour) -> MissingFeature:
    return create_feature("hole" if contour.is_hole else "component", _to_complex(contour))


def _split_by_loop(values: NDArray, loops: list[ComplexArray]) -> list[NDArray]:
    return np.split(values, np.cumsum([len(loop) for loop in loops[:-1]], dtype=int))


def _measure_loops(loops: list[ComplexArray], index: LoopIndex) -> list[NDArray[np.float64]]:
    return _split_by_loop(index.query_points(np.concatenate(loops))[0], loops)


def _is_on_page(points: ComplexArray, page_size: tuple[int, int]) -> NDArray[np.bool_]:
    offsets = points - complex(*page_size) / 2
    return (abs(offsets.real) < page_size[0] / 2 - 1) & (abs(offsets.imag) < page_size[1] / 2 - 1)


def _compare_topology(
    contours: tuple[Contour, ...],
    expected: list[ComplexArray],
    actual: list[ComplexArray],
    actual_index: LoopIndex,
) -> list[MissingFeature]:
    """A part needs exactly one loop for each contour: a hairline gap would split what is cut."""
    nearest_loops = _split_by_loop(actual_index.query_points(np.concatenate(expected))[1], expected)
    unmatched, features = set(range(len(actual))), []
    for contour, loop_indices in zip(contours, nearest_loops, strict=True):
        if (match := int(np.bincount(loop_indices).argmax())) in unmatched:
            unmatched.remove(match)
        elif contour.visible is None:
            features.append(_create_contour_feature(contour))
    return features + [create_feature("extra", actual[index]) for index in sorted(unmatched)]
