"""Ctrl-C, SIGTERM and a lost terminal as a cancellation, so that a run unwinds and keeps what it has."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio


@contextmanager
def interruptible() -> Iterator[anyio.CancelScope]:
    """The scope's `cancel_called` tells whether a signal came. It works on either clock."""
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
