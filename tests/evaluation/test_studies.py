import json
import os
import runpy
import signal

import design_quality
import figures
import methods
import pytest
import study
from PIL import Image
from support import REPEAT, ROOT

from treediff.evaluation.datasets import sample_test_programs
from treediff.jit.random import create_rng
from treediff.languages.registry import load_language
from treediff.training import run, trainer


def create_study(directory):
    return study.Study("test", None, ["--quick", "--work", str(directory)])


@pytest.mark.parametrize("method", [methods.SearchMethod, methods.RolloutMethod])
def test_methods_stop_at_first_solution_or_budget(method, tmp_path):
    language = load_language("csg2d")
    model = create_study(tmp_path).load_model("bundled", "csg2d", "csg2d")
    (hard_program,) = sample_test_programs(language, count=1, primitives=8, hardest=0.01)
    easy, hard = (
        language.create_problem(*language.example_generator.render_target(program))
        for program in (language.parse_program("(Circle 4 8 8)"), hard_program)
    )
    solved = method(model=model, nodes=300)(language, easy, create_rng(0))
    assert solved.solved and solved.score >= 0.99 and 1 <= solved.nodes < 300
    failed = method(model=model, nodes=2)(language, hard, create_rng(0))
    assert (failed.solved, failed.nodes) == (False, 2)


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("figures")


@pytest.mark.parametrize(
    ("script", "options", "arm_count", "seed_count"),
    [
        ("figure4", (), 8, 1),
        ("figure5", (), 4, 2),
        ("ablations", ("--dsl", REPEAT), 5, 1),
        ("value", (), 4, 1),
    ],
)
def test_study_runs_quickly_and_reuses_its_cache(
    script, options, arm_count, seed_count, work_directory, monkeypatch
):
    main = runpy.run_path(str(ROOT / "eval" / f"{script}.py"))["main"]
    arguments, stem = ["--quick", "--work", str(work_directory), *options], work_directory / script
    main(arguments)
    panels = json.loads(stem.with_suffix(".json").read_text())["panels"]
    panel = next(iter(panels.values()))
    assert len(panel) == arm_count
    for name, summary in panel.items():
        rate, low, high = summary["solved"]
        assert low <= rate <= high and len(summary["nodes_needed"]) == seed_count
        assert f"| {name} |" in stem.with_suffix(".md").read_text("utf-8").replace("\\", "")
    assert Image.open(stem.with_suffix(".png")).width > 400

    for module, name in ((run, "train_model"), (methods, "_create_attempt")):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("cached work was repeated"))
    monkeypatch.setattr(figures, "plot_panels", lambda _: b"")
    main(arguments)
    assert json.loads(stem.with_suffix(".json").read_text())["panels"] == panels


def test_code_change_invalidates_models_and_measurements(tmp_path, monkeypatch):
    for source_hash in ("before", "after"):
        monkeypatch.setattr(study, "hash_source", lambda value=source_hash: value)
        current = create_study(tmp_path)
        method = methods.SearchMethod(model=current.train_model("a", "csg2d", "csg2d", 2), nodes=2)
        current.compare_arms(study.ProblemSet(dsl="csg2d", primitives=2, count=2), {"a": method})
    assert len(list(tmp_path.glob("csg2d-*"))) == len(list(tmp_path.glob("attempts/*"))) == 2


def test_interrupted_study_resumes_training(tmp_path, monkeypatch):
    run_step, steps = trainer.Trainer.run_step, []

    def run_interrupted_step(self, batch):
        if not steps:
            os.kill(os.getpid(), signal.SIGINT)
        steps.append(self.state.step)
        return run_step(self, batch)

    monkeypatch.setattr(trainer.Trainer, "run_step", run_interrupted_step)
    with pytest.raises(SystemExit, match="130"):
        create_study(tmp_path).train_model("model", "csg2d", "csg2d", 2)
    create_study(tmp_path).train_model("model", "csg2d", "csg2d", 2)
    assert steps == [0, 1]


def test_design_quality_script_solves_its_simulated_pictures(capsys):
    design_quality.main(["--count", "2"])
    output = capsys.readouterr().out
    assert "| Simulated scans | 100% " in output and "| Simulated sketches | 100% " in output
