"""Kernels that accumulate the normal equations of a chain, with analytic Jacobians.

A slot is one complex parameter: `row * PARAMETER_COUNT + column` of a node table. The gradient of
a residual with respect to a slot is a complex number. `columns`, int64[2 * slot count], gives the
unknown that the real and the imaginary part of each slot is, or -1 if it is fixed. `system`,
float64[n + 1, n + 1], accumulates [J r]' W [J r] for n unknowns, so its last entry is the cost.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    ARC,
    CONTROL1,
    CONTROL2,
    CUBIC,
    END,
    FILLET,
    HALF_WIDTH,
    HORIZONTAL,
    IS_SMOOTH,
    KIND,
    LINE,
    PARAMETER_COUNT,
    POINT,
    REFLECTED,
    SWEEP,
    TIE,
    VERTICAL,
    ChainTable,
)
from treediff.fitting.outlines.projection import (
    CENTER,
    SETBACK,
    START,
    STOP,
    TURN,
    compute_angle,
    compute_direction,
    compute_dot,
    compute_length,
    expand_pieces,
    project_points,
)
from treediff.geometry.outline import ComplexArray
from treediff.jit.decorators import nonallocating_kernel

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.int64]
SLOTS_PER_RESIDUAL = 5
CONSTRAINTS_PER_NODE = 4
_TIE_WEIGHT = 1e3  # each weight multiplies a residual: px, or radians for a smooth join
_SMOOTH_WEIGHT = 300.0
_OVERLAP_WEIGHT = 3.0


@nonallocating_kernel
def differentiate_distances(
    nodes: ComplexArray,
    successors: IndexArray,
    predecessors: IndexArray,
    pieces: ComplexArray,
    indices: IndexArray,
    parameters: FloatArray,
    offsets: ComplexArray,
    residuals: FloatArray,
    slots: IndexArray,
    gradients: ComplexArray,
) -> None:
    """Write one residual for each projected point. `gradients` must be zero."""
    for index in range(len(indices)):
        piece, t = indices[index], parameters[index]
        row = piece >> 1
        end_row, distance = successors[row], compute_length(offsets[index])
        normal = offsets[index] * (-1 / distance)
        base, start, end = row * PARAMETER_COUNT, nodes[row, POINT], nodes[end_row, POINT]
        residuals[index] = distance - nodes[row, HALF_WIDTH].real
        kind, sweep, s = nodes[row, KIND].real, pieces[piece, TURN].real, 1 - t
        third_slot, fourth_slot = base + CONTROL1, base + CONTROL2
        third = fourth = 0j
        if piece & 1:
            # A fillet follows the normal displacement of both lines at its ends.
            previous_row, center = predecessors[row], pieces[piece, CENTER]
            first, last = pieces[piece, START] - center, pieces[piece, STOP] - center
            alpha, beta = (
                math.sin(s * sweep) / math.sin(sweep),
                math.sin(t * sweep) / math.sin(sweep),
            )
            scale = compute_dot(normal, first * alpha + last * beta) / compute_length(first)
            fourth_slot, fourth = base + FILLET, complex(scale * (1 - alpha - beta))
            first *= scale * alpha / compute_length(first)
            last *= scale * beta / compute_length(last)
            setback = compute_length(pieces[piece, START] - start)
            third_slot = previous_row * PARAMETER_COUNT
            third = first * (setback / compute_length(start - nodes[previous_row, POINT]))
            at_end = last * (setback / compute_length(end - start))
            at_start = first + last - third - at_end
        elif kind == LINE:
            foot = pieces[piece, START] * s + pieces[piece, STOP] * t
            at_end = normal * (compute_length(foot - start) / compute_length(end - start))
            at_start = normal - at_end
        elif kind == ARC:
            # foot = start + (end - start) * factor
            rotation = compute_direction(sweep * t)
            inverse = complex(-0.5, -0.5 / math.tan(sweep / 2))
            factor = (rotation - 1.0) * inverse
            derivative = (rotation * (t * inverse) - factor * (inverse + 1.0)) * 1j
            third_slot, third = (
                base + SWEEP,
                complex(compute_dot(normal, (end - start) * derivative)),
            )
            at_end = normal * factor.conjugate()
            at_start = normal - at_end
        else:
            at_start, at_end = normal * (s * s * s), normal * (t * t * t)
            third, fourth = normal * (3 * s * s * t), normal * (3 * s * t * t)
        slots[index, 0], gradients[index, 0] = base, at_start
        slots[index, 1], gradients[index, 1] = end_row * PARAMETER_COUNT, at_end
        slots[index, 2], gradients[index, 2] = third_slot, third
        slots[index, 3], gradients[index, 3] = fourth_slot, fourth
        slots[index, 4], gradients[index, 4] = base + HALF_WIDTH, -1.0


@nonallocating_kernel
def differentiate_constraints(
    nodes: ComplexArray,
    successors: IndexArray,
    predecessors: IndexArray,
    pieces: ComplexArray,
    residuals: FloatArray,
    slots: IndexArray,
    gradients: ComplexArray,
) -> None:
    """Write CONSTRAINTS_PER_NODE weighted residuals for each node. The outputs must be zero."""
    for row in range(len(nodes)):
        previous_row, end_row = predecessors[row], successors[row]
        kind, previous_kind = nodes[row, KIND].real, nodes[previous_row, KIND].real
        if kind == END:
            continue
        point, tie, index = nodes[row, POINT], nodes[row, TIE].real, row * CONSTRAINTS_PER_NODE
        # The slots that give the directions of the incoming and the outgoing edge.
        back_column = CONTROL2 if previous_kind == CUBIC else POINT
        front_row, front_column = (row, CONTROL1) if kind == CUBIC else (end_row, POINT)
        incoming = point - nodes[previous_row, back_column]
        outgoing = nodes[front_row, front_column] - point
        for output in range(index, index + CONSTRAINTS_PER_NODE):
            slots[output, 0] = row * PARAMETER_COUNT
            slots[output, 1] = front_row * PARAMETER_COUNT + front_column
            slots[output, 2] = previous_row * PARAMETER_COUNT + back_column
        is_reflected = tie == REFLECTED and previous_kind == CUBIC
        for axis in range(2):
            if is_reflected or tie == (HORIZONTAL if axis else VERTICAL):
                direction = complex(1 - axis, axis) * _TIE_WEIGHT
                back = direction if is_reflected else 0j
                residual = compute_dot(outgoing, direction) - compute_dot(incoming, back)
                residuals[index + axis], gradients[index + axis, 0] = residual, -direction - back
                gradients[index + axis, 1], gradients[index + axis, 2] = direction, back
        index += 2
        if nodes[row, IS_SMOOTH].real > 0 and previous_kind != END and not is_reflected:
            half_sweeps = (nodes[row, SWEEP].real + nodes[previous_row, SWEEP].real) / 2
            turn = compute_angle(incoming * compute_direction(half_sweeps), outgoing)
            front = outgoing * complex(
                0.0, _SMOOTH_WEIGHT / (compute_dot(outgoing, outgoing) + 1e-9)
            )
            back = incoming * complex(
                0.0, _SMOOTH_WEIGHT / (compute_dot(incoming, incoming) + 1e-9)
            )
            residuals[index], gradients[index, 0] = _SMOOTH_WEIGHT * turn, -front - back
            gradients[index, 1], gradients[index, 2] = front, back
            slots[index, 3] = row * PARAMETER_COUNT + SWEEP
            slots[index, 4] = previous_row * PARAMETER_COUNT + SWEEP
            gradients[index, 3] = gradients[index, 4] = -_SMOOTH_WEIGHT / 2
        index += 1
        if pieces[2 * row, SETBACK].real < 1:  # the fillets at both ends of a line overlap
            length = compute_length(outgoing)
            residuals[index] = _OVERLAP_WEIGHT * length * (1 / pieces[2 * row, SETBACK].real - 1)
            direction = outgoing * (_OVERLAP_WEIGHT / length)
            gradients[index, 0], gradients[index, 1] = direction, -direction
            for side in range(2):
                fillet_row = end_row if side else row
                slope = math.tan(abs(pieces[2 * fillet_row + 1, TURN].real) / 2)
                slots[index, 3 + side] = fillet_row * PARAMETER_COUNT + FILLET
                gradients[index, 3 + side] = _OVERLAP_WEIGHT * slope


@nonallocating_kernel
def _accumulate_system(
    residuals: FloatArray,
    slots: IndexArray,
    gradients: FloatArray,
    weights: FloatArray,
    columns: IndexArray,
    unknowns: IndexArray,
    values: FloatArray,
    system: FloatArray,
) -> None:
    """`unknowns` and `values` are scratch space for the nonzero entries of one row."""
    unknowns[0] = len(system) - 1
    for index in range(len(residuals)):
        values[0], count = residuals[index], 1
        for entry in range(2 * SLOTS_PER_RESIDUAL):
            column = columns[2 * slots[index, entry >> 1] + (entry & 1)]
            if column >= 0 and gradients[index, entry] != 0:
                unknowns[count], values[count] = column, gradients[index, entry]
                count += 1
        weight = weights[index] if index < len(weights) else 1.0
        for first in range(count):
            for second in range(count):
                system[unknowns[first], unknowns[second]] += weight * values[first] * values[second]


class Jacobian(NamedTuple):
    """Sparse rows: first one for each point, then those of the constraints."""

    residuals: FloatArray  # [n]
    slots: IndexArray  # [n, SLOTS_PER_RESIDUAL]
    gradients: FloatArray  # [n, 2 * SLOTS_PER_RESIDUAL]: both parts of the gradient for each slot


def compute_jacobian(table: ChainTable, points: ComplexArray, *, constrained: bool) -> Jacobian:
    """The distances of `points` to `table`, its constraints if `constrained`, and derivatives."""
    pieces, point_count = expand_pieces(table), len(points)
    count = point_count + constrained * CONSTRAINTS_PER_NODE * len(table.nodes)
    residuals, slots = np.zeros(count), np.zeros((count, SLOTS_PER_RESIDUAL), np.int64)
    gradients = np.zeros((count, SLOTS_PER_RESIDUAL), np.complex128)
    links = *table, table.successors.argsort(), pieces
    differentiate_distances(*links, *project_points(pieces, points), residuals, slots, gradients)
    if constrained:
        differentiate_constraints(
            *links, residuals[point_count:], slots[point_count:], gradients[point_count:]
        )
    return Jacobian(residuals, slots, gradients.view(np.float64))


def build_system(
    jacobian: Jacobian, weights: FloatArray, columns: IndexArray, unknown_count: int
) -> FloatArray:
    """The augmented normal equations. Rows of `jacobian` beyond `weights` have the weight 1."""
    system, size = np.zeros((unknown_count + 1, unknown_count + 1)), 2 * SLOTS_PER_RESIDUAL + 1
    _accumulate_system(
        *jacobian, weights, columns, np.empty(size, np.int64), np.empty(size), system
    )
    return system
