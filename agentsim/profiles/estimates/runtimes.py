"""Lists the runtimes that can be estimated: what each does on a card, and how near it comes to the sheet.

efficiencies.json is written by benchmarks/estimates/fit.py. Every time in an estimate is a sum of terms, each
of which is an amount of work times one of its `Coefficients`.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from agentsim.errors import BadInput
from agentsim.profiles.estimates.cards import Backend, Card
from agentsim.profiles.estimates.catalogues import find_name
from agentsim.readers.document import data_file
from agentsim.records.facts import MemoryPool
from agentsim.records.turn import StageName

FITTED = Path(__file__).with_name("efficiencies.json")


@dataclass(frozen=True)
class Runtime:
    quantisation: str  # by default
    memory: float  # MB that a process takes on a CUDA card, beyond the weights and the KV cache
    fitted_as: str | None = None  # the runtime inside it, whose efficiency it has
    batches: bool = False  # it serves speech requests together; every LLM runtime does
    host_memory: float = 1500  # MB that its processes take of the host beside a CUDA card; assumed
    python: bool = True  # its requests pass through one interpreter
    trims: bool = False  # it cuts the quiet before a voice's speech


_TABLE = data_file(__file__, "runtimes.yaml")
RUNTIMES = {name: Runtime(**keys) for name, keys in _TABLE["runtimes"].items()}
LOCAL_KINDS: dict[str, dict[str, str]] = _TABLE["local_kinds"]
_SPELLINGS: dict[str, str] = {name: name for name in RUNTIMES} | _TABLE["other_names"]


def runtime_named(name: str) -> str | None:
    return _SPELLINGS.get(find_name(name, _SPELLINGS) or "")


class CannotUseCard(BadInput):
    """The engine is sound, and its runtime does not run on this kind of card."""


def server_defaults(runtime: str, card: Card) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for row in _TABLE["defaults"][runtime]:
        if card.memory_gb >= row.get("from_gb", 0) and not re.search(row.get("unless", "^$"), card.title):
            defaults |= row
    return defaults


def lacks(runtime: str, card: Card, feature: str = "all") -> bool:
    """True if the runtime cannot use that format on that card, or by default, cannot use the card at all."""
    lacking = _TABLE["lacks"].get(runtime, {})
    return feature in lacking.get("any", []) + lacking.get(card.architecture, [])


def check_format(runtime: str, card: Card, name: str) -> None:
    """Raises CannotUseCard, with the nearest format that would run."""
    if lacks(runtime, card, name):
        other = next(other for other in _TABLE["stand_ins"][name] if not lacks(runtime, card, other))
        raise CannotUseCard(f"{runtime} has no {name} on {card.title}; the nearest is {other.split()[0]}")


def vllm_memory_flags(engines: Mapping[str, dict[str, Any]], pools: Sequence[MemoryPool]) -> Iterator[str]:
    """vLLM takes a whole card unless it is told its share. An LLM's has all that the others leave."""
    for pool, (name, costs) in product(pools, engines.items()):
        own = sum(mb for part, mb in pool.parts.items() if part.startswith(f"{name} "))
        if (
            pool.size
            and pool.fits
            and 0 < own < pool.needed
            and pool.name in (cards := costs.get("device", ()))
        ):
            copies = math.ceil(costs.get("replicas", 1) * costs.get("tensor_parallel", 1) / len(cards))
            spare = pool.size - pool.needed if costs["stage"] == "llm" else 0
            share = (math.floor if spare else math.ceil)(100 * (own + spare) / copies / pool.size)
            yield f"{name} with --gpu-memory-utilization {share / 100}"


@dataclass(frozen=True)
class Coefficients:
    """Says how near one runtime comes to the sheet, for one stage on one kind of processor."""

    memory: float = 0.0  # the time to read from memory, over what the bandwidth would allow
    hbm: float = 0.0  # added to that on HBM, of which less can be used
    unpacking: float = 0.0  # and again for weights that must be widened before they are multiplied
    layer: float = 0.0  # the card's seconds for a layer, however small
    compute: float = 0.0  # the time to multiply, over what the sheet's rate would allow
    power: float = 0.0  # joules for a TFLOP, which hold back a card with few watts for its rate
    decoding: float = 0.0  # as `compute`, for the thin matrices of a batch's next tokens
    request: float = 0.0  # the host's seconds for a request,
    step: float = 0.0  # for an LLM's step, which is launched as one graph, or a piece of live speech,
    launch: float = 0.0  # for a layer of a speech model,
    planning: float = 0.0  # for that layer's convolutions at a length that it has not seen,
    output: float = 0.0  # and for a token or a second of audio

    def reading(self, megabytes: float, card: Card, packed: bool = False) -> float:
        slowness = self.memory + (self.hbm + self.unpacking * packed) * card.hbm
        return megabytes / 1000 / card.bandwidth_gbs * slowness

    def multiplying(self, gflop: float, tflops: float, card: Card) -> float:
        return gflop / 1000 * (self.compute / tflops + (self.power / card.watts if card.watts else 0))


# The coefficients, grouped by the error factor that they share.
ERROR_GROUPS = {
    "memory": ("memory", "hbm", "unpacking", "layer"),
    "compute": ("compute", "power", "decoding"),
    "host": ("request", "step", "launch", "planning", "output"),
}


def widening(sources: int, speaks_by_tokens: bool) -> float:
    """Gives the factor on each end of a range, which grows where few sources have measured such an engine.

    It grows too for a voice with a language model, whose servers differ far more than others do.
    """
    return {0: 1.6, 1: 1.25}.get(sources, 1.0) * (1.4 if speaks_by_tokens else 1.0)


@dataclass(frozen=True, eq=False)
class Efficiency:
    middle: Coefficients
    fast: Mapping[str, float]  # a factor for each of ERROR_GROUPS
    slow: Mapping[str, float]
    sources: Mapping[str, int] = field(default_factory=dict)  # how many it was fitted to, by family of model

    def end(self, factors: Mapping[str, float], overall: float) -> Coefficients:
        """Gives the coefficients at the `fast` or the `slow` end, with a further factor on them all."""
        scaled = {
            name: getattr(self.middle, name) * factors[group] * overall
            for group, names in ERROR_GROUPS.items()
            for name in names
        }
        scaled["memory"] = max(scaled["memory"], min(1.0, overall))  # a known card never beats its bandwidth
        return replace(self.middle, **scaled)


def fitted_as(runtime: str) -> str:
    return RUNTIMES[runtime].fitted_as or runtime


def efficiency_key(stage: StageName, runtime: str, backend: Backend) -> str:
    return f"{stage} {fitted_as(runtime)} {backend}"


@cache
def fitted_efficiencies() -> Mapping[str, Efficiency]:
    """A runtime can use just those processors for which it has an entry."""
    return TypeAdapter(dict[str, Efficiency]).validate_json(FITTED.read_bytes())
