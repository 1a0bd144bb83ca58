"""The values that can be saved, and the scenes that they are exported as."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeGuard

from treediff.errors import UsageError
from treediff.geometry import Fill, Intersection, Placement, Rect, Scene
from treediff.languages.array_language import ArrayLanguage
from treediff.program import Program

if TYPE_CHECKING:
    from treediff.fitting.stage import Stage
    from treediff.pictures import Drawing
    from treediff.pictures.measurement import Measurement
    from treediff.search.steps import Step
    from treediff.verification.record import MissingFeature


class ResultLike(Protocol):
    """What exporters read of `treediff.Result`, whose module imports this package."""

    @property
    def program(self) -> Program: ...
    @property
    def score(self) -> float: ...
    @property
    def verdict(self) -> str: ...
    @property
    def missing(self) -> Sequence["MissingFeature"]: ...
    @property
    def drawing(self) -> "Drawing": ...
    @property
    def measurement(self) -> "Measurement": ...
    @property
    def trace(self) -> Sequence["Step"]: ...
    @property
    def stages(self) -> Sequence["Stage"]: ...
    def summary(self) -> dict[str, Any]: ...


class Framing(NamedTuple):
    """A picture's size, and the square of it that a language's canvas covers, in its pixels."""

    width: int
    height: int
    left: int
    top: int
    side: int


@dataclass(frozen=True)
class FramedProgram:
    """A program that was loaded from a saved result, with the picture that it was found in."""

    program: Program
    framing: Framing


Subject = Scene | Program | FramedProgram | ResultLike | list[Program]


def is_result(subject: Subject) -> TypeGuard[ResultLike]:
    return hasattr(subject, "summary")


def list_programs(subject: Subject) -> list[Program]:
    if isinstance(subject, Scene):
        return [Program.from_scene(subject)]
    programs: list[Any] = (
        subject if isinstance(subject, list) else [getattr(subject, "program", subject)]
    )
    if not programs or not all(isinstance(program, Program) for program in programs):
        raise UsageError(
            "only a Scene, a Program, a Result or a non-empty list of programs can be saved, "
            f"got {type(subject).__name__}"
        )
    return programs


def get_final_program(subject: Subject) -> Program:
    return list_programs(subject)[-1]


def has_canvas(program: Program) -> bool:
    """Whether the language draws on a fixed square, outside which nothing exists."""
    return isinstance(program.language, ArrayLanguage)


def get_framing(subject: Subject) -> Framing | None:
    """The picture that `subject` was found in. A design's page is all of it, and has no frame."""
    if isinstance(subject, FramedProgram):
        return subject.framing
    if is_result(subject) and has_canvas(subject.program):
        return Framing(*subject.drawing.size, *subject.drawing.frame)
    if is_result(subject):
        return Framing(*subject.measurement.size, 0, 0, 0)
    return None


def create_model_scene(program: Program) -> Scene:
    """The program's scene, in which any layer that leaves a fixed canvas is intersected with it."""
    from treediff.geometry.queries import compute_bounds

    scene = program.scene
    if not has_canvas(program):
        return scene
    side = scene.width

    def crop_layer(layer: Fill) -> Fill:
        bounds = compute_bounds(layer.shape)
        if bounds is None or (min(bounds) > -1e-6 and max(bounds) < side + 1e-6):
            return layer
        return Fill(layer.paint, Intersection((layer.shape, Rect(side / 2, side / 2, side, side))))

    return replace(scene, layers=tuple(map(crop_layer, scene.layers)))


def create_page_scene(subject: Subject) -> Scene:
    """The scene whose page is the subject's picture. It keeps the program's coordinates."""
    program, framing = get_final_program(subject), get_framing(subject)
    if not has_canvas(program):
        return program.scene
    side = program.scene.width
    if framing is None or framing == (framing.side, framing.side, 0, 0, framing.side):
        # Only cutters, which ignore the page's edge, need the geometry itself cropped.
        return program.scene if program.scene.background else create_model_scene(program)
    width, height, left, top = (length * side / framing.side for length in framing[:4])
    scene = create_model_scene(program)
    return replace(scene, width=width, height=height, placement=Placement(left, top))
