"""Loading grammars."""

import numpy as np
import pytest
from support import ROOT

from treediff.errors import GrammarError, ProgramError, UsageError
from treediff.jit.random import create_rng
from treediff.languages.csg.config import HEADS
from treediff.languages.registry import ARRAY_LANGUAGES, load_language
from treediff.syntax.edit_paths import find_edit_path
from treediff.syntax.grammar_loader import load_grammar
from treediff.syntax.nodes import build_tree
from treediff.syntax.parser import parse_program
from treediff.syntax.printer import format_program
from treediff.syntax.sampling import check_size_range, sample_mutation, sample_subtree
from treediff.syntax.trees import apply_edit

DOT = '//! primitives = ["Dot"]\n'
TWO_NONTERMINALS = """//! primitives = ["Dot"]
start: "(" "Three" start start start ")" | "(" "Dot" number ")"
number: "(" "Add" number number ")" | "(" "Digit" digit ")"
digit: "1" | "2"
"""
LISTS = """//! primitives = ["Dot", "Row"]
start: "(" "All" start start+ ")" | "(" "Dot" digit? ")" | "(" "Row" digit+ ")"
digit: "1" | "2"
"""


def load_grammar_text(tmp_path, text):
    (tmp_path / "g.lark").write_text(text)
    return load_grammar(tmp_path / "g.lark")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOT + 'start: "(" "Dot" x ")"\nx: /[0-9]+/', r"rule x is a regular expression.*fields\.x"),
        (
            DOT + 'start: "(" "Dot" ")" | "(" "L" loop ")"\nloop: "(" "M" loop ")"',
            "rule loop never ends",
        ),
        ('start: "(" "Dot" ")"', "rule start reaches no primitive.*primitives ="),
        (DOT + 'start: "(" "Spot" ")"', "primitives names Dot"),
        (DOT + 'start: "(" "Dot" _all ")"\n_all: | _all start', "rule _all starts with itself"),
        (DOT + 'start: "(" "Dot" ")" | "(" "All" start start* ")"', "has several forms of"),
        (DOT + 'start: "(" "Dot" missing ")"', "missing"),
        (DOT + '//! fields.x = { rang = 1 }\nstart: "(" "Dot" x ")"\nx: "1"', "no setting 'rang'"),
        ('//! primitives = Dot\nstart: "(" "Dot" ")"', "not TOML"),
    ],
    ids=range(9),
)
def test_invalid_grammar_is_refused(tmp_path, text, message):
    with pytest.raises(GrammarError, match=message):
        load_grammar_text(tmp_path, text)


def test_several_nonterminals_and_unreachable_sizes(tmp_path):
    grammar, rng = load_grammar_text(tmp_path, TWO_NONTERMINALS), create_rng(0)
    tables = grammar.tables
    assert {grammar.count_primitives(sample_subtree(tables, rng, 0, 1, 6)) for _ in range(60)} == {
        1,
        3,
        5,
    }
    assert format_program(grammar, sample_subtree(tables, rng, 1, 0, 0)).startswith(
        ("(Add", "(Digit")
    )
    with pytest.raises(UsageError, match="no program"):
        check_size_range(tables, 0, 2, 2)
    for _ in range(100):
        program, target = (sample_subtree(tables, rng, 0, 1, 5) for _ in range(2))
        program = apply_edit(tables.arity, program, *sample_mutation(tables, rng, program, True))
        for edit in find_edit_path(tables, program, target):
            program = apply_edit(tables.arity, program, *edit)
            assert np.array_equal(parse_program(grammar, format_program(grammar, program)), program)
        assert np.array_equal(program, target)


def test_fingerprint_ignores_comments_and_line_endings(tmp_path):
    text = (ROOT / "grammars/csg2d.lark").read_text()
    fingerprint = load_language("csg2d").grammar.fingerprint
    assert (
        load_grammar_text(tmp_path, "\ufeff// note\n" + text.replace("\n", "\r\n")).fingerprint
        == fingerprint
    )
    assert load_grammar_text(tmp_path, text.replace('"N"', '"O"')).fingerprint != fingerprint


def test_bundled_fingerprints_match_released_checkpoints():
    assert {name: load_language(name).grammar.fingerprint for name in ARRAY_LANGUAGES} == {
        "csg2d": "2b3be157735565da",
        "csg2d-fine": "7791b16ae00b7a68",
        "rainbow": "a834c7bb83bfc18d",
        "tinysvg": "67b2f1dbb54d0007",
    }


def test_rule_numbers_do_not_depend_on_file_order(tmp_path):
    text = (ROOT / "grammars/csg2d.lark").read_text()
    (tmp_path / "g.lark").write_text(
        text.replace('"+"', '"?"').replace('"-"', '"+"').replace("?", "-")
    )
    grammar = load_grammar(tmp_path / "g.lark", HEADS)
    assert grammar.fingerprint == load_language("csg2d").grammar.fingerprint


def test_lists_and_optional_fields_belong_to_their_node(tmp_path):
    grammar = load_grammar_text(tmp_path, LISTS)
    root = build_tree(grammar, parse_program(grammar, "(All (Dot) (Dot 2) (Row 1 2 1) (Dot))"))
    assert [(node.head, node.values) for node in root.children] == [
        ("Dot", ()), ("Dot", ("2",)), ("Row", ("1", "2", "1")), ("Dot", ()),
    ]  # fmt: skip
    with pytest.raises(ProgramError, match=r"column 11: expected '\('"):
        parse_program(grammar, "(All (Dot))")
