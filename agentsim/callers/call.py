"""One call: the caller speaks, listens to the reply, thinks, and speaks again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import anyio

from agentsim.agents.line import Line
from agentsim.audio.clips import Audio
from agentsim.callers.call_recording import CallRecording
from agentsim.callers.listening import Listening
from agentsim.records.turn import Turn
from agentsim.scenarios.calls import Call, CallerUtterance
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.waiting import at

Speech = Mapping[CallerUtterance, Audio]


class Scorer(Protocol):
    def open(self, turn: Turn) -> None:
        """The caller has stopped speaking, and waits."""

    def close(self, turn: Turn) -> None:
        """The turn's outcome is settled."""

    def discard(self, turn: Turn) -> None:
        """It was no turn after all."""


@dataclass(slots=True)
class Caller:
    """Each moment is reckoned from when the one before it was due, never from when the loop woke."""

    line: Line
    call: Call
    speech: Speech
    rules: TurnTaking
    scorer: Scorer
    recording: CallRecording | None = None

    async def talk(self, begins: float) -> float:
        """Returns at the moment to hang up, with that moment."""
        listens_first = self.call.greeting or self.call.dialled
        reply = self._await_greeting(begins) if listens_first else self._say(0, begins)
        ended = begins
        while reply:
            turn = reply.turn
            # A refused call's turn is due already, and the run could end without it in any wait.
            if turn.error is None or turn.due > anyio.current_time():
                await at(turn.due)
            self.scorer.open(turn)
            cuts_in = await reply.until_over_or_cutting_in()
            if reply.skipped is not None:  # there was no greeting
                self.scorer.discard(turn)
                reply = self._say(0, reply.skipped)
                continue
            if cuts_in is not None:
                if not (following := self._say(turn.turn + 1, cuts_in)):
                    self._take_leave(cuts_in)
                await reply.until_it_stops()
                ended = reply.conclude()
            else:
                ended = reply.conclude()
                if turn.outcome != "answered":
                    self.line.give_up()
                following = self._say(turn.turn + 1, ended + turn.think)
            if turn.outcome != "answered":
                turn.forfeited = self._forfeited(turn, goes_on=following is not None)
            self.scorer.close(turn)
            reply = following
        await at(ended)
        return ended

    def _forfeited(self, unanswered: Turn, goes_on: bool) -> int | None:
        """Counts the turns that are lost with that one, or gives None if its call is not lost.

        A real caller hangs up when no greeting comes. This one stays, to keep the load on the agent.
        """
        later = len(self.call.turns) - unanswered.turn - 1
        ends_the_call = not goes_on and (later > 0 or self.call.dialled)
        return later if unanswered.greeting or ends_the_call else None

    def _await_greeting(self, begins: float) -> Listening:
        call = self.call
        turn = Turn(
            call.number, -1, False, "", begins, begins, think=call.think, kind=call.kind, greeting=True
        )
        if self.recording:
            self.recording.caller(begins, Audio(0.0))  # so that the wait for the greeting is on it
        # A dialled line has its own limits, on the ringing and on the wait for a greeting.
        rules = self.rules.model_copy(update={"timeout": math.inf}) if call.dialled else self.rules
        reply = Listening(turn, rules, self.recording)
        self.line.greet(reply, begins)
        return reply

    def _say(self, number: int, begins: float) -> Listening | None:
        """Speaks a line. Returns None once the caller has nothing left to say, or the call is over."""
        call = self.call
        if number == len(call.turns):
            return None
        script = call.turns[number]
        speech = self.speech[script.line]
        due = begins + speech.seconds
        turn = Turn(
            call.number, number, False, script.line.text, begins, due, think=script.think, kind=call.kind
        )
        if self.recording:
            self.recording.caller(begins, speech)
        reply = Listening(turn, self.rules, self.recording, script.interrupt_after)
        self.line.say(speech, begins, reply)
        return reply if reply.skipped is None else None

    def _take_leave(self, begins: float) -> None:
        """Cuts in on the last reply, with the longest line so that the agent notices. No answer is due."""
        words = max((self.speech[script.line] for script in self.call.turns), key=lambda audio: audio.seconds)
        self.line.say(words, begins, None)
