"""Tree diffusion as a source of compound shapes for the outlines of a design."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from treediff.geometry import Shape

if TYPE_CHECKING:
    from treediff.search.beam import Beam
    from treediff.search.proposer import Proposer

LANGUAGE = "csg2d-fine"
_DEFAULT_NODES = 60
_MAX_PRIMITIVES = 8
_MAX_SECONDS = 2.0  # of one crop; a search without a network has no nodes to count


@dataclass
class TreeDiffusionDecomposer:
    """A `Decomposer`. It loads the search engine on its first call, and counts its work."""

    load_proposer: "Callable[[], Proposer] | None"  # None searches by refinement alone
    _: KW_ONLY
    nodes: int | None = None  # for each crop
    refine: bool = True
    beam: "Beam | None" = None
    seed: int = 0
    node_count: int = 0
    render_count: int = 0

    def __call__(self, coverage: NDArray[np.uint8], max_primitives: int) -> Iterator[Shape]:
        """`coverage` is uint8[128, 128], with 255 for ink. Shapes are in its pixels."""
        from treediff.jit.random import create_rng
        from treediff.languages.registry import load_array_language
        from treediff.search.config import SearchConfig
        from treediff.search.driver import Search

        language = load_array_language(LANGUAGE)
        config = SearchConfig(
            seconds=_MAX_SECONDS,
            nodes=self.nodes or _DEFAULT_NODES,
            refine=self.refine,
            max_primitives=min(max_primitives, _MAX_PRIMITIVES),
            beam=self.beam,
        )
        problem = language.create_problem(coverage, "solid")
        proposer = self.load_proposer() if self.load_proposer else None
        search = Search(language, problem, proposer, config, create_rng(self.seed))
        scene = language.lower_program(search.run().program)
        self.node_count += search.nodes
        self.render_count += search.renders
        yield from (layer.shape for layer in scene.layers)
