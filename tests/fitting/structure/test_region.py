import numpy as np
import pytest
import shapely

from treediff.decomposition import TreeDiffusionDecomposer
from treediff.fitting.structure import fit_region
from treediff.geometry import Circle, Path, Stroke, Transform, Triangle, iter_nodes
from treediff.geometry.booleans import flatten_shape
from treediff.languages.design.expressions import count_numbers

TRIANGLES = "(+ (Triangle 20 60 230 40 130 235) (Triangle 25 170 115 15 240 190))"


def compute_iou(first, second):
    first, second = flatten_shape(first), flatten_shape(second)
    return first.intersection(second).area / first.union(second).area


@pytest.mark.parametrize(
    "text",
    [
        "(+ (Circle 50 70 128) (Rect 160 128 150 30))",
        "(+ (Rect 128 128 200 24 0 12) (Rect 110 128 24 200 0 12))",
        "(+ (Ellipse 100 110 170 80 20) (Circle 50 180 160))",
        "(Ring 12 128 128 (Star 5 218 128 18 7))",
        "(Copies 90 17 31 120 (Rect 60 50 40 24 0 6))",
        "(Grid 3 1 80 0 (- (Circle 30 48 128) (Circle 9 48 128)))",
    ],
)
def test_region_is_about_as_short_as_its_source(draw_shape, parse_shape, text):
    shape, source = fit_region(draw_shape(text).contours, 0.5), parse_shape(text)
    assert compute_iou(shape, source) > 0.97
    assert count_numbers(shape) <= count_numbers(source) + 4 * text.startswith("(Grid")
    assert not any(isinstance(node, Path) and node.closed for node in iter_nodes(shape))


def test_island_inside_a_stroke_is_kept(draw_shape, parse_shape):
    text = "(+ (Stroke 12 (Circle 100 128 128)) (Rect 128 128 60 50))"
    shape = fit_region(draw_shape(text).contours, 0.5)
    assert any(isinstance(node, Stroke) for node in iter_nodes(shape))
    assert compute_iou(shape, parse_shape(text)) > 0.99


def test_proposal_is_refitted_and_adopted(draw_shape, parse_shape):
    source = parse_shape(TRIANGLES)

    def decompose(crop, _max_primitives):
        assert (crop.shape, crop.dtype) == ((128, 128), np.uint8)
        return [source.transform(Transform(3, 4.5, scale=0.475))]

    shape = fit_region(draw_shape(TRIANGLES).contours, 0.5, decompose=decompose)
    assert [type(child) for child in shape.children] == [Triangle, Triangle]
    assert compute_iou(shape, source) > 0.995


def test_wrong_proposal_is_rejected(draw_shape):
    contours = draw_shape(TRIANGLES).contours
    shape = fit_region(contours, 0.5, decompose=lambda *_: [Circle(40, 64, 64)])
    assert shape == fit_region(contours, 0.5)


def test_simple_outline_does_not_start_a_search(draw_shape):
    decomposer = TreeDiffusionDecomposer(None)
    fit_region(draw_shape("(Rect 128 128 100 60 0 8)").contours, 0.5, decompose=decomposer)
    assert decomposer.render_count == 0


@pytest.mark.parametrize("seed", range(4))
def test_ragged_contours_are_all_kept(draw_shape, seed):
    rng = np.random.default_rng(seed)
    boxes = np.column_stack([rng.integers(30, 226, (40, 2)), rng.integers(2, 20, (40, 2)) * 2])
    text = (
        "(+ " + " ".join(f"(Rect {x} {y} {width} {height})" for x, y, width, height in boxes) + ")"
    )
    contours = draw_shape(text).contours
    region = flatten_shape(fit_region(contours, 0.4))
    points = shapely.points(np.concatenate([contour.points for contour in contours]))
    assert shapely.distance(points, region.boundary).max() < 1.2
