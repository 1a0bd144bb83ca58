from pathlib import Path

from PIL import Image, ImageDraw

PART = "(Design 99 99 mm (Fill #000 (- (Rect 50 50 90 90) (Ring 5 50 50 (Circle 2 80 50)))))"


def test_edit_writes_each_output_and_its_steps_run_again(cli):
    Path("first.steps").write_text("select(role='hole').set_pattern(count='7')")
    outputs = "-o", "out/part.dxf", "-o", "steps.html", "-o", "saved.steps"
    status, output, errors = cli("edit", PART, "--steps", "first.steps", *outputs)
    assert status == 0 and "(Ring 7 50 50" in output
    assert "RESULT=SET_PATTERN(program=INPUT, shapes=SHAPES1, count='7')" in errors
    assert Path("out/part.dxf").read_text().count("\nCIRCLE") == 7
    assert "SET_PATTERN" in Path("steps.html").read_text()
    assert cli("edit", PART, "--steps", "saved.steps")[1] == output


def test_refused_edit_exits_1_and_writes_nothing(cli):
    Path("bad.steps").write_text("select(kind='star').delete()")
    status, output, errors = cli(
        "edit", PART, "--steps", "bad.steps", "-o", "a.svg", "-o", "a.html"
    )
    assert (status, output, errors.count("\n")) == (1, "", 1) and "'star'" in errors
    assert [path.name for path in Path().iterdir()] == ["bad.steps"]


def test_ask_solves_a_picture_first(cli):
    image = Image.new("L", (300, 200), 255)
    ImageDraw.Draw(image).rectangle((20, 20, 280, 180), 0)
    for x in (70, 190):
        ImageDraw.Draw(image).ellipse((x, 80, x + 40, 120), 255)
    image.save("plate.png")
    Path("count.steps").write_text("select(role='hole').count()")
    status, output, errors = cli("ask", "plate.png", "--steps", "count.steps")
    assert (status, output) == (0, "2\n") and "INPUT=SOLVE(picture=PICTURE)" in errors


def test_overlong_instruction_is_refused_before_any_model_loads(cli):
    status, _, errors = cli("edit", PART, "x" * 999, "--model", "no/model")
    assert status == 1 and "1 to 300 characters, got 999" in errors
