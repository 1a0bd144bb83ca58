"""Greedy application of local rewrites, each verified by least squares on its window."""

from collections.abc import Callable, Iterator

from treediff.fitting.outlines.chain import Chain, is_closed
from treediff.fitting.outlines.constraints import (
    propose_alignments,
    propose_kink_repairs,
    propose_reflections,
    propose_smoothings,
)
from treediff.fitting.outlines.rewrites import (
    Proposal,
    propose_fillets,
    propose_merges,
    propose_removals,
)
from treediff.fitting.outlines.target import Target
from treediff.fitting.outlines.windows import Window, refit_window

_Rewrite = Callable[[Chain, int, Target], Iterator[Proposal]]
_STRUCTURAL_REWRITES = propose_merges, propose_removals, propose_fillets
_CONSTRAINING_REWRITES = (
    propose_alignments,
    propose_reflections,
    propose_smoothings,
    propose_kink_repairs,
)
_MAX_ROUND_COUNT = 3


def _apply_proposal(chain: Chain, index: int, proposal: Proposal, target: Target) -> Chain | None:
    count, nodes, budget, margin = proposal
    wrapped_count = max(index + count - len(chain), 0)
    rewritten = chain[wrapped_count:index] + nodes + chain[index + count :]
    if is_closed(chain) and len(rewritten) < 2:
        return None
    first = index - wrapped_count
    baseline = Window.from_range(chain, index - margin, index + count - 1 + margin)
    window = Window.from_range(rewritten, first - margin, first + len(nodes) - 1 + margin)
    return refit_window(rewritten, window, baseline, target, budget)


def _apply_rewrite(chain: Chain, rewrite: _Rewrite, target: Target, tried: set[object]) -> Chain:
    """`tried` identifies the proposals that have been rejected, by their samples and kinds."""
    index = 0
    while index < len(chain):
        node_count = len(chain)
        for proposal in rewrite(chain, index, target):
            key = rewrite, proposal.replaced_count, *(node[-4:] for node in proposal.nodes)
            if key in tried:
                continue
            if (rewritten := _apply_proposal(chain, index, proposal, target)) is not None:
                chain = rewritten
                break
            tried.add(key)
        index += len(chain) >= node_count
    return chain


def simplify_chain(chain: Chain, target: Target) -> Chain:
    """A shorter and smoother chain, which stays within tolerance where it differs from `chain`."""
    tried: set[object] = set()
    for _ in range(_MAX_ROUND_COUNT):
        node_count = len(chain)
        for rewrite in _STRUCTURAL_REWRITES:
            chain = _apply_rewrite(chain, rewrite, target, tried)
        if len(chain) == node_count:
            break
    for constraining_rewrite in _CONSTRAINING_REWRITES:
        chain = _apply_rewrite(chain, constraining_rewrite, target, tried)
    return chain
