import numpy as np
import pytest

from treediff.fitting.outlines.chain import (
    ARC,
    CUBIC,
    HORIZONTAL,
    PARAMETER_COUNT,
    REFLECTED,
    ChainTable,
    Node,
)  # fmt: skip
from treediff.fitting.outlines.least_squares import mark_parameters
from treediff.fitting.outlines.normal_equations import compute_jacobian
from treediff.fitting.outlines.projection import evaluate_pieces, expand_pieces

CHAIN = [
    Node(0j, tie=HORIZONTAL),
    Node(100 + 3j, fillet=15),
    Node(120 + 80j, sweep=1.2, kind=ARC, is_smooth=True),
    Node(70 + 130j, 50 + 135j, 40 + 100j, kind=CUBIC, is_smooth=True),
    Node(10 + 100j, -20 + 90j, -30 + 30j, kind=CUBIC, tie=REFLECTED),
]


def test_jacobian_matches_finite_differences():
    table = ChainTable.from_chains([CHAIN])
    pieces = expand_pieces(table)[[0, 2, 3, 4, 6, 8]].repeat(3, axis=0)
    points = evaluate_pieces(pieces, np.tile([0.25, 0.5, 0.75], 6)) + (0.3 + 0.2j)
    residuals, slots, gradients = compute_jacobian(table, points, constrained=True)
    for row, column, part in np.argwhere(mark_parameters(table)):
        nodes = table.nodes.copy()
        nodes[row, column] += 1e-6 * 1j**part
        perturbed = compute_jacobian(table._replace(nodes=nodes), points, constrained=True)
        actual = (gradients[:, part::2] * (slots == row * PARAMETER_COUNT + column)).sum(axis=1)
        assert actual == pytest.approx((perturbed.residuals - residuals) / 1e-6, abs=5e-3)
