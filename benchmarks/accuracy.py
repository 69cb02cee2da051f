"""How close a calibrated prediction comes to the measured truth, on three stacks. About 12 minutes a pass.

    python benchmarks/accuracy.py --out runs/accuracy
    python benchmarks/accuracy.py --out runs/accuracy-long --passes 3 --calibration 200 --seconds 120

A pass calibrates the three stacks, and only then measures each at two loads. Minutes and other stacks'
work therefore lie between a calibration and its runs, as they do for a user, and the machine can drift.
Each pass plays other calls. The stacks suit a machine of two cores.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from agentsim.cli.output import say
from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.report import as_blocks
from agentsim.planning.run_spec import RunSpec
from agentsim.planning.runner import report
from agentsim.planning.validate.result import ValidatedPoint, compare, validation_of
from agentsim.planning.validate.search import predict
from agentsim.profiles.calibration.rounds import calibrate
from agentsim.profiles.calibration.writing import profile_report
from agentsim.profiles.files import load_profile
from agentsim.records.files import to_plain, write_json
from agentsim.reports.terminal import render_blocks
from agentsim.scenarios.loading import Override, load_scenario
from agentsim.scenarios.schema import Scenario

# Each stack's changes to callcenter.yaml, and its loads: one with room, and one where queues have formed.
STACKS = {
    "headline": ([], (2, 4)),
    "two-threads": (["asr=moonshine", "engines.smollm.threads=2", "engines.piper.threads=2"], (3, 5)),
    "replicas": (["asr=moonshine", "llm=150ms", "tts=kokoro", "engines.kokoro.replicas=2"], (2, 3)),
}
TARGETS = {"p50": 0.10, "p90": 0.15}
# Prediction and measurement play the same calls, so the load need not have settled.
QUICK = "baseline=false", "warmup=5s", "load.ramp=5s"


def callcenter(*settings: str) -> Scenario:
    return load_scenario("callcenter", [Override.parse(setting) for setting in settings])


def between_the_ends(point: ValidatedPoint) -> bool:
    """A stricter test than the interval, which is wide in a short run since it allows for other calls too."""
    ends, median = point.predicted.ends, point.silence_ms["p50"].measured
    if not (ends and median):
        return False
    return (ends.fast.silence_ms.p50 or math.inf) <= median <= (ends.slow.silence_ms.p50 or math.inf)


def main(out: Path, passes: int, calibration: float, seconds: float, stacks: list[str]) -> None:
    out.mkdir(parents=True)
    console, points = Console(width=120), {name: list[ValidatedPoint]() for name in stacks}
    for number in range(1, passes + 1):
        new = []
        for name in stacks:
            settings, loads = STACKS[name]
            path = out / f"{name}-{number}.json"
            write_json(path, profile := calibrate([callcenter(*settings)], name, calibration, say))
            console.print(render_blocks(profile_report(profile)))
            for calls in loads:
                run = f"load.concurrency={calls}", f"duration={seconds}s", f"seed={number}"
                new.append((name, Experiment(callcenter(*settings, *QUICK, *run), load_profile(path))))
        for name, point in new:
            say(f"Measuring {name} at {point.scenario.load.concurrency} calls")
            measured = RunSpec(Experiment(point.scenario), keeps_turns=True).play()
            compared = compare(point.scenario, predict(RunExecutor(), point), [measured])
            points[name].append(replace(compared, label=f"{compared.label}, {name}"))

    everything = validation_of("all", [point for own in points.values() for point in own])
    write_json(out / "validation.json", to_plain(everything))
    console.print(render_blocks(as_blocks(everything, report(everything))))
    for name, validation in {
        **{name: validation_of(name, own) for name, own in points.items()},
        "all": everything,
    }.items():
        errors = validation.mean_absolute_error
        said = [
            f"{figure} {error:.1%} ({'met' if error <= target else 'MISSED'}: {target:.0%})"
            if (error := errors[figure]) is not None
            else f"{figure} unknown"
            for figure, target in TARGETS.items()
        ]
        inside = f"{validation.medians_inside} inside their intervals"
        between = f"{sum(map(between_the_ends, validation.points))} between the two ends"
        print(f"{name:12} {', '.join(said)}; of {len(validation.points)} medians, {inside}, {between}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--calibration", type=float, default=70, help="seconds for each stack")
    parser.add_argument("--seconds", type=float, default=55, help="of scored turns, for each load")
    parser.add_argument("--stacks", nargs="+", choices=STACKS, default=list(STACKS))
    main(**vars(parser.parse_args()))
