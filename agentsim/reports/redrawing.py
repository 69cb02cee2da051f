"""Reports made from saved folders, which are read and never changed but for their pages."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agentsim.errors import BadInput
from agentsim.records.files import PLANS, to_plain, write_json
from agentsim.records.folders import check_unused, new_folder
from agentsim.records.samples import read_samples
from agentsim.reports.diff.page import diff_page
from agentsim.reports.diff.regression import Margin
from agentsim.reports.diff.summary import Diff, summarise_diff
from agentsim.reports.pages import write_page, write_run_pages
from agentsim.reports.saved import load, load_result, load_turns
from agentsim.results.model import Result
from agentsim.results.tail import find_tail


def redraw(
    named: Path, out: Path | None, overwrite: bool = False, *, quote: bool = False
) -> tuple[Result | Diff, Path]:
    """Draws a saved run or diff again, and returns it with its pages' folder. Raises BadInput, CannotRun."""
    folder = _folder(named)
    summary = load(Diff, folder / "diff.json") if (folder / "diff.json").exists() else load_result(folder)
    saved = pages_folder(folder, out, overwrite)
    if isinstance(summary, Diff):
        write_page(saved, diff_page(summary))
    else:
        tally = load_turns(folder, summary)
        drawn = replace(summary, tail=summary.tail or find_tail(tally, summary.slo))
        write_run_pages(saved, drawn, tally, read_samples(folder), quote)
    return summary, saved


def runs_side_by_side(named: Sequence[Path], margin: Margin | None) -> Diff:
    """Loads saved runs and holds each against the first. Raises BadInput."""
    folders = [*map(_folder, named)]
    for folder in folders:
        if plan := _summary_file(folder, ("diff", *PLANS)):
            raise BadInput(
                f"{folder}: holds {plan.name}, and only runs, or two sweeps, go side by side; name it alone"
            )
    return summarise_diff([(folder, load_result(folder)) for folder in folders], margin)


def save_diff(diff: Diff, named: Sequence[Path], out: Path | None, overwrite: bool) -> Path:
    """Writes a diff and its pages to a folder of its own. Raises BadInput and CannotRun."""
    _check_out([*map(_folder, named)], out, overwrite)
    page, saved = diff_page(diff), new_folder(out, "diff", overwrite)
    write_json(saved / "diff.json", to_plain(diff))
    write_page(saved, page)
    return saved


def pages_folder(folder: Path, out: Path | None, overwrite: bool) -> Path:
    """Chooses where a saved result's pages go. Raises BadInput and CannotRun."""
    if out is None or out.resolve() == folder.resolve():
        return folder
    _check_out([folder], out, overwrite)
    return new_folder(out, "", overwrite)


def plan_file(named: Path) -> Path | None:
    """Finds the summary in a plan's folder, which `planning` draws."""
    return _summary_file(_folder(named), PLANS)


def _check_out(read: Sequence[Path], out: Path | None, overwrite: bool) -> None:
    check_unused(out, overwrite)
    if out and overwrite:
        for folder in read:
            inside_a_plan = plan_file(out) and folder.resolve().is_relative_to(out.resolve())
            if inside_a_plan or folder.resolve() == out.resolve():
                raise BadInput(f"--overwrite: that would remove {folder}, which is being read; change --out")


def _folder(named: Path) -> Path:
    """Lets a summary's own file stand for its folder."""
    summaries = [f"{kind}.json" for kind in ("result", "diff", *PLANS)]
    return named.parent if named.name in summaries and named.is_file() else named


def _summary_file(folder: Path, kinds: Sequence[str]) -> Path | None:
    return next((path for kind in kinds if (path := folder / f"{kind}.json").exists()), None)
