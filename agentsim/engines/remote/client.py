"""Defines what each kind of server has: its settings, and a client that speaks its protocol."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, Generic, TypeVar

import anyio
import numpy as np
from pydantic import Field, field_validator

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About, Duty, EngineReport, Listener, Request, Transcribe
from agentsim.records.turn import StageName
from agentsim.records.warnings import RunWarning
from agentsim.scenarios.checking import Options, Section
from agentsim.scenarios.endpoints import Address, Headers, Process
from agentsim.scenarios.units import PositiveSeconds
from agentsim.secrets import Public
from agentsim.sockets import ServerFault

_LIVE_FRAME_SECONDS = 0.05
_SHORTEST_SPEECH_SECONDS = 0.1  # OpenAI refuses less


class ServerSettings(Section):
    url: Public[str]
    model: Public[str] | None = None
    slots: int | None = Field(None, ge=1)
    process: Process | None = None
    device: Public[str] | None = None
    warmup_timeout: PositiveSeconds = 60.0
    options: Options = Field(default_factory=dict)
    # These two describe the server to an estimate of it on other hardware. A run does not read them.
    runtime: Public[str] | None = None
    quantisation: Public[str] | None = None

    @field_validator("device")
    @classmethod
    def _known_device(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"cpu|cuda(:\d+)?|mps|coreml", value):
            raise ValueError("use cpu, cuda, cuda:N, mps or coreml")
        return "cuda:0" if value == "cuda" else value


class HttpSettings(ServerSettings):
    api_key_env: Public[str] | None = None
    headers: Headers = Field(default_factory=dict)

    def fields(self, **defaults: Any) -> dict[str, Any]:
        """Gives the fields that every request carries. An option set to null takes its field away."""
        fields = {"model": self.model, **defaults, **self.options}
        return {key: value for key, value in fields.items() if value is not None}

    def language(self, duty: Duty, list_suffix: str = "") -> dict[str, Any]:
        """Gives the field that tells an ASR the language. OpenAI's newer models take a list."""
        if re.match(r"gpt-(live-)?transcribe", self.model or ""):
            return {f"languages{list_suffix}": [duty.base_language]}
        return {"language": duty.base_language}


R = TypeVar("R", bound=Request)
S = TypeVar("S", bound=ServerSettings)
H = TypeVar("H", bound=HttpSettings)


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


class Client(ABC, Generic[R, S]):
    """Serves one kind of request in one protocol, while its engine is open. Its methods raise ServerFault."""

    runs = "server"
    stage: ClassVar[StageName]
    about: ClassVar[About]
    Settings: type[S]
    schemes: ClassVar[tuple[str, ...]]
    example_url: ClassVar[str]
    own_fields: ClassVar[tuple[str, ...]] = ()  # of a request, which `options` may not replace
    key_scheme = "Bearer"
    hears_live = False

    def __init__(self, name: str, settings: S, address: Address, duty: Duty) -> None:
        self._name, self._settings, self.address, self._duty = name, settings, address, duty
        self.versions: dict[str, str] = {}
        self.warnings: list[RunWarning] = []

    @abstractmethod
    async def exchange(self, request: R, delivery: Delivery) -> None:
        """Sends the request and delivers its answer. Cancelled, it closes the connection."""

    async def probe(self) -> None:
        """Learns what the server can do, before the first exchange."""

    def end_call(self, call: int) -> None:
        return

    async def aclose(self) -> None:
        return

    def warn_once(self, warning: RunWarning) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


class HttpClient(Client[R, H]):
    """This kind of server is reached by HTTP or a WebSocket."""

    about = About(packages={"aiohttp": "aiohttp"}, devices=(), licence="the server's")
    schemes: ClassVar[tuple[str, ...]] = ("http", "https")
    example_url = "http://127.0.0.1:8000/v1"

    def __init__(self, name: str, settings: H, address: Address, duty: Duty) -> None:
        from agentsim.web import Http

        super().__init__(name, settings, address, duty)
        self._http = Http(address.headers)
        self.versions = self._http.versions

    async def aclose(self) -> None:
        await self._http.aclose()

    def _url(self, endpoint: str = "") -> str:
        return self.address.url(self.address.path + endpoint)


def from_json(answer: str | bytes) -> Any:
    text = answer if isinstance(answer, str) else answer.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ServerFault(f"the answer is not JSON: {text}") from None


def as_pairs(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Writes fields for a form or a query, in which a list's name is repeated for each item."""
    return [
        (key, item if isinstance(item, str) else json.dumps(item))
        for key, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
    ]


async def send_speech(request: Transcribe, rate: int, send: Callable[[bytes], Awaitable[None]]) -> None:
    """Sends speech as 16-bit frames. Live, each goes once spoken, and quiet follows the last."""
    import soxr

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
