"""Checks whether real engines can fit in this machine's memory.

Every figure is the least that they could need, against all the memory there is, free or not. So a stack that
is refused cannot fit, and one that is let through still may not.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from agentsim.engines.hardware import find_cards, usable_memory_mb, with_descendants
from agentsim.engines.interface import Needs
from agentsim.errors import CannotRun
from agentsim.records.facts import MemoryPool

HOST = "this machine"
INTERPRETER_MB = 12.0  # what a worker holds of its own with only numpy imported, less a margin


class DoesNotFit(CannotRun):
    def __init__(self, *pools: MemoryPool) -> None:
        sums = "; ".join(pool.sum_in_words for pool in pools)
        super().__init__(
            f"the stack does not fit in memory. At the least, {sums}. "
            "Use fewer calls or replicas, a smaller model, or for an LLM less `context` or fewer `sequences`."
        )
        self.pools = pools


def memory_pools(needs: Iterable[Needs], size_of: Callable[[str], float | None]) -> list[MemoryPool]:
    """Adds up the needs of engines that are loaded together."""
    totals: dict[str, Counter[str]] = {}
    for need in needs:
        for place, parts in need.items():
            totals.setdefault(place, Counter()).update(parts)
    return [MemoryPool(place, size_of(place), dict(parts)) for place, parts in totals.items() if parts]


def overfull_pools(needs: Iterable[Needs]) -> list[MemoryPool]:
    """Lists the memories of this machine and its cards that those needs overfill."""
    return [pool for pool in memory_pools(needs, _size_of) if not pool.fits]


def require_room_for_copies(engine: str, first: Iterable[int], replicas: int) -> None:
    """Checks that all the replicas fit, now that one has loaded and shown its size. Raises DoesNotFit."""
    own = with_descendants(first)
    others = with_descendants([os.getpid()]) - own
    parts = {
        "already loaded": sum(map(_private_mb, others)),
        f"{replicas} replicas of {engine}": replicas * sum(map(_private_mb, own)),
    }
    if pools := overfull_pools([{HOST: parts}]):
        raise DoesNotFit(*pools)


def _size_of(place: str) -> float | None:
    if place == HOST:
        return round(usable_memory_mb())
    return next((card.memory_mb for card in find_cards() if card.device == place), None)


def _private_mb(pid: int) -> float:
    """Gives a process's memory less the files it maps, which copies share. Only Linux tells them apart."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return float(memory.rss - getattr(memory, "shared", memory.rss)) / 1e6
    return 0.0
