"""Works out from an agent's audio which speech is the reply to which of the caller's lines.

- Speech goes on until there has been `reply_ends_after` of quiet, or a short quiet once it was cleared.
- A reply is new speech that begins after the caller's last sample. Anything else is stray, however long it
  goes on, so the tail of an old reply is never taken for a quick new one.
- What the agent still owes of its opening is no reply either, however late it comes.
"""

import math
from dataclasses import dataclass, field
from itertools import takewhile

from agentsim.agents.dialled import GREETING, DialledLine, Doubt, Opening
from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.audio.audibility import SoundDetector, Speech
from agentsim.audio.clips import Audio, is_static
from agentsim.audio.voice_activity import VoiceDetector
from agentsim.scenarios.agent import AgentSettings

SHORTEST_IDLE = 3.0  # after which an agent may ask whether the caller is still there

_AFTER_CLEAR = 0.2  # the quiet that ends cleared speech, and the longest tail that it may have
_REPORT_EVERY = 0.5  # of a reply's length
_LONGEST_PAUSE = 0.5  # between sentences; more quiet than this may be a gap that was filled
_LONGEST_SPEECH = 120.0
_ALIKE = 1.0  # the most by which two waits on one timer differ
_FORMAT_CHECKS = 3


@dataclass
class _Talkspurt:
    """Covers one stretch of the agent's speech, with the pauses in it."""

    reply: int | None  # None if it is stray
    began: float
    until: float
    reported: float
    pause: float  # before it
    opens: bool  # it is a part of the opening
    out_of_turn: bool  # so it might as easily have begun just as the caller finished
    seconds: float = 0.0  # without the pauses
    doubts: set[Doubt] = field(default_factory=set)  # if it is a reply


class ReplyFinder:
    """Assigns speech to the opening and to replies, from the moment that the call was `answered`."""

    def __init__(self, line: DialledLine, settings: AgentSettings, answered: float, opening: Opening) -> None:
        self._line, self._ends_after = line, settings.reply_ends_after
        self._expected, self._opening = opening, list[_Talkspurt]()
        self._answered = answered
        self._greeting_by = answered + max(settings.greeting_wait * max(1, opening.parts), opening.quiet)
        self._sounds = SoundDetector()
        self._detector = VoiceDetector() if settings.detect == "speech" else self._sounds
        self._first_sound = math.inf  # since the caller's latest line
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
        self._awaited, self._caller_began, self._due, self._first_sound = reply, spoken, due, math.inf

    def hear(self, audio: Audio, starts: float) -> None:
        """Listens to the agent's audio as it plays. Raises CallFailed."""
        if starts > self._played_until + 1e-6:
            self._gaps.append((self._played_until, starts))
        self._played_until = starts + audio.seconds
        awaits_sound = self._awaited is not None or self._detector is self._sounds or self._format_checks
        sounds = self._sounds.hear(audio, starts) if awaits_sound else []
        if sounds and self._format_checks and audio.samples is not None:
            self._format_checks -= 1
            if is_static(audio.samples):
                raise NotUnderstood("the agent's audio is loud static, so it is in another encoding")
        self.note_sounds(sounds)
        for speech in sounds if self._detector is self._sounds else self._detector.hear(audio, starts):
            self._add(speech)

    def note_sounds(self, sounds: list[Speech]) -> None:
        for began, until in sounds:
            if self._awaited is not None and until > self._due and began < self._first_sound:
                self._first_sound = max(began, self._due)
                self._line.first_sound(self._awaited, self._first_sound)

    def note_clearing(self, cleared: float) -> None:
        """Notes a request to stop playing, which ends the agent's speech only if the caller caused it."""
        if cleared >= self._caller_began:
            self._cleared = cleared

    def settle(self, now: float, more_is_coming: bool) -> None:
        """Ends the speech, or the wait for a greeting, if the quiet until now is long enough."""
        for speech in self._detector.hear_nothing(now):
            self._add(speech)
        quiet_until = self._detector.judged_until(now)
        if self._is_over(quiet_until):
            self.finish()
        self._unfinished = more_is_coming or (self._unfinished and quiet_until < self._played_until)
        if self._awaited == GREETING and not self._current:
            self._end_any_opening(now, timed_out=quiet_until >= self._greeting_by)

    def finish(self) -> None:
        """Ends whatever the agent was saying."""
        if not (current := self._current):
            return
        self._current = None
        if current.opens:
            self._opening.append(current)
        if current.reply is not None:
            self._report(current.reply, current)
        if current.reply == GREETING:
            self._greeting_by += current.until - current.began
            self._report_opening()
        elif current.reply is not None:
            for cause in current.doubts:
                self._line.doubt(cause)
            self._line.end(current.reply, current.until)
        if current.out_of_turn and not self._was_cleared(current):
            self._line.doubt("spoke_out_of_turn")

    @property
    def _opened(self) -> float:
        return sum(part.seconds for part in self._opening)

    @property
    def _owes_opening(self) -> bool:
        """True until either count is reached, since load may join two parts, and the words may vary."""
        return len(self._opening) < self._expected.parts and self._opened < self._expected.seconds

    def _report_opening(self) -> None:
        """Allows later calls twice the quiet, since load stretches it."""
        last, quiet = sum(part.seconds for part in self._opening[-1:]), sum(p.pause for p in self._opening)
        self._line.opened(Opening(len(self._opening), self._opened - last / 2, 2 * quiet))

    def _end_any_opening(self, now: float, timed_out: bool) -> None:
        """Waits for more of an opening that seems short, which a stall may have cut in two."""
        if self._opening and not self._owes_opening and (timed_out or self._opened >= self._expected.seconds):
            self._awaited = None
            self._line.end(GREETING, self._opening[-1].until)
        elif timed_out:
            self._awaited = None
            self._line.no_greeting(now, self._owes_opening)

    def _add(self, speech: Speech) -> None:
        if self._is_over(speech.began):
            self.finish()
        resumed = max((until for _, until in self._gaps if until <= speech.began + 1e-6), default=-math.inf)
        current = self._current = self._current or self._begin(speech.began)
        if speech.began - max(self._quiet_since, resumed) > _LONGEST_PAUSE:
            current.doubts.add("padded")
        if self._detector.masked:
            current.doubts.add("loud_background")
        current.seconds += speech.until - speech.began
        self._quiet_since = speech.until
        if self._awaited not in (None, GREETING):  # the new reply may follow the old one too soon to tell
            current.out_of_turn |= speech.began > max(self._due, current.until + _AFTER_CLEAR)
        first, current.until = current.until == current.began, speech.until
        if current.reply is not None and (first or current.until > current.reported + _REPORT_EVERY):
            self._report(current.reply, current)
        if current.until > current.began + _LONGEST_SPEECH:
            raise CallFailed(f"the agent did not fall quiet in {_LONGEST_SPEECH:.0f} s")

    def _begin(self, began: float) -> _Talkspurt:
        opens = self._awaited == GREETING or self._owes_opening
        reply = self._awaited if self._awaited == GREETING or (began >= self._due and not opens) else None
        pause = began - max(self._quiet_since, self._answered)
        if self._awaited is None and pause > SHORTEST_IDLE and not self._expected.parts:
            # It prompts a silent caller, so what followed a like pause in the opening was such a prompt too.
            self._opening = [*takewhile(lambda part: abs(part.pause - pause) > _ALIKE, self._opening)]
            self._report_opening()
        if reply not in (None, GREETING):
            self._awaited, self._caller_began = None, math.inf
        self._gaps = [gap for gap in self._gaps if gap[0] > began]
        out_of_turn = reply is None and self._awaited is not None
        return _Talkspurt(reply, began, began, began, pause, opens, out_of_turn)

    def _was_cleared(self, spurt: _Talkspurt) -> bool:
        return spurt.began <= self._cleared >= spurt.until - _AFTER_CLEAR

    def _is_over(self, quiet_until: float) -> bool:
        if not (current := self._current):
            return False
        if self._was_cleared(current):
            return quiet_until >= current.until + min(self._ends_after, _AFTER_CLEAR)
        return quiet_until >= current.until + self._ends_after and not self._unfinished

    def _report(self, reply: int, spurt: _Talkspurt) -> None:
        while spurt.reported < spurt.until:
            until = resumes = spurt.until
            if self._gaps and self._gaps[0][0] < until:
                until, resumes = self._gaps.pop(0)
            if until > spurt.reported:
                self._line.sound(reply, spurt.reported, until)
            spurt.reported = resumes
