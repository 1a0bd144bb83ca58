from dataclasses import replace

import numpy as np
import pytest

from treediff.fitting.structure import fit_part
from treediff.geometry import Circle, Color, Mirror, Placement, Ring, iter_nodes
from treediff.geometry.booleans import resolve_shape
from treediff.languages.design.expressions import count_numbers
from treediff.languages.design.parser import parse_design
from treediff.languages.design.printer import format_design
from treediff.verification.solid import verify_solid

GASKET = (
    "(- (Rect 0 0 70 50 0 8) (Circle 10 0 0) (Mirror x 0 (Rect 29 0 6 20 0 3))"
    " (Ring 6 0 0 (Circle 2.5 18 0)))"
)
TOOTH = "(Mirror y 0 (Path 25 0 (V 0.7) (A 20.5 1.8 30) (H 19) (V 0)))"


def fit_scene(measurement, **options):
    return list(fit_part(measurement, **options))[-1].scene


def format_shape(scene):
    (layer,) = scene.layers
    return format_design(layer.shape)


def list_nodes(scene, node_type):
    return [node for node in iter_nodes(scene) if isinstance(node, node_type)]


@pytest.mark.parametrize(
    "text",
    [
        GASKET,
        "(- (Circle 30 0 0) (Circle 8 0 0) (Ring 5 0 0 (Circle 2.25 22.5 0)))",
        "(- (Rect 0 0 60 40 0 4) (Grid 5 3 10 11 (Circle 2 -20 -11)))",
        "(- (Rect 0 0 60 50) (Mirror x 0 (Mirror y 0 (Circle 1.5 24 19))))",
        "(- (Rect 0 0 66 30) (Grid 5 2 12 30 (Rect -24 -15 6 8)))",
        "(- (Circle 32 0 0) (Ring 7 0 0 (Rect 20 0 14 4 0 2)))",
        "(- (Rect 0 0 60 40) (- (Circle 15 0 0) (Circle 6 0 0)))",
    ],
)
def test_scan_returns_the_program_that_drew_it(scan_shape, text):
    scene = fit_scene(scan_shape(text))
    assert format_shape(scene) == text
    assert scene.unit == "mm"
    assert tuple(vars(scene.placement).values()) == pytest.approx((40.2, 39.7, 2.3), abs=0.03)


def test_every_stage_is_solved_and_no_longer_than_the_previous(scan_shape):
    measurement = scan_shape(GASKET)
    stages = list(fit_part(measurement))
    lengths = [count_numbers(stage.scene) for stage in stages]
    assert [stage.name for stage in stages] == ["fit", "decompose", "rewrite", "snap"]
    assert lengths == sorted(lengths, reverse=True)
    assert all(verify_solid(stage.scene, measurement).solved for stage in stages)


def test_stopped_fit_is_complete(scan_shape):
    measurement = scan_shape(GASKET)
    (stage,) = fit_part(measurement, stopped=lambda: True)
    assert verify_solid(stage.scene, measurement).solved


def test_diameter_snaps_only_within_its_uncertainty(scan_shape):
    text = "(- (Rect 0 0 60 40) (Circle 2.5015 -15 3) (Circle 2.415 12 -7))"
    diameters = [2 * circle.radius for circle in list_nodes(fit_scene(scan_shape(text)), Circle)]
    assert diameters[0] == 5
    assert diameters[1] == pytest.approx(4.83, abs=0.011)


def test_displaced_hole_is_not_forced_into_a_ring(scan_shape):
    holes = [(20 + 0.2 * (index == 2)) * np.exp(2j * np.pi * index / 7) for index in range(7)]
    circles = " ".join(f"(Circle 2 {hole.real:.4f} {hole.imag:.4f})" for hole in holes)
    measurement = scan_shape(f"(- (Rect 0 0 60 60) {circles})")
    scene = fit_scene(measurement)
    assert not list_nodes(scene, Ring)
    assert verify_solid(scene, measurement).max_error < 1


def test_square_with_many_holes_is_straightened_by_its_edges(scan_shape):
    text = "(- (Rect 0 0 54 54) (Grid 8 8 6 6 (Circle 2 -21 -21)))"
    assert format_shape(fit_scene(scan_shape(text, angle=-3.1))) == text


def test_gear_is_a_ring_of_one_mirrored_tooth(scan_shape):
    measurement = scan_shape(f"(- (+ (Circle 20.6 0 0) (Ring 23 0 0 {TOOTH})) (Circle 4 0 0))")
    scene = fit_scene(measurement)
    (ring,) = list_nodes(scene, Ring)
    assert (ring.count, ring.x, ring.y, type(ring.shape)) == (23, 0, 0, Mirror)
    assert len(resolve_shape(scene.layers[0].shape)) == 2
    assert verify_solid(scene, measurement).solved


def test_gear_with_a_missing_tooth_keeps_the_gap(scan_shape):
    measurement = scan_shape(
        f"(+ (Circle 20.6 0 0) (- (Ring 23 0 0 {TOOTH}) (Rect 23 0 10 4.5)))",
    )
    assert verify_solid(fit_scene(measurement), measurement).solved


def test_rough_gear_with_a_burr_is_a_ring(scan_shape):
    text = f"(+ (Circle 20.6 0 0) (Ring 23 0 0 {TOOTH}) (Circle 0.4 24.85 0))"
    scene = fit_scene(scan_shape(text, tolerance=3))
    assert [ring.count for ring in list_nodes(scene, Ring)] == [23]


def test_symmetric_outline_is_mirrored_without_a_seam(scan_shape):
    half = "(Path 0 0 (H 30) (V 8) (L 22 11) (L 25 19) (L 14 17) (L 9 28) (H 0))"
    scene = fit_scene(scan_shape(f"(Mirror x 0 {half})"))
    assert isinstance(scene.layers[0].shape, Mirror)
    (outline,) = resolve_shape(scene.layers[0].shape)
    assert len(outline.edges) == 12


def test_each_part_in_a_scan_is_a_layer(scan_shape):
    small_part = "(Rotate 20 0 22 (- (Rect 0 22 30 12) (Mirror x 0 (Circle 2 9 22))))"
    measurement = scan_shape(f"(+ (Rect 0 -15 60 30) {small_part})")
    scene = fit_scene(measurement)
    assert format_design(scene.layers[0].shape) == "(Rect 0 0 60 30)"
    assert [circle.radius for circle in list_nodes(scene.layers[1].shape, Circle)] == [2]
    assert verify_solid(scene, measurement).solved


def test_digital_picture_keeps_its_page_and_colors(draw_shape):
    text = "(- (Rect 128 128 200 160 0 32) (Circle 24 96 100))"
    ink, background = Color(200, 30, 30), Color(250, 245, 230)
    scene = fit_scene(replace(draw_shape(text), ink_color=ink, background=background))
    assert format_shape(scene) == text
    assert (scene.unit, scene.placement) == ("px", Placement())
    assert (scene.layers[0].paint, scene.background) == (ink, background)


def fit_from_start(measurement, start_text):
    start = parse_design(f"(Design 80 80 mm (Place 40 40) (Fill #000000 {start_text}))")
    scene = fit_scene(measurement, start=start)
    assert verify_solid(scene, measurement).solved
    return format_shape(scene)


def test_start_keeps_its_structure_and_gets_the_measured_numbers(scan_shape):
    measurement = scan_shape("(- (Rect 0 0 60 50) (Grid 2 2 48 38 (Circle 2 -24 -19)))")
    start = "(- (Rect 0 0 58 58) (Grid 2 2 47 39 (Circle 2.5 -23.5 -19.5)))"
    expected = "(- (Rect 0 0 60 50) (Grid 2 2 48 38 (Circle 2 -24 -19)))"
    assert fit_from_start(measurement, start) == expected


def test_start_gains_missing_features_and_loses_absent_ones(scan_shape):
    measurement = scan_shape("(- (Rect 0 0 60 40) (Circle 3 10 20) (Circle 5 -15 0))")
    fitted = fit_from_start(measurement, "(- (Rect 0 0 60 40) (Circle 2 18 -8))")
    assert fitted == "(- (Rect 0 0 60 40) (Circle 3 10 20) (Circle 5 -15 0))"


def test_start_with_a_wrong_count_deletes_no_hole(scan_shape, parse_shape):
    fitted = fit_from_start(scan_shape(GASKET), GASKET.replace("Ring 6", "Ring 3"))
    assert len(resolve_shape(parse_shape(fitted))) == 10
