"""The HTML trace and the GIF of searches and of fitting stages."""

import io
import os
from dataclasses import replace
from html.parser import HTMLParser
from urllib.request import urlopen

import numpy as np
import pytest
import resvg_py
from PIL import Image, ImageColor

import treediff
from treediff import export
from treediff.export import panels
from treediff.export.listing import format_indented, list_removed_leaves, list_text_runs
from treediff.export.trace_frames import create_answer_frame, list_trace_frames
from treediff.fitting.stage import Stage
from treediff.search.steps import Step
from treediff.verification.record import MissingFeature

A, B, C = "(Circle 5 6 8)", "(Circle 2 6 8)", "(Quad B 8 8 2 G)"
KEY = treediff.parse(f"(+ (- {A} {B}) {C})")


@pytest.fixture(scope="module")
def result():
    options = {"input": "solid", "crop": False, "network": False, "start": str(KEY), "time": 60}
    solved_result = treediff.solve(treediff.render(KEY), "csg2d", **options)
    language, step = KEY.language, None
    target = language.create_problem(solved_result.drawing.pixels, "solid")
    for kind, text, cell, value in [
        ("start", None, None, 3.2),
        ("edit", A, 16 * 8 + 6, 1.9),
        ("edit", f"(+ {A} (Quad B 9 8 2 G))", 16 * 16, None),
        ("refine", f"(+ {A} {C})", None, None),
        ("refine", f"(+ {A} {C})", None, None),
        ("edit", str(KEY), 0, 0.1),
    ]:
        rows = language.parse_program(text) if text else language.grammar.empty
        step = Step(kind, rows, target.objective.evaluate_program(rows), step, 0, cell, value)
    return replace(solved_result, input="key.png", program=KEY, trace=step.get_trace())


class Page(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.tags, self.sources, self.texts = [], [], []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append((self.lasttag, text.strip()))

    def find_texts(self, tag: str) -> list[str]:
        return [text for last, text in self.texts if last == tag and text]


def export_page(subject) -> Page:
    return Page(export.encode(subject, ".html").decode())


@pytest.mark.parametrize(
    ("before", "after", "marked", "removed"),
    [
        (f"(+ {A} {B})", f"(+ {A} {C})", C, [B]),
        (f"(+ {A} {B})", f"(- {A} {B})", "(- )", []),
        (f"(+ {A} {B})", f"(+ (+ {A} {B}) {C})", f"(+ {C})", []),
        (f"(+ {A} {B})", f"(+ {A} {A})", A, [B]),
        (A, f"(+ {A} {A})", f"(+ {A})", []),
        (f"(+ (- {A} {B}) {C})", f"(+ {A} {C})", "", [B]),
    ],
)
def test_only_what_changed_is_marked(before, after, marked, removed):
    before, after = treediff.parse(before), treediff.parse(after)
    assert "".join(text for text, changed in list_text_runs(after, before) if changed) == marked
    assert list_removed_leaves(before, after) == removed


def test_indented_text_is_the_same_program():
    assert format_indented(KEY) == f"(+ (- {A}\n      {B})\n   {C})"
    for seed in range(10):
        program = treediff.sample("csg2d-fine", seed=seed)
        assert treediff.parse(format_indented(program), "csg2d-fine") == program


def test_page_shows_every_step_and_is_self_contained(result):
    page = export_page(result)
    assert page.find_texts("h3") == ["Start", "Edit 1", "Edit 2", "Refinement", "Edit 3"]
    assert page.find_texts("figcaption").count("Where it looked") == 2
    assert {"3.2", "1.9", "0.1"} <= set(page.find_texts("b"))
    assert "<EMPTY>" in page.find_texts("pre")
    assert len(page.sources) == 5 * 3 + 5
    assert all(source.startswith("data:") for source in page.sources)


def test_focus_ring_marks_the_edited_cell(result):
    panel = np.asarray(list_trace_frames(result)[1].render_panels(256)["Where it looked"])
    ring = np.argwhere((panel == ImageColor.getrgb(panels.ACCENT)).all(2))
    assert ring.mean(0) == pytest.approx([8.5 * 16, 6.5 * 16], abs=1)


def test_difference_distinguishes_missing_from_extra(result):
    difference = panels.render_difference(
        panels.Target.from_result(result), treediff.parse(A).scene, 128
    )
    for position, color in [((110, 64), "MISSING"), ((48, 64), "EXTRA"), ((48, 36), "MATCHED")]:
        assert difference.getpixel(position) == ImageColor.getrgb(getattr(panels, color))


def test_the_tree_draws_every_subtree():
    page = export_page(KEY)
    assert page.find_texts("figcaption") == ["+", "-", A[1:-1], B[1:-1], C[1:-1]]
    for source, text in zip(page.sources, [KEY, f"(- {A} {B})", A, B, C], strict=True):
        png = resvg_py.svg_to_bytes(svg_string=urlopen(source).read().decode())
        ink = np.asarray(Image.open(io.BytesIO(bytes(png))).getchannel("A")) >= 128
        assert (ink != (np.asarray(treediff.render(text)) == 0)).mean() < 0.003


def test_file_name_is_escaped(result):
    renamed_result = replace(result, input="<b>&'\"é" + os.fsdecode(b"\xff"))
    assert export_page(renamed_result).find_texts("h1") == ["<b>&'\"é?"]
    assert Page(renamed_result._repr_html_()).tags.count("b") == 1


def test_result_has_notebook_representation(result):
    card = Page(result._repr_html_())
    assert len(card.sources) == 3
    assert card.find_texts("pre") == [format_indented(KEY)]


def test_gif_has_a_frame_per_step_and_pauses_on_the_last(result):
    gif = Image.open(io.BytesIO(export.encode(result, ".gif")))
    first = gif.info["duration"]
    assert gif.n_frames == 6
    gif.seek(5)
    assert gif.info["duration"] > first


def test_mutation_chain_exports_to_gif_and_html():
    chain = [KEY]
    for seed in range(4):
        chain.append(treediff.mutate(chain[-1], seed=seed))
    assert Image.open(io.BytesIO(export.encode(chain, ".gif"))).n_frames == 5
    assert len(export_page(chain).find_texts("h3")) == 5
    assert Image.open(io.BytesIO(export.encode(KEY, ".gif"))).n_frames == 1


def test_sketch_search_exports_its_trace():
    sketch = treediff.render("(Circle 5 8 8)", sketch=True, size=256, seed=1)
    result = treediff.solve(sketch, "csg2d-fine", network=False, goal=0.8, time=60)
    assert "Refinement" in export_page(result).find_texts("h3")
    assert Image.open(io.BytesIO(export.encode(result, ".gif"))).n_frames >= 3


def test_color_search_exports_its_trace():
    picture = treediff.render("(Arrange h (Box red) (Ball blue))", "rainbow")
    result = treediff.solve(picture, "rainbow", network=False, time=60)
    assert {"Arrange h", "Box red", "Ball blue"} <= set(
        export_page(result).find_texts("figcaption")
    )
    assert Image.open(io.BytesIO(export.encode(result, ".gif"))).n_frames >= 3


def test_deepest_program_exports_to_every_format():
    text = A
    for _ in range(127):
        text = f"(- (Quad 8 8 F F G) {text})"
    for extension in export.FORMATS:
        assert export.encode(treediff.parse(text), extension)


def test_missing_feature_is_listed_and_boxed(result):
    incomplete = replace(result, missing=(MissingFeature("hole", 40, 56, 16, 16),))
    assert export_page(incomplete).find_texts("li") == ["hole: 16 × 16 px at (40, 56)"]
    panel = np.asarray(create_answer_frame(incomplete).render_panels(256)["Difference"])
    box = np.argwhere((panel == ImageColor.getrgb(panels.ACCENT)).all(2))
    assert box.mean(0) == pytest.approx([128, 96], abs=1.5)


def test_design_stages_are_shown_over_the_picture():
    plate = "(Design 300 200 px (Place 190 90 0) (Fill #000000 {}))"
    bodies = "(Rect 0 0 120 80)", "(- (Rect 0 0 120 80) (Circle 20 0 0))"
    first, last = (treediff.parse(plate.format(body)) for body in bodies)
    stages = Stage("fit", first.scene), Stage("snap", last.scene)
    result = replace(treediff.solve(treediff.render(last), network=False), stages=stages)
    assert export_page(result).find_texts("h3") == ["Fit each contour", "Snap to round values"]
    assert Image.open(io.BytesIO(export.encode(result, ".gif"))).n_frames == 3
    extra_areas = [
        (np.asarray(frame.render_panels(256)["Difference"]) == ImageColor.getrgb(panels.EXTRA))
        .all(2)
        .mean()
        * frame.target.window.side**2
        for frame in list_trace_frames(result)
    ]
    assert extra_areas == pytest.approx([400 * np.pi, 0], abs=30)


def test_background_ends_at_the_page():
    flag = treediff.parse(
        "(Design 120 80 px (Background #ffe800) (Fill #00148e (Rect 60 40 120 20))"
        " (Fill #da0010 (Rect 60 65 120 30)))"
    )
    frame = create_answer_frame(treediff.solve(treediff.render(flag), network=False))
    images = frame.render_panels(256)
    assert images["Program"].getpixel((128, 10)) == (255, 255, 255)
    assert images["Program"].getpixel((128, 70)) == (255, 232, 0)
    assert not (np.asarray(images["Difference"]) == ImageColor.getrgb(panels.EXTRA)).all(2).any()
