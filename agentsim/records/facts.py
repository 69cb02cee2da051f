"""What a run knows about its engines and its hardware, apart from the turns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from agentsim.records.turn import StageName

DIALLED_AGENT = "agent"  # its name among a sample's engines
HOST_DEVICE = "cpu"  # the modelled device that all host time and host memory draw on
MODELLED = "modelled"  # the kind of engine that only takes time, as its costs say

Provenance = Literal["measured", "calibrated", "published", "estimated", "assumed"]

# A model is described as "org/name-Instruct q8_0 on llama.cpp" or "Piper (20M parameters) on CoreML".
_AFTER_THE_NAME = re.compile(r" \(.*|( (?:[a-z]+\d\w*|awq|gptq))? on .*")
_AROUND_THE_NAME = re.compile(r"^.*/|-instruct\b.*|\.(gguf|onnx)$", re.IGNORECASE)


@dataclass(frozen=True)
class EngineFacts:
    """Describes an engine as it really ran."""

    name: str
    stage: StageName
    kind: str
    source: Provenance = "measured"
    model: str | None = None
    device: str | None = None  # "cpu", "cuda:0", a modelled device's name; None if unknown or none
    threads: float | None = None
    replicas: int = 1
    slots: int | None = None  # requests that one replica serves at once; None is unlimited or unknown
    batches: bool = False  # requests that it serves together cost less each
    python: bool = False  # a modelled replica's host time is spent on one core at a time
    server: bool = False  # its queue is out of sight, so waiting and running cannot be told apart
    memory_mb: float | None = None  # of a modelled engine; a real one's is sampled
    versions: dict[str, str] = field(default_factory=dict)  # of its libraries and its model

    @property
    def is_modelled(self) -> bool:
        return self.kind == MODELLED


def devices_in(device: str | None, known: Iterable[str]) -> list[str]:
    """Splits a modelled engine's `device`, which joins several with a plus that a name may also hold."""
    names = sorted(known, key=len, reverse=True)
    return re.findall("|".join(map(re.escape, names)), device) if device and names else []


@dataclass(frozen=True)
class ProcessSample:
    """Sums an engine's processes over the time since the previous sample."""

    cpu_cores: float
    memory_mb: float
    gpu_memory_mb: float | None = None


@dataclass(frozen=True)
class GpuSample:
    load: float | None
    memory_mb: float | None


@dataclass(frozen=True)
class Sample:
    """Shows the machine at one moment of a measured run. CPU figures cover the time since the last."""

    at: float
    busy_cores: float  # all processes, on the cores that this one may use
    steal: float | None  # the fraction of those cores' time that the hypervisor took
    memory_mb: float  # in use on the whole machine
    generator: ProcessSample  # agentsim itself
    engines: dict[str, ProcessSample]
    gpus: dict[str, GpuSample]  # by device name, such as "cuda:0"
    readings: int = 1  # more where a long run's were merged: then CPU is their mean, and memory their peak


@dataclass(frozen=True)
class MemoryPool:
    """Holds what a modelled stack needs of one device's memory, in MB."""

    name: str
    size: float | None
    parts: dict[str, float]

    @property
    def needed(self) -> float:
        return sum(self.parts.values())

    @property
    def fits(self) -> bool:
        return self.size is None or self.needed <= self.size + 1e-6

    @property
    def sum_in_words(self) -> str:
        parts = " + ".join(f"{name} {mb / 1000:.2f}" for name, mb in self.parts.items())
        size = round((self.size or 0) / 1000, 2)
        return f"{parts} = {self.needed / 1000:.2f} GB, and {self.name} has {size:g} GB"


def model_names(models: Mapping[str, str | None]) -> dict[str, str]:
    """Names each engine by its model, since a scenario's key such as `brain` means nothing to a reader.

    An engine keeps its key if it has no model, or shares one.
    """
    names = {
        key: _AROUND_THE_NAME.sub("", _AFTER_THE_NAME.sub("", model or "")) for key, model in models.items()
    }
    users = Counter(names.values())
    return {key: name if name and users[name] == 1 else key for key, name in names.items()}


def names_in_sentences(engines: Iterable[EngineFacts]) -> dict[str, str]:
    """Keeps a key such as `whisper`, which names its model more briefly, and that of a built-in kind."""
    by_key = {engine.name: engine for engine in engines}
    names = model_names({key: engine.model for key, engine in by_key.items()})
    return {
        key: key if key.lower() in f"{name} {by_key[key].kind}".lower() else name
        for key, name in names.items()
    }
