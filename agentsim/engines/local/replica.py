"""A local replica outlives its worker processes.

Invariants:
- Every request is in `_requests` from `submit` until its listener is told of its end, which is once.
- A listener is never called from inside `submit` or a cancel.
- A worker's requests fail with it. Those that come while none is ready wait for the next.
"""

import asyncio
from dataclasses import dataclass, replace
from itertools import count

from agentsim.engines.interface import Cancel, EngineReport, Listener, Request
from agentsim.engines.local.process import Launch, Worker
from agentsim.engines.local.wire import EndCall, Ended, Piece, Ready, Refused, Submit, Withdraw
from agentsim.records.warnings import RunWarning, warn

MOST_CRASHES = 3  # in a row, with no request served between them


@dataclass(slots=True)
class _Open:
    request: Request
    listener: Listener
    cancelled: bool = False


class LocalReplica:
    def __init__(self, launch: Launch, label: str, warnings: list[RunWarning]) -> None:
        self._launch, self._label, self._warnings = launch, label, warnings
        self._loop, self._ids = asyncio.get_running_loop(), count()
        self._requests: dict[int, _Open] = {}
        self._closed: str | None = None  # why no more will be served
        self._crashes = self._restarts = 0
        self._restart_warning: RunWarning | None = None
        self.worker: Worker | None = None  # while one is ready
        self.loaded: asyncio.Future[Ready | Refused] = self._loop.create_future()  # of the first worker

    def submit(self, request: Request, listener: Listener) -> Cancel:
        id = next(self._ids)
        self._requests[id] = _Open(request, listener)
        if self._closed:
            self._loop.call_soon(self._end, id, EngineReport(self._closed))
        elif self.worker:
            self.worker.send(Submit(id, request))
        return lambda: self._cancel(id)

    def end_call(self, call: int) -> None:
        if self.worker:
            self.worker.send(EndCall(call))

    async def run(self) -> None:
        """Keeps a worker alive, until cancelled or until there is no hope of one."""
        try:
            while not self._closed:
                try:
                    async with Worker.start(self._launch, self._on_event) as worker:
                        if self._accepts(await worker.load(self._launch)):
                            self._recover(await self._serve(worker))
                except OSError as error:
                    self._accepts(Refused(f"its worker could not be started ({error})"))
        finally:
            self._closed = self._closed or f"{self._label} was shut down"
            self._fail_all(self._closed)

    def _accepts(self, outcome: Ready | Refused) -> bool:
        if not self.loaded.done():
            self.loaded.set_result(outcome)
        if isinstance(outcome, Refused):
            self._give_up(f"could not be restarted: {outcome.problem}")
        return not self._closed

    async def _serve(self, worker: Worker) -> str:
        """Sends it requests until it dies, and says how it did."""
        self.worker = worker
        try:
            for id, waiting in self._requests.items():
                if not waiting.cancelled:
                    worker.send(Submit(id, waiting.request))
            return await worker.death(self._awaited)
        finally:
            self.worker = None

    def _awaited(self) -> str | None:
        if any(request.cancelled for request in self._requests.values()):
            return "to drop a cancelled request"
        return "to answer" if self._requests else None

    def _on_event(self, event: Piece | Ended) -> None:
        if isinstance(event, Ended):
            if event.report.started is not None:
                self._crashes = 0
            self._end(event.id, event.report)
        elif not (request := self._requests[event.id]).cancelled:
            request.listener.chunk(event.chunk)

    def _cancel(self, id: int) -> None:
        request = self._requests.get(id)
        if request is None or request.cancelled:
            return
        request.cancelled = True
        if self.worker:
            self.worker.send(Withdraw(id))
        else:
            self._loop.call_soon(self._end, id, EngineReport(device_seconds=0.0))

    def _end(self, id: int, report: EngineReport) -> None:
        if request := self._requests.pop(id, None):
            request.listener.end(replace(report, lost=True) if self._closed else report)

    def _fail_all(self, error: str) -> None:
        for id in list(self._requests):
            self._end(id, EngineReport(error))

    def _recover(self, cause: str) -> None:
        self._crashes += 1
        if self._crashes < MOST_CRASHES:
            self._report_restart(cause)
        else:
            self._give_up(f"crashed {self._crashes} times in a row; the last time it {cause}")
        self._fail_all(f"{self._label} {cause}")

    def _give_up(self, why: str) -> None:
        self._closed = f"{self._label} {why}"
        self._warnings.append(warn("worker_lost", cause=self._closed.rstrip(".")))

    def _report_restart(self, cause: str) -> None:
        self._restarts += 1
        if self._restart_warning:
            self._warnings.remove(self._restart_warning)
        times = f" ({self._restarts} times in all)" if self._restarts > 1 else ""
        self._restart_warning = warn("worker_restarted", worker=self._label, cause=cause, times=times)
        self._warnings.append(self._restart_warning)
