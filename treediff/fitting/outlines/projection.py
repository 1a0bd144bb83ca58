"""Kernels that expand chains into pieces and find the nearest piece to each point.

Row 2 * k of a piece table is the edge of node k, shortened by its fillets. Row 2 * k + 1 is the
fillet at node k, an arc. An absent piece has the kind END.
"""

import math

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    ARC,
    CONTROL1,
    CONTROL2,
    CUBIC,
    END,
    FILLET,
    KIND,
    LINE,
    POINT,
    SWEEP,
    ChainTable,
)
from treediff.geometry.outline import ComplexArray
from treediff.jit.decorators import nonallocating_kernel
from treediff.threads import map_slices

# Columns of a piece table, complex128[2 * m, PIECE_COLUMN_COUNT].
PIECE_KIND, START, HANDLE1, HANDLE2, STOP, TURN, CENTER, SETBACK = range(8)
PIECE_COLUMN_COUNT = 8
_MIN_SWEEP, _MAX_SWEEP = 1e-4, 2 * math.pi - 1e-3
_CUBIC_SEED_COUNT = 8
_NEWTON_STEP_COUNT = 3
_BLOCK_SIZE = 32
_POINTS_PER_SLICE = 16_384


@nonallocating_kernel
def compute_length(vector: complex) -> float:
    """The modulus of `vector`, plus an epsilon so that it can be a divisor."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag) + 1e-12


@nonallocating_kernel
def compute_dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@nonallocating_kernel
def compute_angle(first: complex, second: complex) -> float:
    """The angle in radians from the vector `first` to the vector `second`."""
    ratio = second * first.conjugate()
    return math.atan2(ratio.imag, ratio.real)


@nonallocating_kernel
def compute_direction(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@nonallocating_kernel
def _expand_pieces(
    nodes: ComplexArray, successors: NDArray[np.int64], pieces: ComplexArray
) -> None:
    count = len(nodes)
    for row in range(count):
        end_row = successors[row]
        start, stop = nodes[row, POINT], nodes[end_row, POINT]
        pieces[2 * row, PIECE_KIND] = nodes[row, KIND]
        pieces[2 * row, START] = start
        pieces[2 * row, HANDLE1] = nodes[row, CONTROL1]
        pieces[2 * row, HANDLE2] = nodes[row, CONTROL2]
        pieces[2 * row, STOP] = stop
        sweep = nodes[row, SWEEP].real
        sweep = math.copysign(min(max(abs(sweep), _MIN_SWEEP), _MAX_SWEEP), sweep)
        pieces[2 * row, TURN] = sweep
        fillet, radius = 2 * end_row + 1, nodes[end_row, FILLET].real
        pieces[fillet, PIECE_KIND] = END
        if radius > 0 and nodes[row, KIND].real == LINE and nodes[end_row, KIND].real == LINE:
            turn = compute_angle(stop - start, nodes[successors[end_row], POINT] - stop)
            if abs(turn) > _MIN_SWEEP:
                pieces[fillet, PIECE_KIND] = ARC
                pieces[fillet, TURN] = turn
                pieces[fillet, SETBACK] = radius * math.tan(abs(turn) / 2)
    for row in range(count):  # an edge's SETBACK is the factor by which its fillets must shrink
        demand = pieces[2 * row + 1, SETBACK].real + pieces[2 * successors[row] + 1, SETBACK].real
        length = compute_length(pieces[2 * row, STOP] - pieces[2 * row, START])
        pieces[2 * row, SETBACK] = length / max(demand, length)
    for row in range(count):
        end_row = successors[row]
        fillet = 2 * end_row + 1
        if pieces[fillet, PIECE_KIND].real == ARC:
            factor = min(pieces[2 * row, SETBACK].real, pieces[2 * end_row, SETBACK].real)
            corner = nodes[end_row, POINT]
            offset = corner - nodes[row, POINT]
            offset *= factor * pieces[fillet, SETBACK].real / compute_length(offset)
            stop = corner + offset * compute_direction(pieces[fillet, TURN].real)
            pieces[fillet, START] = pieces[2 * row, STOP] = corner - offset
            pieces[fillet, STOP] = pieces[2 * end_row, START] = stop
    for piece in range(2 * count):
        if pieces[piece, PIECE_KIND].real == ARC:
            weight = complex(0.5, 0.5 / math.tan(pieces[piece, TURN].real / 2))
            start = pieces[piece, START]
            pieces[piece, CENTER] = start + (pieces[piece, STOP] - start) * weight


def expand_pieces(table: ChainTable) -> ComplexArray:
    pieces = np.zeros((2 * len(table.nodes), PIECE_COLUMN_COUNT), np.complex128)
    _expand_pieces(table.nodes, table.successors, pieces)
    return pieces


@nonallocating_kernel
def evaluate_cubic(
    start: complex, control1: complex, control2: complex, end: complex, t: float
) -> tuple[complex, complex]:
    """The point and the derivative at `t`."""
    middle = control1 + (control2 - control1) * t
    first = start + (control1 - start) * t
    first += (middle - first) * t
    middle += (control2 + (end - control2) * t - middle) * t
    return first + (middle - first) * t, (middle - first) * 3.0


@nonallocating_kernel
def project_on_cubic(
    start: complex, control1: complex, control2: complex, end: complex, point: complex, t: float
) -> float:
    """One Gauss-Newton step from `t` toward the parameter that is nearest to `point`."""
    foot, velocity = evaluate_cubic(start, control1, control2, end, t)
    step = compute_dot(point - foot, velocity) / (compute_dot(velocity, velocity) + 1e-9)
    return min(max(t + min(max(step, -0.15), 0.15), 0.0), 1.0)


@nonallocating_kernel
def _project_points(
    pieces: ComplexArray,
    points: ComplexArray,
    expiries: NDArray[np.float64],
    indices: NDArray[np.int64],
    parameters: NDArray[np.float64],
    offsets: ComplexArray,
) -> None:
    """A piece at distance d is skipped until the points have traveled far enough to reach it.

    `expiries` holds that travel for each piece, followed by its minimum over each block of pieces.
    """
    travel, nearest, count = 0.0, 0, len(pieces)
    for index in range(len(points)):
        point, min_distance, first = points[index], math.inf, nearest
        travel += compute_length(point - points[max(index - 1, 0)])
        step = 0
        while step < count:
            piece = first + step if first + step < count else first + step - count
            step += 1
            if piece % _BLOCK_SIZE == 0 and count > _BLOCK_SIZE:
                block, block_stop = count + piece // _BLOCK_SIZE, min(piece + _BLOCK_SIZE, count)
                if expiries[block] - travel >= min_distance:
                    step += block_stop - piece - 1
                    continue
                expiries[block] = math.inf
                for member in range(piece, block_stop):
                    expiries[block] = min(expiries[block], expiries[member])
            if expiries[piece] - travel >= min_distance:
                continue
            kind, start, stop = (
                pieces[piece, PIECE_KIND].real,
                pieces[piece, START],
                pieces[piece, STOP],
            )
            chord = stop - start
            if kind == LINE:
                t = compute_dot(point - start, chord) / (compute_dot(chord, chord) + 1e-12)
                t = min(max(t, 0.0), 1.0)
                foot = start + chord * t
            elif kind == ARC:
                center, sweep = pieces[piece, CENTER], pieces[piece, TURN].real
                t = 0.5 + compute_angle(chord * complex(0.0, -sweep), point - center) / sweep
                scale = compute_length(start - center) / compute_length(point - center)
                foot = stop if t > 1 else center + (point - center) * scale
                foot = start if t < 0 or scale > 1e8 else foot
                t = min(max(t, 0.0), 1.0)
            elif kind == CUBIC:
                handle1, handle2 = pieces[piece, HANDLE1], pieces[piece, HANDLE2]
                t, min_square = 0.0, math.inf
                for seed in range(_CUBIC_SEED_COUNT):
                    seed_t = (seed + 0.5) / _CUBIC_SEED_COUNT
                    offset = point - evaluate_cubic(start, handle1, handle2, stop, seed_t)[0]
                    if compute_dot(offset, offset) < min_square:
                        t, min_square = seed_t, compute_dot(offset, offset)
                for _ in range(_NEWTON_STEP_COUNT):
                    t = project_on_cubic(start, handle1, handle2, stop, point, t)
                foot = evaluate_cubic(start, handle1, handle2, stop, t)[0]
            else:
                expiries[piece] = math.inf
                continue
            distance = compute_length(point - foot)
            expiries[piece] = travel + distance
            if distance < min_distance:
                min_distance, nearest = distance, piece
                indices[index], parameters[index], offsets[index] = piece, t, point - foot


def project_points(
    pieces: ComplexArray, points: ComplexArray
) -> tuple[NDArray[np.int64], NDArray[np.float64], ComplexArray]:
    """For each of `points`: the nearest piece, the parameter on it, and the offset from it."""
    count = len(points)
    indices, parameters = np.zeros(count, np.int64), np.zeros(count)
    offsets = np.full(count, 1e9, np.complex128)

    def project_slice(part: slice) -> None:
        expiries = np.zeros(len(pieces) + len(pieces) // _BLOCK_SIZE + 1)
        outputs = indices[part], parameters[part], offsets[part]
        _project_points(pieces, points[part], expiries, *outputs)

    map_slices(project_slice, count, _POINTS_PER_SLICE)
    return indices, parameters, offsets


def project_on_polyline(
    vertices: ComplexArray, points: ComplexArray
) -> tuple[NDArray[np.int64], NDArray[np.float64], ComplexArray]:
    """`project_points` for the open polyline through `vertices`."""
    is_present = np.arange(len(vertices)) < len(vertices) - 1
    return project_points(create_polyline_pieces(vertices, is_present), points)


def create_polyline_pieces(points: ComplexArray, is_present: NDArray[np.bool_]) -> ComplexArray:
    """A piece from each of `points` to the next, cyclically, where `is_present`."""
    pieces = np.zeros((len(points), PIECE_COLUMN_COUNT), np.complex128)
    pieces[:, PIECE_KIND] = np.where(is_present, LINE, END)
    pieces[:, START], pieces[:-1, STOP], pieces[-1, STOP] = points, points[1:], points[0]
    return pieces


def evaluate_pieces(pieces: ComplexArray, parameters: NDArray[np.float64]) -> ComplexArray:
    """The point of `pieces[i]` at `parameters[i]`."""
    kinds, start, handle1, handle2, stop, turn, center, _ = pieces.T
    t, s = parameters, 1 - parameters
    on_arc = center + (start - center) * np.exp(1j * turn * t)
    on_cubic = s * s * (s * start + 3 * t * handle1) + t * t * (3 * s * handle2 + t * stop)
    return np.choose(kinds.real.astype(int), [s * start + t * stop, on_arc, on_cubic, start])
