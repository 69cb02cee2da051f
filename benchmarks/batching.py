"""The LLM's tokens per second with 8 calls at once, against one at a time and against llama-server.

Usage: python benchmarks/batching.py [--threads N] [--rounds N] [--server PATH]

Every contender answers the same prompts with the same number of tokens, on the same GGUF and threads,
turn about. Prompt processing is included. Exits with 1 if a target is missed.

The server is the one that scripts/build-llama-server.sh compiles, from the same source and for the same
processor as llama-cpp-python. One that uses other CPU instructions is refused, since a lead over it would be
the build's and not the scheduler's.
"""

import argparse
import os
import re
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from statistics import median

import aiohttp
import anyio
from driving import CACHE, Job, ask, interleaved, opened

from agentsim.engines.interface import Duty, Engine, Generate, Message
from agentsim.engines.local.adapters.llama import Llama, LlamaSettings

SERVER = CACHE / "llama-server-native"
SYSTEM = "You answer the phone for a shop."
CALLS, CROWD, CONTEXT, TOKENS = 8, 50, 512, 20
SCATTERED = (1, 6, 14, 19, 27, 33, 41, 48)  # calls among the crowd, so that no two sequences are neighbours

TARGETS = {"one at a time": 1.7, "llama-server": 0.9}
OURS, CROWDED = f"{CALLS} at once", f"{CALLS} of {CROWD} calls"


def messages(call: int, number: int) -> tuple[Message, ...]:
    # The words differ from their first token on, so that only the system prompt is found in a cache.
    return Message("system", SYSTEM), Message("user", f"{chr(65 + number % 26)}{call}: where is my order?")


def worker_job(engine: Engine, batches: list[tuple[int, ...]], first_round: int = 0) -> Job:
    async def job(number: int) -> None:
        for calls in batches:
            requests = [
                Generate(call, messages(call % CALLS, first_round + number), " and" * TOKENS)
                for call in calls
            ]
            assert all(answer.report.tokens == TOKENS for answer in await ask(engine, *requests))

    return job


def require_same_instructions(program: Path) -> None:
    import llama_cpp

    # It describes its build as it starts, and then stops for want of a model.
    asked = [str(program), "--verbosity", "4", "--model", os.devnull, "--host", "127.0.0.1", "--port", "0"]
    log = subprocess.run(asked, capture_output=True, text=True, timeout=60)
    ours, theirs = (
        set(re.findall(r"(\w+) = 1\b", "".join(re.findall(r"CPU : .*", text))))
        for text in (llama_cpp.llama_print_system_info().decode(), log.stdout + log.stderr)
    )
    if ours != theirs:
        raise SystemExit(f"The two builds differ in {', '.join(sorted(ours ^ theirs))}; see --help.")
    print(f"Both builds use {' '.join(sorted(ours))}")


@asynccontextmanager
async def server_job(program: Path, threads: int) -> AsyncIterator[Job]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = {
        "--model": Llama.fetch(LlamaSettings(), Duty()).paths["model"],
        "--host": "127.0.0.1",
        "--port": port,
        "--parallel": CALLS,
        "--ctx-size": CALLS * CONTEXT,
        "--threads": threads,
        "--threads-batch": threads,
        "--gpu-layers": 0,
        "--cache-ram": 0,  # saving idle prompts would cost it time that the others do not spend
    }
    command = [str(part) for part in (program, *sum(flags.items(), ()))]
    pools = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))

    async def chat(call: int, number: int, tokens: int) -> None:
        written = [message._asdict() for message in messages(call, number)]
        body = {"messages": written, "max_tokens": tokens, "ignore_eos": True}
        async with http.post("/v1/chat/completions", json=body) as response:
            assert (await response.json())["usage"]["completion_tokens"] == tokens

    async def job(number: int, tokens: int = TOKENS) -> None:
        async with anyio.create_task_group() as tasks:
            for call in range(CALLS):
                tasks.start_soon(chat, call, number, tokens)

    async def is_up() -> bool:
        with suppress(aiohttp.ClientConnectionError):
            async with http.get("/health") as response:
                return response.ok
        return False

    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | pools, stdout=quiet, stderr=quiet) as process:
        try:
            async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
                while not await is_up():
                    if process.poll() is not None:
                        raise SystemExit(f"llama-server exited; run it to see why: {' '.join(command)}")
                    await anyio.sleep(0.1)
                await job(-1, tokens=1)  # puts the system prompt in every slot
                yield job
        finally:
            process.kill()


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--server", type=Path, default=SERVER)
    arguments = parser.parse_args()
    if not arguments.server.exists():
        parser.error("llama-server is missing; run scripts/build-llama-server.sh .venv/bin/python")
    require_same_instructions(arguments.server)

    duty = Duty(system_prompt=SYSTEM, threads=arguments.threads)
    async with (
        opened("llama-cpp", duty, context=CONTEXT, sequences=CALLS) as few,
        opened("llama-cpp", duty, context=CONTEXT, sequences=CROWD) as many,
        server_job(arguments.server, arguments.threads) as server,
    ):
        await ask(
            many,
            *(
                Generate(call, (Message("system", SYSTEM), Message("user", "Hi")), "")
                for call in range(CROWD)
            ),
        )
        jobs = {
            "one at a time": worker_job(few, [(call,) for call in range(CALLS)], first_round=13),
            "llama-server": server,
            OURS: worker_job(few, [tuple(range(CALLS))]),
            CROWDED: worker_job(many, [SCATTERED]),
        }
        seconds = await interleaved(jobs, arguments.rounds)

    print(f"{'':16} tokens/s   {OURS} is   target")
    met = True
    for name, times in seconds.items():
        ratio = median(theirs / ours for theirs, ours in zip(times, seconds[OURS], strict=True))
        verdict = ""
        if target := TARGETS.get(name):
            met &= ratio >= target
            verdict = f">= {target} {'met' if ratio >= target else 'MISSED'}"
        print(f"{name:16} {CALLS * TOKENS / median(times):8.1f} {ratio:13.2f}x   {verdict}".rstrip())
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(anyio.run(main))
