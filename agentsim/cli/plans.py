"""What the commands that make plans share: their workers, their progress bar, and how they end."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NoReturn

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from typer import Exit

from agentsim.cli.options import NO_SLO, OutputOptions, PlanOptions, check_status
from agentsim.cli.output import say, show
from agentsim.engines.hardware import usable_cores
from agentsim.errors import INTERRUPTED, BadInput, CannotRun
from agentsim.planning.cluster import Cluster
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.planning.plan import LoadPlan, Planner, ReportHeader
from agentsim.planning.report import as_blocks
from agentsim.planning.runner import FinishedPlan, redraw, report, run_plan
from agentsim.planning.workers import Workers
from agentsim.reports.terminal import render_blocks
from agentsim.reports.wording import printable

_REDRAW_SECONDS = 0.2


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
    with closing(_workers(planner, asked, budget)) as workers, _shown(budget, workers) as executor:
        finished = run_plan(planner, executor, output.out, header, overwrite=output.overwrite, update=update)
    _conclude(finished, output, executor.interrupted.is_set())


def show_again(file: Path, output: OutputOptions) -> NoReturn:
    """Carries out `agentsim report` on a plan's summary."""
    _conclude(redraw(file, output.out, output.overwrite), output)


def _conclude(finished: FinishedPlan, output: OutputOptions, interrupted: bool = False) -> NoReturn:
    """The answer is shown first, whatever became of its files."""
    plan, folder = finished.plan, finished.folder
    blocks = as_blocks(plan, report(plan, folder or Path()))
    show(plan, lambda plan: render_blocks(blocks), output.json, None if finished.unsaved else folder)
    if finished.unsaved:
        raise finished.unsaved
    if interrupted:
        raise Exit(INTERRUPTED)
    verdict = plan.verdict if isinstance(plan, LoadPlan) else None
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
def _shown(budget: Budget, workers: Workers) -> Iterator[RunExecutor]:
    """A terminal gets a bar. It is drawn only when told to: a thread of its own would disturb timings."""
    console, drawn = Console(stderr=True), time.monotonic()
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=1.001)  # its clock would stop at the total

    def show_progress(doing: str, done: float) -> None:
        nonlocal drawn
        if console.is_terminal and time.monotonic() > drawn + _REDRAW_SECONDS:
            drawn = time.monotonic()
            bar.update(task, description=printable(doing), completed=done, refresh=True)

    with bar:
        yield RunExecutor(budget, say, show_progress, workers)
