import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from model_support import RecordingRunner, create_random_network, create_sampler
from safetensors.numpy import save_file
from support import REPEAT

from treediff.errors import CheckpointError, TreediffError, UsageError
from treediff.jit.random import create_rng
from treediff.languages.registry import load_language
from treediff.models.checkpoints import (
    Checkpoint,
    encode_tensors,
    load_checkpoint,
    read_tensors,
    save_checkpoint,
)
from treediff.models.config import ModelConfig
from treediff.models.features import Featurizer
from treediff.models.loading import load_policy
from treediff.models.onnx_runner import OnnxRunner, has_graphs
from treediff.models.policy import Policy
from treediff.models.torch_runner import TorchRunner, load_network
from treediff.resources import CHECKPOINTS
from treediff.training.batches import INPUT_COUNT, make_batch
from treediff.training.losses import compute_losses

CSG2D = CHECKPOINTS / "csg2d.safetensors"


@pytest.mark.parametrize(
    "config", [ModelConfig(), ModelConfig(pooled=True, pointing=False)], ids=["ours", "pooled"]
)
@pytest.mark.parametrize("dsl", ["csg2d", "tinysvg"])
def test_cached_decoding_matches_uncached_pass(dsl, config):
    language, rng, edit_count = load_language(dsl), create_rng(0), 5
    featurizer = Featurizer(language, config)
    network, program = create_random_network(featurizer), language.sample_program(rng, 4, 4)
    policy = Policy(featurizer, RecordingRunner(TorchRunner(network)))
    state = policy.encode_state(language.observer.render_view(program), program)
    policy.propose_edits(state, edit_count, 1.0, rng)
    (_, features, encoding), (_, pointer_inputs, pointer_outputs), *calls = policy.runner.calls

    start, cells = 1 + len(program), pointer_inputs[4]
    prefix_ids = np.zeros((1, start, 4), int), np.tile([0, 1, 0, 0], (1, edit_count, 1))
    token_ids = np.concatenate([*prefix_ids, *(inputs[0] for _, inputs, _ in calls)], 1)
    segments = np.r_[[0] * start, np.tile(1 + np.arange(edit_count), 1 + len(calls))][None]
    positions = [np.zeros((1, start + edit_count), int), *(inputs[3] for _, inputs, _ in calls)]
    edits = token_ids, segments, np.concatenate(positions, 1), cells
    with torch.no_grad():
        logits = network(
            *map(torch.tensor, (*features, *edits, start + np.arange(edit_count)[None]))
        )
    symbols = np.concatenate([outputs[0] for *_, outputs in calls], 1)
    cached = *encoding[:2], pointer_outputs[0], symbols
    uncached = *logits[:3], logits.symbols[:, start + edit_count :]
    assert len(calls) > 3
    for actual, expected in zip(cached, uncached, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_padding_content_changes_no_loss():
    sampler = create_sampler("csg2d-gpu", "data.primitives=3")
    network, batch = create_random_network(sampler.featurizer), make_batch(sampler, 4, 0)
    is_padding = batch.segments[:, 1 : 1 + batch.nodes.shape[1]] != 0
    noisy = batch._replace(nodes=batch.nodes.copy(), token_ids=batch.token_ids.copy())
    noisy.nodes[is_padding], noisy.token_ids[batch.segments < 0] = 7, 3
    assert is_padding.any() and (batch.segments < 0).any()
    with torch.no_grad():
        expected, actual = (
            compute_losses(network(*map(torch.tensor, arrays[:INPUT_COUNT])), arrays)
            for arrays in (batch, noisy)
        )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("sees_program", [True, False])
def test_paper_value_depends_only_on_images(sees_program):
    language = load_language("csg2d")
    featurizer = Featurizer(language, ModelConfig(value_sees_program=sees_program))
    policy = Policy(featurizer, TorchRunner(create_random_network(featurizer)))
    view = language.observer.render_view(language.parse_program("(Circle 5 8 8)"))
    texts = "(Circle 4 8 8)", "(+ (Circle 4 8 8) (Circle 2 8 8))", "(Circle 2 3 3)"
    first, same_image, other = (
        policy.encode_state(view, language.parse_program(text)).encoding.value for text in texts
    )
    assert (first == same_image) != sees_program and first != other


@pytest.mark.parametrize("path", sorted(CHECKPOINTS.glob("*.safetensors")), ids=lambda p: p.stem)
def test_bundled_graphs_match_torch(path):
    policy, rng = load_policy(path), create_rng(0)
    language = policy.featurizer.language
    assert isinstance(policy.runner, OnnxRunner)
    policy.runner = RecordingRunner(policy.runner)
    view = language.observer.render_view(language.example_generator.generate_target(rng, 6))
    for program, count in ((language.grammar.empty, 1), (language.sample_program(rng, 5, 5), 7)):
        policy.propose_edits(policy.encode_state(view, program), count, 1.0, rng)
    torch_runner = TorchRunner(load_network(policy.featurizer, load_checkpoint(path).weights))
    for stage, inputs, outputs in policy.runner.calls:
        for actual, expected in zip(outputs, torch_runner.run_stage(stage, *inputs), strict=True):
            np.testing.assert_allclose(actual, expected, atol=5e-3, rtol=1e-3)


def test_released_csg2d_fine_config_keeps_its_graphs():
    assert has_graphs(Featurizer(load_language("csg2d-fine"), ModelConfig()))


def test_auto_device_imports_no_torch():
    code = (
        "import sys; from treediff.models.loading import load_policy;"
        "load_policy('csg2d', device='auto'); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_small_model_runs_on_cpu_even_with_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert isinstance(load_policy("csg2d", device="cuda").runner, OnnxRunner)


def test_user_language_checkpoint_needs_dsl_and_extra(tmp_path, monkeypatch):
    language, config = load_language(REPEAT), ModelConfig(width=16)
    weights = create_random_network(Featurizer(language, config)).state_dict()
    checkpoint = Checkpoint(
        language=language.name, grammar=language.grammar.fingerprint, config=config, training={},
        weights={name: weight.numpy() for name, weight in weights.items()},
    )  # fmt: skip
    save_checkpoint(tmp_path / "model.safetensors", checkpoint)
    assert load_policy(tmp_path, REPEAT).featurizer.language is language
    with pytest.raises(UsageError, match=r"add --dsl with the path of repeat\.py"):
        load_policy(tmp_path)
    monkeypatch.setattr("treediff.extras.find_spec", lambda name: None)
    with pytest.raises(TreediffError, match="needs the train extra"):
        load_policy(tmp_path, REPEAT)


def write_without_digest(path, dropped_tensor=None, **changes):
    tensors, metadata = read_tensors(CSG2D)
    tensors.pop(dropped_tensor, None)
    metadata.pop("digest", None)
    save_file(tensors, path, {"treediff": json.dumps(metadata | changes)})
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"grammar": "0"}, "grammar of csg2d has changed"),
        ({"config": {"width": "wide"}}, "metadata is damaged"),
        ({"config": {"width": 2048, "layers": 32}}, "do not fit"),
        ({"dropped_tensor": "node_in.weight"}, "do not fit"),
    ],
    ids=range(5),
)
def test_mismatched_checkpoint_is_rejected(tmp_path, changes, message):
    with pytest.raises(CheckpointError, match=message):
        load_policy(write_without_digest(tmp_path / "model", **changes), "csg2d")


def test_checkpoint_without_digest_loads_unless_zeroed(tmp_path):
    path = write_without_digest(tmp_path / "model")
    assert load_checkpoint(path).language == "csg2d"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(CheckpointError, match="weights are damaged"):
        load_checkpoint(path)


def test_digest_detects_one_flipped_bit(tmp_path):
    content = bytearray(encode_tensors(*read_tensors(CSG2D)))
    content[-1000] ^= 1
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(CheckpointError, match="checksum"):
        load_checkpoint(tmp_path / "model")


def test_checkpoint_of_other_language_is_rejected_by_name():
    with pytest.raises(CheckpointError, match="a model of csg2d, not of rainbow"):
        load_checkpoint(CSG2D, load_language("rainbow"))


@given(st.integers(0, 12000), st.binary(max_size=3))
def test_truncated_checkpoint_is_rejected(tmp_path_factory, length, tail):
    path = tmp_path_factory.getbasetemp() / "truncated.safetensors"
    path.write_bytes(CSG2D.read_bytes()[:length] + tail)
    with pytest.raises(CheckpointError, match="truncated"):
        load_checkpoint(path)
