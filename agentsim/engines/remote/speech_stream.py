"""Turns a server's bytes into audio as they arrive, wherever the network happened to cut them."""

import re
import struct
from asyncio import IncompleteReadError
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from agentsim.audio.clips import Audio, Samples
from agentsim.sockets import ServerFault

if TYPE_CHECKING:
    from aiohttp import StreamReader

_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE

_LONGEST_METADATA = 16 << 20
_COMPRESSED = re.compile(rb"ID3|OggS|fLaC|\x1a\x45\xdf\xa3|\xff[\xfb\xf3\xe3\xf1]")  # the last: MP3, AAC
_METADATA = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"JUNK", b"C2PA")
_ID3_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4")


@dataclass(slots=True)
class PcmStream:
    rate: int
    width: int = 2  # bytes per sample
    channels: int = 1
    floating: bool = False
    _held: bytes = field(default=b"", compare=False)  # part of a frame

    def __post_init__(self) -> None:
        widths = (4, 8) if self.floating else (1, 2, 3, 4)
        if self.width not in widths or not 1 <= self.channels <= 64 or not 1000 <= self.rate <= 768_000:
            raise ServerFault(
                f"cannot play audio of {self.rate} Hz, {self.width * 8} bits and {self.channels} channels"
            )

    def feed(self, data: bytes) -> Audio:
        """Decodes the whole frames so far, of which there may be none."""
        data = self._held + data
        whole = len(data) - len(data) % (self.width * self.channels)
        frames, self._held = data[:whole], data[whole:]
        samples: Samples
        if self.floating:
            floats = np.nan_to_num(np.frombuffer(frames, f"<f{self.width}"))
            samples = (np.clip(floats, -1, 1) * 32767).astype(np.int16)
        elif self.width == 1:
            samples = (np.frombuffer(frames, np.uint8).astype(np.int16) - 128) * 256
        else:
            top_bytes = np.frombuffer(frames, np.uint8).reshape(-1, self.width)[:, -2:]
            samples = np.ascontiguousarray(top_bytes).view(np.int16).reshape(-1)
        if self.channels > 1:
            samples = samples.reshape(-1, self.channels).mean(axis=1).astype(np.int16)
        return Audio(samples.size / self.rate, samples, self.rate)

    def close(self) -> None:
        if self._held:
            raise ServerFault("the audio ended in the middle of a sample")


async def play_speech(
    body: "StreamReader", bare: PcmStream | None, longest: float, play: Callable[[Audio], None]
) -> None:
    """Plays a WAV file, several end to end, or bare samples if `bare` says how to read them.

    A WAV header is believed even where bare samples were asked for: played, it would be a click. A server
    that streams cannot know the length, so one of zero or over `longest` seconds is taken to be made up.
    """
    pcm, trailer = None, 0  # the bytes that follow a file's audio, by its header, which may miscount them
    while len(name := await _read(body, 4)) == 4 and not (pcm and name in _ID3_TAGS):
        if name == b"RIFF":
            pcm, size, trailer = await _read_header(body)
            if not 0 < size <= longest * pcm.rate * pcm.width * pcm.channels:
                return await _play_the_rest(b"", body, pcm, play)
            left = size
            while left and (data := await body.read(left)):
                play(pcm.feed(data))
                left -= len(data)
            if left:
                raise ServerFault(f"the audio ended {left:,} bytes short of the length in its WAV header")
            await _read(body, size % 2)
        elif pcm and (name in _METADATA or (trailer > 0 and re.fullmatch(rb"[A-Za-z_][\w ]{3}", name))):
            size = int.from_bytes(await _read(body, 4), "little")
            trailer -= 8 + len(await _read(body, size + size % 2))
        elif pcm:  # its header knew only of the first piece
            return await _play_the_rest(name, body, pcm, play)
        elif _COMPRESSED.match(name):
            raise ServerFault("the audio is compressed; have the server send WAV or PCM")
        elif bare:
            return await _play_the_rest(name, body, bare, play)
        else:
            raise ServerFault("the audio is not WAV; if it is bare samples, set `format: pcm`")
    return pcm.close() if pcm else None


async def _play_the_rest(
    first: bytes, body: "StreamReader", pcm: PcmStream, play: Callable[[Audio], None]
) -> None:
    play(pcm.feed(first + await body.readany()))
    while data := await body.readany():
        play(pcm.feed(data))
    pcm.close()


async def _read(body: "StreamReader", size: int) -> bytes:
    """Reads so many bytes of a header or of metadata, or fewer if the body ends."""
    if size > _LONGEST_METADATA:
        raise ServerFault("the WAV header is damaged")
    try:
        return await body.readexactly(size)
    except IncompleteReadError as cut_short:
        return cut_short.partial


async def _read_header(body: "StreamReader") -> tuple[PcmStream, int, int]:
    """Reads from "RIFF" to the audio. Returns its encoding, its bytes, and the file's bytes after it."""
    left, encoding = int.from_bytes((await _read(body, 8))[:4], "little") - 4, b""
    while len(header := await _read(body, 8)) == 8:
        name, size = struct.unpack("<4sI", header)
        left -= 8 + size + size % 2
        if name == b"data":
            return _wav_encoding(encoding), size, left
        chunk = await _read(body, size + size % 2)
        encoding = chunk if name == b"fmt " else encoding
    raise ServerFault("the audio ended in the middle of a header")


def _wav_encoding(chunk: bytes) -> PcmStream:
    if len(chunk) < 16:
        raise ServerFault("the WAV header does not give the audio's format")
    tag, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if tag == _EXTENSIBLE and len(chunk) >= 26:
        (tag,) = struct.unpack_from("<H", chunk, 24)
    if tag not in (_INTEGER, _FLOAT):
        raise ServerFault(f"the WAV audio is compressed (format {tag}); have the server send PCM")
    return PcmStream(rate, bits // 8, channels, floating=tag == _FLOAT)
