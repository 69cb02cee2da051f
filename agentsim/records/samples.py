"""A measured run's samples of the machine: all of them in samples.jsonl, and a bounded number in memory."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from pydantic_core import to_json

from agentsim.records.facts import GpuSample, ProcessSample, Sample
from agentsim.records.files import from_plain, ms, read_lines

SAMPLES = "samples.jsonl"
MOST_KEPT = 512


def keep_sample(kept: list[Sample], sample: Sample) -> None:
    """Adds a sample, and merges all neighbours alike as the list fills, so means and peaks stay true."""
    if kept and kept[-1].readings < kept[0].readings:
        kept[-1] = _merged([kept[-1], sample])
        return
    if len(kept) >= MOST_KEPT:
        kept[:] = [_merged(kept[at : at + 2]) for at in range(0, len(kept), 2)]
    kept.append(sample)


def _merged(samples: Sequence[Sample]) -> Sample:
    counts = [sample.readings for sample in samples]

    def mean(values: list[float | None]) -> float | None:
        known = [(value, count) for value, count in zip(values, counts, strict=True) if value is not None]
        return fmean([value for value, _ in known], [count for _, count in known]) if known else None

    def process(parts: list[ProcessSample | None]) -> ProcessSample:
        return ProcessSample(
            mean([part.cpu_cores if part else 0.0 for part in parts]) or 0.0,
            max(part.memory_mb for part in parts if part),
            _peak([part.gpu_memory_mb for part in parts if part]),
        )

    def gpu(parts: list[GpuSample]) -> GpuSample:
        return GpuSample(mean([part.load for part in parts]), _peak([part.memory_mb for part in parts]))

    engines = dict.fromkeys(name for sample in samples for name in sample.engines)
    return Sample(
        samples[-1].at,
        busy_cores=mean([sample.busy_cores for sample in samples]) or 0.0,
        steal=mean([sample.steal for sample in samples]),
        memory_mb=max(sample.memory_mb for sample in samples),
        generator=process([sample.generator for sample in samples]),
        engines={name: process([sample.engines.get(name) for sample in samples]) for name in engines},
        gpus={name: gpu([sample.gpus[name] for sample in samples]) for name in samples[-1].gpus},
        readings=sum(counts),
    )


def _peak(values: list[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def sample_line(sample: Sample, origin: float) -> bytes:
    line = json.loads(
        to_json(sample, exclude={"at", "readings"}), parse_float=lambda text: round(float(text), 3)
    )
    return to_json({"at_ms": ms(sample.at - origin), **line}) + b"\n"


def read_samples(folder: Path) -> Iterator[Sample]:
    """Reads a run's samples, timed from its first call. A prediction has none. Raises BadInput."""
    if (path := folder / SAMPLES).exists():
        yield from read_lines(
            path, "sample", lambda line: from_plain(Sample, line | {"at": line["at_ms"] / 1000})
        )
