"""Recommended settings against every engine on all the cores, measured at 8 calls. About 7 minutes.

    agentsim calibrate callcenter --threads 1,2 --out box.json
    python benchmarks/recommended.py box.json --out runs/recommended

Both sides play the same calls with the same voice and routing, so they differ in threads and replicas alone.
They take turns, so that the machine's drift falls on both. All the cores is what each library takes unasked.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from rich.console import Console

from agentsim.cli.output import say
from agentsim.engines.hardware import usable_cores
from agentsim.planning.capacity.search import Machine
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.recommend.planner import RecommendOptions, RecommendPlanner
from agentsim.planning.run_spec import RunSpec
from agentsim.planning.runner import run_plan
from agentsim.profiles.describing import with_settings
from agentsim.profiles.files import load_profile
from agentsim.records.files import ms
from agentsim.records.folders import new_folder
from agentsim.reports.blocks import Table
from agentsim.reports.terminal import render_blocks
from agentsim.reports.wording import format_ms, number
from agentsim.results.statistics import percentiles
from agentsim.runtime.run import play
from agentsim.scenarios.loading import load_scenario

SHOWN = ("p50", "p90")


def measure(experiment: Experiment, folder: Path) -> tuple[np.ndarray, float]:
    """Each scored turn's silence, and the turns answered in a second."""
    played = play(experiment.setup().prepared(), new_folder(folder, ""))
    if played.result.interrupted:
        raise KeyboardInterrupt
    return played.tally.series().silences, played.result.load.turns_per_second or 0.0


def main(profile: str, out: Path, calls: int, seconds: int, warmup: int, repeats: int) -> None:
    asked = Experiment(load_scenario("callcenter"), load_profile(profile)).with_changes(
        {"load.concurrency": calls}
    )
    plan, folder = (
        run_plan(RecommendPlanner([Machine(asked)], RecommendOptions()), RunExecutor(say=say), out).plan,
        out,
    )
    chosen = plan.candidates[0].settings or {}
    length = {"duration": f"{seconds}s", "warmup": f"{warmup}s", "baseline": False}
    advised = Experiment(load_scenario(folder / "scenario.yaml")).with_changes(length)
    greedy = {name: {"threads": int(usable_cores()), "replicas": 1} for name in chosen}
    sides = {
        "recommended": advised,
        "all cores": replace(advised, scenario=with_settings(advised.scenario, greedy, "all cores")),
    }
    runs: dict[str, list[tuple[np.ndarray, float]]] = {side: [] for side in sides}
    for repeat in range(1, repeats + 1):
        for side, experiment in sides.items():
            say(f"{side}, run {repeat} of {repeats}")
            runs[side].append(measure(experiment, folder / f"{side.replace(' ', '-')}-{repeat}"))

    rows, figures = [], {}
    for side, experiment in sides.items():
        silences = np.concatenate([silences for silences, _ in runs[side]])
        measured, rates = percentiles(silences), [rate for _, rate in runs[side]]
        figures[side] = measured["p50"].value, fmean(rates)
        each = ", ".join(f"{rate:.2f}" for rate in rates)
        shown = [format_ms(ms(measured[name].value)) for name in SHOWN]
        rows.append([side, str(silences.size), *shown, f"{fmean(rates):.2f} ({each})"])
        on_profile = replace(experiment, profile=asked.profile).with_changes({"turns": 400})
        predicted = RunSpec(on_profile).play().result
        shown = [format_ms(predicted.silence_ms[name]) for name in SHOWN]
        rows.append(["  predicted", "400", *shown, number(predicted.load.turns_per_second)])
    print(plan.answer)
    print("; ".join(f"{name}: {one.replicas} x {one.threads} threads" for name, one in chosen.items()))
    Console(width=100).print(render_blocks([Table(["", "turns", *SHOWN, "turns a second"], rows)]))
    (silence, rate), (greedy_silence, greedy_rate) = figures.values()
    ratios = {
        "shorter p50 silence": greedy_silence / silence,
        "the turns a second": rate / (greedy_rate or np.nan),
    }
    for what, ratio in ratios.items():
        print(f"{ratio:.2f} times {what}; target at least 1: {'met' if ratio >= 1 else 'MISSED'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("profile", help="of this machine, at one thread and at all its cores")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--calls", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=50, help="scored in each run")
    parser.add_argument("--warmup", type=int, default=20, help="seconds, for the queues to build")
    parser.add_argument("--repeats", type=int, default=2)
    main(**vars(parser.parse_args()))
