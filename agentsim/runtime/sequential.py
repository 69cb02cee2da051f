"""The one sequential test: a run is played once, and judged at checkpoints until it is decided.

The first checkpoint is the scenario's own length, and each later one has twice the turns. Every checkpoint
is another chance of a wrong verdict, so they share one error budget equally (Bonferroni's correction).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from agentsim.results.model import Check
from agentsim.results.statistics import ALPHA

_FUTILE_FROM = 1200  # turns; an earlier figure is too rough to give up on


@dataclass(frozen=True)
class SequentialTest:
    """Says how long a run may go on. By default it has one checkpoint, and so is an ordinary run."""

    most_turns: int = 0
    most_seconds: float = math.inf  # of scoring
    alpha: float = ALPHA  # the chance of a wrong verdict, over all its checkpoints
    futile_after: float = math.inf  # turns; it ends undecided as soon as a pass seems to need more

    def alpha_at_each(self, first_turns: int) -> float:
        """Returns each checkpoint's share of the error budget, given the turns at the first."""
        return self.alpha / (1 + math.ceil(math.log2(max(1, self.most_turns / max(1, first_turns)))))

    def next_checkpoint(self, turns: int, checks: Iterable[Check]) -> int | None:
        """Returns the turns at which to judge an undecided run again, or None if it must end."""
        if turns >= self.most_turns or self._is_futile(turns, checks):
            return None
        return min(self.most_turns, max(1, 2 * turns))

    def _is_futile(self, turns: int, checks: Iterable[Check]) -> bool:
        """Assumes that the figures stay, and that their intervals narrow with the root of the turns.

        The longer side of an interval is the skew of a few turns, which goes as they grow.
        """
        narrowing = math.sqrt(turns / max(2 * turns, self.futile_after))
        return turns >= max(_FUTILE_FROM, self.futile_after / 4) and any(
            check.value + min(check.high - check.value, check.value - check.low) * narrowing > check.limit
            for check in checks
            if check.value is not None and check.high is not None and check.low is not None
        )
