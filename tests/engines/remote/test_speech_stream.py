import asyncio
import io
import struct
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from aiohttp import StreamReader
from hypothesis import given
from hypothesis import strategies as st

from agentsim.audio.clips import wav_file
from agentsim.engines.remote.speech_stream import PcmStream, play_speech
from agentsim.sockets import ServerFault
from tests.engines.remote.loopback import TONE

SOUND = TONE[:101]
WAV = wav_file(SOUND, 22_050)


def played(data, step, bare=None):
    """Each `step` bytes arrive once the reader is waiting for them."""

    async def main():
        body, pieces = StreamReader(Mock(), 1 << 16, loop=asyncio.get_running_loop()), []
        playing = asyncio.create_task(play_speech(body, bare, 10, pieces.append))
        for at in range(0, len(data), step):
            body.feed_data(data[at : at + step])
            await asyncio.sleep(0)
        body.feed_eof()
        await playing
        return pieces

    return asyncio.run(main())


def heard(data, step=1, bare=None):
    pieces = played(data, step, bare)
    return np.concatenate([piece.samples for piece in pieces]), {piece.rate for piece in pieces}


def with_lengths(riff, data):
    return WAV[:4] + struct.pack("<I", riff) + WAV[8:40] + struct.pack("<I", data) + WAV[44:]


def with_chunk(at):
    body = WAV[8:at] + b"LIST" + struct.pack("<I", 5) + b"notes\0" + WAV[at:]
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.mark.parametrize("step", [1, 7, 10_000])
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(WAV, id="plain"),
        pytest.param(with_lengths(0, 0), id="no lengths"),
        pytest.param(with_lengths(36, 0), id="length 0"),
        pytest.param(with_lengths(0x7FFFFFFF, 0x7FFFFFFF), id="length 0x7FFFFFFF"),
        pytest.param(with_lengths(0xFFFFFFFF, 0xFFFFFFFF), id="length 0xFFFFFFFF"),
        pytest.param(with_lengths(2 * 10**9 + 36, 2 * 10**9), id="a made-up length"),
        pytest.param(with_lengths(10**6 + 36, 10**6), id="a smaller made-up length"),
        pytest.param(with_lengths(0xFFFFFFFF, 20), id="no file length, and the first piece's"),
        pytest.param(WAV + b"LIST\4\0\0\0INFO", id="a chunk that the header does not count"),
        pytest.param(WAV + b"ID3\4\0\0\0\0\0\x10" + bytes(16), id="a tag after the file"),
        pytest.param(with_lengths(36 + 20, 20), id="length of the first piece"),
        pytest.param(WAV + b"\n", id="a stray byte after the file"),
        pytest.param(with_chunk(len(WAV)).replace(b"LIST", b"_PMX"), id="unknown chunk after the audio"),
        pytest.param(with_chunk(12), id="chunk before the format"),
        pytest.param(with_chunk(36), id="chunk before the audio"),
        pytest.param(with_chunk(len(WAV)), id="chunk after the audio"),
        pytest.param(wav_file(SOUND[:40], 22_050) + wav_file(SOUND[40:], 22_050), id="a file per piece"),
    ],
)
def test_only_the_samples_of_a_wav_stream_are_audio(data, step):
    samples, rates = heard(data, step)
    assert np.array_equal(samples, SOUND) and rates == {22_050}


@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("channels", [1, 2])
def test_any_uncompressed_wav_becomes_mono_16_bit(container, subtype, channels):
    file = io.BytesIO()
    soundfile.write(file, np.tile(SOUND[:, None] / 32768, channels), 48_000, subtype, format=container)
    samples, rates = heard(file.getvalue(), step=5)
    assert rates == {48_000}
    assert samples == pytest.approx(SOUND, abs=256 if subtype == "PCM_U8" else 2)


def test_bare_samples_survive_being_split():
    assert np.array_equal(heard(SOUND.tobytes(), 3, PcmStream(24_000))[0], SOUND)


@pytest.mark.parametrize("format", ["MP3", "OGG", "FLAC"])
def test_compressed_audio_is_not_played_as_bare_samples(format):
    soundfile.write(file := io.BytesIO(), TONE, 24_000, format=format)
    with pytest.raises(ServerFault, match="compressed"):
        heard(file.getvalue(), 1, PcmStream(24_000))


def test_a_wav_header_is_believed_where_pcm_was_asked_for():
    samples, rates = heard(WAV, 3, PcmStream(24_000))
    assert np.array_equal(samples, SOUND) and rates == {22_050}


def test_bare_samples_that_come_at_once_are_one_chunk():
    assert len(played(SOUND.tobytes(), 10_000, PcmStream(24_000))) == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (WAV[:-10], "10 bytes short"),
        (WAV[:30], "middle of a header"),
        (with_lengths(0, 0)[:-1], "middle of a sample"),
        (b"something else", "not WAV"),
        (WAV[:20] + b"\x07\0" + WAV[22:], "compressed"),
        (WAV[:24] + bytes(4) + WAV[28:], "0 Hz"),
        (WAV[:16] + b"\xff" * 4 + WAV[20:], "header is damaged"),
        (WAV[:12] + WAV[36:], "does not give the audio's format"),
    ],
)
def test_damaged_audio_is_a_fault(data, cause):
    with pytest.raises(ServerFault, match=cause):
        heard(data)


@given(st.integers(0, 43), st.binary(max_size=8))
def test_a_mangled_header_gives_sound_audio_or_a_fault(at, noise):
    try:
        pieces = played(WAV[:at] + noise + WAV[at + len(noise) :], 10_000)
    except ServerFault as fault:
        assert str(fault)
    else:
        assert all(piece.samples.dtype == np.int16 and piece.rate > 0 for piece in pieces)
