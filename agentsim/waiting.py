"""Reading the clock and waiting, straight on the event loop, and tasks that run beside a block.

anyio looks its backend up again on each reading or wait, too slow for code that runs on every token.
Its cancel scopes and task groups work on these waits all the same.
"""

import asyncio
from asyncio import Future
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


def clock() -> Callable[[], float]:
    """Returns a function that reads the same time as `anyio.current_time`."""
    return asyncio.get_running_loop().time


def wake(signal: Future[None] | None) -> None:
    """Wakes the task that waits. A subclass of Future would lose the short cuts that a task takes."""
    if signal is not None and not signal.done():  # as it is if its task was cancelled
        signal.set_result(None)


def at(moment: float) -> Future[None]:
    """Returns a future that wakes its task at exactly that moment."""
    loop = asyncio.get_running_loop()
    signal: Future[None] = Future(loop=loop)
    loop.call_at(moment, wake, signal)
    return signal


class Alarm:
    """One task sleeps until a moment, and whoever has news for it can wake it sooner."""

    __slots__ = ("_moment", "_signal", "_timer", "loop")

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._signal: Future[None] | None = None

    def sleep_until(self, moment: float) -> Future[None]:
        self._signal = Future(loop=self.loop)
        self._moment, self._timer = moment, self.loop.call_at(moment, wake, self._signal)
        return self._signal

    def ring(self) -> None:
        if self._signal:
            self._timer.cancel()
            wake(self._signal)

    def ring_by(self, moment: float) -> None:
        if self._signal and moment < self._moment:
            self._timer.cancel()
            self._moment, self._timer = moment, self.loop.call_at(moment, wake, self._signal)


@asynccontextmanager
async def background_tasks() -> AsyncIterator[TaskGroup]:
    """Leaving the block cancels its tasks. A lone error comes out bare, and not in a group."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        raise group.exceptions[0] from group.exceptions[0].__cause__
