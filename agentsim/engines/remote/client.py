"""Defines what each protocol's client must do, and the replica that runs it in a task for each request."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import anyio
import numpy as np
import soxr
from anyio.abc import TaskGroup

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Cancel, EngineReport, Listener, Request, Speak, Transcribe
from agentsim.records.warnings import RunWarning, warn
from agentsim.scenarios.endpoints import Address
from agentsim.secrets import hide_in_error
from agentsim.sockets import connection_failure
from agentsim.text_length import has_words

R = TypeVar("R", bound=Request)

_LONGEST_ERROR = 300
_LIVE_FRAME_SECONDS = 0.05
_SHORTEST_SPEECH_SECONDS = 0.1  # OpenAI refuses less


class ServerFault(Exception):
    """A request failed. The message is its cause, and may still hold secrets."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.refused = False  # nothing listens at its address

    @classmethod
    def of_connection(cls, error: OSError) -> "ServerFault":
        fault = cls(connection_failure(error))
        fault.refused = error.errno in (errno.ECONNREFUSED, errno.ENOENT)
        return fault

    def one_line(self) -> str:
        """Gives a short printable line. Secrets go before it is cut, or half of one might stay."""
        words = "".join(c if c.isprintable() else " " for c in hide_in_error(str(self))).split()
        line = " ".join(words)
        return line if len(line) <= _LONGEST_ERROR else line[:_LONGEST_ERROR] + "…"


class Delivery:
    """Passes an answer to its listener, if it has one. It drops empty chunks, and any after the end."""

    def __init__(self, listener: Listener | None = None) -> None:
        self._listener = listener
        self.tokens = self.prompt_tokens = 0

    def text(self, text: str) -> None:
        if text and self._listener:
            self._listener.chunk(text)

    def audio(self, audio: Audio) -> None:
        if audio.seconds and self._listener:
            self._listener.chunk(audio)

    def end(self, error: str | None = None) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.end(EngineReport(error, tokens=self.tokens, prompt_tokens=self.prompt_tokens))


class Client(ABC, Generic[R]):
    """Serves one kind of request in one protocol. Its methods raise ServerFault."""

    hears_live = False

    def __init__(self, address: Address, versions: dict[str, str]) -> None:
        self.address, self.versions = address, versions
        self.warnings: list[RunWarning] = []

    @abstractmethod
    async def exchange(self, request: R, delivery: Delivery) -> None:
        """Sends the request and delivers its answer. Cancelled, it closes the connection."""

    async def warm_up(self, request: R, delivery: Delivery) -> None:
        """Shows that the server works, and learns what it can do."""
        await self.exchange(request, delivery)

    def end_call(self, call: int) -> None:
        return

    def warn_once(self, warning: RunWarning) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


class ServerReplica:
    def __init__(self, client: Client[Any], tasks: TaskGroup) -> None:
        self._client, self._tasks = client, tasks
        self.end_call = client.end_call

    def submit(self, request: Request, listener: Listener) -> Cancel:
        scope = anyio.CancelScope()
        self._tasks.start_soon(self._run, request, Delivery(listener), scope, name="request")
        return scope.cancel

    async def _run(self, request: Request, delivery: Delivery, scope: anyio.CancelScope) -> None:
        # Servers variously reject or crash on text with no letter or digit.
        error, wordless = None, isinstance(request, Speak) and not has_words(request.text)
        try:
            with scope:
                if not scope.cancel_called and not wordless:
                    error = await self._exchange(request, delivery)
        except anyio.get_cancelled_exc_class():
            error = "the run ended first"
            raise
        finally:
            delivery.end(error)

    async def _exchange(self, request: Request, delivery: Delivery) -> str | None:
        """Returns the cause of a failure."""
        try:
            await self._client.exchange(request, delivery)
        except ServerFault as fault:
            if fault.refused:  # the run goes on: it may be restarted, and callers would hear just this
                self._client.warn_once(warn("server_lost", address=self._client.address))
            if isinstance(request, Transcribe) and request.live:
                await anyio.sleep_until(request.live[1])  # a request cannot end before it is timed from
            return fault.one_line()
        return None


async def send_speech(request: Transcribe, rate: int, send: Callable[[bytes], Awaitable[None]]) -> None:
    """Sends speech as 16-bit frames. Live, each goes once spoken, and quiet follows the last."""
    samples = request.audio.samples
    assert samples is not None
    if rate != request.audio.rate:
        samples = soxr.resample(samples, request.audio.rate, rate)
    begins, cut_off = request.live or (0.0, 0.0)
    length = round(max(cut_off - begins, _SHORTEST_SPEECH_SECONDS) * rate)
    samples = np.pad(samples, (0, max(0, length - samples.size)))
    step = round(_LIVE_FRAME_SECONDS * rate) if request.live else rate
    for start in range(0, samples.size, step):
        if request.live:
            await anyio.sleep_until(min(cut_off, begins + (start + step) / rate))
        await send(samples[start : start + step].tobytes())
