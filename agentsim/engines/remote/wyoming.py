"""Uses a server that speaks Home Assistant's Wyoming protocol. Each request has its own connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, ClassVar

from agentsim.engines.interface import About, Speak, Transcribe
from agentsim.engines.remote.client import Client, Delivery, R, S, ServerSettings, send_speech
from agentsim.engines.remote.speech_stream import PcmStream
from agentsim.languages import base_language, for_language, language_tag
from agentsim.secrets import Public
from agentsim.sockets import ServerFault

_LONGEST_LINE = 16 << 20  # older servers list all their voices in one


class WyomingAsrSettings(ServerSettings):
    stream: bool = False


class WyomingTtsSettings(ServerSettings):
    voice: Public[str] | None = None
    speaker: Public[str] | None = None


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from wyoming import event

        self._reader, self._writer, self._events = reader, writer, event

    async def send(self, name: str, data: dict[str, Any], payload: bytes | None = None) -> None:
        await self._events.async_write_event(self._events.Event(name, data, payload), self._writer)

    async def receive(self, *names: str) -> Any:
        """Gives the next event of one of these types. The protocol has clients pass over the others."""
        while event := await self._events.async_read_event(self._reader):
            if event.type == "error":
                code = event.data.get("code") or "error"
                raise ServerFault(f"the server reported: {code}: {event.data['text']}")
            if event.type in names:
                return event
        if self._reader.at_eof():
            raise EOFError
        raise ServerFault("the answer is not Wyoming")


class _WyomingClient(Client[R, S]):
    about = About(packages={"wyoming": "wyoming"}, extra="wyoming", devices=(), licence="the server's")
    schemes: ClassVar[tuple[str, ...]] = ("tcp", "unix")

    async def probe(self) -> None:
        # A server ignores a request of the wrong kind rather than refusing it, so ask what it serves.
        async with self._connection() as connection:
            await connection.send("describe", {})
            programs = (await connection.receive("info")).data.get(self.stage)
            if not programs:
                raise ServerFault(f"the server does not offer {self.stage.upper()}")
            versions = {program["name"]: program.get("version") for program in programs}
            self.versions |= {str(name): str(version) for name, version in versions.items() if version}
            self._set_up([model for program in programs for model in program.get("models") or ()])

    def _set_up(self, models: list[dict[str, Any]]) -> None:
        """Settles how to ask, given the models that the server lists, which only an ASR server does."""

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[_Connection]:
        address = self.address
        try:
            reader, writer = await (
                asyncio.open_unix_connection(address.path, limit=_LONGEST_LINE)
                if address.scheme == "unix"
                else asyncio.open_connection(address.host, address.port, limit=_LONGEST_LINE)
            )
            try:
                yield _Connection(reader, writer)
            finally:
                writer.transport.abort()  # `close` would first wait to send the rest of a cancelled request
        except OSError as error:
            raise ServerFault.of_connection(error) from None
        except EOFError:
            raise ServerFault("the server closed the connection before the end of its answer") from None
        except (LookupError, TypeError, AttributeError):
            raise ServerFault("the answer is not Wyoming") from None


class WyomingAsr(_WyomingClient[Transcribe, WyomingAsrSettings]):
    stage = "asr"
    Settings = WyomingAsrSettings
    example_url = "tcp://127.0.0.1:10300"

    def _set_up(self, models: list[dict[str, Any]]) -> None:
        settings = self._settings
        self.hears_live = settings.stream
        self._fields = _given(name=settings.model, language=self._duty.language) | settings.options
        names = [str(model["name"]) for model in models]
        if names and self._fields.get("name", names[0]) not in names:
            raise ServerFault(f"the server has no model {self._fields['name']}, only {', '.join(names)}")
        # Whisper's server knows pt and fails on pt-BR, and others know only the whole tag.
        if wanted := str(self._fields.get("language") or ""):
            known = {language_tag(tag): tag for model in models for tag in model.get("languages") or ()}
            base = base_language(wanted)
            regions = (tag for tag in known.values() if base_language(tag) == base)
            self._fields["language"] = for_language(known, wanted) or next(regions, base)

    async def exchange(self, request: Transcribe, delivery: Delivery) -> None:
        encoding = {"rate": request.audio.rate, "width": 2, "channels": 1}
        async with self._connection() as connection:
            await connection.send("transcribe", self._fields)
            await connection.send("audio-start", encoding)
            await send_speech(request, request.audio.rate, partial(connection.send, "audio-chunk", encoding))
            await connection.send("audio-stop", {})
            transcript = (await connection.receive("transcript")).data["text"].strip()
        delivery.text(transcript)


class WyomingTts(_WyomingClient[Speak, WyomingTtsSettings]):
    stage = "tts"
    Settings = WyomingTtsSettings
    example_url = "tcp://127.0.0.1:10200"
    own_fields = ("text",)

    async def exchange(self, request: Speak, delivery: Delivery) -> None:
        settings = self._settings
        voice = _given(name=settings.voice or settings.model, speaker=settings.speaker)
        async with self._connection() as connection:
            await connection.send(
                "synthesize", _given(voice=voice) | settings.options | {"text": request.text}
            )
            pcm = None
            # Every chunk states its own encoding, and a start does not always come.
            while (event := await connection.receive("audio-chunk", "audio-stop")).type == "audio-chunk":
                stated = PcmStream(event.data["rate"], event.data["width"], event.data["channels"])
                if pcm is None or pcm != stated:
                    pcm = stated
                delivery.audio(pcm.feed(event.payload or b""))
            if pcm:
                pcm.close()


def _given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
