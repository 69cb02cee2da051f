"""Works out from an agent's audio which speech is the reply to which of the caller's lines.

- Speech goes on until there has been `reply_ends_after` of quiet, or a short quiet once it was cleared.
- A reply is new speech that begins after the caller's last sample. Anything else is stray, however long it
  goes on, so the tail of an old reply is never taken for a quick new one.
"""

import math
from dataclasses import dataclass
from typing import Protocol

from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.audio.audibility import Speech, SpeechDetector
from agentsim.audio.clips import Audio, is_static

GREETING = -1  # in place of a turn's number

_AFTER_CLEAR = 0.2  # the quiet that ends cleared speech, and the longest tail that it may have
_REPORT_EVERY = 0.5  # of a reply's length
_LONGEST_PAUSE = 0.5  # between sentences; more quiet than this may be a gap that was filled
_LONGEST_SPEECH = 120.0
_FORMAT_CHECKS = 3


class ReplyEvents(Protocol):
    def sound(self, reply: int, began: float, until: float) -> None:
        """More of a reply has played, with no gap in it."""

    def end(self, reply: int, at: float) -> None: ...

    def no_greeting(self, at: float, owed: bool) -> None: ...

    def padded(self) -> None:
        """The agent sent long quiet as audio before or within a reply, so it may fill its gaps that way."""

    def stray(self) -> None:
        """The agent spoke out of turn, and might as easily have done so just as the caller finished."""


@dataclass
class _Talkspurt:
    """Covers one stretch of the agent's speech, with the pauses in it."""

    reply: int | None  # None if it is stray
    began: float
    until: float
    reported: float
    doubtful: bool = False
    padded: bool = False


class ReplyFinder:
    """Assigns speech to replies. If the agent `greets`, its first speech is no reply, however late."""

    def __init__(
        self, events: ReplyEvents, reply_ends_after: float, greeting_by: float, greets: bool
    ) -> None:
        self._events, self._ends_after = events, reply_ends_after
        self._greeting_by, self._owes_greeting = greeting_by, greets
        self._detector = SpeechDetector()
        self._awaited: int | None = GREETING
        self._due = self._cleared = self._played_until = -math.inf
        self._quiet_since = -math.inf  # the end of the last speech
        self._caller_began = math.inf
        self._current: _Talkspurt | None = None
        self._gaps: list[tuple[float, float]] = []  # in the playout, and not yet reported
        self._unfinished = False  # the agent has said that it has more to send
        self._format_checks = _FORMAT_CHECKS

    def expect(self, reply: int | None, spoken: float, due: float) -> None:
        """The caller speaks between those times. Parting words expect no reply."""
        self._awaited, self._caller_began, self._due = reply, spoken, due

    def hear(self, audio: Audio, starts: float) -> None:
        """Listens to the agent's audio as it plays. Raises CallFailed."""
        if starts > self._played_until + 1e-6:
            self._gaps.append((self._played_until, starts))
        self._played_until = starts + audio.seconds
        found = self._detector.hear(audio, starts)
        if found and self._format_checks and audio.samples is not None:
            self._format_checks -= 1
            if is_static(audio.samples):
                raise NotUnderstood("the agent's audio is loud static, so it is in another encoding")
        for speech in found:
            self._add(speech)

    def note_clearing(self, cleared: float) -> None:
        """Notes a request to stop playing, which ends the agent's speech only if the caller caused it."""
        if cleared >= self._caller_began:
            self._cleared, self._owes_greeting = cleared, False

    def settle(self, now: float, more_is_coming: bool) -> None:
        """Ends the speech, or the wait for a greeting, if the quiet until now is long enough."""
        for speech in self._detector.hear_nothing(now):
            self._add(speech)
        quiet_until = self._detector.judged_until(now)
        if self._is_over(quiet_until):
            self.finish()
        self._unfinished = more_is_coming or (self._unfinished and quiet_until < self._played_until)
        if self._awaited == GREETING and quiet_until >= self._greeting_by:
            self._awaited = None
            self._events.no_greeting(now, self._owes_greeting)

    def finish(self) -> None:
        """Ends whatever the agent was saying."""
        current, self._current = self._current, None
        if current and current.reply is not None:
            self._report(current.reply, current)
            if current.padded and current.reply != GREETING:
                self._events.padded()
            self._events.end(current.reply, current.until)
        if current and current.doubtful and not self._was_cleared(current):
            self._events.stray()

    def _add(self, speech: Speech) -> None:
        if self._is_over(speech.began):
            self.finish()
        resumed = max((until for _, until in self._gaps if until <= speech.began + 1e-6), default=-math.inf)
        current = self._current = self._current or self._begin(speech.began)
        current.padded |= speech.began - max(self._quiet_since, resumed) > _LONGEST_PAUSE
        self._quiet_since = speech.until
        if self._awaited is not None and speech.began > max(self._due, current.until + _AFTER_CLEAR):
            current.doubtful = True  # this may be the new reply, too soon after the old one to tell
        first, current.until = current.until == current.began, speech.until
        if current.reply is not None and (first or current.until > current.reported + _REPORT_EVERY):
            self._report(current.reply, current)
        if current.until > current.began + _LONGEST_SPEECH:
            raise CallFailed(f"the agent did not fall quiet in {_LONGEST_SPEECH:.0f} s")

    def _begin(self, began: float) -> _Talkspurt:
        is_reply = self._awaited == GREETING or (began >= self._due and not self._owes_greeting)
        reply, self._owes_greeting = self._awaited if is_reply else None, False
        if reply is not None:
            self._awaited, self._caller_began = None, math.inf
        self._gaps = [gap for gap in self._gaps if gap[0] > began]
        return _Talkspurt(reply, began, began, began, doubtful=reply is None and self._awaited is not None)

    def _was_cleared(self, utterance: _Talkspurt) -> bool:
        return utterance.began <= self._cleared >= utterance.until - _AFTER_CLEAR

    def _is_over(self, quiet_until: float) -> bool:
        if not (current := self._current):
            return False
        if self._was_cleared(current):
            return quiet_until >= current.until + min(self._ends_after, _AFTER_CLEAR)
        return quiet_until >= current.until + self._ends_after and not self._unfinished

    def _report(self, reply: int, utterance: _Talkspurt) -> None:
        while utterance.reported < utterance.until:
            until = resumes = utterance.until
            if self._gaps and self._gaps[0][0] < until:
                until, resumes = self._gaps.pop(0)
            if until > utterance.reported:
                self._events.sound(reply, utterance.reported, until)
            utterance.reported = resumes
