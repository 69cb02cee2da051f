"""What a run writes as it goes, so that its folder can be reported on whenever the process dies."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentsim.errors import CannotRun
from agentsim.records.facts import Sample
from agentsim.records.files import FORMAT, timestamp, to_plain, write_json
from agentsim.records.run import Run
from agentsim.records.samples import append_sample
from agentsim.records.turn import Turn
from agentsim.records.turn_log import TURNS, append_turns, begin_turn_log

SCENARIO = "scenario.json"  # all of it, with the dialogues and prompts that a result leaves out
UNFINISHED = "unfinished.json"  # the run's record so far; result.json takes its place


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
