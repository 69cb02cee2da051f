"""A caller's recording as an ASR is given it: mono, at one rate, and ending where the speech does."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from agentsim.audio.audibility import levels, up_to_last_speech
from agentsim.audio.clips import CALLER_RATE, Audio, Samples
from agentsim.errors import BadInput, CannotRun
from agentsim.readers.transcripts.files import HEADERLESS
from agentsim.scenarios.calls import Recording
from agentsim.scenarios.dialogues import Channel

MAX_RECORDING_SECONDS = 600  # of one line

# PyAV's wheels carry GPL code, so it is an extra, and these must be readable without it.
_SOUND_FILES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".au", ".aiff", *HEADERLESS}
_TELEPHONE_RATE = 8000
_SILENT_DBFS = -70  # under the smallest step of A-law
_APART_DB = 15
_APART_WINDOWS = 15

Channels = NDArray[np.float32]  # a row for each


def read_recording(recording: Recording) -> Audio:
    """Decodes and joins its files, and trims the quiet at the end. Raises BadInput."""
    parts = []
    for path in recording.files:
        channels, rate = _read(path, recording.start, recording.end)
        mono = _callers_side(path, channels, rate, recording.channel)
        if not (levels(mono, rate) > _SILENT_DBFS).any():
            where = f" on its {recording.channel} channel" if recording.channel and len(channels) > 1 else ""
            raise BadInput(f"{path}: is silent{where}; check the recording and calls.channel")
        parts.append(at_caller_rate(mono, rate))
    parts[-1] = up_to_last_speech(parts[-1], CALLER_RATE)
    return Audio.of(np.concatenate(parts), CALLER_RATE)


def at_caller_rate(samples: Samples, rate: int) -> Samples:
    import soxr

    resampled: Samples = samples if rate == CALLER_RATE else soxr.resample(samples, rate, CALLER_RATE)
    return resampled


def _read(path: Path, start: float, end: float | None) -> tuple[Channels, int]:
    """Decodes no further than it must, since the file may be of a whole call."""
    until, parts, rate, decoded = min(end or math.inf, start + MAX_RECORDING_SECONDS + 0.001), [], 1, 0
    try:
        with path.open("rb") as file:
            decode = _by_libsndfile if path.suffix.lower() in _SOUND_FILES else _by_ffmpeg
            for block, rate in decode(file, path):
                first, last = round(start * rate) - decoded, round(until * rate) - decoded
                if last <= 0:
                    break
                parts += [block[:, max(0, first) : last]] if first < block.shape[1] else []
                decoded += block.shape[1]
        channels = np.nan_to_num(np.concatenate(parts, axis=1)) if parts else None
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}); check the path") from None
    except ValueError as error:
        fix = "give it the suffix of its format, which is .ulaw for 8 kHz µ-law with no header"
        raise BadInput(f"{path}: cannot be read as audio ({str(error).rstrip('.')}); {fix}") from None
    if channels is None:
        late = f"lasts {decoded / rate:.3g} s, so audio_start cannot be {start:g} s"
        raise BadInput(f"{path}: {late if decoded else 'holds no audio; record the line again'}")
    if channels.shape[1] > MAX_RECORDING_SECONDS * rate:
        fix = "cut it to one line, or give audio_start and audio_end"
        raise BadInput(f"{path}: over the limit of {MAX_RECORDING_SECONDS} s; {fix}")
    return channels, rate


def _by_libsndfile(file: BinaryIO, path: Path) -> Iterator[tuple[Channels, int]]:
    import soundfile

    bare = {"format": "RAW", "samplerate": _TELEPHONE_RATE, "channels": 1}
    encoding = HEADERLESS.get(path.suffix.lower()) if file.read(4) not in (b"RIFF", b".snd") else None
    try:
        with soundfile.SoundFile(path, **(bare | {"subtype": encoding} if encoding else {})) as sound:
            while (block := sound.read(65536, dtype="float32", always_2d=True)).size:
                yield block.T, sound.samplerate
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string) from None


def _by_ffmpeg(file: BinaryIO, path: Path) -> Iterator[tuple[Channels, int]]:
    try:
        import av
    except ImportError:
        raise CannotRun(f"{path}: reading it needs PyAV; run `pip install av`, or save it as WAV") from None

    to_floats = av.AudioResampler("fltp")
    try:
        # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
        with av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            for packed in container.decode(audio=0) if container.streams.audio else ():
                for frame in to_floats.resample(packed):
                    yield np.asarray(frame.to_ndarray(), np.float32), frame.sample_rate
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from None


def _callers_side(path: Path, channels: Channels, rate: int, chosen: Channel | None) -> Samples:
    """Channels are never mixed, since two microphones out of phase would cancel."""
    sides: list[Samples] = [(np.clip(channel, -1, 1) * 32767).astype(np.int16) for channel in channels]
    if len(sides) == 1 or chosen:
        return sides[1 if chosen == "right" and len(sides) > 1 else 0]
    heard = [levels(side, rate) for side in sides]
    if _speaks_alone(heard[0], heard[1]) and _speaks_alone(heard[1], heard[0]):
        fix = "set calls.channel to left or right, whichever is the caller's"
        raise BadInput(f"{path}: its two channels hold different speakers; {fix}")
    return sides[int(np.argmax([channel.var() for channel in channels]))]


def _speaks_alone(own: NDArray[np.float64], other: NDArray[np.float64]) -> bool:
    """Tells whether a channel rises well over its own noise and the other channel, for a word's length."""
    floor = np.maximum(other, np.percentile(own, 10)) if own.size else other
    return int((own > np.maximum(floor, _SILENT_DBFS) + _APART_DB).sum()) >= _APART_WINDOWS
