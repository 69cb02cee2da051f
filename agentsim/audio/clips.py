"""Holds a stretch of sound, and codes it as 16-bit PCM or as the telephone's mu-law and A-law.

Worker processes import this module, so it needs only numpy.
"""

import io
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Samples = NDArray[np.int16]

CALLER_RATE = 16_000
Encoding = Literal["PCM_16", "ULAW", "ALAW"]  # as libsndfile names them

PHONE_RATE = 8000
KEY_SECONDS = 0.2  # to reach a key of the phone, press it and let it go

_PREDICTED_FROM = 4  # samples
_STATIC = 0.25 * 32768


@dataclass(frozen=True, slots=True)
class Audio:
    """Holds mono sound. Modelled audio has a length and no samples."""

    seconds: float
    samples: Samples | None = None
    rate: int = 0
    quiet: float = 0.0  # before the speech, where there are no samples to listen to

    @classmethod
    def of(cls, samples: NDArray[np.int16] | NDArray[np.floating], rate: int) -> "Audio":
        """Makes audio from 16-bit samples, or from floats between -1 and 1."""
        if max(samples.shape, default=1) < samples.size:  # laid end to end, stereo would last twice as long
            raise ValueError(f"audio must be mono, and these samples have the shape {samples.shape}")
        if samples.dtype.kind == "f":
            samples = (np.clip(samples, -1, 1) * 32767).astype(np.int16)
        return cls(samples.size / rate, samples.astype(np.int16, copy=False).reshape(-1), rate)


@dataclass(frozen=True, slots=True)
class KeyPresses(Audio):
    """Stands for a caller's speech where they press keys. It is silent, since keys travel as events."""

    keys: str = ""

    @classmethod
    def of_keys(cls, keys: str) -> "KeyPresses":
        samples = np.zeros(len(keys) * round(KEY_SECONDS * CALLER_RATE), np.int16)
        return cls(samples.size / CALLER_RATE, samples, CALLER_RATE, keys=keys)


def encode(samples: Samples, encoding: Encoding) -> bytes:
    if encoding == "PCM_16":
        return samples.astype("<i2", copy=False).tobytes()
    return _tables(encoding)[0].take(samples.view(np.uint16)).tobytes()


def decode(data: bytes, encoding: Encoding) -> Samples:
    if encoding == "PCM_16":
        return np.frombuffer(data, "<i2")
    return _tables(encoding)[1].take(np.frombuffer(data, np.uint8))


def wav_file(samples: Samples, rate: int) -> bytes:
    import soundfile

    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


def is_static(samples: Samples) -> bool:
    """True if it sounds like bytes in the wrong encoding: deafening, with no sample like the last."""
    if samples.size < 50 * _PREDICTED_FROM:
        return False
    stretches = sliding_window_view(samples.astype(np.float64), _PREDICTED_FROM + 1)
    before, following = stretches[:, :-1], stretches[:, -1]
    surprise = following - before @ np.linalg.lstsq(before, following)[0]
    return bool(surprise.std() > _STATIC)


@cache
def _tables(encoding: Encoding) -> tuple[NDArray[np.uint8], Samples]:
    """Builds the byte for each sample, and the sample for each byte."""
    import soundfile

    raw = {"samplerate": PHONE_RATE, "format": "RAW", "subtype": encoding}
    soundfile.write(encoded := io.BytesIO(), np.arange(65536, dtype=np.uint16).view(np.int16), **raw)
    decoded, _ = soundfile.read(io.BytesIO(bytes(range(256))), dtype="int16", channels=1, **raw)
    return np.frombuffer(encoded.getvalue(), np.uint8), decoded
