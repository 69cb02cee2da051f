"""Sends the caller's speech to an ASR as it is spoken, in OpenAI's Realtime protocol or Deepgram's.

Each of the caller's turns has a socket of its own. It opens as they begin, so speech hides the handshake.
The scenario's endpointing decides when the turn is over, and the server is then told to finish.
"""

import asyncio
import base64
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from agentsim.audio.clips import CALLER_RATE
from agentsim.engines.interface import Transcribe
from agentsim.engines.remote.client import (
    Delivery,
    HttpClient,
    HttpSettings,
    as_pairs,
    from_json,
    send_speech,
)
from agentsim.sockets import ServerFault, error_message
from agentsim.waiting import background_tasks

if TYPE_CHECKING:
    from agentsim.web import Socket

_OPENAI_RATE = 24_000  # the only one that it takes
_COMMIT = {"type": "input_audio_buffer.commit"}


class _StreamingAsr(HttpClient[Transcribe, HttpSettings]):
    stage = "asr"
    Settings = HttpSettings
    schemes: ClassVar[tuple[str, ...]] = ("ws", "wss")
    hears_live = True

    @abstractmethod
    def _query(self) -> dict[str, Any]: ...

    @abstractmethod
    async def _transcribe(self, socket: "Socket", request: Transcribe) -> str | None:
        """Returns the transcript, or None if the server hangs up before it is whole."""

    async def exchange(self, request: Transcribe, delivery: Delivery) -> None:
        async with self._http.websocket(self._url(), as_pairs(self._query())) as socket:
            try:
                transcript = await self._transcribe(socket, request)
            except (LookupError, TypeError, AttributeError):
                raise ServerFault("the answer is not in this kind of engine's protocol") from None
            if transcript is None:
                raise ServerFault("the server closed the stream before the transcript")
            delivery.text(transcript.strip())
            delivery.end()  # now, and not when the socket has been closed


class RealtimeAsr(_StreamingAsr):
    example_url = "ws://127.0.0.1:8000/v1/realtime"

    def _query(self) -> dict[str, Any]:
        return {"intent": "transcription"}

    async def _transcribe(self, socket: "Socket", request: Transcribe) -> str | None:
        if (created := await anext(events := _events(socket), None)) is None:
            return None
        rate, commit = await self._begin(socket, created)
        parts: dict[str, str | None] = {}  # several, from a server that insists on its own endpointing
        async with _sending(socket, request, rate, _append, commit) as all_sent:
            async for event in events:
                match event["type"]:
                    case "transcription.done":
                        return str(event["text"]) if all_sent.is_set() else None
                    case "input_audio_buffer.committed":
                        parts.setdefault(event.get("item_id"), None)
                    case "conversation.item.input_audio_transcription.completed":
                        parts[event.get("item_id")] = event["transcript"].strip()
                        if all_sent.is_set() and None not in parts.values():
                            return " ".join(filter(None, parts.values()))
        return None

    async def _begin(self, socket: "Socket", created: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        """Returns the audio's rate and the event that ends it, in vLLM's dialect, OpenAI's or its beta."""
        fields = self._settings.fields(**self._settings.language(self._duty))
        if "session" not in created:
            if "model" not in fields:
                raise ServerFault("vLLM needs the name of its model; give it as `model`")
            await socket.send({**fields, "type": "session.update"})
            await socket.send({**_COMMIT, "final": False})  # which starts it listening
            return CALLER_RATE, {**_COMMIT, "final": True}
        if (kind := created["session"].get("type")) in ("transcription", "realtime"):
            heard = {"format": {"type": "audio/pcm", "rate": _OPENAI_RATE}, "transcription": fields}
            audio = {"input": heard | {"turn_detection": None}}
            await socket.send({"type": "session.update", "session": {"type": kind, "audio": audio}})
        else:
            session = {"input_audio_transcription": fields, "turn_detection": None}
            await socket.send({"type": created["type"].replace(".created", ".update"), "session": session})
        return _OPENAI_RATE, _COMMIT


class DeepgramAsr(_StreamingAsr):
    example_url = "ws://127.0.0.1:8080/v1/listen"
    own_fields = ("encoding", "sample_rate", "channels")
    key_scheme = "Token"

    def _query(self) -> dict[str, Any]:
        audio = {"encoding": "linear16", "sample_rate": CALLER_RATE, "channels": 1}
        return self._settings.fields(language=self._duty.language.replace("_", "-"), **audio)

    async def _transcribe(self, socket: "Socket", request: Transcribe) -> str | None:
        # Finalize is what agents send, but with little audio left it has no answer. CloseStream always has.
        last, parts = ({"type": "Finalize"}, {"type": "CloseStream"}), []
        async with _sending(socket, request, CALLER_RATE, bytes, *last) as all_sent:
            async for event in _events(socket):
                if event.get("is_final"):
                    parts.append(event["channel"]["alternatives"][0]["transcript"])
                if all_sent.is_set() and (event.get("from_finalize") or event.get("type") == "Metadata"):
                    break
        return " ".join(filter(None, parts)) if all_sent.is_set() else None


@asynccontextmanager
async def _sending(
    socket: "Socket", request: Transcribe, rate: int, as_message: Callable[[bytes], Any], *last: Any
) -> AsyncIterator[asyncio.Event]:
    """Sends the speech and then the `last` messages, beside the block. The event is set between the two."""

    async def send() -> None:
        await send_speech(request, rate, lambda frame: socket.send(as_message(frame)))
        all_sent.set()
        for message in last:
            await socket.send(message)

    all_sent = asyncio.Event()
    async with background_tasks() as tasks:
        tasks.start_soon(send)
        yield all_sent


def _append(frame: bytes) -> dict[str, str]:
    return {"type": "input_audio_buffer.append", "audio": base64.b64encode(frame).decode()}


async def _events(socket: "Socket") -> AsyncIterator[Any]:
    async for message in socket.messages():
        if (event := from_json(message)).get("type", "").lower().endswith(("error", ".failed")):
            raise ServerFault(f"the server reported: {error_message(event.get('description') or event)}")
        yield event
