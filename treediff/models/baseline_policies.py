"""The paper's two baselines as policies. They share the network and the decoding loop."""

import numpy as np

from treediff.jit.types import Array, Rng
from treediff.models.config import PROGRAMS, SHAPES
from treediff.models.features import RELATION_COUNT, Featurizer
from treediff.models.policy import EncodedState, Policy
from treediff.models.runner import Runner
from treediff.search.proposer import Proposal
from treediff.syntax.tables import HOLE, KEEP, RULE, ProgramArray


def count_started_primitives(featurizer: Featurizer, symbols: Array) -> Array:
    """Return the running count of primitive rules in `symbols`, as relation ids.

    The decoder has no position embedding, which a whole program needs. There is no edited node
    either, so the count replaces the relation id.
    """
    is_primitive = np.isin(symbols, np.flatnonzero(featurizer.tables.primitive))
    return is_primitive.cumsum(-1) % RELATION_COUNT


class CsgNetPolicy(Policy):
    """After CSGNet (Sharma et al., 2018). It ignores the current program and writes a new one."""

    def encode_state(self, target_view: Array, program: ProgramArray) -> EncodedState:
        empty_program = self.featurizer.language.grammar.empty
        return super().encode_state(target_view, empty_program)._replace(value=0)

    def get_relation_ids(self, state: EncodedState, sites: Array, emitted_symbols: Array) -> Array:
        if not emitted_symbols.size:
            return np.zeros(len(emitted_symbols))
        return count_started_primitives(self.featurizer, emitted_symbols)[:, -1]


class ReplPolicy(Policy):
    """After Write, Execute, Assess (Ellis et al., 2019). It only appends shapes to a program."""

    def propose_edits(
        self, state: EncodedState, count: int, temperature: float, rng: Rng
    ) -> list[Proposal]:
        is_empty = state.program[0, RULE] == HOLE
        return [
            proposal
            for proposal in super().propose_edits(state, count, temperature, rng)
            if proposal.position == 0
            and (is_empty or proposal.replacement[1, RULE] == KEEP)
            and self.featurizer.tables.primitive[proposal.replacement[0 if is_empty else 2, RULE]]
        ]


def create_policy(featurizer: Featurizer, runner: Runner) -> Policy:
    """Return the kind of policy that `model.writes` selects."""
    policy_types: dict[str, type[Policy]] = {PROGRAMS: CsgNetPolicy, SHAPES: ReplPolicy}
    return policy_types.get(featurizer.config.writes, Policy)(featurizer, runner)
