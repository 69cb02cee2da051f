"""`agentsim capacity`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from agentsim.cli import options


@dataclass(frozen=True)
class _CapacityOptions(options.ScenarioOptions):
    concurrency: Annotated[
        str | None, Option(metavar="N", help="The load to try first, and that --check asks for.")
    ] = None
    duration: Annotated[str | None, Option(metavar="60s", help="Score no run for longer than this.")] = None
    turns: Annotated[str | None, Option(metavar="N", help="Turns scored in the longest run.")] = None
    profile: options.Profiles = None  # type: ignore[assignment]


@options.grouped
def capacity(
    asked: _CapacityOptions,
    fleet: options.FleetOptions,
    output: options.OutputOptions,
    plan: options.PlanOptions,
    header: options.HeaderOptions,
    ceiling: Annotated[int, Option(metavar="N", min=1, max=20_000, help="The most calls to try.")] = 1000,
    update: options.Update = False,
) -> None:
    """Find the most calls that meet the SLO, and the machines that a demand needs."""
    from agentsim.cli.fleets import demand_from, header_from, machines_from
    from agentsim.cli.plans import answer
    from agentsim.planning.capacity.load_axis import SearchOptions
    from agentsim.planning.capacity.search import CapacityPlanner

    machines = machines_from(asked, asked.profile, fleet)
    first = machines[0].experiment.scenario
    longest = first.turns if asked.turns else None, first.duration if asked.duration else None
    planner = CapacityPlanner(
        machines, demand_from(fleet, first.slo), SearchOptions(ceiling, *longest, plan.until_decided)
    )
    answer(planner, plan, output, header_from(header, fleet), update)
