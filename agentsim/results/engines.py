"""The engines' part of a result: each one's queue and slowdown, and which of them spoke what."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from agentsim.records.facts import EngineFacts
from agentsim.records.files import ms
from agentsim.records.run import Baseline, RoutingRecord, Run
from agentsim.records.samples import engine_usage
from agentsim.records.summaries import routing_policy
from agentsim.records.turn import RequestTiming, Work
from agentsim.results.model import (
    BackgroundWork,
    CacheResult,
    EngineResult,
    Rendered,
    RoutingResult,
    VoiceShare,
)
from agentsim.results.statistics import ratio
from agentsim.results.tally import EngineTally, Tally, VoiceTally, group
from agentsim.results.turn_series import TurnSeries


@dataclass(frozen=True)
class AloneFit:
    """Predicts an engine's time alone, where work is tokens made, or seconds of speech heard or made."""

    fixed: float
    per_work: float
    per_prompt_token: float

    def seconds(self, work: Work) -> float:
        return (
            self.fixed * work.jobs
            + self.per_work * _amount(work)
            + self.per_prompt_token * work.prompt_tokens
        )


def _amount(work: RequestTiming | Work) -> float:
    """A sentence's cost follows its audio far better than its characters, of which "$43.20" has few."""
    return work.audio or work.work


def baseline_jobs(baseline: Baseline, engine: str) -> list[RequestTiming]:
    """Gives an engine's jobs that ran to their end alone. In a call, only the ASR's are alone."""
    jobs = [*baseline.probes, *(job for turn in baseline.turns for job in turn.jobs if job.stage == "asr")]
    return [job for job in jobs if job.engine == engine and not job.cancelled and job.error is None]


def fit_alone(jobs: list[RequestTiming]) -> AloneFit | None:
    """Fits a fixed cost and two slopes to jobs that ran with nothing beside them."""
    if not jobs:
        return None
    from scipy.optimize import nnls

    rows = [((1.0, _amount(job), job.prompt_tokens), job.running) for job in jobs]
    # Long prompts may have come with long replies. The first token's time is what tells their costs apart.
    rows += [
        ((1.0, 1.0, job.prompt_tokens), job.first_chunk - job.started)
        for job in jobs
        if job.prompt_tokens and job.first_chunk is not None and job.started is not None
    ]
    features, seconds = zip(*rows, strict=True)
    return AloneFit(*map(float, nnls(np.array(features), np.array(seconds))[0]))


@dataclass(frozen=True)
class EngineAccount:
    facts: EngineFacts
    tally: EngineTally
    baseline: Baseline

    @cached_property
    def alone(self) -> float | None:
        """Gives the seconds that its completed work would have taken on an idle machine."""
        if self.facts.is_modelled:
            return self.tally.completed.alone
        fit = fit_alone(baseline_jobs(self.baseline, self.facts.name))
        return fit.seconds(self.tally.completed) if fit else None

    @property
    def slowdown(self) -> float | None:
        return ratio(self.tally.completed.running, self.alone)

    @property
    def delay(self) -> float:
        """Gives the seconds that contention added to its requests, in the queue and while they ran."""
        slower = 0.0 if self.alone is None else self.tally.completed.running - self.alone
        return self.tally.queue_wait.total + max(0.0, slower)


def describe_engine(account: EngineAccount, run: Run) -> EngineResult:
    facts, tally, done = account.facts, account.tally, account.tally.completed
    first_chunk = tally.first_chunk.in_ms()
    seen_in_a_log = EngineResult(
        **{key: value for key, value in vars(facts).items() if key in EngineResult.__dataclass_fields__},
        requests=tally.requests,
        failed=tally.failed,
        cancelled=tally.cancelled,
        first_chunk_ms=first_chunk,
        first_audio_ms=first_chunk if facts.stage == "tts" else None,
        queue_wait_ms=None if facts.server and facts.slots is None else tally.queue_wait.in_ms(),
    )
    if not run.played:
        return seen_in_a_log
    timed = replace(
        seen_in_a_log,
        rtf=ratio(done.running, {"asr": done.work, "llm": None, "tts": done.audio}[facts.stage]),
        tokens_per_second=ratio(done.work, done.running) if facts.stage == "llm" else None,
        running_ms=ms(done.running / done.jobs if done.jobs else None),
        alone_ms=ms(account.alone / done.jobs if done.jobs and account.alone is not None else None),
        slowdown=account.slowdown,
        wasted_ms=ms(tally.wasted),
        wasted_share=ratio(tally.wasted, tally.running),
    )
    if facts.is_modelled:
        busy = ratio(tally.busy, max(0.0, run.ended - run.scored_from))
        if run.routing and facts.name in run.routing.renderings:
            off_path = ratio(run.routing.renderings[facts.name].device_seconds, run.ended - run.origin)
            busy = round((busy or 0.0) + (off_path or 0.0), 4)
        memory = facts.memory_mb and round(facts.memory_mb, 1)
        return replace(timed, device_busy=busy if facts.device else None, peak_memory_mb=memory)
    if not (whole := engine_usage(run.samples, facts.name)):
        return timed
    cores = scored.cpu_cores if (scored := engine_usage(run.scored_samples, facts.name)) else None
    return replace(
        timed, cpu_cores=cores, peak_memory_mb=whole.memory_mb, peak_gpu_memory_mb=whole.gpu_memory_mb
    )


def describe_routing(record: RoutingRecord, tally: Tally, series: TurnSeries) -> RoutingResult:
    voices = tally.voices
    sentences = voices.sentences.total()
    hits = sum(count for (_, cached), count in voices.sentences.items() if cached)
    cache = CacheResult(
        hits=hits,
        hit_rate=ratio(hits, sentences),
        first_sentence_hit_rate=ratio(voices.opened_from_cache, tally.answered),
        phrases=record.phrases,
        rendering_ms=ms(record.rendering),
        learned=record.learned,
        evicted=record.evicted,
    )
    return RoutingResult(
        sentences=sentences,
        voices={name: _voice(name, voices) for name in voices.audio},
        cache=cache if routing_policy(tally.run.scenario).get("cache") else None,
        overflowed=voices.overflowed,
        changed_voice=voices.changed_voice,
        changed_voice_rate=ratio(voices.changed_voice, tally.answered),
        kinds={kind: group(tally.split_by(f"kind {kind}")[0]) for kind in tally.kinds},
        background=_background(record, tally, series) if record.background else None,
    )


def _voice(name: str, voices: VoiceTally) -> VoiceShare:
    live, cached = voices.sentences[name, False], voices.sentences[name, True]
    audio_share = ratio(voices.audio[name], sum(voices.audio.values()))
    return VoiceShare(live, cached, ratio(live + cached, voices.sentences.total()), audio_share)


def _background(record: RoutingRecord, tally: Tally, series: TurnSeries) -> BackgroundWork:
    run, spells = tally.run, np.array(record.background)
    busy = float(np.diff(spells.clip(run.scored_from, run.scored_until)).sum())
    # By a turn's start alone: a long silence overlaps more of anything, and the rendering would be blamed.
    latest = np.searchsorted(spells[:, 0], series.dues, side="right") - 1
    during = (latest >= 0) & (spells[latest, 1] > series.dues)
    return BackgroundWork(
        engines={
            name: Rendered(done.jobs, ms(done.audio), ms(done.running))
            for name, done in record.renderings.items()
        },
        busy=ratio(busy, run.scored_until - run.scored_from),
        during=group(series.silences[during]),
        otherwise=group(series.silences[~during]),
    )
