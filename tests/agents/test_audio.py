"""Encodings, the check of a format, and the phone's buffer."""

import anyio
import numpy as np
import pytest
import soundfile
import soxr

from agentsim.agents.line import NotUnderstood
from agentsim.agents.playout import Playout
from agentsim.audio.clips import decode, encode, is_static
from agentsim.runtime.clocks import on_virtual_clock
from tests.agents.answering import tone
from tests.agents.peers import EXAMPLE

SPEECH = soxr.resample(soundfile.read(EXAMPLE / "opening.flac", dtype="int16")[0], 16_000, 8000)


@pytest.mark.parametrize(
    ("encoding", "codes", "levels"),
    [("ULAW", b"\xff\x80\x00", [0, 32124, -32124]), ("ALAW", b"\xd5\xaa\x2a", [8, 32256, -32256])],
)
def test_g711_has_the_standards_codes(encoding, codes, levels):
    assert encode(np.array([0, 32767, -32768], np.int16), encoding) == codes
    assert decode(codes, encoding).tolist() == levels


@pytest.mark.parametrize("sound", [SPEECH[2400:3200], tone(0.1, 8000), tone(0.1, 8000, 32_000, hz=1900)])
def test_the_wrong_encoding_is_static_and_the_right_one_is_not(sound):
    assert not is_static(decode(encode(sound, "ULAW"), "ULAW"))
    assert is_static(decode(encode(sound, "PCM_16"), "ULAW"))
    assert is_static(decode(encode(sound, "ULAW"), "PCM_16"))


def test_speech_that_is_clipped_is_not_static():
    loud = np.clip(SPEECH * 2.0, -32767, 32767).astype(np.int16)
    assert not any(is_static(loud[start : start + 800]) for start in range(0, loud.size, 400))


def played(*arrivals, lateness=0.0):
    """Each is the time since the one before, and its bytes. Gives the start and samples of each stretch."""

    async def main():
        playout = Playout(lambda: lateness)
        for wait, data in arrivals:
            await anyio.sleep(wait)
            playout.play(data, "PCM_16", 1000)
        await anyio.sleep(10)
        return [(round(starts, 6), audio.samples.size) for starts, audio in playout.take_played()]

    return on_virtual_clock(main)


def test_a_chunk_plays_from_its_arrival_or_after_the_one_before():
    assert played((1, bytes(200)), (0.05, bytes(200)), (0.2, bytes(200))) == [(1, 200), (1.25, 100)]


def test_a_gap_that_the_diallers_own_lateness_explains_is_none():
    assert played((1, bytes(200)), (0.13, bytes(200)), lateness=0.04) == [(1, 200)]


def test_a_sample_may_be_split_between_chunks():
    assert played((1, bytes(101)), (0, bytes(99))) == [(1, 100)]


def test_a_files_header_is_refused():
    with pytest.raises(NotUnderstood, match="bare samples"):
        played((0, b"RIFF" + bytes(100)))
