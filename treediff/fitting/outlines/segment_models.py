"""Kernels that fit one line, arc or cubic curve to the samples from `first` to `last` inclusive.

Each returns a weighted sum of squared errors in px^2, which is infinite if an error exceeds the
sample's entry in `limits`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.projection import (
    compute_angle,
    compute_dot,
    compute_length,
    evaluate_cubic,
    project_on_cubic,
)
from treediff.geometry.outline import ComplexArray
from treediff.jit.decorators import nonallocating_kernel

FloatArray = NDArray[np.float64]
_END_LIMIT_FACTOR = 0.75  # neighbors share their ends, so those must be closer than the limit
_MAX_SWEEP = math.radians(345)
_CUBIC_STEP_COUNT = 10
_CUBIC_SAMPLE_COUNT = 16  # at most, in the steps; the final error is that of all samples
_MIN_STEP_GAIN = 1.4  # the factor by which a step must lower the error for another to follow
_TANGENTIAL_WEIGHT = 0.0005


@nonallocating_kernel
def fit_line_and_arc(
    points: ComplexArray, weights: FloatArray, limits: FloatArray, first: int, last: int
) -> tuple[float, float, complex, float, float]:
    """The line's error, the error that alignment with an axis adds, and the line's direction;
    then the arc's error and sweep in radians."""
    total, mean, origin = 1e-12, 0j, points[first]
    for index in range(first, last + 1):
        total += weights[index]
        mean += (points[index] - origin) * weights[index]
    mean = origin + mean * (1 / total)
    spread, moment, cubic_moment = 0.0, 0j, 0j
    for index in range(first, last + 1):
        offset = points[index] - mean
        square = weights[index] * compute_dot(offset, offset)
        spread += square
        moment += offset * offset * weights[index]
        cubic_moment += offset * square
    anisotropy, chord = compute_length(moment), points[last] - origin
    # The principal direction is the square root of `moment` that is nearest to the chord.
    direction = chord * anisotropy + moment * chord.conjugate() + 1e-30
    direction *= 1 / compute_length(direction)
    line_error = max(spread - anisotropy, 0.0) / 2
    # The center of the algebraic least-squares circle, relative to the mean.
    determinant = (spread - anisotropy) * (spread + anisotropy) + 1e-9
    center = (cubic_moment * spread - moment * cubic_moment.conjugate()) * (1 / determinant)
    radius = math.sqrt(spread / total + compute_dot(center, center))
    center += mean
    arc_error, position, length = 0.0, -math.inf, 0.0
    for index in range(first, last + 1):
        limit = limits[index] * (_END_LIMIT_FACTOR if index == first or index == last else 1.0)  # noqa: SIM109
        local = (points[index] - mean) * direction.conjugate()
        position = max(position, local.real)
        if abs(local.imag) > limit or position - local.real > limit:
            line_error = math.inf
        error = compute_length(points[index] - center) - radius
        arc_error += weights[index] * error * error if abs(error) <= limit else math.inf
        length += compute_length(points[index] - points[max(index - 1, first)])
        if line_error == math.inf and arc_error == math.inf:
            break
    middle = points[(first + last) >> 1]
    sweep = 2 * compute_angle(middle - origin, points[last] - middle)
    angle = compute_angle(origin - center, points[last] - center)
    sweep = angle + 2 * math.pi * math.floor((sweep - angle) / (2 * math.pi) + 0.5)
    if abs(sweep) > _MAX_SWEEP or length > 1.2 * abs(sweep) * radius + limits[last]:
        arc_error = math.inf
    return line_error, (anisotropy - abs(moment.real)) / 2, direction, arc_error, sweep


@nonallocating_kernel
def fit_cubic(
    points: ComplexArray,
    weights: FloatArray,
    limits: FloatArray,
    first: int,
    last: int,
    parameters: FloatArray,
) -> tuple[float, complex, complex]:
    """The error and the control points of a curve from `points[first]` to `points[last]`.

    `parameters`, float64[n], is scratch space. Steps after the first minimize normal distances.
    """
    start, end, length = points[first], points[last], 0.0
    for index in range(first, last + 1):
        length += compute_length(points[index] - points[max(index - 1, first)])
        parameters[index] = length
    control1, control2 = start + (end - start) * (1 / 3), end - (end - start) * (1 / 3)
    error = max_ratio = 0.0
    stride, is_final = (last - first) // _CUBIC_SAMPLE_COUNT + 1, False
    for step in range(_CUBIC_STEP_COUNT + 2):
        # The normal equations in 2 x 2 blocks. A block maps z to a * z + b * conj(z).
        a11 = a12 = a22 = 1e-9
        b11 = b12 = b22 = rhs1 = rhs2 = 0j
        previous_error, error, max_ratio = error, 0.0, 0.0
        for index in range(first + 1 + stride // 2, last, stride):
            point, t = points[index], parameters[index]
            if is_final:  # samples that the steps skipped have no parameter yet
                t = project_on_cubic(start, control1, control2, end, point, parameters[index - 1])
            t = project_on_cubic(start, control1, control2, end, point, t) if step else t / length
            parameters[index] = t
            foot, velocity = evaluate_cubic(start, control1, control2, end, t)
            offset, weight = point - foot, weights[index]
            scale = (1 - 2 * _TANGENTIAL_WEIGHT) / (compute_dot(velocity, velocity) + 1e-12)
            mirror = velocity * velocity * (-scale if step else 0.0)
            square = compute_dot(offset, offset)
            error += weight * square
            max_ratio = max(max_ratio, square / (limits[index] * limits[index]))
            basis1, basis2 = 3 * (1 - t) * (1 - t) * t, 3 * (1 - t) * t * t
            w11, w12, w22 = (
                weight * basis1 * basis1,
                weight * basis1 * basis2,
                weight * basis2 * basis2,
            )
            a11, a12, a22 = a11 + w11, a12 + w12, a22 + w22
            b11, b12, b22 = b11 + mirror * w11, b12 + mirror * w12, b22 + mirror * w22
            offset = (offset + mirror * offset.conjugate()) * weight
            rhs1, rhs2 = rhs1 + offset * basis1, rhs2 + offset * basis2
        is_converged = error < previous_error < _MIN_STEP_GAIN * error or max_ratio < 0.02
        if is_final or step == _CUBIC_STEP_COUNT or (step > 2 and is_converged):
            if stride == 1 or max_ratio > 1:
                break
            stride, is_final = 1, True
            continue
        # Eliminate the first block; (p, q) is the product of block 12 and the inverse of block 11.
        scale = 1 / (a11 * a11 - compute_dot(b11, b11) + 1e-18)
        p, q = (a12 * a11 - b12 * b11.conjugate()) * scale, (b12 * a11 - b11 * a12) * scale
        a22 -= p.real * a12 + compute_dot(q, b12)
        b22 -= p * b12 + q * a12
        rhs2 -= p * rhs1 + q * rhs1.conjugate()
        delta = (rhs2 * a22 - b22 * rhs2.conjugate()) * (
            1 / (a22 * a22 - compute_dot(b22, b22) + 1e-18)
        )
        rhs1 -= delta * a12 + b12 * delta.conjugate()
        control1 += (rhs1 * a11 - b11 * rhs1.conjugate()) * scale
        control2 += delta
    min_handle = min(compute_length(control1 - start), compute_length(control2 - end))
    max_handle = max(compute_length(control1 - start), compute_length(control2 - end))
    is_valid = max_ratio <= 1 and min_handle > 0.03 * length and max_handle < length
    return error if is_valid else math.inf, control1, control2
