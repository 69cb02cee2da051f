from dataclasses import asdict

import pytest

from agentsim.records.journal import append_turns, read_turns
from tests.playing import play

EVERYTHING = (
    "turn_taking={network: 20ms, barge_in: {share: 50%}, tool_calls: {share: 50%, filler: One moment.}}",
    "engines.voice.per_char=80ms",
    "load.total_calls=12",
)


def test_turns_are_read_back_as_they_were_to_the_microsecond(tmp_path):
    turns = play(*EVERYTHING).turns
    assert all(any(getattr(turn, name) for turn in turns) for name in ("underruns", "barged_in", "tool"))
    append_turns(tmp_path, turns, origin=0.0)
    for before, after in zip(map(asdict, turns), map(asdict, read_turns(tmp_path)), strict=True):
        assert after.pop("jobs") == [pytest.approx(job, abs=1e-6) for job in before.pop("jobs")]
        assert after.pop("underruns") == pytest.approx(before.pop("underruns"), abs=1e-6)
        assert after == pytest.approx(before, abs=1e-6)
