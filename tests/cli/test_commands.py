"""The commands, end to end."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image
from support import ROOT, command

import treediff
from treediff import extras
from treediff.cli import solve_job
from treediff.resources import CHECKPOINTS

CSG = "(- (+ (- (Quad 8 8 A 8 G) (Circle 3 4 5)) (Quad C 4 3 7 H)) (Circle 2 9 A))"
PLATE = "(- (Rect 64 64 100 60 0 0) (Circle 16 44 64))"


def test_bad_files_are_named_and_the_rest_are_solved(cli, tmp_path):
    treediff.render(CSG).save("good.png")
    (tmp_path / "words.png").write_text("not a picture")
    names = "words.png", "missing.png", "good.png"
    status, out, errors = cli("solve", *names, "--dsl", "csg2d", "--json", "-o", "{name}.txt")
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert [(line["input"], "error" in line) for line in lines] == [
        *zip(names, (True, True, False), strict=True)
    ]
    assert "words.png: not a picture" in errors
    assert "missing.png: " in errors
    assert errors.splitlines()[-1] == "3 pictures: 2 failed, 1 solved"
    assert lines[2]["solved"]
    assert (tmp_path / "good.txt").read_text().strip() == lines[2]["program"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("solve a.png -o a.png", 2, "is an input"),
        ("solve a.png --cleaned ./a.png", 2, "is an input"),
        ("solve a.png b.png -o out.svg", 2, "{name}"),
        ("solve a.png -o out.xyz", 2, ".xyz"),
        ("solve a.png -o a.png/out.svg", 2, "a.png"),
        ("solve a.png --width 9furlongs", 2, "9furlongs"),
        ("solve a.png --height=-3mm", 2, "-3mm"),
        ("solve a.png --no-refine --no-network", 2, "both"),
        ("solve a.png --time nan", 2, "time must be"),
        ("solve a.png --dsl logo", 2, "no language logo"),
        ("solve a.png --checkpoint gone.safetensors", 1, "no such file"),
        ("solve a.png --checkpoint a.png", 1, "not a safetensors"),
        (f"solve a.png --dsl tinysvg --checkpoint {CHECKPOINTS}/csg2d.safetensors", 1, "of csg2d"),
        ("render missing.txt -o out.png", 1, "neither a file nor a program"),
        ("sample --primitives 9-2", 2, "9 to 2 primitives"),
        ("train nothing --out run", 2, "no recipe nothing"),
    ],
    ids=range(16),
)
def test_invalid_arguments_get_one_line(cli, tmp_path, arguments, status, message):
    treediff.render(CSG).save("a.png")
    before = (tmp_path / "a.png").read_bytes()
    outcome = cli(*arguments.split())
    assert outcome[:2] == (status, "")
    assert message in outcome[2]
    assert len(outcome[2].splitlines()) == 1
    assert (tmp_path / "a.png").read_bytes() == before


def test_render_reads_a_file_and_sample_repeats(cli, tmp_path):
    (tmp_path / "p.txt").write_bytes(("\ufeff" + CSG + "\r\n").encode())
    assert cli("render", "p.txt", "-o", "p.png")[0] == 0
    assert Image.open("p.png").convert("L").tobytes() == treediff.render(CSG).tobytes()
    arguments = "sample", "--dsl", "rainbow", "-n", 2, "--mutations", 3, "--seed", 4
    assert len(cli(*arguments)[1].splitlines()) == 8
    assert cli(*arguments) == cli(*arguments)


def test_bench_gives_every_rate(cli):
    rates = json.loads(cli("bench", "--dsl", "csg2d", "--seconds", 0.01, "--json")[1])["csg2d"]
    assert min(rates[f"{stage}_per_s"] for stage in ("renders", "examples", "edits")) > 0


def test_directory_is_solved_into_new_directories_with_a_summary(cli, tmp_path):
    (tmp_path / "in").mkdir()
    treediff.render(PLATE, "csg2d-fine", size=400).save("in/solid.png")
    treediff.render(PLATE, "csg2d-fine", size=400, sketch=True, seed=2).save("in/sketch.png")
    (tmp_path / "in/notes.txt").write_text("not a picture")
    status, _, errors = cli("solve", "in", "-o", "out/{name}.dxf", "--cleaned", "out/{name}.png")
    assert status == 0, errors
    assert errors.splitlines()[-1] == "2 pictures: 2 solved"
    assert "1 px is 1 mm" in errors
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_scan_report_names_assumptions_and_outcome(cli):
    status, out, errors = cli("solve", ROOT / "examples/gasket.jpg", "--json")
    assert status == 0
    assert "scan at 300 dpi, 90.0 x 60.0 mm, straightened by 1.7°: solved, 9 of 9 holes" in errors
    assert json.loads(out).items() >= {"kind": "solid", "unit": "mm", "missing": []}.items()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_to_process_group_keeps_best_programs(tmp_path, signal_number):
    """The first picture has an exact program, and the second would take the whole time budget."""
    treediff.render(CSG).save(tmp_path / "easy.png")
    treediff.render(PLATE, "csg2d-fine").rotate(20, fillcolor=255).save(tmp_path / "hard.png")
    flags = "--dsl", "csg2d", "--goal", 1, "--time", 300, "--no-network", "-o", "{name}.txt"
    flags += "--start", CSG
    arguments = command("solve", "easy.png", "hard.png", *flags)
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(arguments, **options) as process:
        assert process.stdout.readline().startswith("(")
        time.sleep(1)  # with one core, the second search starts only now
        os.killpg(process.pid, signal_number)
        program = process.stdout.read()
    assert process.returncode == 128 + signal_number
    assert treediff.parse(program) == treediff.load(tmp_path / "hard.txt")


def test_helper_processes_ignore_modules_in_working_directory(cli, tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("open('stray-module-ran', 'w')")
    for name in ("a.png", "b.png"):
        treediff.render(CSG).save(name)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    arguments = [sys.executable, "-P", "-m", "treediff", "solve", "a.png", "b.png", "--no-network"]
    subprocess.run(arguments, capture_output=True, check=True)
    helper_commands = []
    monkeypatch.setattr(solve_job, "count_cores", lambda: 2)
    monkeypatch.setattr(solve_job, "on_first_compile", lambda callback: callback())
    monkeypatch.setattr(solve_job, "set_fast_compile_options", bool)

    def start_helper(arguments, **options):
        helper_commands.append(arguments)
        return subprocess.Popen([*arguments[: arguments.index("solve")], "--version"], **options)

    monkeypatch.setattr(solve_job, "Popen", start_helper)
    assert cli("solve", "a.png", "--dsl", "csg2d", "--nodes", 5)[0] == 0
    assert [arguments[1] for arguments in helper_commands] == ["-P"]
    assert not (tmp_path / "stray-module-ran").exists()


@pytest.mark.parametrize(
    ("arguments", "absent_modules"),
    [
        ("--help", {"numpy"}),
        ("render p.txt -o a.svg -o a.stl", {"torch", "numba"}),
        ("solve p.png --dsl csg2d --nodes 20", {"torch"}),
        ("solve p.png -o a.svg", {"torch"}),
    ],
)
def test_command_does_not_import_heavy_modules(tmp_path, arguments, absent_modules):
    (tmp_path / "p.txt").write_text(CSG)
    treediff.render(CSG).save(tmp_path / "p.png")
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    script += "from treediff.cli import main; main()"
    arguments = [sys.executable, "-c", script, *arguments.split()]
    modules = set(subprocess.check_output(arguments, cwd=tmp_path, text=True).split())
    assert "treediff.cli" in modules
    assert not modules & absent_modules


def test_missing_extra_names_the_install_command(cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _name: None)
    status, _, errors = cli("train", "csg2d", "--out", "run")
    assert status == 1
    assert "pip install '.[train]'" in errors


def test_solving_disables_telemetry_before_loading_onnx_runtime(tmp_path):
    treediff.render(CSG).save(tmp_path / "p.png")
    script = """
import os, sys, treediff
settings = []
def record_import(event, args):
    if event == "import" and args[0] == "onnxruntime":
        settings.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(record_import)
treediff.solve("p.png", "csg2d", nodes=5, refine=False)
print(settings[0])
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.strip() == b"1"
