"""The one account of lost callers, for pipelines, dialled agents and imports alike.

A call that was blocked, never greeted, given up on or ended by an error counts as all the turns that it did
not get. Whoever saw the loss marks it on a turn, as `forfeited`, but a blocked call has no turn to mark.
"""

from array import array
from collections import Counter

import numpy as np

from agentsim.records.turn import Turn
from agentsim.results.model import LossCause, LostCalls
from agentsim.results.turn_series import Marks, Seconds, TurnSeries


class LossAccount:
    """Takes the scored turns, and the greetings that were due after the warm-up."""

    def __init__(self) -> None:
        self.causes: Counter[LossCause] = Counter()
        self._forfeited = array("d")  # when each turn was lost with its call
        self._calls = array("q")  # of each scored turn
        self._ungreeted: set[int] = set()

    def add(self, turn: Turn) -> None:
        if not turn.greeting:
            self._calls.append(turn.call)
        if turn.forfeited is None or turn.call in self._ungreeted:
            return
        self._forfeited.extend([turn.due] * turn.forfeited)
        if turn.greeting:
            self._ungreeted.add(turn.call)
            self.causes["ungreeted"] += 1
        else:
            self.causes["given_up" if turn.outcome == "timed_out" else "failed"] += 1

    def forfeited(self) -> Seconds:
        return np.sort(self._forfeited)

    def void(self) -> Marks | None:
        """Marks the scored turns, in the order they came, whose call was forfeited whole at its greeting."""
        return np.isin(self._calls, list(self._ungreeted)) if self._ungreeted else None

    def describe(self, series: TurnSeries) -> LostCalls | None:
        blocked = 0 if series.refused is None else series.refused.size
        if not (causes := self.causes + Counter[LossCause]({"blocked": blocked})):
            return None
        silences = series.with_lost_calls(refused=False).silences
        return LostCalls(
            calls=max(series.taken.size + blocked, causes.total()),  # some began in the warm-up
            causes=dict(causes.most_common()),
            turns=silences.size,
            unanswered=int(np.isinf(silences).sum()),
        )
