"""From a picture to a result: decode it, choose a language and a model, and fit or search."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treediff import decomposition, pictures
from treediff.errors import PictureError, ProgramError, UsageError
from treediff.jit.compile_timer import read_clock
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.protocols import Language
from treediff.languages.registry import (
    Dsl,
    load_array_language,
    load_language,
)
from treediff.program import Program, parse
from treediff.resources import CHECKPOINTS
from treediff.result import Result
from treediff.solving.design import solve_design
from treediff.solving.options import Options
from treediff.solving.request import Request

if TYPE_CHECKING:
    from treediff.models.policy import Policy

_START_LANGUAGES = "csg2d-fine", "rainbow", "tinysvg", "csg2d"  # tried in order for a start's text


class Solver:
    """Keeps its models loaded between calls. Threads may share one."""

    def __init__(
        self,
        dsl: Dsl = "auto",
        checkpoint: str | os.PathLike[str] | None = None,
        device: str = "cpu",
    ) -> None:
        self.checkpoint, self.device = None, device
        if checkpoint is not None:
            from treediff.models.checkpoints import find_checkpoint, load_checkpoint_language

            self.checkpoint = find_checkpoint(checkpoint)
            dsl = load_checkpoint_language(checkpoint) if dsl == "auto" else dsl
        self.language = None if dsl == "auto" else load_language(dsl)
        self._policies: dict[Path, Policy] = {}
        self._policy_lock = threading.Lock()
        if self.checkpoint or device != "cpu":  # a bad one is refused before any picture is read
            self._check_model()

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.language or "auto", self.checkpoint, self.device)

    def _check_model(self) -> None:
        if isinstance(self.language, ArrayLanguage):
            self.load_policy(self.language, "solid")
        else:
            self._load_decomposition_policy()

    def _load_decomposition_policy(self) -> "Policy":
        return self.load_policy(load_array_language(decomposition.LANGUAGE), "solid")

    def load_policy(self, language: ArrayLanguage, kind: str) -> "Policy":
        """The model for a `kind` of picture: the solver's checkpoint, or else the bundled one."""
        from treediff.models.loading import load_policy

        names = f"{language.name}-{kind}", language.name
        bundled_paths = (CHECKPOINTS / f"{name}.safetensors" for name in names)
        if not (path := self.checkpoint or next(filter(Path.exists, bundled_paths), None)):
            raise UsageError(
                f"{language.name} has no bundled model: train one and give it as the checkpoint, "
                "or turn the network off"
            )
        with self._policy_lock:
            if path not in self._policies:
                self._policies[path] = load_policy(path, language, self.device)
            return self._policies[path]

    def solve(
        self,
        picture: pictures.Source,
        options: Options | None = None,
        *,
        stopped: Callable[[], bool] = bool,
        improved: Callable[[Result], object] | None = None,
        **settings: Any,
    ) -> Result:
        """`settings` are the fields of `Options`.

        Solving ends early once `stopped()` is true, and calls `improved` with each better result.
        """
        options, start_time = replace(options or Options(), **settings), read_clock()
        start = self._parse_start(options)
        language = self.language or (start.language if start else load_language("design"))
        request = Request(
            name=os.fspath(picture) if isinstance(picture, str | os.PathLike) else "",
            picture=pictures.read(picture, page=options.page),
            options=options,
            start=start,
            stopped=stopped,
            improved=improved,
            start_time=start_time,
        )
        if isinstance(language, ArrayLanguage):
            from treediff.solving.search import search_program

            return search_program(request, language, partial(self.load_policy, language))
        decomposer = decomposition.TreeDiffusionDecomposer(
            self._load_decomposition_policy if options.network else None,
            nodes=options.nodes,
            refine=options.refine,
            beam=options.beam,
            seed=options.seed,
        )
        return solve_design(request, decomposer)

    def solve_many(
        self,
        pictures: Iterable[pictures.Source],
        options: Options | None = None,
        *,
        stopped: Callable[[], bool] = bool,
        workers: int | None = None,
        **settings: Any,
    ) -> Iterator[Result | PictureError]:
        """Yield each picture's result, or its error, in order. `workers` defaults to the cores.

        Workers are processes, so a script must guard its body with `if __name__ == "__main__"`.
        """
        from treediff.solving.batch import map_batch

        solve_item = partial(self._solve_item, replace(options or Options(), **settings))
        return map_batch(solve_item, list(pictures), stopped=stopped, workers=workers)

    def _solve_item(
        self, options: Options, picture: pictures.Source, stopped: Callable[[], bool]
    ) -> Result | PictureError:
        try:
            return self.solve(picture, options, stopped=stopped)
        except PictureError as error:
            return error

    def _parse_start(self, options: Options) -> Program | None:
        if options.start is None:
            return None
        start = _parse_start_text(options.start, self.language)
        if self.language and start.dsl != self.language.name:
            raise UsageError(f"start is a {start.dsl} program, not a {self.language.name} one")
        if options.max_primitives and start.primitives > options.max_primitives:
            raise UsageError(
                f"start has {start.primitives} primitives, and max_primitives is "
                f"{options.max_primitives}"
            )
        return start


def _parse_start_text(start: str | Program, language: Language[Any] | None) -> Program:
    """Without `language`, the text is in the first bundled language that accepts it."""
    for name in () if language else _START_LANGUAGES:
        with suppress(ProgramError):
            return parse(start, name)
    return parse(start, language or "design")


def solve(
    picture: pictures.Source,
    dsl: Dsl = "auto",
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    **settings: Any,
) -> Result:
    """Solve a path, a PIL image, an array or bytes. For many pictures, keep a `Solver`."""
    return Solver(dsl, checkpoint, device).solve(picture, **settings)
