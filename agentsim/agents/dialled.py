"""Lets a running agent answer the callers. Its calls' audio is in the hands of diallers."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Literal, NamedTuple, Protocol

from agentsim.agents.line import CallFailed, ReplyListener
from agentsim.agents.transports.interface import FRAME_SECONDS
from agentsim.audio.clips import Audio
from agentsim.records.run import CallCounts
from agentsim.scenarios.calls import Call
from agentsim.secrets import hide_in_error
from agentsim.waiting import clock

GREETING = -1  # in place of a turn's number
PHASES = 5  # calls take turns within a frame's time, so that none waits for all the others

Doubt = Literal["padded", "spoke_out_of_turn", "loud_background"]  # long quiet sent as audio is padding


class Opening(NamedTuple):
    """Describes what an agent says before the caller speaks, such as a notice and then a greeting."""

    parts: int = 0
    seconds: float = 0.0  # of speech, after which the last part has surely begun
    quiet: float = 0.0  # that the caller allows before and between the parts, in all


def frame_phase(call: int) -> float:
    """Gives the time at which a call's frames end, modulo the length of a frame."""
    return call % PHASES * FRAME_SECONDS / PHASES


class AudioSink(Protocol):
    def caller(self, at: float, audio: Audio) -> None: ...

    def agent(self, at: float, audio: Audio) -> None: ...


class DialledAgent:
    def __init__(self) -> None:
        self.diallers: list[Any] = []  # a proxy for each, since it is in another process
        self.lines: dict[int, DialledLine] = {}  # those that are up, by call
        self.calls = CallCounts()
        self.notes = Counter[tuple[str, str]]()  # how many calls had each warning's code and subject
        self.opening = Opening()  # as the first call that had one heard it
        self.turns, self.doubts = 0, Counter[Doubt]()
        self.connected: Callable[[float], None] = lambda seconds: None  # takes each call's time to connect
        self.recording_of: Callable[[int], AudioSink | None] = lambda call: None

    @asynccontextmanager
    async def dial(self, call: Call) -> AsyncIterator["DialledLine"]:
        """Places the call at once. The wait for its answer is part of the wait for the greeting."""
        busy = Counter(id(line.dialler) for line in self.lines.values())
        dialler = min(self.diallers, key=lambda dialler: busy[id(dialler)])
        recording = self.recording_of(call.number)
        self.lines[call.number] = line = DialledLine(self, dialler, call.number, recording)
        self.calls.dialled += 1
        dialler.dial(call.number, self.opening, recording is not None)
        try:
            yield line
        finally:
            line.hang_up()


class DialledLine:
    """Acts as a Line for the caller, and takes what its handset hears."""

    def __init__(self, agent: DialledAgent, dialler: Any, call: int, recording: AudioSink | None) -> None:
        self.dialler = dialler
        self.failure: CallFailed | None = None
        self._agent, self._call, self._recording, self._now = agent, call, recording, clock()
        self._dialled, self._answered = self._now(), True
        self._listeners: dict[int, ReplyListener] = {}  # whose replies have not ended
        self._may_go_on = True  # after the latest listener's failure
        self._hung_up = False
        self._first_speaks = math.inf
        self._learns = not agent.opening.parts

    @property
    def spoken_to(self) -> bool:
        """True once the caller has begun to speak."""
        return self._first_speaks < self._now()

    # The caller's side.

    def greet(self, listener: ReplyListener, at: float) -> None:
        self._listeners[GREETING] = listener
        if self._recording:
            self._recording.caller(at, Audio(0.0))

    def say(self, speech: Audio, at: float, listener: ReplyListener | None) -> None:
        """Puts the speech off until it can be sent, and so that it ends as a frame does."""
        if self._hung_up:
            if listener:
                listener.skip(self._now())
            return
        starts = max(at, self._now())
        starts += (frame_phase(self._call) - starts - speech.seconds) % FRAME_SECONDS
        for spoken_over in self._listeners.values():
            if spoken_over.turn.barged_in is not None:
                spoken_over.turn.barged_in += starts - at
        if listener:
            listener.turn.spoke += starts - at
            listener.turn.due += starts - at
            self._listeners[listener.turn.turn], self._may_go_on = listener, False
            self._agent.turns += 1
        if self.failure:
            self._fail()
            return
        self._first_speaks = min(self._first_speaks, starts)
        if self._recording:
            self._recording.caller(starts, speech)
        self.dialler.say(self._call, listener.turn.turn if listener else None, speech, starts)

    def give_up(self) -> None:
        """Ends the call, since a late reply would pass for a quick one to the next line."""
        if not self._may_go_on:
            self.hang_up()

    def hang_up(self) -> None:
        if not self._hung_up:
            self._hung_up = True
            del self._agent.lines[self._call]
            self.dialler.hang_up(self._call)

    # The handset's side. It calls these through a proxy, so they return nothing.

    def first_sound(self, reply: int, at: float) -> None:
        """The caller heard something, which need not be speech."""
        if listener := self._listeners.get(reply):
            listener.turn.first_sound = at

    def opened(self, opening: Opening) -> None:
        """Takes what to expect of later calls, from the opening so far."""
        if self._learns:
            self._agent.opening = opening

    def sound(self, reply: int, began: float, until: float) -> None:
        """More of a reply has played, with no gap in it."""
        if listener := self._listeners.get(reply):
            listener.sound(Audio(until - began), began)

    def end(self, reply: int, at: float) -> None:
        if listener := self._listeners.pop(reply, None):
            listener.end(at)

    def no_greeting(self, at: float, owed: bool) -> None:
        listener = self._listeners.pop(GREETING)
        if owed:
            listener.end(at, "it had not come by agent.greeting_wait")
        else:
            listener.skip(at)

    def doubt(self, cause: Doubt) -> None:
        """Takes a reason why some speech's figures may flatter the agent."""
        self._agent.doubts[cause] += 1

    def played(self, audio: Audio, at: float) -> None:
        if self._recording:
            self._recording.agent(at, audio)

    def connected(self, at: float) -> None:
        self._agent.connected(at - self._dialled)

    def note(self, code: str, what: str) -> None:
        """Takes a transport's warning, once in a call."""
        self._agent.notes[code, what] += 1

    def lost(self, failure: CallFailed, answered: bool) -> None:
        """Takes the last event of a call that the caller did not end."""
        self.failure, self._answered = failure, answered
        self._fail()

    def _fail(self) -> None:
        """Fails one turn for a lost call: the latest, or else the next, if there is one."""
        now, latest = self._now(), max(self._listeners, default=GREETING)
        while self._listeners:
            number, listener = self._listeners.popitem()
            turn = listener.turn
            if number != latest or number == GREETING:
                (listener.skip if turn.audible is None else listener.end)(now)
                continue
            turn.error, ends = hide_in_error(str(self.failure)), now
            if self._answered:
                self._agent.calls.dropped += 1
            else:  # the line stays busy for as long as the words would have taken, and so cannot spin
                self._agent.calls.refused += 1
                turn.spoke, turn.due, ends = self._dialled, now, turn.due
            listener.end(ends, turn.error)
