"""Opens a server as an engine: checks its entry, warms it up, and runs each request in a task of its own."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

import anyio
import numpy as np
from anyio.abc import TaskGroup

from agentsim.audio.clips import CALLER_RATE, Audio, Samples, is_static
from agentsim.engines.interface import Cancel, Duty, Engine, EngineSpec, Listener, Request, Speak, Transcribe
from agentsim.engines.libraries import require_libraries
from agentsim.engines.remote.client import Client, Delivery, HttpSettings, ServerSettings
from agentsim.engines.remote.processes import find_server, is_this_machine
from agentsim.errors import CannotRun
from agentsim.records.facts import EngineFacts
from agentsim.records.warnings import warn
from agentsim.scenarios.endpoints import Address, read_headers, read_secret
from agentsim.scenarios.entry import EngineEntry
from agentsim.secrets import hide_in_error
from agentsim.sockets import ServerFault, allow_many_sockets
from agentsim.text_length import has_words, longest_speech
from agentsim.waiting import background_tasks

_WARM_UP_TEXT = "Hello, 1, 2, 3."  # digits can be spoken in any language
_LONGEST_ERROR = 300


class ServerSpec(EngineSpec):
    runs = "server"

    def __init__(self, entry: EngineEntry, kind: type[Client[Any, Any]]) -> None:
        self.name, self.stage, self.entry, self._kind = entry.name, kind.stage, entry, kind
        self.settings: ServerSettings = entry.check(kind.Settings)
        self.address = self._checked_address()
        for key in ("process", "device"):
            if getattr(self.settings, key) is not None and not is_this_machine(self.address):
                raise entry.origin.at(key).error(
                    f"{self.address} is not on this machine, so it cannot be sampled; remove `{key}`"
                )
        for key in kind.own_fields:
            if key in self.settings.options:
                raise entry.origin.at("options", key).error("agentsim sets this field itself; remove it")

    def prepare(self, duty: Duty) -> None:
        """Keys are read only now, so that a prediction of this engine needs none."""
        require_libraries(self.name, self._kind.about)
        if isinstance(self.settings, HttpSettings):
            origin, headers = self.entry.origin, self.address.headers
            if (variable := self.settings.api_key_env) is not None:
                key = read_secret(variable, origin.at("api_key_env"))
                headers["Authorization"] = f"{self._kind.key_scheme} {key}"
            given = read_headers(self.settings.headers, origin.at("headers"))
            headers |= {name.title(): value for name, value in given.items()}

    @asynccontextmanager
    async def open(self, duty: Duty) -> AsyncIterator[Engine]:
        allow_many_sockets()
        async with aclosing(self._kind(self.name, self.settings, self.address, duty)) as client:
            await self._warm_up(client)
            facts = EngineFacts(
                self.name,
                self.stage,
                self.entry.kind,
                model=self.settings.model or getattr(self.settings, "voice", None),
                device=self.settings.device,
                slots=self.settings.slots,
                server=True,
                versions={key: hide_in_error(value) for key, value in client.versions.items()},
            )
            async with background_tasks() as tasks:
                replica = _ServerReplica(client, tasks)
                yield Engine(facts, [replica], self._pids(), client.warnings, client.hears_live)

    async def _warm_up(self, client: Client[Any, Any]) -> None:
        """Finds out before the run whether the server works. Raises CannotRun, with what to do."""
        try:
            with anyio.move_on_after(patience := self.settings.warmup_timeout):
                await client.probe()
                if self.stage == "asr":
                    hum = 0.1 * np.sin(2 * np.pi * 220 * np.arange(CALLER_RATE) / CALLER_RATE)
                    await client.exchange(Transcribe(0, Audio.of(hum, CALLER_RATE)), Delivery())
                elif self.stage == "tts":
                    await client.exchange(Speak(0, _WARM_UP_TEXT), heard := _SpeechCheck())
                    heard.finish()
                return
            problem = f"no answer in {patience:g} s. If it is still loading, raise `warmup_timeout`"
        except ServerFault as fault:
            problem = f"{_one_line(fault).rstrip('.')}. {_advice(fault)}"
        raise CannotRun(f"{self.name}: the server at {self.address} failed its warm-up request: {problem}.")

    def _checked_address(self) -> Address:
        origin, kind = self.entry.origin.at("url"), self._kind
        try:
            address = Address(self.settings.url)
        except ValueError as error:
            raise origin.error(f"{error}; write it like {kind.example_url}") from None
        needed = {"unix": address.path, "tcp": address.host and address.port}
        if address.scheme not in kind.schemes or not needed.get(address.scheme, address.host):
            raise origin.error(f"is not an address of this kind of server; write it like {kind.example_url}")
        return address

    def _pids(self) -> Callable[[], Sequence[int]]:
        if self.settings.process is None:
            return tuple
        # Looked up once, after the warm-up has made the server start its workers: it reads every process.
        processes = find_server(self.settings.process, self.address.port)
        if not processes:
            raise CannotRun(
                f"{self.name}: the server at {self.address} answers, but there is no process "
                f"{self.settings.process!r} here; give `process` the id or name that `ps` shows."
            )
        return lambda: [process.pid for process in processes if process.is_running()]


class _ServerReplica:
    def __init__(self, client: Client[Any, Any], tasks: TaskGroup) -> None:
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
            return _one_line(fault)
        return None


class _SpeechCheck(Delivery):
    """Listens to a TTS server's first answer, since any bytes at all can be played as samples."""

    def __init__(self) -> None:
        super().__init__()
        self._seconds = 0.0
        self._samples: list[Samples] = []

    def audio(self, audio: Audio) -> None:
        assert audio.samples is not None
        self._samples.append(audio.samples)
        self._seconds += audio.seconds
        if self._seconds > 10 * longest_speech(_WARM_UP_TEXT):
            raise ServerFault("the audio of a few words does not end")

    def finish(self) -> None:
        if not self._seconds:
            raise ServerFault("the server sent no audio")
        if is_static(np.concatenate(self._samples)):
            raise ServerFault("the audio is noise: it is compressed, or is not 16-bit and little-endian")


def _one_line(fault: ServerFault) -> str:
    """Gives a short printable line. Secrets go before it is cut, or half of one might stay."""
    line = " ".join("".join(c if c.isprintable() else " " for c in hide_in_error(str(fault))).split())
    return line if len(line) <= _LONGEST_ERROR else line[:_LONGEST_ERROR] + "…"


def _advice(fault: ServerFault) -> str:
    status = fault.status
    if status in (401, 403):
        return "Name a variable that holds a valid key in `api_key_env` or `headers`"
    if status in (404, 405):
        return "Check `model`, and that `url` has the server's prefix, usually /v1"
    if fault.refused or (status or 0) >= 500:
        return "Check that it is running and ready, and that the engine's settings match it"
    return "Check the engine's settings against what the server offers"
