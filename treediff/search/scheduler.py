"""Dividing a search's attempts between strategies by their measured progress."""

from collections.abc import Sequence
from dataclasses import dataclass

NETWORK, REFINEMENT = "network", "refinement"


@dataclass
class _Statistics:
    improvement_count: int = 0
    work: float = 0
    failure_count: int = 0  # attempts since the last improvement by any strategy

    @property
    def rate(self) -> float:
        """Improvements per unit of work, with a prior that favors an untried strategy."""
        return (self.improvement_count + 1) / (self.work + 1)


class Scheduler:
    """Chooses the strategy with the highest rate of improvement. Ties go to the first.

    A failed attempt lowers its strategy's rate, so no strategy is starved. Work is counted in beam
    iterations and refinement rounds, which take similar times, and never by the clock.
    """

    def __init__(self, strategies: Sequence[str], prior_work: float = 0) -> None:
        """Every strategy but the first starts with `prior_work` units of unsuccessful work."""
        self.statistics = {
            strategy: _Statistics(work=prior_work if index else 0)
            for index, strategy in enumerate(strategies)
        }

    def choose_strategy(self, max_failures: float) -> str | None:
        """Return None once every strategy has failed `max_failures` times in a row."""
        active = (name for name, s in self.statistics.items() if s.failure_count < max_failures)
        return max(active, key=lambda name: self.statistics[name].rate, default=None)

    def record_attempt(self, strategy: str, work: float, improved: bool) -> None:
        statistics = self.statistics[strategy]
        statistics.work += work
        statistics.improvement_count += improved
        statistics.failure_count += 1
        if improved:
            for other in self.statistics.values():
                other.failure_count = 0

    def get_failure_count(self, strategy: str) -> int:
        return self.statistics[strategy].failure_count
