"""Properties of every language that tree diffusion searches."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import REPEAT

from treediff.geometry import Primitive, iter_nodes
from treediff.jit.random import create_rng
from treediff.languages.registry import ARRAY_LANGUAGES, load_language
from treediff.rendering.scene_raster import rasterize_scene
from treediff.rendering.shape_rows import NODE
from treediff.syntax.tables import RULE
from treediff.syntax.trees import apply_edit

seeds = st.integers(0, 2**32)


@given(seeds)
def test_parsing_restores_program_and_hidden_fields(language, seed):
    program = language.sample_program(create_rng(seed), 1, 12)
    assume(language.is_within_limits(program))
    assert np.array_equal(language.parse_program(language.format_program(program)), program)


@given(seeds)
def test_shapes_and_scene_are_tagged_with_their_leaves(language, seed):
    program = language.sample_program(create_rng(seed), 1, 6)
    assume(language.is_within_limits(program))
    leaves = set(np.flatnonzero(language.tables.primitive[program[:, RULE]]))
    assert set(language.compute_shapes(program)[:, NODE]) == leaves
    nodes = iter_nodes(language.lower_program(program))
    tags = {node.tag for node in nodes if isinstance(node, Primitive)}
    assert tags <= leaves if language.name == "tinysvg" else tags == leaves  # it has blank paints


def test_scene_draws_what_search_renders(language):
    rng, side = create_rng(1), language.side
    for _ in range(8):
        program = language.sample_program(rng, 1, 4)
        rgba = rasterize_scene(language.lower_program(program), side, side) / 255
        actual = rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:]
        expected = np.asarray(language.render_image(program).convert("RGB")) / 255
        # Only edge pixels differ, and by less than a whole pixel's coverage.
        assert (abs(actual - expected).max(2) > 0.75).sum() <= 4
        assert abs(actual - expected).mean() < 0.01


def test_enlarged_image_shrinks_to_the_plain_one(language):
    program = language.sample_program(create_rng(2), 4, 4)
    enlarged = language.render_image(program, 9 * language.side).reduce(9)
    error = np.asarray(enlarged, float) - np.asarray(language.render_image(program))
    assert np.ptp(np.asarray(enlarged)) > 0
    assert abs(error).mean() < 1.5


def test_program_matches_its_own_picture(language):
    rng, generator = create_rng(3), language.example_generator
    for _ in range(10):
        program = language.derive_hidden_fields(generator.generate_target(rng, 5))
        objective = language.create_problem(*generator.render_target(program)).objective
        evaluation = objective.evaluate_program(program)
        assert (evaluation.score, evaluation.solved, evaluation.match) == (1, True, True)


@pytest.mark.parametrize("dsl", ["csg2d", "rainbow"])
def test_applying_labels_reaches_the_target(dsl):
    language, rng, solved_count = load_language(dsl), create_rng(0), 0
    generator = language.example_generator
    for _ in range(40):
        target = generator.generate_target(rng, 8)
        program = language.normalize_program(generator.corrupt_program(target, rng))
        for _ in range(20):
            labels = generator.compute_labels(program, target, rng)
            if len(labels.cells):
                edit = labels.positions[0].argmax(), labels.replacements[0]
                edited = apply_edit(language.tables.arity, program, *edit)
                program = language.normalize_program(edited)
        objective = language.create_problem(*generator.render_target(target)).objective
        solved_count += objective.evaluate_program(program).solved
    assert solved_count >= 36


def test_language_pickles_by_reference(language):
    assert pickle.loads(pickle.dumps(language)) is language


def test_parsing_and_lowering_do_not_import_numba():
    texts = {
        dsl: language.format_program(language.sample_program(create_rng(0), 3, 3))
        for dsl in (*ARRAY_LANGUAGES, REPEAT)
        for language in [load_language(dsl)]
    }
    script = f"""
import sys
from treediff.languages.registry import load_language
for dsl, text in {texts!r}.items():
    language = load_language(dsl)
    assert language.lower_program(language.parse_program(text)).layers
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
