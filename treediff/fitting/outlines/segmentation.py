"""Dynamic programming on description length: from samples to lines, arcs and cubic curves."""

import math

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    ARC,
    CUBIC,
    END,
    HORIZONTAL,
    LINE,
    UNTIED,
    VERTICAL,
    Chain,
    Node,
)
from treediff.fitting.outlines.projection import (
    compute_angle,
    compute_direction,
    compute_length,
)
from treediff.fitting.outlines.segment_models import FloatArray, fit_cubic, fit_line_and_arc
from treediff.geometry.outline import ComplexArray
from treediff.jit.decorators import nonallocating_kernel

# A state is the kind of the last edge. An arc that is tangent to the line before it is a fillet,
# which costs 1 number if a tangent line follows.
_FILLET, _ALIGNED_LINE = 3, 4
_STATE_COUNT = 4
# Columns of the record of a state.
_COST, _SOURCE, _SOURCE_STATE, _MODEL, _FIRST_VALUE, _SECOND_VALUE, _TANGENT = range(7)
_CUBIC_COST = 5.6  # between 6, and the 4 of a curve whose first handle is a reflection
_MIN_CUBIC_GAIN = 0.2  # numbers; a curve that could gain less is not fitted
_MAX_FILLET_TURN = math.radians(175)
_MIN_ALIGNED_LENGTH = 7  # tolerances; the direction of a shorter line is uncertain
_MAX_IDLE_SPAN = 24  # breakpoints for which a start is tried without having been the best
_MAX_CUBIC_SPAN = 80
_MAX_FAILURE_COUNT = 3


@nonallocating_kernel
def compute_error_budget(tolerance: float, length: float) -> float:
    """The sum of squared errors, in px^2, that is worth one number on `length` px of contour."""
    return tolerance * tolerance * min(0.5 + length / 12, 16 * max(1.0, tolerance))


@nonallocating_kernel
def compute_alignment_budget(tolerance: float, length: float) -> float:
    """The sum of squared errors that aligning a line with an axis may add: about the noise."""
    return tolerance * tolerance * (0.1 * max(1.0, tolerance) + 0.006 * length)


@nonallocating_kernel
def _fill_records(
    points: ComplexArray,
    weights: FloatArray,
    limits: FloatArray,
    breakpoints: NDArray[np.int64],
    tolerance: float,
    curves: bool,
    records: ComplexArray,
    counters: NDArray[np.int64],
    scratch: FloatArray,
) -> None:
    """`counters[i]` holds the consecutive failures of start i, and the last stop that it won."""
    oldest = 0
    for stop in range(1, len(breakpoints)):
        last, min_cost, best_start = breakpoints[stop], math.inf, stop - 1
        for start in range(oldest, stop):
            is_idle = stop - max(start, counters[start, 1]) > _MAX_IDLE_SPAN
            if is_idle or counters[start, 0] >= _MAX_FAILURE_COUNT:
                oldest += start == oldest
                continue
            first, base_state = breakpoints[start], LINE
            for state in range(1, _FILLET):
                if records[start, state, _COST].real < records[start, base_state, _COST].real:
                    base_state = state
            base_cost, length = records[start, base_state, _COST].real, 0.0
            for index in range(first, last):
                length += weights[index]
            line_error, alignment_error, direction, arc_error, sweep = fit_line_and_arc(
                points, weights, limits, first, last
            )
            if start == stop - 1 and line_error == math.inf:
                line_error = length * tolerance * tolerance
            budget, chord = compute_error_budget(tolerance, length), points[last] - points[first]
            error, control1, control2 = min(line_error, arc_error), 0j, 0j
            cubic_error = math.inf
            if curves and stop - start <= _MAX_CUBIC_SPAN and last - first > 5:
                if base_cost + _CUBIC_COST + _MIN_CUBIC_GAIN >= min_cost:
                    error = 0.0  # not tried, so not a failure
                elif min(2 + line_error / budget, 3 + arc_error / budget) > _CUBIC_COST:
                    cubic_error, control1, control2 = fit_cubic(
                        points, weights, limits, first, last, scratch
                    )
            counters[start, 0] = (
                counters[start, 0] + 1 if min(error, cubic_error) == math.inf else 0
            )
            for state in range(_STATE_COUNT):
                model, source_state, cost = state, base_state, base_cost
                first_value, second_value, tangent = complex(sweep), 0j, direction
                if state == LINE:
                    fillet = records[start, _FILLET]
                    kink = compute_angle(fillet[_TANGENT], direction)
                    is_tangent = kink * kink < fillet[_SECOND_VALUE].real
                    if is_tangent and fillet[_COST].real < cost:
                        source_state, cost = _FILLET, fillet[_COST].real
                    cost += 2 + line_error / budget
                    is_long = length > _MIN_ALIGNED_LENGTH * tolerance
                    if is_long and alignment_error < compute_alignment_budget(tolerance, length):
                        model, cost = _ALIGNED_LINE, cost - 1
                elif state == ARC:
                    cost += 3 + arc_error / budget
                elif state == CUBIC:
                    cost += _CUBIC_COST + cubic_error / budget
                    first_value, second_value = control1, control2
                else:
                    # A kink of angle a displaces an arc of radius r by r * a^2 / 2.
                    rotation = compute_direction(sweep / 2)
                    max_square = min(tolerance * abs(sweep) / compute_length(chord), 0.2)
                    kink = compute_angle(records[start, LINE, _TANGENT] * rotation, chord)
                    max_turn = abs(sweep) + 2 * math.sqrt(max_square)
                    if start == 0 or max_turn > _MAX_FILLET_TURN or kink * kink > max_square:
                        continue
                    source_state, cost = (
                        LINE,
                        records[start, LINE, _COST].real + 1 + arc_error / budget,
                    )
                    second_value, tangent = complex(max_square), chord * rotation
                record = records[stop, state]
                if cost < record[_COST].real:
                    record[_COST], record[_SOURCE], record[_SOURCE_STATE] = (
                        cost,
                        start,
                        source_state,
                    )
                    record[_MODEL], record[_TANGENT] = model, tangent
                    record[_FIRST_VALUE], record[_SECOND_VALUE] = first_value, second_value
                    if state != _FILLET and cost < min_cost:
                        min_cost, best_start = cost, start
        counters[best_start, 1] = stop


def segment_samples(
    points: ComplexArray,
    weights: FloatArray,
    limits: FloatArray,
    breakpoints: NDArray[np.int64],
    tolerance: float,
    curves: bool,
) -> Chain:
    """The cheapest open chain whose nodes lie at some of `breakpoints`, including both ends.

    An arc that can be a fillet has its radius in `fillet`, and is still an edge of its own.
    """
    records = np.zeros((len(breakpoints), _STATE_COUNT, _TANGENT + 1), np.complex128)
    records[:, :, _COST], records[0, ARC, _COST] = np.inf, 0
    counters, scratch = np.zeros((len(breakpoints), 2), np.int64), np.empty(len(points))
    _fill_records(
        points, weights, limits, breakpoints, tolerance, curves, records, counters, scratch
    )
    stop, state = len(breakpoints) - 1, int(records[-1, :_FILLET, _COST].real.argmin())
    chain = [Node(complex(points[breakpoints[-1]]), kind=END, sample_index=int(breakpoints[-1]))]
    while stop:
        _, source, source_state, model, first, second, tangent = records[stop, state].tolist()
        stop, state = int(source.real), int(source_state.real)
        node = Node(complex(points[breakpoints[stop]]), sample_index=int(breakpoints[stop]))
        if model == CUBIC:
            node = node._replace(control1=first, control2=second, kind=CUBIC)
        elif model in (ARC, _FILLET):
            radius = abs(chain[-1].point - node.point) / (2 * abs(math.sin(first.real / 2)) + 1e-9)
            node = node._replace(sweep=first.real, kind=ARC, fillet=radius * (model == _FILLET))
        else:
            tie = HORIZONTAL if abs(tangent.real) > abs(tangent.imag) else VERTICAL
            node = node._replace(tie=tie if model == _ALIGNED_LINE else UNTIED)
        chain.append(node)
    return chain[::-1]
