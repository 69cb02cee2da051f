"""A dialler holds a handset for each of many calls, which sends its frames on time and listens for replies.

It runs in a process of its own, where the terminal, the files and the statistics cannot delay a frame.
"""

import asyncio
import gc
import math
import pickle
import socket
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cache
from typing import Any

import anyio
import numpy as np
import soxr
from anyio.abc import TaskGroup

from agentsim.agents.dialled import PHASES, DialledLine, Opening, frame_phase
from agentsim.agents.line import CallFailed
from agentsim.agents.playout import Playout
from agentsim.agents.replies import ReplyFinder
from agentsim.agents.transports.interface import FRAME_SECONDS, AnsweredCall, Connect, Destination, transport
from agentsim.audio.clips import KEY_SECONDS, Audio, KeyPresses, encode
from agentsim.audio.voice_activity import VoiceDetector
from agentsim.sockets import ServerFault, allow_many_sockets
from agentsim.waiting import at, background_tasks, clock

_LISTEN_EVERY = 0.2  # a chunk keeps its own time, so this only delays the news
_BEAT = FRAME_SECONDS / PHASES
_ON_TIME = 0.002  # asyncio's timers are late by up to half of this
_AFTER_A_STALL = 0.04  # while its backlog clears
_MOST_EXCUSED = 0.15  # less than the quiet between any two replies, which must not be joined
_BEATS_A_REPORT = 50


class Handset:
    def __init__(
        self, call: int, line: DialledLine, playout: Playout, *, opening: Opening, recorded: bool
    ) -> None:
        self._line, self._playout, self._opening, self._recorded = line, playout, opening, recorded
        self._now, self._phase = clock(), frame_phase(call)
        self._rate = 0
        self._finder: ReplyFinder | None = None  # once the call is answered
        self._frames = np.zeros((0, 0), np.int16)  # of the caller's latest line
        self._first_frame = 0  # its place among all frames
        self._keys: dict[int, str] = {}  # by the frame of that line with which each is let go

    def say(self, reply: int | None, speech: Audio, starts: float) -> None:
        """Queues the caller's speech, which must end as a frame does."""
        assert self._finder
        due, size = starts + speech.seconds, round(self._rate * FRAME_SECONDS)
        samples = soxr.resample(speech.samples, speech.rate, self._rate)
        self._frames = np.pad(samples, (-samples.size % size, 0)).reshape(-1, size)
        self._first_frame = round((due - self._phase) / FRAME_SECONDS) - len(self._frames) + 1
        keys = speech.keys if isinstance(speech, KeyPresses) else ""
        self._keys = {round(n * KEY_SECONDS / FRAME_SECONDS) - 1: key for n, key in enumerate(keys, 1)}
        self._finder.expect(reply, starts, due)

    async def run(self, connect: Connect, destination: Destination) -> None:
        """Holds the call until it is lost. Cancelling it hangs up."""
        settings = destination.settings
        failure = CallFailed(f"the call was not answered in {settings.answer_timeout:g} s")
        try:
            with anyio.move_on_after(settings.answer_timeout) as ringing:
                self._playout.note = cache(self._line.note)
                self._playout.hold = lambda seconds: setattr(ringing, "deadline", ringing.deadline + seconds)
                async with connect(destination, self._playout) as connection:
                    ringing.deadline, self._rate = math.inf, connection.rate
                    self._line.connected(self._now())
                    self._finder = ReplyFinder(self._line, settings, self._now(), self._opening)
                    failure = await self._talk(connection, self._finder)
        except* (CallFailed, ServerFault) as group:  # a transport cannot reword one that is in a group
            cause: Any = group
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            failure = cause
        self._line.lost(failure, self._finder is not None)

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
            if key := self._keys.get(index):
                await connection.press(key)
            await connection.send(self._frames[index] if 0 <= index < len(self._frames) else silence)

    async def _keep_listening(self, finder: ReplyFinder) -> None:
        while True:
            await at(self._now() + _LISTEN_EVERY)
            self._listen(finder)

    def _listen(self, finder: ReplyFinder) -> None:
        finder.note_clearing(self._playout.cleared)
        finder.note_sounds(self._playout.background)
        self._playout.background.clear()
        for starts, audio in self._playout.take_played():
            if self._recorded:
                self._line.played(audio, starts)
            finder.hear(audio, starts)
        finder.settle(self._now(), self._playout.more_is_coming)


class Dialler:
    def __init__(
        self,
        connect: Connect,
        destination: Destination,
        calls: TaskGroup,
        line_of: Callable[[int], DialledLine],
    ) -> None:
        self._connect, self._destination = connect, destination
        self._calls, self._line_of = calls, line_of
        self._handsets: dict[int, tuple[Handset, anyio.CancelScope]] = {}
        self._now = clock()
        self._next_beat = self._now()
        self._late = Counter[float]()  # how many beats, or frames that a library held, were how late
        self._stall = (-math.inf, -math.inf)  # when the latest began and ended

    def dial(self, call: int, opening: Opening, recorded: bool) -> None:
        async def run() -> None:
            with scope:
                await handset.run(self._connect, self._destination)

        playout = Playout(self._lateness)
        playout.sent_late = lambda seconds: self._late.update([round(seconds, 4)])
        handset = Handset(call, self._line_of(call), playout, opening=opening, recorded=recorded)
        self._handsets[call] = handset, (scope := anyio.CancelScope())
        self._calls.start_soon(run)

    def say(self, call: int, reply: int | None, speech: Audio, starts: float) -> None:
        self._handsets[call][0].say(reply, speech, starts)

    def hang_up(self, call: int) -> None:
        self._handsets.pop(call)[1].cancel()

    async def keep_time(self, report: Callable[[Counter[float]], None]) -> None:
        """Reports how many beats were how late, as the frames that were due with them were."""
        self._next_beat = self._now() // _BEAT * _BEAT
        while True:
            for _ in range(_BEATS_A_REPORT):
                self._next_beat += _BEAT
                if self._next_beat > self._now():
                    await at(self._next_beat)
                    self._note_any_stall()
                self._late[round(self._now() - self._next_beat, 4)] += bool(self._handsets)
            report(+self._late)
            self._late.clear()

    def _lateness(self) -> float:
        """Bounds how long a stall of ours held up a chunk, or the frame that the agent sent it for."""
        self._note_any_stall()
        (began, ended), now = self._stall, self._now()
        return min(now - began, _MOST_EXCUSED) if now < ended + _AFTER_A_STALL else 0.0

    def _note_any_stall(self) -> None:
        (began, ended), now = self._stall, self._now()
        if now > self._next_beat + _ON_TIME:
            self._stall = (began if now < ended + _AFTER_A_STALL else self._next_beat - _BEAT), now


class DiallerLink:
    """Carries method calls between agentsim and a dialler, which share a clock and an interpreter."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    def proxy(self, target: int | None = None) -> Any:
        """Makes an object whose methods are called on `target` at the other end, and return nothing."""
        return _Proxy(self, target)

    def post(self, target: int | None, method: str, *arguments: Any) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps((target, method, arguments))
            self._writer.write(len(data).to_bytes(4) + data)

    async def calls(self) -> AsyncIterator[tuple[int | None, str, tuple[Any, ...]]]:
        """Yields the other end's method calls, until it has gone."""
        try:
            while True:
                length = int.from_bytes(await self._reader.readexactly(4))
                yield pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            return

    def close(self) -> None:
        """Closes the socket so that the other end knows at once, though the loop may not turn again."""
        with suppress(OSError):
            self._writer.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
        self._writer.transport.abort()


class _Proxy:
    def __init__(self, link: DiallerLink, target: int | None) -> None:
        self._link, self._target = link, target

    def __getattr__(self, method: str) -> Callable[..., None]:
        return lambda *arguments: self._link.post(self._target, method, *arguments)


async def _serve(descriptor: int) -> None:
    """Runs a dialler until agentsim goes, for whatever reason, and then hangs up every call."""
    link = DiallerLink(*await asyncio.open_connection(sock=socket.socket(fileno=descriptor)))
    orders = link.calls()
    if not (first := await anext(orders, None)):
        return
    (destination,) = first[2]
    async with anyio.create_task_group() as calls:
        dialler = Dialler(transport(destination.settings.kind), destination, calls, link.proxy)
        encode(np.zeros(1, np.int16), "ULAW")  # makes its tables before any call waits for them
        VoiceDetector()  # and loads its library
        gc.freeze()  # a full collection would walk every module, and hold up the frames
        calls.start_soon(dialler.keep_time, link.proxy().ran_late)
        async for _, method, arguments in orders:
            getattr(dialler, method)(*arguments)
        calls.cancel_scope.cancel()


if __name__ == "__main__":
    allow_many_sockets()
    anyio.run(_serve, int(sys.argv[1]))
