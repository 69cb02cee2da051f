"""The published agents in pipelines.yaml, and what a prediction makes of each. fit.py scores them."""

import json
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import anyio
import yaml

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Generate, Message, Speak, Transcribe
from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.profiles.schema import CostCase
from agentsim.records.turn import STAGES
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunSetup
from agentsim.runtime.timed_request import time_request
from agentsim.scenarios.loading import Override, load_scenario
from agentsim.stages.stage import Stage

_CALLS_FOR_A_TURN = 12  # that keep one turn in flight, by which the ends of a range are weighed
_CALLER_PACE = 15  # characters a second
_TURNS = 200


@dataclass(frozen=True)
class PublishedAgent:
    source: str
    card: str
    in_flight: bool
    median_ms: dict[int, float]
    heard: float
    sentence_tokens: int
    sentence_chars: int
    reply_tokens: int
    asr: dict[str, Any]
    llm: dict[str, Any]
    tts: dict[str, Any]
    turn_taking: dict[str, Any] = field(default_factory=dict)

    def predicted_ms(self, load: int, end: CostCase) -> float:
        setup = self._setup(load * _CALLS_FOR_A_TURN if self.in_flight else load, end)
        if self.in_flight:
            return 1000 * on_virtual_clock(lambda: self._keep_in_flight(setup, load))
        return play(setup.prepared()).result.silence_ms.p50

    @property
    def _sentence(self) -> str:
        words = self.sentence_tokens - 1
        return " ".join("a" * ((self.sentence_chars + word) // words - 1) for word in range(words)) + "."

    @property
    def _reply(self) -> str:
        return f"{self._sentence} B{' b' * (self.reply_tokens - self.sentence_tokens - 2)}."

    def _setup(self, calls: int, end: CostCase) -> RunSetup:
        turn = {"caller": ("word " * 100)[: round(self.heard * _CALLER_PACE)], "agent": self._reply}
        keys = {
            "engines": {
                stage: {"kind": "estimated", "stage": stage, **getattr(self, stage)} for stage in STAGES
            },
            **{stage: stage for stage in STAGES},
            "calls.dialogues": [{"turns": [turn] * 6}],
            "turn_taking": self.turn_taking,
            "load.concurrency": calls,
            "turns": _TURNS,
            "baseline": False,
        }
        profile = load_profile(self.card)
        overrides = [Override.parse(f"{key}={json.dumps(value)}") for key, value in keys.items()]
        return predicted_setup(load_scenario("callcenter-vllm", overrides, profile.devices), profile, end)

    async def _keep_in_flight(self, setup: RunSetup, turns: int) -> float:
        """Gives the median seconds from a clip to the first sentence's audio, which is all that is spoken."""
        times: list[float] = []

        async def client(asr: Stage, llm: Stage, tts: Stage, call: int) -> None:
            for number in range(max(8, _TURNS // turns)):
                began = anyio.current_time()
                await time_request(asr, Transcribe(call, Audio(self.heard), said="a"))
                asked = (Message("user", f"{call} {number}{' a' * 16}"),)
                await time_request(llm, Generate(call, asked, self._sentence))
                spoken = await time_request(tts, Speak(call, self._sentence))
                times.append(spoken.chunks[0][0] - began)

        async with AsyncExitStack() as opened:
            engines = {
                spec.stage: await opened.enter_async_context(spec.open(setup.stack.duty))
                for spec in setup.stack.specs.values()
            }
            stages = [Stage(engines[stage]) for stage in STAGES]
            async with anyio.create_task_group() as clients:
                for call in range(turns):
                    clients.start_soon(client, *stages, call)
        return median(times)


def read_agents() -> Iterator[PublishedAgent]:
    for keys in yaml.safe_load(Path(__file__).with_name("pipelines.yaml").read_text(encoding="utf-8")):
        yield PublishedAgent(**keys)
