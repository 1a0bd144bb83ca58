"""Mapping the rings of a flattened region back to their source lines, arcs and curves."""

import cmath
import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import shapely
from numpy.typing import NDArray

from treediff.geometry.outline import Arc, ComplexArray, Cubic, Edge, Line, Outline
from treediff.geometry.outline_measures import cross, slice_cubic
from treediff.geometry.transform import to_direction

_MIN_RUN_LENGTH = 4  # in tolerances; a shorter run is an artifact of flattening
_MAX_VERTEX_SHIFT = 30  # in tolerances
_MIN_CROSSING_SINE = 0.02
_MAX_SAMPLES_PER_EDGE = 4096
_MAX_SWEEP = 330  # degrees; the chord of a longer arc determines its center poorly
_UNMATCHED = -1


def sample_parameters(edge: Edge, tolerance: float) -> NDArray[np.float64]:
    """float64[n]: increasing parameters in [0, 1), whose chords stay within `tolerance`.

    Arcs are sampled at fixed angles, so that arcs of one circle share their vertices.
    """
    sample_count = min(edge.count_samples(tolerance), _MAX_SAMPLES_PER_EDGE)
    if not isinstance(edge, Arc):
        count = max(math.ceil(sample_count), 1)
        return np.arange(count) / count
    quadrant_count = math.ceil(sample_count * 90 / abs(edge.sweep) - 1e-6)
    step = math.copysign(90 / quadrant_count, edge.sweep)
    first, span = math.degrees(cmath.phase(edge.start - edge.center)) / step, edge.sweep / step
    inner = np.arange(math.floor(first + 1e-6) + 1, first + span - 1e-6)
    return np.concatenate([[0], (inner - first) / span])


@dataclass(frozen=True, eq=False)
class FlatOutline:
    """A closed outline, and the polygon that stands for it in boolean operations."""

    outline: Outline
    parameters: list[NDArray[np.float64]]  # of each edge's vertices
    points: ComplexArray  # the first is not repeated

    @classmethod
    def from_outline(cls, outline: Outline, tolerance: float) -> "FlatOutline":
        parameters = [sample_parameters(edge, tolerance) for edge in outline.edges]
        chunks = [edge.get_points(t) for edge, t in zip(outline.edges, parameters, strict=True)]
        return cls(outline, parameters, np.concatenate(chunks))


@dataclass(frozen=True)
class _Run:
    """Consecutive segments of a ring that lie on one source edge."""

    source: Edge
    start: complex
    end: complex
    length: float
    sweep: float  # radians about the center, if `source` is an arc
    parameters: tuple[float, float]  # on `source`, if it is a cubic curve


class EdgeRecovery:
    """Rings are complex128[n] without a repeated point, made from `sources` at `tolerance`."""

    def __init__(self, sources: list[FlatOutline], tolerance: float) -> None:
        self.sources, self.tolerance = sources, tolerance
        self.edges = [edge for source in sources for edge in source.outline.edges]
        self.source_by_key = {self._get_key(source.points): source for source in sources}

    def _get_key(self, points: ComplexArray) -> tuple[int, ...]:
        mean = points.mean()
        moments = mean.real, mean.imag, abs(points - mean).max()
        return len(points), *(round(moment / self.tolerance + 0.123) for moment in moments)

    def find_whole_source(self, ring: ComplexArray) -> Outline | None:
        """The source outline that `ring` equals, in the direction of `ring`."""
        if (source := self.source_by_key.get(self._get_key(ring))) is None:
            return None
        aligned = np.roll(ring, -abs(ring - source.points[0]).argmin())
        if abs(aligned - source.points).max() < self.tolerance:
            return source.outline
        is_reversed = abs(aligned[:0:-1] - source.points[1:]).max() < self.tolerance
        return source.outline.reverse() if is_reversed else None

    def recover_outline(self, ring: ComplexArray) -> Outline:
        """An outline with exact edges that is within a few tolerances of `ring`."""
        if (outline := self.find_whole_source(ring)) is not None:
            return outline
        runs = self._merge_runs(self._list_runs(ring))
        runs = self._merge_runs([r for r in runs if r.length > _MIN_RUN_LENGTH * self.tolerance])
        if len(runs) == 1 and isinstance(arc := runs[0].source, Arc) and abs(runs[0].sweep) > 6:
            right, left = arc.center + arc.radius, arc.center - arc.radius
            sweep = math.copysign(180, runs[0].sweep)
            return Outline((Arc(right, left, sweep), Arc(left, right, sweep)))
        starts = [self._locate_vertex(runs[index - 1], run) for index, run in enumerate(runs)]
        for index in range(1, len(starts)):
            if abs(starts[index] - starts[0]) < self.tolerance:
                starts[index] = starts[0]
            elif abs(starts[index] - starts[index - 1]) < self.tolerance:
                starts[index] = starts[index - 1]
        edges = map(_create_edges, runs, starts, [*starts[1:], *starts[:1]])
        return Outline(tuple(chain.from_iterable(edges)))

    @cached_property
    def _segments(self) -> tuple[ComplexArray, ComplexArray, NDArray, NDArray, shapely.STRtree]:
        """Each source segment's start, vector, edge index and parameter range, and their index."""
        starts = np.concatenate([source.points for source in self.sources])
        ends = np.concatenate([np.roll(source.points, -1) for source in self.sources])
        parameters = [t for source in self.sources for t in source.parameters]
        edge_indices = np.repeat(np.arange(len(parameters)), [len(t) for t in parameters])
        start_parameters = np.concatenate(parameters)
        end_parameters = np.roll(start_parameters, -1)
        ranges = np.c_[start_parameters, np.where(end_parameters, end_parameters, 1)]
        lines = shapely.linestrings(np.c_[starts, ends].view(float).reshape(-1, 2, 2))
        return starts, ends - starts, edge_indices, ranges, shapely.STRtree(lines)

    def _match_segments(self, starts: ComplexArray, ends: ComplexArray) -> NDArray[np.intp]:
        """The index of the source segment under each segment, or `_UNMATCHED`."""
        origins, vectors, _, _, tree = self._segments
        middles, margin = (starts + ends) / 2, self.tolerance
        x, y = middles.real, middles.imag
        queries, hits = tree.query(shapely.box(x - margin, y - margin, x + margin, y + margin))
        lengths = abs(vectors[hits])
        rotation = vectors[hits].conj() / np.maximum(lengths, 1e-300)
        first, last = ((points[queries] - origins[hits]) * rotation for points in (starts, ends))
        along = (first.real + last.real) / 2
        errors = np.maximum.reduce([abs(first.imag), abs(last.imag), -along, along - lengths])
        # Among coincident segments the first wins, so that a run keeps to one source.
        order = np.lexsort((hits, np.round(errors / margin, 3)))[::-1]
        order = order[(errors[order] <= margin) & (lengths[order] > 0)]
        matches = np.full(len(starts), _UNMATCHED)
        matches[queries[order]] = hits[order]
        return matches

    def _list_runs(self, ring: ComplexArray) -> list[_Run]:
        origins, vectors, edge_indices, ranges, _ = self._segments
        ends = np.roll(ring, -1)
        matches = self._match_segments(ring, ends)
        labels = np.where(matches == _UNMATCHED, -1 - np.arange(len(ring)), edge_indices[matches])
        # A curve that crosses itself can follow itself, with a jump in the segment index.
        is_break = (np.diff(labels) != 0) | (abs(np.diff(matches)) > 1)
        breaks = [0, *(np.flatnonzero(is_break) + 1).tolist(), len(ring)]

        def get_parameter(point: complex, segment: int) -> float:
            low, high = ranges[segment]
            return float(low + (high - low) * ((point - origins[segment]) / vectors[segment]).real)

        runs = []
        for first, stop in pairwise(breaks):
            start, end = complex(ring[first]), complex(ends[stop - 1])
            source = self.edges[labels[first]] if labels[first] >= 0 else Line(start, end)
            tails, heads, sweep, parameters = ring[first:stop], ends[first:stop], 0.0, (0.0, 1.0)
            length = abs(end - start)
            if isinstance(source, Arc):
                center = source.center
                sweep = float(np.angle((heads - center) * (tails - center).conj()).sum())
                length = abs(sweep) * source.radius
            elif isinstance(source, Cubic):
                length = float(abs(heads - tails).sum())
                parameters = (
                    get_parameter(start, matches[first]),
                    get_parameter(end, matches[stop - 1]),
                )
            runs.append(_Run(source, start, end, length, sweep, parameters))
        return runs

    def _merge_runs(self, runs: list[_Run]) -> list[_Run]:
        merged: list[_Run] = []
        for run in runs:
            if merged and self._share_curve(merged[-1], run):
                run = _concatenate_runs(merged.pop(), run)
            merged.append(run)
        if len(merged) > 1 and self._share_curve(merged[-1], merged[0]):
            merged[0] = _concatenate_runs(merged.pop(), merged[0])
        return merged

    def _share_curve(self, first: _Run, second: _Run) -> bool:
        a, b = first.source, second.source
        if isinstance(a, Arc) and isinstance(b, Arc):
            return abs(a.center - b.center) + abs(a.radius - b.radius) < self.tolerance
        if isinstance(a, Line) and isinstance(b, Line):
            chord = second.end - first.start
            offsets = (cross(chord, point - first.start) for point in (first.end, second.start))
            return max(map(abs, offsets)) <= self.tolerance * abs(chord)
        if not (isinstance(a, Cubic) and a is b):
            return False
        skipped = slice_cubic(a, first.parameters[1], second.parameters[0])
        gaps = (abs(point - skipped.start) for point in vars(skipped).values())
        return max(gaps) < _MAX_VERTEX_SHIFT * self.tolerance

    def _locate_vertex(self, before: _Run, after: _Run) -> complex:
        """Where the sources of two consecutive runs meet."""
        estimate = (before.end + after.start) / 2
        sources = before.source, after.source
        point = estimate
        if not any(isinstance(source, Cubic) for source in sources):
            for _ in range(3):  # Newton's method on the distances to both curves
                (a, normal_a), (b, normal_b) = (_measure_offset(s, point) for s in sources)
                if abs(sine := cross(normal_a, normal_b)) < _MIN_CROSSING_SINE:
                    break
                point += 1j * (a * normal_b - b * normal_a) / sine
            else:
                if abs(point - estimate) < _MAX_VERTEX_SHIFT * self.tolerance:
                    return point
        endpoints = [point for source in sources for point in (source.start, source.end)]
        point = min(endpoints, key=lambda endpoint: abs(endpoint - estimate))
        if abs(point - estimate) < _MIN_RUN_LENGTH * self.tolerance:
            return point
        arc = next((source for source in sources if isinstance(source, Arc)), None)
        distance, normal = _measure_offset(arc, estimate) if arc else (0, 0)
        return estimate - distance * normal


def _measure_offset(edge: Edge, point: complex) -> tuple[float, complex]:
    """The signed distance of `point` from the line or circle of `edge`, and its gradient."""
    if isinstance(edge, Arc):
        offset = point - edge.center
        return abs(offset) - edge.radius, offset / (abs(offset) or 1)
    direction = (edge.end - edge.start) / (abs(edge.end - edge.start) or 1)
    return cross(direction, point - edge.start), 1j * direction


def _concatenate_runs(first: _Run, second: _Run) -> _Run:
    source, sweep = max(first, second, key=lambda run: run.length).source, 0.0
    length = first.length + second.length
    if isinstance(source, Arc):
        sweep = first.sweep + _measure_turn(source, first.end, second.start) + second.sweep
        length = abs(sweep) * source.radius
    elif isinstance(source, Line):
        length = abs(second.end - first.start)
    parameters = first.parameters[0], second.parameters[1]
    return _Run(source, first.start, second.end, length, sweep, parameters)


def _measure_turn(arc: Arc, start: complex, end: complex) -> float:
    return cmath.phase((end - arc.center) * (start - arc.center).conjugate())


def _create_edges(run: _Run, start: complex, end: complex) -> list[Edge]:
    source = run.source
    if isinstance(source, Cubic):
        return [replace(slice_cubic(source, *run.parameters), start=start, end=end)]
    if isinstance(source, Arc):
        corrections = _measure_turn(source, start, run.start) + _measure_turn(source, run.end, end)
        sweep = math.degrees(run.sweep + corrections)
        if abs(sweep) > _MAX_SWEEP:
            middle = source.center + (start - source.center) * to_direction(sweep / 2)
            return [Arc(start, middle, sweep / 2), Arc(middle, end, sweep / 2)]
        if abs(sweep) > 1e-6 and start != end:
            return [Arc(start, end, sweep)]
    return [Line(start, end)] if start != end else []
