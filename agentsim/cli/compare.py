"""`agentsim compare`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from agentsim.cli import options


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
    """Play the same calls on each TTS engine, and show what contention does to it."""
    from agentsim.cli.plans import answer
    from agentsim.planning.compare.search import ComparePlanner

    engines, loads = (
        [part for part in options.listed(one) if part] for one in (asked.tts, asked.concurrency)
    )
    planner = ComparePlanner(asked.experiment(tts=None, concurrency=None), engines, loads, plan.until_decided)
    answer(planner, plan, output, update=update)
