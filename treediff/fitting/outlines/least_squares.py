"""Levenberg-Marquardt minimization, and its application to the parameters of chains."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treediff.fitting.outlines.chain import (
    ARC,
    CONTROL1,
    CONTROL2,
    CUBIC,
    FILLET,
    KIND,
    PARAMETER_COUNT,
    POINT,
    SWEEP,
    ChainTable,
)
from treediff.fitting.outlines.normal_equations import FloatArray, build_system, compute_jacobian
from treediff.fitting.outlines.samples import Samples

_ANCHOR_WEIGHT = 0.5  # px of contour
_MIN_DAMPING = 0.003  # keeps a parameter that no sample determines at its initial value


class Linearization(NamedTuple):
    values: FloatArray  # [p]
    system: FloatArray  # [p + 1, p + 1]: the augmented normal equations at `values`
    residuals: FloatArray  # [n]: px

    @property
    def cost(self) -> float:
        return self.system[-1, -1]


def minimize_cost(
    linearize: Callable[[FloatArray], Linearization],
    values: FloatArray,
    max_step_count: int,
    precision: float,
    max_cost: float = np.inf,
) -> Linearization:
    """Iterate until a step is predicted to lower the cost by less than the fraction `precision`.

    A step may raise the cost moderately, since stiff constraints are only met by the step after
    it. Iteration stops early if the predicted minimum stays above `max_cost`.
    """
    best = current = linearize(values)
    damping, identity = _MIN_DAMPING, np.eye(len(values))
    for step_index in range(max_step_count):
        gradient = current.system[:-1, -1]
        try:
            step = np.linalg.solve(current.system[:-1, :-1] + damping * identity, gradient)
        except np.linalg.LinAlgError:
            break
        decrease = step @ gradient
        if not decrease > precision * (current.cost + 0.01):
            break
        if step_index > 0 and current.cost - decrease > max_cost:
            break
        trial = linearize(current.values - step)
        if trial.cost < best.cost:
            best = current = trial
            damping = max(damping / 5, _MIN_DAMPING)
        elif current is best and trial.cost < 30 * best.cost:
            current = trial
        else:
            current, damping = best, damping * 30
    return best


def mark_parameters(table: ChainTable) -> NDArray[np.bool_]:
    """bool[m, PARAMETER_COUNT, 2]: the real and imaginary parts that shape each edge."""
    kinds = table.nodes[:, KIND].real
    is_used = np.zeros((len(kinds), PARAMETER_COUNT, 2), bool)
    is_used[:, POINT] = True
    is_used[kinds == CUBIC, CONTROL1 : CONTROL2 + 1] = True
    is_used[:, SWEEP, 0] = kinds == ARC
    is_used[:, FILLET, 0] = table.nodes[:, FILLET].real > 0
    return is_used


def refine_table(
    table: ChainTable,
    samples: Samples,
    is_free: NDArray[np.bool_],
    *,
    anchors: Sequence[tuple[int, complex]] = (),
    max_step_count: int = 8,
    precision: float = 0.02,
    max_cost: float = np.inf,
) -> Linearization:
    """Fit the parameters marked in `is_free` (see `mark_parameters`) to `samples`, in place.

    Each of `anchors` is a row and a point that attracts its node, which could otherwise slide.
    """
    rows, parts = is_free.reshape(len(is_free), -1).nonzero()
    columns = np.full(is_free.size, -1)
    columns[is_free.ravel()] = np.arange(len(rows))
    parameters = table.nodes.view(np.float64)

    def linearize(values: FloatArray) -> Linearization:
        parameters[rows, parts] = values
        jacobian = compute_jacobian(table, samples.points, constrained=True)
        system = build_system(jacobian, samples.weights, columns, len(values))
        for row, point in anchors:
            offset, first = table.nodes[row, POINT] - point, columns[2 * PARAMETER_COUNT * row]
            system[-1, -1] += _ANCHOR_WEIGHT * abs(offset) ** 2
            for column, residual in enumerate((offset.real, offset.imag), first):
                system[column, column] += _ANCHOR_WEIGHT
                system[column, -1] += _ANCHOR_WEIGHT * residual
        return Linearization(values, system, jacobian.residuals[: len(samples.points)])

    best = minimize_cost(linearize, parameters[rows, parts], max_step_count, precision, max_cost)
    parameters[rows, parts] = best.values
    return best
