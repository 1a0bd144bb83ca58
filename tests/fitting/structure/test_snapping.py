import pytest

from treediff.fitting.structure.model import Precision, Term, create_boundaries
from treediff.fitting.structure.parameters import Parameterization
from treediff.fitting.structure.snapping import Snapper
from treediff.languages.design.printer import format_design


@pytest.fixture
def snap_text(draw_shape, parse_shape):
    def snap(text):
        term = Term(parse_shape(text), tuple(create_boundaries(draw_shape(text).contours, 0)))
        return format_design(Snapper(Precision(0.4, 0.04), 1).snap_term(term).shape)

    return snap


def test_quarter_pixels_survive(snap_text):
    assert snap_text("(Rect 100 20.25 64 7.5)") == "(Rect 100 20.25 64 7.5)"


def test_empty_line_before_an_arc_is_dropped(snap_text):
    snapped = snap_text("(Path 20 20 (H 200) (H 200) (A 180 150 70.3) (L 40 120))")
    assert snapped.count("(H 200)") == 1


def test_equal_and_dependent_numbers_are_one_parameter(parse_shape):
    parameterization = Parameterization(parse_shape("(Mirror x 5 (Rect 5 7 40 10 0 5))"))
    assert parameterization.get_values().tolist() == [5, 7, 40, 10]
    doubled = parameterization.build_shape(2 * parameterization.get_values())
    assert format_design(doubled) == "(Mirror x 10 (Rect 10 14 80 20 0 10))"
