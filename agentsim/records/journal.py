"""What a run writes as it goes, so that its folder can be reported on whenever the process dies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agentsim.errors import CannotRun
from agentsim.records.facts import Sample
from agentsim.records.files import FORMAT, to_plain, write_json, writing
from agentsim.records.run import Progress, Run
from agentsim.records.samples import SAMPLES, sample_line
from agentsim.records.turn import Turn
from agentsim.records.turn_log import TurnLog

SCENARIO = "scenario.json"  # all of it, with the dialogues and prompts that a result leaves out
UNFINISHED = "unfinished.json"  # the run's record so far; result.json takes its place


@dataclass(frozen=True)
class Unfinished:
    format: int
    date: str
    run: Run


class Journal:
    """After a write fails, nothing more is written and `failure` says why: the run still has its totals.

    With no folder, nothing is written at all.
    """

    def __init__(self, folder: Path | None, run: Run) -> None:
        """Raises BadInput if another run has the folder: only one of them can create turns.jsonl."""
        self._folder, self._run = folder, run
        self._turns = TurnLog(folder) if folder else None
        self._calls_began = False
        self.failure: CannotRun | None = None
        self._note_run()

    def add_scenario(self, resolved: Callable[[], dict[str, Any]]) -> None:
        if self._folder:
            with self.noting_failure():
                write_json(self._folder / SCENARIO, resolved())

    def add_turns(self, turns: Sequence[Turn]) -> None:
        if self._turns and not self.failure:
            with self.noting_failure():
                self._turns.write(turns, self._run.origin)

    def add_sample(self, sample: Sample) -> None:
        if self._folder and not self.failure:
            with self.noting_failure(), writing(path := self._folder / SAMPLES), path.open("ab") as file:
                file.write(sample_line(sample, self._run.origin))

    def tick(self, progress: Progress) -> None:
        if progress.elapsed is not None and not self._calls_began:
            self._calls_began = True
            self._note_run()  # now with its engines, its baseline and its clock
        if self._turns and not self.failure:
            with self.noting_failure():
                self._turns.flush_now_and_then()

    def close(self) -> None:
        if self._turns:
            with self.noting_failure():
                self._turns.close()

    def leave_no_trace(self) -> None:
        """Removes the files of a run that failed before its first call, so the folder can be used again."""
        if self._folder and not self._calls_began:
            for name in (SCENARIO, UNFINISHED, "turns.jsonl"):
                with suppress(OSError):
                    (self._folder / name).unlink()

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except CannotRun as error:
            self.failure = self.failure or error

    def _note_run(self) -> None:
        if self._folder and not self.failure:
            run = replace(self._run, samples=[], lags={})
            noted = Unfinished(FORMAT, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", run)
            with self.noting_failure():
                write_json(self._folder / UNFINISHED, to_plain(noted))
