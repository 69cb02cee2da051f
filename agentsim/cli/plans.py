"""What the commands that make plans share: their machines and demand, their workers, and how they end."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from rich.console import Console
from typer import Exit

from agentsim.cli.options import (
    NO_SLO,
    FleetOptions,
    HeaderOptions,
    OutputOptions,
    PlanOptions,
    ScenarioOptions,
    check_status,
    listed,
    quantity,
)
from agentsim.cli.output import say, show
from agentsim.engines.hardware import usable_cores
from agentsim.errors import INTERRUPTED, BadInput, CannotRun
from agentsim.planning.capacity.search import Machine
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.cluster import Cluster
from agentsim.planning.compare.result import ComparePlan
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.planning.plan import DOLLARS, LoadPlan, Planner, ReportHeader
from agentsim.planning.report import as_blocks
from agentsim.planning.runner import FinishedPlan, redraw, report, run_plan
from agentsim.planning.sweep.report import settings_line
from agentsim.planning.sweep.result import SweepPlan
from agentsim.planning.workers import Workers
from agentsim.reports.junit import JunitCase, limit_cases, write_junit
from agentsim.reports.live import LiveView
from agentsim.runtime.metrics import serve_metrics
from agentsim.scenarios.schema import Slo
from agentsim.scenarios.units import PositiveSeconds, Share

_SIGNS = "$€£¥₹"


def answer(
    planner: Planner,
    asked: PlanOptions,
    output: OutputOptions,
    header: ReportHeader | None = None,
    update: bool = False,
) -> NoReturn:
    budget = Budget.read(asked.budget)
    if output.check and not any(experiment.slo for experiment in planner.experiments):
        raise BadInput(NO_SLO)
    if update and output.out is None:
        raise BadInput("--update: needs the folder to bring up to date; add --out")
    with shown_executor(budget, _workers(planner, asked, budget)) as executor:
        executor = replace(executor, metrics=serve_metrics(asked.metrics_port))
        finished = run_plan(planner, executor, output.out, header, overwrite=output.overwrite, update=update)
    _conclude(finished, output, executor.interrupted.is_set())


def show_again(file: Path, output: OutputOptions) -> NoReturn:
    """Carries out `agentsim report` on a plan's summary."""
    _conclude(redraw(file, output.out, output.overwrite), output)


def _conclude(finished: FinishedPlan, output: OutputOptions, interrupted: bool = False) -> NoReturn:
    """The answer is shown first, whatever became of its files."""
    plan, folder = finished.plan, finished.folder
    blocks = as_blocks(plan, report(plan, folder or Path()), output.details)
    show(plan, blocks, output.json, None if finished.unsaved else folder)
    verdict = plan.verdict if isinstance(plan, LoadPlan) else None
    if output.junit:
        whole = JunitCase(plan.name, plan.kind, "inconclusive" if plan.is_broken else verdict, plan.answer)
        # A search for a limit misses it on purpose, so only its answer is a test.
        points = plan.points if isinstance(plan, SweepPlan | ComparePlan) else ()
        cases = (case for point in points for case in limit_cases(point, settings_line(point.settings)))
        write_junit(output.junit, whole, cases)
    if finished.unsaved:
        raise finished.unsaved
    if interrupted:
        raise Exit(INTERRUPTED)
    raise Exit(CannotRun.exit_status if plan.is_broken else check_status(verdict) if output.check else 0)


def _workers(planner: Planner, asked: PlanOptions, budget: Budget) -> Workers:
    if asked.scheduler is None:
        return Workers(asked.workers or math.ceil(usable_cores()))
    if not asked.scheduler.strip():
        raise BadInput("--scheduler: is empty; write it like tcp://127.0.0.1:8786")
    if asked.workers:
        raise BadInput("--workers: the cluster has its own; remove it, or remove --scheduler")
    if not planner.predicts:
        raise BadInput("--scheduler: only predictions go to a cluster; add --profile, or remove it")
    return Cluster(asked.scheduler, budget.left)


@contextmanager
def shown_executor(budget: Budget | None = None, workers: Workers | None = None) -> Iterator[RunExecutor]:
    with (
        closing(workers or Workers(math.ceil(usable_cores()))) as workers,
        LiveView(Console(stderr=True)) as view,
    ):
        yield RunExecutor(budget or Budget(), say, view.plan_progress, workers)


def machines_from(
    asked: ScenarioOptions, profiles: list[str] | None, fleet: FleetOptions, **instead: str | None
) -> list[Machine]:
    names = list(dict.fromkeys(listed(",".join(profiles) if profiles else None)))
    experiments = [asked.experiment(profile=name, **instead) for name in names]
    own_names = {experiment.profile and experiment.profile.name for experiment in experiments}
    return [
        Machine(experiment, price, None if len(own_names) == len(names) else name)
        for experiment, price, name in zip(experiments, _prices(fleet.price, len(names)), names, strict=True)
    ]


def demand_from(fleet: FleetOptions, slo: Slo, counted: bool = False) -> Demand:
    """`counted` says that the scenario's own counts of calls can be the demand."""
    spares = Demand.spares if fleet.spares is None else fleet.spares
    if fleet.target_calls and fleet.busy_hour_calls:
        raise BadInput("--target-calls and --busy-hour-calls each say what to size for; give one of them")
    if fleet.spares and not (fleet.target_calls or fleet.busy_hour_calls or counted):
        raise BadInput("--spares: there is no fleet to add them to; add --target-calls or --busy-hour-calls")
    if fleet.target_calls or not (fleet.busy_hour_calls or counted):
        for flag, written in (("--blocking", fleet.blocking), ("--call-length", fleet.call_length)):
            if written is not None:
                raise BadInput(
                    f"{flag}: describes the busy hour's calls; add --busy-hour-calls, or remove it"
                )
        return Demand(fleet.target_calls, spares=spares)
    share = slo.blocked_rate if fleet.blocking is None else quantity("--blocking", fleet.blocking, Share)
    if share == 0:
        raise BadInput("--blocking: no number of lines turns away no calls at all; use a share such as 0.1%")
    length = fleet.call_length
    seconds = None if length is None else quantity("--call-length", length, PositiveSeconds)
    return Demand(None, fleet.busy_hour_calls, share or Demand.blocking, seconds, spares)


def header_from(header: HeaderOptions, fleet: FleetOptions, other_price: str = "") -> ReportHeader:
    if header.currency and not fleet.price:
        raise BadInput("--currency: there are no prices; add --price, or remove it")
    signs = {sign for sign in _SIGNS if sign in "".join(fleet.price or ()) + other_price}
    if len(signs) > 1:
        raise BadInput("--price: the prices are in different currencies; give them all in one")
    currency = (header.currency or next(iter(signs), DOLLARS)) if fleet.price else None
    return ReportHeader(title=header.title, note=header.note, currency=currency)


def price_from(flag: str, written: str) -> float:
    with suppress(ValueError):
        if 0 <= (price := float(written.strip().strip(_SIGNS))) < 1e12:
            return price
    fix = "write a machine-hour's price like 0.45, and a hosted call-minute's like --hosted-price 0.07"
    raise BadInput(f"{flag}: cannot read {written!r}; {fix}")


def _prices(written: list[str] | None, machines: int) -> list[float | None]:
    if not written:
        return [None] * machines
    prices: list[float | None] = [price_from("--price", part) for part in ",".join(written).split(",")]
    if len(prices) != machines:
        fix = "give one for each --profile, in the same order, with a point for decimals"
        raise BadInput(f"--price: the number of prices is {len(prices)}, and of machines {machines}; {fix}")
    return prices
