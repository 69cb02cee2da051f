"""Speaks Pipecat's WebSocket transport of protobuf frames, with or without its runner's /start."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from agentsim.agents.line import NotUnderstood
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import AnsweredCall, Destination
from agentsim.agents.transports.websocket import WebEndpoint, open_socket, understanding
from agentsim.audio.clips import CALLER_RATE, Samples, decode, encode
from agentsim.readers.document import data_file
from agentsim.web import Socket, as_json

_PROTOCOL = data_file(__file__, "pipecat.yaml")
_MESSAGES, CLIENT_READY = _PROTOCOL["messages"], as_json(_PROTOCOL["client_ready"])
_WAV_HEADER = 44  # bytes, before each chunk of a bot with `add_wav_header`


def _frame_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="frames.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, **typed)
    return message_factory.GetMessages([file])["Frame"]


Frame = _frame_class()


def key_press(key: str) -> str:
    """Words the press for both RTVI 2.1 and 2.0."""
    return as_json(_PROTOCOL["client_ready"] | {"type": "dtmf", "data": {"buttons": [key], "button": key}})


@asynccontextmanager
async def connect(destination: Destination, playout: Playout) -> AsyncIterator[AnsweredCall]:
    endpoint = WebEndpoint(destination)
    url, headers = endpoint.socket()
    if endpoint.is_webhook:
        answer = await endpoint.post(json={"transport": "websocket", "body": destination.settings.parameters})
        with understanding("an answer to Pipecat's /start"):
            started = json.loads(answer)
            url, headers = endpoint.socket(started.get("wsUrl") or started["ws_url"])
            if started.get("token"):
                url = url.update_query(token=started["token"])
    async with open_socket(url, headers) as socket:
        await socket.send(Frame(message={"data": CLIENT_READY}).SerializeToString())
        yield _FrameStream(socket, playout, destination.settings.sample_rate or CALLER_RATE)


@dataclass
class _FrameStream:
    socket: Socket
    playout: Playout
    rate: int

    async def send(self, frame: Samples) -> None:
        audio = {"audio": encode(frame, "PCM_16"), "sample_rate": self.rate, "num_channels": 1}
        await self.socket.send(Frame(audio=audio).SerializeToString())

    async def press(self, key: str) -> None:
        await self.socket.send(Frame(message={"data": key_press(key)}).SerializeToString())

    async def receive(self) -> None:
        async for message in self.socket.messages():
            try:
                frame = Frame.FromString(message)
            except (DecodeError, TypeError):
                raise NotUnderstood("the agent sent a message that is not a Pipecat protobuf frame") from None
            if frame.HasField("audio"):
                self._play(frame.audio.audio, frame.audio.sample_rate, frame.audio.num_channels)
            elif frame.HasField("interruption"):
                self.playout.clear()

    def _play(self, data: bytes, rate: int, channels: int) -> None:
        if rate < 8000:
            raise NotUnderstood(f"the agent's audio frames have a sample rate of {rate}")
        if data.startswith(b"RIFF"):
            data = data[_WAV_HEADER:]
        if channels > 1:
            data = encode(decode(data[: len(data) // 2 * 2], "PCM_16")[::channels], "PCM_16")
        self.playout.play(data, "PCM_16", rate)
