from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import treediff
from treediff.errors import UsageError
from treediff.research import load_model
from treediff.search.proposer import Proposal

TARGET = "(- (Circle 6 8 8) (Quad 8 8 4 4 G))"


@pytest.fixture(scope="module")
def model():
    return load_model("csg2d")


@pytest.fixture
def problem(model):
    return model.create_problem(treediff.render(TARGET, "csg2d"), kind="solid")


def test_log_probabilities_match_sample_frequencies(model, problem):
    edits = model.sample_edits(problem, "(Circle 6 8 8)", count=1000)
    keys = [(edit.cell, edit.position, edit.program) for edit in edits]
    key, count = Counter(keys).most_common(1)[0]
    assert np.exp(edits[keys.index(key)].log_probability) == pytest.approx(count / 1000, rel=0.35)


def test_greedy_edit_is_deterministic_and_scored_at_temperature_one(model, problem):
    (greedy,) = set(model.sample_edits(problem, "(Circle 6 8 8)", count=1, temperature=0))
    samples = model.sample_edits(problem, "(Circle 6 8 8)", count=400, temperature=0.5)
    matches = [
        edit for edit in samples if (edit.cell, edit.program) == (greedy.cell, greedy.program)
    ]
    assert matches[0].log_probability == pytest.approx(greedy.log_probability, abs=1e-3)
    with pytest.raises(UsageError, match="temperature"):
        model.sample_edits(problem, temperature=-1)


def test_value_falls_towards_target(model, problem):
    values = [model.predict_value(problem, text) for text in (None, "(Circle 6 8 8)", TARGET)]
    assert values[0] > values[1] > values[2]


def test_search_uses_given_heuristic_objective_and_proposer(model, problem):
    rows, ranked = treediff.parse(TARGET).rows, []
    proposer = SimpleNamespace(
        encode_state=lambda view, program: SimpleNamespace(value=0),
        propose_edits=lambda *_: [Proposal(0, rows)],
        normalize_program=lambda program: program,
    )
    outcome = model.search_program(problem, proposer=proposer, refine=False, nodes=5)
    assert (str(outcome.program), outcome.nodes) == (TARGET, 1)

    other = model.create_problem(treediff.render("(Circle 6 8 8)", "csg2d"), kind="solid")
    outcome = model.search_program(
        problem,
        objective=other.objective,
        heuristic=lambda program, evaluation: ranked.append(program) or evaluation.cost,
        refine=False,
        nodes=200,
    )
    assert str(outcome.program) == "(Circle 6 8 8)" and outcome.program in ranked
