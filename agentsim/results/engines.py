"""Each engine's part of a result: its work alone, its queue, and its slowdown beside others."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from agentsim.records.facts import EngineFacts
from agentsim.records.files import ms
from agentsim.records.run import Run
from agentsim.results.alone import AloneFit, baseline_jobs, fit_alone
from agentsim.results.model import EngineResult
from agentsim.results.statistics import ratio
from agentsim.results.tally import EngineTally, Tally, Work


@dataclass(frozen=True)
class EngineAccount:
    facts: EngineFacts
    tally: EngineTally
    fit: AloneFit | None

    @cached_property
    def completed(self) -> Work:
        return self.tally.completed

    @cached_property
    def alone(self) -> float | None:
        """The seconds that its completed work would have taken on an idle machine."""
        if self.facts.is_modelled:
            return self.completed.alone
        return self.fit.seconds(self.completed) if self.fit else None

    @property
    def slowdown(self) -> float | None:
        return ratio(self.completed.running, self.alone)

    @property
    def delay(self) -> float:
        """The seconds that contention added to its requests, in the queue and while they ran."""
        slower = 0.0 if self.alone is None else self.completed.running - self.alone
        return self.tally.queue_wait.total + max(0.0, slower)


def engine_accounts(run: Run, tally: Tally) -> list[EngineAccount]:
    def fit(facts: EngineFacts) -> AloneFit | None:
        return None if facts.is_modelled else fit_alone(baseline_jobs(run.baseline, facts.name))

    return [EngineAccount(facts, tally.engines[facts.name], fit(facts)) for facts in run.engines]


def describe_engine(account: EngineAccount, run: Run) -> EngineResult:
    facts, tally, done = account.facts, account.tally, account.completed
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
    return (_with_modelled_usage if facts.is_modelled else _with_sampled_usage)(timed, account, run)


def _with_modelled_usage(engine: EngineResult, account: EngineAccount, run: Run) -> EngineResult:
    facts, busy = account.facts, ratio(account.tally.busy, max(0.0, run.ended - run.scored_from))
    if run.routing and facts.name in run.routing.renderings:
        off_path = ratio(run.routing.renderings[facts.name].device_seconds, run.ended - run.origin)
        busy = round((busy or 0.0) + (off_path or 0.0), 4)
    memory = facts.memory_mb and round(facts.memory_mb, 1)
    return replace(engine, device_busy=busy if facts.device else None, peak_memory_mb=memory)


def _with_sampled_usage(engine: EngineResult, account: EngineAccount, run: Run) -> EngineResult:
    name = account.facts.name
    cores = [sample.engines[name].cpu_cores for sample in run.scored_samples if name in sample.engines]
    processes = [sample.engines[name] for sample in run.samples if name in sample.engines]
    on_gpu = [round(sample.gpu_memory_mb, 1) for sample in processes if sample.gpu_memory_mb]
    return replace(
        engine,
        cpu_cores=round(fmean(cores), 3) if cores else None,
        peak_memory_mb=max((round(sample.memory_mb, 1) for sample in processes), default=None),
        peak_gpu_memory_mb=max(on_gpu, default=None),
    )
