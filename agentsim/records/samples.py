"""A measured run's samples of the machine: all of them in samples.jsonl, and a bounded number in memory."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from statistics import fmean

from pydantic_core import to_json

from agentsim.records.facts import GpuSample, ProcessSample, Sample
from agentsim.records.files import append_lines, from_plain, ms, read_lines

SAMPLES = "samples.jsonl"
MOST_KEPT = 512


def keep_sample(kept: list[Sample], sample: Sample) -> None:
    """Adds a sample, and merges all neighbours alike as the list fills, so means and peaks stay true."""
    if kept and kept[-1].readings < kept[0].readings:
        kept[-1] = merged([kept[-1], sample])
        return
    if len(kept) >= MOST_KEPT:
        kept[:] = [merged(kept[at : at + 2]) for at in range(0, len(kept), 2)]
    kept.append(sample)


def merged(samples: Sequence[Sample]) -> Sample:
    """Makes one sample of several, with the mean of each load and the peak of each memory."""
    engines = dict.fromkeys(name for sample in samples for name in sample.engines)

    def mean(values: Iterable[float | None]) -> float | None:
        weighed = zip(values, (sample.readings for sample in samples), strict=True)
        known = [(value, count) for value, count in weighed if value is not None]
        return fmean([value for value, _ in known], [count for _, count in known]) if known else None

    def process(parts: list[ProcessSample | None]) -> ProcessSample:
        return ProcessSample(
            mean(part.cpu_cores if part else 0.0 for part in parts) or 0.0,
            max(part.memory_mb for part in parts if part),
            _peak(part.gpu_memory_mb for part in parts if part),
        )

    def gpu(name: str) -> GpuSample:
        parts = [sample.gpus.get(name, GpuSample(None, None)) for sample in samples]
        return GpuSample(mean(part.load for part in parts), _peak(part.memory_mb for part in parts))

    return Sample(
        samples[-1].at,
        busy_cores=mean(sample.busy_cores for sample in samples) or 0.0,
        steal=mean(sample.steal for sample in samples),
        memory_mb=max(sample.memory_mb for sample in samples),
        generator=process([sample.generator for sample in samples]),
        engines={name: process([sample.engines.get(name) for sample in samples]) for name in engines},
        gpus={name: gpu(name) for name in samples[-1].gpus},
        readings=sum(sample.readings for sample in samples),
    )


def engine_usage(samples: Sequence[Sample], name: str) -> ProcessSample | None:
    """Gives an engine's mean cores and peak memory, over the samples in which it ran."""
    if not (own := [sample for sample in samples if name in sample.engines]):
        return None
    cores, memory, on_gpu = astuple(merged(own).engines[name])
    return ProcessSample(round(cores, 3), round(memory, 1), round(on_gpu, 1) if on_gpu else None)


def _peak(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def append_sample(folder: Path, sample: Sample, origin: float) -> None:
    line = json.loads(
        to_json(sample, exclude={"at", "readings"}), parse_float=lambda text: round(float(text), 3)
    )
    append_lines(folder / SAMPLES, [{"at_ms": ms(sample.at - origin), **line}])


def read_samples(folder: Path) -> Iterator[Sample]:
    """Reads a run's samples, timed from its first call. A prediction has none. Raises BadInput."""
    if (path := folder / SAMPLES).exists():
        yield from read_lines(
            path, "sample", lambda line: from_plain(Sample, line | {"at": line["at_ms"] / 1000})
        )
