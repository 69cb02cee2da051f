"""From a run's records to its result."""

import math
import platform
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import numpy as np

from agentsim.records.facts import MemoryPool
from agentsim.records.files import moment_ms, ms, timestamp
from agentsim.records.run import Run
from agentsim.records.turn import STAGES
from agentsim.results import model
from agentsim.results.breakdown import PARTS
from agentsim.results.engines import EngineAccount, describe_engine, describe_routing
from agentsim.results.judge import judge, verdict_of
from agentsim.results.machine import (
    describe_agent,
    describe_generator,
    describe_host,
    describe_usage,
    framework_is_overrun,
    framework_saturation,
)
from agentsim.results.over_time import RunOverTime
from agentsim.results.saturation import find_saturation
from agentsim.results.statistics import PERCENTILES, percentiles, ranked, ratio
from agentsim.results.tail import explain, find_tail
from agentsim.results.tally import Tally, group
from agentsim.results.turn_series import Seconds, TurnSeries
from agentsim.results.warnings import find_warnings

_MOST_MISHEARD = 3
_version = cache(version)


def summarise(run: Run, tally: Tally) -> model.Result:
    series = tally.series()
    timeline = RunOverTime(run, tally.load, series)
    estimates = percentiles(series.silences, dependence=series.dependence)
    bounds = {name: model.Bounds(ms(estimate.low), ms(estimate.high)) for name, estimate in estimates.items()}
    worst_span, checks = _checks(run, series, timeline)
    accounts = [EngineAccount(facts, tally.engines[facts.name], run.baseline) for facts in run.engines]
    alone, tail, errors = _tally_baseline(run), find_tail(tally, checks), _word_errors(run, tally)
    bottleneck, saturation = find_saturation(tally, accounts, alone, tail)
    framework = framework_saturation(run, host := describe_host(tally))
    # Where no engine shows a limit, the framework is named only once it is near its own.
    engines_hold = saturation.calls or 2 * (run.mean_calls or 0)
    overrun = framework_is_overrun(run, host, run.mean_calls or 0)
    if framework and (overrun or (framework.calls or 0) < engines_hold):
        bottleneck, saturation = None, framework
    why = [explain(tail, tally) if tail else "", saturation.sentence]
    greetings, tool_calls = group(np.array(tally.greetings)), group(tally.split_by("tool")[0])
    over_time = timeline.describe()
    result = model.Result(
        name=run.scenario["name"],
        basis=run.basis,
        verdict=None,
        interrupted=run.interrupted,
        stopped_early=run.stopped_early,
        in_progress=run.in_progress,
        slo=checks,
        worst_span=worst_span,
        turns=model.Turns(
            tally.scored, tally.answered, tally.outcomes["timed_out"], tally.outcomes["failed"]
        ),
        lost_calls=tally.losses.describe(series),
        calls=None if run.unfinished else run.calls,  # they are counted only at the end
        connect_ms=tally.connects.in_ms() if tally.connects.count else None,
        agent=describe_agent(run, over_time),
        recordings=run.recordings,
        silence_ms=_percentiles(series.silences),
        answer_ms=_percentiles(series.answers),
        first_sound_ms=_percentiles(np.array(tally.first_sounds)) if run.calls else None,
        silence_bounds_ms=bounds,
        breakdown_ms=_breakdown(run, tally),
        tail=tail,
        underrun_rate=series.underrun_rate,
        underruns=model.Underruns(tally.gaps.count if run.played else None, tally.gaps.in_ms()),
        bottleneck=bottleneck,
        saturation=replace(saturation, sentence=" ".join(filter(None, why))),
        load=model.PlayedLoad(
            run.calls_started,
            mean_calls=ratio(run.mean_calls, 1),
            turns_per_second=ratio(tally.answered, run.scored_until - run.scored_from),
        ),
        engines={account.facts.name: describe_engine(account, run) for account in accounts},
        routing=describe_routing(run.routing, tally, series) if run.routing else None,
        greetings=greetings if greetings.turns else None,
        tool_calls=tool_calls if tool_calls.turns else None,
        barge_in=_barge_in(run, tally),
        over_time=over_time,
        cold=_cold(tally, timeline.load.goes_cold),
        lines=_lines(series, timeline.load.lines),
        word_error_rate=errors.errors / errors.words if errors else None,
        word_errors=errors,
        imported=run.imported,
        baseline=group(alone.series().silences, "p50") if run.baseline.probes else None,
        memory={pool.name: _memory(pool) for pool in run.memory},
        host=host,
        usage=describe_usage(run),
        generator=describe_generator(tally),
        warnings=[],
        clock=model.Clock(
            run.origin if run.machine else None,
            *(moment_ms(moment - run.origin) for moment in (run.scored_from, run.scored_until, run.ended)),
        ),
        date=None if run.basis == "predicted" else timestamp(),
        profile=run.profile,
        machine=run.machine,
        versions={"agentsim": _version("agentsim"), "python": platform.python_version()},
        scenario=run.scenario,
    )
    warnings = find_warnings(result, tally, series, timeline)
    if any(warning.code == "generator_lag" and warning.effect != "note" for warning in warnings):
        unfair = model.Saturation("agentsim's own lag is in the engines' times, so none of them is blamed.")
        result = replace(result, bottleneck=None, saturation=unfair)
    verdict = verdict_of(checks, warnings) if run.fits else "does_not_fit"
    return replace(result, warnings=warnings, verdict=verdict)


def _percentiles(seconds: Seconds) -> model.Silence:
    answered = seconds[np.isfinite(seconds)]
    return model.Silence(
        **{name: ms(ranked(seconds, fraction)) for name, fraction in (PERCENTILES | {"max": 1}).items()},
        mean=ms(float(answered.mean())) if answered.size else None,
    )


def _checks(
    run: Run, series: TurnSeries, timeline: RunOverTime
) -> tuple[model.TimeSpan | None, dict[str, model.Check]]:
    """A changing load is judged on its worst span, unless it is only the whole that shows a miss."""
    whole = judge(run.slo, series, alpha=run.alpha)
    span, checks = timeline.worst_span() or (None, {})
    if span and (verdict_of(whole) != "fail" or verdict_of(checks) == "fail"):
        return span, checks
    return None, whole


def _memory(pool: MemoryPool) -> model.Memory:
    parts = {name: round(megabytes, 1) for name, megabytes in pool.parts.items()}
    return model.Memory(pool.size, round(pool.needed, 1), pool.fits, parts)


def _breakdown(run: Run, tally: Tally) -> model.Figures:
    """A part is None where nothing shows it, which is not to say that it took no time."""
    band, unseen = tally.band(), set[str]()
    if not run.played:
        unseen |= {stage for stage in STAGES if all(engine.stage != stage for engine in run.engines)}
        unseen |= {part for part in PARTS if part.endswith(("_queue", "_silence"))}
        unseen |= set() if band.mean("endpointing") else {"endpointing"}
    return dict.fromkeys(PARTS) | {part: ms(band.mean(part)) for part in band.parts if part not in unseen}


def _tally_baseline(run: Run) -> Tally:
    tally = Tally(replace(run, scored_from=math.inf))
    for turn in run.baseline.turns:
        tally.add(turn)
    return tally


def _barge_in(run: Run, tally: Tally) -> model.BargeInResult | None:
    if not tally.barged_in:
        return None
    discarded = ms(tally.discarded) if run.played and not run.calls else None
    stops = tally.stops.in_ms() if run.calls else None  # the pipeline's is one of its settings
    return model.BargeInResult(tally.barged_in, ratio(tally.barged_in, tally.answered), discarded, stops)


def _cold(tally: Tally, after: float) -> model.ColdTurns | None:
    cold, warm = (group(part, "p50", "p95", "max") for part in tally.split_by("cold"))
    return model.ColdTurns(moment_ms(after), cold, warm) if cold.turns else None


def _lines(series: TurnSeries, limit: int | None) -> model.LineBlocking | None:
    if not limit:
        return None
    if series.refused is None:
        return model.LineBlocking(limit, None, None, None)
    offered, blocked = series.taken.size + series.refused.size, series.refused.size
    return model.LineBlocking(limit, offered, blocked, round(blocked / offered, 6) if offered else None)


def _word_errors(run: Run, tally: Tally) -> model.WordErrors | None:
    """A fast ASR that mishears its callers is no bargain."""
    real = any(engine.stage == "asr" and engine.source == "measured" for engine in run.engines)
    if not (tally.transcripts and real):
        return None
    from agentsim.results.word_errors import counts_characters, word_errors  # slow to import

    language = run.scenario.get("language", "en")
    scores = [(*word_errors(*texts, language), turns) for texts, turns in tally.transcripts.items()]
    scores = sorted((score for score in scores if score[1]), key=lambda score: -score[0])
    if not scores:
        return None
    return model.WordErrors(
        unit="character" if counts_characters(language) else "word",
        turns=sum(len(turns) for _, _, turns in scores),
        words=sum(words * len(turns) for _, words, turns in scores),
        errors=sum(errors * len(turns) for errors, _, turns in scores),
        worst=[model.Misheard(*turns[0]) for errors, _, turns in scores[:_MOST_MISHEARD] if errors],
    )
