import numpy as np
import pytest

from treediff.fitting.structure.congruence import Item
from treediff.fitting.structure.grouping import factor_patterns, group_items
from treediff.geometry import Circle, Grid, Rect, Union
from treediff.geometry.booleans import flatten_shape
from treediff.languages.design.expressions import count_numbers
from treediff.languages.design.printer import format_design


def group_shapes(shapes):
    groups = group_items([Item.from_primitive(shape) for shape in shapes], 0.3, 0)
    assert sorted(id(item.shape) for group in groups for item in group.items) == sorted(
        map(id, shapes)
    )
    grouped = Union(tuple(group.shape for group in groups))
    expected = flatten_shape(Union(tuple(shapes)))
    assert flatten_shape(grouped).symmetric_difference(expected).area < 0.03 * expected.area
    return factor_patterns(grouped)


def create_circles(centers):
    return [Circle(8, center.real, center.imag) for center in np.ravel(centers).tolist()]


def test_row_of_four_is_a_grid_and_not_nested_mirrors():
    assert isinstance(group_shapes(create_circles(np.arange(4) * 30 - 45 + 0j)), Grid)


def test_staggered_grid_is_one_pattern():
    rows = np.arange(8)[:, None]
    shape = group_shapes(create_circles(np.arange(9) * 40 + 20 * (rows % 2) + 35j * rows))
    assert count_numbers(shape) <= 9


def test_ring_away_from_the_center_is_found_among_other_holes():
    ring = 200 + 90j + 60 * np.exp(2j * np.pi * np.arange(7) / 7)
    shape = group_shapes(create_circles([*ring, -300 + 17j]))
    assert "(Ring 7 200 90 (Circle 8 260 90))" in format_design(shape)


@pytest.mark.parametrize("seed", range(3))
def test_random_positions_are_each_covered_once(seed):
    cells = np.random.default_rng(seed).choice(144, 60, replace=False)
    shape = group_shapes(create_circles(cells % 12 * 30 + cells // 12 * 30j))
    assert count_numbers(shape) < 2 * len(cells)


def test_equal_areas_of_different_form_are_not_merged():
    shape = group_shapes([Rect(-50, 0, 40, 10), Rect(50, 0, 20, 20)])
    assert count_numbers(shape) == 8


def test_shared_mirror_is_factored_out_of_either_nesting(parse_shape):
    text = "(+ (Mirror x 0 (Mirror y 5 (Circle 1 9 9))) (Mirror y 5 (Circle 2 0 9)))"
    expected = "(Mirror y 5 (+ (Mirror x 0 (Circle 1 9 9)) (Circle 2 0 9)))"
    assert format_design(factor_patterns(parse_shape(text))) == expected
