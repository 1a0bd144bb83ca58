import io

import ezdxf

from treediff.export.dxf import format_dxf
from treediff.languages.design.parser import parse_design


def test_polyline_closes_with_a_line_where_it_has_one():
    text = "(Path 0 29.47 (A 15.8 11.6 28) (A 92.37 119.1 178.1) (V 84.74) (A 0 29.47 -60))"
    for entity in ezdxf.read(io.StringIO(format_dxf(parse_design(text)))).modelspace():
        bulges = [bulge for (bulge,) in entity.get_points("b")]
        assert bulges[-1] == 0 or all(bulges)
