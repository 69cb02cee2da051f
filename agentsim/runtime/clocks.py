"""The event loop that a run plays on: its two clocks, and the signals that cancel it.

A run picks a clock at start-up, and nothing after that asks which.
"""

import asyncio
import gc
import signal
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any, TypeVar, TypeVarTuple

import anyio

from agentsim.errors import AgentsimError

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # a prediction makes few cycles, and many short-lived objects


def on_wall_clock(main: Callable[[], Awaitable[T]]) -> T:
    return _run(main, {})


def on_virtual_clock(main: Callable[[], Awaitable[T]]) -> T:
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return _run(main, {"loop_factory": VirtualLoop})
    finally:
        gc.set_threshold(*thresholds)


def _run(main: Callable[[], Awaitable[T]], options: dict[str, Any]) -> T:
    try:
        return anyio.run(main, backend_options=options)
    except BaseExceptionGroup as group:
        # Task groups wrap what passes through them, and an error meant for the user must arrive bare.
        cause: BaseException | None = group.subgroup((AgentsimError, KeyboardInterrupt))
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if cause is None:
            raise
        raise cause from None


class Deadlock(RuntimeError):
    """Every task waits, and no timer is left that could wake one."""


class _Handle(list[Any]):
    """Holds a callback, its arguments and its context until they are due. A cancelled one is empty.

    It does the work of asyncio's handles. As a list it is made and cancelled with no Python code running.
    """

    __slots__ = ()
    cancel = list.clear


class VirtualLoop(asyncio.BaseEventLoop):
    """This event loop has no I/O, and its time jumps to the next timer when nothing is ready.

    Timers due at the same moment fire in the order that they were set, which asyncio's own heap does
    not promise, so a run repeats exactly. A callback that raises ends the run.
    """

    _stopping: bool
    get_debug = staticmethod(bool)  # False, with no Python code run: every new future asks

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0
        self._soon: deque[_Handle] = deque()
        # The next timer is last. Most are set for the near future, so sorted lists are quicker than a heap.
        self._timers: list[_Handle] = []
        self._negated_moments: list[float] = []

    def time(self) -> float:
        return self._now

    def call_soon(self, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None) -> Any:
        self._soon.append(handle := _Handle((callback, args, context)))
        return handle

    call_soon_threadsafe = call_soon

    def call_at(
        self, when: float, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> Any:
        place = bisect_left(self._negated_moments, -when)
        self._negated_moments.insert(place, -when)
        self._timers.insert(place, handle := _Handle((callback, args, context)))
        return handle

    def call_later(
        self, delay: float, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> Any:
        return self.call_at(self._now + delay, callback, *args, context=context)

    def _run_once(self) -> None:
        soon, timers, negated_moments = self._soon, self._timers, self._negated_moments
        while True:  # unlike `while condition`, this lets Python 3.11 specialise a loop that is entered once
            if self._stopping:
                return
            if soon:
                handle = soon.popleft()
            elif timers:
                handle, when = timers.pop(), -negated_moments.pop()
                if when > self._now and handle:
                    self._now = when
            else:
                raise Deadlock(f"nothing can happen after {self._now:g} s")
            if not handle:
                continue
            callback, args, context = handle
            if context is None:
                callback(*args)
            else:
                context.run(callback, *args)


@contextmanager
def interruptible() -> Iterator[anyio.CancelScope]:
    """Turns Ctrl-C, SIGTERM and a lost terminal into a cancellation, so that a run keeps what it has.

    The scope's `cancel_called` tells whether a signal came. It works on either clock.
    """
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope, on_signals(lambda: loop.call_soon_threadsafe(scope.cancel)):
        yield scope


@contextmanager
def on_signals(handle: Callable[[], object]) -> Iterator[None]:
    """Calls `handle` on a signal. Signals come to the main thread alone, so in any other it does nothing."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as nohup leaves it
        signals.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        signals = []
    before = [(number, signal.signal(number, lambda *_: handle())) for number in signals]
    try:
        yield
    finally:
        for number, handler in before:
            signal.signal(number, handler)
