"""The one loop of all plans: take a folder, search until something ends it, and save the answer."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from agentsim.errors import AgentsimError, BadInput
from agentsim.planning.bench.report import bench_report
from agentsim.planning.bench.result import BenchPlan
from agentsim.planning.capacity.report import capacity_report
from agentsim.planning.capacity.result import CapacityPlan
from agentsim.planning.compare.report import compare_report
from agentsim.planning.compare.result import ComparePlan
from agentsim.planning.executor import INTERRUPTED, RunExecutor
from agentsim.planning.inputs import digest_of
from agentsim.planning.plan import Files, Plan, Planner, ReportHeader
from agentsim.planning.recommend.report import recommend_report
from agentsim.planning.recommend.result import RecommendPlan
from agentsim.planning.report import Report, as_page
from agentsim.planning.sweep.report import sweep_report
from agentsim.planning.sweep.result import SweepPlan
from agentsim.planning.validate.report import validation_report
from agentsim.planning.validate.result import ValidationPlan
from agentsim.records.files import as_json, to_plain, write_text, writing
from agentsim.records.folders import KEPT_RUNS, check_unused, clear, clear_kept_runs, new_folder
from agentsim.reports.pages import write_page
from agentsim.reports.redrawing import pages_folder
from agentsim.reports.saved import load, reporting_if_down
from agentsim.reports.wording import counted
from agentsim.runtime.clocks import on_signals

_KINDS: dict[str, tuple[type[Plan], Callable[[Any, Path], Report]]] = {
    "capacity": (CapacityPlan, capacity_report),
    "compare": (ComparePlan, compare_report),
    "recommend": (RecommendPlan, recommend_report),
    "sweep": (SweepPlan, sweep_report),
    "bench": (BenchPlan, bench_report),
    "validation": (ValidationPlan, validation_report),
}


@dataclass(frozen=True)
class FinishedPlan:
    plan: Plan
    folder: Path | None  # where its summary was saved
    unsaved: AgentsimError | None = None  # to be raised once the answer has been shown


def run_plan(
    planner: Planner,
    executor: RunExecutor,
    out: Path | None = None,
    header: ReportHeader | None = None,
    *,
    saving: bool = True,
    overwrite: bool = False,
    update: bool = False,
) -> FinishedPlan:
    """`update` is `overwrite`, but for an earlier answer from the same inputs, which stands.

    Raises BadInput, and CannotRun if no run could be made.
    """
    earlier, header = None if overwrite else _earlier(planner, out), header or ReportHeader()
    resuming = bool(out and earlier and (planner.resumes or _can_go_on(earlier, out)))
    replacing = overwrite or resuming or (update and earlier is not None)
    check_unused(out, replacing, editable=planner.editable)
    planner.prepare(executor)
    inputs = None
    if update:
        inputs = digest_of(planner.settings, header, [*map(executor.inputs.digest, planner.experiments)])
    with _own_folder(planner, out, replacing) if saving else nullcontext() as folder:
        if earlier and inputs and earlier.inputs == inputs:
            executor.say(f"The answer in {out} was made from these very inputs. --overwrite runs it again.")
            return FinishedPlan(earlier, out)
        executor = replace(executor, folder=folder)
        # A signal ends the search, and one that comes later must not lose what the search found.
        with (
            on_signals(executor.interrupted.set),
            reporting_if_down(folder, planner.experiment.scenario.name),
        ):
            if folder:
                _begin(planner, executor, header, folder, resuming)
            plan, files = _search(planner, executor, header, inputs)
            if not folder:
                return FinishedPlan(plan, None)
            try:
                if (folder / "turns.jsonl").exists():  # a run knows nothing of the lock
                    check_unused(folder)
                _save(folder, plan, files)
                if not (planner.resumes or plan.interrupted or plan.is_broken):
                    clear_kept_runs(folder)
                if not all((folder / name).is_file() for name in plan.pages):
                    write_page(folder, as_page(plan, report(plan)), plan.pages)
            except AgentsimError as error:
                return FinishedPlan(plan, folder, error)
            return FinishedPlan(plan, folder)


def report(plan: Plan, folder: Path = Path()) -> Report:
    """`folder` holds the plan's files, for the commands that the report suggests."""
    return _KINDS[plan.kind][1](plan, folder)


def redraw(file: Path, out: Path | None, overwrite: bool = False) -> FinishedPlan:
    """Draws a saved plan's pages, in its own folder or a new one. Raises BadInput and CannotRun."""
    plan = load(_KINDS[file.stem][0], file)
    folder = pages_folder(file.parent, out, overwrite)
    write_page(folder, as_page(plan, report(plan)), plan.pages)
    return FinishedPlan(plan, folder)


def _earlier(planner: Planner, out: Path | None) -> Plan | None:
    with suppress(BadInput):  # `check_unused` says what is wrong with a damaged one
        return load(_KINDS[planner.kind][0], out / f"{planner.kind}.json") if out else None
    return None


def _can_go_on(plan: Plan, folder: Path) -> bool:
    """True if it was killed, or ended by a signal or an error and so kept its runs."""
    return plan.warns_of("unfinished") or any((folder / KEPT_RUNS).glob("*.json"))


def _begin(
    planner: Planner, executor: RunExecutor, header: ReportHeader, folder: Path, resuming: bool
) -> None:
    """Saves what the folder's kept runs show, so that no answer of other settings outlasts a kill."""
    if not resuming:
        clear(folder, editable=planner.editable)
    replay = replace(executor.quiet, replaying=True, endings={})
    plan, files = _search(planner, replay, header)
    if executor.reused:
        rest = "; the rest follow" if replay.endings else "; nothing is left to run"
        executor.say(f"Reusing {counted(len(executor.reused), 'run')}{rest}.")
    if replay.endings:
        _save(folder, plan, files)


def _search(
    planner: Planner, executor: RunExecutor, header: ReportHeader, inputs: str | None = None
) -> tuple[Plan, Files]:
    plan, files = planner.search(executor)
    failure = next(filter(None, executor.endings.values()), None)
    if failure and not any(result.turns.answered for result in plan.results):
        raise failure
    plan = replace(
        plan,
        **vars(header),
        warnings=[*executor.endings, *plan.warnings],
        interrupted=INTERRUPTED in executor.endings,
        inputs=None if executor.endings else inputs,
        samples=executor.samples,
    )
    return replace(plan, answer=report(plan).headline), files


def _save(folder: Path, plan: Plan, files: Files) -> None:
    """Files that are up to date are left alone, for whatever goes by their times. Raises CannotRun."""
    files = files | {f"{plan.kind}.json": as_json(to_plain(plan))}  # last, for whatever goes by its time
    for name, text in files.items():
        if not ((file := folder / name).is_file() and file.read_bytes() == text.encode()):
            with writing(folder):
                for page in plan.pages:  # so that a stop part-way leaves no page of other figures
                    (folder / page).unlink(missing_ok=True)
            write_text(file, text)


@contextmanager
def _own_folder(planner: Planner, out: Path | None, replacing: bool) -> Iterator[Path]:
    """Locks the folder. The lock goes with the process, so a plan that was killed blocks no other."""
    name = f"{planner.experiment.scenario.name}-{planner.kind}"
    folder = out if replacing and out and out.is_dir() else new_folder(out, name)
    lock = FileLock(folder / ".lock", timeout=0)
    with writing(folder):
        try:
            lock.acquire()
        except Timeout:
            raise BadInput(f"--out: another plan is being made in {folder}; name another folder") from None
    try:
        if not replacing:
            check_unused(folder)  # another may have ended while this one was being prepared
        yield folder
    except AgentsimError:
        if out is None and not any(map(Path.is_dir, folder.iterdir())):  # no run has left anything in it
            shutil.rmtree(folder, ignore_errors=True)
        raise
    finally:
        lock.release()
