"""A result in its folder: saved, read back, or rebuilt from what a run that died had written."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agentsim.engines.forwarded import stored_summary
from agentsim.errors import BadInput, CannotDial
from agentsim.records.files import FORMAT, Record, from_plain, ms, to_plain, write_json, write_text
from agentsim.records.journal import UNFINISHED, Unfinished, is_being_logged, read_turns
from agentsim.records.run import Run
from agentsim.records.samples import keep_sample, read_samples
from agentsim.results.model import Result
from agentsim.results.statistics import ranked
from agentsim.results.summary import summarise
from agentsim.results.tally import Tally


def save_result(folder: Path, result: Result, tally: Tally, *, quote: bool = False) -> None:
    """Writes result.json and its pages. Raises CannotRun."""
    from agentsim.reports.pages import write_run_pages  # slow to import, and of no use without a folder

    write_json(folder / "result.json", to_plain(result))
    (folder / UNFINISHED).unlink(missing_ok=True)
    write_run_pages(folder, result, tally, read_samples(folder), quote)


@contextmanager
def reporting_if_down(folder: Path | None, name: str) -> Iterator[None]:
    """Leaves a report.md with the cause if the agent cannot be dialled, for a CI job to publish."""
    try:
        yield
    except CannotDial as down:
        from agentsim.reports.pages.markdown import failure_as_markdown

        if folder:
            write_text(folder / "report.md", failure_as_markdown(name, str(down)))
        raise


def load_result(folder: Path) -> Result:
    """Reads a folder's result, or rebuilds it from what a run that died had written. Raises BadInput."""
    if (path := folder / "result.json").exists():
        return load(Result, path)
    if (path := folder / UNFINISHED).exists():
        return _rebuilt(folder, load(Unfinished, path))
    problem = "holds no result.json" if folder.is_dir() else "is not a folder"
    raise BadInput(f"{folder}: {problem}; name a folder that a run wrote")


def load_turns(folder: Path, result: Result) -> Tally:
    """Tallies a result's turns, or none where they are missing or another run's lie beside it by now."""
    run = Run(result.basis, {}, machine=None, slo={}, capacity={})
    tally = Tally(run)
    for turn in read_turns(folder) if (folder / "turns.jsonl").exists() else ():
        tally.add(turn)
    longest = ms(ranked(tally.series().silences, 1)) or 0.0
    as_long = math.isclose(longest, result.silence_ms.max or 0, abs_tol=0.01)
    return tally if as_long and tally.scored == result.turns.scored else Tally(run)


def load(kind: type[Record], path: Path) -> Record:
    """Reads any of agentsim's JSON files as its type. Raises BadInput."""
    try:
        return from_plain(kind, read_summary(path))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise _damaged(
            path, f"it has no `{field}`" if first["type"] == "missing" else f"`{field}` is wrong"
        ) from None


def read_summary(path: Path) -> dict[str, Any]:
    """Reads a summary as plain data, if this version knows its format. Raises BadInput."""
    try:
        summary = json.loads(path.read_bytes())
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}); name a folder that a run wrote") from None
    except json.JSONDecodeError as error:
        raise _damaged(path, f"line {error.lineno} is not JSON") from None
    except (ValueError, RecursionError):
        raise _damaged(path, "it is not JSON") from None
    if not isinstance(summary, dict) or type(summary.get("format")) is not int:
        raise _damaged(path, "it has no `format`")
    if summary["format"] > FORMAT:
        raise BadInput(
            f"{path}: is in format {summary['format']}, and this agentsim reads up to {FORMAT}; "
            "upgrade agentsim"
        )
    return summary


def _damaged(path: Path, why: str) -> BadInput:
    return BadInput(f"{path}: is damaged, or not agentsim's ({why}); restore it, or run again")


def _rebuilt(folder: Path, noted: Unfinished) -> Result:
    began = noted.run
    scored_from = began.scored_from - began.origin  # the logs count from the first call
    run = replace(began, origin=0.0, scored_from=scored_from, scored_until=scored_from)
    run.interrupted = run.unfinished = True
    run.in_progress = is_being_logged(folder)
    run.scenario = stored_summary(run.scenario)
    tally = Tally(run)
    for sample in read_samples(folder):
        keep_sample(run.samples, sample)
        run.ended = sample.at
    for turn in read_turns(folder):
        tally.add(turn)
        run.ended = max(run.ended, turn.ended or turn.due)
        run.calls_started = max(run.calls_started, turn.call + 1)
        if turn.scored:
            run.scored_until = max(run.scored_until, turn.due)
    result = summarise(run, tally)
    if not run.machine:
        return result
    return replace(result, date=noted.date, clock=replace(result.clock, monotonic_origin_s=began.origin))
