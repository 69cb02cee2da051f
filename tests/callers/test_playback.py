import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsim.audio.audibility import up_to_last_speech
from agentsim.audio.clips import Audio
from agentsim.callers.listening import Playback

RATE = 16_000


def sound(*spans):
    """Pairs of milliseconds and dBFS."""
    levels = [np.full(ms * RATE // 1000, 0 if db is None else 32768 * 10 ** (db / 20)) for ms, db in spans]
    return np.concatenate(levels).astype(np.int16)


def audible(samples):
    playback = Playback()
    playback.add(Audio.of(samples, RATE), 0.0)
    return playback.audible


def test_speech_is_50_ms_above_minus_40_dbfs_counted_from_its_start():
    assert audible(sound((200, None), (50, -39))) == pytest.approx(0.2)
    assert audible(sound((200, None), (500, -41))) is None


def test_a_click_is_not_speech():
    assert audible(sound((40, -10), (260, None), (100, -10))) == pytest.approx(0.3)


@given(st.lists(st.integers(1, 7999), unique=True, max_size=12))
def test_the_onset_does_not_depend_on_where_chunks_are_cut(cuts):
    playback = Playback()
    for piece in np.split(sound((30, -10), (270, None), (200, -20)), sorted(cuts)):
        playback.add(Audio.of(piece, RATE), 5.0)
    assert playback.audible == pytest.approx(5.3)
    assert playback.ends == pytest.approx(5.5)


def test_running_dry_before_the_speech_is_silence_and_after_it_an_underrun():
    playback = Playback()
    playback.add(Audio.of(sound((100, None)), RATE), 1.0)
    playback.add(Audio.of(sound((100, -20)), RATE), 2.0)
    playback.add(Audio.of(sound((100, -20)), RATE), 2.4)
    assert (playback.audible, playback.leading_silence) == pytest.approx((2.0, 0.1))
    assert playback.underruns == [pytest.approx(0.3)]


def test_a_callers_audio_ends_with_the_speech():
    assert up_to_last_speech(sound((100, None), (400, -20), (700, -60)), RATE).size == RATE // 2
    assert up_to_last_speech(sound((300, None)), RATE).size == 0.3 * RATE
