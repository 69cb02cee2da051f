"""Synthesis that no caller waits for. It runs one request at a time, on the live calls' hardware."""

import math
from asyncio import Future
from collections import OrderedDict
from collections.abc import Callable

import anyio

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Speak
from agentsim.errors import CannotRun
from agentsim.records.run import RoutingRecord
from agentsim.records.turn import Work
from agentsim.stages.stage import RequestFailed, Stage
from agentsim.waiting import wake

NO_CALL = -1_000_000

_MOST_WANTED = 32
_LEAST_CYCLE = 0.01  # so that an engine that takes no time cannot stop the clock


async def render(stage: Stage, text: str, patience: float) -> list[Audio]:
    """Synthesises a phrase before the run. Raises CannotRun."""
    chunks: list[Audio] = []
    try:
        with anyio.move_on_after(patience):
            await stage.serve(Speak(NO_CALL, text), stage.job(), chunks.append)
            return chunks
        problem = (
            f"{stage.engine.facts.name} had not finished in {patience:g} s. "
            "If it is only slow, raise turn_taking.stall_timeout."
        )
    except RequestFailed as failure:
        problem = str(failure)
    raise CannotRun(f"cannot render the phrase {text!r}: {problem}")


class BackgroundRenderer:
    """`last` is the deadline that puts its requests behind the live ones, where a queue goes by deadline."""

    def __init__(self, record: RoutingRecord, last: float) -> None:
        self._record, self._last = record, last
        self._wanted: OrderedDict[str, Callable[[list[Audio]], None]] = OrderedDict()
        self._woken: Future[None] | None = None
        self._running = 0

    def want(self, text: str, keep: Callable[[list[Audio]], None]) -> None:
        """Asks for a sentence. A full backlog drops it, and it is asked for again when it next recurs."""
        if len(self._wanted) < _MOST_WANTED:
            self._wanted.setdefault(text, keep)
            wake(self._woken)

    async def render_wanted(self, stage: Stage) -> None:
        while True:
            if not self._wanted:
                self._woken = Future()
                await self._woken
            text = next(iter(self._wanted))
            chunks = await self._render(stage, text)
            keep = self._wanted.pop(text)
            if chunks:
                keep(chunks)

    async def render_for_ever(self, stage: Stage, text: str, pause: float) -> None:
        while True:
            began = stage.now()
            await self._render(stage, text)
            await anyio.sleep(max(pause, began + _LEAST_CYCLE - stage.now()))

    async def _render(self, stage: Stage, text: str) -> list[Audio]:
        job, chunks = stage.job(), list[Audio]()
        self._begin(job.queued)
        try:
            await stage.serve(Speak(NO_CALL, text), job, chunks.append, self._last)
        except RequestFailed as failure:
            self._record.background_error = str(failure)
            return []
        finally:
            self._end(stage.now())
        self._record.renderings.setdefault(job.engine, Work()).add(job)
        return chunks

    def _begin(self, now: float) -> None:
        self._running += 1
        spans = self._record.background
        began = spans.pop()[0] if spans and spans[-1][1] >= now - _LEAST_CYCLE else now
        spans.append((began, math.inf))

    def _end(self, now: float) -> None:
        self._running -= 1
        if not self._running:
            spans = self._record.background
            spans[-1] = spans[-1][0], now
