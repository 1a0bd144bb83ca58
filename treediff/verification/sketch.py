"""Checking a scene against the lines of a hand sketch, within a hand's tolerance."""

import numpy as np

from treediff.fitting.sketch.reading import read_sketch, to_complex
from treediff.geometry import Scene
from treediff.pictures.measurement import Measurement
from treediff.verification.boundaries import (
    MAX_FEATURE_COUNT,
    LoopIndex,
    create_feature,
    flatten_scene,
    sample_ring,
    split_runs,
)
from treediff.verification.record import MissingFeature, Verification

_TOLERANCE = 0.1  # of the drawing's extent, or of three times a small closed line's extent
_SCORE_TOLERANCE = 0.035  # of the drawing's extent
_MAX_RUN_GAP = 20  # points


def verify_sketch(scene: Scene, measurement: Measurement) -> Verification:
    """Every closed and open line needs an edge of `scene` along it, and every edge a line."""
    reading = read_sketch(measurement)
    to_page, scale = reading.to_page.map_points, reading.to_page.scale
    extent = reading.extent * scale
    lines = [to_page(to_complex(loop)) for loop in reading.loops]
    lines += [to_page(line.points) for line in reading.open_lines]
    kinds = ["hole" if loop.is_hole else "component" for loop in reading.loops]
    kinds += ["stroke"] * len(reading.open_lines)
    actual = [sample_ring(ring, scale) for ring in flatten_scene(scene, measurement.size[0])]
    if not actual or not lines:
        missing = tuple(map(create_feature, kinds, lines))
        return Verification(solved=False, score=0, max_error=extent, missing=missing)

    actual_index = LoopIndex(actual)
    features: list[MissingFeature] = []
    line_distances = [actual_index.query_points(line)[0] for line in lines]
    for kind, line, distances in zip(kinds, lines, line_distances, strict=True):
        line_extent = max(np.ptp(line.real), np.ptp(line.imag))
        tolerance = _TOLERANCE * min(extent, 3 * line_extent) + reading.pen_width * scale / 2
        if np.median(distances) > tolerance * (0.5 if kind == "stroke" else 0.75):
            features.append(create_feature(kind, line))
        else:
            runs = split_runs(line, distances > tolerance, _MAX_RUN_GAP)
            features += [create_feature("edge", run) for run in runs]
    for contour in measurement.ignored_contours:
        points = to_complex(contour)
        if np.median(actual_index.query_points(points)[0]) > _SCORE_TOLERANCE * extent:
            features.append(create_feature("stroke", points))
    # An open line is indexed as a loop that runs there and back.
    loop_count = len(reading.loops)
    line_index = LoopIndex([*lines[:loop_count], *(np.r_[x, x[::-1]] for x in lines[loop_count:])])
    edge_distances = [line_index.query_points(loop)[0] for loop in actual]
    for loop, distances in zip(actual, edge_distances, strict=True) if not features else ():
        # A hand cuts corners, so a sharp corner may lie further from the line than the tolerance.
        runs = split_runs(loop, distances > 1.5 * _TOLERANCE * extent, _MAX_RUN_GAP)
        features += [create_feature("extra", run) for run in runs]

    both_ways = np.concatenate(line_distances), np.concatenate(edge_distances)
    recall, precision = (np.mean(values < _SCORE_TOLERANCE * extent) for values in both_ways)
    hole_count = kinds.count("hole")
    return Verification(
        solved=not features,
        score=float(2 * recall * precision / max(recall + precision, 1e-9)),
        max_error=float(max(values.max() for values in both_ways)),
        missing=tuple(features[:MAX_FEATURE_COUNT]),
        hole_count=hole_count,
        found_hole_count=hole_count - sum(feature.kind == "hole" for feature in features),
    )
