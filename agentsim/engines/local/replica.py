"""A local replica outlives its worker processes.

Invariants:
- Every request is in `_requests` from `submit` until its listener is told of its end, which is once.
- A listener is never called from inside `submit` or a cancel.
- A request that a worker has begun is never sent again. One that it has not waits for the next worker.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import anyio

from agentsim.engines.interface import Cancel, EngineReport, Listener, Request
from agentsim.engines.local.process import Launch, Worker
from agentsim.engines.local.wire import Began, EndCall, Ended, Event, Piece, Ready, Refused, Submit, Withdraw
from agentsim.records.warnings import RunWarning, warn

MOST_CRASHES = 3  # in a row, with no request served between them


@dataclass(slots=True)
class _Open:
    request: Request
    listener: Listener
    began: float | None = None
    cancelled: bool = False


class LocalReplica:
    def __init__(self, launch: Launch, label: str, warnings: list[RunWarning]) -> None:
        self._launch, self._label, self._warnings = launch, label, warnings
        self._loop, self._ids = asyncio.get_running_loop(), count()
        self._requests: dict[int, _Open] = {}
        self._worker: Worker | None = None
        self._serving: Worker | None = None  # the same, once it is ready
        self._refusal: Refused | None = None
        self._closed: str | None = None  # why no more will be served
        self.given_up: RunWarning | None = None
        self._crashes = self._restarts = 0
        self._restart_warning: RunWarning | None = None
        self._first: Ready | Refused | None = None
        self._first_known = anyio.Event()

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    async def loaded(self) -> Ready | Refused:
        """Waits to hear how the first worker's loading went."""
        await self._first_known.wait()
        assert self._first
        return self._first

    def submit(self, request: Request, listener: Listener) -> Cancel:
        id = next(self._ids)
        self._requests[id] = _Open(request, listener)
        if self._closed:
            self._loop.call_soon(self._end, id, EngineReport(self._closed))
        elif self._serving:
            self._serving.send(Submit(id, request))
        return lambda: self._cancel(id)

    def end_call(self, call: int) -> None:
        if self._serving:
            self._serving.send(EndCall(call))

    async def run(self) -> None:
        """Keeps a worker alive, until cancelled or until there is no hope of one."""
        try:
            while not self._closed:
                await self._run_worker()
        finally:
            self._closed = self._closed or f"{self._label} was shut down"
            for id in list(self._requests):
                self._fail(id, self._closed)

    async def _run_worker(self) -> None:
        try:
            async with Worker.start(self._launch, self._on_event) as self._worker:
                try:
                    cause = await self._worker.death(self._awaited)
                finally:
                    was_ready, self._worker, self._serving = self._serving is not None, None, None
        except OSError as error:
            cause, was_ready = f"could not be started ({error})", False
        refusal = self._refusal or Refused(f"while loading, its worker {cause}")
        if was_ready:
            self._recover(cause)
        elif self._first:
            self._give_up(f"could not be restarted: {refusal.problem}")
        else:
            self._closed = refusal.problem
            self._note_first(refusal)

    def _awaited(self) -> str | None:
        if not self._serving:
            return "to load"
        if any(request.cancelled for request in self._requests.values()):
            return "to drop a cancelled request"
        return "to answer" if self._requests else None

    def _on_event(self, event: Event) -> None:
        match event:
            case Piece(id, chunk):
                if not (request := self._requests[id]).cancelled:
                    request.listener.chunk(chunk)
            case Began(id):
                self._requests[id].began = time.monotonic()
            case Ended(id, report):
                if report.started is not None:
                    self._crashes = 0
                self._end(id, report)
            case Ready():
                self._begin_serving(event)
            case Refused():
                self._refuse(event)

    def _begin_serving(self, ready: Ready) -> None:
        assert self._worker
        if isinstance(self._first, Ready) and ready.device != self._first.device:
            self._refuse(Refused(f"it got device {ready.device} in place of {self._first.device}"))
            return
        self._worker.forget_output()  # what it printed while loading says nothing of a later crash
        self._serving = self._worker
        for id, request in self._requests.items():
            if not request.cancelled:
                self._serving.send(Submit(id, request.request))
        self._note_first(ready)

    def _refuse(self, refusal: Refused) -> None:
        assert self._worker
        self._refusal = refusal
        self._worker.kill()

    def _note_first(self, outcome: Ready | Refused) -> None:
        self._first = self._first or outcome
        self._first_known.set()

    def _cancel(self, id: int) -> None:
        request = self._requests.get(id)
        if request is None or request.cancelled:
            return
        request.cancelled = True
        if self._serving:
            self._serving.send(Withdraw(id))
        else:
            self._loop.call_soon(self._end, id, EngineReport(device_seconds=0.0))

    def _end(self, id: int, report: EngineReport) -> None:
        if request := self._requests.pop(id, None):
            request.listener.end(replace(report, lost=True) if self._closed else report)

    def _fail(self, id: int, error: str) -> None:
        began = self._requests[id].began
        self._end(id, EngineReport(error, began, None if began is None else time.monotonic()))

    def _recover(self, cause: str) -> None:
        self._crashes += 1
        if self._crashes < MOST_CRASHES:
            self._report_restart(cause)
        else:
            self._give_up(f"crashed {self._crashes} times in a row; the last time it {cause}")
        for id, request in list(self._requests.items()):
            if request.began is not None:
                self._fail(id, f"{self._label} {cause}")
            elif request.cancelled:
                self._end(id, EngineReport(device_seconds=0.0))

    def _give_up(self, why: str) -> None:
        self._closed = f"{self._label} {why}"
        self.given_up = warn("worker_lost", cause=self._closed.rstrip("."))
        self._warnings.append(self.given_up)

    def _report_restart(self, cause: str) -> None:
        self._restarts += 1
        if self._restart_warning:
            self._warnings.remove(self._restart_warning)
        times = f" ({self._restarts} times in all)" if self._restarts > 1 else ""
        self._restart_warning = warn("worker_restarted", worker=self._label, cause=cause, times=times)
        self._warnings.append(self._restart_warning)


def lost(replicas: Sequence[LocalReplica]) -> str | None:
    """Says why an engine serves no more, once all its replicas have been given up."""
    causes = [replica.given_up.message for replica in replicas if replica.given_up]
    return causes[-1] if len(causes) == len(replicas) else None
