"""The network between caller and agent has the same delay each way, applied here and nowhere else."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from agentsim.agents.line import Agent, Line, ReplyListener
from agentsim.audio.clips import Audio
from agentsim.records.turn import Turn
from agentsim.scenarios.calls import Call


def across_network(agent: Agent, delay: float) -> Agent:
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
