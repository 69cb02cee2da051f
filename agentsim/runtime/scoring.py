"""Which turns are scored and which are cold, and when the run has all that it needs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from agentsim.records.run import Phase, Progress, Run
from agentsim.records.turn import Turn
from agentsim.runtime.sequential import SequentialTest
from agentsim.scenarios.schema import Scenario
from agentsim.waiting import Alarm, clock

_CHECKS_A_TICK = 100
_LONGEST_SETTLING = 3600.0  # seconds that a turn waits for cancelled work, which may never end
_TOLERANCE = 1e-8  # a turn due exactly on an edge of the window must not fall either way by rounding


class ScoringWindow:
    """A turn is passed to `on_turn` once it has ended and its cancelled work has too.

    Slow turns end last, so a checkpoint waits for every turn that was due before it. Turns that come due
    meanwhile are held back until it is known whether the window is extended over them.
    """

    def __init__(
        self, scenario: Scenario, run: Run, on_turn: Callable[[Turn], None], test: SequentialTest
    ) -> None:
        self._run, self._on_turn, self._now = run, on_turn, clock()
        self._turns_wanted, self._seconds_wanted = scenario.turns or math.inf, scenario.scored_for or math.inf
        self._calls_wanted = scenario.load.last_call or math.inf
        self._is_scored = scenario.load.traffic.is_scored
        run.origin = self._changed = self._now()
        run.scored_from = run.origin + scenario.scored_from
        self._most_turns, self._latest = test.most_turns, run.scored_from + test.most_seconds
        self._until = min(run.scored_from + self._seconds_wanted, self._latest)
        self._held: dict[tuple[int, int], Turn] = {}
        self._open: dict[tuple[int, int], Turn] = {}
        self._settling: list[Turn] = []
        self._unchecked_ticks = 0
        self._patience = 2 * scenario.turn_taking.timeout
        self._goes_cold, self._cold = scenario.load.goes_cold, False
        self._staying: set[int] = set()  # where `run.stays` is to get the end of each call on the line
        self._alarm = Alarm()
        self._load_ended, self._dialled = False, scenario.agent is not None
        self._scored = self._owed = 0  # the turns that were chosen, and those of them not passed on yet

    @contextmanager
    def on_the_line(self) -> Iterator[None]:
        began, stays = self._now(), self._run.stays
        if not self._staying and began - self._changed >= self._goes_cold - _TOLERANCE:
            self._cold = True
        self._run.calls_started += 1
        stays.extend((began, began))
        self._staying.add(place := len(stays) - 1)
        self._alarm.ring()
        yield
        self._staying.remove(place)
        stays[place] = self._changed = self._now()

    def end_load(self) -> None:
        self._load_ended = True
        self._alarm.ring()

    @property
    def idle(self) -> bool:
        return not (self._staying or self._settling or self._load_ended)

    async def wait_for_a_call(self) -> None:
        """Waits until a call begins, or the scoring ends."""
        await self._alarm.sleep_until(self._until)

    def open(self, turn: Turn) -> None:
        turn.cold = self._cold
        if not turn.greeting and self._is_scored(turn.due - self._run.scored_from):
            self._score(turn)
        self._open[turn.call, turn.turn] = turn

    def close(self, turn: Turn) -> None:
        del self._open[turn.call, turn.turn]
        if not turn.greeting:  # which wakes only the TTS
            self._cold = False
        if (turn.call, turn.turn) not in self._held:
            self._pass_on_if_settled(turn)

    def discard(self, turn: Turn) -> None:
        del self._open[turn.call, turn.turn]

    def settle(self) -> None:
        """A long backlog is looked through less often, or deep overload would cost its square."""
        self._unchecked_ticks += 1
        if self._unchecked_ticks * _CHECKS_A_TICK < len(self._settling):
            return
        self._unchecked_ticks = 0
        turns, self._settling = self._settling, []
        for turn in turns:
            self._pass_on_if_settled(turn)

    @property
    def backlogged(self) -> bool:
        """True if the scored turns are long over, but for cancelled work that later turns hold up."""
        overdue = self._owed > 0 and self._now() > self._until + self._patience and not self._load_ended
        return overdue and not any(turn.scored for turn in self._open.values())

    @property
    def complete(self) -> bool:
        """True if every turn that will be scored has been passed on."""
        if self._owed or not (self._load_ended or self._now() > self._until):
            return False
        may_be_ringing = (
            turn.greeting and turn.audible is None for turn in self._open.values() if turn.due < self._until
        )
        return not (self._dialled and any(may_be_ringing))

    @property
    def phase(self) -> Phase:
        now = self._now()
        return "warm-up" if now < self._run.scored_from else "scoring" if now <= self._until else "finishing"

    def progress(self, queues: dict[str, tuple[int, int]]) -> Progress:
        now, run, calls, blocked = self._now(), self._run, len(self._staying), len(self._run.blockings)
        done = max(
            self._scored / self._turns_wanted,
            (now - run.scored_from) / self._seconds_wanted,
            (run.calls_started + blocked - calls) / self._calls_wanted,
        )
        return Progress(self.phase, now - run.origin, min(1.0, done), calls, self._owed, queues, blocked)

    @property
    def extendable(self) -> bool:
        return self._scored < self._most_turns and self._until < self._latest and not self._load_ended

    def extend(self, turns: int) -> None:
        """Makes the window that many turns long, as if it had been so from the start."""
        self._turns_wanted, self._seconds_wanted, self._until = turns, math.inf, self._latest
        held, self._held = self._held, {}
        for key, turn in held.items():
            self._score(turn)
            if key not in self._open and key not in self._held:
                self._pass_on_if_settled(turn)

    def update_record(self) -> None:
        """Fills in the run's record as if the run ended now."""
        run = self._run
        run.ended = self._now()
        run.scored_until = max(run.scored_from, min(self._until, run.ended))
        for place in self._staying:
            run.stays[place] = run.ended
        if span := run.scored_until - run.scored_from:
            stays = np.array(run.stays).reshape(-1, 2).clip(run.scored_from, run.scored_until)
            run.mean_calls = float(np.diff(stays).sum()) / span

    def finish(self) -> None:
        """Passes on whatever is left, as it stands. Open turns never ended, so they cannot be scored."""
        self.update_record()
        for turn in self._open.values():
            turn.scored = False
        for turn in (*self._settling, *(self._held | self._open).values()):
            self._on_turn(turn)

    def _score(self, turn: Turn) -> None:
        within = self._run.scored_from <= turn.due + _TOLERANCE < self._until
        # A call that rang unanswered until the scoring had ended was lost within it.
        if within or (turn.error is not None and turn.spoke < self._until <= turn.due):
            turn.scored = True
            self._scored += 1
            self._owed += 1
            if self._scored == self._turns_wanted:
                self._until = turn.due
        elif turn.due >= self._run.scored_from and self.extendable:
            self._held[turn.call, turn.turn] = turn

    def _pass_on_if_settled(self, turn: Turn) -> None:
        for job in turn.jobs:
            if job.ended is None and self._now() < turn.due + _LONGEST_SETTLING:
                self._settling.append(turn)
                return
        self._owed -= turn.scored
        self._on_turn(turn)
