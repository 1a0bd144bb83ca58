"""The fraction of a problem set that is solved, against nodes and against seconds."""

import math
from dataclasses import dataclass

import numpy as np

from treediff.errors import PictureError
from treediff.jit.types import Array
from treediff.pictures import Source
from treediff.result import Result
from treediff.solver import Options, Solver

BUDGETS_BY_AXIS = {
    "nodes": (10, 20, 50, 100, 200, 500, 1000, 2000, 5000),
    "seconds": (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10),
}
_LENIENT_IOU = 0.98


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """`nodes` and `seconds` are those at which the picture was first solved, if it was."""

    solved: bool
    nodes: int
    seconds: float
    primitives: int
    score: float
    lenient: bool | None = None  # solved by the rule of the paper's code, for solid pictures


def _compute_iou(first: Array, second: Array) -> float:
    return int((first & second).sum()) / max(int((first | second).sum()), 1)


def _is_leniently_solved(result: Result) -> bool | None:
    """The mean of foreground and background IoU exceeds 0.98, for the image or its negative."""
    if result.canvas is None or result.canvas.kind != "solid":
        return None
    expected = result.canvas.pixels >= 128
    image = result.program.language.render_image(result.program.rows, len(expected))  # type: ignore[attr-defined]
    actual = np.asarray(image) < 128
    return any(
        _compute_iou(mask, expected) + _compute_iou(~mask, ~expected) > 2 * _LENIENT_IOU
        for mask in (actual, ~actual)
    )


def attempt_picture(solver: Solver, picture: Source, options: Options) -> Attempt:
    solutions: list[Result] = []
    try:
        result = solver.solve(
            picture,
            options,
            stopped=lambda: bool(solutions),
            improved=lambda best: solutions.append(best) if best.solved else None,
        )
    except PictureError as error:
        raise PictureError(f"{picture!s}: {error}") from None
    first = solutions[0] if solutions else result
    return Attempt(
        solved=bool(first.solved),
        nodes=int(first.nodes),
        seconds=first.seconds,
        primitives=int(result.primitives),
        score=float(result.score),
        lenient=_is_leniently_solved(result),
    )


def list_completed_budgets(
    attempts: list[Attempt], limits: dict[str, float]
) -> dict[str, list[float]]:
    """Return the budgets on each axis that every picture was really given.

    A picture that one of the `limits` stopped says nothing about more of the other resource.
    """
    budgets_by_axis = {}
    for axis, other_axis in (("nodes", "seconds"), ("seconds", "nodes")):
        cutoffs = (
            getattr(attempt, axis)
            for attempt in attempts
            if not attempt.solved and getattr(attempt, other_axis) >= limits[other_axis]
        )
        maximum = min([limits[axis], *cutoffs])
        budgets = {budget for budget in (*BUDGETS_BY_AXIS[axis], limits[axis]) if budget <= maximum}
        budgets_by_axis[axis] = sorted(budgets - {math.inf})
    return budgets_by_axis
