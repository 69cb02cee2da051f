"""Sets the estimates of engines that share a card beside what people measured.

    python benchmarks/estimates/sharing.py

A figure is a ratio, shared over alone. The device's `switching` and the two constants for small kernels were
chosen from these rows, so they show that one mechanism explains them all, and are not an unseen test.
The sources are four-ways, flatshare and sglang-omni-mps in sources.csv.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import anyio

from agentsim.engines.interface import Duty
from agentsim.engines.modelled.spec import Hardware, ModelledSpec
from agentsim.engines.resolved import ResolvedEngine
from agentsim.profiles.estimates.alone import Workload, as_benchmarked
from agentsim.profiles.estimates.cards import find_card
from agentsim.profiles.estimates.estimator import estimate
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.runtime.timed_request import time_request
from agentsim.stages.stage import Stage

_SECONDS = 60


@dataclass(frozen=True)
class Server:
    """Is one process, with a closed loop of requests."""

    settings: dict[str, Any]
    workload: Workload


def request_times(card: str, sharing: str, servers: list[Server]) -> list[list[float]]:
    """Plays the servers together on one card, and gives the times of each one's requests."""
    hardware = Hardware({"gpu": find_card(card)[1].device.model_copy(update={"sharing": sharing})})
    times: list[list[float]] = [[] for _ in servers]

    def modelled(server: Server) -> ModelledSpec:
        stage = server.settings["stage"]
        entry = ResolvedEngine(stage, "estimated", server.settings | server.workload.settings(stage))
        return as_benchmarked(estimate(entry, card).engine.costs | {"jitter": "10%"}, hardware)

    async def stream(spec: ModelledSpec, stage: Stage, number: int, call: int) -> None:
        while (began := anyio.current_time()) < _SECONDS:
            await time_request(stage, servers[number].workload.request(spec.costs, call))
            times[number].append(anyio.current_time() - began)

    async def all_streams() -> None:
        async with AsyncExitStack() as opened, anyio.create_task_group() as streams:
            for number, spec in enumerate([modelled(server) for server in servers]):
                calls = servers[number].workload.streams
                stage = Stage(await opened.enter_async_context(spec.open(Duty(calls=calls, seed=number))))
                for call in range(calls):
                    streams.start_soon(stream, spec, stage, number, call)

    on_virtual_clock(all_streams)
    return times


def slowdown(card: str, sharing: str, server: Server, neighbour: Server) -> float:
    shared, alone = (request_times(card, sharing, servers)[0] for servers in ([server, neighbour], [server]))
    return fmean(shared) / fmean(alone)


def throughput_gain(card: str, sharing: str, alone: Server, together: list[Server]) -> float:
    def throughput(servers: list[Server]) -> float:
        times = request_times(card, sharing, servers)
        return sum(server.workload.streams / fmean(own) for server, own in zip(servers, times, strict=True))

    return throughput(together) / throughput([alone])


def served(stage: str, model: str, runtime: str, workload: Workload, **settings: Any) -> Server:
    return Server({"stage": stage, "model": model, "runtime": runtime, **settings}, workload)


def main() -> None:
    chat = {n: served("llm", "Qwen/Qwen2.5-3B", "vllm", Workload(n, 512, 128)) for n in (4, 32, 64)}
    prefills = served(
        "llm", "Qwen/Qwen3-4B", "vllm", Workload(1, 8000, 1), quantisation="fp8", step_tokens=512
    )
    whisper = served("asr", "whisper-large-v3-turbo", "vllm", Workload(audio=2.6))
    kokoro = served("tts", "kokoro", "kokoro-fastapi", Workload(audio=3.5))
    voice = served("tts", "qwen3-tts-1.7b", "vllm", Workload(16, audio=4))
    rows = [
        ("an LLM's time beside a busy one", 2.59, slowdown("a100-40", "sliced", chat[4], chat[64])),
        ("two LLM servers' throughput", 0.63, throughput_gain("a100-40", "sliced", chat[64], [chat[32]] * 2)),
        ("Whisper's time beside prefills", 1.46, slowdown("rtx-5060-ti", "sliced", whisper, prefills)),
        ("Kokoro's time beside prefills", 1.28, slowdown("rtx-5060-ti", "sliced", kokoro, prefills)),
        ("two replicas of a voice", 1.28, throughput_gain("h200", "sliced", voice, [voice] * 2)),
        ("the same under MPS", 1.62, throughput_gain("h200", "mps", voice, [voice] * 2)),
        ("three replicas, of another voice", 1.03, throughput_gain("h100", "sliced", voice, [voice] * 3)),
        ("the same under MPS", 2.16, throughput_gain("h100", "mps", voice, [voice] * 3)),
    ]
    print("| shared over alone | published | estimated |\n|---|---|---|")
    for name, published, estimated in rows:
        print(f"| {name} | {published:.2f} | {estimated:.2f} |")


if __name__ == "__main__":
    main()
