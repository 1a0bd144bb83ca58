import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from model_support import RecordingRunner, create_random_network

from treediff.jit.random import create_rng
from treediff.languages.registry import load_language
from treediff.models.batching_runner import BatchingRunner
from treediff.models.config import ModelConfig
from treediff.models.features import Featurizer
from treediff.models.policy import Policy
from treediff.models.runner import STAGES
from treediff.models.torch_runner import TorchRunner

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SIZES = (1, 9), (5, 2), (3, 4)  # primitives and edits


def propose_edits(featurizer, runner, primitives, edit_count):
    rng, policy, language = create_rng(primitives), Policy(featurizer, runner), featurizer.language
    program, target = (language.sample_program(rng, primitives, primitives) for _ in range(2))
    state = policy.encode_state(language.observer.render_view(target), program)
    proposals = policy.propose_edits(state, edit_count, 1.0, rng)
    return [(edit.position, edit.replacement.tobytes(), edit.cell) for edit in proposals]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("dsl", ["csg2d", "tinysvg"])
def test_padded_batch_matches_single_calls(dsl, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    featurizer = Featurizer(load_language(dsl), ModelConfig())
    reference = RecordingRunner(TorchRunner(create_random_network(featurizer)))
    for size in SIZES:
        propose_edits(featurizer, reference, *size)
    runner = BatchingRunner(create_random_network(featurizer).to(device))
    for stage in STAGES:
        calls = [call for call in reference.calls if call[0] == stage]
        results = runner.run_batch(stage, [inputs for _, inputs, _ in calls])
        assert len(calls) >= len(SIZES)
        for (*_, expected_outputs), outputs in zip(calls, results, strict=True):
            for actual, expected in zip(outputs, expected_outputs, strict=True):
                actual = torch.as_tensor(actual).cpu()
                np.testing.assert_allclose(actual, expected, atol=1e-3, rtol=1e-3)


class BlockingRunner(BatchingRunner):
    """Blocks its first batch until the other threads have queued."""

    def __init__(self, network):
        super().__init__(network)
        self.batch_sizes = []

    def run_batch(self, stage, requests):
        while not self.batch_sizes and len(requests) + len(self._queue) < len(SIZES):
            threading.Event().wait(0.001)
        self.batch_sizes.append(len(requests))
        return super().run_batch(stage, requests)


def test_threads_share_batches_and_receive_own_edits():
    featurizer = Featurizer(load_language("csg2d"), ModelConfig())
    network = create_random_network(featurizer)
    runner = BlockingRunner(network)
    with ThreadPoolExecutor(len(SIZES)) as pool:
        actual = list(pool.map(lambda size: propose_edits(featurizer, runner, *size), SIZES))
    assert actual == [propose_edits(featurizer, TorchRunner(network), *size) for size in SIZES]
    assert max(runner.batch_sizes) > 1


def test_failed_batch_fails_every_caller_and_runner_recovers():
    featurizer = Featurizer(load_language("csg2d"), ModelConfig())
    runner, invalid = BlockingRunner(create_random_network(featurizer)), np.zeros((2, 2), np.uint8)
    with ThreadPoolExecutor(len(SIZES)) as pool:
        futures = [pool.submit(runner.encode_state, invalid, invalid, invalid) for _ in SIZES]
    assert all(future.exception() for future in futures)
    assert len(propose_edits(featurizer, runner, 2, 3)) == 3
