"""A search's path, a design's fitting stages or a chain of edits, as frames for HTML and GIF."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from treediff.export import panels
from treediff.export.listing import TextRun, list_removed_leaves, list_text_runs
from treediff.export.subjects import ResultLike, Subject, has_canvas, is_result, list_programs
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.design.expressions import count_numbers
from treediff.program import Program

if TYPE_CHECKING:
    from treediff.verification.record import MissingFeature

_TITLE_BY_KIND = {
    "start": "Start",
    "edit": "Edit {}",
    "refine": "Refinement",
    "simplify": "Simplification",
    "fit": "Fit each contour",
    "decompose": "Decompose into primitives",
    "rewrite": "Rewrite as patterns",
    "snap": "Snap to round values",
}


@dataclass(frozen=True, kw_only=True)
class TraceFrame:
    title: str
    program: Program
    kind: str = "edit"  # of a search step, or the name of a fitting stage
    previous: Program | None = None
    target: panels.Target | None = None
    window: panels.Window | None = None  # of a design that has no target
    score: float | None = None
    value: float | None = None  # the value network's estimate of the remaining edits
    focus: tuple[float, float] | None = None  # where the network pointed, in fractions of the side
    missing: Sequence["MissingFeature"] = ()

    @cached_property
    def text_runs(self) -> list[TextRun]:
        return list_text_runs(self.program, self.previous)

    @property
    def removed_leaves(self) -> list[str]:
        """Empty for refinement and fitting, which change nearly every primitive."""
        is_listed = self.kind in ("edit", "simplify") and has_canvas(self.program)
        return (
            list_removed_leaves(self.previous, self.program) if self.previous and is_listed else []
        )

    @property
    def number_count(self) -> int | None:
        """The description length of a design."""
        return None if has_canvas(self.program) else count_numbers(self.program.scene)

    def render_panels(self, size: int) -> dict[str, Image.Image]:
        """Square images of `size` pixels, by caption."""
        view = self.target or self.window
        scene = view.crop_scene(self.program.scene) if view else self.program.scene
        program_image = panels.render_panel(scene, size)
        program_image = panels.clear_outside_page(program_image, self.program.scene, scene)
        if not (target := self.target):
            return {"Program": program_image}
        if not has_canvas(self.program):
            first = {"Shapes on the picture": panels.render_overlay(target, scene, size)}
        elif self.focus:
            first = {"Where it looked": panels.draw_focus(target.render(size), self.focus)}
        else:
            first = {"Target": target.render(size)}
        difference = panels.render_difference(target, scene, size)
        difference = panels.clear_outside_page(difference, self.program.scene, scene)
        panels.draw_missing_features(difference, target.window, self.missing)
        return first | {"Program": program_image, "Difference": difference}


def list_trace_frames(subject: Subject) -> list[TraceFrame]:
    """A result's steps that changed its program, or every program of a list."""
    frames: list[TraceFrame] = []
    if not is_result(subject):
        programs = list_programs(subject)
        window = None if has_canvas(programs[0]) else _choose_window(programs)
        for index, program in enumerate(programs):
            title, previous = (f"Step {index}", programs[index - 1]) if index else ("Start", None)
            frames.append(
                TraceFrame(title=title, program=program, previous=previous, window=window)
            )
        return frames
    target, counts = panels.Target.from_result(subject), Counter[str]()
    for frame in _iter_result_steps(subject):
        if frame.program != (previous := frames[-1].program if frames else None):
            counts[frame.kind] += 1
            title = _TITLE_BY_KIND.get(frame.kind, frame.title).format(counts[frame.kind])
            frames.append(replace(frame, title=title, previous=previous, target=target))
    return frames


def create_answer_frame(result: ResultLike) -> TraceFrame:
    """The final program, with the features that it lacks."""
    return TraceFrame(
        title=result.verdict.capitalize(),
        program=result.program,
        target=panels.Target.from_result(result),
        score=result.score,
        missing=result.missing,
    )


def _choose_window(programs: list[Program]) -> panels.Window:
    windows = [panels.Window.from_scene(program.scene) for program in programs]
    left, top = min(window.left for window in windows), min(window.top for window in windows)
    side = max(max(w.left - left, w.top - top) + w.side for w in windows)
    return panels.Window(left, top, side)


def _iter_result_steps(result: ResultLike) -> Iterator[TraceFrame]:
    for stage in result.stages:
        program = Program.from_scene(stage.scene)
        yield TraceFrame(title=stage.name.capitalize(), program=program, kind=stage.name)
    if not isinstance(language := result.program.language, ArrayLanguage):
        return
    for step in result.trace:
        grid_size, focus = language.grid_size, None
        if step.cell is not None and step.cell < grid_size**2:
            row, column = divmod(int(step.cell), grid_size)
            focus = (column + 0.5) / grid_size, (row + 0.5) / grid_size
        yield TraceFrame(
            title=step.kind.capitalize(),
            program=Program(language, step.program),
            kind=step.kind,
            score=step.evaluation.score,
            value=step.value,
            focus=focus,
        )
