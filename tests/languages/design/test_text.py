"""The text of the design language."""

import pickle

import pytest

import treediff
from treediff.errors import ProgramError
from treediff.geometry import Circle, iter_nodes
from treediff.languages.design.expressions import count_numbers
from treediff.languages.design.parser import parse_design, parse_with_spans
from treediff.languages.design.printer import format_design

EVERY_NODE = (
    "(Design 110 80 mm (Place 1 2 3.5) (Background #ffffff) "
    "(Fill (Linear 0 0 1 1 #ff0000 0.3 #00ff00 #0000ff80) "
    "(Stroke 2 butt miter (Open 1 1 (H 3 1) (V 7) (C 1 2 3 4 5 6) (S 1 2 3 4)))) "
    "(Fill #010203 (- (& (Rect 55 40 90 60 0 8) (Ellipse 1 2 3 4)) "
    "(Copies 1 2 3 4 (Polygon 0 0 1 1 2 0 0.5)) (Ring 6 55 40 (Circle 2.5 79 40)) "
    "(+ (Ngon 6 1 2 3) (Star 5 1 2 4 2 -18) (Grid 2 3 4 5 (Triangle 0 0 1 0 0 1))) "
    "(Rotate 1.7 55 40 (Mirror x 55 (Path 56 41 2 (L 60 42 1) (V 45) (A 56 44 90)))))))"
)


def test_every_node_round_trips():
    scene = parse_design(EVERY_NODE)
    assert format_design(scene) == EVERY_NODE
    assert parse_design(format_design(scene, multiline=True)) == scene


def test_number_count_is_that_of_the_text():
    tokens = EVERY_NODE.replace(")", " ").split()
    expected = sum(token.lstrip("-")[:1].isdigit() for token in tokens)
    assert count_numbers(parse_design(EVERY_NODE)) == expected


def test_spans_cover_each_shape():
    scene, spans = parse_with_spans(EVERY_NODE)
    assert [EVERY_NODE[slice(*span)] for span in spans] == list(
        map(format_design, iter_nodes(scene))
    )


def test_typed_variants_give_the_same_scene():
    typed = "\ufeff( design 10 10 MM\r\n\t(fill #ABC (circle 2.50 \N{MINUS SIGN}1 +.5)))\r\n"
    assert parse_design(typed) == parse_design(
        "(Design 10 10 mm (Fill #aabbcc (Circle 2.5 -1 0.5)))"
    )


def test_bare_shape_is_a_design():
    assert parse_design("(Circle 1 2 3)").layers[0].shape == Circle(1, 2, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(Circle 1 2)", "column 12: expected y"),
        ("(Circle -1 2 3)", "radius .* found '-1'"),
        ("(Circle 1,5 2 3)", "found '1,5'"),
        ("(Circle nan 2 3)", "found 'nan'"),
        ("(Ring 2.5 0 0 (Circle 1 2 3))", "an integer"),
        ("(Design 0 1 mm)", "width"),
        ("(Design 1 1 cm)", "one of mm px"),
        ("(+ " * 20_000, "deeper than the limit"),
        ("(Ring 999 0 0 " * 5 + "(Circle 1 2 3)" + ")" * 5, "limit is 20,000"),
        ("(Ring 9999 0 0 (Ngon 9999 0 0 1))", "edges"),
    ],
    ids=range(10),
)
def test_invalid_text_names_the_cause(text, message):
    with pytest.raises(ProgramError, match=message):
        parse_design(text)


@pytest.mark.parametrize("dsl", ["design", "csg2d", "tinysvg"])
def test_programs_sample_mutate_and_pickle(dsl):
    program = treediff.sample(dsl, 3, seed=1)
    mutated = treediff.mutate(program, seed=1)
    assert program.primitives == 3
    assert treediff.edit_path(mutated, program)[-1] == program
    assert pickle.loads(pickle.dumps(program)) == program
