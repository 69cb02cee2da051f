"""What a run writes as it goes, so that its folder can be reported on whenever the process dies."""

import fcntl
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO, get_type_hints

import numpy as np

from agentsim.errors import CannotRun
from agentsim.records.facts import Sample
from agentsim.records.files import (
    FORMAT,
    append_lines,
    from_plain,
    moment_ms,
    ms,
    read_lines,
    timestamp,
    to_plain,
    write_json,
    writing,
)
from agentsim.records.run import Run
from agentsim.records.samples import append_sample
from agentsim.records.turn import Length, Moment, RequestTiming, Turn

TURNS = "turns.jsonl"
SCENARIO = "scenario.json"  # all of it, with the dialogues and prompts that a result leaves out
UNFINISHED = "unfinished.json"  # the run's record so far; result.json takes its place


def begin_turn_log(folder: Path) -> BinaryIO:
    """Creates the file, which only one of two runs in a folder can do. Raises BadInput and CannotRun.

    The file is locked until it is closed or its process dies, which shows that the run is in progress.
    """
    with writing(folder / TURNS):
        log = (folder / TURNS).open("xb")
    with suppress(OSError):  # some file systems have no locks
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return log


def is_being_logged(folder: Path) -> bool:
    try:
        with (folder / TURNS).open("rb") as log:
            fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def append_turns(folder: Path, turns: Sequence[Turn], origin: float) -> None:
    """Adds whole lines, so that the file can be read at any moment. Raises CannotRun."""
    jobs = iter(JOB.in_file([job for turn in turns for job in turn.jobs], origin))
    lines = TURN.in_file(turns, origin)
    for turn, line in zip(turns, lines, strict=True):
        line["silence_ms"] = ms(turn.silence)
        line["underruns_ms"] = [*map(moment_ms, line.pop("underruns"))]
        line["jobs"] = [*islice(jobs, len(line.pop("jobs")))]
    append_lines(folder / TURNS, lines)


def read_turns(folder: Path) -> Iterator[Turn]:
    """Reads the turns, with times counted from the first call. Raises BadInput."""

    def turn(line: dict[str, Any]) -> Turn:
        jobs = [JOB.from_file(job) for job in line["jobs"]]
        underruns = [gap / 1000 for gap in line["underruns_ms"]]
        return from_plain(Turn, TURN.from_file(line) | {"jobs": jobs, "underruns": underruns})

    return read_lines(folder / TURNS, "turn", turn)


class _Layout:
    """Derives a record's keys in the file from its types. A time gets `_ms` after its name."""

    def __init__(self, record: type) -> None:
        kinds = get_type_hints(record, include_extras=True)
        units = {Moment: Moment, Moment | None: Moment, Length: Length, Length | None: Length}
        self._units = [units.get(kind) for kind in kinds.values()]
        self.keys = {
            name: f"{name.removesuffix('_seconds')}_ms" if unit else name
            for name, unit in zip(kinds, self._units, strict=True)
        }

    def in_file(self, records: Sequence[object], origin: float) -> list[dict[str, Any]]:
        """Gives times in ms, to the nearest microsecond, and NaN for none. It converts a field at a time."""
        blank = dict.fromkeys(self.keys.values())
        lines, rows = [blank.copy() for _ in records], map(attrgetter(*self.keys), records)
        for key, unit, column in zip(blank, self._units, zip(*rows, strict=True), strict=False):
            if unit:
                seconds = np.array(column, float) - (origin if unit is Moment else 0.0)
                column = (np.floor(seconds * 1e6 + 0.5) / 1000).tolist()
            for line, value in zip(lines, column, strict=True):
                line[key] = value
        return lines

    def from_file(self, line: dict[str, Any]) -> dict[str, Any]:
        """Leaves out what is derived, and what a later version added."""
        return {
            name: line[key] / 1000 if name != key and line[key] else line[key]
            for name, key in self.keys.items()
            if key in line
        }


TURN, JOB = _Layout(Turn), _Layout(RequestTiming)


@dataclass(frozen=True)
class Unfinished:
    format: int
    date: str
    run: Run


class Journal:
    """Logs nothing more once a write has failed, and `failure` says why. The run still has its totals."""

    def __init__(self, folder: Path | None, run: Run) -> None:
        """With no folder, nothing is written at all. Raises BadInput if another run has the folder."""
        self._folder, self._run = folder, run
        self._calls_began = False
        self.failure: CannotRun | None = None
        self._turn_log = begin_turn_log(folder) if folder else None
        self._log(self._note_run)

    def close(self) -> None:
        """Shows readers of the folder that the run is no longer in progress."""
        if self._turn_log:
            self._turn_log.close()

    def add_scenario(self, resolved: Callable[[], dict[str, Any]]) -> None:
        self.save(lambda folder: write_json(folder / SCENARIO, resolved()))

    def add_turns(self, turns: Sequence[Turn]) -> None:
        self._log(lambda folder: append_turns(folder, turns, self._run.origin))

    def add_sample(self, sample: Sample) -> None:
        self._log(lambda folder: append_sample(folder, sample, self._run.origin))

    def begin_calls(self) -> None:
        """Writes the run's record again, now that it has its engines, its baseline and its clock."""
        self._calls_began = True
        self._log(self._note_run)

    def leave_no_trace(self) -> None:
        """Removes the files of a run that failed before its first call, so the folder can be used again."""
        if self._folder and not self._calls_began:
            for name in (SCENARIO, UNFINISHED, TURNS):
                with suppress(OSError):
                    (self._folder / name).unlink()

    def save(self, write: Callable[[Path], None]) -> None:
        """Calls `write` with the folder, if there is one, and notes a failure."""
        try:
            if self._folder:
                write(self._folder)
        except CannotRun as error:
            self.failure = self.failure or error

    def _log(self, write: Callable[[Path], None]) -> None:
        if not self.failure:
            self.save(write)

    def _note_run(self, folder: Path) -> None:
        noted = Unfinished(FORMAT, timestamp(), replace(self._run, samples=[]))
        write_json(folder / UNFINISHED, to_plain(noted))
