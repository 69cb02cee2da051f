import time

import anyio
import numpy as np
import pytest
import soundfile

from tests.engines.remote.loopback import TONE, WyomingServer, wyoming_server
from tests.playing import play


class TimedAsr(WyomingServer):
    """Notes how long each request's audio took to come."""

    def __init__(self):
        super().__init__("asr")
        self.spans, self._opened = [], {}

    async def handle(self, reader, writer):
        self._opened[writer] = time.monotonic()
        await super().handle(reader, writer)

    async def respond(self, audio, reader, writer):
        self.spans.append(time.monotonic() - self._opened[writer])
        await super().respond(audio, reader, writer)


@pytest.mark.anyio
@pytest.mark.slow
async def test_three_satellites_stream_their_commands_to_wyoming_servers(tmp_path):
    soundfile.write(command := tmp_path / "command.wav", np.tile(TONE, 7), 16_000)
    async with wyoming_server(TimedAsr()) as asr, wyoming_server(WyomingServer("tts")) as tts:
        settings = (
            f"engines.whisper.url={asr.url}",
            f"engines.piper.url={tts.url}",
            f"calls.dialogues=[{{turns: [{{caller: Hello., agent: Done., audio: '{command}'}}]}}]",
            "load.bursts={calls: 3, idle: 200ms, count: 2}",
            "baseline=false",
        )
        played = await anyio.to_thread.run_sync(lambda: play(*settings, bundled="home-assistant"))
    assert [turn.outcome for turn in played.turns] == ["answered"] * 6
    assert any(turn.cold for turn in played.turns if turn.call >= 3)
    assert max(asr.spans[-6:]) > 1  # a second of speech and the endpointing, as they were spoken


def test_the_home_can_be_predicted_with_no_server():
    result = play("asr=whisper-base", bundled="home-assistant", profile="m5-max").result
    assert (result["basis"], result["verdict"], result["load"]["calls_started"]) == ("predicted", "pass", 15)
    assert result["cold"]["cold"]["turns"] >= 4
