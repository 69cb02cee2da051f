"""`agentsim sweep`."""

from typing import Annotated

from typer import Option

from agentsim.cli import options

_MAY_BE_LISTS = ("profile", "tts", "llm", "asr", "seed", "turns", "duration", "concurrency")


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
