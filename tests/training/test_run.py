import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from model_support import TINY, load_tiny_recipe, read_metrics, run_training
from support import REPEAT, ROOT, command

import treediff
from treediff.errors import CheckpointError, TreediffError, UsageError
from treediff.models.checkpoints import load_checkpoint, read_tensors
from treediff.resources import RECIPES
from treediff.training import run_directory, trainer
from treediff.training.distributed import init_distributed
from treediff.training.recipe import load_recipe

TINY_FLAGS = [part for setting in TINY for part in ("--set", setting)]


def build_arguments(directory, steps=12):
    length = "--steps", steps, "--save-every", 4
    return "train", "csg2d", "--out", directory, *length, "--device", "cpu", *TINY_FLAGS


def have_equal_states(*directories):
    first, second = (read_tensors(path / "state.safetensors")[0] for path in directories)
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def read_train_state(directory):
    return run_directory.read_state(directory, is_writer=False)[1]["standing"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.glob("[!.]*")}


def wait_for_checkpoint(process, directory):
    while process.poll() is None and not (directory / "model.safetensors").exists():
        time.sleep(0.005)


def call_before_step(patch, step, function):
    run_step = trainer.Trainer.run_step

    def run_patched_step(self, batch):
        if self.state.step == step:
            function()
        return run_step(self, batch)

    patch.setattr(trainer.Trainer, "run_step", run_patched_step)


def crash_at_step(monkeypatch, step, directory):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        call_before_step(patch, step, lambda: 1 / 0)
        run_training(load_tiny_recipe(), directory)


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    return run_training(load_tiny_recipe(), tmp_path_factory.mktemp("run")).parent


@pytest.mark.parametrize(
    ("crash_step", "message"), [(10, "resuming at step 8"), (2, "starting at step 0")]
)
def test_resume_reproduces_uninterrupted_run(
    reference_run, tmp_path, monkeypatch, cli, crash_step, message
):
    crash_at_step(monkeypatch, crash_step, tmp_path)
    status, _, errors = cli(*build_arguments(tmp_path), "--resume")
    assert status == 0 and message in errors
    assert have_equal_states(reference_run, tmp_path)
    assert [line["step"] for line in read_metrics(tmp_path)] == [4, 8, 12]


def test_resume_keeps_stored_settings_of_changed_bundled_recipe(
    reference_run, tmp_path, monkeypatch, cli
):
    crash_at_step(monkeypatch, 10, tmp_path)
    assert cli("train", "csg2d", "--out", tmp_path, "--steps", 12, "--resume", "--device", "cpu",
               "--set", "check.pictures=0")[0] == 0  # fmt: skip
    assert have_equal_states(reference_run, tmp_path)


def test_resume_skips_damaged_state(reference_run, tmp_path, monkeypatch, cli):
    crash_at_step(monkeypatch, 10, tmp_path)
    content = bytearray((tmp_path / "state.safetensors").read_bytes())
    content[-5000] ^= 1
    (tmp_path / "state.safetensors").write_bytes(content)
    assert "resuming at step 4" in cli(*build_arguments(tmp_path), "--resume")[2]
    assert have_equal_states(reference_run, tmp_path)


def test_resume_rejects_run_without_intact_state(reference_run, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    with pytest.raises(UsageError, match="no state to resume"):
        run_training(load_tiny_recipe(), tmp_path, resume=True)
    for path in reference_run.glob("state*.safetensors"):
        (tmp_path / path.name).write_bytes(path.read_bytes()[:3000])
    with pytest.raises(CheckpointError, match="every saved state"):
        run_training(load_tiny_recipe(), tmp_path, resume=True)
    assert (tmp_path / "model.safetensors").read_bytes() == b"weights"


def test_full_disk_keeps_last_save(tmp_path, monkeypatch, cli):
    crash_at_step(monkeypatch, 6, tmp_path)

    def fail_sync(_descriptor):
        raise OSError(28, "No space left on device")

    call_before_step(monkeypatch, 5, lambda: monkeypatch.setattr("os.fsync", fail_sync))
    status, _, errors = cli(*build_arguments(tmp_path), "--resume")
    assert status == 1 and errors.strip().endswith("state.safetensors: No space left on device")
    assert not list(tmp_path.glob(".treediff-*"))
    assert read_train_state(tmp_path)["step"] == load_checkpoint(tmp_path).training["steps"] == 4


def test_non_finite_loss_is_never_saved(tmp_path, monkeypatch):
    crash_at_step(monkeypatch, 6, tmp_path)
    monkeypatch.setattr(trainer, "compute_losses", lambda out, _: {"x": out.value.sum() * np.nan})
    with pytest.raises(TreediffError, match="finite"):
        run_training(load_tiny_recipe(), tmp_path, resume=True)
    assert load_checkpoint(tmp_path).training["steps"] == 4


def test_rejected_command_leaves_run_unchanged(reference_run, tmp_path):
    expected = read_files(reference_run)
    with pytest.raises(UsageError, match="already holds a run"):
        run_training(load_tiny_recipe(), reference_run)
    with pytest.raises(UsageError, match="has another seed"):
        run_training(load_tiny_recipe("seed=5"), reference_run, resume=True)
    with pytest.raises(UsageError, match="no pictures"):
        run_training(load_tiny_recipe(), reference_run, overwrite=True, pictures=tmp_path)
    assert read_files(reference_run) == expected


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
def test_second_trainer_exits_and_leaves_first_alone(reference_run, cli, flag):
    expected = read_files(reference_run)
    with run_directory.lock_run(reference_run):
        status, _, errors = cli(*build_arguments(reference_run, 16), flag)
    assert status == 1 and "another process is training" in errors
    assert read_files(reference_run) == expected


def test_overwrite_replaces_run(tmp_path):
    run_training(load_tiny_recipe("steps=5"), tmp_path)
    run_training(load_tiny_recipe("steps=1"), tmp_path, overwrite=True)
    assert [line["step"] for line in read_metrics(tmp_path)] == [1]
    assert not (tmp_path / "state-before.safetensors").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "cuda:63"], "no GPU"),
        (["--device", "tpu"], "auto, cpu or cuda"),
        (["--set", "optimiser.bach=2"], "did you mean optimiser.batch"),
        (["--set", "data.assemblies=0.5"], "need csg2d-fine"),
        (["--minutes", "1"], "not both"),
        (["--wandb", "yes"], "wandb must be one of"),
        (["--save-every", "0"], "at least 1"),
    ],
    ids=lambda value: value[1] if isinstance(value, list) else "",
)
def test_bad_option_is_rejected_in_one_line(cli, tmp_path, options, message):
    status, _, errors = cli(*build_arguments(tmp_path / "run"), *options)
    assert (status, len(errors.splitlines())) == (2, 1)
    assert message in errors
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("arguments", [("train", "csg2d", "--out", "run"), ("eval",)])
def test_missing_extra_is_named_in_one_line(cli, monkeypatch, arguments):
    monkeypatch.setattr("treediff.extras.find_spec", lambda name: None)
    status, _, errors = cli(*arguments)
    assert (status, len(errors.splitlines())) == (1, 1)
    assert "pip install '.[train]'" in errors


def test_killed_run_resumes_exactly(tmp_path, cli):
    killed, expected = tmp_path / "killed", tmp_path / "expected"
    with subprocess.Popen(command(*build_arguments(killed, 40))) as process:
        wait_for_checkpoint(process, killed)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "resuming at step" in cli(*build_arguments(killed, 40), "--resume")[2]
    cli(*build_arguments(expected, 40))
    assert have_equal_states(killed, expected)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda item: item.name)
def test_signal_saves_step_and_sets_exit_status(reference_run, tmp_path, monkeypatch, cli, number):
    call_before_step(monkeypatch, 5, lambda: os.kill(os.getpid(), number))
    status, _, errors = cli(*build_arguments(tmp_path))
    assert status == 128 + number and "stopped and saved at step 6" in errors
    assert "resuming at step 6" in cli(*build_arguments(tmp_path), "--resume")[2]
    assert have_equal_states(reference_run, tmp_path)


def test_sigterm_to_process_group_with_workers_saves(tmp_path):
    arguments = command(*build_arguments(tmp_path, 10**6), "--workers", 1)
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(arguments, **options) as process:
        wait_for_checkpoint(process, tmp_path)
        os.killpg(process.pid, signal.SIGTERM)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 143 and "Traceback" not in errors
    assert f"stopped and saved at step {read_train_state(tmp_path)['step']}:" in errors


def test_two_ranks_train_one_model(reference_run, tmp_path):
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone"
    options = "--local-addr", "127.0.0.1", "--nproc-per-node", "2", "--no-python"
    subprocess.run([*torchrun, *options, *command(*build_arguments(tmp_path))], check=True)
    assert [line["step"] for line in read_metrics(tmp_path)] == [4, 8, 12]
    # Rank 0 has the examples of a single process, so a difference comes from rank 1's gradients.
    actual, single = (load_checkpoint(path).weights for path in (tmp_path, reference_run))
    assert np.abs(actual["node_in.weight"] - single["node_in.weight"]).max() > 1e-3


def test_metrics_are_logged_without_network_access(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a socket was used"))
    run_training(load_tiny_recipe("steps=2", "check.pictures=2", "check.nodes=4"), tmp_path)
    training, validation = read_metrics(tmp_path)
    assert training["examples_per_s"] > 0 and 0 < training["data_share"] < 1
    assert 50 < training["peak_memory_mb"] < 50_000
    assert set(validation) == {"step", "solved", "score"}
    assert not (tmp_path / "wandb").exists()


def test_wandb_keeps_run_id_across_resume(tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))
    for steps in (2, 4):
        recipe = load_tiny_recipe(f"steps={steps}", "check.pictures=2", "check.nodes=4")
        run_training(recipe, tmp_path, wandb="offline", resume=True)
    logs = list(tmp_path.glob("wandb/offline-*/*.wandb"))
    assert {path.stem for path in logs} == {f"run-{read_train_state(tmp_path)['wandb_id']}"}
    for path in logs:
        assert all(key in path.read_bytes() for key in (b"loss", b"solved", b"examples"))
        assert len(list(path.parent.glob("files/media/images/**/*.png"))) >= 2


def test_frozen_decoder_trains_exactly_the_vision_weights(reference_run, tmp_path):
    recipe = load_tiny_recipe("optimiser.frozen_decoder=true", "optimiser.warmup=0", "seed=1")
    run_training(recipe, tmp_path, init=reference_run)
    before, after = (load_checkpoint(path).weights for path in (reference_run, tmp_path))
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    vision = {name for name in before if name.startswith(("encoder.", "see_", "nowhere"))}
    assert vision - {"see_aim.bias"} <= changed <= vision  # a softmax ignores that bias


def test_init_takes_bundled_name_and_resamples_lattice(tmp_path):
    losses = []
    for init in ("csg2d", None):
        settings = "steps=1", "optimiser.batch=8", "check.pictures=0", "model.subdivisions=2"
        run_training(load_recipe("csg2d-gpu", settings), tmp_path, init=init, overwrite=True)
        losses.append(read_metrics(tmp_path)[0]["symbols"])
    assert losses[0] < 0.5 * losses[1]


def test_paper_recipe_trains_every_layer(tmp_path):
    settings = "steps=1", "optimiser.batch=2", "check.pictures=0"
    recipe = load_recipe("paper", settings)
    model, data = recipe.model, recipe.data
    assert (model.encoder, model.layers, model.width, model.heads) == ("nf_resnet26", 8, 256, 16)
    assert (model.keep, model.pointing, model.value_sees_program) == (False, False, False)
    assert (data.small_edits, data.fresh, data.empty, data.mutations) == (True, 0.2, 0, 5)
    trained = load_checkpoint(run_training(recipe, tmp_path)).weights
    assert sum(weight.size for weight in trained.values()) > 20e6
    with init_distributed("cpu") as context:
        initial = trainer.Trainer(recipe, context).network.state_dict()
    for name in (
        "encoder.body.stem.conv.weight",
        "decoder.layers.7.up.weight",
        "value_out.0.weight",
    ):
        assert not np.array_equal(trained[name], initial[name].half().float().numpy())


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*-gpu.toml")), ids=lambda path: path.stem)
def test_gpu_recipe_matches_its_bundled_checkpoint(path):
    assert load_recipe(path.stem).model == load_checkpoint(path.stem.removesuffix("-gpu")).config


def test_user_language_trains_and_solves(tmp_path):
    settings = "steps=120", "optimiser.batch=16", "data.primitives=1", "model.width=48"
    recipe = load_recipe(str(ROOT / "examples/repeat/recipe.toml"), [*settings, "check.pictures=4"])
    checkpoint = run_training(recipe, tmp_path, save_every=500)
    lines = read_metrics(tmp_path)
    assert lines[-2]["loss"] < 0.7 * lines[0]["loss"]
    assert lines[-1]["solved"] > 0
    picture = treediff.render("(Repeat 3 down (Tile 20 12 red))", REPEAT)
    result = treediff.solve(picture, REPEAT, checkpoint=checkpoint, nodes=5000)
    assert result.solved and result.nodes > 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_run_resumes_like_uninterrupted_run(tmp_path):
    def train_steps(directory, steps):
        recipe = load_recipe(
            "csg2d", [f"steps={steps}", "check.pictures=2", "optimiser.cooldown=0"]
        )
        run_training(recipe, directory, device="cuda", workers=2, resume=True, save_every=500)
        return [line["loss"] for line in read_metrics(directory) if "loss" in line]

    expected = train_steps(tmp_path / "expected", 100)
    train_steps(tmp_path / "resumed", 60)
    assert train_steps(tmp_path / "resumed", 100) == pytest.approx(expected, rel=0.03)
    assert expected[-1] < 0.8 * expected[0]
