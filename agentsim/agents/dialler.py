"""A dialler holds the handsets of many calls. It runs in a process of its own, where nothing else can
delay a frame: not the terminal, the files or the statistics.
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
from typing import Any

import anyio
import numpy as np
from anyio.abc import TaskGroup

from agentsim.agents.handset import PHASES, Handset, HandsetEvents
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import FRAME_SECONDS, Connect, Destination, transport
from agentsim.audio.clips import Audio, encode
from agentsim.sockets import allow_many_sockets
from agentsim.waiting import at, clock

_BEAT = FRAME_SECONDS / PHASES
_ON_TIME = 0.002  # asyncio's timers are late by up to half of this
_AFTER_A_STALL = 0.04  # while its backlog clears
_MOST_EXCUSED = 0.15  # less than the quiet between any two replies, which must not be joined
_BEATS_A_REPORT = 50


class Dialler:
    def __init__(
        self,
        connect: Connect,
        destination: Destination,
        calls: TaskGroup,
        events_of: Callable[[int], HandsetEvents],
    ) -> None:
        self._connect, self._destination = connect, destination
        self._calls, self._events_of = calls, events_of
        self._handsets: dict[int, tuple[Handset, anyio.CancelScope]] = {}
        self._now = clock()
        self._next_beat = self._now()
        self._stall = (-math.inf, -math.inf)  # when the latest began and ended

    def dial(self, call: int, greets: bool, recorded: bool) -> None:
        async def run() -> None:
            with scope:
                await handset.run(self._connect, self._destination)

        handset = Handset(
            call, self._events_of(call), Playout(self._lateness), greets=greets, recorded=recorded
        )
        self._handsets[call] = handset, (scope := anyio.CancelScope())
        self._calls.start_soon(run)

    def say(self, call: int, reply: int | None, speech: Audio, starts: float) -> None:
        self._handsets[call][0].say(reply, speech, starts)

    def hang_up(self, call: int) -> None:
        self._handsets.pop(call)[1].cancel()

    async def keep_time(self, report: Callable[[Counter[float]], None]) -> None:
        """Reports how many beats were how late, as the frames that were due with them were."""
        late = Counter[float]()
        self._next_beat = self._now() // _BEAT * _BEAT
        while True:
            for _ in range(_BEATS_A_REPORT):
                self._next_beat += _BEAT
                if self._next_beat > self._now():
                    await at(self._next_beat)
                    self._note_any_stall()
                late[round(self._now() - self._next_beat, 4)] += bool(self._handsets)
            report(+late)
            late.clear()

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
    """Method calls between agentsim and one of its diallers, which share a clock and an interpreter."""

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
        gc.freeze()  # a full collection would walk every module, and hold up the frames
        calls.start_soon(dialler.keep_time, link.proxy().ran_late)
        async for _, method, arguments in orders:
            getattr(dialler, method)(*arguments)
        calls.cancel_scope.cancel()


if __name__ == "__main__":
    allow_many_sockets()
    anyio.run(_serve, int(sys.argv[1]))
