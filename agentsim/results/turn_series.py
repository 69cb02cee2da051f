"""What a verdict rests on: the scored turns and the calls, in the order of time."""

from array import array
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agentsim.records.turn import Turn
from agentsim.results.model import LossCause, LostCalls
from agentsim.results.statistics import Dependence

Seconds = NDArray[np.float64]
Marks = NDArray[np.bool_]

_TOLERANCE = 1e-8  # what falls exactly on an edge belongs to the span that begins there


@dataclass(frozen=True)
class TurnSeries:
    dues: Seconds
    silences: Seconds  # infinite for a turn that was not answered
    answers: Seconds  # until the answer itself, which is later where a filler ended the silence
    underran: Marks | None  # None where nobody listened to the replies
    taken: Seconds  # when each call began,
    refused: Seconds | None  # or found every line busy; None where that cannot be known
    forfeited: Seconds  # when each turn was lost with a call that had a line
    capped: bool = False  # whether calls could be refused at all
    arriving: bool = False  # whether they came at random, however the agent kept up
    rate: float | None = None  # and how many should have come each second, where that is steady
    turns_a_call: int = 1  # as they were scored
    turns_wanted: float = 1.0  # by a call, on average
    void: Marks | None = None  # the turns that are among the forfeited ones too
    unseen: frozenset[str] = frozenset()  # the SLO's figures that may be worse than this run could observe

    @cached_property
    def dependence(self) -> Dependence:
        shortfall = 1.0
        if self.rate and self.refused is not None and self.taken.size and self.dues.size:
            shortfall = self.rate * float(np.ptp(self.dues)) / (self.taken.size + self.refused.size)
        return Dependence.of(self.silences, self.turns_a_call if self.arriving else 0, shortfall)

    def between(self, begins: float, ends: float) -> "TurnSeries":
        def within(moments: Seconds) -> slice:
            return slice(*np.searchsorted(moments, [begins - _TOLERANCE, ends - _TOLERANCE]).tolist())

        turns = within(self.dues)
        return replace(
            self,
            dues=self.dues[turns],
            silences=self.silences[turns],
            answers=self.answers[turns],
            underran=None if self.underran is None else self.underran[turns],
            taken=self.taken[within(self.taken)],
            refused=None if self.refused is None else self.refused[within(self.refused)],
            forfeited=self.forfeited[within(self.forfeited)],
            void=None if self.void is None else self.void[turns],
        )

    @property
    def underrun_rate(self) -> float | None:
        """Gives the share of the replies that came which had a gap."""
        answered = np.isfinite(self.silences)
        if self.underran is None or not answered.any():
            return None
        return round(float(self.underran[answered].mean()), 6)

    def with_lost_calls(self, *, refused: bool) -> "TurnSeries":
        """Adds the turns that lost calls did not get, as unanswered. `refused` includes blocked calls."""
        lost = self.forfeited
        if refused and self.refused is not None:
            wanted = np.diff(np.ceil(self.turns_wanted * np.arange(self.refused.size + 1))).astype(int)
            lost = np.sort(np.concatenate([lost, np.repeat(self.refused, wanted)]))
        if not lost.size and self.void is None:
            return self
        kept = slice(None) if self.void is None else ~self.void
        places = np.searchsorted(self.dues[kept], lost)
        return replace(
            self,
            dues=np.insert(self.dues[kept], places, lost),
            silences=np.insert(self.silences[kept], places, np.inf),
            answers=np.insert(self.answers[kept], places, np.inf),
            underran=None if self.underran is None else np.insert(self.underran[kept], places, False),
            forfeited=lost[:0],
            void=None,
        )


class LossAccount:
    """Takes the scored turns and the greetings after the warm-up, of pipelines, dialled agents and imports.

    A call that was blocked, never greeted, given up on or ended by an error counts as all the turns that it
    did not get. Whoever saw the loss marks it on a turn, as `forfeited`, but a blocked call has no turn.
    """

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
