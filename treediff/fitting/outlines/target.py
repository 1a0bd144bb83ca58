"""The contour that is being fitted, and the test of whether an outline is within tolerance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import ARC, CUBIC, END, LINE, ChainTable
from treediff.fitting.outlines.projection import (
    CENTER,
    HANDLE1,
    HANDLE2,
    PIECE_KIND,
    START,
    STOP,
    TURN,
    create_polyline_pieces,
    evaluate_pieces,
    expand_pieces,
    project_points,
)
from treediff.fitting.outlines.samples import Samples, to_coordinates
from treediff.geometry.outline import ComplexArray

RegionTest = Callable[[NDArray[np.float64]], NDArray[np.bool_]]
"""Maps points, float64[n, 2], to whether an outline may pass through each without being seen."""

PROBE_SPACING = 1.5  # px between the points at which a hidden edge is tested
_SPARSE_PARAMETERS = np.array([0, 0.15, 0.5, 0.85, 1])
_JUNCTION_RADIUS = 1.5  # px
_SCANLINE_COUNT = 7
_MAX_SWEEP = np.radians(350)  # the center of a fuller arc is sensitive to rounding
_MAX_TIP_HALF_TURN = np.radians(89.5)  # beyond it, two edges retrace each other
_MAX_PROBE_COUNT = 2048  # for one piece
_MAX_TIP_LENGTH = 8.0  # px
_MAX_TIP_FRACTION = 0.1  # of the shorter edge; a short blunt bar must not become a spike
_LIMIT_FACTOR = 0.9  # of the tolerance; the remainder is for the noise that samples average out


@dataclass(frozen=True, eq=False)
class Target:
    samples: Samples
    tolerance: float  # px
    curves: bool = True
    is_allowed: RegionTest | None = None

    @property
    def limit(self) -> float:
        """The largest distance of a sample from the outline, beyond its slack."""
        return _LIMIT_FACTOR * self.tolerance

    @cached_property
    def has_hidden_samples(self) -> bool:
        return not self.samples.weights.all()

    @cached_property
    def visible_samples(self) -> Samples:
        return self.samples.select_visible()

    @cached_property
    def polyline(self) -> ComplexArray:
        """A piece from each sample to the next."""
        is_present = np.ones(len(self.samples.points), bool)
        is_present[-1] = self.samples.closed
        return create_polyline_pieces(self.samples.points, is_present)

    @cached_property
    def interior_point(self) -> complex | None:
        """A point deep inside the contour that no hidden edge may cut off."""
        if not self.samples.closed:
            return None
        starts, stops, middles = self.polyline[:, START], self.polyline[:, STOP], []
        for y in np.linspace(starts.imag.min(), starts.imag.max(), _SCANLINE_COUNT + 2)[1:-1]:
            is_crossing = (starts.imag <= y) != (stops.imag <= y)
            start, chord = starts[is_crossing], (stops - starts)[is_crossing]
            crossings = np.sort(start.real + chord.real * (y - start.imag) / chord.imag)
            middles.append((crossings[::2] + crossings[1::2]) / 2 + 1j * y)
        points = np.concatenate(middles)
        if self.is_allowed is not None and len(points):
            points = points[~self.test_hidden_points(points)]
        depths = abs(project_points(self.polyline, points)[2])
        return complex(points[depths.argmax()]) if depths.max(initial=0) > self.tolerance else None

    def test_winding(self, route: ComplexArray, indices: NDArray[np.int64] | None) -> bool:
        """Whether `route` passes `interior_point` on the same side as the samples at `indices`.

        None stands for the whole closed contour, and then `route` may run in either direction.
        """
        if self.interior_point is None:
            return True
        route_angle = _measure_winding(route - self.interior_point)
        if indices is None:
            return abs(route_angle) > np.pi
        contour_angle = _measure_winding(self.samples.points[indices] - self.interior_point)
        return abs(route_angle - contour_angle) < np.pi

    def list_indices(self, first: int, last: int) -> NDArray[np.int64]:
        """The sample indices from `first` to `last` inclusive, cyclically."""
        count = len(self.samples.points)
        return np.arange(first, first + (last - first) % count + 1) % count

    def test_hidden_points(self, points: ComplexArray) -> NDArray[np.bool_]:
        """Whether a hidden edge may pass through each of `points`."""
        if self.is_allowed is not None:
            return np.array(self.is_allowed(to_coordinates(points)), bool)
        center = self.samples.points.mean()
        return abs(points - center) <= 4 * abs(self.samples.points - center).max()

    @cached_property
    def _junction_pieces(self) -> ComplexArray:
        is_visible = self.samples.weights > 0
        is_junction = is_visible & ~(np.roll(is_visible, 1) & np.roll(is_visible, -1))
        pieces = self.polyline[is_junction]
        pieces[:, PIECE_KIND], pieces[:, STOP] = LINE, pieces[:, START]
        return pieces

    def test_junction_points(self, points: ComplexArray) -> NDArray[np.bool_]:
        """Whether each of `points` lies in the blurred corner where the contour becomes hidden."""
        distances = abs(project_points(self._junction_pieces, points)[2])
        return distances < _JUNCTION_RADIUS + self.tolerance + 2 * self.samples.blur

    def find_stray_rows(
        self,
        table: ChainTable,
        rows: slice = slice(None),
        indices: NDArray[np.int64] | None = None,
        *,
        is_regular: bool = False,
    ) -> NDArray[np.int64]:
        """The `rows` of `table` whose edges leave both the contour and the allowed region.

        Only the part of the contour at the sample `indices` is considered. If `is_regular`, tips
        may be longer, since the symmetry of the shape is evidence for them.
        """
        all_pieces = expand_pieces(table)
        piece_rows = np.arange(len(all_pieces)).reshape(-1, 2)[rows, ::-1].ravel()
        piece_rows = piece_rows[all_pieces[piece_rows, PIECE_KIND].real != END]
        selection = slice(None) if indices is None else indices
        is_hidden = self.samples.weights[selection] == 0
        has_hidden = self.has_hidden_samples and is_hidden.any()
        owners, parameters = _list_probes(all_pieces[piece_rows], is_dense=has_hidden)
        owners = piece_rows[owners]
        probes = evaluate_pieces(all_pieces[owners], parameters)
        if has_hidden and not self.test_winding(probes, indices):
            return owners >> 1
        nearest, _, offsets = project_points(self.polyline[selection], probes)
        allowances = np.full(len(probes), 1.2 * self.tolerance + self.samples.blur)
        if has_hidden:
            is_strict = is_hidden[nearest] & np.roll(is_hidden, -1)[nearest]
            is_strict[is_strict] = ~self.test_junction_points(probes[is_strict])
            allowances[is_strict] = 0.5 * self.tolerance
        is_stray = abs(offsets) > allowances
        if has_hidden and is_stray.any():
            is_stray[is_stray] = ~self.test_hidden_points(probes[is_stray])
        if is_stray.any():
            excess = abs(offsets[is_stray]) - allowances[is_stray]
            tip_lengths = _measure_tip_lengths(
                table, all_pieces, self.samples.blur, 1.0 if is_regular else _MAX_TIP_FRACTION
            )
            starts = owners[is_stray] >> 1
            reach = [
                tip_lengths[ends] - abs(probes[is_stray] - table.nodes[ends, 0])
                for ends in (starts, table.successors[starts])
            ]
            is_stray[is_stray] = excess > np.maximum(*reach)
        return owners[is_stray | (abs(all_pieces[owners, TURN]) > _MAX_SWEEP)] >> 1


def _measure_winding(offsets: ComplexArray) -> float:
    """The angle in radians that the polyline `offsets` sweeps about the origin."""
    return float(np.angle(offsets[1:] * offsets[:-1].conj()).sum())


def _list_probes(
    pieces: ComplexArray, *, is_dense: bool
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The piece and the parameter of each point at which `pieces` are tested."""
    if not is_dense:
        owners, phases = np.divmod(np.arange(5 * len(pieces)), 5)
        return owners, _SPARSE_PARAMETERS[phases]
    start, handle1, handle2, stop = (
        pieces[:, column] for column in (START, HANDLE1, HANDLE2, STOP)
    )
    kinds = pieces[:, PIECE_KIND].real
    lengths = np.where(kinds == LINE, abs(stop - start), 0)
    lengths += (kinds == ARC) * abs((start - pieces[:, CENTER]) * pieces[:, TURN])
    lengths += (kinds == CUBIC) * (
        abs(handle1 - start) + abs(handle2 - handle1) + abs(stop - handle2)
    )
    counts = np.minimum(np.nan_to_num(lengths) / PROBE_SPACING + 2, _MAX_PROBE_COUNT).astype(
        np.int64
    )
    owners = np.repeat(np.arange(len(pieces)), counts)
    return owners, (np.arange(len(owners)) - (counts.cumsum() - counts)[owners]) / (
        counts[owners] - 1
    )


def _measure_tip_lengths(
    table: ChainTable, pieces: ComplexArray, blur: float, max_fraction: float
) -> NDArray[np.float64]:
    """For each node, the length in px of its tip that is too thin to survive `blur`."""
    edges, ones = pieces[::2], np.ones(len(table.nodes))
    outgoing = evaluate_pieces(edges, 0.05 * ones) - edges[:, START]
    incoming = (edges[:, STOP] - evaluate_pieces(edges, 0.95 * ones))[table.successors.argsort()]
    half_turns = abs(np.angle(outgoing * incoming.conj())) / 2
    is_end = edges[:, PIECE_KIND].real == END
    half_turns[half_turns > _MAX_TIP_HALF_TURN] = 0
    half_turns[is_end] = half_turns[table.successors[is_end]] = 0
    lengths = abs(edges[:, STOP] - edges[:, START])
    max_lengths = max_fraction * np.minimum(lengths, lengths[table.successors.argsort()])
    return np.minimum(
        (0.8 * blur + 0.4) * np.tan(half_turns), np.minimum(max_lengths, _MAX_TIP_LENGTH)
    )
