"""`agentsim recommend`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from agentsim.cli import options
from agentsim.errors import BadInput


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
        float | None, Option(metavar="7", min=0, max=10, help="The least naturalness, out of 10.")
    ] = None,
    clone: Annotated[bool, Option("--clone", help="The agent must speak in a cloned voice.")] = False,
    mixed_voices: Annotated[
        bool, Option("--mixed-voices", help="The voice may change inside a reply.")
    ] = False,
    commercial: Annotated[bool, Option("--commercial", help="The voice's licence must allow that.")] = False,
    memory: Annotated[str | None, Option(metavar="8GB", help="The most to take of any one device.")] = None,
    ratings: Annotated[Path | None, Option(metavar="FILE", help="Your own ratings of the voices.")] = None,
    confirm: Annotated[bool, Option("--confirm", help="Then measure the choice on this machine.")] = False,
) -> None:
    """Choose the voice and settings to ship, and the cheapest fleet to run them on."""
    from agentsim.cli.fleets import demand_from, header_from, machines_from
    from agentsim.cli.plans import answer
    from agentsim.planning.recommend.planner import RecommendOptions, RecommendPlanner
    from agentsim.planning.recommend.ratings import Requirements

    if naturalness is not None and math.isnan(naturalness):
        raise BadInput("--naturalness: write a number from 0 to 10")
    megabytes = None if memory is None else _megabytes(memory)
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


def _megabytes(written: str) -> float:
    from agentsim.scenarios.units import Megabytes

    if not (megabytes := options.quantity("--memory", written, Megabytes)):
        raise BadInput("--memory: must be more than zero")
    return megabytes
