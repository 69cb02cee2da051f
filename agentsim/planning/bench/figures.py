"""A bench's figures, as bench.json holds them, and its reasons to doubt them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import takewhile
from statistics import median
from typing import Any

import numpy as np

from agentsim.engines.hardware import describe_machine, usable_cores
from agentsim.planning.bench.measuring import Bench, Findings
from agentsim.planning.bench.streams import Streams
from agentsim.records.files import FORMAT, ms
from agentsim.records.run import Basis
from agentsim.records.summaries import MachineSummary
from agentsim.records.warnings import RunWarning, warn
from agentsim.results.machine import disturbances
from agentsim.runtime.timed_request import TimedRequest

_TYPICAL_CHARACTERS = 48  # an agent's median turn; first audio is quoted for the text nearest to it
_UNSTEADY = 1.2  # the slowest run over the fastest
_FACTS = ("kind", "model", "device", "threads", "replicas", "server", "versions")


@dataclass(frozen=True, kw_only=True)
class TextFigures:
    """Medians over the runs."""

    characters: int
    error: str | None
    audio_ms: float | None
    time_ms: float | None
    times_ms: list[float | None]
    rtf: float | None
    first_audio_ms: float | None
    chars_per_second: float | None
    leading_silence_ms: float | None


@dataclass(frozen=True, kw_only=True)
class EngineFigures:
    error: str | None
    rtf: float | None
    first_audio_ms: float | None
    chars_per_second: float | None
    fixed_ms: float | None
    fixed_error_ms: float | None
    leading_silence_ms: float | None
    peak_memory_mb: float | None
    peak_gpu_memory_mb: float | None
    smooth_streams: int | None  # the most tried before any reply stuttered or failed
    texts: list[TextFigures]
    streams: list[Streams]
    kind: str | None = None
    model: str | None = None
    device: str | None = None
    threads: int | float | None = None
    replicas: int | None = None
    server: bool | None = None
    versions: dict[str, str] | None = None
    settings: dict[str, Any]
    wav: str | None


@dataclass(frozen=True, kw_only=True)
class BenchResult:
    format: int = FORMAT
    basis: Basis
    interrupted: bool
    runs: int
    duration_ms: float | None
    language: str
    seed: int
    first_audio_characters: int
    engines: dict[str, EngineFigures]
    warnings: list[RunWarning]
    texts: list[str]
    machine: MachineSummary
    versions: dict[str, str]


def summarise(bench: Bench, wavs: dict[str, str]) -> BenchResult:
    """`wavs` has the file of each engine that was recorded."""
    config, bases = bench.config, {one.engine.setup.basis for one in bench.findings}
    return BenchResult(
        basis=bases.pop() if len(bases) == 1 else "mixed",
        interrupted=bench.interrupted,
        runs=config.runs,
        duration_ms=ms(config.duration) if config.streams else None,
        language=config.language,
        seed=config.seed,
        first_audio_characters=len(config.text_nearest(_TYPICAL_CHARACTERS)),
        engines={one.engine.name: _engine(one, bench, wavs.get(one.engine.name)) for one in bench.findings},
        warnings=list(dict.fromkeys(_warnings(bench))),
        texts=list(config.texts),
        machine=describe_machine(),
        versions={"agentsim": version("agentsim")},
    )


def fixed_cost(characters: Sequence[int], seconds: Sequence[float]) -> tuple[float | None, float | None]:
    """Where the line through these times meets zero characters, and the standard error of that.

    Noise grows with the time taken, so errors are weighed as shares of it. Plain least squares would let
    2% of noise in the longest text outweigh all that the shortest one says.
    """
    if max(characters, default=0) < 2 * min(characters, default=1):
        return None, None
    if len(characters) == 2:
        return max(0.0, float(np.polyfit(characters, seconds, 1)[1])), None
    weights = [1 / max(time, 1e-6) for time in seconds]
    (_, intercept), covariance = np.polyfit(characters, seconds, 1, w=weights, cov=True)
    return max(0.0, float(intercept)), math.sqrt(covariance[1, 1])


def _engine(one: Findings, bench: Bench, wav: str | None) -> EngineFigures:
    texts = {text: _text(text, one) for text in bench.config.texts}
    characters = [len(text) for text in one.trials]
    seconds = [median(trial.timing.running for trial in trials) for trials in one.trials.values()]
    fixed, fixed_error = fixed_cost(characters, seconds)
    rtfs = [text.rtf for text in texts.values() if text.rtf is not None]
    usage = [sample.engines[one.engine.name] for sample in bench.samples if one.engine.name in sample.engines]
    modelled_mb = one.facts.memory_mb if one.facts else None
    smooth = [each.concurrency for each in takewhile(lambda each: each.smooth, one.streams)]
    return EngineFigures(
        error=one.error,
        rtf=_quotient(sum(rtfs), len(rtfs)),
        first_audio_ms=texts[bench.config.text_nearest(_TYPICAL_CHARACTERS)].first_audio_ms,
        chars_per_second=_quotient(sum(characters), sum(seconds)),
        fixed_ms=ms(fixed),
        fixed_error_ms=ms(fixed_error),
        leading_silence_ms=_median_ms([trial for each in one.trials.values() for trial in each], _quiet),
        peak_memory_mb=max((round(each.memory_mb) for each in usage), default=modelled_mb),
        peak_gpu_memory_mb=max((round(each.gpu_memory_mb or 0) for each in usage), default=0) or None,
        smooth_streams=max(smooth, default=0) if one.streams else None,
        texts=list(texts.values()),
        streams=one.streams,
        **{key: getattr(one.facts, key) for key in _FACTS if one.facts},
        settings=one.engine.settings,
        wav=wav,
    )


def _text(text: str, one: Findings) -> TextFigures:
    trials = one.trials.get(text, [])
    seconds = [trial.timing.running for trial in trials]
    return TextFigures(
        characters=len(text),
        error=one.failures.get(text),
        audio_ms=_median_ms(trials, lambda trial: trial.timing.audio),
        time_ms=_median_ms(trials, lambda trial: trial.timing.running),
        times_ms=list(map(ms, seconds)),
        rtf=_quotient(median(trial.timing.running / trial.timing.audio for trial in trials), 1)
        if trials
        else None,
        first_audio_ms=_median_ms(trials, lambda trial: trial.chunks[0][0] - trial.timing.ready),
        chars_per_second=_quotient(len(text), median(seconds or [0])),
        leading_silence_ms=_median_ms(trials, _quiet),
    )


def _warnings(bench: Bench) -> Iterator[RunWarning]:
    if bench.interrupted:
        yield RunWarning("interrupted", "Interrupted: these figures rest on the runs that had finished.")
    for one in bench.findings:
        name, trials, texts = one.engine.name, one.trials.values(), len(bench.config.texts)
        yield from one.warnings
        if one.hurried and trials:
            yield RunWarning("budget_spent", f"Within the budget, {name} had {_work_done(one, bench)}.")
        for text, cause in one.failures.items() if trials else ():  # with no trials, its error says it all
            yield warn("text_failed", engine=name, characters=len(text), cause=cause)
        if 0 < len(trials) < texts:
            yield warn("texts_missing", engine=name, covered=len(trials), texts=texts)
        if any(trial.playback.audible is None for each in trials for trial in each):
            yield warn("inaudible", engine=name)
        # Whole runs, since one short text varies by chance, and so does the length of Piper's audio.
        runs = [math.fsum(trial.timing.running for trial in run) for run in zip(*trials, strict=False)]
        if runs and 0 < _UNSTEADY * min(runs) < max(runs):
            yield warn("unsteady", engine=name, more=max(runs) / min(runs) - 1)
    if bench.samples and bench.samples[-1].at >= 1:  # CPU time comes in ticks
        servers = any(one.facts and one.facts.server for one in bench.findings)
        yield from disturbances([bench.samples], usable_cores(), servers=servers)


def _work_done(one: Findings, bench: Bench) -> str:
    config, played = bench.config, {each.concurrency for each in one.streams}
    runs = min(map(len, one.trials.values()))
    done = f"{runs} of {config.runs} runs on {len(one.trials)} of {len(config.texts)} texts"
    if absent := [str(count) for count in config.streams if count not in played]:
        return f"{done}, and no streams at {', '.join(absent)}"
    return f"{done}, and its streams may have been scored for less than --duration" if played else done


def _quiet(trial: TimedRequest) -> float:
    return math.inf if trial.playback.audible is None else trial.playback.leading_silence


def _median_ms(trials: Sequence[TimedRequest], seconds: Callable[[TimedRequest], float]) -> float | None:
    return ms(median(map(seconds, trials))) if trials else None


def _quotient(amount: float, per: float) -> float | None:
    """To six figures."""
    return float(f"{amount / per:.6g}") if per else None
