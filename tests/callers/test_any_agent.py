"""The callers need nothing but a line, so an agent with no stages gets a whole report."""

from contextlib import asynccontextmanager, nullcontext
from unittest.mock import patch

import pytest

from agentsim.audio.clips import Audio
from agentsim.runtime.setup import RunSetup
from tests.playing import dialogue, play_setup, scenario


class Parrot:
    """Sends two seconds of sound half a second after the caller stops, and never stops for them."""

    @asynccontextmanager
    async def dial(self, call):
        yield self

    def say(self, speech, at, listener):
        if listener:
            listener.sound(Audio(2.0), at + speech.seconds + 0.5)
            listener.end(at + speech.seconds + 0.5)

    def give_up(self):
        pass


def dial(agent, *settings, folder=None):
    with patch("agentsim.runtime.run._ActiveRun._agent", return_value=nullcontext(agent)):
        return play_setup(RunSetup.of(scenario(*settings)), folder)


def test_an_agent_with_no_stages_gets_a_verdict_and_its_pages(tmp_path):
    result = dial(
        Parrot(), "load={concurrency: 10}", "turns=2000", "slo.silence_p95=1s", folder=tmp_path
    ).result
    assert (result["verdict"], result["silence_ms"]["p95"], result["engines"]) == ("pass", 500, {})
    assert "500 ms" in (tmp_path / "report.md").read_text()
    assert "500 ms" in (tmp_path / "report.html").read_text()


def test_the_network_delays_any_agent_both_ways():
    assert dial(Parrot(), "turn_taking.network=40ms").silences == [580]


def test_an_agent_that_ignores_an_interruption_is_heard_to_the_end():
    rude = "turn_taking.barge_in={share: 100%, after: 500ms}"
    first, second = dial(Parrot(), dialogue("Yes.", "No."), rude).turns
    assert (first.barged_in, first.ended, first.discarded) == pytest.approx((3.0, 4.5, 0))
    assert second.spoke == first.barged_in


def test_an_agent_that_never_answers_is_given_up_on():
    class Mute(Parrot):
        given_up = 0

        def say(self, speech, at, listener):
            pass

        def give_up(self):
            self.given_up += 1

    (turn,) = dial(mute := Mute(), "turn_taking.timeout=5s").turns
    assert (turn.outcome, turn.ended, mute.given_up) == ("timed_out", 7, 1)
