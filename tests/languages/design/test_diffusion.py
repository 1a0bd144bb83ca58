"""The design language on the grammar engine."""

import pytest

from treediff.errors import UsageError
from treediff.geometry import count_primitives, iter_nodes
from treediff.geometry.queries import compute_bounds
from treediff.jit.random import create_rng
from treediff.languages.design.diffusion import (
    decode_design,
    encode_design,
    find_design_path,
    load_design_grammar,
    mutate_design,
    sample_design,
)
from treediff.languages.design.parser import get_shape_classes, parse_design
from treediff.languages.design.printer import format_design

EVERY_FORM = """(Design 110.0625 80 mm (Place 5 -6 12.5) (Background #ffffff80)
  (Fill (Linear 0 0 9 9 #000000 0.3 #ff0000 #00ff00)
    (- (Rect 55 40 90 60 0 8) (Circle 15.0001 55 40) (Ring 60 55 40 (Ngon 6 79 40 2.5 30 1))
       (& (Mirror y 55 (Star 5 1 2 9 4)) (Polygon 0 0 9 0 9 9 4 12 0.5) (Ellipse 1 2 3 4 5))))
  (Fill #123456 (Stroke 2 butt miter (Open 0 0 (H 5 1) (V 5) (L 9 9) (A 1 1 -90))))
  (Fill #123456 (Copies 1 2 3 4 (Grid 2 3 4 5 (Rotate 30 0 0
    (Path 0 0 1 (C 1 2 3 4 5 6) (S 7 8 -999999.9999 0)))))))"""


def create_panel(hole_count):
    holes = " ".join(
        f"(Circle 0.25 {index % 30 + 1} {index // 30 + 1})" for index in range(hole_count)
    )
    return parse_design(f"(Design 32 40 mm (Fill #000000 (- (Rect 16 20 32 40) {holes})))")


def test_grammar_has_every_shape():
    assert set(get_shape_classes()) <= {rule.head for rule in load_design_grammar().rules}


def test_every_form_round_trips_exactly():
    scene = parse_design(EVERY_FORM)
    assert decode_design(encode_design(scene)) == scene


def test_samples_have_their_size_and_lie_on_the_page():
    rng, classes = create_rng(0), set()
    for size in [1, 2, 3, 4] * 10:
        scene = sample_design(rng, size, size)
        left, top, right, bottom = compute_bounds(scene)
        assert count_primitives(scene) == size
        assert min(left, top, scene.width - right, scene.height - bottom) >= 0
        classes |= set(map(type, iter_nodes(scene)))
    assert len(classes) >= 12


def test_mutation_keeps_the_page_and_scales_to_it():
    scene, rng = parse_design("(Design 4 3 mm (Fill #000000 (Circle 1 2 1.5)))"), create_rng(0)
    for _ in range(40):
        mutated = mutate_design(scene, rng)
        assert format_design(mutated) != format_design(scene)
        assert (mutated.width, mutated.height, mutated.unit) == (4, 3, "mm")
        assert max(map(abs, compute_bounds(mutated) or [0])) < 10


def test_large_design_is_mutated_and_restored():
    target = create_panel(300)
    source = mutate_design(mutate_design(target, create_rng(0)), create_rng(1))
    path = find_design_path(source, target)
    assert 1 <= len(path) <= 6
    assert path[-1] == target
    assert find_design_path(target, target) == []


def test_path_between_oversized_designs_is_refused():
    with pytest.raises(UsageError, match="at most 2,000 nodes"):
        find_design_path(create_panel(1100), create_panel(2))
