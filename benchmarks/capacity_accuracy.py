"""How near `agentsim capacity` comes to limits that are known from very long runs.

    python benchmarks/capacity_accuracy.py [--seeds 100] [--find-limits]

It counts and takes no timings, so its figures are the same on any machine. The default seeds take about four
CPU-minutes, and 100 take over an hour, most of it on the shared GPU, whose last two loads differ by 3%.
"""

import argparse
import json
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from statistics import fmean

from agentsim.planning.capacity.load_axis import SearchOptions
from agentsim.planning.capacity.search import CapacityPlanner, Machine
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.run_spec import RunSpec
from agentsim.planning.runner import run_plan
from agentsim.results.model import Check
from agentsim.scenarios.loading import load_scenario

WITHIN, OVERSTATED = 0.90, 0.09  # the targets, as shares of the seeds
NEAR = 0.10  # of the limit, which is what the search aims for
LONG_RUN_TURNS = 60_000
LONG_RUN_SEED = 999_999


@dataclass(frozen=True)
class System:
    """A TTS engine alone, since a turn of one takes the least time to predict."""

    limit: int  # from --find-limits
    seeds: int  # by default
    reply: str
    voice: dict
    slo: dict

    def experiment(self, seed: int) -> Experiment:
        scenario = {
            "seed": seed,
            "load": {"concurrency": 10},
            "calls": {
                "think_time": {"median": "1s", "p95": "2s"},
                "variants": 1,
                "dialogues": [{"turns": [{"caller": "Hello?", "duration": "1s", "agent": self.reply}] * 4}],
            },
            "asr": "none",
            "llm": "none",
            "tts": "voice",
            "devices": {"gpu": {"kind": "gpu", "sharing": "serial"}},
            "engines": {"voice": {"kind": "modelled", "stage": "tts", **self.voice}},
            "slo": self.slo,
        }
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "system.yaml")
            path.write_text(json.dumps(scenario))
            return Experiment(load_scenario(path))


SYSTEMS = {
    "one slot": System(
        4,
        20,
        "It left on Tuesday.",
        {"fixed": {"median": "600ms", "p95": "800ms"}, "slots": 1},
        {"silence_p95": "1600ms"},
    ),
    "a shared GPU": System(
        31,
        3,
        "It left on Tuesday.",
        {"fixed": {"median": "110ms", "p95": "140ms"}, "device": "gpu"},
        {"silence_p95": "866ms"},
    ),
    "underruns": System(
        7,
        12,
        "It left today. It comes soon.",
        {"fixed": {"median": "280ms", "p95": "340ms"}, "slots": 1},
        {"underrun_rate": "4%"},
    ),
}


def search(system: System, seed: int) -> tuple[int, int]:
    """The answer, and the runs that it took."""
    planner = CapacityPlanner([Machine(system.experiment(seed))], Demand(), SearchOptions())
    plan = run_plan(planner, executor := RunExecutor(), saving=False).plan
    return plan.machines[0].max_calls, len(executor.outcomes)


def long_run(system: System, calls: int, turns: int) -> Check:
    """The one part of the system's SLO."""
    changes = {"load.concurrency": calls, "warmup": "5min", "turns": turns, "baseline": False}
    (check,) = RunSpec(system.experiment(LONG_RUN_SEED).with_changes(changes)).play().result.slo.values()
    return check


def find_limits(pool: ProcessPoolExecutor, systems: dict[str, System], turns: int) -> bool:
    """Whether each stated limit passes and one call more fails."""
    right = True
    for name, system in systems.items():
        loads = (system.limit, system.limit + 1)
        checks = list(pool.map(long_run, repeat(system), loads, repeat(turns)))
        for calls, check in zip(loads, checks, strict=True):
            bounds = f"{check.value} ({check.low} to {check.high})"
            print(f"{name}, {calls} calls: {bounds} against {check.limit}: {check.verdict}")
        right &= [check.verdict for check in checks] == ["pass", "fail"]
    return right


def count_hits(pool: ProcessPoolExecutor, systems: dict[str, System], first: int, count: int | None) -> bool:
    print(f"Targets: at least {WITHIN:.0%} within, at most {OVERSTATED:.0%} over.")
    print(f"{'system':20}{'limit':>6}{'seeds':>6}{'within':>8}{'over':>6}{'runs':>6}  {'targets':8}answers")
    all_met = True
    for name, system in systems.items():
        seeds = range(first, first + (count or system.seeds))
        answers, runs = zip(*pool.map(search, repeat(system), seeds), strict=True)
        within = sum(abs(answer - system.limit) <= max(1, NEAR * system.limit) for answer in answers)
        over = sum(answer > system.limit for answer in answers)
        met = within >= WITHIN * len(seeds) and over <= OVERSTATED * len(seeds)
        spread = ", ".join(f"{answer} x{times}" for answer, times in sorted(Counter(answers).items()))
        figures = f"{system.limit:6}{len(seeds):6}{within:8}{over:6}{fmean(runs):6.1f}"
        print(f"{name:20}{figures}  {'met' if met else 'MISSED':8}{spread}", flush=True)
        all_met &= met
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, help="for each system")
    parser.add_argument("--first-seed", type=int, default=0, help="tune on others than those reported")
    parser.add_argument("--system", choices=SYSTEMS, action="append", help="default: all")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--find-limits", action="store_true", help="check the limits with very long runs")
    parser.add_argument("--turns", type=int, default=LONG_RUN_TURNS, help="in each of those")
    args = parser.parse_args()
    systems = {name: SYSTEMS[name] for name in args.system or SYSTEMS}
    with ProcessPoolExecutor(args.processes) as pool:
        if args.find_limits:
            good = find_limits(pool, systems, args.turns)
        else:
            good = count_hits(pool, systems, args.first_seed, args.seeds)
    raise SystemExit(0 if good else 1)


if __name__ == "__main__":
    main()
