import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REPEAT

import treediff
from treediff.errors import ProgramError, UsageError

RING = "(- (Circle 4 8 8) (Quad A 8 2 2 H))"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff(-\r\n\t(Circle 4 8 8)\r\n\t(Quad A 8 2 2 H))\r\n\r\n",
        "( - ( circle 4 8 8 )(QUAD a 8 2 2 h) )",
        "(-\u00a0(Circle 4 8 8) (Quad A 8 2 2 H))",
    ],
)
def test_parser_ignores_case_and_whitespace(text):
    assert str(treediff.parse(text)) == RING


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(Circle 1 2)", "column 12: expected y (one of 0 1 2"),
        ("(Circle 12 3)", "found '12'"),
        ("(+ (Circle 1 2 3)\n (Blob 1))", "line 2, column 3: expected one of + - Circle Quad"),
        ("(Circle 1 2 3) x", "expected the end of the program"),
        ("(Circle 1 2 3", "expected ')', found the end of the text"),
        ("", "expected '('"),
        ("(+ " * 20000, "limit of 1,024 nodes"),
        ("(+ (Circle 1 1 1) " * 128 + "(Circle 1 1 1)" + ")" * 128, "limit of 128 primitives"),
        (" " * 2_000_000, "limit of 1,000,000 characters"),
    ],
    ids=range(9),
)
def test_error_names_position_and_expected_token(text, message):
    with pytest.raises(ProgramError) as raised:
        treediff.parse(text)
    assert message in str(raised.value)


def test_caret_points_at_invalid_token():
    with pytest.raises(ProgramError) as raised:
        treediff.parse("(Quad 1 2 3 4 Z)")
    _, excerpt, caret = str(raised.value).splitlines()
    assert excerpt[caret.index("^")] == "Z"


def test_numbers_are_rounded_and_range_checked():
    assert str(treediff.parse("(Circle 10.13 -0.01 +.5)", "csg2d-fine")) == "(Circle 10.125 0 0.5)"
    for bad in ("-1", "1e9", "nan", "9" * 500):
        with pytest.raises(ProgramError, match="radius"):
            treediff.parse(f"(Circle {bad} 0 0)", "csg2d-fine")


def test_offsets_require_a_sign():
    assert str(treediff.parse("(Ellipse 1 5 red none 6 -0 +4)", "tinysvg")).endswith("+0 +4)")
    with pytest.raises(ProgramError, match="dx"):
        treediff.parse("(Ellipse 1 5 red none 6 3 +4)", "tinysvg")


def test_program_at_depth_limit_parses_and_renders():
    text = "(Move " * 1023 + "(Ellipse 1 5 red none 6 +0 +0)" + " +0 +0)" * 1023
    program = treediff.parse(text, "tinysvg")
    assert str(program) == text
    assert treediff.render(program).getpixel((112, 112)) == (255, 0, 0)


@given(st.integers(0, len(RING)), st.integers(0, 5), st.text(max_size=4))
def test_corrupted_text_parses_or_raises_program_error(start, length, patch):
    try:
        program = treediff.parse(RING[:start] + patch + RING[start + length :])
    except ProgramError as error:
        assert "expected" in str(error)
    else:
        assert treediff.parse(str(program)) == program


@pytest.mark.parametrize("sizes", [(5, 2), (0, 0), (1, 129), -1])
def test_unreachable_sizes_are_refused(sizes):
    with pytest.raises(UsageError, match="primitives"):
        treediff.sample("csg2d", sizes)


def test_sample_and_mutate_respect_shape_limit(monkeypatch):
    monkeypatch.setattr("treediff.languages.custom.MAX_SHAPES", 6)
    for seed in range(30):
        program = treediff.mutate(treediff.sample(REPEAT, 3, seed=seed), seed=seed)
        assert treediff.parse(str(program), REPEAT) == program
    with pytest.raises(UsageError, match="draw more than"):
        treediff.sample(REPEAT, 7)


def test_edit_path_ends_at_target():
    target = treediff.sample("rainbow", 5, seed=1)
    source = treediff.mutate(treediff.mutate(target, seed=1), seed=2)
    assert treediff.edit_path(source, target)[-1] == target
    assert treediff.edit_path(target, target) == []
    assert [str(step) for step in treediff.edit_path("(Circle 4 8 8)", RING)] == [RING]
