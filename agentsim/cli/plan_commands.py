"""The commands that plan from many runs: capacity, recommend, compare, sweep, bench and validate."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agentsim.cli import options
from agentsim.errors import BadInput

_MAY_BE_LISTS = ("profile", "tts", "llm", "asr", "seed", "turns", "duration", "concurrency")
_MOST_STREAMS = 1000


@dataclass(frozen=True)
class _CapacityOptions(options.ScenarioOptions):
    concurrency: Annotated[
        str | None, Option(metavar="N", help="The load to try first, and that --check asks for.")
    ] = None
    duration: Annotated[str | None, Option(metavar="60s", help="Score no run for longer than this.")] = None
    turns: Annotated[str | None, Option(metavar="N", help="Score no run for more turns than this.")] = None
    profile: options.Profiles = None  # type: ignore[assignment]


@options.grouped
def capacity(
    asked: _CapacityOptions,
    fleet: options.FleetOptions,
    output: options.OutputOptions,
    plan: options.PlanOptions,
    header: options.HeaderOptions,
    ceiling: Annotated[int, Option(metavar="N", min=1, max=20_000, help="The most calls to try.")] = 1000,
    hosted_price: Annotated[
        str | None, Option(metavar="0.07", help="With load.counts: a call-minute's price on hosted services.")
    ] = None,
    start_up: Annotated[
        str | None,
        Option(
            metavar="5min", help="With load.counts: a machine's paid time before it serves. Default: 5min."
        ),
    ] = None,
    update: options.Update = False,
) -> None:
    """Find the calls that a machine holds, and the fleet to buy."""
    from agentsim.cli.plans import answer, demand_from, header_from, machines_from, price_from
    from agentsim.planning.capacity.load_axis import SearchOptions
    from agentsim.planning.capacity.schedule import Billing
    from agentsim.planning.capacity.search import CapacityPlanner

    machines = machines_from(asked, asked.profile, fleet)
    first = machines[0].experiment.scenario
    longest = first.turns if asked.turns else None, first.duration if asked.duration else None
    demand = demand_from(fleet, first.slo, counted=first.load.is_timed)
    billing = Billing.read(
        start_up, price_from("--hosted-price", hosted_price.removesuffix("/min")) if hosted_price else None
    )
    planner = CapacityPlanner(machines, demand, SearchOptions(ceiling, *longest, plan.until_decided), billing)
    answer(planner, plan, output, header_from(header, fleet, hosted_price or ""), update)


@dataclass(frozen=True)
class _RecommendationOptions(options.ScenarioOptions):
    tts: Annotated[
        str | None, Option(metavar="A,B", help="The TTS engines to choose among. Default: all known.")
    ] = None
    profile: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="The cards or profiles to choose among. Default: calibrate this machine."),
    ] = None  # type: ignore[assignment]


@options.grouped
def recommend(
    asked: _RecommendationOptions,
    fleet: options.FleetOptions,
    output: options.OutputOptions,
    plan: options.PlanOptions,
    header: options.HeaderOptions,
    naturalness: Annotated[
        float | None,
        Option(metavar="7", min=0, max=10, help="The lowest rating of a voice to allow, out of 10."),
    ] = None,
    clone: Annotated[bool, Option("--clone", help="The agent must speak in a cloned voice.")] = False,
    mixed_voices: Annotated[
        bool, Option("--mixed-voices", help="The voice may change inside a reply.")
    ] = False,
    commercial: Annotated[
        bool, Option("--commercial", help="The voice must be free for commercial use.")
    ] = False,
    memory: Annotated[
        str | None, Option(metavar="8GB", help="The most memory to take of any one device.")
    ] = None,
    ratings: Annotated[Path | None, Option(metavar="FILE", help="Your own ratings of the voices.")] = None,
    confirm: Annotated[
        bool, Option("--confirm", help="Then measure the choice here, and go by that verdict.")
    ] = False,
) -> None:
    """Choose a voice, its settings and the cheapest fleet."""
    from agentsim.cli.plans import answer, demand_from, header_from, machines_from
    from agentsim.planning.recommend.planner import RecommendOptions, RecommendPlanner
    from agentsim.planning.recommend.ratings import Requirements
    from agentsim.scenarios.units import Megabytes

    if naturalness is not None and math.isnan(naturalness):
        raise BadInput("--naturalness: write a number from 0 to 10")
    megabytes = None if memory is None else options.quantity("--memory", memory, Megabytes)
    if megabytes == 0:
        raise BadInput("--memory: must be more than zero")
    machines = machines_from(asked, asked.profile, fleet, tts=None)
    brief = RecommendOptions(
        Requirements(naturalness, clone, commercial, megabytes, mixed_voices),
        [name for name in options.listed(asked.tts) if name],
        ratings,
        bool(asked.duration or asked.turns),
        plan.until_decided,
        confirm,
        demand_from(fleet, machines[0].experiment.scenario.slo),
    )
    answer(RecommendPlanner(machines, brief), plan, output, header_from(header, fleet))


@dataclass(frozen=True)
class _CompareOptions(options.ScenarioOptions):
    concurrency: Annotated[str | None, Option(metavar="N,M", help="The loads. Default: the scenario's.")] = (
        None
    )
    tts: Annotated[
        str | None, Option(metavar="A,B", help="The engines. Default: the scenario's and the profile's.")
    ] = None


@options.grouped
def compare(
    asked: _CompareOptions,
    output: options.OutputOptions,
    plan: options.PlanOptions,
    update: options.Update = False,
) -> None:
    """Show what contention does to each TTS engine."""
    from agentsim.cli.plans import answer
    from agentsim.planning.compare.search import ComparePlanner

    engines, loads = ([*filter(None, options.listed(written))] for written in (asked.tts, asked.concurrency))
    planner = ComparePlanner(asked.experiment(tts=None, concurrency=None), engines, loads, plan.until_decided)
    answer(planner, plan, output, update=update)


@options.grouped
def sweep(
    asked: options.ScenarioOptions,
    output: options.OutputOptions,
    plan: options.PlanOptions,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=V1,V2", help="A scenario key, or profile, and its values. May be repeated."),
    ] = None,
) -> None:
    """Run every combination of some settings. To resume, give the same --out."""
    from agentsim.cli.plans import answer
    from agentsim.planning.sweep.grid import Axis, plan_points
    from agentsim.planning.sweep.search import SweepPlanner
    from agentsim.scenarios.loading import split_values

    # An option that lists several values is varied too.
    lists = [flag for flag in _MAY_BE_LISTS if split_values(getattr(asked, flag) or "")[1:]]
    axes = [*map(Axis.parse, [*(vary or ()), *(f"{flag}={getattr(asked, flag)}" for flag in lists)])]
    fixed = dict.fromkeys(lists)
    grid = plan_points(
        axes, lambda profile: asked.experiment(**fixed | ({"profile": profile} if profile else {}))
    )
    answer(SweepPlanner(grid, plan.until_decided), plan, output)


def bench(
    engines: Annotated[
        list[str],
        Argument(
            metavar="ENGINE",
            help="A TTS engine's name, a server's URL, or a delay. NAME=ENGINE renames it.",
            show_default=False,
        ),
    ],
    concurrency: Annotated[
        str | None, Option(metavar="N,N,...", help="Also play this many continuous streams.")
    ] = None,
    duration: Annotated[
        str, Option(metavar="TIME", help="How long to score each number of streams.")
    ] = "20s",
    texts: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Your own texts, one on each line. Default: six of 12 to 1,686 characters."
        ),
    ] = None,
    runs: Annotated[
        int, Option(min=1, max=1000, metavar="N", help="Timed runs of each text, after one warm-up.")
    ] = 5,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting for all engines, or NAME.KEY for one."),
    ] = None,
    language: Annotated[str, Option(metavar="CODE", help="The language of the texts.")] = "en",
    seed: Annotated[int, Option(metavar="N", help="Chooses the streams' sentences.")] = 0,
    budget: options.Budget = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    details: options.Details = False,
) -> None:
    """Time TTS engines alone, by text length and number of streams."""
    from agentsim.cli.plans import answer
    from agentsim.planning.bench.config import USUAL_TEXTS, BenchConfig, engines_alone
    from agentsim.planning.bench.search import BenchPlanner
    from agentsim.readers.bench_texts import read_texts

    seconds = options.measuring_time(duration)
    config = BenchConfig(
        read_texts(texts or USUAL_TEXTS), runs, _streams(concurrency), seconds, language, seed
    )
    planner = BenchPlanner(engines_alone(engines, settings or (), config), config)
    output = options.OutputOptions(out, overwrite, json, details=details)
    answer(planner, options.PlanOptions(budget=budget, workers=1), output)


def _streams(written: str | None) -> tuple[int, ...]:
    if written is None:
        return ()
    words = written.replace(",", " ").split()
    counts = {int(word) if re.fullmatch(r"\d{1,6}", word) else 0 for word in words}
    if not counts or not 1 <= min(counts) <= max(counts) <= _MOST_STREAMS:
        fix = f"give 1 to {_MOST_STREAMS} streams, like 1,4,16"
        raise BadInput(f"--concurrency: cannot use {written!r}; {fix}")
    return tuple(sorted(counts))


def validate(
    scenario: options.ScenarioName,
    profile: Annotated[str, Option(metavar="NAME_OR_FILE", help="The profile to test.")],
    concurrency: Annotated[str | None, Option(metavar="N,M", help="The loads to compare at.")] = None,
    tts: Annotated[str | None, Option(metavar="A,B", help="The TTS engines to compare on.")] = None,
    repeats: Annotated[
        int, Option(metavar="N", min=2, max=100, help="Measured runs of each load and engine.")
    ] = 2,
    duration: options.Duration = None,
    turns: options.Turns = None,
    seed: options.Seed = None,
    asr: options.Asr = None,
    llm: options.Llm = None,
    settings: options.Settings = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    details: options.Details = False,
) -> None:
    """Predict, then measure the same calls, and show the error."""
    from agentsim.cli.plans import answer
    from agentsim.planning.validate.search import ValidationPlanner

    asked = options.ScenarioOptions(scenario, None, duration, turns, seed, asr, llm, settings=settings)
    points = [
        asked.experiment(profile=profile, tts=voice, concurrency=calls)
        for voice in options.listed(tts)
        for calls in options.listed(concurrency)
    ]
    output = options.OutputOptions(out, overwrite, json, details=details)
    answer(ValidationPlanner(points, repeats), options.PlanOptions(workers=1), output)
