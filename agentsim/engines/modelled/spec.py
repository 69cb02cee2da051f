"""Turns a modelled engine's entry in a scenario into its replicas on their devices."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from copy import copy
from functools import cache, cached_property

from agentsim.engines.interface import About, Duty, Engine, EngineSpec, Needs, Replica
from agentsim.engines.modelled.batch import Placement, RandomStreams
from agentsim.engines.modelled.costs import COSTS, AsrCosts, LlmCosts, TtsCosts
from agentsim.engines.modelled.curve import Curve
from agentsim.engines.modelled.devices import Host, ModelledDevice, Tenant, TensorParallel, build_device
from agentsim.engines.modelled.llm import LlmReplica, prompt_tokens
from agentsim.engines.modelled.speech import SpeechReplica, steps_of
from agentsim.records.facts import HOST_DEVICE, EngineFacts
from agentsim.scenarios import schema
from agentsim.scenarios.checking import suggest
from agentsim.scenarios.entry import EngineEntry
from agentsim.text_length import split_tokens

_AMPLE_CORES = 4096


class Hardware:
    """Holds the devices that a stack's modelled engines share, for one run."""

    def __init__(self, specs: Mapping[str, schema.Device] | None = None) -> None:
        self.specs = specs or {}
        self.engines: list[ModelledSpec] = []
        self.framework: Needs = {}  # the memory that it takes beside them
        self._cpu = self.specs.get(HOST_DEVICE)

    @cached_property
    def host(self) -> Host:
        """Where no CPU is described, the host has a core for every thread."""
        return Host((self._cpu and self._cpu.cores) or _AMPLE_CORES)

    @cached_property
    def devices(self) -> dict[str, ModelledDevice]:
        """Builds the devices when the first engine opens, since they need the run's event loop."""
        return {
            name: self.host if name == HOST_DEVICE and spec.kind == "cpu" else build_device(spec)
            for name, spec in self.specs.items()
        }

    def on_host(self, part: str, megabytes: float) -> Needs:
        """Places a need in the host's memory, which on some boards is also the card's."""
        if not (self._cpu and megabytes):
            return {}
        return {self._cpu.shares_memory_with or HOST_DEVICE: {part: megabytes}}

    def spare_memory(self, pool: str, duty: Duty) -> float:
        """Returns the MB that are left once every engine has the least that it needs."""
        size = self.specs[pool].memory
        needs = [self.framework, *(engine.least_memory(duty) for engine in self.engines)]
        needed = sum(sum(need.get(pool, {}).values()) for need in needs)
        return math.inf if size is None else max(0.0, size - needed)


class ModelledSpec(EngineSpec):
    runs = "modelled"
    about = About(devices=(), licence=None)
    Settings = COSTS

    def __init__(self, entry: EngineEntry, hardware: Hardware) -> None:
        self.name, self.stage, self._hardware = entry.name, entry.stage_among(COSTS), hardware
        self.costs, self._origin = entry.check(COSTS[self.stage]), entry.origin
        for device in self.costs.device:
            if device not in hardware.specs:
                known = suggest(device, hardware.specs)
                raise entry.origin.at("device").error(f"{device!r} is not under `devices`; {known}")
        # Each replica's devices. Every device that is listed gets at least one replica.
        groups = self.costs.device_groups or [()]
        self._groups = [groups[n % len(groups)] for n in range(max(self.costs.replicas, len(groups)))]
        hardware.engines.append(self)

    def on_own_hardware(self) -> "ModelledSpec":
        """Returns the same engine on copies of its devices, which no other engine uses."""
        moved = copy(self)
        moved._hardware = Hardware(self._hardware.specs)
        moved._hardware.engines.append(moved)
        return moved

    def check(self, duty: Duty) -> None:
        """A prompt that overflows the context would fail every turn, which says nothing of the machine."""
        costs, turn = self.costs, duty.longest_turn
        if not (isinstance(costs, LlmCosts) and turn):
            return
        prompt = prompt_tokens(turn.messages, costs.token_chars, costs.message_tokens)
        needed = len(prompt) + len(split_tokens(turn.script or "", costs.token_chars))
        for key, limit in ("context", costs.context), ("kv_tokens", costs.kv_tokens):
            if isinstance(limit, int) and needed > limit:
                raise self._origin.at(key).error(
                    f"is {limit} tokens, and the system prompt, the caller's words and a reply take up to "
                    f"{needed}; raise it, or shorten the prompt"
                )

    def least_memory(self, duty: Duty) -> Needs:
        """Returns its needs by pool: host memory, VRAM, or one that both draw on."""
        parts = {f"{self.name} {part}": mb for part, mb in self._memory_per_replica(duty).items() if mb}
        needs = {
            pool: {part: mb * replicas for part, mb in parts.items()}
            for pool, replicas in self._replicas_by_pool().items()
        }
        processes = self.costs.host_memory * len(self._groups) * self.costs.tensor_parallel
        for pool, part in self._hardware.on_host(f"{self.name} processes", processes).items():
            needs.setdefault(pool, {}).update(part)
        return needs

    @asynccontextmanager
    async def open(self, duty: Duty) -> AsyncIterator[Engine]:
        costs, streams = self.costs, RandomStreams(self.costs, duty.seed)
        placements = map(cache(self._placement), self._groups)  # replicas on one device are one tenant
        replicas: list[Replica]
        if isinstance(costs, LlmCosts):
            pool = self._kv_tokens(costs, duty)
            replicas = [LlmReplica(costs, placed, streams, duty.system_prompt, pool) for placed in placements]
        else:
            assert isinstance(costs, AsrCosts | TtsCosts)
            steps = steps_of(costs, streams.has_spreads)
            replicas = [SpeechReplica(costs, placed, streams, steps) for placed in placements]
        facts = EngineFacts(
            self.name,
            self.stage,
            "modelled",
            source=costs.source,
            model=costs.model,
            device="+".join(dict.fromkeys(costs.device)) or None,
            threads=costs.threads,
            replicas=len(replicas),
            slots=costs.slots,
            batches=bool(costs.batch) or (isinstance(costs, LlmCosts) and costs.batches),
            python=costs.python,
            memory_mb=sum(self._memory_per_replica(duty).values()) * len(replicas) or None,
        )
        yield Engine(facts, replicas, hears_live=isinstance(costs, AsrCosts) and bool(costs.streaming))

    def _placement(self, group: tuple[str, ...]) -> Placement:
        costs, host = self.costs, self._hardware.host
        curve = Curve({1: 1.0} | {float(size): cost for size, cost in costs.batch.items()})
        batch_cost = cache(curve.proportional if costs.batch else curve.level)
        if not group:
            return Placement(ModelledDevice(), Tenant(), batch_cost, 1.0, host)
        interference = Curve({0.0: 1.0} | costs.crowding) if costs.crowding else None
        # A cost is the time alone on this device, so threads beyond its cores must not stretch it again.
        # Less than one core does slow a whole thread.
        threads = min(costs.threads, max(1, self._hardware.specs[group[0]].cores or 1))
        cards = [self._hardware.devices[name] for name in group]
        device = TensorParallel(cards) if len(cards) > 1 else cards[0]
        tenant = Tenant(threads, interference, costs.occupancy)
        return Placement(device, tenant, batch_cost, threads * len(cards), host)

    def _memory_per_replica(self, duty: Duty) -> dict[str, float]:
        """Returns the MB of each part, with all of `duty.calls` on the line."""
        costs = self.costs
        calls = -(-duty.calls // len(self._groups))
        at_once = min(calls, costs.slots or calls)
        parts = {"weights": costs.memory, "working memory": costs.memory_per_request * at_once}
        if isinstance(costs, LlmCosts):
            # Unless it is paged, it is allocated for every sequence at the start, as llama.cpp's is.
            sequences = 1 if costs.kv_tokens == "auto" else costs.slots or calls
            tokens = costs.kv_tokens if isinstance(costs.kv_tokens, int) else sequences * (costs.context or 0)
            parts["KV cache"] = at_once * costs.memory_per_call + tokens * costs.memory_per_token
        return parts

    def _replicas_by_pool(self) -> dict[str, float]:
        """A replica that spans several devices has an equal part of itself in each."""
        specs = self._hardware.specs
        parts = Counter(specs[name].shares_memory_with or name for group in self._groups for name in group)
        return {pool: count / self.costs.tensor_parallel for pool, count in parts.items()}

    def _kv_tokens(self, costs: LlmCosts, duty: Duty) -> float:
        """Returns the size of each replica's paged pool."""
        if costs.kv_tokens != "auto":
            return costs.kv_tokens or math.inf
        spare = [self._hardware.spare_memory(pool, duty) / n for pool, n in self._replicas_by_pool().items()]
        return (costs.context or 0) + min(spare, default=math.inf) / costs.memory_per_token
