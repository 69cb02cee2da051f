"""Models the hardware. A cost says how long a step takes alone; its device says how that time stretches.

A step that has been handed to a device runs to its end, as a kernel or a library call does.
"""

import asyncio
import bisect
import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter

from agentsim.engines.modelled.curve import Curve
from agentsim.scenarios import schema

Done = Callable[[float], None]  # told when the step was due to end

_LEAST_FREE = 0.01  # of the host's cores, so that the work of an overrun host still ends


@dataclass(frozen=True, eq=False)
class Tenant:
    """Describes the load that one engine's steps put on a device."""

    threads: float = 1.0
    # By the number of other busy threads: how much slower than its fair share a step runs.
    interference: Curve | None = None
    occupancy: float = 1.0  # the share of a card that its kernels fill


class ModelledDevice:
    """A plain one has no hardware in common with anything, so every step takes its own time."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        # While a step's results are handed out, when it was due to end. One that follows it begins then,
        # since wall-clock timers fire up to 1 ms late.
        self.ending: float | None = None

    def run(self, arrives: float, seconds: float, tenant: Tenant, done: Done) -> None:
        """Runs a step. `arrives` is still to come for a step that first spends time on the host."""
        self.loop.call_at(arrives + seconds, done, arrives + seconds)


def build_device(spec: schema.Device) -> ModelledDevice:
    if spec.kind == "cpu" or spec.sharing == "sliced":
        return ProcessorSharing(spec.cores or 1.0, spec.switching)
    return Overlapping() if spec.sharing == "mps" else Serial()


class TensorParallel(ModelledDevice):
    """One replica spans several cards. A step runs on each, and ends when the last has finished."""

    def __init__(self, cards: Sequence[ModelledDevice]) -> None:
        super().__init__()
        self._cards = cards

    def run(self, arrives: float, seconds: float, tenant: Tenant, done: Done) -> None:
        finished = itertools.count(1)

        def card_done(ended: float) -> None:
            if next(finished) == len(self._cards):
                done(ended)

        for card in self._cards:
            card.run(arrives, seconds, tenant, card_done)


class Serial(ModelledDevice):
    """It runs one step at a time, in order of arrival, as on a single Metal queue.

    So a step's end is booked as soon as it is handed over, and moves only if another arrives before it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._free = 0.0  # when the last booked step ends
        # Steps that have yet to arrive, each with what `_free` was before it, and its timer.
        self._coming: deque[tuple[float, float, Done, float, asyncio.TimerHandle]] = deque()

    def run(self, arrives: float, seconds: float, tenant: Tenant, done: Done) -> None:
        coming, now = self._coming, self.loop.time()
        if arrives <= now and not coming:
            self._free = ends = (arrives if arrives > self._free else self._free) + seconds
            self.loop.call_at(ends, done, ends)
            return
        while coming and coming[0][0] <= now:
            coming.popleft()
        overtaken = []
        while coming and coming[-1][0] > arrives:
            overtaken.append(coming.pop())
            *_, self._free, timer = overtaken[-1]
            timer.cancel()
        free = self._free
        self._free = ends = (arrives if arrives > free else free) + seconds
        coming.append((arrives, seconds, done, free, self.loop.call_at(ends, done, ends)))
        while overtaken:
            arrives, seconds, done, _, _ = overtaken.pop()
            self.run(arrives, seconds, tenant, done)


@dataclass(slots=True, eq=False)
class _TenantSteps:
    """A tenant's steps all advance at one rate, so one odometer serves them all, however many there are."""

    tenant: Tenant
    place: int  # among the groups, which settles a tie
    steps: list[tuple[float, int, Done]] = field(default_factory=list)  # a heap, by odometer at the end
    odometer: float = 0.0
    rate: float = 1.0


_PLACE = attrgetter("place")


class ProcessorSharing(ModelledDevice):
    """The cores are shared equally among busy threads. A time-sliced GPU is this with one core.

    While there are more threads than cores, `switching` is the share of the time that goes on changing over.
    """

    def __init__(self, cores: float, switching: float | None = None) -> None:
        super().__init__()
        self._cores, self._kept = cores, 1 - (switching or 0.0)
        self._groups: dict[Tenant, _TenantSteps] = {}
        self._busy: list[_TenantSteps] = []
        self._order = itertools.count()
        self._updated = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._finishing = False

    def run(self, arrives: float, seconds: float, tenant: Tenant, done: Done) -> None:
        if arrives > self.loop.time():
            self.loop.call_at(arrives, self._begin, arrives, seconds, tenant, done)
        else:
            self._begin(arrives, seconds, tenant, done)

    def _begin(self, now: float, seconds: float, tenant: Tenant, done: Done) -> None:
        if (group := self._groups.get(tenant)) is None:
            group = self._groups[tenant] = _TenantSteps(tenant, len(self._groups))
        if not self._busy and not tenant.interference and tenant.threads <= self._cores:  # it runs alone
            group.odometer, group.rate, self._updated = 0.0, 1.0, now
            group.steps.append((seconds, -1, done))
            self._busy.append(group)
            self._timer = self.loop.call_at(now + seconds, self._finish, group, now + seconds)
            return
        if group not in self._busy:
            group.odometer = group.rate = 0.0
            bisect.insort(self._busy, group, key=_PLACE)
        elapsed = now - self._updated if now > self._updated else 0.0
        heapq.heappush(
            group.steps, (group.odometer + elapsed * group.rate + seconds, next(self._order), done)
        )
        if not self._finishing:
            self._plan(now)

    def _plan(self, now: float) -> None:
        """Brings the odometers up to date, shares out the cores anew, and times the next step to end."""
        if now < self._updated:
            now = self._updated
        elapsed, threads, self._updated = now - self._updated, 0.0, now
        for group in self._busy:
            group.odometer += elapsed * group.rate
            threads += group.tenant.threads * len(group.steps)
        share, kept = (self._cores / threads, self._kept) if threads > self._cores else (1.0, 1.0)
        first, soonest = group, math.inf
        for group in self._busy:
            curve = group.tenant.interference  # where it was measured, it includes the switching
            rate = share / curve.level(threads - group.tenant.threads) if curve else share * kept
            group.rate = rate
            if (left := (group.steps[0][0] - group.odometer) / rate) < soonest:
                first, soonest = group, left
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_at(now + soonest, self._finish, first, now + soonest)

    def _finish(self, group: _TenantSteps, now: float) -> None:
        # `done` usually hands over the next step. Planning once, after it, saves a timer for each token.
        self._timer, self._finishing = None, True
        heapq.heappop(group.steps)[2](now)
        self._finishing = False
        if not group.steps:
            self._busy.remove(group)
        if self._busy:
            self._plan(now)


class Overlapping(ProcessorSharing):
    """Under NVIDIA's MPS, processes' kernels run side by side, and each step slows by the others' occupancy.

    That is Amdahl's law. Steps that fill the card share it fairly, and small kernels pass each other.
    """

    _SLOWDOWN = Curve({0: 1, 1 << 16: 1 + (1 << 16)})

    def __init__(self) -> None:
        super().__init__(math.inf)
        self._as_threads = cache(lambda tenant: Tenant(tenant.occupancy, self._SLOWDOWN))

    def run(self, arrives: float, seconds: float, tenant: Tenant, done: Done) -> None:
        super().run(arrives, seconds, self._as_threads(tenant), done)


class Host(ProcessorSharing):
    """This is the CPU under every card. Engines' host time, engines on the CPU and the framework share it.

    Host time costs no event. It is stretched once, as it begins, by the threads that are busy at that moment.
    On one core that gives the mean times of processor sharing exactly, and on several it comes close.
    """

    def __init__(self, cores: float) -> None:
        super().__init__(cores)
        self.cores = self._free = cores
        self._busy_until: dict[object, float] = {}  # by thread; it is pruned only when it might matter

    def reserve(self, cores: float) -> None:
        """Sets the cores that go to work which cannot wait, such as the calls' audio."""
        self._free = max(self.cores - cores, _LEAST_FREE * self.cores)

    def spend(self, thread: object, now: float, seconds: float) -> float:
        """Books host time on a thread, after whatever that thread has yet to do. Returns when it ends."""
        booked = self._busy_until
        begins = booked.pop(thread, now)
        if self._busy or len(booked) + 1 > self._free:
            seconds *= max(1.0, (self._on_the_host(now) + self._in_steps() + 1) / self._free)
        self._busy_until[thread] = ends = (begins if begins > now else now) + seconds
        return ends

    def run(self, arrives: float, seconds: float, tenant: Tenant, done: Done) -> None:
        """Steps on the CPU share it exactly among themselves, and are stretched by all else that it does."""
        if self._busy_until or self._free < self.cores:
            threads = self._in_steps() + tenant.threads
            crowded = max(1.0, (self._on_the_host(arrives) + threads) / self._free)
            seconds *= crowded / max(1.0, threads / self.cores)
        super().run(arrives, seconds, tenant, done)

    def _on_the_host(self, moment: float) -> int:
        now = self.loop.time()
        self._busy_until = {thread: ends for thread, ends in self._busy_until.items() if ends > now}
        return sum(ends > moment for ends in self._busy_until.values())

    def _in_steps(self) -> float:
        return sum(group.tenant.threads * len(group.steps) for group in self._busy)
