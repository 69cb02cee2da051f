"""Plays one estimated engine by itself, in the way that benchmarks load a server."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import geometric_mean, median
from typing import Any

import anyio

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Duty, Generate, Message, Request, Speak, Transcribe
from agentsim.engines.modelled.costs import Costs, TtsCosts
from agentsim.engines.modelled.spec import Hardware, ModelledSpec
from agentsim.profiles.estimates.estimator import EstimatedEngine
from agentsim.profiles.schema import CostCase
from agentsim.records.turn import StageName
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.scenarios.entry import EngineEntry
from agentsim.stages.stage import Stage

_ROUNDS = 3  # so that the median request meets an engine that is already busy
_APART = 0.001  # seconds between the streams' first requests


@dataclass(frozen=True)
class Workload:
    streams: int = 1  # requests kept in flight
    prompt_tokens: int = 512
    output_tokens: int = 64
    audio: float = 3.0  # seconds heard or spoken
    arrivals: Sequence[float] | None = None  # in place of the streams, one request at each of these times

    def settings(self, stage: StageName) -> dict[str, Any]:
        """Gives the settings that an estimated engine needs to take these requests."""
        return {"context": max(32, self.prompt_tokens + self.output_tokens)} if stage == "llm" else {}

    def request(self, costs: Costs, call: int) -> Request:
        if costs.stage == "llm":
            return Generate(call, (Message("user", " a" * self.prompt_tokens),), " a" * self.output_tokens)
        if isinstance(costs, TtsCosts):
            spoken = self.audio - costs.leading_silence - costs.trailing_silence
            return Speak(call, "a" * max(1, round(spoken * costs.chars_per_second)))
        return Transcribe(call, Audio(self.audio), said="a")


@dataclass(frozen=True)
class MedianTimes:
    """Holds the median times of a workload's requests, in seconds, with their time in the queue."""

    first: float  # until the first output
    request: float
    token: float | None  # between an LLM's tokens, after the first


def play_drifting(estimate: EstimatedEngine, workload: Workload, end: CostCase) -> MedianTimes:
    """Plays an LLM's streams both in step, waiting for each other's prompts, and spread out.

    A real benchmark's streams drift part of the way from the first to the second. So the middle lies between
    the two, and each end takes the further one.
    """
    timings = [in_step := play_alone(estimate, workload, end)]
    if workload.streams > 1 and not workload.arrivals and estimate.engine.costs["stage"] == "llm":
        timings.append(play_alone(estimate, workload, end, gap=in_step.request / workload.streams))
    pick: Any = {"fast": min, "middle": geometric_mean, "slow": max}[end]
    firsts, wholes, tokens = zip(*map(astuple, timings), strict=True)
    return MedianTimes(pick(firsts), pick(wholes), tokens[0] and pick(tokens))


def play_alone(
    estimate: EstimatedEngine, workload: Workload, end: CostCase = "middle", gap: float = _APART
) -> MedianTimes:
    """Each stream sends a request as its last one ends, and they begin `gap` apart."""
    spec = as_benchmarked(estimate.engine.costs_at(end), Hardware(estimate.devices))
    starts = workload.arrivals or [stream * gap for stream in range(workload.streams)]
    times: list[tuple[float, float]] = []

    async def stream(stage: Stage, call: int, start: float) -> None:
        await anyio.sleep(start)
        for _ in range(1 if workload.arrivals else _ROUNDS):
            timing = stage.job()
            await stage.serve(workload.request(spec.costs, call), timing, lambda chunk: None)
            assert timing.first_chunk is not None and timing.ended is not None
            times.append((timing.first_chunk - timing.ready, timing.ended - timing.ready))
        stage.end_call(call)

    async def all_streams() -> None:
        async with spec.open(Duty(calls=workload.streams)) as engine, anyio.create_task_group() as streams:
            stage = Stage(engine)
            for call, start in enumerate(starts):
                streams.start_soon(stream, stage, call, start)

    on_virtual_clock(all_streams)
    gaps = workload.output_tokens - 1 if spec.stage == "llm" else 0
    return MedianTimes(
        first=median(first for first, _ in times),
        request=median(whole for _, whole in times),
        token=median(whole - first for first, whole in times) / gaps if gaps else None,
    )


def as_benchmarked(costs: dict[str, Any], hardware: Hardware) -> ModelledSpec:
    """To a benchmarked LLM a word is a token, and every request pays for its whole prompt."""
    if costs["stage"] == "llm":
        costs = costs | {"token_chars": None, "message_tokens": 0, "prefix_cache": "none"}
    return ModelledSpec(EngineEntry(costs["stage"], "modelled", costs), hardware)
