"""How often a run's 90% interval holds the p95 of a very long run, and how often it passes wrongly.

    python benchmarks/interval_coverage.py [--seeds 60] [--turns 600] [--long-run 60000]

It counts and takes no timings, so its figures are the same on any machine.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from agentsim.results.judge import judge, verdict_of
from agentsim.results.statistics import ranked
from agentsim.results.turn_series import TurnSeries
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.loading import load_scenario

HELD, PASSED_WRONGLY = 0.85, 0.05  # the targets, as shares of the runs
TOO_TIGHT, ROOMY = 0.9, 2.0  # limits, as multiples of the truth
STRETCHES = 20  # the long run is also cut into these, to try longer runs at no more cost

LINES = [
    {"caller": "Is the shop open today?", "agent": "Yes, until six this evening."},
    {"caller": "Do you have it in blue?", "agent": "We do. There are four left on the shelf."},
    {"caller": "Please keep one for me.", "agent": "Done, it is at the front desk."},
]
ON_THE_DEVICE = {"kind": "modelled", "jitter": "30%", "device": "box"}
SPEECH = {
    "asr": "ear",
    "llm": "none",
    "tts": "voice",
    "engines": {
        "ear": ON_THE_DEVICE | {"stage": "asr", "fixed": "100ms"},
        "voice": ON_THE_DEVICE | {"stage": "tts", "fixed": "40ms", "per_char": "3ms"},
    },
}
BATCHED = {"stage": "llm", "per_token": "30ms", "per_prompt_token": "2ms", "batch": {1: 1, 8: 3}, "slots": 64}
THINKING = {"asr": "none", "llm": "brain", "tts": "100ms", "engines": {"brain": ON_THE_DEVICE | BATCHED}}
GPU, SLICED, CPU = {"kind": "gpu"}, {"kind": "gpu", "sharing": "sliced"}, {"kind": "cpu", "cores": 2}


def system(stack: dict, device: dict, turns_a_call: int = 3, **load: object) -> dict:
    dialogue = {"turns": [LINES[turn % len(LINES)] for turn in range(turns_a_call)]}
    calls = {"think_time": {"median": "1s", "p95": "2s"}, "dialogues": [dialogue]}
    return stack | {"baseline": False, "devices": {"box": device}, "load": load, "calls": calls}


SYSTEMS = {
    "GPU, 21 lines": system(SPEECH, GPU, concurrency=21),
    "sliced GPU, 8 lines": system(SPEECH, SLICED, concurrency=8),
    "GPU, arrivals": system(SPEECH, GPU, arrival_rate="69/min"),
    "shared CPU, arrivals": system(SPEECH, CPU, arrival_rate="123/min"),
    "sliced GPU, arrivals": system(SPEECH, SLICED, arrival_rate="31/min"),
    "GPU, arrivals of 12-turn calls": system(SPEECH, GPU, 12, arrival_rate="13.4/min"),
    "batching LLM, arrivals": system(THINKING, GPU, arrival_rate="80/min"),
}


def run(keys: dict, seed: int, turns: int) -> tuple[TurnSeries, float]:
    """With the share of the time that its device was busy."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "system.json")
        file.write_text(json.dumps(keys | {"seed": seed, "turns": turns}))
        played = play(RunSetup.of(load_scenario(file)).prepared())
    if played.result.interrupted:
        raise KeyboardInterrupt
    busy = sum(engine.device_busy or 0 for engine in played.result.engines.values())
    return played.tally.series(), busy / keys["devices"]["box"].get("cores", 1)


def shares(runs: Sequence[TurnSeries], truth: float) -> tuple[float, float, float, float]:
    """Of the runs: whose interval held the truth, had an upper bound, passed wrongly, and passed with room.

    Warnings are left out, since they could only withhold a pass.
    """

    def verdicts(limit: float) -> list[str | None]:
        return [verdict_of(judge({"silence_p95": limit}, evidence)) for evidence in runs]

    bounded = fmean(verdict == "pass" for verdict in verdicts(1e9))
    passed = [fmean(verdict == "pass" for verdict in verdicts(times * truth)) for times in (TOO_TIGHT, ROOMY)]
    return fmean(verdict == "inconclusive" for verdict in verdicts(truth)), bounded, *passed


def main(seeds: int, turns: int, long_run: int) -> bool:
    print("| system | busy | true p95 | runs | held it | bounded | passed 0.9x | passed 2x |")
    met = True
    for name, keys in SYSTEMS.items():
        whole, busy = run(keys, 999_999, long_run)
        truth, edges = ranked(whole.silences, 0.95), [*whole.dues[:: long_run // STRETCHES], float("inf")]
        tries = {
            f"{seeds} of {turns:,} turns": [run(keys, seed, turns)[0] for seed in range(seeds)],
            f"{STRETCHES} of {long_run // STRETCHES:,}": [*map(whole.between, edges[:STRETCHES], edges[1:])],
        }
        for label, runs in tries.items():
            held, _, wrongly, _ = counts = shares(runs, truth)
            met &= held >= HELD and wrongly <= PASSED_WRONGLY
            cells = [name, f"{busy:.0%}", f"{truth:.2f} s", label, *(f"{share:.0%}" for share in counts)]
            print(f"| {' | '.join(cells)} |", flush=True)
    print("The targets are", "met." if met else "MISSED.")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--turns", type=int, default=600)
    parser.add_argument("--long-run", type=int, default=60_000)
    sys.exit(not main(**vars(parser.parse_args())))
