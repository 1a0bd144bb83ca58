"""The baselines and the ablation settings do what their names say."""

from itertools import islice

import numpy as np
import pytest
from model_support import RecordingRunner, create_random_network, create_sampler, run_training

import treediff
from treediff.errors import UsageError
from treediff.jit.random import create_rng
from treediff.models.baseline_policies import count_started_primitives, create_policy
from treediff.models.features import RELATION, SYMBOL
from treediff.models.runner import DECODE_SYMBOL
from treediff.models.torch_runner import TorchRunner
from treediff.syntax.tables import FIRST_RULE, KEEP, RULE
from treediff.syntax.trees import apply_edit
from treediff.training.batches import make_batch
from treediff.training.recipe import load_recipe


def sample_examples(sampler, count=100):
    return list(islice(sampler.iter_examples(create_rng(0)), count))


def create_untrained_policy(sampler):
    runner = RecordingRunner(TorchRunner(create_random_network(sampler.featurizer)))
    return create_policy(sampler.featurizer, runner)


def encode_own_image(policy, program):
    return policy.encode_state(policy.featurizer.language.observer.render_view(program), program)


@pytest.mark.parametrize("name", ["csg2d-csgnet", "tinysvg-csgnet"])
def test_csgnet_label_is_whole_target(name):
    sampler = create_sampler(name)
    language = sampler.language
    for target, view, program, labels in sample_examples(sampler, 20):
        edited = apply_edit(language.tables.arity, program, 0, labels.replacements[0])
        assert np.array_equal(edited, target)
        normalized = sampler.featurizer.normalize_program(edited)
        assert np.array_equal(language.observer.render_view(normalized), view)
    batch = make_batch(sampler, 64, 0)
    assert batch.valid_nodes.all(), "a program exceeded data.tokens, or the mask excluded it"
    assert batch.token_ids[..., RELATION].max() == sampler.data.primitives


@pytest.mark.parametrize("name", ["csg2d-csgnet", "tinysvg-csgnet"])
def test_csgnet_ignores_current_program(name):
    sampler = create_sampler(name)
    language, policy, texts = sampler.language, create_untrained_policy(sampler), []
    view = language.observer.render_view(language.sample_program(create_rng(0), 3, 3))
    for current in (language.sample_program(create_rng(1), 4, 4), language.grammar.empty):
        policy.runner.calls.clear()
        edits = policy.propose_edits(policy.encode_state(view, current), 8, 1.0, create_rng(2))
        programs = [apply_edit(language.tables.arity, current, *edit[:2]) for edit in edits]
        texts.append(list(map(language.format_program, programs)))
    assert texts[0] == texts[1]
    assert max(language.count_primitives(language.parse_program(text)) for text in texts[0]) > 2
    # The longest program's tokens count its primitives as they do in training.
    token_ids = [inputs[0] for stage, inputs, _ in policy.runner.calls if stage == DECODE_SYMBOL]
    longest = np.concatenate(token_ids)[:, np.argmax(list(map(len, programs)))]
    expected = count_started_primitives(sampler.featurizer, longest[:, SYMBOL])
    assert np.array_equal(longest[:, RELATION], expected)


def test_repl_labels_append_shapes_of_target():
    sampler = create_sampler("csg2d-repl")
    language, completed_count, ambiguous_count = sampler.language, 0, 0
    for target, view, program, labels in sample_examples(sampler, 200):
        ambiguous_count += len(labels.cells) > 1
        assert labels.positions[:, 0].all() and not labels.positions[:, 1:].any()
        for rows in labels.replacements:
            edited = apply_edit(language.tables.arity, program, 0, rows)
            assert language.count_primitives(edited) == language.count_primitives(program) + 1
            assert (target == edited[-1]).all(1).any()
            if labels.distance == 1 and all((target == row).all(1).any() for row in edited):
                assert np.array_equal(language.observer.render_view(edited), view)
                completed_count += 1
    assert completed_count > 10
    assert ambiguous_count > 30


def test_repl_only_appends_one_shape():
    sampler, rng = create_sampler("csg2d-repl"), create_rng(0)
    policy, program = create_untrained_policy(sampler), sampler.language.sample_program(rng, 1, 1)
    edits = policy.propose_edits(encode_own_image(policy, program), 200, 3.0, rng)
    assert 0 < len(edits) < 200
    for edit in edits:
        edited = apply_edit(sampler.language.tables.arity, program, edit.position, edit.replacement)
        assert len(edited) == 3 and np.array_equal(edited[1], program[0])


def test_repl_rejects_layout_language():
    with pytest.raises(UsageError, match="needs a CSG language"):
        sample_examples(create_sampler("tinysvg", "model.writes=shapes"), 1)


def test_baseline_checkpoint_solves_as_that_baseline(tmp_path):
    recipe = load_recipe("csg2d-csgnet", ["steps=1", "optimiser.batch=2", "check.pictures=0"])
    solver = treediff.Solver("csg2d", run_training(recipe, tmp_path))
    result = solver.solve(treediff.render("(Circle 4 8 8)", "csg2d"), nodes=40, refine=False)
    edits = [step for step in result.trace if step.kind == "edit"]
    assert edits
    assert all(step.position == 0 and step.cell == 16**2 for step in edits)


def test_sees_current_false_hides_everything_rendered():
    sampler = create_sampler("rainbow", "model.sees_current=false", "model.places=false")
    policy, language = create_untrained_policy(sampler), sampler.language
    encode_own_image(policy, language.sample_program(create_rng(0), 4, 4))
    ((_, (images, nodes, relations), _),) = policy.runner.calls
    assert images[0, :3].any() and not images[0, 3:].any()
    assert not relations.any() and not nodes[..., -language.observer.hint_count :].any()


def test_keep_false_never_wraps_subtree():
    sampler, rng = create_sampler("csg2d", "model.keep=false"), create_rng(0)
    policy, program = create_untrained_policy(sampler), sampler.language.sample_program(rng, 4, 4)
    edits = policy.propose_edits(encode_own_image(policy, program), 100, 2.0, rng)
    labels = [rows for example in sample_examples(sampler) for rows in example.labels.replacements]
    for rows in (*labels, *(edit.replacement for edit in edits)):
        assert rows[0, RULE] >= FIRST_RULE and KEEP not in rows[:, RULE]


def test_fresh_programs_are_farther_from_target():
    noised, fresh = (
        [example.labels.distance for example in sample_examples(create_sampler("paper-small", rho))]
        for rho in ("data.fresh=0", "data.fresh=1")
    )
    assert np.mean(fresh) > 1.3 * np.mean(noised)
