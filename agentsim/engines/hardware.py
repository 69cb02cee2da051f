"""Describes as much of this machine as this process may use: its cores, its memory and its NVIDIA cards."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import psutil

from agentsim.records.facts import GpuSample
from agentsim.records.summaries import MachineSummary

# Listing every process is too slow to do on the event loop each second; Linux can list just the children.
_LISTS_CHILDREN = Path(f"/proc/self/task/{os.getpid()}/children").exists()


def usable_cpus() -> list[int]:
    """Lists the numbers of the logical CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> float:
    """Counts the CPUs that this process may run on, or its container's quota where that is less."""
    return float(min(len(usable_cpus()), cpu_quota() or float("inf")))


def performance_cores() -> float:
    """Counts the cores that threads share. On a Mac, a thread on an efficiency core holds up the rest."""
    fast = _sysctl("hw.perflevel0.physicalcpu")
    return min(usable_cores(), int(fast)) if fast.isdecimal() else usable_cores()


def cpu_quota(root: Path = Path("/")) -> float | None:
    """Gives the tightest limit, in cores, of this process's cgroup and those above it."""
    quotas = []
    for group in _cgroups("cpu", root):
        version_1 = f"{_read(group / 'cpu.cfs_quota_us')} {_read(group / 'cpu.cfs_period_us')}"
        if limit := re.fullmatch(r"(\d+) (\d+)", _read(group / "cpu.max") or version_1):
            quotas.append(int(limit[1]) / int(limit[2]))
    return min(quotas, default=None)


def usable_memory_mb() -> float:
    """Gives the machine's memory, or its container's limit where that is less. Swap is not counted."""
    return min(psutil.virtual_memory().total / 1e6, memory_limit_mb() or float("inf"))


def memory_limit_mb(root: Path = Path("/")) -> float | None:
    limits = (
        _read(group / name)
        for group in _cgroups("memory", root)
        for name in ("memory.max", "memory.limit_in_bytes")
    )
    return min((int(limit) / 1e6 for limit in limits if limit.isdecimal()), default=None)


def describe_machine() -> MachineSummary:
    """Describes this machine for a result that is passed around, so without its host's or user's name."""
    cores, fast = usable_cores(), performance_cores()
    machine: MachineSummary = {
        "cpu": _cpu_name(),
        "cores": cores,
        "memory_mb": round(usable_memory_mb()),
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        "gpus": [{"name": card.name, "memory_mb": card.memory_mb} for card in find_cards()],
    }
    return machine | {"performance_cores": fast} if fast < cores else machine


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """Lists folders that may hold a limit. A container has its own at the top, whatever its path says."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield root / "sys/fs/cgroup" / (controller if controllers else "") / folder


def _cpu_name() -> str:
    named = re.search(r"^(?:model name|Model|Hardware)\s*: (.+)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return named[1] if named else _sysctl("machdep.cpu.brand_string") or platform.machine()


@cache
def _sysctl(name: str) -> str:
    """Reads a Mac's setting, which is empty on any other machine or where it lacks the name."""
    if sys.platform != "darwin":
        return ""
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def with_descendants(roots: Iterable[int]) -> set[int]:
    """Finds these processes and all that they have started."""
    found = set(roots)
    for pid in list(found):
        with suppress(OSError, psutil.Error):
            if _LISTS_CHILDREN:
                lists = [task / "children" for task in Path(f"/proc/{pid}/task").iterdir()]
                found |= with_descendants(int(child) for file in lists for child in file.read_text().split())
            else:
                found |= {child.pid for child in psutil.Process(pid).children(recursive=True)}
    return found


@dataclass(frozen=True)
class NvidiaCard:
    device: str  # as the engines name it, such as "cuda:0"
    name: str
    memory_mb: float | None  # None where it shares the host's
    handle: Any

    def sample(self) -> GpuSample:
        rates = _ask(_nvml().nvmlDeviceGetUtilizationRates, self.handle)
        memory = _ask(_nvml().nvmlDeviceGetMemoryInfo, self.handle)
        return GpuSample(rates and rates.gpu / 100, memory and memory.used / 1e6)

    def memory_mb_by_pid(self) -> dict[int, float]:
        processes = _ask(_nvml().nvmlDeviceGetComputeRunningProcesses, self.handle) or []
        used = {process.pid: process.usedGpuMemory for process in processes}
        return {pid: size / 1e6 for pid, size in used.items() if size is not None}


def find_cards() -> list[NvidiaCard]:
    """Lists the cards that CUDA would show to a worker, in its order. It needs the `nvidia` extra."""
    nvml = _nvml()
    if nvml is None:
        return []
    cards = []
    for number, handle in enumerate(_visible_handles(nvml, os.environ.get("CUDA_VISIBLE_DEVICES"))):
        name = _ask(nvml.nvmlDeviceGetName, handle) or "NVIDIA GPU"
        memory = _ask(nvml.nvmlDeviceGetMemoryInfo, handle)
        megabytes = None if memory is None else round(memory.total / 1e6)
        cards.append(NvidiaCard(f"cuda:{number}", name, megabytes, handle))
    return cards


def _visible_handles(nvml: Any, chosen: str | None) -> list[Any]:
    if chosen and chosen.startswith("MIG-"):
        slices = (_ask(nvml.nvmlDeviceGetHandleByUUID, uuid.strip()) for uuid in chosen.split(","))
        return list(takewhile(lambda handle: handle is not None, slices))
    every = (_ask(nvml.nvmlDeviceGetHandleByIndex, i) for i in range(_ask(nvml.nvmlDeviceGetCount) or 0))
    handles = [handle for handle in every if handle is not None]
    uuids = [_ask(nvml.nvmlDeviceGetUUID, handle) or "" for handle in handles]
    return [_first_slice(nvml, handles[index]) for index in visible(uuids, chosen)]


def _first_slice(nvml: Any, card: Any) -> Any:
    """Gives the first slice of a card that MIG has divided, which CUDA takes, or else the card itself."""
    places = range(_ask(nvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0)
    slices = (_ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, card, place) for place in places)
    return next((handle for handle in slices if handle is not None), card)


def visible(uuids: Sequence[str], chosen: str | None) -> list[int]:
    """Gives NVML's indices of the cards that CUDA_VISIBLE_DEVICES picks, which NVML itself ignores."""
    if chosen is None:
        return list(range(len(uuids)))
    indices: list[int] = []
    for word in map(str.strip, chosen.split(",")):
        named = [
            index
            for index, uuid in enumerate(uuids)
            if word == str(index) or (word.startswith("GPU-") and uuid.startswith(word))
        ]
        if len(named) != 1 or named[0] in indices:
            break  # CUDA stops at the first entry that names no card
        indices += named
    return indices


@cache
def _nvml() -> Any:
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return pynvml


def _ask(query: Callable[..., Any], *arguments: Any) -> Any:
    """Gives None for a figure that this card or driver does not give."""
    try:
        return query(*arguments)
    except _nvml().NVMLError:
        return None
