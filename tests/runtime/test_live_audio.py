import time

import anyio
import numpy as np
import pytest
import soundfile

from agentsim.runtime.setup import RunSetup
from tests.engines.remote.loopback import WyomingServer, wyoming_server
from tests.playing import play, play_setup, scenario, together

pytestmark = pytest.mark.anyio


class Stamped(list):
    def append(self, event):
        super().append((time.monotonic(), event))


def streamed(folder, server, seconds):
    soundfile.write(folder / "line.wav", 0.3 * np.sin(np.arange(16_000 * seconds) * 0.2), 16_000)
    return (
        f"calls.dialogues=[{{turns: [{{caller: Hello., agent: Yes., audio: '{folder}/line.wav'}}]}}]",
        f"engines.ear={{kind: wyoming-asr, url: '{server.url}', stream: true}}",
    )


async def test_a_run_that_is_stopped_while_callers_speak_leaves_at_once_with_no_failed_turn(tmp_path):
    async with wyoming_server(WyomingServer("asr")) as server:
        setup = RunSetup.of(scenario(*streamed(tmp_path, server, 60), "engines.ear.slots=1", *together(3)))
        seen = []

        def play_until_queued():
            return play_setup(setup, on_progress=seen.append, cancelled=lambda: seen[-1].calls == 3)

        result = (await anyio.to_thread.run_sync(play_until_queued)).result
    assert seen[-1].queues["ear"] == (2, 1)
    assert (result["turns"]["scored"], result["turns"]["failed"]) == (0, 0)
    assert [event.type for event in server.received].count("audio-stop") == 1  # the warm-up's


async def test_a_streaming_asr_hears_the_speech_as_it_is_spoken_and_is_timed_from_its_end(tmp_path):
    async with wyoming_server(WyomingServer("asr")) as server:
        server.received = Stamped()
        played = await anyio.to_thread.run_sync(play, *streamed(tmp_path, server, 2))
    (turn,) = played.turns
    chunks = [(at, event) for at, event in server.received if event.type == "audio-chunk" and at > turn.spoke]
    assert sum(len(event.payload) for _, event in chunks) / 32_000 == pytest.approx(2.3, abs=0.02)
    assert chunks[0][0] < turn.due and chunks[-1][0] > turn.due + 0.299
    assert turn.jobs[0].started == pytest.approx(turn.due + 0.3, abs=1e-6) and turn.transcript == "Hello."
