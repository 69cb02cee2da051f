"""One dialled call's audio, whatever the transport: frames go out on time, and replies are listened for."""

import math
from typing import Any, Protocol

import anyio
import numpy as np
import soxr

from agentsim.agents.line import CallFailed
from agentsim.agents.playout import Playout
from agentsim.agents.replies import ReplyEvents, ReplyFinder
from agentsim.agents.transports.interface import FRAME_SECONDS, AnsweredCall, Connect, Destination
from agentsim.audio.clips import Audio
from agentsim.waiting import at, background_tasks, clock

PHASES = 5  # calls take turns within a frame's time, so that none waits for all the others

_LISTEN_EVERY = 0.1  # a chunk keeps its own time, so this only delays the news


class HandsetEvents(ReplyEvents, Protocol):
    def played(self, audio: Audio, at: float) -> None:
        """Takes all that the agent sent, for a call that is recorded."""

    def lost(self, failure: CallFailed, answered: bool) -> None:
        """Takes the last event of a call that the caller did not end."""


def frame_phase(call: int) -> float:
    """Gives the time at which a call's frames end, modulo the length of a frame."""
    return call % PHASES * FRAME_SECONDS / PHASES


class Handset:
    def __init__(
        self, call: int, events: HandsetEvents, playout: Playout, *, greets: bool, recorded: bool
    ) -> None:
        self._events, self._playout, self._greets, self._recorded = events, playout, greets, recorded
        self._now, self._phase = clock(), frame_phase(call)
        self._rate = 0
        self._finder: ReplyFinder | None = None  # once the call is answered
        self._frames = np.zeros((0, 0), np.int16)  # of the caller's latest line
        self._first_frame = 0  # its place among all frames

    def say(self, reply: int | None, speech: Audio, starts: float) -> None:
        """Queues the caller's speech, which must end as a frame does."""
        assert self._finder
        due, size = starts + speech.seconds, round(self._rate * FRAME_SECONDS)
        samples = soxr.resample(speech.samples, speech.rate, self._rate)
        self._frames = np.pad(samples, (-samples.size % size, 0)).reshape(-1, size)
        self._first_frame = round((due - self._phase) / FRAME_SECONDS) - len(self._frames) + 1
        self._finder.expect(reply, starts, due)

    async def run(self, connect: Connect, destination: Destination) -> None:
        """Holds the call until it is lost. Cancelling it hangs up."""
        settings = destination.settings
        failure = CallFailed(f"the call was not answered in {settings.answer_timeout:g} s")
        try:
            with anyio.move_on_after(settings.answer_timeout) as ringing:
                async with connect(destination, self._playout) as connection:
                    ringing.deadline, self._rate = math.inf, connection.rate
                    greeting_by = self._now() + settings.greeting_wait
                    self._finder = ReplyFinder(
                        self._events, settings.reply_ends_after, greeting_by, self._greets
                    )
                    failure = await self._talk(connection, self._finder)
        except* CallFailed as group:
            cause: Any = group
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            failure = cause
        self._events.lost(failure, self._finder is not None)

    async def _talk(self, connection: AnsweredCall, finder: ReplyFinder) -> CallFailed:
        async with background_tasks() as listening:
            listening.start_soon(self._keep_listening, finder)
            async with background_tasks() as sending:
                sending.start_soon(self._keep_sending, connection)
                await connection.receive()
            await at(max(self._now(), self._playout.ends))  # an agent may say goodbye and hang up at once
        self._listen(finder)
        finder.finish()
        return CallFailed("the agent hung up")

    async def _keep_sending(self, connection: AnsweredCall) -> None:
        """Sends each frame when its last sample has been spoken, and any that are late at once."""
        silence = np.zeros(round(self._rate * FRAME_SECONDS), np.int16)
        frame = math.ceil((self._now() - self._phase) / FRAME_SECONDS)
        while True:
            frame += 1
            if (due := self._phase + frame * FRAME_SECONDS) > self._now():
                await at(due)
            index = frame - self._first_frame
            await connection.send(self._frames[index] if 0 <= index < len(self._frames) else silence)

    async def _keep_listening(self, finder: ReplyFinder) -> None:
        while True:
            await at(self._now() + _LISTEN_EVERY)
            self._listen(finder)

    def _listen(self, finder: ReplyFinder) -> None:
        finder.note_clearing(self._playout.cleared)
        for starts, audio in self._playout.take_played():
            if self._recorded:
                self._events.played(audio, starts)
            finder.hear(audio, starts)
        finder.settle(self._now(), self._playout.more_is_coming)
