"""Defines what agentsim and a worker say to each other, and how it is written.

A frame is a length and a pickle. The two ends may be different interpreters, but import the same agentsim.
"""

import io
import os
import pickle
import socket
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from agentsim.engines.interface import Chunk, Duty, EngineReport, Request
from agentsim.engines.local.adapter import Files


@dataclass(frozen=True)
class LoadModel:
    """This is the first order, and is answered with Ready or Refused."""

    adapter: str  # module:Class
    home: str | None  # the file of its top-level module or package
    search: list[str]  # more folders to import from
    settings: str  # as JSON, since they are read before a plug-in's own types can be imported
    files: Files
    duty: Duty


@dataclass(frozen=True)
class Submit:
    id: int
    request: Request


@dataclass(frozen=True)
class Withdraw:
    id: int


@dataclass(frozen=True)
class EndCall:
    call: int


@dataclass(frozen=True)
class Ready:
    device: str
    versions: dict[str, str]
    fallback: str | None = None  # why `auto` left a card unused


@dataclass(frozen=True)
class Refused:
    problem: str
    key: str | None = None  # the setting at fault, where the user gave a bad one


@dataclass(frozen=True)
class Piece:
    id: int
    chunk: Chunk


@dataclass(frozen=True)
class Ended:
    id: int
    report: EngineReport


Order = LoadModel | Submit | Withdraw | EndCall
Event = Ready | Refused | Piece | Ended

_LENGTH = struct.Struct("<I")


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Leaves out whatever the other end may lack, such as another numpy's private modules."""
        if isinstance(value, np.ndarray):
            return np.frombuffer, (bytearray(value.astype("<i2", copy=False).data), "<i2")
        if isinstance(value, str):  # only a subclass comes here
            return str, (str(value),)
        return NotImplemented


def encode(message: Order | Event) -> bytes:
    _Pickler(body := io.BytesIO(), protocol=5).dump(message)
    return _LENGTH.pack(body.tell()) + body.getvalue()


class Decoder:
    """Turns a byte stream, cut anywhere, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= _LENGTH.size:
            if len(buffer) < (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
                break
            messages.append(pickle.loads(buffer[_LENGTH.size : end]))
            del buffer[:end]
        return messages


class WorkerSocket:
    """Holds the worker's end of the socket."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._socket.setblocking(True)
        self._decoder = Decoder()

    def receive(self, *, wait: bool) -> list[Order]:
        """Gives the orders that have come, and with `wait`, at least one."""
        orders: list[Order] = []
        while True:
            try:
                data = self._socket.recv(1 << 16, 0 if wait and not orders else socket.MSG_DONTWAIT)
            except BlockingIOError:
                return orders
            if not data:
                os._exit(0)  # agentsim has gone, and a library's exit handlers could take long
            orders += self._decoder.feed(data)

    def send(self, *events: Event) -> None:
        """Sends the events in one write, so that agentsim is woken once."""
        if events:
            self._socket.sendall(b"".join(map(encode, events)))


def error_line(error: Exception) -> str:
    """Words an exception as the one line that is sent in its place."""
    text = " ".join(str(error).split())[:500]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
