"""Plays several of a plan's predictions at once, in a process on each core."""

import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.connection import Connection
from threading import Thread

from agentsim.errors import CannotRun
from agentsim.planning.run_spec import RunOutcome, RunSpec

# A forked worker has nothing to import, which saves a second on each. Only Linux forks safely.
_PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Workers:
    """Its processes begin only once there is work for several, and none outlives it."""

    def __init__(self, count: int = 1) -> None:
        self.count = count  # how many runs to keep in hand at once
        self._pool: ProcessPoolExecutor | None = None

    def start(self) -> None:
        """Call it before starting any thread, since a fork copies the locks that they hold."""
        if not self._pool:
            self._lifeline = _PROCESSES.Pipe(duplex=False)
            self._pool = ProcessPoolExecutor(self.count, _PROCESSES, _begin_working, self._lifeline)
            self._pool.submit(int)

    def submit(self, spec: RunSpec, seconds: float) -> Future[RunOutcome] | None:
        """Returns None if the run is better played in this process. It is stopped after that many seconds."""
        try:
            return self._pool.submit(play_within, spec, seconds) if self._pool else None
        except BrokenExecutor:
            raise _killed() from None

    def result(self, future: Future[RunOutcome]) -> RunOutcome:
        """Raises BadInput and CannotRun."""
        try:
            return future.result()
        except BrokenExecutor:
            raise _killed() from None

    def check(self) -> None:
        """Raises CannotRun if no result can come any more. Here a lost process fails its own runs."""

    def close(self) -> None:
        """Abandons the runs that are still going."""
        if self._pool:
            for end in self._lifeline:
                end.close()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def play_within(spec: RunSpec, seconds: float) -> RunOutcome:
    deadline = time.monotonic() + seconds
    return spec.play(lambda: time.monotonic() > deadline)


def _killed() -> CannotRun:
    return CannotRun("its process was killed; if memory ran out, use fewer --workers")


def _begin_working(lifeline: Connection, parents_end: Connection) -> None:
    """A worker ends when its parent closes the pipe or dies. Ctrl-C is the parent's to act on."""

    def end_with_the_parent() -> None:
        lifeline.poll(None)
        os._exit(0)

    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=end_with_the_parent, daemon=True).start()
