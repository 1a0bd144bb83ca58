"""A seeded regression test of search quality, with budgets in nodes and renders and no clock."""

import math

import numpy as np
import pytest

from treediff.jit.random import create_rng
from treediff.languages.registry import load_language
from treediff.models.loading import load_policy
from treediff.resources import CHECKPOINTS
from treediff.search.config import SearchConfig
from treediff.search.driver import Search

PICTURE_COUNT = 8


def measure_scores(dsl, primitives, nodes, renders):
    """A budget of 0 turns the network or refinement off."""
    language, rng, scores = load_language(dsl), create_rng(7), []
    policy = load_policy(CHECKPOINTS / f"{dsl}.safetensors", language) if nodes else None
    config = SearchConfig(
        seconds=math.inf,
        nodes=nodes or math.inf,
        refine=bool(renders),
        max_primitives=language.max_primitives,
    )
    for index in range(PICTURE_COUNT):
        target = language.example_generator.generate_target(rng, primitives)
        problem = language.create_problem(*language.example_generator.render_target(target))
        search = Search(language, problem, policy, config, create_rng(index))
        result = search.run(lambda search=search: search.renders >= (renders or math.inf))
        scores.append(result.evaluation.score)
    return scores


@pytest.mark.parametrize(
    ("dsl", "primitives", "nodes", "renders", "min_mean_score"),
    [
        ("csg2d", 8, 60, 0, 0.975),
        ("csg2d", 8, 0, 15_000, 0.98),
        ("csg2d", 8, 60, 15_000, 0.993),
        ("csg2d-fine", 5, 60, 60_000, 0.993),
        ("rainbow", 8, 40, 0, 0.97),
        ("tinysvg", 5, 60, 8_000, 0.98),
    ],
)
def test_mean_score_within_budget(dsl, primitives, nodes, renders, min_mean_score):
    assert np.mean(measure_scores(dsl, primitives, nodes, renders)) >= min_mean_score


def test_seed_and_node_budget_repeat_exactly():
    assert measure_scores("csg2d", 8, 20, 10**6) == measure_scores("csg2d", 8, 20, 10**6)
