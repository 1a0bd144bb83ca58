import numpy as np
import pytest
from artwork_support import WHITE_PAGE, render_body

from treediff.fitting.artwork.boundaries import trace_boundaries
from treediff.fitting.artwork.quality import estimate_quality, premultiply_alpha
from treediff.fitting.artwork.segmentation import segment_image
from treediff.geometry import Color

DISCS = (
    WHITE_PAGE + '<circle cx="70.3" cy="75.6" r="40.2" fill="#c22"/>'
    '<circle cx="140" cy="75" r="45" fill="#124"/>'
)


def segment_body(body, **options):
    pixels = premultiply_alpha(render_body(body, **options))
    return segment_image(pixels, estimate_quality(pixels))


def assert_colors_match(paints, expected_colors, tolerance):
    actual = np.array(sorted(paints))
    expected = np.array(sorted(map(Color.from_hex, expected_colors)))
    assert actual.shape == expected.shape
    assert abs(actual - expected).max() <= tolerance


@pytest.mark.parametrize(("jpeg_quality", "tolerance"), [(None, 0), (90, 3), (40, 8)])
def test_mixed_edge_pixels_add_no_regions(jpeg_quality, tolerance):
    region_map = segment_body(DISCS, jpeg_quality=jpeg_quality)
    assert region_map.quality.is_clean == (jpeg_quality is None)
    assert_colors_match(region_map.paints, ["ffffff", "cc2222", "112244"], tolerance)


def test_axis_aligned_jpeg_ringing_adds_no_regions():
    body = WHITE_PAGE + '<rect x="21.3" y="51.3" width="150" height="42.7" fill="#5c6bc0"/>'
    assert len(segment_body(body, jpeg_quality=85).paints) == 2


def test_boundary_is_within_a_tenth_of_a_pixel_on_average():
    region_map = segment_body(DISCS)
    members = region_map.create_set([region_map.paints.index(Color.from_hex("cc2222"))])
    (boundary,) = trace_boundaries(region_map, members)
    is_free = boundary.neighbors == region_map.paints.index(Color(255, 255, 255))
    errors = abs(boundary.points[is_free] - (70.3 + 75.6j)) - 40.2
    assert np.sqrt((errors**2).mean()) < 0.1


def test_pale_shape_beside_black_keeps_its_color():
    body = WHITE_PAGE + (
        '<circle cx="60" cy="75" r="40"/>'
        '<rect x="95" y="40" width="70" height="70" fill="#f7f7fa"/>'
    )
    assert_colors_match(segment_body(body).paints, ["ffffff", "000000", "f7f7fa"], 0)


@pytest.mark.parametrize("width", [0.6, 1, 1.5, 2.5])
def test_thin_line_is_one_region(width):
    body = WHITE_PAGE + f'<path d="M20 60L180 69" stroke="#c00" stroke-width="{width}"/>'
    region_map = segment_body(body)
    assert len(region_map.paints) == 2
    left, _, right, _ = region_map.boxes[region_map.areas.argmin()]
    assert right - left >= 158


def test_thin_line_survives_jpeg():
    body = DISCS + '<path d="M20 10L180 19" stroke="#000" stroke-width="1.2"/>'
    boxes = segment_body(body, jpeg_quality=40).boxes
    assert any(bottom < 24 and right - left >= 156 for left, _, right, bottom in boxes)


def test_small_dot_keeps_its_color():
    region_map = segment_body(WHITE_PAGE + '<circle cx="50" cy="50" r="1.6" fill="#a0a"/>')
    assert_colors_match(region_map.paints, ["ffffff", "aa00aa"], 2)


def test_seam_between_abutting_shapes_adds_no_region():
    body = (
        '<path d="M20 20H120L80 130H20z" fill="#036"/><path d="M120 20H180V130H80z" fill="#b11"/>'
    )
    assert len(segment_body(WHITE_PAGE + body).paints) == 3
    assert len(segment_body(body).paints) == 3
