"""Watches a measured run: what the machine, each engine and agentsim have used, and how late timers fire."""

import gc
import itertools
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import psutil

from agentsim.engines.hardware import find_cards, usable_cpus, with_descendants
from agentsim.engines.interface import Engine
from agentsim.records.facts import DIALLED_AGENT, ProcessSample, Sample
from agentsim.records.samples import keep_sample
from agentsim.records.warnings import warn
from agentsim.results.tally import Tally

_SAMPLE_SECONDS = 1.0
_LAG_SECONDS = 0.023  # in step with nothing else


class Sampler:
    """Samples the machine. `agent` has the processes of a dialled agent, and `diallers` are agentsim's."""

    def __init__(
        self, engines: Sequence[Engine], agent: Sequence[int] = (), diallers: Sequence[int] = ()
    ) -> None:
        self._agent, self._diallers = _Processes(lambda: agent), _Processes(lambda: diallers)
        self._engines = [(engine, _Processes(engine.pids, own=not engine.facts.server)) for engine in engines]
        self._generator, self._cards, self._cpus = psutil.Process(), find_cards(), usable_cpus()
        self._then, self._own_cpu, self._ticks = time.monotonic(), time.process_time(), self._read_ticks()

    def take(self, at: float) -> Sample:
        now, own_cpu, ticks = time.monotonic(), time.process_time(), self._read_ticks()
        span = max(now - self._then, 1e-9)
        busy, stolen, total = (max(0.0, new - old) for new, old in zip(ticks, self._ticks, strict=True))
        cpu, memory_mb = self._diallers.read()
        generator = ProcessSample(
            (cpu + own_cpu - self._own_cpu) / span, memory_mb + self._generator.memory_info().rss / 1e6
        )
        self._then, self._own_cpu, self._ticks = now, own_cpu, ticks
        memory = psutil.virtual_memory()
        return Sample(
            at,
            busy_cores=len(self._cpus) * busy / total if total else 0.0,
            steal=stolen / total if total and psutil.LINUX else None,
            memory_mb=(memory.total - memory.available) / 1e6,
            generator=generator,
            engines=self._sample_engines(span),
            gpus={card.device: card.sample() for card in self._cards},
        )

    def _sample_engines(self, span: float) -> dict[str, ProcessSample]:
        on_cards = [card.memory_mb_by_pid() for card in self._cards]
        cpu, memory_mb = self._agent.read()
        samples = {DIALLED_AGENT: ProcessSample(cpu / span, memory_mb)} if memory_mb else {}
        for engine, processes in self._engines:
            cpu, memory_mb = processes.read()
            if processes.pids:
                on_gpu = [card[pid] for card in on_cards for pid in processes.pids if pid in card]
                samples[engine.facts.name] = ProcessSample(cpu / span, memory_mb, sum(on_gpu) or None)
                if on_cards and not any(on_gpu) and (engine.facts.device or "").startswith("cuda"):
                    unseen = warn("gpu_memory_unseen", engine=engine.facts.name)
                    engine.warnings.extend([] if unseen in engine.warnings else [unseen])
        return samples

    def _read_ticks(self) -> tuple[float, float, float]:
        """Reads the seconds busy, stolen and in all, over the CPUs that this process may use."""
        every = psutil.cpu_times(percpu=True)
        busy = stolen = idle = 0.0
        for cpu in [every[number] for number in self._cpus if number < len(every)] or every:
            busy += cpu.user + cpu.nice + cpu.system + getattr(cpu, "irq", 0) + getattr(cpu, "softirq", 0)
            stolen += getattr(cpu, "steal", 0)
            idle += cpu.idle + getattr(cpu, "iowait", 0)
        return busy, stolen, busy + stolen + idle


class _Processes:
    """Follows one engine's processes and their descendants, which come and go."""

    def __init__(self, roots: Callable[[], Iterable[int]], own: bool = False) -> None:
        self._roots, self._own = roots, own
        self._cpu: dict[int, float] = {}  # by pid, at the last reading
        self._parents: dict[int, int] = {}
        self._marks: dict[int, int] = {}  # likewise, the high-water mark of its memory
        self.read()

    @property
    def pids(self) -> list[int]:
        return list(self._cpu)

    def read(self) -> tuple[float, float]:
        """Gives the CPU seconds since the last reading, and the most megabytes held since then."""
        before, self._cpu, memory = self._cpu, {}, 0
        for pid in with_descendants(self._roots()):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                times, resident = process.cpu_times(), process.memory_info().rss
                if resident:  # or it has ended, and waits to be reaped
                    self._cpu[pid] = times.user + times.system + times.children_user + times.children_system
                    self._parents[pid] = process.ppid()
                    memory += max(resident, self._new_peak(pid))
        # A child that ends passes all its time to its parent, with the part that was counted already.
        ended = before.keys() - self._cpu.keys()
        counted = sum(before[pid] for pid in ended if self._parents.get(pid) in self._cpu)
        for pid in ended:
            self._parents.pop(pid, None)
            self._marks.pop(pid, None)
        used = sum(cpu - before.get(pid, 0) for pid, cpu in self._cpu.items())
        return max(0.0, used - counted), memory / 1e6

    def _new_peak(self, pid: int) -> int:
        """Gives the high-water mark if it has risen since the last reading, else 0."""
        mark = _high_water_mark(pid)
        peak = mark if mark > self._marks.get(pid, mark) else 0
        if self._own:
            # Start the mark again, or one set while loading would hide every lower peak after it.
            with suppress(OSError):
                Path(f"/proc/{pid}/clear_refs").write_text("5")
                mark = _high_water_mark(pid)
        self._marks[pid] = mark
        return peak


def _high_water_mark(pid: int) -> int:
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_bytes()):
            return int(found[1]) * 1024
    return 0


@asynccontextmanager
async def watching_machine(
    tally: Tally, sampler: Sampler, on_sample: Callable[[Sample], None]
) -> AsyncIterator[None]:
    async def take_samples() -> None:
        while True:
            await anyio.sleep(_SAMPLE_SECONDS)
            keep_sample(tally.run.samples, sample := sampler.take(anyio.current_time()))
            on_sample(sample)

    async def time_own_lag() -> None:
        # Ticks that a stall swallowed are each counted, or one long stall would weigh as one tick.
        for due in itertools.count(anyio.current_time() + _LAG_SECONDS, _LAG_SECONDS):
            if due > anyio.current_time():
                await anyio.sleep_until(due)
            tally.lags.add(anyio.current_time() - due)

    # A full collection walks every module loaded so far, and would stall the loop for tens of ms.
    gc.freeze()
    try:
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(take_samples)
            watchers.start_soon(time_own_lag)
            yield
            watchers.cancel_scope.cancel()
    finally:
        gc.unfreeze()
