"""A run or a plan as it goes: a few lines redrawn on a terminal, and a plain line now and then elsewhere."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from agentsim.records.files import ms
from agentsim.records.run import Progress
from agentsim.records.turn import Turn
from agentsim.reports.wording import NO_REPLY, counted, format_ms, format_seconds, printable
from agentsim.results.statistics import Distribution, nearest_rank

_BAR_WIDTH = 24
_WITHOUT_CALLS = {
    "loading": "loading the engines",
    "trial": "making a trial call",
    "baseline": "baseline: each engine alone, then one call",
    "range": "playing the fast and slow ends of the range",
}


class LiveView:
    """Draws only when told of progress, since a refresh thread would take the GIL at any moment."""

    def __init__(self, console: Console, quiet_for: float = 0.0) -> None:
        self._console = console
        self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._every = 0.9 if console.is_terminal else 10.0
        self._shown_from = self._next = time.monotonic() + quiet_for
        self._phase = ""
        self._answered, self._scored = Distribution(), 0

    def __enter__(self) -> "LiveView":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def turn(self, turn: Turn) -> None:
        if turn.scored:
            self._scored += 1
            if (silence := turn.silence) is not None:
                self._answered.add(silence)

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        if now < (self._next if progress.phase == self._phase else self._shown_from):
            return
        self._next, self._phase = now + self._every, progress.phase
        lines = self._lines(progress)
        if self._console.is_terminal:
            self._live.update(Group(*(Text(line, no_wrap=True) for line in lines)), refresh=True)
        else:
            self._console.print(Text("; ".join(lines)), soft_wrap=True)

    def plan_progress(self, doing: str, done: float) -> None:
        """Draws a bar on a terminal, and nothing elsewhere."""
        if self._console.is_terminal and (now := time.monotonic()) >= self._next:
            self._next, elapsed = now + self._every, format_seconds(round(now - self._shown_from))
            self._live.update(Text(f"{_bar(done)} {elapsed}, {printable(doing)}", no_wrap=True), refresh=True)

    def _lines(self, progress: Progress) -> list[str]:
        if progress.elapsed is None:
            return [_WITHOUT_CALLS[progress.phase]]
        phase = f"scoring {progress.done:.0%}" if progress.phase == "scoring" else progress.phase
        state = f"{format_seconds(round(progress.elapsed))}, {phase}, {counted(progress.calls, 'call')}"
        if progress.blocked:
            state += f", {progress.blocked:,} blocked"
        silence = "no turn scored yet"
        if self._scored:
            turns = f"{counted(self._scored, 'turn')}, {progress.unanswered:,} more open"
            silence = f"silence so far: p50 {self._so_far(0.5)}, p95 {self._so_far(0.95)} ({turns})"
        width = 1
        if self._console.is_terminal:
            state, width = f"{_bar(progress.done)} {state}", max(map(len, progress.queues), default=1)
        engines = (
            f"{printable(name):{width}} {running:,} running, {waiting:,} waiting"
            for name, (waiting, running) in progress.queues.items()
        )
        return [state, silence, *engines]

    def _so_far(self, fraction: float) -> str:
        rank = nearest_rank(self._scored, fraction)
        if rank > self._answered.count:
            return NO_REPLY
        return format_ms(ms(self._answered.percentile(rank / self._answered.count)))


def _bar(done: float) -> str:
    return ("█" * round(min(done, 1) * _BAR_WIDTH)).ljust(_BAR_WIDTH, "░")
