"""The budget and settings of one search."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from treediff.search.beam import Beam
from treediff.search.steps import Step


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    seconds: float = 5.0
    nodes: float = math.inf  # candidates from the proposer
    goal: float | None = None  # a score to stop at
    accept: Callable[[Step], bool] = bool  # must also hold for a step to reach `goal`
    stop_when_solved: bool = False  # stop at the first solved program, before it is a match
    refine: bool = True
    max_primitives: int = 20
    beam: Beam | None = None  # None takes the problem's defaults
