"""Real Pipecat pipelines on pretend phone lines, for pipecat_agreement.py. It runs in .cache/frameworks.

    pipecat_bot.py URL PRESET CALLS RAMP SECONDS CLIP...

Each call has Pipecat's defaults: Silero VAD, the Smart Turn model (or, for pipecat-timeout, the speech
time-out), its aggregators and sentence splitter, and its OpenAI services, all three pointed at URL. Only the
transport is ours. It feeds the caller's audio in real time, and notes when the reply is heard. The silences
and the CPU time are printed as JSON.
"""

import asyncio
import itertools
import json
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or onnxruntime reports to Microsoft
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, which would count as Pipecat's CPU time

import numpy as np
import soundfile
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import InputAudioRawFrame, OutputAudioRawFrame, StartFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.stt import OpenAISTTService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.services.stt_service import STTService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.user_stop import BaseUserTurnStopStrategy, SpeechTimeoutUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

RATE = 16_000
FRAME = 320  # samples: the 20 ms of a phone line's packet
AUDIBLE = 32768 * 10 ** (-40 / 20)
THINK = 0.5
TIMEOUT = 15.0
START_TIMEOUT = 120.0

_PARAMS = TransportParams(audio_in_enabled=True, audio_out_enabled=True)


class Mouth(BaseInputTransport):
    """Sends each frame when its last sample has been spoken. A loop that is late does not slow the caller."""

    def __init__(self) -> None:
        super().__init__(_PARAMS)
        self.ready = asyncio.Event()
        self.clock = 0.0  # when the last sample sent was spoken

    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)
        self.ready.set()

    async def say(self, samples: np.ndarray) -> float:
        """Returns the time of the last sample."""
        self.clock = self.clock or time.monotonic()
        last = self.clock + samples.size / RATE
        for frame in np.pad(samples, (0, -samples.size % FRAME)).reshape(-1, FRAME):
            self.clock += FRAME / RATE
            await asyncio.sleep(self.clock - time.monotonic())
            await self.push_audio_frame(InputAudioRawFrame(frame.tobytes(), RATE, 1))
        return last

    async def keep_quiet(self, seconds: float = FRAME / RATE) -> None:
        await self.say(np.zeros(round(seconds * RATE), np.int16))


class Ear(BaseOutputTransport):
    """Takes audio at the pace that it plays."""

    def __init__(self) -> None:
        super().__init__(_PARAMS)
        self.heard: float | None = None  # the first reply to begin since this was cleared
        self.played_until = 0.0
        self._between_replies = True

    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame: OutputAudioRawFrame) -> bool:
        begins = max(time.monotonic(), self.played_until)
        loud = np.flatnonzero(np.abs(np.frombuffer(frame.audio, np.int16)) > AUDIBLE)
        self._between_replies |= begins > self.played_until + THINK
        if self._between_replies and loud.size:
            self._between_replies = False
            self.heard = self.heard or begins + loud[0] / frame.sample_rate
        self.played_until = begins + frame.num_frames / frame.sample_rate
        await asyncio.sleep(begins - time.monotonic())
        return True


class Bot:
    """One call's pipeline."""

    def __init__(
        self,
        url: str,
        preset: str,
        mouth: Mouth,
        prompt: str | None = None,
        ear: Ear | None = None,
        stop: list[BaseUserTurnStopStrategy] | None = None,
        stt: STTService | None = None,
    ) -> None:
        if not url.startswith("http://127.0.0.1:"):
            raise SystemExit(f"{url}: the server must be on loopback")
        server = {"base_url": url, "api_key": "unused"}
        stop = [SpeechTimeoutUserTurnStopStrategy()] if preset == "pipecat-timeout" else stop
        turns = UserTurnStrategies(stop=stop)
        listening = LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer(), user_turn_strategies=turns)
        user, assistant = LLMContextAggregatorPair(LLMContext(), user_params=listening)
        self.mouth, self.ear = mouth, ear or Ear()
        self.llm = OpenAILLMService(**server, settings=OpenAILLMService.Settings(system_instruction=prompt))
        stt, tts = stt or OpenAISTTService(**server), OpenAITTSService(**server)
        self.pipeline = Pipeline([self.mouth, stt, user, self.llm, tts, self.ear, assistant])

    async def ask(self, clip: np.ndarray, timeout: float = TIMEOUT) -> float | None:
        """The silence after the caller's speech. None where no reply came."""
        due = await self.mouth.say(clip)
        self.ear.heard = None
        while self.ear.heard is None and self.mouth.clock < due + timeout:
            await self.mouth.keep_quiet()
        return None if self.ear.heard is None else self.ear.heard - due

    async def hear_out(self, think: float) -> None:
        while self.mouth.clock < self.ear.played_until + think:
            await self.mouth.keep_quiet()


def read_clip(path: str | Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="int16")
    assert rate == RATE
    return samples


async def measure(bots: list[Bot], ramp: float, seconds: float, clips: list[np.ndarray]) -> NoReturn:
    """Turns that are due in `seconds` after the ramp count, and the load stays on until they have ended."""
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(*(PipelineWorker(bot.pipeline, idle_timeout_secs=None) for bot in bots))
    silences: dict[tuple[int, int], float | None] = {}  # None until the reply comes
    busy = set(range(len(bots)))  # calls that may still add to those

    async def call(number: int, bot: Bot) -> None:
        await asyncio.sleep(number * ramp / len(bots))
        await bot.mouth.keep_quiet(0.5)
        for turn in itertools.count(number):
            clip = clips[turn % len(clips)]
            due = bot.mouth.clock + clip.size / RATE
            if due >= began + seconds:
                busy.discard(number)
            elif due >= began:
                silences[number, turn] = None
            silence = await bot.ask(clip)
            if (number, turn) in silences:
                silences[number, turn] = silence
            await bot.hear_out(THINK)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(runner.run())
        async with asyncio.timeout(START_TIMEOUT):
            for bot in bots:
                await bot.mouth.ready.wait()
        began = time.monotonic() + ramp
        for number, bot in enumerate(bots):
            tasks.create_task(call(number, bot))
        await asyncio.sleep(ramp)
        cpu, wall = time.process_time(), time.monotonic()
        await asyncio.sleep(seconds)
        cores = (time.process_time() - cpu) / (time.monotonic() - wall)
        while busy and time.monotonic() < began + seconds + TIMEOUT:
            await asyncio.sleep(0.1)
        print(json.dumps({"silences": list(silences.values()), "cores": cores}), flush=True)
        os._exit(0)  # an overloaded pipeline works through its backlog before it stops


async def main() -> None:
    url, preset, calls, ramp, seconds, *paths = sys.argv[1:]
    logger.remove()
    logger.add(sys.stderr, level="ERROR")
    bots = [Bot(url, preset, Mouth()) for _ in range(int(calls))]
    await measure(bots, float(ramp), float(seconds), [read_clip(path) for path in paths])


if __name__ == "__main__":
    asyncio.run(main())
