"""How fast a prediction is: against a bare SimPy model of the same calls, and as the problem grows.

    python benchmarks/prediction_speed.py             # about a minute a round
    python benchmarks/prediction_speed.py --million   # the memory of a million turns; about 10 minutes

Each prediction is timed from the scenario file to result.json and turns.jsonl on disk. It plays the
middle of the profile's range, as SimPy does. Two cases also start Python and import everything: a new
process that does only that, and `agentsim run`, which plays the ends of the range as well.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

import simpy

from agentsim.profiles.files import bundled_profiles, load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.calls import CallScripts, TurnScript
from agentsim.scenarios.loading import Override, load_scenario
from agentsim.stages.phrasing import SentenceSplitter
from agentsim.text_length import split_tokens

PROFILE = "m5-max"
CALLS = 50
MODELS = "engines.whisper.model=openai/whisper-small", "engines.smollm.model=Llama 2 7B Q4_0"  # the profile's


def set_up(*settings: str, profile: str | Path = PROFILE) -> RunSetup:
    overrides = [Override.parse(setting) for setting in (f"load.concurrency={CALLS}", *MODELS, *settings)]
    return predicted_setup(load_scenario("callcenter", overrides), load_profile(profile), "middle")


def predict(*settings: str, profile: str | Path = PROFILE) -> int:
    with tempfile.TemporaryDirectory() as folder:
        return play(set_up(*settings, profile=profile), Path(folder)).tally.scored


def in_a_new_process(setting: str) -> int:
    code = f"from prediction_speed import predict; print(predict({setting!r}))"
    return int(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent))


def command(*options: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        words = ["run", "callcenter", "--profile", PROFILE, "--concurrency", str(CALLS), *options]
        words += [f"--set={model}" for model in MODELS]
        result = subprocess.check_output(
            [sys.executable, "-m", "agentsim", *words, "--json", "--out", folder], stderr=subprocess.DEVNULL
        )
    return int(json.loads(result)["turns"]["scored"])


def overloaded(calls: int) -> int:
    """Every turn times out, and leaves its cancelled work on eight shared cores."""
    settings = (
        f"load.concurrency={calls}",
        "duration=60s",
        "turn_taking.timeout=30s",
        "warmup=20s",
        "load.ramp=10s",
        "llm=200ms",
        "tts=50ms",
    )
    ear = "engines.ear={kind: modelled, stage: asr, fixed: 500ms, jitter: 30%, device: cpu}"
    overrides = map(Override.parse, (*settings, "asr=ear", ear, "devices.cpu={kind: cpu, cores: 8}"))
    with tempfile.TemporaryDirectory() as folder:
        return play(RunSetup.of(load_scenario("callcenter", list(overrides))), Path(folder)).tally.scored


def bare_simpy(seconds: float) -> Callable[[], int]:
    """The same calls and costs, with an event for each token, and ASR and TTS taking turns at a resource.

    It has no batching, no time-outs, no playback and no records. Its calls are made before it is timed.
    """
    model = set_up()
    asr, llm, tts = (plan.costs for plan in model.stack.specs.values())
    scripts = CallScripts(model.scenario)

    def sentences(turn: TurnScript) -> list[tuple[int, int]]:
        splitter = SentenceSplitter("en")
        texts = [*splitter.push(turn.reply), *splitter.flush()]
        return [(len(split_tokens(text, llm.token_chars)), len(text)) for text in texts]

    calls = [
        [(turn, sentences(turn)) for turn in scripts.call(n).turns] for n in range(int(seconds / 15) * CALLS)
    ]

    def simulate() -> int:
        world, silences = simpy.Environment(), []
        ear, voice = simpy.Resource(world), simpy.Resource(world)

        def line(first: int) -> Iterator[Any]:
            for turn, reply in itertools.chain.from_iterable(calls[first::CALLS]):
                yield world.timeout(turn.line.seconds)
                due, heard = world.now, None
                yield world.timeout(0.3)
                with ear.request() as slot:
                    yield slot
                    yield world.timeout(asr.fixed.median + asr.per_char.median * len(turn.line.text))
                for tokens, chars in reply:
                    for _ in range(tokens):
                        yield world.timeout(llm.per_token.median)
                    with voice.request() as slot:
                        yield slot
                        yield world.timeout(tts.per_char.median * chars)
                    heard = heard or world.now
                silences.append(heard - due)
                yield world.timeout(max(0, heard + len(turn.reply) / 15 - world.now) + turn.think)

        for first in range(CALLS):
            world.process(line(first))
        world.run(until=seconds)
        return len(silences)

    return simulate


def ten_machines(folder: Path) -> tuple[Path, list[str]]:
    """The profile with ten of its GPU, and the settings that put a replica of each engine on each."""
    profile = json.loads(bundled_profiles()[PROFILE].read_text())
    profile["devices"] = {f"gpu{n}": profile["devices"]["gpu"] for n in range(10)}
    for engine in profile["engines"].values():
        engine["costs"]["device"] = list(profile["devices"])
    (folder / "ten.json").write_text(json.dumps(profile))
    return folder / "ten.json", [f"engines.{name}.replicas=10" for name in ("whisper", "smollm", "piper")]


def compare_speeds(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        profile, replicas = ten_machines(Path(folder))
        cases = {
            "SimPy, an hour of 50 calls": bare_simpy(3600),
            "agentsim, an hour of 50 calls": lambda: predict("duration=1h"),
            "agentsim, 6 minutes of 50 calls": lambda: predict("duration=6min"),
            "agentsim, 6 minutes of 500 on 10 GPUs": lambda: predict(
                "duration=6min", f"load.concurrency={10 * CALLS}", *replicas, profile=profile
            ),
            "the hour in a new process": lambda: in_a_new_process("duration=1h"),
            "the hour by `agentsim run`": lambda: command("--duration", "1h"),
            "a minute's overload by 1,000 calls": lambda: overloaded(1000),
            "a minute's overload by 5,000 calls": lambda: overloaded(5000),
        }
        predict("duration=10s")  # imports
        seconds: dict[str, list[float]] = {name: [] for name in cases}
        turns = {}

        def timed(name: str) -> float:
            began = time.perf_counter()
            turns[name] = cases[name]()
            return time.perf_counter() - began

        # One run of a short case would catch one moment of a drifting machine, so they surround the hour.
        bare, hour, short, wide, fresh, *others = cases
        order = [*[bare, short] * 2, bare, hour, bare, fresh, *[short, bare] * 2, wide, short, *others]
        for _ in range(rounds):
            times = [(name, timed(name)) for name in order]
            for name in cases:
                seconds[name].append(fmean(took for case, took in times if case == name))
    for name, times in seconds.items():
        print(
            f"{name:40}{median(times):7.2f} s{turns[name]:8} turns{turns[name] / median(times):8.0f} turns/s"
        )
    bare, hour, short, wide, fresh, whole, overload, deep = cases
    took = median(seconds[hour])
    print(f"\nan hour takes {took:.1f} s: {3600 / took:.0f} times faster than real time")
    # With no GPU to share, SimPy plays more turns in the hour.
    per_turn = turns[bare] / turns[hour]
    for name, top, bottom, scale, target in [
        ("against SimPy, turn for turn", hour, bare, per_turn, 4.5),
        ("with Python's start and the imports", fresh, bare, per_turn, 5),
        ("with the ends of the range too", whole, bare, per_turn, None),
        ("ten times the time", hour, short, 1, 11),
        ("ten times the calls and hardware", wide, short, 1, 15),
        ("five times the overload", deep, overload, 1, 7.5),
    ]:
        ratio = scale * median(a / b for a, b in zip(seconds[top], seconds[bottom], strict=True))
        verdict = f"   target at most {target}: {'met' if ratio <= target else 'MISSED'}" if target else ""
        print(f"{name:40}{ratio:7.1f}x{verdict}")


def million_turns() -> None:
    began = time.perf_counter()
    turns = command("--turns", "1000000")
    peak = (
        resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        * (1 if sys.platform == "darwin" else 1024)
        / 1e6
    )
    print(f"{turns:,} turns in {time.perf_counter() - began:.0f} s")
    print(f"peak memory {peak:.0f} MB   target under 500: {'met' if peak < 500 else 'MISSED'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--million", action="store_true")
    arguments = parser.parse_args()
    million_turns() if arguments.million else compare_speeds(arguments.rounds)
