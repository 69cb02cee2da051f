"""The caller's side of one turn: waiting for the reply, hearing it, and perhaps cutting in."""

import math
from typing import NamedTuple

from agentsim.audio.audibility import Onset
from agentsim.audio.clips import Audio
from agentsim.callers.call_recording import CallRecording
from agentsim.records.turn import Turn
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.waiting import Alarm


class _Gap(NamedTuple):
    position: float  # seconds of audio before it
    began: float
    seconds: float


class Playback:
    """Plays one reply in real time from its first chunk. A gap longer than `tolerance` is an underrun."""

    def __init__(self, tolerance: float = 0.02) -> None:
        self.audible: float | None = None  # when the speech begins, which may be still to come
        self.leading_silence = 0.0  # audio played before that
        self.ends: float | None = None  # when what has come so far will have played
        self.seconds = 0.0  # of audio so far
        self.chunks = 0
        self.tolerance = tolerance
        self._onset = Onset()
        self._gaps: list[_Gap] = []
        self._began = 0.0

    def add(self, chunk: Audio, now: float) -> float:
        """Takes a chunk that arrived at `now`, and returns when it starts to play."""
        if self.ends is None:
            self._began = self.ends = now
        elif now > self.ends:
            self._gaps.append(_Gap(self.seconds, self.ends, now - self.ends))
            self.ends = now
        starts = self.ends
        self.ends += chunk.seconds
        self.seconds += chunk.seconds
        self.chunks += 1
        if self.audible is None and (quiet := self._onset.find(chunk)) is not None:
            self.leading_silence, self.audible = quiet, self._began + quiet
            if self._gaps:
                self.audible += sum(gap.seconds for gap in self._gaps if not self._in_speech(gap))
        return starts

    def cut(self, spoken_over: float, stops: float, more_was_coming: bool) -> float:
        """Returns the seconds of audio that are never played. Gaps count until the caller speaks."""
        assert self.ends is not None
        later_gaps = sum(max(0.0, min(gap.seconds, gap.began + gap.seconds - stops)) for gap in self._gaps)
        if more_was_coming:
            self._gaps.append(_Gap(self.seconds, self.ends, math.inf))
        self._gaps = [
            gap._replace(seconds=min(gap.seconds, spoken_over - gap.began))
            for gap in self._gaps
            if gap.began < spoken_over
        ]
        return max(0.0, self.ends - stops - later_gaps)

    @property
    def underruns(self) -> list[float]:
        """Lists the underruns' lengths. A gap before the speech has begun is part of the silence instead."""
        if self.audible is None or not self._gaps:
            return []
        return [
            gap.seconds for gap in self._gaps if self._in_speech(gap) and gap.seconds > self.tolerance + 1e-9
        ]

    def _in_speech(self, gap: _Gap) -> bool:
        return gap.position > self.leading_silence + 1e-9


class Listening:
    """Hears a reply, and fills in `turn`. The caller cuts in `interrupt_after` the reply is audible."""

    def __init__(
        self,
        turn: Turn,
        rules: TurnTaking,
        recording: CallRecording | None = None,
        interrupt_after: float | None = None,
    ) -> None:
        self.turn = turn
        self.skipped: float | None = None  # when it turned out to be no turn
        self._recording, self._interrupt_after = recording, interrupt_after
        self._stall_timeout = rules.stall_timeout
        self._playback = Playback(rules.underrun_gap)
        self._filler: Playback | None = None
        self._alarm = Alarm()
        self._gives_up = self._deadline = turn.due + rules.timeout
        self._cuts_in = math.inf
        self._sent: float | None = None  # when the agent had sent all of it, or had failed
        self._stopped: float | None = None
        self._error: str | None = None

    # What comes down the line.

    def filler(self, chunk: Audio, at: float) -> None:
        self._filler = self._filler or Playback(self._playback.tolerance)
        starts = self._filler.add(chunk, at)
        if self._recording:
            self._recording.agent(starts, chunk)

    def sound(self, chunk: Audio, at: float) -> None:
        if self.turn.ended is not None:
            return
        starts = self._playback.add(chunk, max(at, self._filler.ends or at) if self._filler else at)
        if self._recording:
            self._recording.agent(starts, chunk)
        if (audible := self._playback.audible) is None or audible > self._deadline:
            return
        self._gives_up = starts + chunk.seconds + self._stall_timeout
        if self.turn.audible is None:
            self.turn.audible, self.turn.leading_silence = audible, self._playback.leading_silence
            if self._interrupt_after is not None:
                self._cuts_in = audible + self._interrupt_after
            self._alarm.ring_by(min(self._cuts_in, self._gives_up))

    def stop(self, at: float) -> None:
        if self.turn.barged_in is not None and self._stopped is None:
            self._stopped = at
            self._alarm.ring()

    def end(self, at: float, error: str | None = None) -> None:
        if self._sent is None:
            self._sent, self._error = max(at, self.turn.due), error
            self._alarm.ring()

    def skip(self, at: float) -> None:
        self.skipped = at
        self.end(at)

    # What the caller does about it.

    async def until_over_or_cutting_in(self) -> float | None:
        """Returns when the caller cuts in, which may be still to come, or None if they do not."""
        while self._sent is None and self._alarm.loop.time() < (moment := min(self._gives_up, self._cuts_in)):
            await self._alarm.sleep_until(moment)
        if self._interrupt_after is not None and self._error is None and self._cuts_in < self._over:
            self.turn.barged_in, self.turn.think = self._cuts_in, 0.0
        return self.turn.barged_in

    async def until_it_stops(self) -> None:
        """Waits for the reply to fall silent, once the caller has cut in."""
        while self._stopped is None and self._alarm.loop.time() < self._over:
            await self._alarm.sleep_until(self._over)

    def conclude(self) -> float:
        """Settles the turn's outcome. Returns when it ends, which may be still to come."""
        turn, playback, ended = self.turn, self._playback, self._over
        gave_up = self._sent is None and self._stopped is None
        if turn.barged_in is not None and self._stopped is None and ended <= turn.barged_in:
            turn.barged_in = None  # the reply was over, as only the quiet after it could show
        if turn.barged_in is not None:
            ended = self._cut_off(turn.barged_in, ended if self._stopped is None else self._stopped)
        if turn.audible is None and self._error is None and (gave_up or playback.audible is not None):
            turn.outcome, ended = "timed_out", self._deadline
        else:
            turn.error = self._error or self._fault(gave_up)
            turn.outcome = "failed" if turn.error else "answered"
        turn.ended, turn.received = ended, playback.seconds
        turn.chunks, turn.underruns = playback.chunks, playback.underruns
        if self._filler and self._filler.audible is not None:
            self._credit(self._filler)
        return ended

    def _credit(self, filler: Playback) -> None:
        """A filler ends the silence, and the pause after it is no underrun. The time-out is the answer's."""
        turn = self.turn
        turn.answer_audible = turn.audible
        turn.audible, turn.leading_silence = filler.audible, filler.leading_silence
        turn.received += filler.seconds
        turn.chunks += filler.chunks
        turn.underruns += filler.underruns

    @property
    def _over(self) -> float:
        """Returns when the reply will have played, or the caller will give up on the rest of it."""
        return self._gives_up if self._sent is None else max(self._sent, self._playback.ends or self._sent)

    def _cut_off(self, spoken_over: float, stops: float) -> float:
        self.turn.discarded += self._playback.cut(spoken_over, stops, more_was_coming=self._sent is None)
        if self._recording:
            self._recording.cut_agent(stops)
        return min(stops, self._over)

    def _fault(self, gave_up: bool) -> str | None:
        if self.turn.audible is not None:
            return f"the reply stalled for {self._stall_timeout:g} s" if gave_up else None
        said_something = self.turn.reply or self._playback.chunks
        return "the reply had no audible speech" if said_something else "the reply was empty"
