"""Finds NVIDIA cards through NVML. Without the `nvidia` extra or a driver there are none."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

from agentsim.records.facts import GpuSample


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
    """Lists the cards that CUDA would show to a worker, in its order."""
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
