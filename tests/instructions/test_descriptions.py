from treediff.instructions.api import edit

HEART = "(Path 100 170 (C 0 100 30 10 100 65) (C 170 10 200 100 100 170))"
DISC = "(Circle 60 300 100)"
ARTWORK = f"(Design 400 200 px (Fill #d02030 {HEART}) (Fill #d02030 {DISC}))"


def test_description_selects_the_shape_that_it_fits():
    text = str(edit(ARTWORK, steps="select(description='the heart').delete()"))
    assert "Path" not in text and DISC in text
