"""Turns bytes into audio as they arrive, wherever the network happened to cut them. It does no I/O."""

import re
import struct
import sys
from dataclasses import dataclass

import numpy as np

from agentsim.audio.clips import Audio, Samples
from agentsim.engines.remote.client import ServerFault

_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE

_LONGEST_FORMAT_CHUNK = 1024
_COMPRESSED = re.compile(rb"ID3|OggS|fLaC|\x1a\x45\xdf\xa3|\xff[\xfb\xf3\xe3\xf1]")  # the last: MP3, AAC
_METADATA = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"JUNK", b"C2PA")
_ID3_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4")


@dataclass(frozen=True, slots=True)
class PcmFormat:
    rate: int
    width: int = 2  # bytes per sample
    channels: int = 1
    floating: bool = False

    def __post_init__(self) -> None:
        widths = (4, 8) if self.floating else (1, 2, 3, 4)
        if self.width not in widths or not 1 <= self.channels <= 64 or not 1000 <= self.rate <= 768_000:
            raise ServerFault(
                f"cannot play audio of {self.rate} Hz, {self.width * 8} bits and {self.channels} channels"
            )

    def decode(self, frames: bytes) -> Audio:
        samples: Samples
        if self.floating:
            floats = np.nan_to_num(np.frombuffer(frames, f"<f{self.width}"))
            samples = (np.clip(floats, -1, 1) * 32767).astype(np.int16)
        elif self.width == 2:
            samples = np.frombuffer(frames, np.int16)
        elif self.width == 1:
            samples = (np.frombuffer(frames, np.uint8).astype(np.int16) - 128) * 256
        else:
            top_bytes = np.frombuffer(frames, np.uint8).reshape(-1, self.width)[:, -2:]
            samples = np.ascontiguousarray(top_bytes).view(np.int16).reshape(-1)
        if self.channels > 1:
            samples = samples.reshape(-1, self.channels).mean(axis=1).astype(np.int16)
        return Audio(samples.size / self.rate, samples, self.rate)


class PcmStream:
    def __init__(self, encoding: PcmFormat) -> None:
        self.encoding = encoding
        self._frame = encoding.width * encoding.channels
        self.bytes_per_second = self._frame * encoding.rate
        self._held = b""

    def feed(self, data: bytes) -> Audio:
        """Decodes the whole frames so far, of which there may be none."""
        data = self._held + data
        whole = len(data) - len(data) % self._frame
        self._held = data[whole:]
        return self.encoding.decode(data[:whole])

    def close(self) -> None:
        if self._held:
            raise ServerFault("the audio ended in the middle of a sample")


class SpeechStream:
    """Decodes a WAV file, several end to end, or bare samples if `bare` says how to read them.

    A WAV header is believed even where bare samples were asked for: played, it would be a click. A server
    that streams cannot know the length, so one of zero or over `longest` seconds is taken to be made up.
    """

    def __init__(self, bare: PcmFormat | None, longest: float) -> None:
        self._bare, self._longest = bare, longest
        self._pcm: PcmStream | None = None
        self._held = b""  # part of a header
        self._in_file = 0  # bytes of this file's chunks that are still to come, by its own account
        self._before_audio = False
        self._skip = 0  # bytes to pass over before the next header
        self._left = 0  # bytes of audio that the header promised
        self._endless = False  # all that follows is audio

    def feed(self, data: bytes) -> list[Audio]:
        pieces = []
        data, self._held = self._held + data, b""
        while data:
            if self._pcm and self._endless:
                pieces.append(self._pcm.feed(data))
                break
            if self._pcm and self._left:
                used = min(self._left, len(data))
                pieces.append(self._pcm.feed(data[:used]))
                self._left -= used
            elif self._skip:
                used = min(self._skip, len(data))
                self._skip -= used
            elif (length := self._read_header(data)) is not None:
                used = length
            else:
                self._held = data
                break
            data = data[used:]
        return pieces

    def close(self) -> None:
        if self._left:
            raise ServerFault(f"the audio ended {self._left:,} bytes short of the length in its WAV header")
        if self._before_audio or (self._held and not self._pcm):
            raise ServerFault("the audio ended in the middle of a header")
        if self._pcm:
            self._pcm.close()

    def _read_header(self, data: bytes) -> int | None:
        """Reads one header and gives its length, or None if it is not all here."""
        if len(data) < 4:
            return None
        if not self._before_audio and not self._is_metadata(data[:4]):
            return self._read_file_header(data)
        if len(data) < 8:
            return None
        name, size = struct.unpack_from("<4sI", data)
        if name == b"fmt ":
            if not 16 <= size <= _LONGEST_FORMAT_CHUNK:
                raise ServerFault("the WAV header is damaged")
            if len(data) < 8 + size:
                return None
            self._pcm = PcmStream(_wav_encoding(data[8 : 8 + size]))
        if name != b"data":
            self._skip = size + size % 2
        elif self._pcm is None:
            raise ServerFault("the WAV header does not give the audio's format")
        elif 0 < size <= self._longest * self._pcm.bytes_per_second:
            self._left, self._skip = size, size % 2
        else:
            self._endless = True
        self._in_file -= 8 + size + size % 2
        self._before_audio = self._before_audio and name != b"data"
        return 8

    def _is_metadata(self, name: bytes) -> bool:
        """True for a chunk after the audio, which a header that was written first may miscount."""
        named = re.fullmatch(rb"(?!RIFF)[A-Za-z_][\w ]{3}", name)
        return self._pcm is not None and (name in _METADATA or (self._in_file > 0 and bool(named)))

    def _read_file_header(self, data: bytes) -> int | None:
        if data.startswith(b"RIFF"):
            if len(data) < 12:
                return None
            self._in_file, self._before_audio = struct.unpack_from("<I", data, 4)[0] - 4, True
            return 12
        if self._pcm and data.startswith(_ID3_TAGS):
            self._skip = sys.maxsize
            return 0
        if self._pcm is None:
            if _COMPRESSED.match(data):
                raise ServerFault("the audio is compressed; have the server send WAV or PCM")
            if self._bare is None:
                raise ServerFault("the audio is not WAV; if it is bare samples, set `format: pcm`")
            self._pcm = PcmStream(self._bare)
        self._endless = True  # bare samples, or a header that knew only of the first piece
        return 0


def wav_file(samples: Samples, rate: int) -> bytes:
    size = samples.nbytes
    form = struct.pack("<IHHIIHH", 16, _INTEGER, 1, rate, rate * 2, 2, 16)
    header = b"RIFF" + struct.pack("<I", 36 + size) + b"WAVEfmt " + form + b"data" + struct.pack("<I", size)
    return header + samples.tobytes()


def _wav_encoding(chunk: bytes) -> PcmFormat:
    tag, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if tag == _EXTENSIBLE and len(chunk) >= 26:
        (tag,) = struct.unpack_from("<H", chunk, 24)
    if tag not in (_INTEGER, _FLOAT):
        raise ServerFault(f"the WAV audio is compressed (format {tag}); have the server send PCM")
    return PcmFormat(rate, bits // 8, channels, floating=tag == _FLOAT)
