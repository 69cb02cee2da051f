"""Speaks OpenAI's Realtime protocol, as speech-to-speech servers do too. The server detects the turns."""

import json
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from agentsim.agents.line import CallFailed, NotUnderstood
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import AnsweredCall, Destination
from agentsim.agents.transports.websocket import WebEndpoint, open_socket, understanding
from agentsim.audio.clips import Samples, encode
from agentsim.waiting import clock
from agentsim.web import Socket

_RATE = 24_000
_PCM = {"format": {"type": "audio/pcm", "rate": _RATE}}
_SESSION: dict[str, Any] = {"type": "realtime", "audio": {"input": _PCM, "output": _PCM}}
_BETA_FORMATS = ("input_audio_format", "output_audio_format")


@asynccontextmanager
async def connect(destination: Destination, playout: Playout) -> AsyncIterator[AnsweredCall]:
    async with open_socket(*WebEndpoint(destination).socket()) as socket:
        session = _RealtimeCall(socket, playout)
        await session.begin(destination.settings.session or {})
        yield session


class _RealtimeCall(AnsweredCall):
    rate = _RATE

    def __init__(self, socket: Socket, playout: Playout) -> None:
        self._socket, self._playout, self._now = socket, playout, clock()
        self._messages = socket.messages()
        self._under_way = False  # the server has taken the settings
        self._item: str | None = None  # the latest that had audio
        self._item_seconds = 0.0
        self._interrupted: str | None = None  # an item whose audio may still be on its way

    async def begin(self, wanted: dict[str, Any]) -> None:
        """Waits for the server's session, which shows whether it has the beta's names, and updates it."""
        with understanding("a Realtime event"):
            async for message in self._messages:
                event = json.loads(message)
                if event["type"] == "error":
                    raise CallFailed(_complaint(event))
                if event["type"] == "session.created":
                    given = event.get("session", {})  # Speaches refuses even the format that it has
                    beta = {key: "pcm16" for key in _BETA_FORMATS if (given | wanted).get(key) != "pcm16"}
                    session = _merged(wanted, beta if "input_audio_format" in given else _SESSION)
                    return await self._socket.send({"type": "session.update", "session": session})
        raise CallFailed("the agent closed the socket before it had begun a session")

    async def send(self, frame: Samples) -> None:
        audio = b64encode(encode(frame, "PCM_16")).decode()
        await self._socket.send(f'{{"type":"input_audio_buffer.append","audio":"{audio}"}}')

    async def receive(self) -> None:
        with understanding("a Realtime event"):
            async for message in self._messages:
                event = json.loads(message)
                match event["type"]:
                    case "response.output_audio.delta" | "response.audio.delta":
                        self._play(event.get("item_id"), b64decode(event["delta"]))
                    case "response.done" | "response.output_audio.done" | "response.audio.done":
                        self._playout.more_is_coming = False
                        if event.get("response", {}).get("status") == "failed":
                            raise CallFailed(_complaint(event["response"].get("status_details") or {}))
                    case "input_audio_buffer.speech_started":
                        await self._stop_playing()
                    case "session.updated":
                        self._under_way = True
                    # Later ones are mostly harmless, such as a truncation that the server does not offer.
                    case "error" if not self._under_way:
                        raise NotUnderstood(_complaint(event))

    def _play(self, item: str | None, data: bytes) -> None:
        if item and item == self._interrupted:
            return
        if item != self._item:
            self._item, self._item_seconds = item, 0.0
        self._item_seconds += len(data) / 2 / _RATE
        self._under_way = self._playout.more_is_coming = True
        self._playout.play(data, "PCM_16", _RATE)

    async def _stop_playing(self) -> None:
        """Stops the audio, as a client must, and tells the server how much the caller heard."""
        unplayed = max(0.0, self._playout.ends - self._now())
        cut_short = unplayed or self._playout.more_is_coming
        self._playout.clear()
        if cut_short and self._item:
            self._interrupted, heard = self._item, int(1000 * max(0.0, self._item_seconds - unplayed))
            truncate = {"item_id": self._item, "content_index": 0, "audio_end_ms": heard}
            await self._socket.send({"type": "conversation.item.truncate", **truncate})


def _complaint(event: dict[str, Any]) -> str:
    error = event.get("error") or {}
    return f"the agent reported an error: {error.get('message') or error.get('code') or error.get('type')}"


def _merged(wanted: Any, needed: Any) -> Any:
    if not (isinstance(wanted, dict) and isinstance(needed, dict)):
        return needed
    return wanted | {key: _merged(wanted.get(key), value) for key, value in needed.items()}
