import pytest

from treediff.errors import TreediffError
from treediff.geometry.booleans import flatten_shape
from treediff.instructions.api import ask, edit
from treediff.instructions.errors import InstructionError, StepError
from treediff.languages.design.parser import parse_design

BODY, BORE = "(Rect 0 0 100 70 0 6)", "(Circle 12 0 0)"
BOLTS, SLOTS = "(Ring 6 0 0 (Circle 2 20 0))", "(Mirror x 0 (Rect 40 0 8 30 0 4))"


def create_part(body=BODY, bore=BORE, bolts=BOLTS, slots=SLOTS, place="(Place 70 50)"):
    return f"(Design 140 100 mm {place} (Fill #333333 (- {body} {bore} {bolts} {slots})))"


PART = create_part()
EQUIVALENT_PARTS = [
    PART,
    create_part(
        bolts="(Mirror x 0 (+ (Circle 2 20 0) (Mirror y 0 (Circle 2 10 17.3205))))",
        slots="(Rect -40 0 30 8 90.05 4) (Rect 40 0 8 30 -0.05 3.99)",
        place="(Place 70 50 2.5)",
    ),
    create_part(
        body="(Path -50 -35 6 (H 50 6) (V 35 6) (H -50 6))",
        bolts="(Ring 6 0 0 (Circle 2 -10 17.3205))",
        slots="(Grid 2 1 80 0 (Path -44 -11 (A -36 -11 180) (V 11) (A -44 11 180)))",
    ),
    create_part(slots="(Copies 80 0 (Stroke 8 (Open -40 -11 (V 11))))"),
]
ARTWORK = """(Design 400 400 px
  (Fill #303030 (Rect 100 200 120 340 0 20))
  (Fill #e02020 (Circle 40 100 90)) (Fill #f0d020 (Circle 40 100 200))
  (Fill #20b040 (+ (Circle 40 100 310) (Triangle 240 360 360 360 300 260)))
  (Fill #2060e0 (Ring 5 300 100 (Triangle 300 40 285 100 315 100))))"""


def measure_difference(first, second):
    regions = [flatten_shape(scene.layers[0].shape) for scene in (first, second)]
    return regions[0].symmetric_difference(regions[1]).area


@pytest.mark.parametrize("source", EQUIVALENT_PARTS)
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("select(role='bolt hole').resize(size='6')", {"bolts": "(Ring 6 0 0 (Circle 3 20 0))"}),
        ("select(size='smallest').resize(radius='+1')", {"bolts": "(Ring 6 0 0 (Circle 3 20 0))"}),
        ("select(role='hole').set_pattern(count='8')", {"bolts": "(Ring 8 0 0 (Circle 2 20 0))"}),
        ("select(size='4mm').set_pattern(bolt_circle='5cm')",
         {"bolts": "(Ring 6 0 0 (Circle 2 25 0))"}),
        ("select(role='bolt hole').rotate(angle='30')", {"bolts": "(Ring 6 0 0 (Circle 2 0 20))"}),
        ("select(kind='slot').resize(length='40')", {"slots": "(Mirror x 0 (Rect 40 0 8 40 0 4))"}),
        ("select(kind='slot').resize(width='12')", {"slots": "(Mirror x 0 (Rect 40 0 12 30 0 6))"}),
        ("select(kind='slot', position='left').delete()", {"slots": "(Rect 40 0 8 30 0 4)"}),
        ("select(role='bore').resize(size='-50%').move(left='3', up='2')",
         {"bore": "(Circle 6 -3 -2)"}),
        ("select(role='hole', position='center').delete()", {"bore": ""}),
        ("select(role='hole', excluding='circle').delete()", {"slots": ""}),
        ("round_corners(radius='0')", {"body": "(Rect 0 0 100 70)"}),
        ("select(role='body').resize(width='120', height='+10')",
         {"body": "(Rect 0 0 120 80 0 6)"}),
        ("add(role='hole', size='6', x='25', y='25')", {"bore": BORE + "(Circle 3 25 25)"}),
    ],
)  # fmt: skip
def test_edit_is_independent_of_how_the_part_is_written(source, steps, expected):
    scene = edit(source, steps=steps).program.scene
    assert measure_difference(scene, parse_design(create_part(**expected))) < 2.5  # mm²


@pytest.mark.parametrize("source", EQUIVALENT_PARTS)
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("select(role='hole').count()", 9),
        ("select(kind='star').count()", 0),
        ("select(role='bore').measure(property='diameter')", 24),
        ("select(kind='slot').measure(property='length')", 30),
        ("select(kind='slot').measure(property='width')", 8),
        ("measure(property='height')", 70),
        ("measure(property='corner radius')", 6),
        ("select(role='bolt hole').measure(property='bolt circle')", 40),
        ("select(role='bore').select(role='bolt hole').distance()", 20),
        ("measure(property='area')", 5988.8),
    ],
)
def test_answer_is_independent_of_how_the_part_is_written(source, steps, expected):
    assert ask(source, steps=steps).value == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("select(role='bolt hole').resize(diameter='6')", "(Ring 6 0 0 (Circle 3 20 0))"),
        ("select(role='bolt hole').move(right='2')", "(Ring 6 2 0 (Circle 2 22 0))"),
        ("select(kind='slot').move(down='5')", "(Mirror x 0 (Rect 40 5 8 30 0 4))"),
        ("resize(size='2x')", "(Circle 24 0 0) (Ring 6 0 0 (Circle 4 40 0))"),
    ],
)
def test_edit_keeps_patterns(steps, expected):
    assert expected in str(edit(PART, steps=steps))


def test_page_grows_around_an_enlarged_part():
    scene = edit(PART, steps="resize(size='2x')").program.scene
    assert scene.placement.x > 100 and scene.width - scene.placement.x > 100


def test_grid_stays_centered_when_its_count_changes():
    source = create_part(bore="", slots="", bolts="(Grid 4 3 10 10 (Circle 2 -15 -10))")
    result = edit(source, steps="select(role='hole').set_pattern(columns='+2', spacing='12')")
    assert "(Grid 6 3 12 12 (Circle 2 -30 -12))" in str(result)


def test_gear_changes_its_tooth_count():
    source = "(Design 99 99 mm (Fill #000 (+ (Circle 30 50 50) (Ring 12 50 50 (Rect 82 50 8 4)))))"
    assert "(Ring 20 50 50" in str(edit(source, steps="select(role='tooth').set_pattern(count=20)"))


def test_holes_are_counted_as_openings():
    keyhole, notch = "(Circle 5 0 0) (Rect 0 6 4 10)", "(Circle 5 50 0)"
    source = create_part(bore=keyhole, bolts=notch, slots="")
    frame = "(Design 99 99 mm (Fill #000 (Stroke 3 (Rect 50 50 60 40))))"
    assert [ask(s, steps="select(role='hole').count()").value for s in (source, frame)] == [1, 1]


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ("color='red'", "red circle"),
        ("color='gray'", "black rectangle body"),
        ("color='green'", "green circle, green triangle body"),
        ("color='purple'", "no shapes"),
        ("position='top', kind='circle'", "red circle"),
        ("position='center', kind='circle'", "yellow circle"),
        ("kind='star'", "blue star body"),
        ("position='bottom right'", "green triangle body"),
        ("size='largest'", "black rectangle body"),
    ],
)
def test_select_in_artwork(criteria, expected):
    selection = ask(ARTWORK, steps=f"select({criteria}).count()").trace[0].output
    assert str(selection) == expected


def test_recolor_splits_a_shared_layer():
    text = str(edit(ARTWORK, steps="select(kind='triangle').recolor(color='navy').move(up=10)"))
    assert "(Fill #20b040 (Circle 40 100 310)) (Fill #000080 (Triangle 240 350" in text


def test_swap_colors():
    steps = "select(color='red').select(color='yellow').swap_colors()"
    assert "#f0d020 (Circle 40 100 90)) (Fill #e02020" in str(edit(ARTWORK, steps=steps))


def test_explicit_variables_and_rationale_run_again():
    steps = """HOLES=SELECT(program=INPUT, role='hole', size='smallest')
        RESULT=RESIZE(program=INPUT, shapes=HOLES, diameter='6mm')"""
    result = edit(PART, steps=steps)
    assert edit(PART, steps=result.steps).program == result.program
    assert "(Circle 3.5 20 0)" in str(edit(PART, steps=result.steps.replace("6mm", "7mm")))


@pytest.mark.parametrize(
    ("source", "steps", "message"),
    [
        (PART, "select(kind='triangle').delete()", "no shape has kind 'triangle'"),
        (PART, "select(role='bolt hole').resize(diameter='30')", "overlap"),
        (PART, "select(role='bore').move(up='30')", "overlap"),
        (PART, "select(role='bolt hole').set_pattern(count='90')", "overlap"),
        (PART, "select(role='bolt hole').set_pattern(count='999999')", "at most"),
        (PART, "select(role='bolt hole').set_pattern(count='0')", "positive integer"),
        (PART, "select(role='bore').resize(diameter='-40')", "greater than 0"),
        (PART, "select(kind='slot').resize(diameter='5')", "has no diameter"),
        (PART, "select(role='bore').recolor(color='red')", "no color"),
        (PART, "round_corners(radius='80')", "must be 0 to 35"),
        (PART, "delete()", "whole drawing"),
        (ARTWORK, "select(kind='star').resize(size='5mm')", "cannot be converted to px"),
        (ARTWORK, "select(kind='star').resize(size='?')", "no usable value"),
        (ARTWORK, "select(kind='star').resize(size='999999x')", "limit"),
    ],
)
def test_impossible_edit_is_refused(source, steps, message):
    with pytest.raises(InstructionError, match=message):
        edit(source, steps=steps)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("__import__('os').system('true')", "cannot parse"),
        ("EXPLODE()", "no module EXPLODE"),
        ("DELETE(shapes=HOLES)", "HOLES is not defined"),
        ("DELETE(shapes=INPUT)", "must be a Selection"),
        ("SELECT(colour='red')", "no parameter colour"),
        ("SELECT(kind='a', kind='b')", "given twice"),
        ("MOVE(left='1e999')", "expected a length"),
        ("ROTATE()", "needs angle"),
        ("COUNT()", "must return a program"),
        ("", "1 to 100 steps"),
    ],
)
def test_malformed_steps_are_reported(steps, message):
    with pytest.raises(StepError, match=message):
        edit(PART, steps=steps)


def test_empty_drawing_is_refused():
    with pytest.raises(TreediffError, match="no shapes"):
        ask("(Design 10 10 px)", steps="measure(property='width')")


def test_page_escapes_text_and_highlights_the_selection():
    page = edit(PART, "<script>x</script>", steps="select(kind='slot').delete()").to_html()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert page.count('class="highlight"') == 4  # two slots, in each of two steps
