"""Least-squares estimation of the parameters of any shapes, with their uncertainty."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treediff.fitting.outlines.chain import (
    ARC,
    HALF_WIDTH,
    PARAMETER_COUNT,
    SWEEP,
    Chain,
    ChainTable,
    Node,
    convert_path,
    create_node,
)
from treediff.fitting.outlines.least_squares import Linearization, minimize_cost
from treediff.fitting.outlines.normal_equations import FloatArray, compute_jacobian
from treediff.fitting.outlines.projection import expand_pieces, project_points
from treediff.fitting.outlines.samples import Samples, to_complex
from treediff.geometry import (
    Circle,
    Ngon,
    Path,
    Pattern,
    Polygon,
    Primitive,
    Rect,
    Shape,
    Stroke,
    Transform,
)
from treediff.geometry.transform import to_direction

_DIFFERENCE_STEP = 1e-5
_NOISE_CORRELATION_LENGTH = 3.0  # px along a contour


@dataclass(frozen=True, eq=False)
class Estimate:
    values: FloatArray  # [p]
    covariance: FloatArray  # [p, p]: 0 for a fixed parameter, and very large for an unobserved one
    max_error: float  # px, beyond the slack of blurred corners
    rms_error: float  # px

    @property
    def standard_errors(self) -> FloatArray:
        return np.sqrt(abs(self.covariance.diagonal()))


def _convert_primitive(shape: Primitive) -> Chain:
    """The number of nodes does not depend on the continuous parameters of `shape`."""
    match shape:
        case Path():
            return convert_path(shape)
        case Circle():
            offsets = shape.radius, -shape.radius
            return [Node(complex(shape.x + dx, shape.y), sweep=math.pi, kind=ARC) for dx in offsets]
        case Rect():
            center, axis = complex(shape.x, shape.y), to_direction(shape.angle) / 2
            u, v = axis * shape.width, axis * 1j * shape.height
            vertices = [center - u - v, center + u - v, center + u + v, center - u + v]
            corner = min(shape.corner, shape.width / 2, shape.height / 2)
        case Ngon():
            angles = (shape.angle + 360 * index / shape.count for index in range(shape.count))
            vertices = [complex(shape.x, shape.y) + shape.radius * to_direction(a) for a in angles]
            corner = shape.corner
        case Polygon():
            vertices, corner = [complex(*point) for point in shape.points], shape.corner
        case _:
            return list(map(create_node, shape.get_outline().edges)) or [Node(0)]
    return [Node(vertex, 0, 0, 0, corner) for vertex in vertices]


def concatenate_tables(tables: Sequence[ChainTable]) -> ChainTable:
    offsets = np.cumsum([0, *(len(table.nodes) for table in tables)])
    successors = [table.successors + offset for table, offset in zip(tables, offsets, strict=False)]
    return ChainTable(np.concatenate([table.nodes for table in tables]), np.concatenate(successors))


def _repeat_table(table: ChainTable, transforms: Sequence[Transform]) -> ChainTable:
    """One instance of `table` for each of the rigid `transforms`."""
    x, y, angles, is_reflection = np.array(
        [(item.x, item.y, item.angle, item.is_reflection) for item in transforms], float
    ).T[:, :, None, None]
    nodes = np.tile(table.nodes, (len(transforms), 1, 1))
    points = nodes[:, :, :SWEEP]
    points.imag *= 1 - 2 * is_reflection
    points *= np.exp(1j * np.radians(angles))
    points += x + 1j * y
    nodes[:, :, SWEEP] *= 1 - 2 * is_reflection[:, 0]
    successors = table.successors + len(table.nodes) * np.arange(len(transforms))[:, None]
    return ChainTable(nodes.reshape(-1, nodes.shape[2]), successors.ravel())


def create_table(shape: Shape) -> ChainTable:
    """The chain of each instance of each primitive in `shape`."""
    if isinstance(shape, Primitive):
        return ChainTable.from_chains([_convert_primitive(shape)])
    table = concatenate_tables([create_table(child) for child in shape.children])
    if isinstance(shape, Stroke):
        table.nodes[:, HALF_WIDTH] = shape.width / 2
    return _repeat_table(table, shape.list_transforms()) if isinstance(shape, Pattern) else table


def measure_table_distances(table: ChainTable, points: NDArray[np.complex128]) -> FloatArray:
    indices, _, offsets = project_points(expand_pieces(table), points)
    half_widths = table.nodes[indices >> 1, HALF_WIDTH].real
    return abs(abs(offsets) - half_widths)


def measure_distances(shape: Shape, points: NDArray[np.float64]) -> FloatArray:
    """float64[n]: the distance of each of `points`, [n, 2], to the nearest primitive's boundary.

    Patterns are expanded, and a `Stroke` is taken to have round caps and joins.
    """
    return measure_table_distances(create_table(shape), to_complex(points))


def summarize_errors(residuals: FloatArray, samples: Samples) -> tuple[float, float]:
    """The maximum error beyond the slack, and the weighted RMS error, of visible `samples`."""
    if not len(residuals):
        return 0.0, 0.0
    max_error = max(float((abs(residuals) - samples.slack).max()), 0.0)
    return max_error, math.sqrt(residuals**2 @ samples.weights / samples.weights.sum())


def _get_parameters(table: ChainTable) -> FloatArray:
    return table.nodes.view(np.float64)[:, : 2 * PARAMETER_COUNT].ravel()


def _add_shape_system(
    shape: Shape, perturbed_shapes: Sequence[Shape], samples: Samples, system: FloatArray
) -> FloatArray:
    """Add the normal equations of one shape to `system` by the chain rule. Returns residuals."""
    table = create_table(shape)
    parameters = _get_parameters(table)
    unknowns, derivatives = [], []
    for index, perturbed in enumerate(perturbed_shapes):
        if perturbed != shape:
            perturbed_parameters = _get_parameters(create_table(perturbed))
            if len(perturbed_parameters) == len(parameters):
                unknowns.append(index)
                derivatives.append(perturbed_parameters)
    # [slot, part, unknown]
    node_jacobian = (np.reshape(derivatives, (-1, len(parameters))) - parameters) / _DIFFERENCE_STEP
    node_jacobian = node_jacobian.T.reshape(len(parameters) // 2, 2, len(unknowns))
    residuals, slots, gradients = compute_jacobian(table, samples.points, constrained=False)
    selected = node_jacobian[slots].reshape(*gradients.shape, len(unknowns))
    augmented = np.column_stack([(gradients[:, None] @ selected)[:, 0], residuals])
    rows = np.array([*unknowns, -1])
    system[rows[:, None], rows] += (augmented.T * samples.weights) @ augmented
    return residuals


def fit_parameters(
    build: Callable[[FloatArray], Sequence[Shape]],
    initial_values: ArrayLike,
    sample_sets: Sequence[Samples],
    *,
    free: ArrayLike | None = None,
    max_step_count: int = 10,
) -> Estimate:
    """Minimize the squared distances from each of `sample_sets` to its shape in `build(values)`.

    Only the values where `free`, bool[p], is True change. Distances are differentiated
    analytically with respect to the nodes of each shape, and `build` by finite differences.
    """
    values = np.array(initial_values, np.float64)
    free_indices = np.arange(len(values)) if free is None else np.flatnonzero(free)
    sample_sets = [samples.select_visible() for samples in sample_sets]
    steps = np.eye(len(values))[free_indices] * _DIFFERENCE_STEP

    def linearize(free_values: FloatArray) -> Linearization:
        values[free_indices] = free_values
        system = np.zeros((len(free_values) + 1, len(free_values) + 1))
        variants = zip(build(values.copy()), *map(build, values + steps), strict=True)
        residuals = [
            _add_shape_system(shapes[0], shapes[1:], samples, system)
            for shapes, samples in zip(variants, sample_sets, strict=True)
        ]
        return Linearization(free_values, system, np.concatenate(residuals))

    best = minimize_cost(linearize, values[free_indices], max_step_count, precision=1e-3)
    values[free_indices] = best.values
    weights = np.concatenate([samples.weights for samples in sample_sets])
    slack = np.concatenate([samples.slack for samples in sample_sets])
    independent_count = min(len(weights), weights.sum() / _NOISE_CORRELATION_LENGTH)
    variance = (best.cost + 1e-9) / max(independent_count - len(free_indices), 1)
    information = best.system[:-1, :-1] + 1e-9 * np.eye(len(free_indices))
    covariance = np.zeros((len(values), len(values)))
    covariance[free_indices[:, None], free_indices] = variance * np.linalg.inv(information)
    max_error = float((abs(best.residuals) - slack).max(initial=0))
    return Estimate(values, covariance, max_error, math.sqrt(best.cost / max(weights.sum(), 1e-9)))
