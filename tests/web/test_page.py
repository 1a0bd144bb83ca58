"""The page in real browsers."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from web_support import (
    DISC,
    FLANGE,
    TIMEOUT,
    BlockingSolver,
    create_plate,
    encode_picture,
    list_circle_points,
    list_rectangle_points,
    run_server,
)

import treediff
from treediff.geometry import Circle, Rect, iter_nodes
from treediff.geometry.queries import compute_bounds, find_holes
from treediff.web.guard import Limits


def match_text(text):
    return re.compile(re.escape(text))


def open_plate(workbench, **options):
    workbench.open_file("plate.png", create_plate(**options))
    expect(workbench.verdict).to_have_text("solved")
    return workbench.wait_for_program()


def test_reload_restores_drawing_program_and_history(workbench):
    workbench.drag_pointer(list_circle_points(0.4, 0.5, 0.25))
    (circle,) = iter_nodes(workbench.wait_for_program().scene)
    assert (circle.radius, circle.x, circle.y) == pytest.approx((256, 410, 512), abs=10)
    drawn_text = workbench.program.input_value()
    open_plate(workbench)
    workbench.program.fill("(Circle 1")
    workbench.reload_page()
    expect(workbench.program).to_have_value("(Circle 1")
    expect(workbench.page.locator("#picture image")).to_be_visible()
    workbench.click_button("Undo")
    workbench.click_button("Fit afresh")  # the file itself was restored too
    assert compute_bounds(workbench.wait_for_program().scene) == (100, 40, 340, 160)
    workbench.click_button("Undo")
    workbench.click_button("Undo")
    expect(workbench.program).to_have_value(drawn_text)
    expect(workbench.page.locator("#strokes polyline, #overlay circle")).to_have_count(2)


def test_undo_and_redo_cover_edits_strokes_refit_and_clear(workbench):
    workbench.drag_pointer(list_circle_points(0.3, 0.5, 0.2))
    workbench.wait_for_program()
    texts = [
        workbench.program.input_value(),
        "(Design 1024 1024 px (Fill #000 (Circle 99 300 500)))",
    ]
    workbench.type_program(texts[1])
    workbench.drag_pointer(list_rectangle_points(0.6, 0.3, 0.9, 0.6))
    shapes = workbench.wait_for_program().scene.layers[0].shape.shapes
    assert (shapes[0], type(shapes[1])) == (Circle(99, 300, 500), Rect)
    texts.append(workbench.program.input_value())
    workbench.click_button("Refit")
    workbench.wait_for_program()
    texts.append(workbench.program.input_value())
    workbench.click_button("Clear")
    expect(workbench.program).to_have_value("")
    workbench.page.context.set_offline(True)  # undo needs no request
    for text in reversed(texts):
        workbench.page.keyboard.press("Control+z")
        assert workbench.program.input_value() == text
    for text in texts[1:]:
        workbench.page.keyboard.press("Control+Shift+z")
        assert workbench.program.input_value() == text
    workbench.page.context.set_offline(False)
    assert workbench.page.text_content("#error") == ""


@pytest.mark.parametrize("dsl", ["design", "csg2d-fine"])
def test_wide_picture_is_overlaid_drawn_on_and_exported_in_proportion(workbench, dsl):
    page = workbench.page
    page.select_option("#language", dsl)
    page.fill("#seconds", "1")
    open_plate(workbench)
    paper, shape = (
        page.locator(s).bounding_box() for s in ("#paper", "#overlay svg > :last-child")
    )
    box = shape["x"] - paper["x"], shape["y"] - paper["y"], shape["width"], shape["height"]
    assert np.multiply(box, 400 / paper["width"]) == pytest.approx([100, 40, 240, 120], abs=3)
    assert Image.open(io.BytesIO(workbench.download_file("PNG"))).size == (400, 200)
    assert b'width="400" height="200"' in workbench.download_file("SVG")
    workbench.check_radio("Draw")
    workbench.drag_pointer(list_circle_points(0.5, 0.25, 0.08))
    assert len(find_holes(workbench.wait_for_program().scene)) == 1
    workbench.click_button("Fit afresh")
    assert len(find_holes(workbench.wait_for_program().scene)) == 1


def test_bad_input_is_reported_as_text_and_keeps_the_work(workbench):
    program = open_plate(workbench)
    for name, content, cause in [
        ("<i>.png", encode_picture(Image.new("L", (99, 99), 255)), "blank"),
        ("<i>.jpg", b"words", "not a picture"),
        ("<i>.gif", bytes(1_000_001), "limit of 1 MB"),
        ("<i>.json", b"{}", 'no "program"'),
    ]:
        workbench.open_file(name, content)
        expect(workbench.error).to_have_text(re.compile(f"{name}: .*{cause}"))
        expect(workbench.verdict).to_have_text("solved")
        assert treediff.parse(workbench.program.input_value()) == program
    workbench.program.fill("(<i>Circle</i> 1 2 3)")
    expect(workbench.error).to_contain_text("found '<i>Circle</i>'")
    expect(workbench.verdict).to_have_text("invalid")
    workbench.page.context.set_offline(True)
    workbench.click_button("Fit afresh")
    expect(workbench.error).to_contain_text("cannot be reached")
    workbench.page.context.set_offline(False)
    assert workbench.page.locator("i").count() == 0
    expect(workbench.page.locator("#overlay svg, #picture image")).to_have_count(2)


def test_small_drawn_holes_are_fitted_or_marked(workbench):
    workbench.drag_pointer(list_rectangle_points(0.1, 0.2, 0.9, 0.8))
    for x, radius in [(0.25, 0.02), (0.5, 0.012), (0.75, 0.008)]:
        workbench.drag_pointer(list_circle_points(x, 0.5, radius))
    hole_count = len(find_holes(workbench.wait_for_program().scene))
    assert hole_count >= 2
    assert workbench.page.locator("#faults rect").count() == 3 - hole_count
    assert (workbench.verdict.text_content() == "solved") == (hole_count == 3)


def test_missing_features_are_marked_on_the_picture(workbench):
    image = Image.open(io.BytesIO(create_plate()))
    ImageDraw.Draw(image).ellipse((198, 98, 202, 102), fill=255)
    workbench.page.select_option("#language", "csg2d")  # its smallest circle is far larger
    workbench.page.fill("#seconds", "0.2")
    workbench.open_file("plate.png", encode_picture(image))
    mark = workbench.page.locator("#faults g", has_text="hole missing").locator("rect")
    workbench.wait_for_program()
    ((x, y),), box = workbench.to_screen_points([(0.5, 0.25)]), mark.bounding_box()
    assert box["x"] < x < box["x"] + box["width"] and box["y"] < y < box["y"] + box["height"]
    assert workbench.verdict.text_content() != "solved"


@pytest.mark.parametrize("dsl", ["design", "csg2d-fine"])
def test_emptied_editor_keeps_language_and_placement(workbench, dsl):
    workbench.page.select_option("#language", dsl)
    open_plate(workbench, dpi=(254, 254))
    before = json.loads(workbench.download_file("JSON"))
    workbench.program.fill("")
    expect(workbench.page.locator("#overlay svg")).to_have_count(0)
    workbench.type_program("(Circle 5 10 10)")
    after = json.loads(workbench.download_file("JSON"))
    assert "(Circle 5 10 10)" in after["program"]
    for key in ("dsl", "size", "frame", "page"):
        assert after.get(key) == before.get(key)


def test_language_picker_filters_examples_and_converts_to_design(workbench):
    page = workbench.page
    page.select_option("#language", "rainbow")
    expect(page.locator("#examples button")).to_have_text(["Rainbow"])
    page.select_option("#language", "csg2d")
    workbench.type_program("(Circle 5 8 8)")
    workbench.click_button("Convert to design")
    expect(workbench.program).to_have_value(match_text("(Circle 40 64 64)"))
    expect(page.locator("#language")).to_have_value("design")


def test_zoom_and_pan_move_the_page(workbench):
    page = workbench.page
    workbench.type_program(FLANGE)
    fitted = page.locator("#paper").bounding_box()
    (anchor,) = workbench.to_screen_points([(0.75, 0.4)])
    page.mouse.move(*anchor)
    page.mouse.wheel(0, -200)
    expect(page.locator("#zoom-fit")).to_have_text("149%")
    assert workbench.to_screen_points([(0.75, 0.4)])[0] == pytest.approx(anchor, abs=1)
    workbench.check_radio("Pan")
    (target,) = workbench.to_screen_points([(0.65, 0.3)])
    workbench.drag_pointer([(0.75, 0.4), (0.65, 0.3)])
    assert workbench.to_screen_points([(0.75, 0.4)])[0] == pytest.approx(target, abs=1)
    workbench.click_button("Fit the page")
    assert page.locator("#paper").bounding_box() == pytest.approx(fitted)


def test_scale_comes_from_dpi_or_two_points_and_shows_in_inches(workbench):
    page = workbench.page
    open_plate(workbench, dpi=(254, 254))
    expect(page.locator("#dpi")).to_have_value("254")
    expect(page.locator("#size")).to_have_text("24 × 12 mm")
    page.fill("#dpi", "127")
    page.press("#dpi", "Enter")
    expect(page.locator("#size")).to_have_text("48 × 24 mm")
    workbench.check_radio("in")
    workbench.check_radio("Measure")
    workbench.click_point(0.25, 0.1)
    workbench.click_point(0.85, 0.1)
    page.fill("#distance", "3")
    workbench.click_button("Set scale")
    expect(page.locator("#dimensions text").first).to_have_text(
        re.compile(r"^(3|2\.99|3\.00).* in")
    )
    workbench.click_button("Fit afresh")
    bounds = compute_bounds(workbench.wait_for_program().scene)
    assert bounds.right - bounds.left == pytest.approx(76.2, abs=0.4)


def test_sheet_gives_the_scale_and_a_rectified_picture(workbench):
    image = Image.new("L", (700, 560), 70)
    draw = ImageDraw.Draw(image)
    draw.rectangle((50, 70, 643, 489), fill=245)
    draw.rectangle((200, 200, 399, 299), fill=20)
    workbench.open_file("photo.png", encode_picture(image))
    workbench.wait_for_program()
    workbench.page.select_option("#sheet", "a4")
    bounds = compute_bounds(workbench.wait_for_program().scene)
    assert np.subtract(bounds[2:], bounds[:2]) == pytest.approx((100, 50), abs=0.5)
    box = workbench.page.locator("#picture image").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(297 / 210, abs=0.01)


def test_shapes_are_selected_changed_dragged_and_deleted(workbench):
    page, program = workbench.page, workbench.program
    workbench.type_program(FLANGE)
    workbench.check_radio("Select")
    workbench.click_point(0.25, 0.4)
    expect(page.locator("#highlighted .selected")).to_have_text("(Circle 3 75 40)")
    page.get_by_label("count").fill("4")
    expect(page.locator("#outlines .selected")).to_have_count(4)
    page.get_by_label("diameter").fill("8")
    expect(program).to_have_value(match_text("(Ring 4 50 40 (Circle 4 75 40))"))
    expect(page.get_by_label("radius")).to_have_value("4")
    workbench.drag_pointer([(0.25, 0.4), (0.22, 0.4), (0.2, 0.4)])  # the opposite instance
    expect(program).to_have_value(match_text("(Circle 4 80 40)"))
    workbench.click_button("Undo")
    expect(program).to_have_value(match_text("(Circle 4 75 40)"))
    page.get_by_label("count").fill("0")
    page.get_by_label("count").press("Tab")
    expect(workbench.error).to_contain_text("count must be an integer of at least 1, got 0")
    workbench.click_button("Delete")
    expect(program).not_to_have_value(match_text("Ring"))
    expect(page.locator("#outlines [data-node]")).to_have_count(2)


def test_pointer_or_caret_in_the_text_highlights_shapes(workbench):
    page = workbench.page
    workbench.type_program(FLANGE)
    box = page.locator("#highlighted b", has_text="Ring").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    expect(page.locator("#outlines .hovered")).to_have_count(6)
    for key in ("ArrowUp", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#outlines .selected")).to_have_attribute("r", "10")


def test_instructions_edit_answer_and_show_their_steps(workbench):
    page = workbench.page
    workbench.type_program(FLANGE)
    page.fill("#instruction", "how many holes has it got?")
    page.press("#instruction", "Enter")
    expect(page.locator("#answer")).to_have_text("7")
    page.fill("#instruction", "let the bolt holes be 8 mm")
    workbench.click_button("Edit")
    expect(workbench.program).to_have_value(match_text("(Circle 4 75 40)"))
    expect(page.locator("#steps code")).to_have_text([re.compile("SELECT"), re.compile("RESIZE")])
    page.wait_for_function("() => document.querySelector('#steps img').naturalWidth > 0")
    page.fill("#instruction", "take away <i>the star</i>")
    workbench.click_button("Edit")
    expect(workbench.error).to_contain_text("no shape has")
    workbench.click_button("Undo")
    expect(workbench.program).to_have_value(FLANGE)


def test_instruction_box_explains_a_missing_extra(workbench, server, monkeypatch):
    monkeypatch.setattr(server.context, "model_name", "local-model")
    monkeypatch.setattr("treediff.extras.has_extra", lambda _extra: False)
    workbench.reload_page()
    expect(workbench.page.locator("#instruction-hint")).to_contain_text("pip install")
    expect(workbench.page.locator("#instruction")).to_be_disabled()


def test_downloads_match_the_library_and_open_again(workbench):
    workbench.type_program(FLANGE)
    program = treediff.parse(FLANGE)
    workbench.page.fill("#thickness", "4.5")
    for name, extension in [("STL", ".stl"), ("OpenSCAD", ".scad")]:
        expected = treediff.export.encode(program, extension, thickness=4.5)
        assert workbench.download_file(name) == expected
    assert workbench.download_file("DXF").count(b"\nCIRCLE\n") == 7
    for name in ("JSON", "SVG"):
        content = workbench.download_file(name)
        workbench.click_button("Clear")
        workbench.open_file(f"saved.{name}", content)
        expect(workbench.program).to_have_value(FLANGE)


def test_part_and_logo_examples_are_solved(workbench):
    workbench.page.fill("#seconds", "20")
    workbench.click_button("Gasket")
    assert "(Ring 6" in str(workbench.wait_for_program())
    expect(workbench.page.locator("#size")).to_have_text("90 × 60 mm")
    workbench.click_button("Logo")
    assert len(workbench.wait_for_program().scene.layers) == 4
    expect(workbench.verdict).to_have_text("solved")


@pytest.mark.parametrize("event_type", ["drop", "paste"])
def test_picture_is_dropped_or_pasted(workbench, event_type):
    script = """([type, bytes]) => {
        const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(bytes)], "<b>disc.png"));
        const event = Object.assign(new Event(type), {dataTransfer: files, clipboardData: files});
        document.dispatchEvent(event);
    }"""
    workbench.page.evaluate(script, [event_type, list(DISC)])
    expect(workbench.page.locator("#details")).to_contain_text("<b>disc.png · solid")


def test_keyboard_draws_selects_moves_and_deletes(workbench):
    page = workbench.page

    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.focus("#board")
    arrows = [f"Arrow{side}" for side in ("Right", "Down", "Left", "Up") for _ in range(4)]
    press_keys("Space", *arrows, "Space")
    (drawn,) = iter_nodes(workbench.wait_for_program().scene)
    assert isinstance(drawn, Rect)
    text = workbench.program.input_value()
    page.get_by_role("radio", name="Draw").press("ArrowRight")
    page.focus("#board")
    press_keys("ArrowRight", "ArrowDown", "Space", "ArrowLeft")
    expect(workbench.program).not_to_have_value(text)
    (moved,) = iter_nodes(workbench.wait_for_program().scene)
    assert moved.x < drawn.x and moved.y == drawn.y
    press_keys("Delete")
    expect(page.locator("#outlines [data-node]")).to_have_count(0)


def test_phone_layout_fits_and_shows_errors(workbench):
    page = workbench.page
    page.set_viewport_size({"width": 340, "height": 640})
    workbench.type_program(FLANGE)
    page.locator("#board").scroll_into_view_if_needed()
    page.touchscreen.tap(*workbench.to_screen_points([(0.5, 0.4)])[0])
    expect(page.get_by_label("diameter")).to_have_value("20")
    workbench.open_file("a.png", b"words")
    expect(workbench.error).to_be_in_viewport(ratio=1)
    overflowing = page.evaluate("""() => [...document.querySelectorAll("button, input, select")]
        .filter(element => !element.closest("#examples"))
        .filter(element => element.getBoundingClientRect().right > innerWidth).length""")
    assert (overflowing, page.evaluate("document.documentElement.scrollWidth")) == (0, 340)


def test_one_finger_draws_and_two_pinch(workbench):
    page = workbench.page
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip("only Chromium's protocol can synthesize touch gestures")
    session = page.context.new_cdp_session(page)

    def send_touches(frames):
        types = ["touchStart", *["touchMove"] * (len(frames) - 1), "touchEnd"]
        for event_type, points in zip(types, [*frames, []], strict=True):
            touches = [{"x": x, "y": y} for x, y in points]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touches})

    send_touches([[p] for p in workbench.to_screen_points(list_circle_points(0.5, 0.5, 0.3))])
    expect(workbench.verdict).to_have_text("solved")
    send_touches([workbench.to_screen_points([(0.5 - d, 0.5), (0.5 + d, 0.5)]) for d in (0.1, 0.2)])
    expect(page.locator("#zoom-fit")).to_have_text("200%")
    expect(page.locator("#strokes polyline")).to_have_count(1)


def test_answers_show_during_a_search_and_typing_stops_it(workbench):
    solver = BlockingSolver()
    with run_server(solver, Limits()) as server:
        workbench.open_url(server.url)
        workbench.open_file("disc.png", DISC)
        expect(workbench.page.locator("#overlay svg")).to_be_visible()
        expect(workbench.verdict).to_have_text("fitting")
        workbench.type_program(FLANGE)
        assert solver.stop_semaphore.acquire(timeout=TIMEOUT)
