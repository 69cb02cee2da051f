"""Finds the warnings that a run's records call for. records/warnings.yaml has their wording and effect."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from agentsim.records.run import Run
from agentsim.records.warnings import RunWarning, warn
from agentsim.results.machine import framework_costs, framework_is_overrun, machine_warnings
from agentsim.results.model import Result
from agentsim.results.over_time import RunOverTime
from agentsim.results.statistics import PERCENTILES, binomial_share, ranked, turns_needed
from agentsim.results.tally import Tally
from agentsim.results.turn_series import TurnSeries
from agentsim.scenarios.loads.traffic import ClosedLoop, SteadyRate
from agentsim.scenarios.turn_taking import LongWait
from agentsim.scenarios.units import parse_duration

HIGH_ERROR_RATE = 0.25  # well over what the smallest Whisper gets on the bundled callers

_TOO_SHORT = ("few_turns", "correlated_turns", "short_run", "early_turns")
_FULL = 0.8  # of a steady load's lines, that must be open on average while it is scored
_LONG_SPELL = 4  # turns
_REPLAYED = 0.2  # of the hits
_LATE = 0.25  # the last of the dialogues' turns, by their places in their calls,
_ENOUGH_LATE = 0.7  # must have this much of their due share among the scored ones


def find_warnings(
    result: Result, tally: Tally, series: TurnSeries, timeline: RunOverTime
) -> list[RunWarning]:
    """Finds the warnings of a result that is whole but for them and its verdict."""
    if not tally.run.fits:
        return list(tally.run.warnings)
    return [
        *_of_the_turns(result, tally),
        *machine_warnings(tally, result),
        *tally.run.warnings,
        *_of_the_sample(result, tally, series, timeline),
        *(_of_the_engines(result, tally) if tally.run.played else ()),
        *_of_the_load(result, tally, timeline),
    ]


def without_advice_on_length(warnings: list[RunWarning]) -> list[RunWarning]:
    """A run that went on for as long as could help has no use for the advice to run longer."""
    kept = (warning for warning in warnings if warning.code not in _TOO_SHORT)
    return [warn("still_rising:decided") if warning.code == "still_rising" else warning for warning in kept]


def _of_the_turns(result: Result, tally: Tally) -> Iterator[RunWarning]:
    run = tally.run
    if run.unfinished:
        yield warn("unfinished:in_progress" if run.in_progress else "unfinished")
    elif run.interrupted or run.stopped_early:
        yield warn("interrupted" if run.interrupted else "stopped_early")
    if failed := tally.outcomes["failed"]:
        causes = "; ".join(f"{cause} ({count})" for cause, count in tally.causes.most_common(3))
        yield warn("failed_turns", count=failed, turns=tally.scored, causes=causes)
    if run.played and (timed_out := tally.outcomes["timed_out"]):  # an importer says what it means by that
        advice = "Raise turn_taking.timeout to see how long they take."
        if framework_is_overrun(run, result.host, _most_calls(run)):
            advice = "The framework had more calls than it can serve. Give it more processes or cores."
        yield warn("timed_out_turns", count=timed_out, turns=tally.scored, advice=advice)
    yield from (warn(f"unseen_limit:{name}") for name in sorted(run.unseen_limits))
    if lost := tally.greeting_causes:
        yield warn(
            "lost_greetings", count=lost.total(), of=len(tally.greetings), cause=lost.most_common(1)[0][0]
        )


def _most_calls(run: Run) -> int:
    """Counts the most calls that were on the line at once, after the warm-up."""
    stays = np.array(run.stays).reshape(-1, 2)
    begins, ends = np.sort(stays[stays[:, 1] > run.scored_from], axis=0).T
    return int((np.arange(1, begins.size + 1) - np.searchsorted(ends, begins, side="right")).max(initial=0))


def _of_the_sample(
    result: Result, tally: Tally, series: TurnSeries, timeline: RunOverTime
) -> Iterator[RunWarning]:
    run, needs = tally.run, {name: turns_needed(fraction) for name, fraction in PERCENTILES.items()}
    if short := [f"{name} needs {count}" for name, count in needs.items() if tally.scored < count]:
        advice = "Run longer." if run.played else "Import more calls."
        yield warn("few_turns", turns=tally.scored, needs=", ".join(short), advice=advice)
    undecided = any(result.slo[name].verdict == "inconclusive" for name in result.slo.keys() - series.unseen)
    if undecided and not result.worst_span and (tau := series.dependence.autocorrelation_time) > _LONG_SPELL:
        yield warn("correlated_turns", turns=tally.scored, effective_samples=max(1, tally.scored / tau))
    span, median = run.scored_until - run.scored_from, ranked(series.silences, 0.5)
    # A load that ends by itself was heard whole, however short it was.
    if timeline.steady and not timeline.load.bursts:
        if span < 5 * median < math.inf:
            yield warn("short_run", seconds=span, needed=5 * median + 1)
        yield from _early_turns(tally.places, run.call_lengths)


def _early_turns(scored: Counter[int], call_lengths: dict[int, int]) -> Iterator[RunWarning]:
    """A prompt grows with its call, so the late turns must have their share."""
    if not (scored and call_lengths):
        return
    calls = np.bincount(list(call_lengths), list(call_lengths.values()))
    reaching = np.cumsum(calls[::-1])[::-1][1:]  # the calls that have a turn at each place
    from_there = np.cumsum(reaching[::-1])[::-1] / reaching.sum()
    place = int(np.count_nonzero(from_there >= _LATE)) - 1
    late = binomial_share(sum(count for at, count in scored.items() if at >= place), scored.total())
    if late.high < _ENOUGH_LATE * from_there[place]:
        yield warn("early_turns", seen=late.value, turn=place + 1, expected=from_there[place])


def _of_the_engines(result: Result, tally: Tally) -> Iterator[RunWarning]:
    run = tally.run
    long, tail = LongWait.model_validate(run.scenario["turn_taking"].get("long_wait", {})), result.tail
    if tail and tail.cause == "endpointing" and long.share > 1 - PERCENTILES[tail.percentile]:
        yield warn("long_wait", share=long.share, seconds=long.endpointing, percentile=tail.percentile)
    full = framework_costs(run).calls_in_processes
    if run.basis == "predicted" and (run.mean_calls or 0) > full / 2:
        yield warn("few_processes", calls=full)
    if tally.single_chunk > tally.answered / 2:
        yield warn("single_chunk", share=tally.single_chunk / tally.answered)
    if servers := [engine.name for engine in run.engines if engine.server]:
        yield warn("server_queue", engines=", ".join(servers))
    real = [engine for engine in run.engines if not (engine.is_modelled or engine.server)]
    local = [engine for engine in real if engine.device == "cpu"]
    threads = sum((engine.threads or 1) * engine.replicas for engine in local)
    if run.cores and threads > run.cores and any((engine.threads or 1) > 1 for engine in local):
        yield warn("oversubscribed", threads=threads, cores=run.cores)
    if (routing := run.routing) and routing.replayed_hits > _REPLAYED * routing.learned_hits:
        yield warn("replayed_cache_hits", share=routing.replayed_hits / routing.learned_hits)
    if routing and routing.background_error:
        yield warn("background_failed", error=routing.background_error)
    heard = result.word_errors
    if heard and binomial_share(min(heard.errors, heard.words), heard.words).low > HIGH_ERROR_RATE:
        yield warn("high_word_error_rate", unit=heard.unit, rate=heard.errors / heard.words)


def _of_the_load(result: Result, tally: Tally, timeline: RunOverTime) -> Iterator[RunWarning]:
    run = tally.run
    if (lines := result.lines) and lines.blocked:
        judged = "" if "blocked_rate" in run.slo else " With no slo.blocked_rate, they count as unanswered."
        yield warn(
            "blocked_calls", blocked=lines.blocked, offered=lines.offered, judged=judged if run.slo else ""
        )
    if result.worst_span:
        yield warn("changing_load")
    if run.played:
        yield from _unplayed_load(tally, timeline)
    if timeline.rising:
        yield warn("still_rising")
    if not (over_time := result.over_time):
        return
    if drift := over_time.drift:
        first, last = ("no reply" if ms is None else f"{ms / 1000:.2f} s" for ms in astuple(drift))
        yield warn("drift", first=first, last=last)
    for name, rate in over_time.memory_growth_mb_per_hour.items():
        yield warn("memory_growth", engine=name, rate=rate)


def _unplayed_load(tally: Tally, timeline: RunOverTime) -> Iterator[RunWarning]:
    """A verdict names the whole load, so no setting may keep a part of it out of the scoring."""
    run, load, traffic = tally.run, timeline.load, timeline.traffic
    begins = run.scored_from if traffic.steps else run.origin
    early = run.scored_until - begins < traffic.span - 1e-3
    lines = traffic.lines if isinstance(traffic, ClosedLoop) and not traffic.steps else 0
    duration, turns, calls = run.scenario.get("duration"), run.scenario.get("turns"), load.total_calls
    needed, limit = traffic.last_call or lines, None
    if calls and isinstance(traffic, SteadyRate):  # the lines fill for as long as a call lasts
        needed = round(traffic.rate * traffic.settles_in(timeline.mean_stay))
    if calls and (calls < needed or (early and traffic.steps)):
        limit, key = f"The limit of {calls:,} calls", "load.total_calls"
    elif turns and early and tally.scored >= turns:
        limit, key = f"The limit of {turns:,} turns", "turns"
    elif duration and run.scored_from - begins + parse_duration(duration) < traffic.span - 1e-3:
        limit, key = f"The duration of {duration}", "duration"
    if limit:
        yield warn("load_cut_short", limit=limit, key=key, kind=load.kind)
    ramping = run.scored_from - run.origin < load.ramp and not calls
    if ramping and run.mean_calls is not None and run.mean_calls < _FULL * lines:
        sign = f"it had {run.mean_calls:.1f} calls at once, and not {lines:,}"
        yield warn("short_warmup", sign=sign, needed=math.ceil(load.ramp))
