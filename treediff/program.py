"""Programs as the library's users hold them: parsing, rendering, sampling and mutating."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from treediff.errors import UsageError
from treediff.geometry import Scene
from treediff.jit.random import create_rng
from treediff.jit.types import Rng
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.design.printer import format_design
from treediff.languages.protocols import Language, SketchGenerator
from treediff.languages.registry import Dsl, load_language
from treediff.syntax.edit_paths import find_edit_path
from treediff.syntax.nodes import Node, build_tree
from treediff.syntax.sampling import check_size_range, sample_mutation
from treediff.syntax.tables import MAX_EDIT_PRIMITIVES, MAX_PRIMITIVES, START

if TYPE_CHECKING:
    from PIL import Image

MAX_SIZE = 8192  # pixels on a side
_MAX_SAMPLING_ATTEMPTS = 100


@dataclass(frozen=True, eq=False)
class Program:
    """`str` gives its text. Two programs are equal when their language and text are."""

    language: Language[Any]
    rows: Any  # the language's representation: a ProgramArray, or the Scene of a design

    @classmethod
    def from_scene(cls, scene: Scene) -> "Program":
        """The design that draws `scene`, with its numbers rounded as in the text."""
        return parse(format_design(scene), "design")

    def __str__(self) -> str:
        return self.language.format_program(self.rows)

    def __repr__(self) -> str:
        return f"Program({str(self)!r}, dsl={self.dsl!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def dsl(self) -> str:
        return self.language.name

    @property
    def primitives(self) -> int:
        return self.language.count_primitives(self.rows)

    @cached_property
    def scene(self) -> Scene:
        """The typed shapes that it draws."""
        return self.language.lower_program(self.rows)

    @property
    def tree(self) -> Node:
        if isinstance(self.language, ArrayLanguage):
            return build_tree(self.language.grammar, self.rows)
        from treediff.languages.design.nodes import build_design_tree

        return build_design_tree(self.scene)


def create_user_rng(seed: int | None) -> Rng:
    if seed is not None and seed < 0:
        raise UsageError(f"seed must be at least 0, got {seed}")
    return create_rng(secrets.randbits(63) if seed is None else seed)


def check_size(size: int | None) -> None:
    if size is not None and not 1 <= size <= MAX_SIZE:
        raise UsageError(f"size must be from 1 to {MAX_SIZE} pixels, got {size}")


def parse(program: str | Program, dsl: Dsl | None = None) -> Program:
    """Without `dsl`, text that starts with "(Design" is a design, and any other is csg2d."""
    if isinstance(program, Program):
        return program
    is_design = program.lstrip("\ufeff( \t\r\n")[:6].casefold() == "design"
    language = load_language(dsl or ("design" if is_design else "csg2d"))
    return Program(language, language.parse_program(program))


def render(
    program: str | Program,
    dsl: Dsl | None = None,
    *,
    size: int | None = None,
    sketch: bool = False,
    seed: int | None = None,
) -> "Image.Image":
    """`size` is the longer side in pixels. `sketch` simulates a hand drawing."""
    from PIL import Image

    program = parse(program, dsl)
    language = program.language
    check_size(size)
    if not sketch and isinstance(language, ArrayLanguage):
        return language.render_image(program.rows, size)
    if not sketch:
        from treediff.rendering.scene_raster import choose_image_size, rasterize_scene

        scene = program.scene
        return Image.fromarray(rasterize_scene(scene, *choose_image_size(scene, size)))
    if not isinstance(language, ArrayLanguage) or not isinstance(
        generator := language.example_generator, SketchGenerator
    ):
        raise UsageError(f"{language.name} cannot be drawn as a sketch")
    from treediff.rendering.sketch_simulator import rasterize_pen_strokes

    rng = create_user_rng(seed)
    path = generator.simulate_strokes(program.rows, rng)
    ink = rasterize_pen_strokes(path, language.side, (size or language.side) / language.side, rng)
    return Image.fromarray(np.uint8(255) - ink)


def sample(
    dsl: Dsl = "csg2d", primitives: int | tuple[int, int] = (1, 8), *, seed: int | None = None
) -> Program:
    """A random program with that many primitives, or with a uniform number from that range."""
    language, rng = load_language(dsl), create_user_rng(seed)
    count_range = (primitives, primitives) if isinstance(primitives, int) else primitives
    if not isinstance(language, ArrayLanguage):
        from treediff.languages.design.diffusion import sample_design

        return Program(language, sample_design(rng, *count_range))
    check_size_range(language.tables, START, *count_range)
    for _ in range(_MAX_SAMPLING_ATTEMPTS):
        if language.is_within_limits(rows := language.sample_program(rng, *count_range)):
            return Program(language, rows)
    raise UsageError(
        f"programs of {count_range[0]} primitives draw more than {language.name} allows"
    )


def mutate(program: str | Program, dsl: Dsl | None = None, *, seed: int | None = None) -> Program:
    """One step of the forward process: a random edit of at most two primitives."""
    program = parse(program, dsl)
    language, rng = program.language, create_user_rng(seed)
    if not isinstance(language, ArrayLanguage):
        from treediff.languages.design.diffusion import mutate_design

        return Program(language, mutate_design(program.scene, rng))
    may_wrap = program.primitives + MAX_EDIT_PRIMITIVES <= MAX_PRIMITIVES
    while True:
        edit = sample_mutation(language.tables, rng, program.rows, may_wrap)
        if language.is_within_limits(rows := language.apply_edit(program.rows, *edit)):
            return Program(language, rows)


def edit_path(
    source: str | Program, target: str | Program, dsl: Dsl | None = None
) -> list[Program]:
    """The program after each small edit on the way from `source`. The last is `target`."""
    source = parse(source, target.language if isinstance(target, Program) else dsl)
    language, rows, programs = source.language, source.rows, []
    if (target := parse(target, language)).dsl != source.dsl:
        raise UsageError(f"there is no path from a {source.dsl} program to a {target.dsl} one")
    if not isinstance(language, ArrayLanguage):
        from treediff.languages.design.diffusion import find_design_path

        return [Program(language, scene) for scene in find_design_path(rows, target.rows)]
    for edit in find_edit_path(language.tables, rows, target.rows):
        rows = language.apply_edit(rows, *edit)
        programs.append(Program(language, rows))
    return programs
