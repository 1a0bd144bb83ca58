import json
import math

import lz4.block
import numpy as np
import pytest
from model_support import create_sampler, load_tiny_recipe, run_training
from PIL import Image

from treediff.evaluation.datasets import sample_test_programs
from treediff.evaluation.provenance import hash_files
from treediff.evaluation.solve_rate import Attempt, list_completed_budgets
from treediff.evaluation.statistics import Arm, estimate_node_ratio, estimate_rate_difference
from treediff.languages.registry import load_language
from treediff.resources import CHECKPOINTS
from treediff.training.batches import make_batch


def create_attempt(solved, nodes, seconds=0.1):
    return Attempt(solved=solved, nodes=nodes, seconds=seconds, primitives=1, score=1.0)


def create_arm(*runs, budget=1000):
    attempts = [[create_attempt(bool(nodes), nodes or budget) for nodes in run] for run in runs]
    return Arm(attempts=attempts, nodes=budget, seconds=math.inf)


def test_rates_have_wilson_intervals():
    rate = create_arm([5] * 8 + [None] * 2).estimate_solve_rate()
    assert rate == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert create_arm([5, 50, 500, None]).estimate_solve_rate("nodes", 50).value == 0.5


def test_disagreeing_seeds_widen_interval():
    narrow = create_arm(*[[5, None] * 50] * 4).estimate_solve_rate()
    wide = create_arm(*[[5] * 100, [None] * 100] * 2).estimate_solve_rate()
    assert wide.low < 0.2 < narrow.low < 0.5 < narrow.high < 0.8 < wide.high


def test_pairing_detects_gain_smaller_than_picture_variance():
    slow = [10, 50, 100, 400, 900] * 4
    ratio = estimate_node_ratio(create_arm([0.9 * nodes for nodes in slow]), create_arm(slow))
    assert ratio == pytest.approx([0.9] * 3)
    difference = estimate_rate_difference(create_arm(slow, budget=100), create_arm([None] * 20))
    assert 0.3 < difference.low < difference.value == 0.6 < difference.high < 0.9


def test_node_budget_for_rate():
    budgets = map(create_arm([30, 10, None, 20]).find_node_budget, (0, 0.25, 0.7, 0.75, 0.8))
    assert list(budgets) == [0, 10, 30, 30, math.inf]


def test_budgets_that_never_ran_are_omitted():
    limits = {"nodes": 300, "seconds": 1}
    budgets = list_completed_budgets([create_attempt(False, 300, 0.15)], limits)
    assert budgets == {"nodes": [10, 20, 50, 100, 200, 300], "seconds": [0.02, 0.05, 0.1]}
    assert list_completed_budgets([create_attempt(False, 60, 1.01)], limits)["nodes"] == [
        10,
        20,
        50,
    ]


def test_problem_sets_repeat_and_keep_least_compressible():
    language = load_language("csg2d")

    def measure_sizes(seed, hardest):
        programs = sample_test_programs(
            language, count=16, seed=seed, primitives=8, hardest=hardest
        )
        return [len(lz4.block.compress(language.render_image(p).tobytes())) for p in programs]

    assert measure_sizes(0, 0.05) == measure_sizes(0, 0.05) != measure_sizes(1, 0.05)
    assert min(measure_sizes(0, 0.05)) > np.median(measure_sizes(0, 1))


def test_equal_seeds_give_disjoint_training_and_test_programs(monkeypatch):
    """Training is made to sample as the test set does, so only the stream separates them."""
    sampler = create_sampler("csg2d", "data.guided=false", "data.repeats=1")
    language, sampled = sampler.language, []
    sample_program = language.sample_program

    def record_sample(rng, *_):
        sampled.append(sample_program(rng, 8, 8))
        return sampled[-1]

    def count_shared_programs():
        sampled.clear()
        make_batch(sampler, 1, 0, 8)
        training = {program.tobytes() for program in sampled}
        sampled.clear()
        sample_test_programs(language, count=4, seed=0, primitives=8, hardest=1)
        return len(training & {program.tobytes() for program in sampled})

    monkeypatch.setattr(language, "sample_program", record_sample)
    assert count_shared_programs() == 0
    monkeypatch.setattr("treediff.evaluation.datasets.HELD_OUT_STREAM", 0)
    assert count_shared_programs() > 0


def test_eval_writes_table_record_and_plot(cli, tmp_path):
    options = "-n", 3, "--primitives", 2, "--flat", "--nodes", 3000
    status, table, _ = cli("eval", *options, "--out", tmp_path)
    record = json.loads((tmp_path / "eval.json").read_text())
    assert status == 0 and "solved: 100.0% (44% to 100%) of 3" in table
    assert [attempt["solved"] for attempt in record["attempts"]] == [True] * 3
    assert list(record["nodes"])[-2:] == ["2000", "3000"]
    expected_hash = hash_files([CHECKPOINTS / "csg2d.safetensors"])
    assert record["checkpoint_sha256"]["csg2d.safetensors"] == expected_hash
    provenance = record["provenance"]
    assert provenance["options"]["nodes"] == 3000 and provenance["hardware"]["cpu"]
    assert "commit" in provenance and Image.open(tmp_path / "eval.png").width > 400


def test_eval_compares_second_checkpoint(cli, tmp_path):
    untrained = run_training(load_tiny_recipe("steps=1"), tmp_path / "run")
    options = "-n", 6, "--primitives", 2, "--hardest", 0.5, "--no-refine", "--nodes", 60
    checkpoints = "--checkpoint", "csg2d", "--checkpoint", untrained
    status, table, _ = cli("eval", *options, *checkpoints, "--out", tmp_path)
    (other,) = json.loads((tmp_path / "eval.json").read_text())["others"]
    assert status == 0 and "solved, minus csg2d: -" in table
    assert other["solved_difference"][2] < 0 and other["nodes_ratio"][1] > 1


def test_eval_solves_sketches_as_sketches(cli, tmp_path):
    options = "-n", 2, "--primitives", 1, "--hardest", 0.5, "--nodes", 100
    status, table, _ = cli("eval", "--input", "sketch", *options, "--out", tmp_path)
    attempts = json.loads((tmp_path / "eval.json").read_text())["attempts"]
    assert status == 0 and "lenient" not in table
    assert all(attempt["score"] > 0.7 for attempt in attempts)
