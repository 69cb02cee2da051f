"""Dials real agents, imports the logs of those same calls, and expects the silences that were heard."""

import asyncio
import operator
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
import soundfile

from agentsim.audio.clips import Audio
from agentsim.errors import BadInput
from tests.agents import peers
from tests.agents.calling import call
from tests.importers.importing import imported

PYTHON, MAKING = peers.PIPECAT[0], Path(__file__).with_name("making")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON.exists(), reason="run scripts/frameworks-env.sh"),
]

SPEECH = Audio.of(*soundfile.read(peers.EXAMPLE / "opening.flac", dtype="int16"))
ASR = 0.8  # seconds, so long that a silence which leaves it out is far beyond the margins below
VAD_ERROR, TRANSPORT = 150, 300  # ms


@dataclass
class Dialled:
    """Holds the silences of calls that were made in pairs. A pair's second call has one turn more."""

    folder: Path
    heard: list[list[int]]

    def excess(self, done):
        """Gives how much longer than the log's each silence was for its caller, call by call."""
        logged = defaultdict(list)
        for turn in done.turns:
            logged[turn["call"]].append(turn["silence_ms"])
        calls = [logged[number] for number in sorted(logged, key=lambda n: (n // 2, len(logged[n])))]
        assert list(map(len, calls)) == list(map(len, self.heard))
        return [list(map(operator.sub, heard, own)) for heard, own in zip(self.heard, calls, strict=True)]

    def assert_agrees(self, done):
        """A busy machine adds to some turns outside the log's view, while a misreading shortens them all."""
        excess = self.excess(done)
        assert min(map(min, excess)) > -VAD_ERROR and max(map(min, excess)) < TRANSPORT, excess


def dial(agent, argument, folder, kind, *pairs):
    (ended := folder / "ended").mkdir()
    heard = []
    with peers.listening([PYTHON, MAKING / agent], argument, folder) as (port, _):

        def make(path, turns):
            keys = {"kind": kind, "url": f"ws://127.0.0.1:{port}/{path}", "greeting_wait": "2s"}
            return call(keys | {"answer_timeout": "60s"}, turns=turns, speech=SPEECH, timeout="60s")

        async def make_both(first, second):
            return await asyncio.gather(make(first, 3), make(second, 4))

        for pair in pairs:
            heard += asyncio.run(make_both(*pair))
            deadline = time.monotonic() + 120
            while len(list(ended.iterdir())) < len(heard):
                assert time.monotonic() < deadline, "the agent did not end its calls"
                time.sleep(0.1)
    assert {outcome for caller in heard for outcome in caller.outcomes} == {"answered"}
    return Dialled(folder, [caller.silences for caller in heard])


@pytest.fixture(scope="module")
def pipecat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipecat")
    (replies := folder / "replies.json").write_text('["At nine."]')
    with peers.scripted_engines(replies, ASR) as url:
        return dial(
            "pipecat_dialled.py", url, folder, "pipecat", ("hesitant", "default"), ("timeout", "untraced")
        )


@pytest.fixture(scope="module")
def livekit(tmp_path_factory):
    return dial("livekit_dialled.py", ASR, tmp_path_factory.mktemp("livekit"), "pcm", ("", ""))


def without(pattern, log, tmp_path):
    (tmp_path / "bot.log").write_text(re.sub(rf"(?m)^.*({pattern}).*\n", "", log.read_text()))
    return imported(tmp_path, tmp_path / "bot.log")


def test_pipecats_traces_give_the_silences_that_were_heard(pipecat, tmp_path):
    traced = Dialled(pipecat.folder, pipecat.heard[:-1])
    traced.assert_agrees(imported(tmp_path, pipecat.folder / "traces.log"))


@pytest.mark.parametrize("log", ["ids.log", "each"])
def test_pipecats_debug_logs_give_the_silences_that_were_heard(pipecat, log, tmp_path):
    done = imported(tmp_path, pipecat.folder / log)
    pipecat.assert_agrees(done)
    assert "understated_silence" not in done.warnings


def test_pipecats_debug_log_gives_them_with_tracing_off_and_books_each_stage_its_own(pipecat, tmp_path):
    assert "End of Turn complete due to stop_secs" in (pipecat.folder / "ids.log").read_text()
    done = without("turn_trace_observer", pipecat.folder / "ids.log", tmp_path)
    pipecat.assert_agrees(done)
    assert "understated_silence" not in done.warnings
    assert set(done.result["engines"]) == {
        "asr OpenAISTTService",
        "asr NeverFinalSTTService",
        "llm OpenAILLMService",
        "tts OpenAITTSService",
    }


def test_pipecats_debug_log_cannot_pass_with_metrics_off_too(pipecat, tmp_path):
    done = without("turn_trace_observer|frame_processor_metrics", pipecat.folder / "ids.log", tmp_path)
    assert min(map(min, pipecat.excess(done))) > -VAD_ERROR
    assert "understated_silence" in done.warnings


def test_pipecats_calls_that_overlap_with_no_ids_are_refused(pipecat, tmp_path):
    with pytest.raises(BadInput, match="mixes calls that overlap"):
        imported(tmp_path, pipecat.folder / "default.log")


@pytest.mark.parametrize("log", ["reports", "metrics.log"])
def test_livekits_logs_give_the_silences_that_were_heard(livekit, log, tmp_path):
    done = imported(tmp_path, livekit.folder / log)
    livekit.assert_agrees(done)
    assert ("understated_silence" in done.warnings) == (log == "metrics.log")
