"""Carries bare 16-bit mono samples in binary WebSocket messages, both ways. Text is not played."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from textwrap import shorten

from agentsim.agents.line import CallFailed
from agentsim.agents.playout import Playout
from agentsim.agents.transports.interface import AnsweredCall, Destination
from agentsim.agents.transports.websocket import WebEndpoint, open_socket
from agentsim.audio.clips import CALLER_RATE, Samples, encode
from agentsim.web import Socket


@asynccontextmanager
async def connect(destination: Destination, playout: Playout) -> AsyncIterator[AnsweredCall]:
    rate = destination.settings.sample_rate or CALLER_RATE
    async with open_socket(*WebEndpoint(destination).socket()) as socket:
        if destination.settings.first_message:
            await socket.send(destination.settings.first_message)
        yield _PcmCall(socket, playout, rate, destination.settings.reply_sample_rate or rate)


@dataclass
class _PcmCall(AnsweredCall):
    socket: Socket
    playout: Playout
    rate: int
    reply_rate: int

    async def send(self, frame: Samples) -> None:
        await self.socket.send(encode(frame, "PCM_16"))

    async def receive(self) -> None:
        said, played = "", False
        async for message in self.socket.messages():
            if isinstance(message, bytes):
                self.playout.play(message, "PCM_16", self.reply_rate)
                played = True
            else:
                said = message
        if said and not played:  # such as a request for agent.first_message
            raise CallFailed(f"the agent hung up after sending {shorten(said, 300, break_on_hyphens=False)}")
