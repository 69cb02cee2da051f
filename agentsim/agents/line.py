"""A line joins a caller to whatever answers: speech goes in, and sound and "stop playing" come out.

Everything on it carries its moment, in seconds on the event loop's clock, and that moment may be still to
come. So speech crosses as one timed span, which only a transport cuts into frames, and a prediction spends
no event on the time that sound takes to travel or to play.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from agentsim.audio.clips import Audio
from agentsim.records.turn import Turn
from agentsim.scenarios.calls import Call


class ReplyListener(Protocol):
    """Hears one reply for the caller. It gets `sound` any number of times, and then `stop` or `end`."""

    @property
    def turn(self) -> Turn:
        """Gives the caller's record, to which an agent may attach its own timestamps."""

    def sound(self, chunk: Audio, at: float) -> None:
        """Takes more of the reply, which plays from `at` or after the chunk before, if that is later."""

    def filler(self, chunk: Audio, at: float) -> None:
        """Takes sound such as "One moment", which ends the silence and is not yet the answer."""

    def stop(self, at: float) -> None:
        """The agent heard the caller cut in, and what has not played by `at` never will.

        It may follow `end`, since a reply is sent sooner than it plays.
        """

    def end(self, at: float, error: str | None = None) -> None:
        """The agent has sent the whole reply, or has failed for the cause given."""

    def skip(self, at: float) -> None:
        """There is no turn after all: the agent does not greet, or the call is already over."""


class Line(Protocol):
    """Carries one connected call. No method waits."""

    def greet(self, listener: ReplyListener, at: float) -> None:
        """The caller begins by listening, for the agent to speak first."""

    def say(self, speech: Audio, at: float, listener: ReplyListener | None) -> None:
        """The caller speaks from `at`, perhaps over the last reply. Parting words have no listener."""

    def give_up(self) -> None:
        """The last reply is no use to the caller, whose listener takes no more of it. The call may end."""


class Agent(Protocol):
    def dial(self, call: Call) -> AbstractAsyncContextManager[Line]:
        """Places a call, and hangs up on leaving. `call` is for an agent that has to say its lines."""


class CallFailed(Exception):
    """A dialled call ended before the caller hung up. Calls that fail alike have the same message."""


class NotUnderstood(CallFailed):
    """The agent speaks another protocol, or its audio has another format. No load would change that."""


def across_network(agent: Agent, delay: float) -> Agent:
    """Adds the network's delay, which is the same each way, and is applied here and nowhere else."""
    return _DistantAgent(agent, delay) if delay else agent


@dataclass(frozen=True, slots=True)
class _DistantAgent:
    agent: Agent
    delay: float

    @asynccontextmanager
    async def dial(self, call: Call) -> AsyncIterator[Line]:
        async with self.agent.dial(call) as line:
            yield _DelayedLine(line, self.delay)


@dataclass(frozen=True, slots=True)
class _DelayedLine:
    line: Line
    delay: float

    def greet(self, listener: ReplyListener, at: float) -> None:
        self.line.greet(self._distant(listener), at + self.delay)

    def say(self, speech: Audio, at: float, listener: ReplyListener | None) -> None:
        self.line.say(speech, at + self.delay, listener and self._distant(listener))

    def give_up(self) -> None:
        self.line.give_up()  # no real agent is told, so this has no journey to make

    def _distant(self, listener: ReplyListener) -> ReplyListener:
        listener.turn.network = self.delay
        return _DistantListener(listener, listener.turn, self.delay)


@dataclass(frozen=True, slots=True)
class _DistantListener:
    listener: ReplyListener
    turn: Turn
    delay: float

    def sound(self, chunk: Audio, at: float) -> None:
        self.listener.sound(chunk, at + self.delay)

    def filler(self, chunk: Audio, at: float) -> None:
        self.listener.filler(chunk, at + self.delay)

    def stop(self, at: float) -> None:
        self.listener.stop(at + self.delay)

    def end(self, at: float, error: str | None = None) -> None:
        self.listener.end(at + self.delay, error)

    def skip(self, at: float) -> None:
        self.listener.skip(at + self.delay)
